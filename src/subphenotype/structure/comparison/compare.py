"""Compare subgroups with a continuum, in each view of a cohort that could show them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from subphenotype.core.executor import serial_blas, spawn
from subphenotype.data.table import Table
from subphenotype.structure.comparison.hurdles import in_two_parts
from subphenotype.structure.comparison.item_search import search_items
from subphenotype.structure.comparison.items import MAX_ITEMS, Items
from subphenotype.structure.comparison.measurement_search import search_measurements
from subphenotype.structure.comparison.measurements import Measurements
from subphenotype.structure.comparison.result import ExplanationComparison, decide
from subphenotype.structure.comparison.sample import (
    compared_sample,
    smooth_columns,
    unrelated_blocks,
)
from subphenotype.structure.sample import MIN_PATIENTS, views_of

MAX_ITEMS_REACHED = 3 * MAX_ITEMS

_MIN_MEASUREMENTS = 2
_MOSTLY = 0.75  # of the columns


def compare_explanations(
    table: Table, *, seed: int = 0, jobs: int | None = None
) -> ExplanationComparison:
    """Fit subgroups and continua to the same patients, and say which explains them better.

    Measurements have a Student likelihood, and categories a graded response one. A mixed table is
    compared as categories, with its measurements in bands, and also on its measurements alone at
    their full precision. Unrelated sets of measurements are also compared one by one. Nested rows
    are compared one per subject, and also within subjects who have many. The main view is
    reported, unless it shows no subgroups and another has them further ahead:
    subgroups in any part of a table are subgroups in the whole.

    Parameters
    ----------
    table : Table
        The patients. The order of its rows and columns does not matter.
    seed : int, default 0
        For the sample of a large cohort, and for starting values.
    jobs : int, optional
        The number of cores, by default all. It does not change the result.

    Returns
    -------
    ExplanationComparison

    References
    ----------
    Schwarz (1978), Estimating the dimension of a model. Annals of Statistics 6, 461-464.

    Vuong (1989), Likelihood ratio tests for model selection and non-nested hypotheses.
    Econometrica 57, 307-333.

    Examples
    --------
    >>> from subphenotype.datasets import with_subgroups
    >>> comparison = compare_explanations(Table(with_subgroups(k=2, separation=6).frame))
    >>> comparison.outcome, comparison.k
    ('subgroups', 2)
    """
    comparisons = (
        comparison
        for view in views_of(table)
        for comparison in _comparisons(view, view is not table, seed, jobs)
    )
    with serial_blas():
        main = next(comparisons)
        if main.outcome == "subgroups":
            return main
        others = [c for c in comparisons if c.difference > 0 or any(c.table["status"] == "failed")]
    return max([main, *others], key=_support)


def reaches(table: Table) -> bool:
    """Whether the comparison can be trusted with this table.

    It cannot with a very wide table of mostly items, counts or censored values, since it would
    see only a small part of those columns.
    """
    if len(table.schema) <= MAX_ITEMS_REACHED:
        return True
    smooth = smooth_columns(table)
    return bool((~smooth).sum() <= max(MAX_ITEMS_REACHED, smooth.sum()))


def _comparisons(
    view: Table, within: bool, seed: int, jobs: int | None
) -> Iterator[ExplanationComparison]:
    """The comparison that says most about a table, and then those of its parts."""
    for_sample, for_starts = spawn(seed, 2)
    rng = np.random.default_rng(for_sample)
    sample, derived = compared_sample(view, rng)
    decided = partial(decide, derived=derived, within=within)

    def as_measurements(table: Table) -> ExplanationComparison:
        data = Measurements.of(table, rng)
        candidates = search_measurements(data, for_starts, jobs)
        return decided(candidates, patients=len(data), columns=table.schema.names)

    def as_items(table: Table) -> ExplanationComparison:
        data = Items.of(table)
        candidates = search_items(data, for_starts, jobs)
        return decided(candidates, patients=len(data), columns=data.schema.names)

    def as_items_both_ways(table: Table) -> ExplanationComparison:
        whole = as_items(table)
        if whole.outcome == "none" or (parted := in_two_parts(table)) is None:
            return whole
        return min(whole, as_items(parted), key=_support)

    smooth = smooth_columns(sample)
    measured = sample.select(smooth)
    usable = np.sum(~np.isnan(measured.values).all(axis=1))
    if smooth.sum() < _MIN_MEASUREMENTS or usable < MIN_PATIENTS:
        yield as_items_both_ways(sample)
        return
    if smooth.all():
        yield as_measurements(measured)
    elif smooth.mean() >= _MOSTLY:
        yield as_measurements(measured)
        yield as_items_both_ways(sample)
    else:
        yield as_items_both_ways(sample)
        yield as_measurements(measured)
    # Unrelated groupings multiply into more classes than the whole table can pay for.
    for block in unrelated_blocks(measured):
        if (part := as_measurements(block)).outcome == "subgroups":
            yield part


def _support(comparison: ExplanationComparison) -> tuple[int, float]:
    rank = ("none", "unclear", "subgroups").index(comparison.outcome)
    return rank, float(np.nan_to_num(comparison.difference))
