"""Rows at a table's edges that are no patients: units or labels above, and totals below."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import islice

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.data.parsing.cells import Cells, distinct_texts, is_missing
from subphenotype.data.parsing.quantities import are_quantities, parse_quantity
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import fold, spell, tidy, to_number

_UNIT = re.compile(
    r"[(\[].*[^\W\d].*[)\]]|[(\[]?%[)\]]?|.*[^\W\d]\d? ?/ ?\w.*|(x ?)?10.{1,4}/.+|1?/[^\W\d].*"
    r"|[°º] ?[cf]|[cf]|deg(rees)? ?[cf]?|celsius|percent|y|yrs?|years?|jahre|ans|años|anni|months?"
    r"|weeks?|d|days?|h|hours?|min|minutes?|m?s|sec|seconds?|[kmμnp]?g|lbs?|[cm]?m[23]?|[mdf]?l"
    r"|mm ?hg|cm ?h2o|kpa|bpm|i?u|[mμun]mol|meq|points?|score|ratio|count|units?"
)
_DASH = re.compile(r"[-\u2013\u2014]+")  # in a row of units, a column that has none
_QUALTRICS = '{"ImportId"'
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|mean|average|avg|median)( \w+| ?[(±].*)?:?"
    r"|(gesamt|gesamtergebnis|summe|mittelwert|durchschnitt|moyenne|somme|totale|totaal|gemiddelde"
    r"|promedio|suma|итого|всего|合计|总计|合計|平均):?"
)
# These are also names and answers ("Max", "N", "SD"), so the row's numbers must bear them out.
_STATISTIC = re.compile(
    r"(n|count|all|overall|m[eé]dia|s\.?d|std?\.? ?(dev)?|standard (deviation|error)|sem?|variance"
    r"|min(imum)?|max(imum)?|range|iqr|q[13]|[257][05]%):?"
)
_MAX_HEADINGS = 3
_MAX_SUMMARIES = 12
_MAX_UNLABELLED = 2
_MIN_PATIENTS = 5
# The edges are judged from a corner of the table, so that its size does not matter.
_ROWS_COMPARED = 60
_COLUMNS_READ = 200
_COLUMNS_SUMMED = 8
_MIN_AGREEING = 0.75  # of the columns
_MAX_ROUNDING = 0.05  # standard deviations

_Statistic = Callable[[FloatArray], float | np.floating]
# Each with the number of columns in which it must be a value that no patient has.
_UNLABELLED: dict[_Statistic, int] = {np.sum: 2, np.mean: 3, lambda x: np.std(x, ddof=1): 3}
_LABELLED: dict[_Statistic, int] = dict.fromkeys([*_UNLABELLED, len, np.min, np.max], 0)


def headings(source: Source) -> tuple[int, dict[str, str]]:
    """How many of the first rows describe the columns, and the label that they give each."""
    head = source.take(np.arange(min(len(source), _ROWS_COMPARED)))
    rows: list[dict[str, str]] = []
    for at in range(min(_MAX_HEADINGS, len(head) - 1)):
        if any(_is_number(text) for text in _row(head, at, _COLUMNS_READ).values()):
            break
        rows.append(_row(head, at))
    exported = [any(text.startswith(_QUALTRICS) for text in row.values()) for row in rows]
    if any(exported):
        return exported.index(True) + 1, {} if exported[0] else rows[0]
    for count in range(len(rows), 0, -1):
        body = head.take(np.arange(count, len(head)))
        kinds = [_heading_kind(row, body) for row in rows[:count]]
        if all(kinds):
            labels: dict[str, str] = {}
            for row, kind in zip(rows, kinds, strict=False):
                for name, text in _without_dashes(row).items():
                    unit = text[1:-1] if text[0] + text[-1] in ("()", "[]") else text
                    labels[name] = f"{labels.get(name, name)} ({unit})" if kind == "units" else text
            return count, labels
    return 0, {}


def _heading_kind(row: dict[str, str], body: Source) -> str | None:
    """Words above numbers are "units" or "labels", unless they come again as a patient's would."""
    worded, above_numbers = _without_dashes(row), []
    for name, text in islice((worded or row).items(), _COLUMNS_READ):
        cells = Cells.read(body, name)
        if fold(text) in map(fold, cells.words):
            return None
        if are_quantities(cells.as_numbers()):
            above_numbers.append(fold(text))
    units = sum(bool(_UNIT.fullmatch(text)) for text in above_numbers)
    if (units and units >= len(above_numbers) / 2) or (above_numbers and not worded):
        return "units"
    full = len(row) == len(body.columns)
    return "labels" if full and len(set(above_numbers)) == len(above_numbers) > 2 else None


