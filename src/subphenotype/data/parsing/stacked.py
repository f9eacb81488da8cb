"""Tables that hold several imputations of their patients, stacked or side by side."""

import re
from itertools import islice

import numpy as np

from subphenotype.core.errors import Message, option
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import fold, name_words, to_number

# As mice, SPSS, Stata (mi and ice) and SAS call it, and as other programs respell those.
_IMPUTATION = frozenset({".imp", "imputation_", "_mi_m", "_mj", "_imputation_"})
_MAYBE_IMPUTATION = re.compile(
    r"(x )?(imp|imputa[tcz]i[oó]ne?|mi m|mult)( ?(id|no|nr|num|number))?"
)
_STATA_COPY = re.compile(r"_\d+_(.+)")

_MIN_PATIENTS = 5
_MAX_ROWS_COMPARED = 1000
_MAX_COLUMNS_COMPARED = 50
# Columns that are searched for the imputation's number, at each side of a wide table.
_MAX_COLUMNS_SEARCHED = 100
# Fewer differences than this, expected by chance, cannot show that two blocks agree.
_MIN_DIFFERENCES = 10
# Agreement beyond chance is about the share of a column that was observed.
_MIN_AGREEMENT = 0.5
_MIN_AGREEING_COLUMNS = 3
_MIN_AGREEING_SHARE = 0.75


def stacked_imputations(source: Source, by_name_only: bool) -> Message | None:
    """The problem with a table in which a column numbers imputations.

    Unless ``by_name_only``, the column may have any name if its blocks of rows mostly agree.
    """
    for name in source.columns:
        is_certain = fold(name) in _IMPUTATION
        if is_certain or _MAYBE_IMPUTATION.fullmatch(name_words(name)):
            cells = Cells.read(source, name)
            if cells.n_distinct > 1 and (is_certain or _numbers_equal_blocks(cells)):
                return _problem(source, name, cells)
    for name in [] if by_name_only else _rising_to_a_divisor(source):
        cells = Cells.read(source, name)
        if _numbers_equal_blocks(cells) and _blocks_agree(source, name, cells):
            visits = f" If they are visits, pass the patients' id to {option('group')}."
            return _problem(source, name, cells) + visits
    return None


def imputation_reason(source: Source, name: str) -> str | None:
    """Why a column that Stata's ``mi`` added is no feature."""
    copy = _STATA_COPY.fullmatch(name)
    is_copy = copy and copy[1] in source.columns and "_mi_miss" in source.columns
    return "added by multiple imputation" if is_copy or name.startswith("_mi_") else None


def _problem(source: Source, name: str, cells: Cells) -> Message:
    remedy = f"Give the data as they were before imputation, and this file to {option('imputed')}."
    if 0 in cells.tally[0]:
        remedy = (
            f"Keep the original rows with {option('where', f'{name}=0', quote=True)}, and give "
            f"this file to {option('imputed')} as well."
        )
    return Message(
        f"{source.place(name)} numbers imputations that are stacked on each other, so each "
        "patient has several rows.",
        remedy,
        code="stacked_imputations",
        column=name,
    )


def _rising_to_a_divisor(source: Source) -> list[str]:
    """The columns that could number blocks of rows, going by their first and last cells."""
    names = list(source.columns)
    found = []
    for name in dict.fromkeys(names[:_MAX_COLUMNS_SEARCHED] + names[-_MAX_COLUMNS_SEARCHED:]):
        first, last = (to_number(source.text(name, at)) for at in (0, len(source) - 1))
        if first in (0, 1) and last and last > 1 and (first == 0 or len(source) % last == 0):
            found.append(name)
    return found


def _numbers_equal_blocks(cells: Cells) -> bool:
    """Whether each of 1 to m is as common as the others. 0 stands for the original rows."""
    numbers, counts = cells.tally
    sizes = counts[numbers != 0]
    numbered = np.array_equal(numbers[numbers != 0], np.arange(1, len(sizes) + 1))
    return bool(numbered and len(sizes) > 1 and sizes.min() == sizes.max() >= _MIN_PATIENTS)


def _blocks_agree(source: Source, name: str, cells: Cells) -> bool:
    """Whether blocks 1 and m agree beyond chance (Cohen's kappa) in most columns, but not fully."""
    ends = (1, cells.tally[0][-1])
    blocks = [np.flatnonzero(cells.numbers == end)[:_MAX_ROWS_COMPARED] for end in ends]
    others = (other for other in source.columns if other != name)
    sample = source.select(islice(others, _MAX_COLUMNS_COMPARED)).take(np.concatenate(blocks))
    kappas = []
    for other in sample.columns:
        at = Cells.read(sample, other).text_at + 1
        one, two = np.split(at, 2)
        shares = (np.bincount(block, minlength=at.max() + 1) / len(block) for block in (one, two))
        by_chance = len(one) * (1 - np.dot(*shares))
        if by_chance >= _MIN_DIFFERENCES:
            kappas.append(1 - np.count_nonzero(one != two) / by_chance)
    agreeing = [kappa for kappa in kappas if kappa > _MIN_AGREEMENT]
    is_imputed = any(kappa < 1 for kappa in agreeing)
    return is_imputed and len(agreeing) >= max(
        _MIN_AGREEING_COLUMNS, _MIN_AGREEING_SHARE * len(kappas)
    )
