"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from subphenotype.core.errors import InputError, require


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once the block ends without error.

    A file that is replaced passes on its permissions, and a link keeps pointing at its target.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        require(
            target.is_file() or not target.exists(),
            f"{path} is a folder or a device. Give the name of a file to write.",
        )
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, has room and can be written to."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
