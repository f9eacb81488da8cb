"""Small counts in sentences, such as warnings and headlines."""

import re

from subphenotype.core.privacy import is_small, min_cell

_NUMBER = r"\d{1,3}(?:,\d{3})*"
_COUNTED = r"(?:patients?|rows?|subjects?|assignments?|visits?)\b"
# "3 patients", "3 of 812 rows (0.4%)", "(3 of 58)" and "3 poor", but not a limit: "fewer than 5".
_COUNT = re.compile(
    rf"(?<![\w.,<])(?<!than )(?<!least )(?P<count>{_NUMBER})"
    rf"(?P<rest>(?: of (?:the )?(?P<among>{_NUMBER}))?(?: {_COUNTED}|(?<=\d\d)(?(among)\)|(?!)))"
    r"| (?:uncertain|poor|novel)\b)"
    r"(?P<share> \([\d.<>]+%\))?"
)
_N = re.compile(rf"(?<=\bn = ){_NUMBER}(?![\d.])")


def without_small_counts(text: str, patients: int) -> str:
    """The text with ``<5`` for a small count, and without any count that falls so little short.

    Examples
    --------
    >>> without_small_counts("2 of 60 patients (3%) have no cluster.", 60)
    '<5 of 60 patients have no cluster.'
    >>> without_small_counts("The test used 59 patients.", 60)
    'The test used over 55 patients.'
    >>> without_small_counts("Few are alike (3 of 58), and 31 of 58 patients died.", 60)
    'Few are alike (<5 of over 55), and 31 of over 55 patients died.'
    """

    def words(number: str, among: str | None = None) -> str | None:
        count, whole = _read(number), _read(among) if among else patients
        if is_small(count):
            return f"<{min_cell()}"
        return f"over {whole - min_cell():,}" if is_small(whole - count) else None

    def reworded(found: re.Match[str]) -> str:
        count, among = found["count"], found["among"]
        instead, whole = words(count, among), among and words(among)
        if not (instead or whole):
            return found[0]
        return (instead or count) + (
            found["rest"].replace(among, whole) if whole else found["rest"]
        )

    return _N.sub(lambda found: words(found[0]) or found[0], _COUNT.sub(reworded, text))


def _read(number: str) -> int:
    return int(number.replace(",", ""))
