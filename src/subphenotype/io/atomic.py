"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from subphenotype.core.errors import InputError, require
from subphenotype.io.scratch import abandoned, free_name, scratch_path

_PART = ".part"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once the block ends without error.

    A file that is replaced passes on its permissions, and a link keeps pointing at its target.
    """
    target = Path(os.path.realpath(path))
    try:
        require(
            target.is_file() or not target.exists(),
            f"{path} is a folder or a device. Give the name of a file to write.",
        )
        for left in abandoned(target.parent, _PART):
            _discard(left)
        with scratch_path(target.parent, _PART) as draft:
            try:
                with draft.open("xb") as stream:
                    if target.exists():
                        shutil.copymode(target, draft)
                    yield stream
                    stream.flush()
                    os.fsync(stream.fileno())
                _put_in_place(draft, target)
            finally:
                _discard(draft)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, has room and can be written to."
        ) from error


def _put_in_place(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except PermissionError as error:  # as on Windows, while the file is open in Excel
        kept = draft.rename(free_name(target, "new", target.suffix))
        raise InputError(
            f"Cannot replace {target}, which is read-only or open in another program. "
            f"The new file is kept beside it, as {kept.name}."
        ) from error


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
