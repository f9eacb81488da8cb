"""The values printed in Dastgheyb's phenotyping vignette, through the methods' names."""

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub

pytestmark = pytest.mark.reference

EEI = {"covariance": "EEI"}
# Per method: its features, settings, and the published values as printed.
PUBLISHED = {
    "kmeans": ("Var*", {}, {"wss": "1264", "silhouette": "0.490", "calinski_harabasz": "214"}),
    "pca-kmeans": ("Var*", {}, {"components": "4", "wss": "383", "silhouette": "0.543"}),
    "gmm": ("Var*", EEI, {"bic": "6009"}),
    "pca-gmm": ("Var*", EEI, {"bic": "2100"}),
    "gower-pam": ("Var*,CatVar*", {}, {"silhouette": "0.752", "medoid_distance": "0.0832"}),
    "lca": ("CatVar*", {}, {"bic": "1328", "aic": "1181"}),
    "mca-gmm": ("CatVar*", EEI, {"components": "3", "bic": "-173"}),
}


@pytest.fixture(scope="module")
def cohorts(data_folder):
    frame = pd.read_csv(data_folder / "simulated_phenotypes.csv")
    return [frame[frame["Cohort"] == name] for name in ("Training", "Projection")]


@pytest.fixture
def retrace(cohorts):
    def fit(method, features, truth="TruthCluster", seed=0):
        model = method.fit(sub.Table(cohorts[0], features=features), seed)
        return model, [adjusted_rand_score(c[truth], model.assign(c).labels) for c in cohorts]

    return fit


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_values_at_four_clusters(retrace, name):
    features, settings, values = PUBLISHED[name]
    model, (training, projection) = retrace(sub.method(name, k=4, **settings), features)
    found = model.metrics | model.rule.chosen
    assert {n: f"{found[n]:.{len(v.partition('.')[2])}f}" for n, v in values.items()} == values
    assert training == 1
    assert round(projection, 2) >= 0.95 if name == "lca" else projection == 1


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_advisory_index_favours_four_clusters(cohorts, name):
    features, settings, _ = PUBLISHED[name]
    table = sub.Table(cohorts[0], features=features)
    assert sub.explore(sub.method(name, **settings), table, repeats=3).best.model.k == 4


def test_dropping_leaves_the_five_incomplete_new_patients_unassigned(cohorts, retrace):
    model, _ = retrace(sub.method("kmeans", k=4, missing="drop"), "Var*")
    assert (model.assign(cohorts[1]).labels == -1).tolist() == cohorts[1]["Var12"].isna().tolist()


@pytest.mark.parametrize("covariance", ["EEI", "EEE"])
@pytest.mark.parametrize("seed", range(3))
def test_som_gmm_does_better_than_published(retrace, covariance, seed):
    method = sub.method("som-gmm", k=4, grid="5x5", covariance=covariance)
    _, (training, projection) = retrace(method, "Var*", seed=seed)
    assert training > 0.911
    assert projection > 0.785


@pytest.mark.parametrize("epsilon", [0, 0.05])
def test_hdbscan(retrace, epsilon):
    method = sub.method("hdbscan", min_points=10, epsilon=epsilon)
    model, agreement = retrace(method, "Density*", "TruthDensityGroup")
    assert (model.k, round(model.metrics["noise"], 3)) == (2, 0.134)
    assert round(model.metrics["membership"], 3) == 0.654
    assert agreement == pytest.approx([0.841, 0.845], abs=5e-4)


def test_the_advised_density_setting_and_how_it_tells_noise(cohorts):
    table = sub.Table(cohorts[0], features="Density*")
    options = {"min_points": [6, 10, 14], "truth": "TruthDensityGroup", "repeats": 5}
    best = sub.explore(sub.method("hdbscan"), table, **options).best
    assert best.settings["min_points"] == 10
    assert (round(best.metrics["noise_sensitivity"], 3), best.metrics["noise_specificity"]) == (
        0.672,
        1,
    )
