"""A first study file, drafted from how a file is read."""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import tomli_w

from subphenotype.core.parsing.screening import IDENTIFIER
from subphenotype.core.parsing.spelling import name_words
from subphenotype.core.table import Table
from subphenotype.io.readers import Inspection
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.study_file import written

# Names of what usually happens after the features are measured.
_EVENT = re.compile(
    r"(.* )?(death|died|mortality|outcome|event|relapse|readmi\w+|cens|censor\w*)( .*)?"
    r"|\w*dead|status|vital status|fstat"
)
_FOLLOW_UP = re.compile(r"(d |fu |fu)?time|days|lenfol|time to .*|(.* )?(surviv|follow ?up).*")
_STAY = re.compile(r"(.* )?(s?los|length of stay)( .*)?")
_ARM = re.compile(r"trt|treat|treatment|arms?|rx")
_CODES = re.compile(r"suspicious code: ([^;]+)")
_ROUNDS = 4  # one missing code can hide the next

_OPENING = """\
# A draft: check each guess. Paths are relative to this file.
# To run it: subphenotype run THIS_FILE --out results
"""
_REST = """
[methods]
# method = ["auto"]    # or names, such as ["gmm", "gower-pam"]
# k = "2:8"
# seed = 0

# A cohort in which to see whether the subgroups replicate. Add a table for each.
# [validation.external]
# data = "external.csv"

# A trial, for the effect of treatment in each subgroup.
# [trial]
# data = "trial.csv"
# treatment = "arm"
# outcome = ["response"]

# Later visits of the training patients.
# [visits]
# data = "visits.csv"
# time = "day"
"""


def draft_text(settings: Settings, inspect: Callable[[Settings], Inspection], folder: Path) -> str:
    """A commented study file to keep in ``folder``: the ``settings``, and guesses at the rest."""
    seen, reasons = inspect(settings), dict[str, str]()
    guessed = _without_outcomes(_identified(settings, seen, reasons), seen, reasons)
    for _ in range(_ROUNDS):
        now = inspect(guessed)
        flagged = now.columns[now.columns["problem"] != ""]
        if flagged.empty:
            break
        for name, problem in zip(flagged["column"], flagged["problem"], strict=True):
            guessed = _mended(guessed, name, problem, reasons)
    keys = {f.name: getattr(guessed, f.name) for f in fields(Settings)}
    defaults = vars(Settings(data=""))
    keys = written({name: value for name, value in keys.items() if value != defaults[name]}, folder)
    lines = [_OPENING, _line("data", keys.pop("data")), "\n[columns]"]
    for name, value in keys.items():
        lines += _comment(f"A guess. {reasons[name]}") if name in reasons else []
        lines.append(_line(name, value))
    if not settings.features:
        lines += _comment("By default every usable column is a feature. To choose among them:")
        lines += _comment(_line("features", now.table.schema.names))
    lines += ["\n[analyses]", *_comment("\n".join(_suggestions(seen, keys)))]
    lines += _comment("\n".join(["\nTo put right first:", *now.problems]) * bool(now.problems))
    return "\n".join([*lines, _REST])


def _identified(settings: Settings, seen: Inspection, reasons: dict[str, str]) -> Settings:
    table = seen.table
    if settings.id or settings.group or not isinstance(table, Table):
        return settings
    named = [name for name, why in table.left_out.items() if why == IDENTIFIER]
    texts = [name for name, why in table.left_out.items() if why.startswith("identifier")]
    for name in (name for name in named + texts if table.typed(name).nunique() == len(table)):
        reasons["id"] = "It differs in every row."
        return replace(settings, id=name)
    for name in (name for name in named if table.typed(name).notna().all()):
        reasons["group"] = "This id repeats. For trajectories, make it the id and add time."
        return replace(settings, group=name)
    return settings


def _without_outcomes(settings: Settings, seen: Inspection, reasons: dict[str, str]) -> Settings:
    names = seen.table.schema.names
    later = [name for name in names if _named(name, _EVENT, _FOLLOW_UP, _STAY, _ARM)]
    if settings.features or not 0 < len(later) < len(names) - 1:
        return settings
    reasons["exclude"] = "Outcomes and treatments, by their names, must not form the subgroups."
    return replace(settings, exclude=(*settings.exclude, *later))


def _mended(settings: Settings, column: str, problem: str, reasons: dict[str, str]) -> Settings:
    if (codes := _CODES.fullmatch(problem)) is None:
        reasons["exclude"] = f'{reasons.get("exclude", "")}\n"{column}" has {problem}.'.strip()
        return replace(settings, exclude=(*settings.exclude, column))
    reasons["missing_codes"] = 'These values stand apart. If they are measurements, write ["none"].'
    more = (f"{column}={code}" for code in codes[1].split(", "))
    return replace(settings, missing_codes=(*settings.missing_codes, *more))


def _suggestions(seen: Inspection, given: dict[str, Any]) -> list[str]:
    names = [*seen.table.schema.names]
    if not isinstance(seen.table, Table) and seen.table.patients is not None:
        names = [*seen.table.patients.schema.names]
    events, times, arms = ([n for n in names if _named(n, x)] for x in (_EVENT, _FOLLOW_UP, _ARM))
    event = next(iter(events), "status")
    suggested = {
        "outcome": events or ["death"],
        "survival": [f"{next(iter(times), 'time')}:{event}"],
        "treatment": next(iter(arms), "arm"),
        "adjust": ["age"],
        "site": "hospital",
    }
    return [_line(name, value) for name, value in suggested.items() if name not in given]


def _named(column: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(name_words(column)) for pattern in patterns)


def _line(name: str, value: Any) -> str:
    text = tomli_w.dumps({name: value}).strip()
    brief = re.sub(r",?\n\]", "]", text).replace("[\n    ", "[").replace("\n    ", " ")
    return brief if len(brief) < 100 else text


def _comment(text: str) -> list[str]:
    """TOML allows no control character in a comment."""
    lines = (re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in text.splitlines())
    return [f"# {line}".rstrip() for line in lines]
