import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import subphenotype as sub
from subphenotype.analysis.classifier import Fold

QUICK = {"permutations": 99, "jobs": 1}


@pytest.mark.parametrize("shares", [[4, 1], [1, 1, 1, 1]])  # where both weigh classes alike
def test_the_machines_predict_as_libsvm_does(shares):
    cohort = sub.datasets.with_subgroups(n=600, p=6, k=len(shares), separation=2.5, shares=shares)
    held, labels = np.arange(600) % 3 == 0, cohort.labels - 1
    fold = Fold.of(sub.Table(cohort.frame), held)
    peer = SVC(class_weight="balanced").fit(fold.points[~held], labels[~held])
    assert np.mean(fold.predict(labels[None])[0] == peer.predict(fold.points[held])) > 0.98


def test_held_out_rows_teach_the_fold_nothing():
    table = sub.Table(sub.datasets.with_subgroups(n=100, p=4, missing=0.1).frame)
    held = np.arange(100) < 10
    moved = table.with_values(table.values + 50 * held[:, None])
    np.testing.assert_array_equal(*(Fold.of(t, held).points[10:] for t in (table, moved)))


def test_real_groups_are_learned_from_the_features_that_carry_them():
    cohort = sub.datasets.with_subgroups(n=150, p=2, k=3, separation=9, noise_columns=3)
    found = sub.corroborate(cohort.frame, np.array(["a", "b", "c"])[cohort.labels - 1], **QUICK)
    assert found.accuracy > 0.97
    assert found.p_value == 0.01
    assert set(found.importance["variable"][:2]) == {"x1", "x2"}
    confusion = found.confusion.set_index(["cluster", "predicted"])["n"]
    assert confusion["b"].sum() == np.sum(cohort.labels == 2)


def test_slices_are_learned_as_well_as_in_the_null_but_fail_in_split_halves():
    frame = sub.datasets.without_subgroups("independent", n=200, p=5).frame
    found = sub.corroborate(frame, sub.method("kmeans", k=4).fit(frame), **QUICK)
    assert found.p_value == 0.01
    assert abs(found.accuracy - found.null_accuracy) < 0.06
    assert found.prediction_strength < 0.5


def test_labels_of_whole_subjects_cannot_be_learned_from_their_offsets():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(20), 8)
    frame = pd.DataFrame(rng.normal(size=(160, 8)) + 5 * rng.normal(size=(20, 8))[subject])
    frame = frame.add_prefix("x")
    assert sub.corroborate(frame, subject % 2, **QUICK).accuracy > 0.95
    found = sub.corroborate(sub.Table(frame.assign(s=subject), group="s"), subject % 2, **QUICK)
    assert found.accuracy < 0.7
    assert found.p_value > 0.05
    assert "no better than chance" in found.warnings()[0]


def test_one_group_or_the_wrong_number_of_labels_is_refused():
    frame = sub.datasets.with_subgroups(n=50).frame
    with pytest.raises(sub.InputError, match="two groups"):
        sub.corroborate(frame, [1] * 50)
    with pytest.raises(sub.InputError, match="4 labels for 50 patients"):
        sub.corroborate(frame, [1, 2, 1, 2])


@pytest.mark.reference
def test_the_toolbox_sample_is_classified_as_in_the_guide(data_folder):
    table = sub.read_table(data_folder / "toolbox_sample.csv.gz", id="item_id")
    found = sub.corroborate(table, "true_label", **QUICK)
    assert found.accuracy >= 0.98
    assert "true_label" not in set(found.importance["variable"])
