"""The values printed in Dastgheyb's phenotyping vignette, for pipelines with a reduction, a
distance, a map or a density model."""

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub

pytestmark = pytest.mark.reference


@pytest.fixture
def retrace(data_folder):
    frame = pd.read_csv(data_folder / "simulated_phenotypes.csv")
    training, projection = (frame[frame["Cohort"] == name] for name in ("Training", "Projection"))

    def fit(transforms, clusterer, features, truth="TruthCluster", seed=0):
        model = sub.Pipeline(transforms, clusterer).fit(
            sub.Table(training, features=features), seed
        )
        return model, [
            adjusted_rand_score(training[truth], model.labels),
            adjusted_rand_score(projection[truth], model.assign(projection).labels),
        ]

    return fit


def test_pca_kmeans(retrace):
    model, agreement = retrace([sub.Standardize(), sub.PCA(variance=0.85)], sub.KMeans(4), "Var*")
    assert "kept 4 of 12" in model.rule.mappings[-1].describe()[0]
    assert (round(model.metrics["wss"]), round(model.metrics["silhouette"], 3)) == (383, 0.543)
    assert agreement == [1, 1]


def test_pca_gmm(retrace):
    model, agreement = retrace(
        [sub.Standardize(), sub.PCA()], sub.GaussianMixture(4, "EEI"), "Var*"
    )
    assert (round(model.metrics["bic"]), agreement) == (2100, [1, 1])


def test_mca_gmm(retrace):
    model, agreement = retrace([sub.MCA()], sub.GaussianMixture(4, "EEI"), "CatVar*")
    assert len(model.rule.mappings[-1].output) == 3
    assert (round(model.metrics["bic"]), agreement) == (-173, [1, 1])


def test_gower_pam(retrace):
    model, agreement = retrace([sub.Gower()], sub.PAM(4), "Var*,CatVar*")
    assert round(model.metrics["silhouette"], 3) == 0.752
    assert (round(model.metrics["medoid_distance"], 4), agreement) == (0.0832, [1, 1])


@pytest.mark.parametrize("seed", range(5))
def test_som_gmm_does_better_than_published(retrace, seed):
    steps = [sub.Standardize(), sub.SOM("5x5")]
    _, (training, projection) = retrace(steps, sub.GaussianMixture(4, "EEE"), "Var*", seed=seed)
    assert training > 0.911
    assert projection > 0.785


@pytest.mark.parametrize("epsilon", [0, 0.05])
def test_hdbscan(retrace, epsilon):
    clusterer = sub.HDBSCAN(10, epsilon)
    model, agreement = retrace([sub.Standardize()], clusterer, "Density*", "TruthDensityGroup")
    assert (model.k, round(model.metrics["noise"], 3)) == (2, 0.134)
    assert round(model.metrics["membership"], 3) == 0.654
    assert agreement == pytest.approx([0.841, 0.845], abs=5e-4)
