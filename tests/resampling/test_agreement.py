import numpy as np
import pytest
from scipy.stats import hypergeom
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub
from subphenotype.resampling.agreement import _tables_with_the_same_margins


def test_a_hand_worked_pair_with_blanks_and_own_labels():
    found = sub.agreement([0, 0, 0, 7, 7, 7, -1, 0], ["x", "x", "y", "y", "y", "z", "x", None])
    assert found.percent == pytest.approx(100 * 4 / 6)
    assert found.ari == pytest.approx(adjusted_rand_score([0, 0, 0, 7, 7, 7], list("xxyyyz")))
    assert found.table.set_index(["cluster", "other"])["n"][7].to_dict() == {"x": 0, "y": 2, "z": 1}
    assert list(found.plot()) == ["agreement"]


def test_the_p_value_is_the_exact_one():
    # Of the 20 ways to split six patients in threes, two give the same partition.
    found = sub.agreement([1, 1, 1, 2, 2, 2], [2, 2, 2, 1, 1, 1], permutations=20_000)
    assert found.p_value == pytest.approx(0.1, abs=0.01)


def test_nested_rows_are_permuted_by_subject():
    a, b, subject = (np.repeat(x, 30) for x in ([1, 1, 1, 2, 2, 2], [2, 2, 2, 1, 1, 1], range(6)))
    assert sub.agreement(a, b).p_value < 0.002
    assert sub.agreement(a, b, groups=subject).p_value == pytest.approx(0.1, abs=0.03)


def test_partitions_of_different_patients_are_refused():
    with pytest.raises(sub.InputError, match="3 and 2 patients"):
        sub.agreement([1, 2, 1], [1, 2])


def test_tables_are_drawn_as_under_independence():
    counts = np.array([[5, 1, 2], [0, 4, 9]])
    drawn = _tables_with_the_same_margins(counts, 20_000, np.random.default_rng(0))
    assert (drawn.sum(axis=1) == counts.sum(axis=0)).all()
    assert (drawn.sum(axis=2) == counts.sum(axis=1)).all()
    for column, total in enumerate(counts.sum(axis=0)):
        shares = np.bincount(drawn[:, 0, column], minlength=9) / len(drawn)
        assert shares == pytest.approx(hypergeom(21, total, 8).pmf(range(9)), abs=0.01)
