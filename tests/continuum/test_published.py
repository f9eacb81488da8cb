"""Likelihoods and slopes against those of R's mirt 1.46.1 and factanal."""

import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.continuum.fitted import continuum_of

pytestmark = pytest.mark.reference


def slopes_and_thresholds(model):
    (items,) = continuum_of(model).responses
    order = items.columns.argsort()
    return items.slopes[order, 0], items.thresholds[order]


def test_binary_items_equal_mirt(data_folder):
    model = sub.method("factor").fit(pd.read_csv(data_folder / "reference/lsat7.csv"))
    assert model.metrics["log_likelihood"] == pytest.approx(-2658.805, abs=0.002)
    assert model.metrics["bic"] == pytest.approx(5386.69, abs=0.01)
    slopes, thresholds = slopes_and_thresholds(model)
    assert slopes == pytest.approx([0.9875, 1.0808, 1.7075, 0.7650, 0.7357], abs=0.02)
    assert thresholds[:, 0] == pytest.approx([1.8559, 0.8080, 1.8052, 0.4860, 1.8545], abs=0.02)


def test_graded_items_equal_mirt(data_folder):
    answers = pd.read_csv(data_folder / "reference/bfi.csv").filter(regex="^N").dropna()
    model = sub.Factor(dimensions=1).fit(answers.astype(pd.CategoricalDtype(ordered=True)))
    assert model.metrics["log_likelihood"] == pytest.approx(-21079.6616, abs=0.002)
    assert model.metrics["parameters"] == 30
    slopes, thresholds = slopes_and_thresholds(model)
    assert slopes == pytest.approx([3.1358, 2.8974, 2.0326, 1.2793, 1.1158], abs=0.01)
    assert thresholds[0] == pytest.approx([2.5602, 0.3056, -1.0506, -3.0437, -5.3392], abs=0.01)


def test_four_survey_items_equal_mirt(data_folder):
    model = sub.Factor().fit(pd.read_csv(data_folder / "polca/values.csv"))
    assert model.metrics["log_likelihood"] == pytest.approx(-507.4025, abs=0.005)


@pytest.mark.parametrize(
    ("dimensions", "log_likelihood", "parameters"),
    [(1, -3851.2242, 27), (2, -3760.2453, 35), (3, -3706.5405, 42), (None, -3706.5405, 42)],
)
def test_measurements_equal_factanal(data_folder, dimensions, log_likelihood, parameters):
    tests = pd.read_csv(data_folder / "reference/holzinger.csv").filter(regex="^x")
    metrics = sub.method("factor", dimensions=dimensions).fit(tests).metrics
    assert metrics["log_likelihood"] == pytest.approx(log_likelihood, abs=0.001)
    assert metrics["parameters"] == parameters
