import csv

import numpy as np
import pandas as pd

from subphenotype.io.table_writers import with_exact_ids, write_csv


def written(table, folder):
    write_csv(table, folder / "table.csv")
    with (folder / "table.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_formulas_become_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1"]
    plain = ["007", "-1", "-1,5", "+2e-3", "a=b", 'größer, "x"']
    rows = written(pd.DataFrame({"=head": formulas + plain}), tmp_path)
    assert [cell for (cell,) in rows] == ["'=head", *(f"'{text}" for text in formulas), *plain]


def test_a_carriage_return_does_not_start_a_row(tmp_path):
    assert written(pd.DataFrame({"a": ["x\r=1"]}), tmp_path) == [["a"], ["x\n=1"]]


def test_numbers_have_ten_digits_but_ids_keep_all_of_theirs(tmp_path):
    table = pd.DataFrame(
        {
            "id": [12345678901.5, 2.5],
            "x": [-1 / 3, np.nan],
            "n": pd.array([2**62, None], dtype="Int64"),
            "flag": [True, False],
            "mixed": [0.1 + 0.2, None],
        },
        index=[9, 9],
    )
    assert written(with_exact_ids(table), tmp_path)[1:] == [
        ["12345678901.5", "-0.3333333333", str(2**62), "true", "0.3"],
        ["2.5", "", "", "false", ""],
    ]


def test_numbers_of_every_size_are_printed_as_python_prints_them(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-12, 14, 20_000)
    edges = [0, -0.0, np.inf, 1e-4, 1e9, 999999999.96, 0.99999999995, 1.0000000005, 0.1, 1000]
    values = np.r_[values, values.round(2), edges]
    rows = written(pd.DataFrame({"x": values}), tmp_path)
    assert [cell for (cell,) in rows[1:]] == [f"{value:.10g}" for value in values]


def test_a_lone_empty_cell_is_still_a_row(tmp_path):
    assert written(pd.DataFrame({"a": [None, "x"]}), tmp_path) == [["a"], [""], ["x"]]
