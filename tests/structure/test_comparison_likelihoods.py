"""The two likelihoods that the comparison rests on, against SciPy and against their definitions."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_t

import subphenotype as sub
from subphenotype.datasets import with_subgroups, without_subgroups
from subphenotype.structure.comparison.entry import EntryRule
from subphenotype.structure.comparison.graded import GradedFit
from subphenotype.structure.comparison.items import Items
from subphenotype.structure.comparison.measurements import Measurements
from subphenotype.structure.comparison.nodes import subgroups
from subphenotype.structure.comparison.student import StudentEM


def test_missing_measurements_are_integrated_out_as_scipy_would():
    cohort = with_subgroups(120, 5, k=2, severity=1, missing=0.2)
    data = Measurements.of(sub.Table(cohort.frame), np.random.default_rng(0))
    start = (data.filled[:, 0] > 0).astype(int)
    fit = StudentEM(data, subgroups(2), start, np.zeros(5), 2).advance(20)
    model = fit.model
    scores = data.scores + model.skew * data.bend
    for i, seen in enumerate(data.scores != 0):
        shape = model.covariance[np.ix_(seen, seen)]
        densities = [
            multivariate_t(mean[seen], scale * shape, model.freedom).logpdf(scores[i, seen])
            for mean, scale in zip(model.means, model.scales, strict=True)
        ]
        jacobian = np.log1p(model.skew * data.bend_slope[i]).sum()
        expected = logsumexp(densities, b=model.weights) + jacobian
        assert fit.log_likelihoods[i] == pytest.approx(expected)


def test_means_are_unbiased_when_values_are_missing_by_another_column():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 1)) + rng.normal(0, 0.5, (3000, 4))
    values[values[:, 0] > 0.3, 1] = np.nan  # those that remain have a mean of -0.57
    data = Measurements.of(sub.Table.from_values(values), rng)
    start = rng.integers(2, size=len(data))
    model = StudentEM(data, subgroups(2), start, np.zeros(4), 1).advance(80).model
    centre = model.margins.restored((model.weights @ model.means)[None], model.skew)
    assert centre[0] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("entry", [False, True])
def test_the_items_gradient_is_that_of_their_likelihood(entry):
    frame = without_subgroups("binary" if entry else "mixed", 300, 7, seed=3).frame
    if entry:
        frame = frame[frame.sum(axis=1) >= 3]
    data, nodes = Items.of(sub.Table(frame)), subgroups(2, 1, 7)
    assert (data.entry is not None) == entry
    rng = np.random.default_rng(0)
    fit = GradedFit(data, nodes, rng.normal(size=(len(data), 3)), np.array([0.3, 0.7]))
    at = fit.parameters / fit.units + rng.normal(0, 2, len(fit.units))
    steps = 0.05 * np.eye(len(at))
    slopes = [(fit.loss(at + step)[0] - fit.loss(at - step)[0]) / 0.1 for step in steps]
    assert fit.loss(at)[1] == pytest.approx(slopes, abs=0.01)


def test_the_chance_of_entry_is_the_sum_over_all_answers():
    positive = np.random.default_rng(0).random((3, 5))
    answers = np.array([a for a in product([0, 1], repeat=5) if sum(a) >= 3])
    expected = np.where(answers[:, None], positive, 1 - positive).prod(axis=2).sum(axis=0)
    assert EntryRule(np.arange(5), 3).chance(positive)[0] == pytest.approx(expected)
