"""Rows that are no patients: units or labels above a table, totals in it, and footnotes."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import BoolArray, FloatArray
from subphenotype.core.errors import Message
from subphenotype.data.parsing.cells import Cells, distinct_texts, is_missing
from subphenotype.data.parsing.quantities import are_quantities, parse_quantity
from subphenotype.data.parsing.source import Raw, Source
from subphenotype.data.parsing.spelling import fold, spell, to_number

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
    r"|(sub[- ]?totals?|zwischensumme|sous-total)( .*)?:?|(all|overall|whole|entire) .*"
)
_FOOTNOTE = re.compile(r"[*†‡#].*|.*:")
_MAX_HEADINGS = 3
_MAX_SUMMARIES = 12
_MAX_UNLABELLED = 2
_MAX_FOOTNOTES = 20
_MIN_PATIENTS = 5
# A word for a statistic in more of the rows than this is a level, as "Total" is of gastrectomy.
_MAX_SUMMARY_SHARE = 0.2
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


def closing_rows(source: Source) -> tuple[int, int]:
    """How many of the last rows are summaries, and how many below those are footnotes."""
    footnotes = _footnotes(source)
    above = source.take(np.arange(len(source) - footnotes)) if footnotes else source
    return _closing_summaries(above), footnotes


def summary_row_problems(source: Source) -> list[Message]:
    """The problems with the rows that are no patients and were not skipped.

    A data frame must keep every row, for its results to line up with it.
    """
    at = np.arange(len(source))
    summaries, footnotes = closing_rows(source)
    is_heading, is_footnote = at < headings(source)[0], at >= len(source) - footnotes
    is_closing = at >= len(source) - footnotes - summaries
    is_summary = _inner_summaries(source, ~is_heading & ~is_closing) | (is_closing & ~is_footnote)
    found = {
        "units or labels": is_heading,
        "totals or other summaries": is_summary,
        "footnotes": is_footnote,
    }
    return [
        Message(
            f"{source.name} has {what}, and no patient, in {source.locate(where)}.",
            "Delete what is not a patient.",
        )
        for what, where in found.items()
        if where.any()
    ]


def _footnotes(source: Source) -> int:
    """How many of the last rows hold only a remark, in the first column.

    A patient may have nothing but an id, so the remark must be much wordier than the cells above.
    """
    if len(source.columns) < 2:
        return 0
    name, end = next(iter(source.columns)), len(source)
    while end > max(len(source) - _MAX_FOOTNOTES, _MIN_PATIENTS):
        if list(_row(source, end - 1, _COLUMNS_READ)) != [name]:
            break
        end -= 1
    if end == len(source):
        return 0
    most_words = max(len(source.text(name, at).split()) for at in range(min(end, _ROWS_COMPARED)))
    count = 0
    for at in reversed(range(end, len(source))):
        text = source.text(name, at)
        is_remark = len(text.split()) >= 2 * max(most_words, 1) or _FOOTNOTE.fullmatch(text)
        if not (is_remark and any(map(str.isalpha, text))):
            break
        count += 1
    return count


def _inner_summaries(source: Source, is_body: BoolArray) -> BoolArray:
    """The rows of the body that summarise all its patients, or those just above or below them."""
    found, suspected = np.zeros(len(source), bool), np.zeros(len(source), bool)
    head = source.select(islice(source.columns, _COLUMNS_READ))
    head = head.take(np.arange(min(len(source), _ROWS_COMPARED)))
    for place, name in enumerate(head.columns):
        if place > 0 and not Cells.read(head, name).words:
            continue
        labelled = _names_a_statistic(source.columns[name]) & is_body
        if 0 < labelled.sum() <= _MAX_SUMMARY_SHARE * len(source):
            suspected |= labelled
            if place == 0 and _are_ids(source, name, labelled):
                for at in np.flatnonzero(labelled).tolist():
                    found[at] = bool(_TOTAL.fullmatch(fold(source.text(name, at))))
    for first in np.flatnonzero(is_body)[:1].tolist():
        numbers = sum(map(_is_number, _row(source, first, _COLUMNS_READ).values()))
        suspected[first] |= numbers < len(head.columns) and _label(source, first) is not None
    rows = np.flatnonzero(suspected & ~found)[:_MAX_SUMMARIES].tolist()
    columns = _number_columns(source, rows[0]) if rows else []
    is_patient, section = is_body & ~suspected, suspected.cumsum()
    for at in rows:
        above, below = (is_patient & (section == section[at] - step) for step in (1, 0))
        for patients in (above, below, is_patient):
            found[at] = found[at] or _summarises(columns, at, patients, _UNLABELLED)
    return found


def _names_a_statistic(raw: Raw) -> BoolArray:
    if isinstance(raw, np.ndarray):
        return np.zeros(len(raw), bool)
    if isinstance(raw, pd.Categorical):
        levels = pa.array(map(spell, raw.categories), pa.string())
        return np.append(_names_a_statistic(levels), False)[raw.codes]
    pattern = rf"^\s*({_TOTAL.pattern}|{_STATISTIC.pattern})\s*$"
    return np.asarray(pc.match_substring_regex(raw, pattern, ignore_case=True).fill_null(False))


def _are_ids(source: Source, name: str, labelled: BoolArray) -> bool:
    """Whether a column's other cells are all different, and have digits, as no name has."""
    rows = np.flatnonzero(~labelled)[:_ROWS_COMPARED].tolist()
    texts = [source.text(name, at) for at in rows]
    return len(set(texts)) == len(texts) and all(re.search(r"\d", text) for text in texts)


