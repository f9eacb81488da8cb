"""The SHA-256 of each file that we wrote, which tells it from a file of the user's own."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path

from subphenotype.core.errors import InputError, option, require
from subphenotype.io.atomic import atomic_write, free_name

CHECKSUMS = "checksums.json"


def checksum(file: Path) -> str | None:
    """The file's SHA-256; ``None`` if it is absent or a link, as no file that we write is."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def all_files(folder: Path) -> list[str]:
    """The path from ``folder`` of every file below it, hidden or not. Links are not followed."""
    files = (Path(at, name) for at, _, names in os.walk(folder) for name in names)
    return sorted(file.relative_to(folder).as_posix() for file in files)


def read_checksums(record: Path) -> dict[str, str]:
    """The checksums in a ``record``, by path from its folder; none if it is absent or damaged."""
    try:
        content = json.loads(record.read_bytes())
    except (OSError, ValueError):
        return {}
    match content:
        case {"sha256": dict(checksums)}:
            return checksums
    return {}


def record_checksums(record: Path, names: list[str]) -> None:
    """Set the checksums of these files, named from the ``record``'s folder, as they now are."""
    checksums = read_checksums(record) | {name: checksum(record.parent / name) for name in names}
    with atomic_write(record) as stream:
        stream.write(json.dumps({"sha256": checksums}, indent=2).encode() + b"\n")


@contextmanager
def rewriting(file: Path) -> Iterator[None]:
    """Keep the checksum right while we rewrite a results folder's file, unless it was edited."""
    file = file.resolve()
    before = checksum(file)
    names = {folder / CHECKSUMS: file.relative_to(folder).as_posix() for folder in file.parents}
    records = [
        record for record in names if read_checksums(record).get(names[record], "") == before
    ]
    yield
    for record in records:
        record_checksums(record, [names[record]])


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
            f"{path} was changed after it was written, so it is never replaced.",
            f"Move or delete it, or choose another {option('out')}.",
        )
        if found and not recorded:
            earlier = free_name(file, "earlier", file.suffix)
            shutil.copy2(file, earlier)
    except OSError as error:
        raise InputError(
            f"Cannot replace {path}: {error.strerror or error}.",
            f"Close it if it is open in another program, or choose another {option('out')}.",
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
