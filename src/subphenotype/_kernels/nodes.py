"""The inner loops of mixtures over nodes: missing measurements, and items' probabilities.

For measurements, ``pull`` and ``node_pull`` are the zero-filled patients and the nodes' means,
each times the precision matrix, and ``covariances`` are those of ``gaussian.condition``.

For items, every level of every column is a cell, and column ``j`` has the cells from
``starts[j]`` to ``starts[j + 1]``. ``odds`` are the cells' relative frequencies at a linear
predictor of 0. An ordered column has one predictor, and a nominal one has one per level.
"""

import numpy as np

from subphenotype._kernels.gaussian import MissingPatterns
from subphenotype._kernels.jit import kernel

_MAX_PREDICTOR = 30.0
_MIN_PROBABILITY = 1e-9


@kernel
def marginalise_distances(
    patterns: MissingPatterns,
    covariances: np.ndarray,
    pull: np.ndarray,
    node_pull: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Turn (patients, nodes) squared distances of zero-filled rows into those of observed cells."""
    at = 0
    for pattern in range(len(patterns.row_starts) - 1):
        first, last = patterns.column_starts[pattern : pattern + 2]
        columns, m = patterns.columns[first:last], last - first
        block = covariances[at : at + m * m].reshape(m, m)
        at += m * m
        offsets, shifts = np.empty((2, m, distances.shape[1]))
        for row in patterns.rows[patterns.row_starts[pattern] : patterns.row_starts[pattern + 1]]:
            _conditional_means(block, columns, pull[row], node_pull, offsets, shifts)
            for a in range(m):
                for node in range(distances.shape[1]):
                    distances[row, node] += offsets[a, node] * shifts[a, node]


@kernel
def add_missing_moments(
    patterns: MissingPatterns,
    covariances: np.ndarray,
    pull: np.ndarray,
    node_pull: np.ndarray,
    weights: np.ndarray,
    filled: np.ndarray,
    sums: np.ndarray,
    scatter: np.ndarray,
) -> None:
    """Add what the missing cells contribute to the moments, under (patients, nodes) ``weights``.

    ``filled`` gets each cell's mean over the nodes, and ``scatter`` the cells' variation about
    those means. ``sums`` is (columns, nodes).
    """
    at, nodes = 0, weights.shape[1]
    for pattern in range(len(patterns.row_starts) - 1):
        first, last = patterns.column_starts[pattern : pattern + 2]
        columns, m = patterns.columns[first:last], last - first
        block = covariances[at : at + m * m].reshape(m, m)
        at += m * m
        offsets, means = np.empty((2, m, nodes))
        for row in patterns.rows[patterns.row_starts[pattern] : patterns.row_starts[pattern + 1]]:
            _conditional_means(block, columns, pull[row], node_pull, offsets, means)
            weight = weights[row]
            total = weight.sum()
            for a in range(m):
                mean = 0.0
                for node in range(nodes):
                    sums[columns[a], node] += weight[node] * means[a, node]
                    mean += weight[node] * means[a, node] / total
                filled[row, columns[a]] = mean
                for node in range(nodes):
                    means[a, node] -= mean
            for a in range(m):
                for b in range(m):
                    between = 0.0
                    for node in range(nodes):
                        between += weight[node] * means[a, node] * means[b, node]
                    scatter[columns[a], columns[b]] += block[a, b] + between


@kernel
def _conditional_means(
    covariance: np.ndarray,
    columns: np.ndarray,
    pull: np.ndarray,
    node_pull: np.ndarray,
    offsets: np.ndarray,
    means: np.ndarray,
) -> None:
    """One patient's missing cells at every node; ``node_pull`` is (columns, nodes)."""
    for a in range(len(columns)):
        own, others = pull[columns[a]], node_pull[columns[a]]
        for node in range(len(others)):
            offsets[a, node] = own - others[node]
            means[a, node] = 0.0
    for a in range(len(columns)):
        for b in range(len(columns)):
            factor = covariance[a, b]
            for node in range(means.shape[1]):
                means[a, node] -= factor * offsets[b, node]


@kernel
def cell_probabilities(
    odds: np.ndarray, predictors: np.ndarray, starts: np.ndarray, nominal: np.ndarray
) -> np.ndarray:
    """(nodes, cells) probabilities: graded response if ordered, multinomial logit if nominal."""
    probabilities = np.empty((len(predictors), len(odds)))
    for node in range(len(predictors)):
        row, at = probabilities[node], 0
        for j in range(len(nominal)):
            first, last = starts[j], starts[j + 1]
            total = 0.0
            if nominal[j]:
                for cell in range(first, last):
                    row[cell] = odds[cell] * _bounded_exp(predictors[node, at])
                    total += row[cell]
                    at += 1
                for cell in range(first, last):
                    row[cell] = row[cell] / total + _MIN_PROBABILITY
                continue
            for cell in range(first, last):
                total += odds[cell]
            ratio, below, previous = _bounded_exp(predictors[node, at]), 0.0, 0.0
            at += 1
            for cell in range(first, last - 1):
                below += odds[cell]
                cumulative = below / (below + max(total - below, 0.0) * ratio)
                row[cell] = max(cumulative - previous, 0.0) + _MIN_PROBABILITY
                previous = cumulative
            row[last - 1] = max(1 - previous, 0.0) + _MIN_PROBABILITY
    return probabilities


@kernel
def cell_gradients(
    odds: np.ndarray,
    probabilities: np.ndarray,
    by_probability: np.ndarray,
    starts: np.ndarray,
    nominal: np.ndarray,
    by_predictor: np.ndarray,
) -> np.ndarray:
    """Carry a gradient back from the probabilities to the log odds, and into ``by_predictor``."""
    by_odds, by_threshold = np.zeros((2, len(odds)))
    for node in range(len(probabilities)):
        row, slope, at = probabilities[node], by_probability[node], 0
        for j in range(len(nominal)):
            first, last = starts[j], starts[j + 1]
            total = 0.0
            if nominal[j]:
                for cell in range(first, last):
                    total += row[cell] * slope[cell]
                for cell in range(first, last):
                    by_predictor[node, at] = row[cell] * (slope[cell] - total)
                    by_odds[cell] += by_predictor[node, at]
                    at += 1
                continue
            cumulative = 0.0
            for cell in range(first, last - 1):
                cumulative += row[cell]
                step = (slope[cell] - slope[cell + 1]) * cumulative * max(1 - cumulative, 0.0)
                by_threshold[cell] += step
                total += step
            by_predictor[node, at] = -total
            at += 1
    for j in range(len(nominal)):  # a threshold is log(odds up to it / odds above it)
        if nominal[j]:
            continue
        for cell in range(starts[j], starts[j + 1] - 1):
            below, above = odds[starts[j] : cell + 1], odds[cell + 1 : starts[j + 1]]
            for other in range(starts[j], starts[j + 1]):
                side = below.sum() if other <= cell else -above.sum()
                by_odds[other] += by_threshold[cell] * odds[other] / side
    return by_odds


@kernel
def _bounded_exp(value: float) -> float:
    return np.exp(min(max(value, -_MAX_PREDICTOR), _MAX_PREDICTOR))
