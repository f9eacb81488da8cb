"""Maximum likelihood for a mixture over nodes at which the columns are independent categories.

An ordered column follows the graded response model (Samejima, 1969), and a nominal one the
multinomial logit (Bock, 1972). Their linear predictors are ``basis @ slopes``. The marginal
likelihood is climbed directly, by L-BFGS, which takes far fewer steps here than EM does.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from subphenotype._kernels.gaussian import posterior
from subphenotype._kernels.nodes import cell_gradients, cell_probabilities
from subphenotype.core.arrays import FloatArray
from subphenotype.structure.comparison.candidate import FittedCandidate
from subphenotype.structure.comparison.items import Items
from subphenotype.structure.comparison.models import ItemModel
from subphenotype.structure.comparison.nodes import Nodes

_SLOPE_VARIANCE = 25.0  # of a weak normal prior, which keeps slopes finite
_LOGITS_PER_SD = 1.7
_MAX_LOG_ODDS = 30.0
_TOLERANCE = 2e-5  # gain in log-likelihood per patient and step


class GradedFit:
    """One start of one candidate.

    The start is each patient's (patients, terms) value of the basis, and the classes' shares.
    The parameters are the cells' log odds, the (terms, predictors) slopes and the log shares.
    """

    def __init__(self, data: Items, nodes: Nodes, start: FloatArray, shares: FloatArray) -> None:
        self.data, self.nodes = data, nodes
        cells = data.counts @ data.answers
        centred = start - start.mean(axis=0)
        slopes = _LOGITS_PER_SD * np.linalg.lstsq(centred, data.points, rcond=1e-6)[0]
        self.parameters = np.concatenate([np.log(cells), slopes.ravel(), np.log(shares)])
        # Each parameter is measured in about its standard error, which speeds the climb.
        spread = (shares[nodes.classes] * nodes.weights) @ np.square(nodes.basis)
        of_slopes = np.outer(spread, _predictor_information(data, cells)) + 1
        information = np.concatenate([cells, of_slopes.ravel(), len(data) * shares + 1])
        self.units = 1 / np.sqrt(information)

    def advance(self, steps: int) -> FittedCandidate:
        """Take this many more steps, or fewer if the likelihood stops rising."""
        first = self.parameters / self.units
        # L-BFGS judges a gain relative to the loss, which is about this much per patient.
        size = np.log(np.diff(self.data.starts)).sum()
        options = {"maxiter": steps, "ftol": _TOLERANCE / size}
        best = minimize(self.loss, first, jac=True, method="L-BFGS-B", options=options)
        self.parameters = best.x * self.units
        self.loss(best.x)
        data, nodes = self.data, self.nodes
        slopes = nodes.terms * (data.points.shape[1] - int(data.nominal.sum())) - nodes.rotations
        by_class = np.eye(nodes.k)[:, nodes.classes] @ self.expected
        return FittedCandidate(
            nodes.name,
            nodes.family,
            int(data.starts[-1]) - len(data.schema) + slopes + nodes.k - 1,
            self.log_likelihoods[data.pattern],
            by_class.argmax(axis=0)[data.pattern],
            ItemModel(data.schema, self.weights, nodes.classes, self.probabilities, data.entry),
        )

    def loss(self, scaled: FloatArray) -> tuple[float, FloatArray]:
        """Minus the penalised log-likelihood and its gradient, at parameters in ``units``."""
        data, nodes = self.data, self.nodes
        log_odds, slopes, log_shares = np.split(scaled * self.units, [data.starts[-1], -nodes.k])
        slopes = slopes.reshape(nodes.basis.shape[1], data.points.shape[1])
        odds, shares = np.exp(log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)), softmax(log_shares)
        predictors = nodes.basis @ slopes
        self.weights = shares[nodes.classes] * nodes.weights
        self.probabilities = cell_probabilities(odds, predictors, data.starts, data.nominal)

        joint = np.log(self.probabilities, dtype=np.float32) @ data.answers.T
        joint += np.log(self.weights + 1e-30, dtype=np.float32)[:, None]
        (self.expected,), (totals,) = posterior(joint[None])
        self.expected *= data.counts.astype(np.float32)
        self.log_likelihoods = totals.astype(float)
        by_probability = self.expected @ data.answers / self.probabilities
        entrants = self.weights
        if data.entry is not None:
            positive = data.starts[data.entry.columns] + 1
            chance, by_positive = data.entry.chance(self.probabilities[:, positive])
            overall = self.weights @ chance
            self.log_likelihoods -= np.log(overall)
            by_probability[:, positive] -= len(data) / overall * self.weights[:, None] * by_positive
            entrants = self.weights * chance / overall

        by_predictor = np.empty_like(predictors)
        by_odds = cell_gradients(
            odds, self.probabilities, by_probability, data.starts, data.nominal, by_predictor
        )
        by_slope = nodes.basis.T @ by_predictor - slopes / _SLOPE_VARIANCE
        by_share = np.bincount(nodes.classes, self.expected.sum(axis=1) - len(data) * entrants)
        value = self.log_likelihoods @ data.counts - np.square(slopes).sum() / 2 / _SLOPE_VARIANCE
        return -value, -np.concatenate([by_odds, by_slope.ravel(), by_share]) * self.units


def _predictor_information(data: Items, cells: FloatArray) -> FloatArray:
    """Fisher's information on each linear predictor, where all of them are 0."""
    information = []
    for counts, nominal in zip(np.split(cells, data.starts[1:-1]), data.nominal, strict=True):
        shares = counts / counts.sum()
        if nominal:
            information.append(counts * (1 - shares))
        else:
            information.append([counts.sum() * (1 - np.sum(shares**3)) / 3])
    return np.concatenate(information)
