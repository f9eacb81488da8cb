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
    seen, guessed, reasons = inspect(settings), settings, {}
    if not settings.id and (id := _likely_id(seen)):
        guessed, reasons["id"] = replace(guessed, id=id), "It differs in every row."
    later = [n for n in seen.table.schema.names if _named(n, _EVENT, _FOLLOW_UP, _STAY, _ARM)]
    if later and not settings.features and len(seen.table.schema) - len(later) >= 2:
        guessed = replace(guessed, exclude=(*guessed.exclude, *later))
        reasons["exclude"] = "Outcomes and treatments, by their names, must not form the subgroups."
    for _ in range(_ROUNDS):
        now = inspect(guessed)
        flagged = now.columns[now.columns["problem"] != ""]
        if flagged.empty:
            break
        for name, problem in zip(flagged["column"], flagged["problem"], strict=True):
            guessed = _mended(guessed, name, problem, reasons)
    defaults = Settings(data="")
    keys = {f.name: getattr(guessed, f.name) for f in fields(Settings)}
    keys = written({n: v for n, v in keys.items() if v != getattr(defaults, n)}, folder)
    lines = [
        "# A draft: check each guess. Paths are relative to this file.",
        "# To run it: subphenotype run THIS_FILE --out results\n",
        _line("data", keys.pop("data")),
        "\n[columns]",
    ]
    for name, value in keys.items():
        lines += [
            *_comment(f"A guess. {reasons[name]}" if name in reasons else ""),
            _line(name, value),
        ]
    if not settings.features:
        lines += _comment("By default every usable column is a feature. To choose among them:")
        lines += _comment(_line("features", now.table.schema.names))
    lines += ["\n[analyses]", *_comment("\n".join(_suggestions(seen, keys)))]
    lines += _comment("\n".join(["\nTo put right first:", *now.problems]) * bool(now.problems))
    return "\n".join(lines) + "\n" + _REST


def _likely_id(seen: Inspection) -> str | None:
    table = seen.table
    if not isinstance(table, Table):
        return None
    reasons = table.left_out.items()
    named = [
        n for start in (IDENTIFIER, "identifier") for n, why in reasons if why.startswith(start)
    ]
    return next((n for n in named if table.typed(n).nunique() == len(table)), None)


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
