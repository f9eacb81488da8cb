"""The ZIP of a model file: one JSON manifest and numbered ``.npy`` arrays, under a checksum."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from subphenotype import __version__
from subphenotype.core.errors import InputError, require
from subphenotype.io.model_codec import UnknownPartError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

# Once decompressed.
MOST_BYTES = 2**30
MOST_MANIFEST_BYTES = 2**27
MOST_MEMBERS = 10_000

_UNIX = 3


def pack(model: Any, arrays: Sequence[np.ndarray]) -> bytes:
    """The file for an encoded model. It records no time or platform, so it is reproducible."""
    members = {array_member(at): _array_bytes(array) for at, array in enumerate(arrays)}
    manifest = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "sha256": _checksum(model, members.values()),
        "model": model,
    }
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in {MANIFEST: json_bytes(manifest), **members}.items():
            archive.writestr(entry(name), content, ZIP_DEFLATED)
    return buffer.getvalue()


def unpack(stream: BinaryIO) -> tuple[Any, list[np.ndarray]]:
    """What was given to :func:`pack`."""
    with ZipFile(stream) as archive:
        _require_limits(archive)
        manifest = json.loads(_read(archive, MANIFEST))
        version = manifest["format_version"]
        require(type(version) is int and version >= 1, "Its format version is not valid.")
        if version > FORMAT_VERSION:
            raise UnknownPartError(
                f"It is in format {version}, and this release reads up to format {FORMAT_VERSION}."
            )
        names = [array_member(at) for at in range(len(archive.namelist()) - 1)]
        require(
            sorted(archive.namelist()) == sorted([MANIFEST, *names]),
            "Files have been added to it or removed from it.",
        )
        members = [_read(archive, name) for name in names]
    require(
        manifest["sha256"] == _checksum(manifest["model"], members),
        "It has been changed since it was saved.",
    )
    return manifest["model"], [_array(content) for content in members]


def _require_limits(archive: ZipFile) -> None:
    entries = archive.infolist()
    require(MANIFEST in archive.namelist(), f"It has no {MANIFEST}.")
    require(len(entries) <= MOST_MEMBERS, f"It holds more than {MOST_MEMBERS:,} files.")
    for what, size, most in [
        ("manifest", archive.getinfo(MANIFEST).file_size, MOST_MANIFEST_BYTES),
        ("contents", sum(each.file_size for each in entries), MOST_BYTES),
    ]:
        require(size <= most, f"Its {what} would exceed the limit of {most / 2**20:,.0f} MiB.")
    require(
        all(each.compress_type in (ZIP_STORED, ZIP_DEFLATED) for each in entries),
        "It uses an unexpected kind of compression.",
    )


def _read(archive: ZipFile, name: str) -> bytes:
    with archive.open(name) as member:  # no more is decompressed than the size that was checked
        return member.read(archive.getinfo(name).file_size)


def entry(name: str) -> ZipInfo:
    """A member that records no time or platform."""
    member = ZipInfo(name)
    member.create_system, member.external_attr = _UNIX, 0o644 << 16
    return member


def array_member(position: int) -> str:
    """The name of an array's member."""
    return f"arrays/{position}.npy"


def json_bytes(data: Any) -> bytes:
    """Strict, compact JSON."""
    return json.dumps(data, allow_nan=False, separators=(",", ":")).encode()


def _checksum(model: Any, members: Iterable[bytes]) -> str:
    digest = hashlib.sha256(json_bytes(model))
    for content in members:
        digest.update(content)
    return digest.hexdigest()


def _array_bytes(array: np.ndarray) -> bytes:
    buffer = BytesIO()
    npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _array(content: bytes) -> np.ndarray:
    """Unlike ``np.load``, this allocates by the bytes present and not by the header's word."""
    stream = BytesIO(content)
    npy.read_magic(stream)
    shape, fortran, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise InputError("It holds an array of something other than numbers.")
    cells = np.frombuffer(content, dtype, offset=stream.tell())
    return cells.reshape(shape, order="F" if fortran else "C").astype(dtype.newbyteorder("="))
