"""A data frame of polars or Arrow is read as its pandas twin is."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import subphenotype as sub

N = 60
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": 2**60 + np.arange(N),
        "crp": np.round(RNG.normal(np.arange(N) % 2 * 9 + 5), 1),
        "age": pd.array([None, *RNG.integers(40, 80, N - 1)], "Int64"),
        "grade": pd.Categorical(list("amz") * 20, list("zma"), ordered=True),
        "ward": pd.Categorical(list("bcda") * 15),
        "died": RNG.random(N) < 0.5,
    }
)
ROLES = {"id": "id", "outcome": "died"}
POLARS = pl.from_pandas(FRAME).cast({"grade": pl.Enum(list("zma")), "crp": pl.Float32})
ARROW = pa.Table.from_pandas(FRAME).replace_schema_metadata()


@pytest.mark.parametrize("frame", [POLARS, ARROW, ARROW.to_pandas(types_mapper=pd.ArrowDtype)])
def test_values_ids_and_categories_are_kept(frame):
    table, expected = sub.Table(frame, **ROLES), sub.Table(FRAME, **ROLES)
    assert table.schema == expected.schema
    assert table.schema.columns[2].levels == ("z", "m", "a")
    assert table.ids.tolist() == expected.ids.tolist()
    np.testing.assert_array_equal(table.values, expected.values)


def test_single_precision_and_bytes_in_pandas_are_read_as_typed():
    frame = pd.DataFrame({"x": np.float32([99.9, 3.7, 0.3, 1.1]), "sex": [b"F", b"M"] * 2})
    table = sub.Table(frame, missing_codes="99.9")
    np.testing.assert_array_equal(table.values[:, 0], [np.nan, 3.7, 0.3, 1.1])
    assert table.schema.columns[1].levels == ("F", "M")


def test_models_and_analyses_take_polars():
    model = sub.method("kmeans", k=2).fit(sub.Table(FRAME, exclude="ward", **ROLES))
    assigned = model.assign(POLARS, keep_columns=True)
    assert assigned.labels.tolist() == model.labels.tolist()
    assert assigned.table["ward"].tolist() == FRAME["ward"].tolist()
    effects = [
        sub.outcomes(f, pl.Series(model.labels), outcome="died").effects for f in (POLARS, FRAME)
    ]
    pd.testing.assert_frame_equal(*effects)


def test_records_and_codebooks_may_be_polars():
    records = pl.DataFrame({"id": [1, 1, 2, 2], "t": [0, 1] * 2, "hr": [70, 80, 90, 95]})
    cohort = sub.read_trajectories(
        records,
        id="id",
        time="t",
        patients=pl.DataFrame({"id": [2, 1], "sex": ["F", "M"]}),
        codebook=pl.DataFrame({"Variable": ["hr"], "Label": ["Heart rate"]}),
    )
    assert cohort.schema.columns[0].title == "Heart rate"
    assert cohort.patients.source_column("sex").tolist() == ["M", "F"]


@pytest.mark.parametrize("frame", [FRAME.set_axis(range(N, 0, -1)), POLARS])
def test_the_estimator_labels_every_row_whatever_where_leaves_out(frame):
    roles = {"features": "crp", "where": "grade=a,z"}
    labels = sub.Estimator(sub.method("kmeans", k=2), roles=roles).fit_predict(frame)
    kept = (FRAME["grade"] != "m").to_numpy()
    assert (labels[~kept] == -1).all()
    assert len(set(zip(labels[kept], np.flatnonzero(kept) % 2, strict=True))) == 2


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(sub.InputError, match="collect a lazy frame"):
        sub.Table(POLARS.lazy())
