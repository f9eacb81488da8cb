"""Principal axes of a matrix, and their varimax rotation."""

from collections.abc import Iterable

import numpy as np

from subphenotype.core.arrays import FloatArray

# Eigenvalues below this share of the largest are rounding error.
_RANK_TOLERANCE = 1e-12
_VARIMAX_TOLERANCE = 1e-5  # as in R's varimax()
_VARIMAX_ROUNDS = 200
# With hundreds of components over thousands of columns, rounds stop after about this many
# products. The rotation is then only near the simplest, which changes no distance.
_VARIMAX_WORK = 1e10


def principal_axes(blocks: Iterable[FloatArray], n: int, p: int) -> tuple[FloatArray, FloatArray]:
    """The non-zero sums of squares, largest first, and their (p, rank) unit axes.

    ``blocks`` are the rows of a centred (n, p) matrix, a few at a time.
    """
    if n >= p:
        return _nonzero_eigen(sum((block.T @ block for block in blocks), np.zeros((p, p))))
    centred = np.vstack(list(blocks))
    squares, vectors = _nonzero_eigen(centred @ centred.T)
    return squares, centred.T @ (vectors / np.sqrt(squares))


def varimax(loadings: FloatArray) -> FloatArray:
    """The rotation that makes Kaiser-normalised loadings simplest (Kaiser, 1958)."""
    lengths = np.linalg.norm(loadings, axis=1)
    loaded = lengths > 1e-10 * lengths.max()  # a constant column has no direction
    normalised = loadings[loaded] / lengths[loaded, None]
    rotation, reached = np.eye(loadings.shape[1]), 0.0
    affordable = int(_VARIMAX_WORK / (normalised.size * len(rotation))) + 1
    for _ in range(min(_VARIMAX_ROUNDS, affordable)):
        turned = normalised @ rotation
        squares = turned * turned
        squares -= squares.mean(axis=0)
        turned *= squares
        left, singular, right = np.linalg.svd(normalised.T @ turned)
        if singular[0] < 1e-12:  # all loadings are equal in size, so the gradient is flat
            break
        rotation, before, reached = left @ right, reached, singular.sum()
        if reached <= before * (1 + _VARIMAX_TOLERANCE):
            break
    return rotation


def signs(loadings: FloatArray) -> FloatArray:
    """Per component, the sign that makes its largest loading (the first, in a tie) positive."""
    size = np.abs(loadings)
    largest = (size >= size.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return np.sign(loadings[largest, np.arange(loadings.shape[1])])


def eigen(products: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The eigenvalues of a matrix of cross-products, largest first, and their eigenvectors."""
    values, vectors = np.linalg.eigh(products)
    return np.maximum(values[::-1], 0), np.ascontiguousarray(vectors[:, ::-1])


def _nonzero_eigen(products: FloatArray) -> tuple[FloatArray, FloatArray]:
    values, vectors = eigen(products)
    kept = np.flatnonzero(values > _RANK_TOLERANCE * values[0])
    return values[kept], vectors[:, kept]