def _closing_summaries(source: Source) -> int:
    """How many of the last rows hold totals, means and the like of the rows above them."""
    labels: list[str] = []  # of the last rows, from the last upwards
    for at in range(len(source) - 1, max(len(source) - 1 - _MAX_SUMMARIES, 0), -1):
        label = _label(source, at)
        if label is None or (not label and labels.count("") == _MAX_UNLABELLED):
            break
        labels.append(label)
    if not labels:
        return 0
    columns = _number_columns(source, len(source) - 1)
    for count in range(len(labels), 0, -1):
        end, after_total = len(source) - count, False
        for at, label in enumerate(reversed(labels[:count]), end):
            after_total = after_total or bool(_TOTAL.fullmatch(label))
            statistics = _LABELLED if label else _UNLABELLED
            if not ((label and after_total) or _summarises(columns, at, slice(end), statistics)):
                break
        else:
            return count
    return 0


def _number_columns(source: Source, at: int) -> list[FloatArray]:
    """The first columns in which a row has a number."""
    names = (name for name, text in _row(source, at, _COLUMNS_READ).items() if _is_number(text))
    return [Cells.read(source, name).numbers for name in islice(names, _COLUMNS_SUMMED)]


def _label(source: Source, at: int) -> str | None:
    """The row's only word, if it names a statistic and is no level.

    It is "" if the row has no word or an unknown one, and None if its words are a patient's.
    """
    row = _row(source, at, _COLUMNS_READ)
    words = {
        name: text
        for name, text in row.items()
        if not _is_number(text) and (any(map(str.isalpha, text)) or _STATISTIC.fullmatch(text))
    }
    if not words:
        return ""
    (name, text), *others = words.items()
    is_known = _TOTAL.fullmatch(fold(text)) or _STATISTIC.fullmatch(fold(text))
    if others or (not is_known and re.search(r"\d", text)):
        return None
    where = distinct_texts(source.columns[name])[1]
    if np.count_nonzero(where == where[at]) > 1:
        return None
    return fold(text) if is_known else ""


def _summarises(
    columns: Iterable[FloatArray],
    at: int,
    patients: slice | BoolArray,
    statistics: dict[_Statistic, int],
) -> bool:
    """Whether row ``at`` holds one of the ``statistics`` of the ``patients``."""
    compared = []
    for column in columns:
        value, above = float(column[at]), column[patients]
        above = above[~np.isnan(above)]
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


def _row(source: Source, at: int, max_columns: int | None = None) -> dict[str, str]:
    """A row's cells that are not missing, as text."""
    texts = {name: source.text(name, at) for name in islice(source.columns, max_columns)}
    return {name: text for name, text in texts.items() if text != "None" and not is_missing(text)}


def _is_number(text: str) -> bool:
    if _STATISTIC.fullmatch(text):  # pandas calls the quartiles 25% and 75%
        return False
    return any(to_number(text, mark) is not None or parse_quantity(text, mark) for mark in ".,")
