import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.metrics.agreement import adjusted_rand

QUICK = {"repeats": 5, "null_draws": 19, "jobs": 1}


@pytest.mark.parametrize(("sizes", "seed"), [((13, 7), 0), ((22, 8), 1)])
def test_unequal_groups_of_a_small_cohort_come_before_an_unstable_even_split(sizes, seed):
    truth = np.repeat([1, 2], sizes)
    values = np.random.default_rng(seed).normal(size=(len(truth), 6)) + 3 * truth[:, None]
    first = sub.discover(pd.DataFrame(values), k=(2, 3), **QUICK).solutions[0]
    assert adjusted_rand(first.labels, truth) == 1
    assert first.stability.reproducibility > 0.8


def three_groups(apart):
    """Two groups ``apart`` from each other, and a third far from both."""
    centres = np.repeat([[0, 0], [apart, 0], [apart / 2, 9]], 100, axis=0)
    return pd.DataFrame(centres + np.random.default_rng(0).normal(size=centres.shape))


@pytest.mark.parametrize(
    ("method", "apart", "close"), [("auto", 3.3, True), ("gmm", 2.2, True), ("auto", 9, False)]
)
def test_a_close_choice_of_k_is_said_to_be_close(method, apart, close):
    study = sub.discover(three_groups(apart), method=method, k=(2, 3), **QUICK)
    found = [w for w in study.warnings if getattr(w, "code", None) == "close_choice"]
    assert len(found) == close
    assert all(w.worded_for("command line").endswith("Compare them with --k.") for w in found)
    assert "is close" not in study.choice
