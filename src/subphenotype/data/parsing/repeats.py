"""Tables in which a patient has several rows, such as visits."""

import re
from collections.abc import Container
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import Message, option
from subphenotype.data.parsing import screening
from subphenotype.data.parsing.cells import Cells, is_missing, labelled_texts
from subphenotype.data.parsing.reading import Reading
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import name_words, to_number
from subphenotype.data.parsing.stacked import stacked_imputations
from subphenotype.data.parsing.summary_rows import summary_row_problems

_PERSON = (
    "patient(en|in)?|subject|subj|participant|person|respondent|individual|child|donor|animal"
    "|mouse|rat|pa[cz]iente|patiënt|pacjent|sujet|sujeto|soggetto|proband(en)?|teilnehmer"
    "|participante|deelnemer|пациент|患者"
)
_NUMBER = "id|identifier|no|nr|nbr|num|number|nummer|n[uú]mero|code|c[oó]digo|key|编号"
_OF_A_PERSON = f"{_PERSON}|pat|pt|sub|part|(medical )?record|case"
_PERSON_ID = re.compile(
    rf"((unique|study) ?)?({_OF_A_PERSON}) ?({_NUMBER})|({_NUMBER}) ?(d[eou] |del )?({_PERSON})"
    rf"|mrn|ssn|nhs (no|number)|u?subjid|pidnum|seqn|{screening.REGISTRY_IDS}"
)
# These may also head a few categories, as "patient" does beside controls.
_PERSON_ALONE = re.compile(rf"{_PERSON}|[per]id")
_BARE_ID = re.compile(r"id|identifier|identifiant|identificador|u?uid|id ?(no|nr|num|number|code)")
_ANY_ID = re.compile(r".* (id|identifier|u?uid)|id \w+|(study|fam|hh|\w*stay)id")
# The number that a hospital or a study gives to a patient.
_CHART_NUMBER = re.compile(r"(hosp(ital)?|chart|ur|study|screening) ?(no|nr|nbr|num|number)")
# These may differ in each of one patient's rows.
_OF_A_ROW = re.compile(r"(visit|encounter|sample|accession|serial|row|obs|index|no|nr)\b")
# What many patients share without being one another's visits or relatives.
_SHARED = re.compile(
    r"(.* )?(site|cent(re|er)|hosp(ital)?|clinic|practice|ward|unit|icu|region|country|county|state"
    r"|provider|doctor|physician|surgeon|rater|scanner|device|lab|batch|plate|cohort|trial|arm"
    r"|group|cluster|type|source|disposition|diagnosis|drug|treatment|concept|category)( .*)?"
)
# Screening leaves these out as identifiers, but different patients have them in common.
_NOT_PERSONAL = re.compile(
    r"(.* )?(zip|zip ?code|post ?code|(tele)?phone|address|initials|nurse|clinician|contact"
    r"|visit|encounter)( .*)?|(first|last|given|family|middle|maiden|sur|fore|[fl]) ?names?|study"
)
_MIN_PEOPLE = 5
# An id that does not say whose it is must have this many values, with few rows for each.
_MIN_UNSPECIFIED = 10
_MAX_ROWS_EACH = 50
# A smaller share of repeated ids is a slip of typing, and too few rows to make a subgroup.
_MIN_REPEATED = 0.01

# An id under an unknown name is looked for in this many columns at the left.
_LEADING_COLUMNS = 2
# With fewer codes or columns, rows can be alike by chance.
_MIN_CODES = 20
_MIN_COLUMNS_COMPARED = 3
_MAX_COLUMNS_COMPARED = 30
_MAX_ROWS_COMPARED = 5000
# Of the variance within codes to that between them: an intraclass correlation of one half.
_MAX_VARIANCE_RATIO = 0.5


class _Repeat(NamedTuple):
    """A column with so many different ``values`` in so many ``rows``."""

    name: str
    values: int
    rows: int


