"""Means that rise from one plateau to another along a continuum.

Markers that saturate, or switch on in turn, crowd patients onto their plateaus. A polynomial needs
many terms for that, and classes would then be the cheaper description.
"""

import numpy as np

from subphenotype.core.arrays import FloatArray

_FIRST_STEPS = 6
_HALVINGS = 6
_DAMPING = 1e-3  # per patient


class SaturatingMeans:
    """Column ``j`` has mean ``level + height * tanh(offset + traits @ slopes)``."""

    def __init__(self, traits: FloatArray) -> None:
        self.design = np.column_stack([np.ones(len(traits)), traits])
        self.terms = np.empty((0, 0))  # per column: level, height, offset and slopes

    @property
    def parameters(self) -> int:
        return self.terms.size

    def update(self, sizes: FloatArray, sums: FloatArray, precision: FloatArray) -> FloatArray:
        """(nodes, columns) means that are nearer to the nodes' weighted ``sums`` over ``sizes``."""
        steps = 1
        if not self.terms.size:
            linear = np.linalg.lstsq(self.design.T * sizes @ self.design, self.design.T @ sums)[0]
            height = np.linalg.norm(linear[1:], axis=0) + 1e-6
            self.terms = np.vstack([linear[0], height, np.zeros_like(height), linear[1:] / height])
            steps = _FIRST_STEPS
        for _ in range(steps):
            self._gauss_newton(sizes, sums, precision)
        return self._means(self.terms)

    def _means(self, terms: FloatArray) -> FloatArray:
        return terms[0] + terms[1] * np.tanh(self.design @ terms[2:])

    def _gauss_newton(self, sizes: FloatArray, sums: FloatArray, precision: FloatArray) -> None:
        def loss(terms: FloatArray) -> float:
            means = self._means(terms)
            return float(np.sum(means @ precision * (sizes[:, None] * means - 2 * sums)))

        curve = np.tanh(self.design @ self.terms[2:])
        rise = self.terms[1] * (1 - curve**2)
        jacobian = np.hstack(
            [np.ones_like(curve), curve, *(x[:, None] * rise for x in self.design.T)]
        )
        pull = (sums - sizes[:, None] * self._means(self.terms)) @ precision
        count = len(self.terms)
        curvature = jacobian.T * sizes @ jacobian * np.tile(precision, (count, count))
        curvature += _DAMPING * sizes.sum() * np.eye(len(curvature))
        step = np.linalg.solve(curvature, (jacobian * np.tile(pull, count)).sum(axis=0))
        current = loss(self.terms)
        for halving in range(_HALVINGS):
            terms = self.terms + step.reshape(self.terms.shape) / 2**halving
            if loss(terms) < current:
                self.terms = terms
                return
