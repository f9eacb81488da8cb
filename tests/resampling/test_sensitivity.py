import numpy as np
import pytest

import subphenotype as sub


def table_split_by(*columns):
    values = np.random.default_rng(0).normal(size=(200, 4))
    values[:100, columns] += 20
    return sub.Table.from_values(values)


def test_the_one_variable_that_makes_the_clusters_comes_first():
    result = sub.sensitivity(sub.KMeans(k=2), table_split_by(2))
    assert result.table.left_out.tolist() == ["x3", "x1", "x2", "x4"]
    assert result.table.ari.tolist() == pytest.approx([0, 1, 1, 1], abs=0.05)
    assert result.clusters.query("jaccard < 0.6").left_out.tolist() == ["x3", "x3"]
    assert 'Leaving out "x3"' in repr(result)


def test_redundant_variables_matter_only_as_a_block():
    table = table_split_by(0, 1)
    model = sub.KMeans(k=2).fit(table)
    assert sub.sensitivity(model, table).table.ari.min() == 1
    by_block = sub.sensitivity(model, table, {"rest": "x3", "liver": ["x1", "x2"]}).table
    assert dict(zip(by_block.left_out, by_block.ari, strict=True)) == pytest.approx(
        {"liver": 0, "rest": 1}, abs=0.05
    )


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"a": ["X1"]}, 'not a feature. Did you mean "x1"'),
        ({"a": ["x1", "x2", "x3", "x4"]}, "leaves no feature"),
        ({"a": []}, "has no columns"),
        (["x1"], "names with lists of columns"),
    ],
)
def test_unusable_blocks_are_refused(blocks, message):
    with pytest.raises(sub.InputError, match=message):
        sub.sensitivity(sub.KMeans(), table_split_by(0), blocks)
