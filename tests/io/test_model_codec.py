import json
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
import pytest

from subphenotype import Column, InputError, Kind
from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.stored import Shape, Stored
from subphenotype.io.model_codec import Decoder, encode


@dataclass(frozen=True, eq=False)
class Everything(Stored):
    centres: Annotated[FloatArray, Shape("k", "p")]
    sizes: Annotated[IntArray, Shape("k")] | None
    count: int = 3
    flag: bool = False
    grid: tuple[int, int] = (1, 1)
    choice: Literal["a", "b"] | None = None
    columns: tuple[Column, ...] = ()
    metrics: dict[str, float] = field(default_factory=dict)
    secret: str = field(default="", metadata={"saved": False})


def reloaded(value, **changes):
    arrays = []
    node = json.loads(json.dumps(encode(value, arrays), allow_nan=False))
    node["fields"] |= changes
    return Decoder(arrays).decode(node, Everything, "value", {})


def test_every_kind_of_field_comes_back_but_one_marked_unsaved():
    column = Column("nan", Kind.NOMINAL, ("é", "<b>"), weight=np.float32(0.5))
    metrics = {"class": 0.1, "b": np.nan, "c": -np.inf}
    value = Everything(np.eye(2), None, np.int64(7), np.True_, (2, 5), "b", (column,), metrics, "x")
    back = reloaded(value)
    assert (back.sizes, back.count, back.flag, back.grid, back.choice) == (
        None,
        7,
        True,
        (2, 5),
        "b",
    )
    assert back.columns == (column,)
    assert back.columns[0].kind is Kind.NOMINAL
    assert back.secret == ""
    np.testing.assert_equal(back.metrics, metrics)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": 2.5}, "count has a value of the wrong type"),
        ({"count": True}, "wrong type"),
        ({"count": None}, "wrong type"),
        ({"choice": "c"}, "wrong type"),
        ({"grid": [1]}, "number of items"),
        ({"sizes": {"array": 0}}, "wrong type"),
        ({"centres": {"array": 9}}, "wrong type"),
        ({"columns": [{"class": "KMeans", "fields": {}}]}, "not a known kind of Column"),
        ({"columns": [{"class": "Column", "fields": {}}]}, 'lacks its field "name"'),
        ({"secret": "x"}, 'no field "secret"'),
    ],
)
def test_a_field_that_breaks_its_annotation_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        reloaded(Everything(np.eye(2), np.arange(2)), **changes)


@pytest.mark.parametrize("sizes", [np.arange(3), np.ones((2, 1), dtype=int)])
def test_axes_of_one_name_must_have_one_length(sizes):
    with pytest.raises(InputError, match="sizes has the shape"):
        reloaded(Everything(np.eye(2), sizes))
