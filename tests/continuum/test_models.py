"""Continua against the truth that simulated them, and against likelihoods written out in full."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import subphenotype as sub
from subphenotype.continuum.fitted import continuum_of
from subphenotype.continuum.graded import GradedItems

GRADES, COLOURS = ["none", "mild", "fair", "severe"], np.array(["red", "green", "blue"])


def cohort(n, d=1, kinds="lab lab yes grade grade colour", missing=0.0, seed=0):
    """Each of ``d`` scores has its own columns; the first score's are the strongest."""
    rng = np.random.default_rng(seed)
    scores, columns = rng.normal(size=(n, d)), {}
    for at, z in enumerate(scores.T):
        for j, kind in enumerate(kinds.split()):
            signal = (1.8 - 0.2 * at) * z
            hidden = signal + rng.logistic(size=n)
            choices = np.outer(signal, [-0.7, 0, 0.7]) + rng.gumbel(size=(n, 3))
            columns[f"{kind}{at + 1}_{j}"] = {
                "lab": 100 + 5 * signal + rng.normal(0, 8, n),
                "yes": np.where(hidden > 0.5, "yes", "no"),
                "grade": pd.Categorical.from_codes(np.digitize(hidden, [-1, 0.5, 2]), GRADES, True),
                "colour": COLOURS[choices.argmax(axis=1)],
                "visits": rng.poisson(np.exp(0.4 * signal - 0.3)),
            }[kind]
    frame = pd.DataFrame(columns)
    return frame.mask(rng.random(frame.shape) < missing), scores


