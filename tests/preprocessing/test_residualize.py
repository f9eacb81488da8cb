import zipfile

import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.resampling.refit import Subsample, refit

METHOD = sub.Pipeline([sub.Residualize(["site", "age"]), sub.Standardize()], sub.KMeans(k=2))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    site, age, kind = rng.integers(3, size=240), rng.normal(50, 10, 240), np.arange(240) % 2
    shifts = np.array([[0, 0, 0], [9, -9, 9], [-9, 9, 18]])[site] + np.outer(age - 50, [0.2, 0, 0])
    values = rng.normal(size=(240, 3)) + shifts + np.outer(kind, [5, 5, 0])
    sites = np.array(["Oslo", "Lyon", "Bern"])[site]
    return pd.DataFrame(values, columns=list("abc")).assign(site=sites, age=age)


def table_of(frame, **roles):
    return sub.Table(frame, exclude="age", site="site", **roles)


def residuals(table, covariates):
    return sub.Residualize(covariates).learn(table, 0).apply(table).values


def test_residuals_are_those_of_least_squares_on_the_observed_cells(frame):
    gapped = frame.assign(b=frame["b"].mask(np.arange(240) % 7 == 0))
    design = pd.get_dummies(frame[["age", "site"]], dtype=float).to_numpy()
    for name, found in zip("abc", residuals(table_of(gapped), ["site", "age"]).T, strict=True):
        known = gapped[name].notna().to_numpy()
        fitted = design @ np.linalg.lstsq(design[known], gapped[name][known])[0]
        np.testing.assert_allclose(found, gapped[name] - fitted + fitted.mean(), atol=1e-8)


def test_a_site_that_multiplies_is_divided_out_and_zeros_and_categories_stay():
    rng = np.random.default_rng(1)
    level = np.exp(rng.normal(size=200)) * (rng.random(200) > 0.2)
    twins = pd.DataFrame({"lab": np.r_[level, 9 * level], "sex": ["f", "m"] * 200})
    table = sub.Table(twins.assign(site=np.repeat(["a", "b"], 200)), site="site")
    found = residuals(table, "site")
    np.testing.assert_allclose(found[:, 0], np.tile(3 * level, 2))
    np.testing.assert_array_equal(found[:, 1], table.values[:, 1])


def test_a_saved_model_reads_new_patients_covariates_one_patient_at_a_time(frame, tmp_path):
    model = METHOD.fit(table_of(frame))
    assert sub.agreement(model, np.arange(240) % 2).percent == 100
    model.save(tmp_path / "model.zip")
    loaded = sub.load(tmp_path / "model.zip")
    batch = loaded.assign(frame.iloc[:, ::-1].assign(site=frame["site"].str.upper())).table
    np.testing.assert_array_equal(batch["cluster"], model.labels)
    assert loaded.assign(frame[5:6]).table["distance"][0] == pytest.approx(batch["distance"][5])


def test_an_unseen_site_or_missing_covariate_counts_as_average_with_a_note(frame):
    model = METHOD.fit(table_of(frame))
    new = frame.iloc[[0] * 4].assign(
        site=["Rome", None, "Oslo", "Oslo"], age=[50, 50, np.nan, frame["age"].mean()]
    )
    table = model.assign(new).table
    assert table["note"].str.partition(":")[0].tolist() == ["site", "site", "age", ""]
    np.testing.assert_allclose(table["distance"][::2], table["distance"][1::2])
    with pytest.raises(sub.InputError, match='no column "age"'):
        model.assign(frame.drop(columns="age"))
    with pytest.raises(sub.InputError, match="-9999"):
        model.assign(new.assign(age=-9999))


def test_every_resample_learns_its_own_regression(frame, monkeypatch):
    sizes, learn = [], sub.Residualize.learn
    spy = lambda self, data, seed: sizes.append(len(data)) or learn(self, data, seed)  # noqa: E731
    monkeypatch.setattr(sub.Residualize, "learn", spy)
    refit(METHOD, table_of(frame), Subsample(repeats=3))
    assert sizes == [192] * 3


def test_neither_a_rare_site_nor_a_subject_is_named_in_a_shareable_model(frame, tmp_path):
    named = frame.assign(who=[f"SUBJ{at // 20}" for at in range(240)])
    named.loc[:1, "site"] = "Lonely"
    table = table_of(named, group="who")
    model = METHOD.with_settings(covariates=("site", "who")).fit(table)
    assert model.rule.embeds_patients
    model.without_patients(table).save(tmp_path / "shared.zip")
    manifest = zipfile.ZipFile(tmp_path / "shared.zip").read("manifest.json").decode()
    assert ("Oslo" in manifest, "Lonely" in manifest, "SUBJ" in manifest) == (True, False, False)
