import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import subphenotype as sub
from subphenotype import Column, Kind

MEASURES = ["age", "bili", "chol", "albumin", "copper", "platelet"]
CATEGORIES = ["sex", "ascites", "edema", "stage"]


def correlated(n, p, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n, 3)) @ random.normal(size=(3, p)) + random.normal(size=(n, p))


def scores(step, cohort):
    cohort = cohort if isinstance(cohort, sub.Table) else sub.Table.from_values(cohort)
    return step.learn(cohort, 0).apply(cohort).values


@pytest.fixture
def pbc(data_folder):
    return pd.read_csv(data_folder / "pbc.csv")[MEASURES + CATEGORIES].dropna()


@pytest.mark.reference
def test_pca_agrees_with_r(pbc):
    # p = prcomp(scale(d)); p$sdev^2; varimax(p$rotation[, 1:3] %*% diag(p$sdev[1:3]))
    cohort = sub.Table(pbc[MEASURES])
    fitted = sub.PCA(components=3).learn(sub.Standardize().learn(cohort, 0).apply(cohort), 0)
    assert fitted.eigenvalues[:3] == pytest.approx([1.8848102701, 1.4209296584, 0.860926643])
    assert fitted.names[:2] == ["age", "bili"]
    expected = [[-0.02631, -0.02496, 0.92226], [0.85291, 0.05581, 0.07488]]
    np.testing.assert_allclose(fitted.loadings[:2], np.array(expected)[:, [0, 2, 1]], atol=1e-4)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("step", "features", "eigenvalues", "first"),
    [  # m = MCA(d) or FAMD(d) in FactoMineR; m$eig[1:3, 1]; m$ind$coord[1, 1:3]
        (sub.MCA, CATEGORIES, [0.4709891, 0.2666339, 0.2615581], [2.617246, 0.648644, 0.2004413]),
        (sub.FAMD, "*", [3.0244176, 1.5974406, 1.2515082], [5.949591, 0.290548, 2.06625]),
    ],
)
def test_mca_and_famd_agree_with_factominer(pbc, step, features, eigenvalues, first):
    cohort = sub.Table(pbc, features=features, categorical=CATEGORIES)
    fitted = step(components=3).learn(cohort, 0)
    assert fitted.eigenvalues[:3] == pytest.approx(eigenvalues)
    assert np.abs(fitted.apply(cohort).values[0]) == pytest.approx(first)
    assert "stage: 4" in fitted.names


def test_varimax_scores_are_uncorrelated_with_unit_variance():
    found = scores(sub.PCA(components=3), correlated(100, 8))
    np.testing.assert_allclose(np.cov(found.T), np.eye(3), atol=1e-10)


@pytest.mark.parametrize("shape", [(40, 6), (20, 2000)])
def test_all_unrotated_components_keep_every_distance(shape):
    values = correlated(*shape)
    found = scores(sub.PCA(variance=1, rotation="none"), values)
    assert found.shape[1] == min(shape[0] - 1, shape[1])
    np.testing.assert_allclose(pdist(found), pdist(values))


@pytest.mark.parametrize("step", [sub.PCA(), sub.PCA(rotation="none"), sub.FAMD()])
def test_scores_do_not_depend_on_the_order_of_rows_or_columns(step):
    values = correlated(60, 7)
    np.testing.assert_allclose(scores(step, values[::-1, ::-1])[::-1], scores(step, values))


@pytest.mark.parametrize("step", [sub.PCA(components=9), sub.FAMD(components=9)])
def test_constant_and_duplicated_columns_add_no_component(step):
    values = correlated(30, 3)
    found = scores(step, np.c_[values, values[:, 0], np.full(30, 1e9 + 0.1)])
    assert found.shape == (30, 3)
    assert np.isfinite(found).all()
    with pytest.raises(sub.FitError, match="constant"):
        scores(step, np.full((30, 2), 0.1))


@pytest.mark.parametrize("step", [sub.MCA(), sub.FAMD()])
def test_a_level_absent_in_training_counts_as_average(step):
    schema = sub.Schema(tuple(Column(name, Kind.NOMINAL, ("a", "b", "c")) for name in "xy"))
    training = np.random.default_rng(0).integers(2, size=(50, 2))
    fitted = step.learn(sub.Table.from_values(training, schema), 0)
    found = fitted.apply(sub.Table.from_values(np.array([[2, 2]]), schema)).values
    np.testing.assert_allclose(found, 0, atol=1e-12)


@pytest.mark.parametrize("step", [sub.MCA(variance=1), sub.FAMD(variance=1)])
def test_a_weight_of_two_is_a_second_copy_of_the_column(step):
    values = np.random.default_rng(0).integers(3, size=(30, 2))
    a, b, twice = (
        Column(name, Kind.NOMINAL, ("a", "b", "c"), weight=weight)
        for name, weight in (("a", 1), ("b", 1), ("twice", 2))
    )
    weighted = sub.Table.from_values(values, sub.Schema((twice, b)))
    copied = sub.Table.from_values(values[:, [0, 0, 1]], sub.Schema((a, a, b)))
    np.testing.assert_allclose(*(pdist(scores(step, t)) for t in (weighted, copied)), atol=1e-9)


def test_an_empty_batch_passes_and_one_of_the_wrong_width_does_not():
    fitted = sub.PCA(components=2).learn(sub.Table.from_values(correlated(30, 4)), 0)
    assert fitted.apply(sub.Table.from_values(np.empty((0, 4)))).values.shape == (0, 2)
    with pytest.raises(sub.InputError, match="takes 4 columns"):
        fitted.apply(sub.Table.from_values(np.ones((3, 1))))


@pytest.mark.parametrize("settings", [{"variance": 85}, {"components": 0}, {"rotation": "promax"}])
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(sub.InputError, match=next(iter(settings))):
        sub.PCA(**settings)
