"""What ``auto`` tries: the methods that suit a table, behind a careful analyst's preparation."""

from collections.abc import Sequence
from dataclasses import replace

from subphenotype.core.method import Method
from subphenotype.core.schema import CATEGORICAL
from subphenotype.core.table import Table
from subphenotype.mixture.mixed_mixture import MixedMixture
from subphenotype.robustness.candidates import grid
from subphenotype.robustness.choice import Family
from subphenotype.transforms.indicators import Indicators
from subphenotype.transforms.pipeline import Pipeline
from subphenotype.transforms.prepare import Encode, Tame
from subphenotype.transforms.reduce import PCA
from subphenotype.transforms.transform import Transform
from subphenotype.workflows.methods import pipeline

_PATIENTS_PER_COLUMN = 5  # with fewer, or past _MOST_COLUMNS, leading components stand in
_MOST_COLUMNS = 100
_COMPONENTS = (10, 30)
_DIAGONAL = ("EEI", "VVI")
_FORMS = (*_DIAGONAL, "EEE", "VVV")
_TAILS = (None, 6.0)
_MIXTURE = {"rounding": True, "starts": 9, "tolerance": 3e-4}


def families(table: Table, ks: Sequence[int]) -> list[Family]:
    """The families of candidates, the most trusted first."""
    width = len(Indicators.of(table.schema).source)
    wide = width > min(len(table) / _PATIENTS_PER_COLUMN, _MOST_COLUMNS)
    fewest, most = _COMPONENTS
    kept = min(max(len(table) // 10, fewest), most, width, len(table) // 3)
    steps = [Tame(), Encode(), *[PCA(components=kept, rotation="none")] * wide]
    gaussian = _prepared("pca-gmm" if wide else "gmm", steps).with_settings(**_MIXTURE)
    mixed = _prepared("mixed-mixture", [Tame()]).with_settings(**_MIXTURE)
    measured = len(MixedMixture(rounding=True).gaussian_columns(Tame.output(table.schema)))

    def family(base: Method, **settings: Sequence[object]) -> Family:
        return Family(tuple(grid(base, {**settings, "k": ks})), by_separation=True)

    if (table.schema.weights != 1).any():  # a likelihood cannot honour weights
        mixtures = []
    elif measured == len(table.schema) or (wide and measured > len(table.schema) / 2):
        mixtures = [family(gaussian, covariance=_FORMS, tails=_TAILS)]
    elif measured:
        forms = _DIAGONAL if measured > _MOST_COLUMNS else _FORMS
        # The second family allows for categories that are correlated within a group.
        mixtures = [
            family(mixed, covariance=forms, tails=_TAILS),
            family(gaussian, covariance=["EEE"]),
        ]
    else:
        mixtures = [family(pipeline("lca").with_settings(starts=10, tolerance=1e-6))]

    centres = [family(_prepared("pca-kmeans" if wide else "kmeans", steps))]
    if table.schema.kinds & CATEGORICAL:
        centres.append(
            family(_prepared("famd-kmeans", [Tame(), *pipeline("famd-kmeans").transforms]))
        )
        centres.append(family(_prepared("gower-pam", [Tame(), *pipeline("gower-pam").transforms])))
    return mixtures + centres


def _prepared(name: str, steps: Sequence[Transform]) -> Pipeline:
    return replace(pipeline(name), transforms=steps)