def check_rows(
    reading: Reading,
    id: str | None,
    group: str | None,
    explained: Container[str | None],
    is_new_cohort: bool = False,
) -> None:
    """Record whatever shows that the rows are not one patient each.

    Parameters
    ----------
    id, group : the columns with those roles.
    explained : columns that the user has excluded or given another use, and that may repeat.
    is_new_cohort : whether a model chooses the features, so that none can be excluded.
    """
    source = reading.source
    reading.problems += summary_row_problems(source)
    if stacked := stacked_imputations(source, by_name_only=group is not None):
        reading.problems.append(stacked)
    elif group is None:
        repeat, identified = _repeated_id(source, id, explained)
        if not (repeat or identified):
            reading.problems += _ids_on_first_rows(source, explained)
            repeat = _repeated_code(source, explained)
        if repeat and repeat.rows - repeat.values < _MIN_REPEATED * repeat.rows:
            reading.warnings.append(_slip_warning(repeat.name))
        elif repeat:
            reading.problems.append(_repeat_problem(source, repeat, is_new_cohort))


def _slip_warning(name: str) -> Message:
    return Message(
        f'"{name}" looks like an id, and a few of its values repeat.',
        f"Check that no patient was entered twice; {option('id', name, quote=True)} lists the "
        "rows.",
        column=name,
    )


def _repeat_problem(source: Source, repeat: _Repeat, is_new_cohort: bool) -> Message:
    name = repeat.name
    otherwise = "If each row is a different patient, delete the column."
    if not is_new_cohort:
        otherwise = (
            f"For courses over time, pass {option('id', name, quote=True)} and {option('time')}. "
            f"If each row is a different patient, pass {option('exclude', name, quote=True)}."
        )
    return Message(
        f"{source.place(name)} looks like an id, but it repeats: {repeat.rows:,} rows have "
        f"{repeat.values:,} different values.",
        f"If the rows are visits or relatives, pass {option('group', name, quote=True)}. "
        f"To keep one row per patient, use {option('where')}. {otherwise}",
        code="repeated_id",
        column=name,
    )


def _repeated_id(
    source: Source, id: str | None, explained: Container[str | None]
) -> tuple[_Repeat | None, bool]:
    """A column that is named as an id and repeats, and whether any id tells all rows apart.

    Once each row is known to be one patient, by ``id`` or by its name, another id may be a
    family's. Only one that says it is a person's, such as ``mrn``, then counts.
    """
    names = {name: name_words(name) for name in source.columns if name != id}
    identified = id is not None
    for pattern, min_values in [
        (_PERSON_ID, 2),
        (_PERSON_ALONE, _MIN_PEOPLE),
        (_BARE_ID, 3),
        (_ANY_ID, _min_unspecified(source)),
    ]:
        if identified and pattern in (_BARE_ID, _ANY_ID):
            break
        for name, words in names.items():
            if not pattern.fullmatch(words) or _SHARED.fullmatch(words):
                continue
            values, rows = _values_and_rows(source, name)
            if values == len(source):
                identified = True
            elif min_values <= values < rows and name not in explained:
                return _Repeat(name, values, rows), identified
    return None, identified


