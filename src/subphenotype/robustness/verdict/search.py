"""How tightly k-means packs a cloud of points, for every k, in three views of it."""

from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.kernels.kmeans import by_column, kmeans
from subphenotype.transforms.spectrum import spectrum

KS = range(2, 9)
SPACES = ("all features", "leading components", "whitened components")

_LEAST_WHITENED = 0.02  # of the mean eigenvalue
_PATIENTS_PER_WHITENED = 20
_CENTRES_PER_K = 12  # starts times k: small k is cheap, and its best split is the easiest to miss
_TOLERANCE = 0.002
_LEAST_SHARE = 1e-9


@dataclass(frozen=True)
class Search:
    """The dimensions of each view. They are fixed from the cohort and shared by every draw.

    Leading components show latent classes; whitened ones show groups that lie across a strong
    axis of severity. With more columns than patients a draw cannot keep the cohort's spectrum by
    itself, so it is given the cohort's ``variances``.
    """

    leading: int
    whitened: int
    variances: FloatArray | None

    @classmethod
    def of(cls, points: FloatArray) -> "Search":
        n, p = points.shape
        variances = spectrum(points)[1]
        mean = variances.sum() / p
        noise_edge = (1 + np.sqrt(p / n)) ** 2 * mean  # Marchenko and Pastur, 1967
        whitened = min(np.sum(variances > _LEAST_WHITENED * mean), n // _PATIENTS_PER_WHITENED)
        return cls(
            max(int(np.sum(variances > noise_edge)), 2),
            max(int(whitened), 1),
            variances if p >= n else None,
        )

    def log_wss(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        """(spaces, ks) log within-cluster sums of squares, as shares of each space's total."""
        scores, variances = spectrum(points)
        if self.variances is not None:
            scores *= np.sqrt(self.variances / (variances + 1e-12))
        whitened = scores[:, : self.whitened] / (scores[:, : self.whitened].std(axis=0) + 1e-9)
        shares = np.empty((len(SPACES), len(KS)))
        for row, space in zip(shares, (scores, scores[:, : self.leading], whitened), strict=True):
            columns = by_column(space)
            row[:] = [
                kmeans(columns, k, -(-_CENTRES_PER_K // k), rng, _TOLERANCE)[1].min() for k in KS
            ]
            row /= np.einsum("ij,ij->", space, space) + 1e-12
        # With fewer distinct patients than k, nothing is left within the clusters.
        return np.log(np.maximum(np.nan_to_num(shares, posinf=0), _LEAST_SHARE))
