"""Starting values: labels for classes, and scores for traits."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np
from scipy.spatial.distance import cdist

from subphenotype._kernels.kmeans import by_column, kmeans
from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.metrics.validity import silhouette_widths

_KMEANS_STARTS = 3
_KMEANS_TOLERANCE = 0.002
_MIN_SILHOUETTE = 0.5  # a "reasonable structure" (Kaufman and Rousseeuw, 1990)
_SILHOUETTE_PATIENTS = 500
_MAX_PERMUTED = 6  # classes
_TURNS = 4  # of a pair of axes, within a right angle


def components(points: FloatArray, count: int) -> FloatArray:
    """Standardised leading components, each with its long tail upwards; 0 beyond the last."""
    leading = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0][:, :count]
    padded = np.pad(leading, ((0, 0), (0, count - leading.shape[1])))
    return _tails_up(padded * np.sqrt(len(points)))


def turned(pair: FloatArray) -> list[FloatArray]:
    """Two axes at several angles, for traits that are not normal and so cannot be rotated."""
    angles = np.arange(_TURNS) * np.pi / 2 / _TURNS
    return [
        _tails_up(pair @ np.array([[cos, sin], [-sin, cos]]))
        for cos, sin in zip(np.cos(angles), np.sin(angles), strict=True)
    ]


def kmeans_labels(points: FloatArray, k: int, rng: np.random.Generator) -> IntArray:
    """Labels from 0, by the best of a few starts."""
    labels, wss = kmeans(by_column(points), k, _KMEANS_STARTS, rng, _KMEANS_TOLERANCE)
    return labels[wss.argmin()]


def compact_labels(
    points: FloatArray, ks: Iterable[int], rng: np.random.Generator
) -> IntArray | None:
    """The k-means labels with the best silhouette among these ``ks``, if that is a good one."""
    some = points[:_SILHOUETTE_PATIENTS]  # the patients are in random order
    distances = cdist(some, some)
    best, least = None, _MIN_SILHOUETTE
    for k in ks:
        labels = kmeans_labels(points, k, rng)
        if (width := silhouette_widths(distances, labels[: len(some)] + 1).mean()) > least:
            best, least = labels, width
    return best


def splits(
    points: FloatArray, labels: IntArray, k: int, rng: np.random.Generator
) -> list[IntArray]:
    """``k`` classes from ``labels`` of one fewer, by halving either of the two largest."""
    found = []
    for largest in np.argsort(-np.bincount(labels), kind="stable")[:2]:
        members = np.flatnonzero(labels == largest)
        if len(members) > 2:
            split = labels.copy()
            split[members[kmeans_labels(points[members], 2, rng) == 1]] = k - 1
            found.append(split)
    return found


def discriminants(points: FloatArray, labels: IntArray) -> FloatArray:
    """The two axes that best separate the classes, so that a continuum may try the same ones.

    Two classes have only one, and the second is then the leading component of what is left.
    """
    centred = points - points.mean(axis=0)
    members = np.eye(labels.max() + 1)[labels]
    axes, lengths, _ = np.linalg.svd(centred, full_matrices=False)
    white = axes[:, lengths > 1e-6 * lengths[0]]
    between = members.T @ white / np.sqrt(members.sum(axis=0).clip(1))[:, None]
    count = min(max(len(np.unique(labels)) - 1, 1), 2)
    scores = white @ np.linalg.svd(between)[2][:count].T
    rest = components(centred - scores @ (scores.T @ centred), 1)
    return _tails_up(np.hstack([scores * np.sqrt(len(points)), rest])[:, :2])


def along_classes(points: FloatArray, labels: IntArray) -> FloatArray:
    """(patients, 1) places on the shortest path through the classes' centres.

    Classes that are slices of a winding curve lie along that path, which no straight axis follows.
    """
    centres = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
    if len(centres) < 2:
        return components(points, 1)
    paths = centres[np.array(_orders(centres))]
    path = paths[np.linalg.norm(np.diff(paths, axis=1), axis=2).sum(axis=1).argmin()]
    legs = np.diff(path, axis=0)
    offsets = points - path[:-1, None]
    shares = np.einsum("lij,lj->li", offsets, legs) / (np.square(legs).sum(axis=1)[:, None] + 1e-9)
    offsets -= shares.clip(0, 1)[:, :, None] * legs[:, None]
    leg = np.square(offsets).sum(axis=2).argmin(axis=0)
    return (leg + shares[leg, np.arange(len(points))])[:, None]


def _orders(centres: FloatArray) -> list[tuple[int, ...]]:
    """Every order of a few centres; of many, the path to the nearest next one from each start."""
    if len(centres) <= _MAX_PERMUTED:
        return list(permutations(range(len(centres))))
    distances, orders = cdist(centres, centres), []
    for start in range(len(centres)):
        order = [start]
        while len(order) < len(centres):
            nearest = np.argsort(distances[order[-1]], kind="stable").tolist()
            order.append(next(at for at in nearest if at not in order))
        orders.append(tuple(order))
    return orders


def _tails_up(scores: FloatArray) -> FloatArray:
    return scores * np.where((scores**3).sum(axis=0) < 0, -1, 1)
