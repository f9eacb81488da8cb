"""Whether the cluster predicts the outcome beyond what was known without it."""

from dataclasses import dataclass

import numpy as np

from subphenotype.clinical.outcomes.effects import Significance
from subphenotype.clinical.outcomes.sample import AnalysisSample
from subphenotype.clinical.regression.design import DesignMatrix, full_rank
from subphenotype.core.arrays import FloatArray, IntArray, rows_afforded, sample_rows
from subphenotype.core.nesting import folds_of
from subphenotype.core.table import Table
from subphenotype.transforms.axes import principal_axes
from subphenotype.transforms.prepare import prepared_points

_FOLDS = 5
_MOST_SPLITS, _JUDGED = 10, 5000  # few patients are split again, until so many have been judged
_MOST_PATIENTS, _FEW_PATIENTS = 20_000, 1000
_MOST_TERMS = 50
_EVENTS_PER_TERM = 5  # Vittinghoff and McCulloch (2007)


@dataclass(frozen=True)
class AddedValue:
    """A model with and without the cluster.

    Attributes
    ----------
    beyond : ``adjustment`` or ``features``.
    components : how many principal components stood in for too many columns, or 0.
    n, measure, without, with_cluster : the cross-validation, and its AUC or concordance.
    """

    beyond: str
    components: int
    n: int
    measure: str
    without: float
    with_cluster: float
    test: Significance

    @property
    def row(self) -> dict[str, object]:
        """For ``added_value.csv``."""
        own = {name: value for name, value in vars(self).items() if name != "test"}
        return own | {"p_value": self.test.p_value}


def added_value(sample: AnalysisSample, cohort: Table, places: IntArray) -> list[AddedValue]:
    """Beyond any adjustment, and beyond any features of the sample's ``places`` in ``cohort``."""
    found, own = [], np.arange(len(places))
    for beyond, table, at in (("adjustment", sample.adjust, own), ("features", cohort, places)):
        if not len(table.schema):
            continue
        rng = np.random.default_rng(sample.seed)
        most = rows_afforded(_MOST_PATIENTS, len(table.schema), _FEW_PATIENTS)
        rows = sample_rows(len(at), most, rng)
        part = sample.take(rows)
        # Gaps are filled without the outcome, which would otherwise leak into the held-out folds.
        terms, components = _terms(table.take(at[rows]), int(part.response.events.sum()))
        whole = table is sample.adjust
        tested, bases = (sample, sample.terms(adjusted=True)) if whole else (part, iter([terms]))
        row = tested.response.test(
            "likelihood_ratio", analysis="added_value", note=f"beyond {beyond}"
        )
        test = tested.gain(row, tested.response, bases)
        scores = _cross_validated(part, terms, rng)
        found.append(
            AddedValue(beyond, components, len(rows), part.response.ranking, *scores, test)
        )
    return found


def _terms(table: Table, events: int) -> tuple[FloatArray, int]:
    """The columns or, if the events cannot bear so many, their leading principal components."""
    points, most = prepared_points(table), int(np.clip(events // _EVENTS_PER_TERM, 1, _MOST_TERMS))
    points -= points.mean(axis=0)
    squares, axes = principal_axes([points], *points.shape)
    scores = points @ axes[:, :most] / np.sqrt(squares[:most] / len(points))
    return scores, most if len(squares) > most else 0


def _cross_validated(
    sample: AnalysisSample, terms: FloatArray, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean over folds, without the groups and with them. Folds keep subjects whole."""
    response = sample.response
    units = np.arange(len(terms)) if sample.units is None else sample.units
    count = min(-(-_JUDGED // len(terms)), _MOST_SPLITS)
    splits = [folds_of(units, response.events.astype(int), _FOLDS, rng) for _ in range(count)]
    models, scores = (terms, full_rank(terms, DesignMatrix.of(sample.groups).terms)), []
    for held in (folds == fold for folds in splits for fold in np.unique(folds)):
        learning, judging = response.take(~held), response.take(held)
        if not response.flaw(~held) and not held.all():
            risks = (x[held] @ learning.fit(x[~held]).coefficients for x in models)
            scores.append([judging.discrimination(risk) for risk in risks])
    judged = [pair for pair in scores if not np.isnan(pair).any()]
    without, with_groups = np.mean(judged or [[np.nan, np.nan]], axis=0)
    return without, with_groups
