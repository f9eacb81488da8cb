import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.analysis.confounding.associations import association
from subphenotype.data import nesting

QUICK = {"null_draws": 39, "jobs": 1}


def trials(seed, subjects=12, each=40, separation=0, types=0):
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), each)
    kind = rng.integers(2, size=len(subject))
    values = rng.normal(size=(len(subject), 4)) + 2 * rng.normal(size=(subjects, 4))[subject]
    values += (separation * kind + types * (subject % 2))[:, None] / 2
    return pd.DataFrame(values).add_prefix("x").assign(who=[f"S{at}" for at in subject]), kind


def test_subject_offsets_alone_are_no_subgroups_but_kinds_of_trial_are():
    def verdict(seed, **shape):
        return sub.structure_test(sub.Table(trials(seed, **shape)[0], group="who"), **QUICK).verdict

    assert [verdict(seed) for seed in range(6)].count("none") >= 5
    assert verdict(0, separation=7) != "none"


def test_with_enough_subjects_kinds_of_subject_are_found_too():
    table = sub.Table(trials(0, subjects=80, each=10, types=25)[0], group="who")
    evidence = sub.structure_test(table, **QUICK).evidence
    assert (evidence.significant, evidence.within, evidence.looks) == (True, False, 2)


def test_few_subjects_with_few_rows_are_refused_with_the_reason():
    with pytest.raises(sub.InputError, match="12 subjects"):
        sub.discover(sub.Table(trials(0, each=3)[0], group="who"))


def test_a_study_of_trials_keeps_subjects_out_of_what_is_shared(tmp_path):
    frame, kind = trials(0, separation=8)
    table = sub.Table(frame.assign(who=frame["who"] + "UBJ"), group="who")
    study = sub.discover(table, method="kmeans", k=2, residualize="who", repeats=3, **QUICK)
    assert study.verdict == "distinct"
    assert sub.agreement(study.solutions[0], kind).percent > 98
    study.write(tmp_path / "out")
    shares = pd.read_csv(tmp_path / "out/patient-level/subject_shares.csv")
    own = shares.query("who == 'S3UBJ' and cluster == 1")["share"].item()
    assert own == pytest.approx(np.mean(study.solutions[0].labels[frame["who"] == "S3"] == 1))
    shared = [f for f in (tmp_path / "out").rglob("*.*") if "patient-level" not in f.parts]
    assert not [f.name for f in shared if b"S3UBJ" in f.read_bytes()]


def test_profiles_count_each_subject_once():
    # One subject has 96 rows at 10 and always answers yes; four have a no and a yes at 0.
    frame = pd.DataFrame(
        {
            "who": ["a"] * 96 + list("bbccddee"),
            "x": np.r_[10 + np.linspace(-1, 1, 96), np.zeros(8)],
            "yes": [1] * 96 + [0, 1] * 4,
        }
    )
    table = sub.profile(sub.Table(frame, group="who"), np.ones(104, dtype=int)).table
    np.testing.assert_allclose(table["mean"], [2, 60])
    assert table["n"].tolist() == [5, 5]


def test_confounder_tests_hold_their_level_when_subjects_differ_and_find_real_effects():
    def p_values(seed, effect=0.0):
        rng = np.random.default_rng(seed)
        who = np.repeat(np.arange(16), 30)
        age, motion = rng.normal(size=16)[who], rng.normal(size=16)[who] + rng.normal(size=480)
        pull = rng.normal(size=16)[who] + effect * (age + motion) + rng.normal(size=480)
        table = sub.Table(pd.DataFrame({"who": who, "age": age, "motion": motion}), group="who")
        return association(table, 1 + (pull > 0), seed)["p_value"].to_numpy()

    assert (np.mean([p_values(seed) <= 0.05 for seed in range(60)], axis=0) <= 0.12).all()
    assert (p_values(0, effect=3) < 0.05).all()


def test_samples_folds_and_permutations_keep_subjects_whole():
    rng = np.random.default_rng(0)
    units = rng.permutation(np.repeat(np.arange(30), np.arange(30) % 3 + 4))
    labels = rng.integers(3, size=len(units))
    assert nesting.is_constant_within(nesting.folds_of(units, labels, 10, rng), units)
    rows = nesting.sample_by_subject(units, 60, rng)
    assert 50 < len(rows) <= 60
    assert np.isin(units, units[rows]).sum() == len(rows)

    def mixtures(labels):
        return sorted(pd.crosstab(units, labels).to_numpy().tolist())

    for permuted in nesting.permutations(labels, units, 3, rng):
        assert mixtures(permuted) == mixtures(labels)
        assert (permuted != labels).any()
