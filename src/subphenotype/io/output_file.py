"""A single file of results, which replaces only an unchanged file of our own."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from subphenotype.core.errors import InputError, require
from subphenotype.io.checksums import checksum, read_checksums, record_checksums
from subphenotype.io.scratch import free_name


@contextmanager
def output_file(path: Path) -> Iterator[None]:
    """Guard a block that writes ``path`` whole or not at all, and record the file's checksum.

    A file that was edited since we wrote it is refused. One that has no checksum is kept under
    another name.
    """
    file = Path(os.path.realpath(path))
    record = file.with_name(f".{file.name}.json")
    recorded, earlier = read_checksums(record).get(file.name), None
    try:
        found = checksum(file)
        require(
            not (recorded and found) or found == recorded,
            f"{path} was changed after it was written, so it is never replaced. Move or delete "
            "it, or choose another --out.",
        )
        if found and not recorded:
            earlier = free_name(file, "earlier", file.suffix)
            shutil.copy2(file, earlier)
    except OSError as error:
        raise InputError(
            f"Cannot replace {path}: {error.strerror or error}. Close it if it is open in another "
            "program, or choose another --out."
        ) from error
    try:
        yield
    finally:
        if earlier and checksum(file) == found:
            earlier.unlink()
        elif earlier:
            logging.getLogger(__name__).warning(
                "The earlier %s may hold your own work, so it is kept as %s.", path, earlier.name
            )
    with suppress(InputError):  # without its checksum, the file is merely kept next time
        record_checksums(record, [file.name])
