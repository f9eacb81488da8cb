"""Tables in which a patient has several rows: visits, or imputations stacked on each other."""

import re
from collections.abc import Container

import numpy as np

from subphenotype.data.parsing.cells import Cells, is_missing, labelled_texts
from subphenotype.data.parsing.reading import Reading
from subphenotype.data.parsing.screening import are_whole
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import fold, name_words, to_number
from subphenotype.data.parsing.summary_rows import stray_rows

_PERSON = (
    "patient(en|in)?|subject|subj|participant|person|respondent|individual|child|donor|animal"
    "|mouse|rat|pa[cz]iente|patiënt|pacjent|sujet|sujeto|soggetto|proband(en)?|teilnehmer"
    "|participante|deelnemer|пациент|患者"
)
_NUMBER = "id|identifier|no|nr|num|number|nummer|n[uú]mero|code|c[oó]digo|key|编号"
_OF_A_PERSON = f"{_PERSON}|pat|pt|sub|part|(medical )?record|case"
_PERSON_ID = re.compile(
    rf"((unique|study) ?)?({_OF_A_PERSON}) ?({_NUMBER})|({_NUMBER}) ?(d[eou] |del )?({_PERSON})"
    r"|mrn|ssn|nhs (no|number)|u?subjid|pidnum|seqn"
)
# These may also head a few categories, as "patient" does beside controls.
_PERSON_ALONE = re.compile(rf"{_PERSON}|[per]id")
_BARE_ID = re.compile(r"id|identifier|identifiant|identificador|u?uid|id ?(no|nr|num|number|code)")
_ANY_ID = re.compile(r".* (id|identifier|u?uid)|id \w+|(study|fam|hh)id")
# What many patients share without being one another's visits or relatives.
_SHARED = re.compile(
    r"(.* )?(site|cent(re|er)|hosp(ital)?|clinic|practice|ward|unit|icu|region|country|county|state"
    r"|provider|doctor|physician|surgeon|rater|scanner|device|lab|batch|plate|cohort|trial|arm"
    r"|group|cluster|type|source|disposition|diagnosis|drug|treatment|concept|category)( .*)?"
)
_MIN_PEOPLE = 5
# An id that does not say whose it is must have this many values, with few rows for each.
_MIN_UNSPECIFIED = 10
_MAX_ROWS_EACH = 50
# A smaller share of repeated ids is a slip of typing, and too few rows to make a subgroup.
_MIN_REPEATED = 0.01

# As mice, SPSS, Stata (mi and ice) and SAS call it, and as other programs respell those.
_IMPUTATION = frozenset({".imp", "imputation_", "_mi_m", "_mj", "_imputation_"})
_MAYBE_IMPUTATION = re.compile(
    r"(x )?(imp|imputa[tcz]i[oó]ne?|mi m|mult)( ?(id|no|nr|num|number))?"
)
_STATA_COPY = re.compile(r"_\d+_(.+)")


def check_rows(
    reading: Reading,
    id: str | None,
    group: str | None,
    explained: Container[str | None],
    remedy: str,
) -> None:
    """Record whatever shows that the rows are not one patient each.

    Parameters
    ----------
    id, group : the columns with those roles.
    explained : columns that the user has excluded or given another use, and that may repeat.
    remedy : further ways out for a repeated id, in which ``{}`` stands for its name.
    """
    source = reading.source
    reading.problems += stray_rows(source)
    if stacked := _stacked_imputations(source):
        reading.problems.append(stacked)
    elif group is None and (found := _repeated_id(source, id, explained)):
        name, values, rows = found
        if rows - values < _MIN_REPEATED * rows:
            reading.warnings.append(
                f'"{name}" looks like an id, and a few of its values repeat. Check that no patient '
                f'was entered twice; --id "{name}" lists the rows.'
            )
            return
        reading.problems.append(
            f"{source.place(name)} looks like an id, but it repeats: {rows:,} rows have "
            f"{values:,} different values. If the rows are visits or relatives, pass "
            f'--group "{name}". To keep one row per patient, use --where. '
            + remedy.replace("{}", name)
        )


def _stacked_imputations(source: Source) -> str | None:
    """The problem with a table that holds several imputations of its patients."""
    for name in source.columns:
        certain = fold(name) in _IMPUTATION
        if not (certain or _MAYBE_IMPUTATION.fullmatch(name_words(name))):
            continue
        cells = Cells.read(source, name)
        numbers, counts = cells.tally
        sizes = counts[numbers != 0]
        numbered = np.array_equal(numbers[numbers != 0], np.arange(1, len(sizes) + 1))
        alike = numbered and len(sizes) > 1 and sizes.min() == sizes.max() >= _MIN_PEOPLE
        if cells.n_distinct > 1 and (certain or alike):
            remedy = "Give the data as they were before imputation, and this file to --imputed."
            if 0 in numbers:
                remedy = (
                    f'Keep the original rows with --where "{name}=0", and give this file to '
                    "--imputed as well."
                )
            return (
                f"{source.place(name)} numbers imputations that are stacked on each other, so "
                f"each patient has several rows. {remedy}"
            )
    return None


def imputation_reason(source: Source, name: str) -> str | None:
    """Why a column that Stata's ``mi`` added is no feature."""
    copy = _STATA_COPY.fullmatch(name)
    is_copy = copy and copy[1] in source.columns and "_mi_miss" in source.columns
    return "added by multiple imputation" if is_copy or name.startswith("_mi_") else None


def _repeated_id(
    source: Source, id: str | None, explained: Container[str | None]
) -> tuple[str, int, int] | None:
    """A column that looks like an id and repeats, with its numbers of values and of rows.

    Once each row is known to be one patient, by ``id`` or by its name, another id may be a
    family's. Only one that says it is a person's, such as ``mrn``, then counts.
    """
    names = {name: name_words(name) for name in source.columns if name != id}
    identified = id is not None
    for pattern, min_values in [
        (_PERSON_ID, 2),
        (_PERSON_ALONE, _MIN_PEOPLE),
        (_BARE_ID, 3),
        (_ANY_ID, max(_MIN_UNSPECIFIED, len(source) // _MAX_ROWS_EACH)),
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
                return name, values, rows
    return None


def _values_and_rows(source: Source, name: str) -> tuple[int, int]:
    """How many different ids there are, in how many rows; none if they are measurements."""
    texts, at = labelled_texts(source, name)
    counts = np.bincount(at[at >= 0], minlength=len(texts))
    repeated = np.flatnonzero(counts > 1).tolist()
    numbers = [n for j in repeated if (n := to_number(texts[j].strip())) is not None]
    if not are_whole(np.array(numbers)):
        return 0, 0
    counts[[j for j in repeated if is_missing(texts[j])]] = 0
    return int(np.count_nonzero(counts)), int(counts.sum())
