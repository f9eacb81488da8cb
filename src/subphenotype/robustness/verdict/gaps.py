"""The gap test: does the density of patients dip between two groups?"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import bdtr

from subphenotype.core.arrays import NOISE, BoolArray, FloatArray, IntArray, sample_rows
from subphenotype.core.schema import MEASURED
from subphenotype.core.table import Table
from subphenotype.robustness.verdict.margins import FEW_VALUES
from subphenotype.transforms.indicators import Indicators
from subphenotype.transforms.prepare import Encode, Tame
from subphenotype.transforms.regression import filled_by_regression
from subphenotype.transforms.spectrum import spectrum

LEVEL = 0.01
DEPTH = 0.65  # the valley may hold at most this share of the lower peak; 3 SDs apart gives 0.7
WINDOW = 0.17  # either side, as a share of the distance between the groups' centres
LEAST_GROUP = 15  # a smaller group could not show a gap, so it is tested with its nearest

_FOLDS = 5
_VALLEYS = np.linspace(2 * WINDOW, 1 - 2 * WINDOW, 7)
_POINT_MASS = 0.1  # a column with this share of its values tied is treated as discrete
_MOST_PATIENTS = 5000
_MOST_COLUMNS = 200


class Dip(NamedTuple):
    """Patients in the valley between two groups and at the lower of their peaks."""

    valley: int
    peak: int

    @property
    def depth(self) -> float:
        return self.valley / self.peak if self.peak else np.inf

    @property
    def p_value(self) -> float:
        return float(bdtr(self.valley, self.valley + self.peak, 0.5))

    @property
    def is_gap(self) -> bool:
        return self.p_value <= LEVEL and self.depth <= DEPTH


@dataclass(frozen=True, eq=False)
class Pair:
    """Two clusters. ``positions`` run from 0 at the first's centre to 1 at the second's."""

    a: int
    b: int
    dip: Dip
    separation: float
    positions: FloatArray
    finding: str

    @property
    def gap(self) -> bool:
        return self.finding == "gap"


@dataclass(frozen=True, eq=False)
class Gaps:
    """Every pair of a solution's clusters, and the sets of clusters that no gap divides."""

    pairs: tuple[Pair, ...]
    islands: tuple[tuple[int, ...], ...]

    @property
    def distinct(self) -> bool:
        return len(self.islands) > 1

    @property
    def table(self) -> pd.DataFrame:
        names = ["cluster_a", "cluster_b", "separation", "valley", "peak", "p_value", "finding"]
        rows = [(p.a, p.b, p.separation, *p.dip, p.dip.p_value, p.finding) for p in self.pairs]
        return pd.DataFrame(rows, columns=names)


