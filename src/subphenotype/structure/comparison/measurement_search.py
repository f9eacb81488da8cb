"""The candidates for a table of measurements, and where each one starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.structure.comparison.candidate import (
    Candidate,
    FittedCandidate,
    affordable,
    fit_all,
    fit_in_turn,
    unbeaten_subgroups,
)
from subphenotype.structure.comparison.measurements import Measurements
from subphenotype.structure.comparison.models import MeasurementModel
from subphenotype.structure.comparison.nodes import (
    Nodes,
    continuum,
    saturating,
    single,
    subgroups,
)
from subphenotype.structure.comparison.starts import (
    along_classes,
    compact_labels,
    components,
    discriminants,
    kmeans_labels,
    splits,
    turned,
)
from subphenotype.structure.comparison.student import StudentEM

MAX_CLASSES = 5
MAX_COMPACT_CLASSES = 12

_CURVE_POINTS = 15
_SURFACE_POINTS = 9
# On a coarse grid, a steep S-shaped curve turns its middle node into a class of its own.
_STEEP_CURVE_POINTS = 29
_STEEP_SURFACE_POINTS = 13
_TRIAL_STEPS = 8  # then only the best start goes on
_MAX_STEPS = 80
_MAX_COMPONENTS = 8
_SIGN_STARTS = 4


def search_measurements(data: Measurements, seed: int, jobs: int | None) -> list[Candidate]:
    """Fit the subgroups and the simple continua, and then more continua if those have not won."""
    plain = fit_in_turn(partial(_fit_plain, data), [single("one population")])
    if not isinstance(plain[0], FittedCandidate) or not isinstance(
        model := plain[0].model, MeasurementModel
    ):
        return plain
    skew = model.skew / 2  # some of the skew may be the work of a class or a trait
    points = data.filled + skew * data.bend
    points /= points.std(axis=0) + 1e-9
    leading = components(points, _MAX_COMPONENTS)
    search = _MeasurementSearch(data, skew, model.factors, points, leading, seed)

    sequence = affordable(map(subgroups, range(2, MAX_CLASSES + 1)), len(data))
    classes = partial(fit_in_turn, search.fit_classes, sequence)
    found = plain + fit_all(
        [classes, search.compact_classes, *search.curves([leading[:, :1]], 3)], jobs
    )
    if (rival := unbeaten_subgroups(found)) is None:
        return found

    axes = discriminants(points, rival.labels)
    column = points[:, [np.abs(axes[:, 0] @ points).argmax()]]
    starts = [leading[:, :1], axes[:, :1], column, along_classes(points, rival.labels)]
    return found + fit_all([*search.surfaces(axes), *search.curves(starts, 5)], jobs)


def _fit_plain(data: Measurements, nodes: Nodes, _: FittedCandidate | None) -> FittedCandidate:
    n, p = data.scores.shape
    return StudentEM(data, nodes, np.zeros(n, dtype=int), np.zeros(p), p - 1).advance(_MAX_STEPS)


@dataclass(frozen=True, eq=False)
class _MeasurementSearch:
    """What the candidates share. None may have more factors than the plain population has."""

    data: Measurements
    skew: FloatArray
    max_factors: int
    points: FloatArray
    leading: FloatArray
    seed: int

    def curves(self, starts: list[FloatArray], degree: int) -> list[Callable[[], list[Candidate]]]:
        """Continua along one trait, up to this ``degree``."""
        line = partial(continuum, 1, points=_CURVE_POINTS)
        bent = range(2, degree + 1)
        sequences = [
            [line("even")],
            [line("skewed")],
            [line("normal")],
            [line("even", degree=d) for d in bent],
            [line("normal", degree=d) for d in bent],
        ]
        if degree > 3:
            sequences += [[saturating(1, "even", _CURVE_POINTS)]]
            sequences += [[saturating(1, "normal", _STEEP_CURVE_POINTS)]]
        return [self._task(starts, sequence) for sequence in sequences]

    def surfaces(self, axes: FloatArray) -> list[Callable[[], list[Candidate]]]:
        """Continua along two traits."""
        plane = partial(continuum, 2, points=_SURFACE_POINTS)
        starts = [self.leading[:, :2], axes]
        return [
            self._task(starts, [plane("normal", degree=2)]),
            self._task(starts, [plane("normal", degree=3)]),
            self._task(starts, [saturating(2, "normal", _STEEP_SURFACE_POINTS)]),
            self._task(turned(axes), [plane("even")]),
            self._task(turned(axes), [plane("skewed")]),
        ]

    def fit_classes(self, nodes: Nodes, previous: FittedCandidate | None) -> FittedCandidate:
        k, rng = nodes.k, np.random.default_rng([self.seed, nodes.k])
        width = min(max(self.max_factors, 1) + 1, self.points.shape[1], _MAX_COMPONENTS)
        spaces = [self.points, self.leading[:, :width]]
        if k < width:
            spaces.append(self.leading[:, :k])
        starts = [kmeans_labels(space, k, rng) for space in spaces]
        if previous is None:
            starts += list((self.leading[:, : min(width, _SIGN_STARTS)] > 0).T.astype(int))
        else:
            starts += splits(self.points, previous.labels, k, rng)
        return self._best(nodes, starts)

    def compact_classes(self) -> list[Candidate]:
        """Classes at whatever number k-means finds plainly apart, if there is one.

        Adding one class at a time stops too early for groups that are many, or that cross: three
        classes fit two unrelated yes/no groupings worse than two do, though four fit far better.
        """
        centred = self.points - self.points.mean(axis=0)
        axes = self.leading[:, : max(self.max_factors, 2)]
        space = axes * np.linalg.norm(axes.T @ centred, axis=1) / len(axes)
        ks = [n.k for n in affordable(map(subgroups, range(2, MAX_COMPACT_CLASSES + 1)), len(axes))]
        labels = compact_labels(space, ks, np.random.default_rng([self.seed, 0]))
        if labels is None or labels.max() < 2:
            return []
        nodes = subgroups(int(labels.max()) + 1)
        return fit_in_turn(lambda nodes, _: self._best(nodes, [labels]), [nodes])

    def _task(self, starts: list[FloatArray], nodes: list[Nodes]) -> Callable[[], list[Candidate]]:
        fitter = partial(self._fit_continuum, starts)
        return partial(fit_in_turn, fitter, affordable(nodes, len(self.data)))

    def _fit_continuum(
        self, starts: list[FloatArray], nodes: Nodes, _: FittedCandidate | None
    ) -> FittedCandidate:
        return self._best(nodes, [nodes.nearest(scores) for scores in starts])

    def _best(self, nodes: Nodes, starts: Sequence[IntArray]) -> FittedCandidate:
        runs = (StudentEM(self.data, nodes, start, self.skew, self.max_factors) for start in starts)
        return max(runs, key=lambda run: run.advance(_TRIAL_STEPS).score).advance(_MAX_STEPS)