def _without_dashes(row: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in row.items() if not _DASH.fullmatch(text)}


def closing_summaries(source: Source) -> int:
    """How many of the last rows hold totals, means and the like of the rows above them."""
    labels: list[str] = []  # of the last rows, from the last upwards
    for at in range(len(source) - 1, max(len(source) - 1 - _MAX_SUMMARIES, 0), -1):
        label = _label(source, at)
        if label is None or (not label and labels.count("") == _MAX_UNLABELLED):
            break
        labels.append(label)
    if not labels:
        return 0
    filled = _row(source, len(source) - 1, _COLUMNS_READ)
    names = islice(filter(lambda name: _is_number(filled[name]), filled), _COLUMNS_SUMMED)
    columns = [Cells.read(source, name).numbers for name in names]
    for count in range(len(labels), 0, -1):
        end, after_total = len(source) - count, False
        for at, label in enumerate(reversed(labels[:count]), end):
            after_total = after_total or bool(_TOTAL.fullmatch(label))
            statistics = _LABELLED if label else _UNLABELLED
            if not ((label and after_total) or _summarises(columns, at, end, statistics)):
                break
        else:
            return count
    return 0


def _label(source: Source, at: int) -> str | None:
    """The row's only word, if it names a statistic and is no level; "" if it has no word."""
    row = _row(source, at, _COLUMNS_READ)
    words = {
        name: text
        for name, text in row.items()
        if not _is_number(text) and (any(map(str.isalpha, text)) or _STATISTIC.fullmatch(text))
    }
    if not words:
        return ""
    (name, text), *others = words.items()
    if others or not (_TOTAL.fullmatch(fold(text)) or _STATISTIC.fullmatch(fold(text))):
        return None
    where = distinct_texts(source.columns[name])[1]
    return fold(text) if np.count_nonzero(where == where[at]) == 1 else None


def _summarises(
    columns: Iterable[FloatArray], at: int, end: int, statistics: dict[_Statistic, int]
) -> bool:
    """Whether row ``at`` holds one of the ``statistics`` of the first ``end`` rows."""
    compared = []
    for column in columns:
        value, above = float(column[at]), column[:end][~np.isnan(column[:end])]
        if not np.isnan(value) and len(above) >= _MIN_PATIENTS:
            last_digit = 10.0 ** int(Decimal(spell(value)).as_tuple().exponent)
            rounding = min(last_digit / 2, _MAX_ROUNDING * above.std()) + 1e-9 * abs(value)
            compared.append((value, above, rounding))
    for statistic, min_telling in statistics.items():
        agreeing = [
            (v, x) for v, x, rounding in compared if abs(float(statistic(x)) - v) <= rounding
        ]
        telling = sum(value not in above for value, above in agreeing)
        if len(agreeing) >= max(2, _MIN_AGREEING * len(compared)) and telling >= min_telling:
            return True
    return False


def stray_rows(source: Source) -> list[str]:
    """The problems with a table that must keep every row, for its results to line up with it."""
    at, problems = np.arange(len(source)), []
    for where, what in [
        (at < headings(source)[0], "units or labels"),
        (at >= len(source) - closing_summaries(source), "totals or other summaries"),
    ]:
        if where.any():
            problems.append(
                f"{source.name} has {what}, and no patient, in {source.locate(where)}. "
                "Delete what is not a patient."
            )
    return problems


def _row(source: Source, at: int, max_columns: int | None = None) -> dict[str, str]:
    """A row's cells that are not missing, as text."""
    cells = ((name, raw[at]) for name, raw in islice(source.columns.items(), max_columns))
    texts = {name: tidy(spell(c.as_py() if hasattr(c, "as_py") else c)) for name, c in cells}
    return {name: text for name, text in texts.items() if text != "None" and not is_missing(text)}


def _is_number(text: str) -> bool:
    if _STATISTIC.fullmatch(text):  # pandas calls the quartiles 25% and 75%
        return False
    return any(to_number(text, mark) is not None or parse_quantity(text, mark) for mark in ".,")
