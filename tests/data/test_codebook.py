"""Labels, types, level orders and missing codes from a codebook."""

import numpy as np
import pandas as pd
import pytest

from subphenotype import InputError, Table, read_table

RAW = pd.DataFrame(
    {
        "sex": [1, 2, 9, 2] * 5,
        "pain": [3, 1, 0, 0] * 5,
        "light": ["amber", "Red", "green", "green"] * 5,
        "score": [1, 14, 9, -8] * 5,
    }
)
BOOK = pd.DataFrame(
    [
        ["sex", "Sex at birth", "Categorical", "Yes", "1=Male; 2=Female; 9=Unknown", "9", None],
        ["PAIN", None, "ordinal", None, "0=Nil; 1=Dull; 2=Sore; 3=Sharp", None, None],
        ["light", None, None, None, None, None, "green; amber; red"],
        ["score", "Score", "Double", "No", None, "-8, -7", None],
        ["absent", "Not collected", "Double", None, None, None, None],
    ],
    columns=["variable", "LABEL", "Type", "Recode", "Code", "Missing code", "Levels"],
)


def test_a_codebook_sets_labels_kinds_levels_and_codes_per_column():
    table = Table(RAW, codebook=BOOK)
    assert [(c.title, c.kind, c.levels) for c in table.schema] == [
        ("Sex at birth", "binary", ("Male", "Female")),
        ("pain", "ordinal", ("Nil", "Dull", "Sore", "Sharp")),
        ("light", "ordinal", ("green", "amber", "red")),
        ("Score", "continuous", ()),
    ]
    expected = [[0, 3, 1, 1], [1, 1, 2, 14], [np.nan, 0, 0, 9], [1, 0, 0, np.nan]]
    np.testing.assert_array_equal(table.values[:4], expected)


def test_the_schema_alone_reads_codes_and_labels_alike():
    table = Table(RAW, codebook=BOOK)
    for new in (RAW, table.frame):
        read = Table.conform(new, table.schema)
        np.testing.assert_array_equal(read.values, table.values)
        assert read.remarks is None


def test_a_codebook_file_equals_its_dataframe(tmp_path):
    BOOK.to_csv(tmp_path / "book.csv", index=False)
    assert Table(RAW, codebook=tmp_path / "book.csv").schema == Table(RAW, codebook=BOOK).schema


def test_options_beat_the_codebook():
    table = Table(RAW, codebook=BOOK, continuous="pain", categorical="light", where="sex=Female")
    assert [column.kind for column in table.schema] == ["continuous", "binary"]


def test_a_scale_labelled_only_at_its_ends_keeps_its_order():
    book = pd.DataFrame({"Variable": ["x"], "Type": ["Ordinal"], "Code": ["1=Never, 4=Always"]})
    table = Table(pd.DataFrame({"x": [1, 2, 3, 4] * 3}), codebook=book)
    assert table.schema.columns[0].levels == ("Never", "2", "3", "Always")


@pytest.mark.parametrize(
    ("book", "message"),
    [
        ({"Variable": ["sex"], "Type": ["Categorcal"]}, 'row 1 .*Did you mean "categorical"'),
        ({"Variable": ["sex"], "Code": ["Male; Female"]}, "0=No; 1=Yes"),
        ({"Variable": ["sex", "Sex"]}, "listed twice"),
        ({"Variable": ["other"]}, "describes no column"),
        ({"Name": ["sex"]}, 'no column "Variable"'),
    ],
)
def test_a_faulty_codebook_is_refused(book, message):
    with pytest.raises(InputError, match=message):
        Table(RAW, codebook=pd.DataFrame(book))


@pytest.mark.reference
def test_the_vignettes_codebook_is_read(data_folder):
    table = read_table(
        data_folder / "simulated_phenotypes.csv",
        codebook=data_folder / "simulated_phenotypes_types.csv",
        where="Cohort=Training",
        exclude="Truth*",
    )
    assert table.values.shape == (320, 17)
    assert table.schema.columns[0].label == "Var 1"
    assert set(table.left_out) == {"ParticipantID", "Cohort", "TruthCluster", "TruthDensityGroup"}
