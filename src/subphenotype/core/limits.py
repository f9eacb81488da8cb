"""The largest tables that are read. Each limit is well above any real cohort."""

from subphenotype.core.errors import require

MOST_ROWS = 20_000_000
MOST_COLUMNS = 100_000
MOST_LEVELS = 100


def require_size(name: str, rows: int = 0, columns: int = 0) -> None:
    """Refuse the table called ``name`` if it is past a limit."""
    require(
        rows <= MOST_ROWS,
        f"{name} has more than {MOST_ROWS:,} rows, which is the limit. Use a sample of them.",
    )
    require(
        columns <= MOST_COLUMNS,
        f"{name} has {columns:,} columns; the limit is {MOST_COLUMNS:,}. Keep only those you need.",
    )