def _min_unspecified(source: Source) -> int:
    return max(_MIN_UNSPECIFIED, len(source) // _MAX_ROWS_EACH)


def _values_and_rows(source: Source, name: str) -> tuple[int, int]:
    """How many different ids there are, in how many rows; none if they are measurements."""
    texts, at = labelled_texts(source, name)
    counts = np.bincount(at[at >= 0], minlength=len(texts))
    repeated = np.flatnonzero(counts > 1).tolist()
    numbers = [n for j in repeated if (n := to_number(texts[j].strip())) is not None]
    if not screening.are_whole(np.array(numbers)):
        return 0, 0
    counts[[j for j in repeated if is_missing(texts[j])]] = 0
    return int(np.count_nonzero(counts)), int(counts.sum())


def _ids_on_first_rows(source: Source, explained: Container[str | None]) -> list[Message]:
    """The problem with an id that was typed once for each patient, above blank cells."""
    for name in islice(source.columns, _LEADING_COLUMNS):
        words = name_words(name)
        named = (_PERSON_ID, _PERSON_ALONE, _BARE_ID, _CHART_NUMBER)
        if name in explained or not any(pattern.fullmatch(words) for pattern in named):
            continue
        cells = Cells.read(source, name)
        blank = cells.is_missing
        above_blanks = np.count_nonzero(~blank[:-1] & blank[1:])
        is_distinct = _MIN_PEOPLE <= cells.n_distinct == cells.observed
        if is_distinct and not blank[0] and above_blanks > cells.observed / 2:
            problem = Message(
                f"{source.place(name)} looks like an id that is given only in each patient's "
                f"first row: {len(source):,} rows have {cells.observed:,} ids.",
                f"Fill it in on every row, and pass {option('group', name, quote=True)}. "
                "If each row is a different patient, delete the column.",
                code="repeated_id",
                column=name,
            )
            return [problem]
    return []


def _repeated_code(source: Source, explained: Container[str | None]) -> _Repeat | None:
    """A column that repeats, and that its values show to be the patients' id.

    It is one that screening leaves out as an identifier, or one of the first. Its name leaves a
    doubt, since ``pt`` may be a prothrombin time and two patients may have one ``name``.
    """
    found = None
    for at, name in enumerate(source.columns):
        words = name_words(name)
        is_chart_number = bool(_CHART_NUMBER.fullmatch(words))
        if not (at < _LEADING_COLUMNS or screening.may_name_identifier(words)):
            continue
        if not is_chart_number and (_SHARED.fullmatch(words) or _NOT_PERSONAL.fullmatch(words)):
            continue
        cells = Cells.read(source, name)
        if not screening.are_whole(cells.tally[0]):
            continue
        is_identifier = screening.name_reason(name, cells, False) == screening.IDENTIFIER
        if is_identifier and cells.n_distinct == len(source):
            if not _OF_A_ROW.match(words):
                return None
        elif found or name in explained:
            continue
        elif _min_unspecified(source) <= cells.n_distinct < cells.observed and (
            is_chart_number or _are_patients_codes(source, name, cells, is_identifier)
        ):
            found = _Repeat(name, cells.n_distinct, cells.observed)
    return found


def _are_patients_codes(source: Source, name: str, cells: Cells, is_identifier: bool) -> bool:
    codes = cells.text_at
    if is_identifier:
        runs = 1 + np.count_nonzero(np.diff(codes[codes >= 0]))
        if runs == cells.n_distinct:  # each code's rows are together
            return True
    elif not all(re.search(r"\d", word) for word in cells.words):
        return False
    return _rows_are_alike(source, name, codes)


def _rows_are_alike(source: Source, name: str, codes: IntArray) -> bool:
    """Whether, in most other columns, rows with one code are much closer than with the next code.

    Patients of the same age are hardly closer than those a year apart, so no measurement passes.
    """
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.argsort(codes[rows], kind="stable")][:_MAX_ROWS_COMPARED]
    others = (other for other in source.columns if other != name)
    sample = source.select(islice(others, _MAX_COLUMNS_COMPARED)).take(rows)
    alike = []
    for other in sample.columns:
        at = Cells.read(sample, other).text_at
        ranks = pd.Series(at[at >= 0]).rank().groupby(codes[rows][at >= 0])
        means, variances, sizes = ranks.mean(), ranks.var(ddof=0), ranks.size()
        if min(len(sizes), (sizes - 1).sum()) >= _MIN_CODES:
            # Mean squared differences between two rows of one code, and of neighbouring codes.
            within = 2 * (variances * sizes).sum() / (sizes - 1).sum()
            between = (means.diff() ** 2 + variances + variances.shift()).mean()
            if between > 0:
                alike.append(within < _MAX_VARIANCE_RATIO * between)
    return sum(alike) >= _MIN_COLUMNS_COMPARED and sum(alike) > len(alike) / 2
