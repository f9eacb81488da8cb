from . import datasets as datasets
from .cluster.kmeans import KMeans as KMeans
from .cluster.pam import PAM as PAM
from .core.errors import FitError as FitError
from .core.errors import InputError as InputError
from .core.errors import SubphenotypeError as SubphenotypeError
from .core.method import Method as Method
from .core.model import Model as Model
from .core.pairwise import Pairwise as Pairwise
from .core.schema import Column as Column
from .core.schema import Kind as Kind
from .core.schema import Schema as Schema
from .core.table import Table as Table
from .robustness.sensitivity import sensitivity as sensitivity
from .robustness.stability import stability as stability
from .transforms.distances import Distance as Distance
from .transforms.distances import Gower as Gower
from .transforms.distances import pairwise as pairwise
from .transforms.impute import Impute as Impute
from .transforms.pipeline import Pipeline as Pipeline
from .transforms.reduce import FAMD as FAMD
from .transforms.reduce import MCA as MCA
from .transforms.reduce import PCA as PCA
from .transforms.scaling import Standardize as Standardize

__version__: str
