"""What the sections of a report hand to its frame: sentences, citations and their headings.

The sections are rendered first, so the first screen, the contents and the methods paragraph are
made of whatever is on the page. A section's template speaks through ``parts.say``.
"""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

# Three questions of the first screen; then the parts of the methods paragraph, in order.
PLACES = ("holds", "matters", "next", "cohort", "model", "methods")
MOST_ANSWERS = 4  # to one question
# Bytes. With the prose, which is short, they keep the page under 5 MB.
ROOM = {"figures": 3_200_000, "tables": 1_000_000}

# The sources of terms in sentences that the lower layers write.
_TERMS = {
    "Factor analysis of mixed data": "pages2004",
    "Multiple correspondence analysis": "greenacre2017",
    "Gower's distance": "gower1971",
    "self-organising map": "kohonen2013",
    "(ICL)": "biernacki2000",
    "lowest BIC": "schwarz1978",
}
_HEADING = re.compile(
    r'<p class="part">(.*?)</p>|<section id="([^"]+)"[^>]*>(?:(?!<section).)*?<h2>(.*?)</h2>', re.S
)


class Part(NamedTuple):
    """A part of the report, with the heading of each of its sections by id."""

    title: Markup
    sections: dict[str, Markup]


@dataclass
class Paper:
    """Gathers what is said and cited while one page is rendered."""

    said: dict[str, list[Markup]] = field(default_factory=lambda: {p: [] for p in PLACES})
    cited: set[str] = field(default_factory=set)
    room: dict[str, int] = field(default_factory=ROOM.copy)

    def say(self, place: str, markup: str) -> str:
        """Keep rendered sentences for one of ``PLACES``; nothing is shown where they are said."""
        if (text := Markup(" ".join(markup.split()))) and text not in self.said[place]:
            self.said[place].append(text)
        return ""

    def cite(self, *keys: str) -> str:
        """As in "(Cox, 1972; Efron, 1977)", for keys of ``references.toml``."""
        self.cited.update(keys)
        return f"({'; '.join(_citation(_library()[key]) for key in keys)})"

    def sourced(self, sentence: str) -> str:
        """The sentence, with a citation after each term that has a source."""
        for term in filter(sentence.__contains__, _TERMS):
            sentence = sentence.replace(term, f"{term} {self.cite(_TERMS[term])}", 1)
        return sentence.replace("(ICL) (", "(ICL; ")

    @property
    def references(self) -> list[str]:
        """The works cited so far, in alphabetical order."""
        return sorted((_library()[key] for key in self.cited), key=str.casefold)

    def fits(self, kind: str, markup: str) -> bool:
        """Take the room for a figure or a table, if that much is left."""
        size = len(markup.encode(errors="replace"))
        fits = size <= self.room[kind]
        self.room[kind] -= size * fits
        return fits


def contents(markup: str) -> list[Part]:
    """The parts of rendered HTML that have a section."""
    parts = [Part(Markup(), {})]
    for title, id, heading in _HEADING.findall(markup):
        if title:
            parts.append(Part(Markup(title), {}))
        else:
            parts[-1].sections[id] = Markup(re.sub(r"<[^>]+>", "", heading))
    return [part for part in parts if part.sections]


def headings(markup: str) -> dict[str, Markup]:
    """The heading of every section of rendered HTML, by id."""
    return {id: heading for part in contents(markup) for id, heading in part.sections.items()}


@cache
def _library() -> dict[str, str]:
    return tomllib.loads(files(__package__).joinpath("references.toml").read_text("utf-8"))


def _citation(reference: str) -> str:
    authors, _, rest = reference.partition(" (")
    names = [author.rpartition(" ")[0] for author in authors.split(", ")]
    return f"{' and '.join(names) if len(names) < 3 else f'{names[0]} et al.'}, {rest[:4]}"
