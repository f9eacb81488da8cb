"""Putting finished results in place of earlier ones, without touching the user's own files.

A run's hidden workspace holds the finished results, and the earlier files as they are moved out.
The user's files never enter it. A plan is written before the first move, so that the moves can be
undone by this run or, if it is killed, by the next.
"""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from subphenotype.io.atomic import free_name
from subphenotype.io.checksums import all_files, checksum

_NEW, _REPLACED, _OLD, _PLAN = "new", "replaced", "old", "plan.json"


@dataclass(frozen=True)
class Workspace:
    """A hidden folder on the destination's own disk, so that renaming is all it takes."""

    path: Path

    @property
    def new(self) -> Path:
        """Where the results are written."""
        return self.path / _NEW

    def replace(
        self, folder: Path, unchanged: Sequence[str], unverified: Sequence[str], marker: str
    ) -> Path | None:
        """Move the results into ``folder``, which lies beside the workspace, or change nothing.

        The ``unchanged`` files are discarded. The ``unverified`` go to a folder of their own,
        which is returned. The file ``marker`` is absent for as long as ``folder`` is incomplete.
        """
        incoming = sorted(all_files(self.new), key=lambda name: name == marker)
        outgoing = dict.fromkeys(unchanged, _REPLACED) | dict.fromkeys(unverified, _OLD)
        plan = {"folder": folder.name, "incoming": {n: checksum(self.new / n) for n in incoming}}
        (self.path / _PLAN).write_text(json.dumps(plan), encoding="utf-8")
        try:
            for name in sorted(outgoing, key=lambda name: name != marker):
                _move(folder / name, self.path / outgoing[name] / name)
            for name in incoming:
                _move(self.new / name, folder / name)
        except BaseException:
            self._undo()
            raise
        earlier = self._keep_unverified(folder)
        (self.path / _PLAN).unlink()
        _remove_emptied(folder, list(outgoing))
        for part in self.new.iterdir():  # such as models/, which may be empty
            (folder / part.name).mkdir(exist_ok=True)
        return earlier

    def remove(self) -> None:
        """Undo any unfinished move, and delete the workspace unless it holds something else."""
        with suppress(OSError):
            parts = {part.name for part in self.path.iterdir()}
            if self.path.is_symlink() or parts - {_NEW, _REPLACED, _OLD, _PLAN}:
                return
            self._undo()
            self._keep_unverified(self.path.with_name("results"))
            shutil.rmtree(self.path)

    def _undo(self) -> None:
        try:
            plan = json.loads((self.path / _PLAN).read_bytes())
        except (FileNotFoundError, ValueError):  # nothing has moved
            return
        folder = self.path.with_name(plan["folder"])
        for name, own in reversed(plan["incoming"].items()):
            moved = self.new.exists() and not (self.new / name).exists()
            if moved and checksum(folder / name) == own:
                _move(folder / name, self.new / name)
        for part in (self.path / _REPLACED, self.path / _OLD):
            for name in all_files(part):
                with suppress(FileExistsError):
                    _move(part / name, folder / name)
        (self.path / _PLAN).unlink()

    def _keep_unverified(self, folder: Path) -> Path | None:
        if not all_files(self.path / _OLD):
            return None
        return (self.path / _OLD).rename(free_name(folder, "earlier"))


def _move(file: Path, to: Path) -> None:
    if os.path.lexists(to):
        raise FileExistsError(None, "File exists", str(to))
    to.parent.mkdir(parents=True, exist_ok=True)
    file.rename(to)


def _remove_emptied(folder: Path, names: list[str]) -> None:
    """The folders that held these files and now hold nothing, deepest first."""
    for part in sorted({at for name in names for at in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / part).rmdir()
