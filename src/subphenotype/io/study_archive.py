"""``study.zip``: a finished study as one JSON manifest and ``.npy`` arrays. It holds no code."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from subphenotype import __version__
from subphenotype.core.errors import InputError
from subphenotype.io.atomic import atomic_write
from subphenotype.io.model_codec import UnknownPartError
from subphenotype.io.model_file import MANIFEST, array_member, entry, json_bytes
from subphenotype.io.study_codec import Encoder, decode

FORMAT_VERSION = 1


def save_archive(study: object, path: Path) -> None:
    """Write ``study`` whole or not at all. One study always gives the same bytes."""
    encoder = Encoder()
    manifest = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "study": encoder.encode(study),
        "objects": encoder.objects,
    }
    with atomic_write(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(entry(MANIFEST), json_bytes(manifest), ZIP_DEFLATED, compresslevel=1)
        for at, array in enumerate(encoder.arrays):
            member = entry(array_member(at))
            member.compress_type = ZIP_STORED  # measurements hardly shrink, and it takes long
            with archive.open(member, "w", force_zip64=True) as target:
                np.save(target, array, allow_pickle=False)


def load_archive(path: Path) -> Any:
    """What :func:`save_archive` wrote."""
    try:
        with ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if (version := manifest["format_version"]) > FORMAT_VERSION:
                raise UnknownPartError(
                    f"It is in format {version}, and this release reads up to format "
                    f"{FORMAT_VERSION}."
                )
            arrays = []
            for at in range(len(archive.namelist()) - 1):
                with archive.open(array_member(at)) as member:
                    arrays.append(np.lib.format.read_array(member, allow_pickle=False))
        return decode(manifest["study"], manifest["objects"], arrays)
    except UnknownPartError as error:
        raise InputError(
            f"{path} seems to come from a newer release. {error}", "Upgrade subphenotype."
        ) from error
    except Exception as error:  # zipfile, zlib, json and NumPy each fail in many ways
        raise InputError(
            f"{path} is damaged, cut short or not a saved study.",
            "Use a fresh copy of the results folder, or run its study.toml again.",
        ) from error
