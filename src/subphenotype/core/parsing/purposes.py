"""What a column is for, going by its name and its label."""

import re
from collections.abc import Mapping

from subphenotype.core.parsing.spelling import name_words

NAMED_AS_OUTCOME = "named as an outcome"
NAMED_AS_FOLLOW_UP = "named as a follow-up time"


def _word(words: str) -> str:
    return rf"(.* )?({words})( .*)?"


_DEATH = (
    "deaths?|died|deceased|mortality|tod|verstorben|muerte|[oó]bito|d[eé]c[eè]s|morte|overleden"
)
_UNIT = "(days?|weeks?|months?|years?|yrs?|mos?|[dmy])"
_PERIOD = rf"((at|by|within) )?(\d+ ?{_UNIT}?|{_UNIT} ?\d+)"
_SETTING = "(in )?(hosp|hospital|icu)|inhospital|all cause|overall|is"
_ENDPOINT = "os|pfs|dfs|rfs|efs|dss"
_FOLLOWED = f"(overall )?survival|surv|follow ?up|fu|{_ENDPOINT}"

# These say what the whole column is.
_IS_OUTCOME = re.compile(
    rf"(({_SETTING}|{_PERIOD}) ?)*({_DEATH}|dead|alive|survived|expired?)"
    rf"( ?({_SETTING}|{_PERIOD}|event|flag|status|yn))*"
    rf"|((vital|event|censor(ing)?|{_FOLLOWED}) ?)?status|fstat|(({_ENDPOINT}) )?event"
    r"|(primary )?(outcome|end ?point)|cens|cnsr|censor(ed|ing)?"
)
_IS_FOLLOW_UP = re.compile(
    rf"((d|f|event|{_FOLLOWED}) ?)?time( {_UNIT})?|days|lenfol|survival|follow ?up"
    rf"|({_FOLLOWED}) ?{_UNIT}|{_UNIT} (of )?follow ?up"
    rf"|(time|{_UNIT}) to (death|event|(last )?follow ?up)"
)

# These only suggest it.
EVENT = re.compile(
    _word(rf"{_DEATH}|outcomes?|end ?point|event|incidence|cens|censor\w*|alive|mace")
    + "|"
    + _word(r"relapse|recurrence|progression|remission|respon(se|der)|readmi\w+")
    + r"|\w*dead|status|vital status|status at .*|fstat|(first ?)?(chd|cvd)"
    + f"|{_IS_OUTCOME.pattern}"
)
FOLLOW_UP = re.compile(rf"time to .*|(.* )?(surviv|follow ?up).*|{_IS_FOLLOW_UP.pattern}")
ARM = re.compile(r"trt|treat|treatment|arms?|rx")
SITE = re.compile(r"(study )?(site|cent(re|er)|hospital)( ?(id|no|code|name))?")
AGE = re.compile(r"age( .*)?")
_STAY = re.compile(_word("s?los|length of stay"))
_DIAGNOSIS = re.compile(_word("diagnosis|dx|truth") + "|(true )?(label|class|cluster)|target")
KNOWN_LATER = (EVENT, FOLLOW_UP, _STAY)
NO_FEATURE = (*KNOWN_LATER, ARM, _DIAGNOSIS)


def outcome_reason(name: str) -> str | None:
    """Why a column is no feature, if its whole name is an outcome or a follow-up time.

    Examples
    --------
    >>> outcome_reason("death_30d"), outcome_reason("gcs_motor_response")
    ('named as an outcome', None)
    """
    words = name_words(name)
    if _IS_OUTCOME.fullmatch(words):
        return NAMED_AS_OUTCOME
    return NAMED_AS_FOLLOW_UP if _IS_FOLLOW_UP.fullmatch(words) else None


def called(labels: Mapping[str, str], *patterns: re.Pattern[str]) -> list[str]:
    """The columns whose name or label fits one of the patterns.

    Examples
    --------
    >>> called({"Diagnosis": "", "v2": "Died in hospital", "heart_rate": ""}, *NO_FEATURE)
    ['Diagnosis', 'v2']
    """
    return [
        name
        for name, label in labels.items()
        if any(p.fullmatch(name_words(text)) for text in (name, label) if text for p in patterns)
    ]
