"""Commands that the user can paste into their own shell."""

import platform
import re
import shlex
from collections.abc import Sequence

_PLAIN = re.compile(r"--?[\w-]+|[\w.\\/:][\w.\\/:-]*")
# Between double quotes, PowerShell still reads $ and `, and cmd.exe still reads %NAME%.
_EXPANDED = re.compile(r'[$`"\u201c-\u201e]|%.*%')


def command_line(words: Sequence[str]) -> str:
    """The ``words`` quoted for a Unix shell or, on Windows, for cmd.exe and PowerShell alike.

    Where no quoting suits both of those, the command is PowerShell's and says so.
    """
    if platform.system() != "Windows":
        return shlex.join(words)
    if _EXPANDED.search(" ".join(words)):
        return " ".join(map(_for_powershell, words)) + "  # in PowerShell"
    return " ".join(map(_for_both, words))


def _for_both(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", word) + '"'  # \" would be a literal quote


def _for_powershell(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
