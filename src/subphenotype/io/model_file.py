"""Saving and loading models. A model file holds numbers and text, never code."""

from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from subphenotype.core.errors import InputError, require
from subphenotype.core.model import Model
from subphenotype.core.portrait import items_of
from subphenotype.core.schema import Schema
from subphenotype.core.units.cohorts import trusted
from subphenotype.core.units.ranges import MIN_VALUES, with_usual_of_moments
from subphenotype.io.atomic import atomic_write
from subphenotype.io.model_archive import pack, unpack
from subphenotype.io.model_codec import Decoder, UnknownPartError, encode

_GET_A_COPY = "Use a fresh copy of the .zip file that discover or Model.save wrote."


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write ``model`` whole or not at all. One model always gives the same bytes."""
    arrays: list[np.ndarray] = []
    try:
        content = pack(encode(model, arrays), arrays)
        _read(BytesIO(content))  # a file that cannot be loaded is better refused now
    except InputError as error:
        raise InputError(f"Cannot save the model as {path}. {error}") from error
    with atomic_write(path) as stream:
        stream.write(content)


def load(path: str | PathLike[str]) -> Model:
    """Read a model that :meth:`Model.save` or ``discover`` wrote.

    Raises
    ------
    InputError
        If the file is absent, damaged, altered, oversized or from a later release.
    """
    try:
        stream = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. Give the path of a model's .zip file."
        ) from error
    with stream:
        try:
            return _read(stream)
        except UnknownPartError as error:
            raise InputError(
                f"{path} seems to come from a newer release. {error} Upgrade subphenotype."
            ) from error
        except InputError as error:
            raise InputError(f"{path} is not a usable model. {error} {_GET_A_COPY}") from error
        except Exception as error:  # zipfile, zlib, json and NumPy each fail in many ways
            raise InputError(
                f"{path} is damaged, cut short or not a model file. {_GET_A_COPY}"
            ) from error


def require_valid(model: Model) -> None:
    """Check the shapes and index ranges of a model from elsewhere, as :func:`load` would."""
    arrays: list[np.ndarray] = []
    encoded = encode(model, arrays)
    Decoder(arrays).decode(encoded, Model, "The model", {})


def _read(stream: BinaryIO) -> Model:
    encoded, arrays = unpack(stream)
    model = Decoder(arrays).decode(encoded, Model, "The model", {})
    _try_out(model)
    return _with_usual(model)


def _with_usual(model: Model) -> Model:
    """A file whose columns have no ``usual`` values gets rough ones from its portrait."""
    schema, portrait = model.schema, model.portrait
    if type(schema) is not Schema or not portrait or portrait.patients < MIN_VALUES:
        return model
    if any(column.usual for column in schema):
        return model
    overall, names = portrait.overall, items_of(schema)["variable"]
    moments = dict(zip(names, zip(overall.mean[0], overall.sd[0], strict=True), strict=True))
    columns = tuple(with_usual_of_moments(c, *moments[c.name]) if c.span else c for c in schema)
    return replace(model, schema=replace(schema, columns=columns))


def _try_out(model: Model) -> None:
    """Place one made-up patient, since parts that are each valid may still not fit together."""
    if model.schema is None:
        return
    values = np.array([[0.0 if column.levels else 1.0 for column in model.schema]])
    patient = model.takes.from_values(values, model.schema)
    with np.errstate(all="ignore"):
        placed = model.assign(trusted(patient, model.schema)).table
    require(placed["distance"].notna().all(), "It cannot place a patient.")
