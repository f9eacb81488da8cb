import numpy as np
import pytest
from sklearn.datasets import load_iris

import subphenotype as sub
from subphenotype.resampling.checks import likelihood_ratio_test


def ratio_test(method, table, bootstraps=19, seed=0):
    return likelihood_ratio_test(method.fit(table, seed), table, bootstraps, seed)


def test_the_statistic_is_mclusts():
    # mclustBootstrapLRT(scale(iris[1:100, 1:2]), "EEE", nboot=499): 46.25255, p 0.002
    table = sub.Table.from_values(load_iris().data[:100, :2])
    result = ratio_test(sub.method("gmm", k=2, covariance="EEE"), table, 99)
    assert result == pytest.approx({"blrt": 46.25255, "blrt_p_value": 0.01, "bootstraps": 99}, 1e-4)


def test_one_population_is_seldom_split_and_drawing_stops_early():
    results = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        values = np.where(rng.random((80, 3)) < 0.1, np.nan, rng.normal(size=(80, 3)))
        method = sub.method("gmm", covariance="EEI", starts=2, tolerance=1e-4)
        results.append(ratio_test(method, sub.Table.from_values(values), seed=seed))
    p_values = np.array([result["blrt_p_value"] for result in results])
    assert np.sum(p_values <= 0.05) <= 5  # the 98.6th percentile of Binomial(40, 0.05)
    assert 0.3 < np.mean(p_values <= 0.5) < 0.7
    assert np.mean([result["bootstraps"] for result in results]) < 10


@pytest.mark.parametrize(
    ("name", "cohort"),
    [
        ("lca", sub.datasets.latent_classes(n=150, p=6, k=2, missing=0.1)),
        ("mixed-mixture", sub.datasets.with_subgroups(150, 6, 2, 5, mixed=True, missing=0.1)),
    ],
)
def test_a_real_second_class_is_found(name, cohort):
    method = sub.method(name, k=2, starts=3, tolerance=1e-4)
    assert ratio_test(method, sub.Table(cohort.frame))["blrt_p_value"] == 0.05
