"""Columns computed from other columns.

A maximum, product or cut-off puts patients on a curved surface that no copula can follow, so it
would pass for structure while telling nothing new. The verdict leaves such columns out.
"""

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.errors import listing
from subphenotype.core.schema import ORDERED, Kind
from subphenotype.core.table import Table
from subphenotype.transforms.regression import filled_by_regression
from subphenotype.transforms.scaling import mean_and_sd

MOST_COLUMNS = 200  # among more, one derived column is too little to matter
UNEXPLAINED = 0.01  # the share of variance that rounding may leave
AGREEING = 0.98  # the share of patients for whom a rule must hold
_LEAST_PATIENTS = 30
_PATIENTS_PER_TERM = 5
_MOST_TERMS = 40
_RELATED = 0.15  # a recoding is more correlated than this with its source


def derived_columns(table: Table) -> dict[str, str]:
    """For each derived column, how it follows from columns that are kept."""
    p = len(table.schema)
    if p > MOST_COLUMNS:
        return {}
    values, ordered = table.values, table.schema.of_kind(ORDERED)
    nominal = table.schema.of_kind([Kind.NOMINAL])
    positive = np.where(values > 0, values, np.nan)
    mostly_positive = (values <= 0).mean(axis=0) < 1 - AGREEING
    formulas = [
        (_standardised(values), ordered),
        (_standardised(np.log(positive)), ordered & mostly_positive),
    ]
    filled = [filled_by_regression(scores) for scores, _ in formulas]
    orders = np.argsort(values, axis=0).T
    products = np.abs(filled[0].T @ filled[0])
    related = products > _RELATED * len(values)

    def explain(j: int, others: BoolArray) -> tuple[str, IntArray] | None:
        for source in np.flatnonzero(others & (related[j] | nominal | nominal[j])).tolist():
            if _recodes(values[:, [source, j]][orders[source]], nominal[source] or nominal[j]):
                return "a recoding of", np.array([source])
        if nominal[j]:
            return None
        for sign, word in ((1, "the largest of"), (-1, "the smallest of")):
            if len(sources := _largest_of(sign * values, j, others & ordered)):
                return word, sources
        for (scores, usable), complete in zip(formulas, filled, strict=True):
            if usable[j] and len(sources := _formula(values, scores, complete, j, others & usable)):
                return "all but determined by", sources
        return None

    names, kept, found = table.schema.names, np.ones(p, dtype=bool), {}
    # A formula can be solved for any of its terms. Its result tends to take the most distinct
    # values, and to be the most correlated with the rest.
    distinct = [len(np.unique(column)) for column in values.T]
    for j in np.lexsort((np.square(products).sum(axis=0), distinct))[::-1].tolist():
        if kept.sum() > 2 and (how := explain(j, kept & (np.arange(p) != j))):
            kept[j] = False
            found[names[j]] = f"{how[0]} {listing(names[source] for source in how[1])}"
    return found


def _standardised(values: FloatArray) -> FloatArray:
    mean, sd = mean_and_sd(values)
    return (values - mean) / sd


def _recodes(pair: FloatArray, any_order: bool) -> bool:
    """Whether the second column is a monotone (or any) function of the first, which is sorted."""
    source, target = pair[~np.isnan(pair).any(axis=1)].T
    if len(source) < _LEAST_PATIENTS:
        return False
    same, change = np.diff(source) == 0, np.diff(target)
    if not change.any() or (same & (change != 0)).any():
        return False
    if any_order and (~same).sum() * _PATIENTS_PER_TERM < len(source):
        return True
    return bool((change >= 0).all() or (change <= 0).all())


def _largest_of(values: FloatArray, j: int, others: BoolArray) -> IntArray:
    """The columns of which column ``j`` is the row-wise maximum, if there are any."""
    target = values[:, [j]]
    sources = np.flatnonzero(
        others & ~(values > target).any(axis=0) & (values == target).any(axis=0)
    )
    known = ~np.isnan(values[:, [j, *sources]]).any(axis=1)
    if len(sources) < 2 or known.sum() < _LEAST_PATIENTS:
        return sources[:0]
    agrees = values[known][:, sources].max(axis=1) == target[known, 0]
    # In a sparse column nearly everyone agrees by default; the others must agree as well.
    telling = agrees[target[known, 0] != np.median(target[known])]
    holds = len(telling) >= _PATIENTS_PER_TERM and min(agrees.mean(), telling.mean()) >= AGREEING
    return sources if holds else sources[:0]


def _formula(
    values: FloatArray, scores: FloatArray, filled: FloatArray, j: int, others: BoolArray
) -> IntArray:
    """The columns of which column ``j`` is a weighted sum, give or take one further term.

    That term is the product of two columns, or their absolute difference.
    """
    sources = np.flatnonzero(others)
    design = filled[:, sources]
    ridged = design.T @ design + 1e-3 * len(design) * np.eye(len(sources))
    sources = sources[np.argsort(-np.abs(np.linalg.solve(ridged, design.T @ filled[:, j])))]
    sources = sources[:_MOST_TERMS]
    # Take the strongest predictors, as many as leave enough patients with all of them observed.
    complete = np.logical_and.accumulate(~np.isnan(scores[:, [j, *sources]]), axis=1)[:, 1:]
    needed = _LEAST_PATIENTS + _PATIENTS_PER_TERM * np.arange(len(sources))
    count = int(np.sum(complete.sum(axis=0) >= needed))
    if not count:
        return sources[:0]
    rows, sources = complete[:, count - 1], sources[:count]
    x, y = scores[rows][:, sources], scores[rows, j]
    basis = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
    residual = y - basis @ (basis.T @ y)
    weights = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]
    main = sources[np.abs(weights) >= 0.2 * np.abs(weights).max()]
    if _negligible(residual, y):
        return np.sort(main)
    a, b = np.triu_indices(min(count, _MOST_TERMS // 2))
    raw = values[rows][:, sources]
    products = np.hstack([x[:, a] * x[:, b], np.abs(raw[:, a] - raw[:, b])])
    products -= basis @ (basis.T @ products)
    fits, sizes = residual @ products, np.einsum("ij,ij->j", products, products) + 1e-9
    best = np.argmax(fits**2 / sizes)
    if _negligible(residual - products[:, best] * fits[best] / sizes[best], y):
        return np.union1d(main, sources[[a[best % len(a)], b[best % len(a)]]])
    return sources[:0]


def _negligible(residual: FloatArray, target: FloatArray) -> bool:
    """Judged on absolute values too, or fitting a few wild patients would be enough."""
    spread = target - np.median(target)
    return bool(
        residual @ residual < UNEXPLAINED * len(target) * target.var()
        and np.abs(residual).mean() < np.sqrt(UNEXPLAINED) * np.abs(spread).mean()
    )
