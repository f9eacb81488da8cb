"""The ``inspect`` command."""

from typing import Any

from subphenotype.cli.terminal import say, show_table
from subphenotype.io.readers import inspect_table
from subphenotype.io.records import inspect_trajectories
from subphenotype.workflows.settings import Settings


def inspect_command(**options: Any) -> None:
    """List every column as it is read, and what would stop an analysis."""
    settings = Settings(**options)
    data, sheet, roles = settings.data, settings.sheet, settings.keywords
    if settings.time:
        inspection = inspect_trajectories(data, sheet, **roles, **settings.timing)
    else:
        inspection = inspect_table(data, sheet, settings.transpose, **roles)
    for table in inspection.tables().values():
        cells = table.astype(str).mask(table.isna(), "")
        cells = cells.loc[:, (cells != "").any()]
        show_table([list(cells.columns), *cells.to_numpy().tolist()])
        say("")
    say(inspection.headline())
