"""``study.toml``: a study's settings as a file."""

import os
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomli_w

from subphenotype import __version__
from subphenotype.core.errors import InputError, require
from subphenotype.core.roles import Roles
from subphenotype.workflows.settings import FILE_OPTIONS, Settings, names_a_file

# The key that stands in for ``where`` when its conditions point to patients.
WHERE_FILE = "where_file"

_FROM_PYTHON = "python: "
_TEXT_LISTS = frozenset(field.name for field in fields(Roles) if field.default == ())
_TEXT_LISTS |= {"residualize", "match"}
_TEXTS = frozenset(field.name for field in fields(Roles)) - _TEXT_LISTS | {*FILE_OPTIONS}


def read_study(path: str | os.PathLike[str]) -> Settings:
    """The settings in a study file. Its paths are relative to the folder that it is in."""
    file = Path(path).expanduser()
    keys = _read_keys(file)
    try:
        _require_types(keys)
        for name in keys.keys() & {*FILE_OPTIONS, WHERE_FILE}:
            if names_a_file(name, keys[name]):
                keys[name] = file.parent / Path(keys[name]).expanduser()
        if WHERE_FILE in keys:
            require("where" not in keys, f"Keep only one of where and {WHERE_FILE}.")
            keys["where"] = _read_where(keys.pop(WHERE_FILE))
        settings = Settings.from_keywords({"data": "", **keys})
        require(settings.data, 'It names no data. Add a line such as data = "cohort.csv".')
        require(
            not any(str(method).startswith(_FROM_PYTHON) for method in settings.method),
            "Its method was built in Python. Run that script again, or name a method instead.",
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return settings


def study_text(settings: Settings, folder: Path, where_file: str | None = None) -> str:
    """The study file to keep in ``folder``; ``where_file`` takes the place of the conditions."""
    keys = {"data": None} | {f.name: getattr(settings, f.name) for f in fields(Settings)}
    keys |= {name: _path_from(folder, path) for name, path in settings.files.items()}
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
    if where_file:
        keys |= {"where": None, WHERE_FILE: where_file}
    return (
        f"# Written by subphenotype {__version__}. A setting that is empty or absent takes its "
        "default.\n# To repeat this study: subphenotype run study.toml --out NEW_FOLDER\n\n"
    ) + tomli_w.dumps({name: value for name, value in keys.items() if value is not None})


def where_text(settings: Settings) -> str:
    """The file that ``where_file`` names."""
    return tomli_w.dumps({"where": settings.where})


def _read_keys(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot open {file}: {error.strerror}. Give the path of a study's .toml file."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{file} is not a study file, which has lines such as data = "cohort.csv". {error}.'
        ) from error


def _read_where(file: Path) -> Any:
    require(
        file.exists(),
        f"The conditions that chose the patients are in {file}, which is absent. "
        "Ask for the whole results folder.",
    )
    keys = _read_keys(file)
    require(keys.keys() == {"where"}, f"{file} must hold the one key where.")
    _require_types(keys)
    return keys["where"]


def _require_types(keys: dict[str, Any]) -> None:
    """Roles take any value as a column's name, which would hide a slip in the file."""
    for name, value in keys.items():
        if name in _TEXTS or name == WHERE_FILE:
            require(isinstance(value, str), f"{name} takes text in quotes, not {value!r}.")
        elif name == "sheet":
            require(type(value) in (str, int), f"sheet takes a name or a number, not {value!r}.")
        elif name in _TEXT_LISTS:
            takes_table = isinstance(value, dict) and name in ("weights", "where")
            items = value.values() if takes_table else value if isinstance(value, list) else [value]
            kinds = (str, int, float) if takes_table or name == "missing_codes" else (str,)
            require(
                all(type(item) in kinds for item in items),
                f'{name} takes a list of texts, such as ["a", "b"], not {value!r}.',
            )


def _path_from(folder: Path, path: str) -> str:
    """Relative where the two share a folder, so that they can be moved together."""
    given, start = Path(path).expanduser(), folder.resolve()
    file = given.parent.resolve() / given.name  # a link keeps its name, which gives the format
    if file.parts[:2] != start.parts[:2]:
        return file.as_posix()
    return Path(os.path.relpath(file, start)).as_posix()