def cascade(n, p=8, noise=0.15, seed=0):
    """Markers that rise in turn."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 1))
    values = expit(2 * (z - np.linspace(-1.5, 1.5, p))) + rng.normal(0, noise, (n, p))
    return pd.DataFrame(values).add_prefix("marker"), z


def scores_of(model, frame, suffix=""):
    return model.assign(frame).table.filter(regex=rf"^score_\d+{suffix}$").to_numpy(float)


def coverage(model, frame, truth):
    scores, errors = scores_of(model, frame), scores_of(model, frame, "_se")
    placed = ~np.isnan(scores[:, 0])
    return np.mean((np.abs(scores - truth) < 1.96 * errors)[placed], axis=0)


@pytest.mark.parametrize(
    ("d", "kinds"),
    [
        (1, "lab lab lab lab"),
        (1, "yes yes yes yes yes yes"),
        (1, "visits visits visits lab"),
        (2, "lab lab yes grade grade colour"),
        (4, "lab grade grade grade"),
    ],
)
def test_intervals_cover_the_true_scores_of_new_patients(d, kinds):
    model = sub.Factor(d).fit(cohort(1500, d, kinds, missing=0.1)[0])
    covered = coverage(model, *cohort(4000, d, kinds, missing=0.1, seed=1))
    assert len(covered) == d
    assert ((covered >= 0.93) & (covered <= 0.97)).all()


@pytest.mark.parametrize("noise", [0.15, 0.3])
def test_a_curves_intervals_cover_the_true_scores(noise):
    model = sub.Curve().fit(cascade(2000, noise=noise)[0])
    assert 0.93 <= coverage(model, *cascade(4000, noise=noise, seed=1))[0] <= 0.97


def test_a_posterior_narrower_than_the_grid_keeps_its_standard_error():
    rng = np.random.default_rng(0)
    table = sub.Table.from_values(rng.normal(size=(300, 1)) + rng.normal(0, 0.3, (300, 200)))
    straight, curved = (
        scores_of(m.fit(table), table, "_se") for m in (sub.Factor(1), sub.Curve(2))
    )
    assert np.median(curved) == pytest.approx(np.median(straight), rel=0.2)
    assert curved.min() > 0.01


def test_the_likelihood_of_incomplete_measurements_is_the_multivariate_normals():
    table = sub.Table(cohort(120, 2, "lab lab lab", missing=0.1)[0])
    model = sub.Factor(2).fit(table)
    (part,) = continuum_of(model).responses
    mean = part.centre + part.scale * part.intercepts
    covariance = (part.slopes @ part.slopes.T + np.diag(part.variances)) * np.outer(
        *[part.scale] * 2
    )
    total = 0
    for row in table.values[:, part.columns]:
        seen = ~np.isnan(row)
        total += stats.multivariate_normal(mean[seen], covariance[seen][:, seen]).logpdf(row[seen])
    assert model.metrics["log_likelihood"] == pytest.approx(total, abs=1e-6)


@pytest.mark.parametrize(
    ("method", "d", "error"),
    [(sub.Factor(2), 2, 0.02), (sub.Curve(3), 1, 0.02), (sub.Factor(4), 4, 1)],
)
def test_the_likelihood_and_scores_of_mixed_columns_are_the_integrals(method, d, error):
    table = sub.Table(cohort(150, d, "lab grade yes colour", missing=0.05)[0])
    table = table.take(method.can_place(table))
    model = method.fit(table)
    rule = continuum_of(model)
    line = np.linspace(-4.8, 4.8, {1: 201, 2: 61, 4: 17}[d])
    z = np.stack(np.meshgrid(*[line] * d)).reshape(d, -1)
    z = z[:, (z**2).sum(axis=0) < 26]
    joint = np.tile(stats.norm.pdf(z).prod(axis=0) * (line[1] - line[0]) ** d, (len(table), 1))
    labs, items, *colours = rule.responses
    terms = rule.latent.basis(z)
    for j, column in enumerate(labs.columns):
        seen = ~np.isnan(values := table.values[:, column])
        mean = labs.centre[j] + labs.scale[j] * (labs.intercepts[j] + labs.slopes[j] @ terms)
        sd = labs.scale[j] * labs.variances[j] ** 0.5
        joint[seen] *= stats.norm.pdf(values[seen, None], mean, sd)
    chances = {c.columns[0]: softmax(c.intercepts[:, None] + c.slopes @ terms, 0) for c in colours}
    for j, column in enumerate(items.columns):
        above = expit(
            np.r_[np.inf, items.thresholds[j], -np.inf][:, None] + items.slopes[j] @ terms
        )
        chances[column] = above[:-1] - above[1:]
    for column, of_levels in chances.items():
        seen = ~np.isnan(values := table.values[:, column])
        joint[seen] *= of_levels[values[seen].astype(int)]
    total = joint.sum(axis=1, keepdims=True)
    assert model.metrics["log_likelihood"] == pytest.approx(np.log(total).sum(), abs=error)
    assert np.abs(scores_of(model, table) - joint @ z.T / total).mean() < error / 40


@pytest.mark.parametrize("d", [1, 2, 3])
def test_bic_finds_the_number_of_dimensions_and_each_is_described_by_its_own_columns(d):
    frame = cohort(700, d, "lab lab yes grade")[0]
    model = sub.best_continuum(frame)
    assert (model.method.title, model.method.settings["dimensions"]) == ("factor", d)
    strong = sub.loadings(model).query("loading > 0.3").groupby("dimension")["variable"]
    assert (
        sorted(map(list, (names for _, names in strong)))
        == np.reshape(list(frame), (d, 4)).tolist()
    )
    for row in sub.describe_scores(model).itertuples():
        assert all(name in row.description for name in strong.get_group(row.dimension))


def test_a_curve_is_the_best_continuum_of_markers_that_rise_in_turn():
    frame, truth = cascade(600)
    model = sub.best_continuum(frame)
    assert model.method.title == "curve"
    assert np.corrcoef(scores_of(model, frame).T, truth.T)[0, 1] > 0.95


def test_a_curve_that_folds_back_is_fitted_on_request_but_is_not_the_best_continuum():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(500, 1))
    values = np.sqrt(1 + z**2) * 2 + z * np.linspace(-0.7, 0.7, 8) + rng.normal(0, 0.3, (500, 8))
    table = sub.Table.from_values(values - 5)
    curve, best = sub.Curve().fit(table), sub.best_continuum(table)
    assert abs(np.corrcoef(scores_of(curve, table).T, z.T)[0, 1]) > 0.9
    assert set(sub.loadings(curve)["shape"][2:6]) == {"dips"}
    assert curve.metrics["bic"] < best.metrics["bic"]
    assert best.method.title == "factor"


@pytest.mark.parametrize("method", [sub.Factor(1), sub.Curve(3)])
def test_the_score_rises_with_most_features_whichever_way_they_run(method):
    frame = cascade(300)[0]
    for signs in ([1] * 6 + [-1] * 2, [-1] * 6 + [1] * 2):
        model = method.fit(frame * signs)
        assert sub.loadings(model)["shape"].tolist() == ["rises"] * 6 + ["falls"] * 2
        assert (
            np.corrcoef(scores_of(model, frame * signs)[:, 0], frame["marker3"] * signs[3])[0, 1]
            > 0.8
        )


def test_feature_curves_are_the_true_ones_in_clinical_units():
    frame, z = cohort(3000)
    frame["crp"] = np.exp(2 + 0.8 * z[:, 0] + np.random.default_rng(1).normal(0, 0.5, len(z)))
    curves = sub.feature_curves(sub.Factor(1, robust=True).fit(frame))
    at_one = curves.query("score == 1").set_index(["variable", "level", "measure"])["estimate"]
    assert at_one["lab1_0", "", "mean"] == pytest.approx(109, abs=0.7)
    assert at_one["crp", "", "median"] == pytest.approx(np.exp(2.8), rel=0.07)
    assert at_one["yes1_2", "yes", "probability"] == pytest.approx(expit(1.3), abs=0.03)
    assert at_one["grade1_3", "severe", "probability at least"] == pytest.approx(
        expit(-0.2), abs=0.04
    )
    blue = softmax([-1.26, 0, 1.26])[2]
    assert at_one["colour1_5", "blue", "probability"] == pytest.approx(blue, abs=0.04)


def test_a_robust_fit_is_in_the_datas_own_units_and_survives_a_typing_error():
    frame, z = cohort(500, kinds="lab lab lab lab lab")
    skewed = np.exp((frame - 100) / 12)
    exact = sub.Factor(1).fit(np.log(skewed)).metrics["log_likelihood"] - np.log(skewed).sum(
        axis=None
    )
    assert sub.Factor(1, robust=True).fit(skewed).metrics["log_likelihood"] == pytest.approx(
        exact, abs=10
    )
    skewed.iloc[0, 0] = 1e6
    scores = scores_of(sub.best_continuum(skewed), skewed)
    assert np.corrcoef(scores[1:].T, z[1:].T)[0, 1] > 0.9


def test_a_floor_is_graded_and_no_grade_is_of_a_few_patients():
    frame = cohort(300, kinds="lab lab lab lab")[0]
    frame["lab1_0"] = np.maximum(frame["lab1_0"] - 105, 0)
    rule = continuum_of(sub.Factor(1, robust=True).fit(frame))
    (items,) = (each for each in rule.responses if isinstance(each, GradedItems))
    tamed = rule.taming.apply(sub.Table(frame)).values[:, 0]
    counts = np.bincount(np.searchsorted(items.cuts[0], tamed))
    assert counts[0] == (frame["lab1_0"] == 0).sum()
    assert counts.min() >= 5


def test_a_large_cohort_is_learned_from_a_sample_and_all_scored():
    frame = cohort(8000, kinds="lab lab lab lab")[0]
    model = sub.best_continuum(frame)
    assert (model.metrics["patients"], model.sizes.tolist()) == (3000, [8000])
    table = model.assign(frame).table
    assert np.abs(table["score_1_percentile"] - 100 * table["score_1"].rank(pct=True)).max() < 2.5


def test_scores_are_stable_only_where_there_is_a_dimension():
    frame = cohort(200, kinds=" ".join(["lab"] * 20))[0]
    summary = sub.score_stability(sub.Factor(3).fit(frame), frame, repeats=6, jobs=1).summary
    assert summary["after_rotation"].max() > 0.95
    assert summary["correlation"].min() < 0.85
    real = cohort(200, 2, "lab lab lab lab")[0]
    assert (
        sub.score_stability(sub.Factor().fit(real), real, repeats=6).summary["lower"].min() > 0.98
    )


def test_what_cannot_be_fitted_gets_its_reason():
    frame = cohort(100)[0]
    with pytest.raises(sub.InputError, match=r"cannot determine 4 dimensions\. Ask for 3 or fewer"):
        sub.Factor(4).fit(frame)
    with pytest.raises(sub.FitError, match="3 features that vary; there are 2"):
        sub.best_continuum(frame.iloc[:, :2])
    with pytest.raises(sub.InputError, match="A curve has one dimension"):
        sub.method("curve", dimensions=2)
    with pytest.raises(sub.InputError, match="has no scores"):
        sub.loadings(sub.method("kmeans").fit(frame.iloc[:, :2]))


def test_the_best_continuum_of_a_weighted_table_is_that_of_the_plain_one_and_can_be_refitted():
    plain = sub.Table(cohort(150, kinds="lab lab lab lab")[0])
    columns = tuple(replace(column, weight=at + 1.0) for at, column in enumerate(plain.schema))
    weighted = plain.with_values(plain.values, replace(plain.schema, columns=columns))
    model = sub.best_continuum(weighted)
    assert model.metrics == sub.best_continuum(plain).metrics
    assert sub.score_stability(model, weighted, repeats=2).summary["lower"][0] > 0.98
