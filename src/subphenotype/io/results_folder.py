"""The results folder: where its parts lie, and how it appears whole or not at all."""

import json
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from subphenotype.core.errors import InputError, quoted, require

SUMMARY = "summary.json"
STUDY = "study.toml"
REPORT = "report.html"
CALCULATOR = "calculator.html"
WORKBOOK = "tables.xlsx"
PATIENT_LEVEL = "patient-level"

_ANOTHER = "Choose another --out."


def private_folder(part: str = "") -> str:
    """The way to a cohort's patient-level files from its ``part`` of a study's folder.

    Examples
    --------
    >>> private_folder(), private_folder("trial/north")
    ('patient-level', '../../patient-level/trial/north')
    """
    return posixpath.relpath(posixpath.join(PATIENT_LEVEL, part), part or ".")


def read_summary(folder: Path) -> dict[str, Any] | None:
    """The contents of ``summary.json``, or ``None`` if ``folder`` is not a results folder."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return None
    match summary:
        case {"verdict": str(), "n_rows": int(), "solutions": [], "files": list()}:
            return summary
        case {"verdict": str() | None, "n_rows": int(), "solutions": [{"model": str() | None}, *_]}:
            return summary
    return None


def model_files(path: str) -> list[Path]:
    """The model that ``path`` stands for, then its exact or shareable twin if it has one.

    A results folder stands for its first solution: the exact model, or else the surrogate, which
    alone remains in a folder that was shared.
    """
    given = Path(path).expanduser()
    if not os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        twins = next((pair for pair in _models(given.parent.parent) if given in pair), [])
        return list(dict.fromkeys([given, *filter(Path.exists, twins)]))
    solutions = _models(given)
    require(
        read_summary(given), f"{path} is not a results folder. Give one, or a model's .zip file."
    )
    require(solutions, f"The study in {path} found no solution, so it has no model.")
    require(
        solutions[0],
        f"{path} holds an evaluation, which fits no model. Add --checks signature for one.",
    )
    return list(filter(Path.exists, solutions[0])) or solutions[0][-1:]


def _models(folder: Path) -> list[list[Path]]:
    solutions = (read_summary(folder) or {}).get("solutions", ())
    keys = ("model", "shareable_model")
    return [list(dict.fromkeys(folder / str(s[k]) for k in keys if s.get(k))) for s in solutions]


def files_in(folder: Path) -> list[str]:
    """Every file below ``folder``, but for hidden ones, which file browsers leave behind."""
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(f.relative_to(folder).as_posix() for f in files if not f.name.startswith("."))


@dataclass(frozen=True)
class Destination:
    """Where a results folder is to go.

    Attributes
    ----------
    inputs : the files that the study read, which must outlive it. If they are not known, any file
        that was added to an earlier folder may be one, and keeps it from being replaced.
    """

    path: str | os.PathLike[str]
    overwrite: bool = False
    inputs: Sequence[str] | None = None

    @property
    def folder(self) -> Path:
        """The folder itself; a link to it keeps pointing at it."""
        return Path(os.path.realpath(Path(self.path).expanduser()))

    def check(self) -> None:
        """Refuse now what could not be written once the work is done."""
        with self._explained():
            self._require_free()
            self._workspace().rmdir()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder that takes the destination's place once the block ends without error."""
        with self._explained():
            folder, workspace = self.folder, self._workspace()
            new, old = workspace / "new", workspace / "old"
            try:
                new.mkdir()
                yield new
                self._require_free()
                folder.parent.mkdir(parents=True, exist_ok=True)
                if folder.exists():
                    shutil.copymode(folder, new)
                    # Both rmdir and rename refuse a folder that another run has just filled.
                    folder.rename(old) if self.overwrite else folder.rmdir()
                new.rename(folder)
            finally:
                if old.exists() and not folder.exists():
                    old.rename(folder)
                shutil.rmtree(workspace, ignore_errors=True)

    def _workspace(self) -> Path:
        """A private folder on the destination's own disk, so that renaming is all it takes."""
        nearest = next(parent for parent in self.folder.parents if parent.exists())
        return Path(tempfile.mkdtemp(prefix=".subphenotype-", dir=nearest))

    def _require_free(self) -> None:
        folder, name = self.folder, self.path
        require(os.fspath(name), "--out needs the name of a folder.")
        if not folder.exists():
            return
        require(folder.is_dir(), f"{name} is a file, not a folder. {_ANOTHER}")
        if any(folder.iterdir()):
            self._require_replaceable()
        require(
            not (Path.cwd().is_relative_to(folder) or os.path.ismount(folder)),
            f"{name} is the current folder, holds it or is a disk, so it cannot be replaced. "
            "Give --out a new folder inside it.",
        )

    def _require_replaceable(self) -> None:
        folder, name = self.folder, self.path
        summary = read_summary(folder)
        if summary is None:
            raise InputError(
                f"{name} already exists and is not a results folder, so it is never replaced. "
                f"{_ANOTHER}"
            )
        require(
            self.overwrite,
            f"{name} already exists. Pass --overwrite to replace it, or choose another --out.",
        )
        for file in (Path(path).expanduser() for path in self.inputs or ()):
            require(
                not any(place.resolve().is_relative_to(folder) for place in (file, file.parent)),
                f"{name} holds the input {file.name}, which replacing it would delete. {_ANOTHER}",
            )
        if self.inputs is None:
            added = sorted({*files_in(folder)} - {SUMMARY, *summary.get("files", ())})
            require(
                not added,
                f"{name} holds {quoted(added)}, which replacing it would delete. "
                "Move what you added, or choose another folder.",
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            cause = error if isinstance(error, OSError) else error.__cause__
            if not isinstance(cause, OSError):
                raise
            raise InputError(
                f"Cannot write {self.path}: {cause.strerror or cause}. Choose a place that has "
                "room and can be written to, and that no other run is using."
            ) from cause
