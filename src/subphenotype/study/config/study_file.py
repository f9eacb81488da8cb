"""``study.toml``: a study's settings as a file, and its JSON Schema."""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomli_w

from subphenotype import __version__
from subphenotype.core.errors import InputError, listing, prefixed, require, suggestion, wording_for
from subphenotype.core.options import FILE, defaults, refusal, require_known
from subphenotype.io.locations import located
from subphenotype.study.config.settings import (
    COHORT_KEYS,
    DECLARED,
    FILE_OPTIONS,
    KINDS,
    Settings,
    names_a_file,
    read_cohorts,
)

# The key that stands in for those of PRIVATE_OPTIONS whose values point to patients.
WHERE_FILE = "where_file"
PRIVATE_OPTIONS = ("where", "missing_codes", "ordinal", "outcome", "censored", "treatment")

# Tables that only group keys for the reader.
HEADINGS = ("training", "columns", "methods", "analyses")

_SLASHES = 'Write a Windows path with /, as in "C:/Users/me/cohort.csv".'
_FROM_PYTHON = "python: "
_TYPES = {name: each.type for name, each in DECLARED.items()} | {WHERE_FILE: FILE}

Schema = dict[str, Any]


class WhereFile(NamedTuple):
    """A file under ``patient-level/``, and the options that it holds."""

    path: str
    options: Sequence[str]


def read_study(path: str | os.PathLike[str]) -> Settings:
    """The settings in a study file. Its paths are relative to the folder that it is in."""
    file = Path(path).expanduser()
    given = _read_keys(file)
    with wording_for("study file"), prefixed(f"{file}: "):
        keys = _located(_flattened(given), file.parent)
        for kind in keys.keys() & KINDS:
            cohorts = read_cohorts(kind, keys[kind]).items()
            keys[kind] = {name: _located(_with_visits(own), file.parent) for name, own in cohorts}
        settings = Settings.from_keywords({"data": "", **keys})
        require(
            settings.data,
            "It names no data.",
            'Add a line such as data = "cohort.csv".',
            code="missing_option",
            field="data",
        )
        require(
            not any(str(method).startswith(_FROM_PYTHON) for method in settings.method),
            "Its method was built in Python.",
            "Run that script again, or name a method instead.",
            field="method",
        )
    return settings


def study_text(
    settings: Settings,
    path_of: Callable[[str], str],
    where_files: Mapping[str, WhereFile] | None = None,
) -> str:
    """The study file, in which ``path_of`` gives each input's path.

    ``where_files`` take the place of some options: under "" the study's own, and a further
    cohort's under its folder.
    """
    keys = {"data": None} | {f.name: getattr(settings, f.name) for f in fields(Settings)}
    keys |= {
        "jobs": None,  # results do not depend on these, and the next machine may differ
        "scheduler": None,
        "method": [m if isinstance(m, str) else f"{_FROM_PYTHON}{m!r}" for m in settings.method],
        "set": {
            name: ["None" if value is None else value for value in values]
            for name, values in settings.set.items()
        },
        "names": {str(number): name for number, name in settings.names.items()},
    }
    if settings.model:
        kept = ("model", "data", "matrix", "formats", "min_cell", *COHORT_KEYS)
        keys = {name: keys[name] for name in kept}
    keys = written(keys, path_of, (where_files or {}).get(""))
    for kind in KINDS:
        keys.pop(kind, None)
    for part, own in settings.cohorts.items():
        kind, name = part.split("/")
        given = {key: getattr(own, key) for key in getattr(settings, kind)[name]}
        keys.setdefault(kind, {})[name] = written(given, path_of, (where_files or {}).get(part))
    return (
        f"# Written by subphenotype {__version__}. A setting that is empty or absent takes its "
        "default.\n# To repeat this study: subphenotype run study.toml --out NEW_FOLDER\n\n"
    ) + tomli_w.dumps(keys)


def where_text(settings: Settings, options: Sequence[str]) -> str:
    """The file that ``where_file`` names, which holds these ``options``."""
    return tomli_w.dumps({name: getattr(settings, name) for name in options})


def _flattened(given: dict[str, Any]) -> dict[str, Any]:
    """The keys of the file and of its ``HEADINGS``."""
    keys: dict[str, Any] = {}
    known = [*HEADINGS, *KINDS, *(field.name for field in fields(Settings))]
    for heading, value in given.items():
        require(
            heading in known or not isinstance(value, dict),
            f"There is no table [{heading}].{suggestion(heading, known)} The tables are "
            f"{listing([*HEADINGS, *KINDS, 'visits'], 9)}.",
        )
        grouped = heading in HEADINGS and isinstance(value, dict)
        for name, each in value.items() if grouped else [(heading, value)]:
            require(name not in keys, f"{name} is given twice.", "Keep one.", field=name)
            keys[name] = each
    return _with_visits(keys)


def _with_visits(keys: dict[str, Any]) -> dict[str, Any]:
    """A table of ``visits`` stands for the two keys."""
    if not isinstance(visits := keys.get("visits"), dict):
        return keys
    with prefixed("In [visits]: "):
        require_known(visits, ["data", "time"])
        require(len(visits) == 2, "It needs both data, the file, and time, its column of times.")
        require("visit_time" not in keys, "Its time is given as visit_time too. Keep one.")
    return keys | {"visits": visits["data"], "visit_time": visits["time"]}


