"""The ``inspect`` command."""

import os
from pathlib import Path
from typing import Any

from subphenotype.cli.terminal import command_line, say, show_table
from subphenotype.core.errors import require
from subphenotype.io.atomic import atomic_write
from subphenotype.io.readers import Inspection, inspect_table, inspect_trajectories
from subphenotype.study.config.draft import CHECK, draft_text
from subphenotype.study.config.settings import Settings


def inspect_command(write_study: str | None = None, **options: Any) -> None:
    """List every column as it is read, and what would stop an analysis."""
    settings = Settings(**options)
    require(
        write_study is None or not os.path.lexists(Path(write_study).expanduser()),
        f"{write_study} already exists, and a draft never replaces a file. Give --write-study "
        "another name.",
    )
    inspection = _inspected(settings)
    for table in inspection.tables().values():
        cells = table.astype(str).mask(table.isna(), "")
        cells = cells.loc[:, (cells != "").any()]
        show_table([list(cells.columns), *cells.to_numpy().tolist()])
        say("")
    say(inspection.headline())
    if write_study is not None:
        file = Path(write_study).expanduser()
        text = draft_text(settings, _inspected, file.parent)
        with atomic_write(file) as stream:
            stream.write(text.encode(errors="replace"))
        again = command_line(["subphenotype", "run", write_study, "--out", "results"])
        say("", *[CHECK] * (not settings.features))
        say(f"Wrote {write_study}. Check its guesses, then: {again}")


def _inspected(settings: Settings) -> Inspection:
    data, sheet, roles = settings.data, settings.sheet, settings.keywords
    if settings.time:
        return inspect_trajectories(data, sheet, **roles, **settings.timing)
    return inspect_table(data, sheet, settings.transpose, **roles)
