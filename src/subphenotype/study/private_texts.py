"""Text that the user had to name in an option, and that only a few patients have."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.privacy import is_small
from subphenotype.data.cohort import Cohort
from subphenotype.data.parsing.source import Raw
from subphenotype.data.parsing.spelling import key, to_number
from subphenotype.data.rare_levels import is_renamed


def private_texts(cohort: Cohort) -> frozenset[str]:
    """Those of the named levels and missing codes that few patients have, as their keys."""
    columns, found = cohort.embedding.source.whole.columns, set()
    for name, text in _named(cohort):
        if text and to_number(text) is None:
            searched = columns.values() if name is None else [columns.get(name)]
            if is_small(sum(_count(cells, text) for cells in searched)):
                found.add(key(text))
    for column in cohort.schema:  # a codebook or the file itself may have named these steps
        renamed = (code for code, level in column.codes if is_renamed(level))
        found.update(code for code in renamed if to_number(code) is None)
    return frozenset(found)


def _named(cohort: Cohort) -> Iterator[tuple[str | None, str]]:
    """Each text with its column, or with ``None`` if it applies to all."""
    roles, codes = cohort.embedding.source.roles, cohort.embedding.source.codes
    yield from ((None, code) for code in codes.shared)
    yield from roles.outcomes
    if roles.treatment:
        yield roles.treatment
    for by_column in (codes.own, roles.censored, roles.orders):
        yield from ((name, text) for name, texts in by_column.items() for text in texts)


def _count(cells: Raw, text: str) -> int:
    if isinstance(cells, pd.Categorical):
        counts = cells.value_counts()
        return sum(n for level, n in counts.items() if key(str(level)) == key(text))
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        return 0
    same = pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), text.strip().lower())
    return pc.sum(same).as_py() or 0
