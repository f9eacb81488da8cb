"""What a codebook, or an SPSS, Stata or SAS file, says about a column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from subphenotype.data.parsing.spelling import fold, key, to_number
from subphenotype.data.schema import Kind

_NO_ANSWER = re.compile(
    r"unknown|unsure|refused|declined|no (answer|data|response)|(don'?t|do not) know|dk"
    r"|prefer not to (say|answer)|not (known|applicable|available|done|sure|asked|answered"
    r"|measured|assessed|recorded|reported|stated|tested)"
)


@dataclass(frozen=True)
class Declaration:
    """What is said about a column, as opposed to inferred from its cells.

    Attributes
    ----------
    codes : (code, label) pairs, with each code as :func:`key` spells it.
    ranked : whether the codes are said to have an order, should they be categories.
    dated : whether the file's own type or format makes the column a date or a time.
    is_index : whether the column is a level of a DataFrame's index.
    """

    label: str = ""
    kind: Kind | None = None
    codes: tuple[tuple[str, str], ...] = ()
    order: tuple[str, ...] = ()
    missing_codes: tuple[str, ...] = ()
    ranked: bool = False
    dated: bool = False
    is_index: bool = False

    def over(self, other: "Declaration") -> "Declaration":
        """This, with whatever only the ``other`` says. Missing codes add up."""
        said = {name: value for name, value in vars(self).items() if value}
        missing = tuple(dict.fromkeys(other.missing_codes + self.missing_codes))
        return replace(replace(other, **said), missing_codes=missing)

    def level(self, text: str) -> str:
        """The label that ``text`` stands for, as a label or else as a code, or else itself."""
        labels = dict(self.codes) | {key(label): label for _, label in self.codes}
        return labels.get(key(text), text)

    def synonyms(self, texts: Iterable[str]) -> tuple[str, ...]:
        """The codes of the labels among ``texts``, and the labels of the codes."""
        keys = set(map(key, texts))
        worded = [pair for pair in self.codes if to_number(pair[1]) is None]
        codes = (code for code, label in worded if key(label) in keys)
        return (*codes, *(label for code, label in worded if code in keys))

    @property
    def non_answers(self) -> tuple[str, ...]:
        """The codes labelled "Unknown", "Refused" and the like, which lie on no scale."""
        return tuple(code for code, label in self.codes if _NO_ANSWER.fullmatch(fold(label)))
