from . import datasets as datasets
from .cluster.kmeans import KMeans as KMeans
from .core.errors import FitError as FitError
from .core.errors import InputError as InputError
from .core.errors import SubphenotypeError as SubphenotypeError
from .core.method import Method as Method
from .core.model import Model as Model
from .core.schema import Column as Column
from .core.schema import Kind as Kind
from .core.schema import Schema as Schema
from .core.table import Table as Table
from .transforms.impute import Impute as Impute
from .transforms.pipeline import Pipeline as Pipeline
from .transforms.scaling import Standardize as Standardize

__version__: str
