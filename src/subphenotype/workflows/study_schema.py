"""The study file as a JSON Schema."""

from typing import Any

import msgspec

from subphenotype.core.keywords import defaults
from subphenotype.workflows.settings import COHORT_KEYS, DECLARED, KINDS, Settings
from subphenotype.workflows.study_file import HEADINGS, WHERE_FILE

Schema = dict[str, Any]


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
    >>> draws = study_schema()["properties"]["null_draws"]
    >>> draws["type"], draws["minimum"], draws["default"]
    ('integer', 19, 199)
    """
    keys = {name: _key(name) for name in DECLARED}
    for name, default in defaults(Settings).items():
        if default is not None:
            keys[name]["default"] = list(default) if isinstance(default, tuple) else default
    keys[WHERE_FILE] = {"type": "string", "description": "A file that holds the one key where."}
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