def _located(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """One cohort's keys, with their types checked and their paths found from ``folder``."""
    # TOML has dates and times of its own, as in origin = 2020-01-01.
    keys = {name: str(v) if isinstance(v, date | time) else v for name, v in given.items()}
    _require_types(keys)
    for name in keys.keys() & {*FILE_OPTIONS, WHERE_FILE}:
        # In "C:\new\table.csv", TOML reads a line break and a tab.
        require(
            keys[name] and min(keys[name]) >= " ",
            f"{name} needs the path of a file.",
            _SLASHES,
            code="bad_value",
            field=name,
        )
        if names_a_file(name, keys[name]):
            keys[name] = located(folder / os.path.expanduser(keys[name]))  # noqa: PTH111 (never raises)
    if WHERE_FILE in keys:
        private = _read_where(Path(keys.pop(WHERE_FILE)))
        for name in private:
            require(
                name not in keys,
                f"Keep only one of {name} and {WHERE_FILE}.",
                code="conflicting_options",
                field=name,
            )
        keys |= private
    return keys


def written(
    keys: dict[str, Any], path_of: Callable[[str], str], where_file: WhereFile | None = None
) -> dict[str, Any]:
    """One cohort's keys as a study file has them."""
    files = (name for name in FILE_OPTIONS if names_a_file(name, keys.get(name)))
    keys = keys | {name: path_of(keys[name]) for name in files}
    if where_file:
        keys |= dict.fromkeys(where_file.options) | {WHERE_FILE: where_file.path}
    return {name: value for name, value in keys.items() if value is not None}


def _read_keys(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot open {file}: {error.strerror}.", "Give the path of a study's .toml file."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file} is not a study file, which is UTF-8 text.",
            "In Notepad, choose Save As and the encoding UTF-8.",
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{file} is not a study file, which has lines such as data = "cohort.csv". {error}.',
            f"Text goes in straight quotes. {_SLASHES}",
        ) from error


def _read_where(file: Path) -> dict[str, Any]:
    require(
        os.path.exists(file),  # noqa: PTH110 (Path.exists raises for a name that is too long)
        f"The options that point to patients are in {file}, which is absent.",
        "Ask for the whole results folder.",
    )
    keys = _read_keys(file)
    require(
        keys and keys.keys() <= set(PRIVATE_OPTIONS),
        f"{file} must hold where, or others of the keys {listing(PRIVATE_OPTIONS)}.",
    )
    _require_types(keys)
    return keys


def _require_types(keys: dict[str, Any]) -> None:
    """Roles take any value as a column's name, which would hide a slip in the file."""
    for name, value in keys.items():
        if name in _TYPES:
            try:
                msgspec.convert(value, _TYPES[name].in_file, strict=False)
            except (msgspec.ValidationError, OverflowError):
                raise refusal(name, _TYPES[name].wanted, value) from None


def study_schema() -> Schema:
    """The JSON Schema (draft 2020-12) of the study file, to check one or to build a form.

    It gives each key's type, limits, default and description. A study that fits it can still be
    refused, for options that conflict or for what its data hold.

    Returns
    -------
    dict
        The schema. Each key also has ``x-commands``, the commands that take it as an option, and
        where they apply ``x-group``, its heading in ``--help``; ``x-placeholder``; and ``x-file``,
        which is true for the path of a file.

    Examples
    --------
    >>> seed = study_schema()["properties"]["seed"]
    >>> seed["type"], seed["minimum"], seed["default"]
    ('integer', 0, 0)
    """
    keys = {name: _key(name) for name in DECLARED}
    for name, default in defaults(Settings).items():
        if default is not None:
            keys[name]["default"] = list(default) if isinstance(default, tuple) else default
    keys[WHERE_FILE] = {
        "type": "string",
        "description": "A file that holds where, and any option that names a few patients' text.",
    }
    # Each heading takes every key, so a form needs only the keys.
    headings = {name: {"$ref": "#/$defs/heading"} for name in HEADINGS}
    cohort = {"name": {"type": "string"}} | _references([*COHORT_KEYS, WHERE_FILE])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A subphenotype study",
        **_table(keys | headings),
        "if": {"properties": {name: {"not": {"required": ["data"]}} for name in HEADINGS}},
        "then": {"required": ["data"]},
        "$defs": {"heading": _table(_references(list(keys))), "cohort": _table(cohort)},
    }


def _key(name: str) -> Schema:
    declared = DECLARED[name]
    notes = {
        "description": declared.help.worded_for("study file"),
        "x-commands": list(declared.commands),
        "x-group": declared.group and str(declared.group),
        "x-placeholder": declared.placeholder,
        "x-file": declared.type.is_file or None,
    }
    return _values(name) | {key: note for key, note in notes.items() if note is not None}


def _values(name: str) -> Schema:
    text = {"type": "string"}
    if name in KINDS:
        cohort = {"$ref": "#/$defs/cohort"}
        by_name = {"type": "object", "additionalProperties": cohort}
        return {
            "anyOf": [by_name, cohort, {"type": "array", "items": {"anyOf": [cohort, text]}}, text]
        }
    if name == "visits":
        return {
            "anyOf": [text, _table({"data": text, "time": text}) | {"required": ["data", "time"]}]
        }
    return msgspec.json.schema(DECLARED[name].type.in_file)


def _references(names: list[str]) -> Schema:
    return {name: {"$ref": f"#/properties/{name}"} for name in names}


def _table(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}
