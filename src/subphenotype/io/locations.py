"""How a shareable study file says where its inputs are, without naming the user or the machine."""

import getpass
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

_POINTER = ".location"
_HOMES = ("home", "users")  # what lies directly inside these is named for a person


def relative_path(file: PurePath, folder: PurePath) -> PurePath | None:
    """The way from ``folder`` to ``file``, both absolute; ``None`` if it leaves the drive."""
    for steps, above in enumerate((folder, *folder.parents)):
        if file.is_relative_to(above):
            return type(file)(*[".."] * steps, file.relative_to(above))
    return None


def shareable_path(file: PurePath, folder: PurePath) -> PurePath | None:
    """As :func:`relative_path`, but ``None`` too if a folder on the way is named for a user."""
    way = relative_path(file, folder)
    if way is None:
        return None
    entered = file.parents[: len([part for part in way.parent.parts if part != ".."])]
    if any(_is_personal(each) for each in entered):
        return None
    return way


def path_from(folder: Path, path: str) -> str:
    """``path`` for a file in ``folder`` that stays with the user: relative, if it can be."""
    file = _absolute(path)
    return (relative_path(file, folder.resolve()) or file).as_posix()


@dataclass
class Locations:
    """The paths that a study file in ``folder`` gives for its inputs.

    An input without a shareable path is given a place under ``private``, the way from ``folder``
    to its patient-level files. A small file beside that place holds the true path.
    """

    folder: Path
    private: str
    _places: dict[Path, str] = field(default_factory=dict)

    def __call__(self, path: str) -> str:
        file = _absolute(path)
        if way := shareable_path(file, self.folder.resolve()):
            return way.as_posix()
        place = self._places.setdefault(file, f"inputs/{len(self._places) + 1}/{file.name}")
        return f"{self.private}/{place}"

    def save(self, patient_level: Path) -> None:
        """Write the true paths of the inputs that were given a place."""
        for file, place in self._places.items():
            pointer = patient_level / f"{place}{_POINTER}"
            pointer.parent.mkdir(parents=True, exist_ok=True)
            pointer.write_bytes(os.fsencode(file) + b"\n")


def located(path: Path) -> str:
    """The file that a study file means by ``path``: itself, or else the one that it stands for."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        with suppress(OSError):
            return os.fsdecode(Path(f"{path}{_POINTER}").read_bytes().strip())
    return str(path)


def _absolute(path: str) -> Path:
    given = Path(path).expanduser()
    return given.parent.resolve() / given.name  # a link keeps its name, which gives the format


def _is_personal(folder: PurePath) -> bool:
    names = {Path(os.path.expanduser("~")).name}  # noqa: PTH111 (never raises)
    with suppress(OSError, KeyError, ImportError):  # an account without a name
        names.add(getpass.getuser())
    words = (rf"(?<![^\W\d_]){re.escape(name)}(?![^\W\d_])" for name in names if name)
    return folder.parent.name.casefold() in _HOMES or any(
        re.search(word, folder.name, re.IGNORECASE) for word in words
    )