class Terrain:
    """A cohort prepared once for the gap tests of any number of solutions."""

    def __init__(self, cohort: Table, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.rows = sample_rows(len(cohort), _MOST_PATIENTS, rng)
        sample = cohort.take(self.rows)
        taming = Tame().learn(sample, seed)
        # Tight bounds would pile a long tail into a bump, with a valley before it.
        width = np.nan_to_num(taming.high - taming.low, posinf=0) / 2
        tamed = replace(taming, low=taming.low - width, high=taming.high + width).apply(sample)
        scores = Encode().learn(tamed, seed).scores(tamed.values)
        steps, lumpy = np.array([_graininess(column) for column in scores.T]).T
        self.points = filled_by_regression(scores) + steps * rng.uniform(-0.5, 0.5, scores.shape)
        source = Indicators.of(tamed.schema).source
        discrete = np.unique(source[(lumpy > 0) | ~tamed.schema.of_kind(MEASURED)[source]])
        self.discrete = [np.flatnonzero(source == j) for j in discrete]
        self.folds = rng.permutation(len(sample)) % _FOLDS
        if scores.shape[1] > min(_MOST_COLUMNS, len(sample) / 2):
            kept = min(max(len(sample) // 10, 2), _MOST_COLUMNS // 4)
            self.points, self.discrete = spectrum(self.points)[0][:, :kept], []

    def gaps(self, labels: IntArray) -> Gaps:
        """Test every pair of clusters, given the whole cohort's labels."""
        own = labels[self.rows]
        tested = self._without_small_groups(own)
        large = np.unique(tested[tested > NOISE])
        pairs = tuple(self._pair(tested, int(a), int(b)) for a, b in combinations(large, 2))
        joined = np.eye(max(labels.max(), NOISE) + 1)
        for pair in pairs:
            joined[pair.a, pair.b] = not pair.gap
        clusters = np.unique(labels[labels > NOISE])
        for small in np.setdiff1d(clusters, large):
            hosts = tested[(own == small) & (tested > NOISE)]
            joined[small, np.bincount(hosts).argmax() if len(hosts) else [*large, *clusters][0]] = 1
        island = connected_components(joined, directed=False)[1][clusters]
        return Gaps(pairs, tuple(tuple(clusters[island == i].tolist()) for i in np.unique(island)))

    def _without_small_groups(self, labels: IntArray) -> IntArray:
        clusters, sizes = np.unique(labels[labels > NOISE], return_counts=True)
        large = clusters[sizes >= LEAST_GROUP]
        strays = (labels > NOISE) & ~np.isin(labels, large)
        if not len(large):
            return np.full_like(labels, NOISE)
        centres = [self.points[labels == cluster].mean(axis=0) for cluster in large]
        tested = labels.copy()
        tested[strays] = large[cdist(self.points[strays], centres).argmin(axis=1)]
        return tested

    def _pair(self, labels: IntArray, a: int, b: int) -> Pair:
        rows = (labels == a) | (labels == b)
        points, second = self.points[rows], labels[rows] == b
        folds = np.empty(len(points), dtype=int)  # in turn within each group, in a random order
        folds[np.lexsort((self.folds[rows], second))] = np.arange(len(points)) % _FOLDS
        discriminant = _Discriminant(points, second, folds)
        positions = discriminant.positions()
        dip = _dip(positions, folds)
        finding = "gap" if dip.is_gap else "no gap"
        if dip.is_gap and _bends(points, positions, second, folds):
            finding = "joined round a bend"
        elif dip.is_gap:
            without = (_dip(discriminant.positions(drop), folds) for drop in self.discrete)
            if not all(dip.is_gap for dip in without):
                finding = "gap rests on one discrete column"
        spread = np.sqrt((positions[second].var() + positions[~second].var()) / 2)
        return Pair(a, b, dip, float(1 / max(spread, 1e-3)) if spread else 0.0, positions, finding)


class _Discriminant:
    """Shrunken linear discriminants, each learned without one fold."""

    def __init__(self, points: FloatArray, second: BoolArray, folds: IntArray) -> None:
        self.points, self.second, self.folds = points, second, folds
        self.fits = []
        for fold in range(_FOLDS):
            x, y = points[folds != fold], second[folds != fold]
            means = np.array([x[~y].mean(axis=0), x[y].mean(axis=0)])
            residuals = x - means[y.astype(int)]
            within = residuals.T @ residuals / len(x)
            ridge = np.diag(np.diagonal(within) * len(within) / len(x) + 1e-3)
            precision = np.linalg.inv(within + ridge)
            self.fits.append((means, precision, precision @ (means[1] - means[0])))

    def positions(self, drop: IntArray | None = None) -> FloatArray:
        """Each patient's place on the discriminant that did not see them, without some columns."""
        positions = np.empty(len(self.points))
        for fold, (means, precision, axis) in enumerate(self.fits):
            if drop is not None:
                block = precision[np.ix_(drop, drop)]
                axis = axis - precision[:, drop] @ np.linalg.solve(block, axis[drop])
            held = self.folds == fold
            span = (means[1] - means[0]) @ axis
            positions[held] = (self.points[held] - means[0]) @ axis / max(span, 1e-9)
        return _between_centres(positions, self.second)


def _between_centres(positions: FloatArray, second: BoolArray) -> FloatArray:
    start, end = np.median(positions[~second]), np.median(positions[second])
    return (positions - start) / (end - start) if end > start + 1e-6 else 0 * positions


def _dip(positions: FloatArray, folds: IntArray) -> Dip:
    """Count each fold's patients in the valley that the other folds locate."""
    inside = np.abs(positions[:, None] - _VALLEYS) <= WINDOW
    counts = np.eye(_FOLDS)[folds].T @ inside
    deepest = (counts.sum(axis=0) - counts).argmin(axis=1)
    peak = min(np.sum(np.abs(positions - centre) <= WINDOW) for centre in (0, 1))
    return Dip(int(counts[np.arange(_FOLDS), deepest].sum()), int(peak))


def _bends(points: FloatArray, positions: FloatArray, second: BoolArray, folds: IntArray) -> bool:
    """Whether the groups are two arms of one curve, which look apart only from the side.

    The patients in the valley then lie off to one side, and near them the dip vanishes.
    """
    valley = np.abs(positions - 0.5) <= WINDOW
    if valley.sum() < 3:
        return False
    line = np.column_stack([np.ones(len(points)), positions])
    aside = points - line @ np.linalg.lstsq(line, points)[0]
    # Each patient is left out of the valley's mean, or they would seem near it by construction.
    toward = aside @ aside[valley].sum(axis=0) - valley * np.einsum("ij,ij->i", aside, aside)
    if np.median(toward[valley]) < np.quantile(toward, 0.75):
        return False
    near = toward > np.quantile(toward, 0.6)
    if min(np.sum(near & second), np.sum(near & ~second)) < _FOLDS:
        return False
    return _dip(_between_centres(positions[near], second[near]), folds[near]).depth > DEPTH


def _graininess(scores: FloatArray) -> tuple[float, bool]:
    """A column's step, and whether it has few values or a point mass."""
    values, counts = np.unique(scores[~np.isnan(scores)], return_counts=True)
    if len(values) < 2:
        return 0.0, False
    lumpy = len(values) <= FEW_VALUES or counts.max() >= _POINT_MASS * counts.sum()
    return float(np.median(np.diff(values))), lumpy
