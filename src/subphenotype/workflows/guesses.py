"""What a column is for, going by its name and its label. These guesses only draft a study."""

import re
from collections.abc import Mapping

from subphenotype.core.parsing.spelling import name_words


def _word(words: str) -> str:
    return rf"(.* )?({words})( .*)?"


_DEATH = (
    "deaths?|died|deceased|mortality|tod|verstorben|muerte|[oó]bito|d[eé]c[eè]s|morte|overleden"
)
EVENT = re.compile(
    _word(rf"{_DEATH}|outcomes?|end ?point|event|incidence|cens|censor\w*|alive|mace")
    + "|"
    + _word(r"relapse|recurrence|progression|remission|respon(se|der)|readmi\w+")
    + r"|\w*dead|status|vital status|status at .*|fstat|(first ?)?(chd|cvd)"
)
FOLLOW_UP = re.compile(r"(d |fu |fu)?time|days|lenfol|time to .*|(.* )?(surviv|follow ?up).*")
ARM = re.compile(r"trt|treat|treatment|arms?|rx")
SITE = re.compile(r"(study )?(site|cent(re|er)|hospital)( ?(id|no|code|name))?")
AGE = re.compile(r"age( .*)?")
_STAY = re.compile(_word("s?los|length of stay"))
_DIAGNOSIS = re.compile(_word("diagnosis|dx|truth") + "|(true )?(label|class|cluster)|target")
NO_FEATURE = (EVENT, FOLLOW_UP, ARM, _STAY, _DIAGNOSIS)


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
        if any(p.fullmatch(name_words(text)) for p in patterns for text in (name, label))
    ]
