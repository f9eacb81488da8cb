"""The ``inspect`` command."""

from typing import Any

from subphenotype.cli.terminal import say, show_table
from subphenotype.io.readers import inspect_table
from subphenotype.workflows.settings import Settings


def inspect_command(**options: Any) -> None:
    """List every column as it is read, and what would stop an analysis."""
    settings = Settings(**options)
    inspection = inspect_table(
        settings.data, settings.sheet, settings.transpose, **settings.keywords
    )
    cells = inspection.columns.astype(str)
    cells = cells.loc[:, (cells != "").any()]
    show_table([list(cells.columns), *cells.to_numpy().tolist()])
    say("", inspection.headline())
