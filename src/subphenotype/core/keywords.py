"""Shows a function's ``**keywords`` one by one, in its signature and in its docstring.

A ``TypedDict`` says which keywords a function takes and in what types, as editors read it. Their
defaults and descriptions come from the dataclasses that declare them.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from textwrap import dedent, fill, indent
from typing import Any, TypeVar, get_args, is_typeddict

_Target = TypeVar("_Target", bound=Callable[..., Any])

_WIDTH = 84
_PARAMETERS = re.compile(r"^Parameters\n-+\n(.*?)(?=\n\n\w[\w ]*\n---|\Z)", re.M | re.S)
_ENTRY = re.compile(r"^(\w+(?:, \w+)*).*((?:\n {4}.*)*)", re.M)


def explicit_keywords(*owners: type) -> Callable[[_Target], _Target]:
    """Spell out the ``**keywords: Unpack[...]`` of a function, or of a class's constructor.

    Parameters
    ----------
    *owners : dataclass
        Those that have the keywords as fields. A keyword that the docstring already describes
        keeps that description.
    """
    declared = {each.name: (owner, each) for owner in owners for each in fields(owner)}

    def decorate(target: _Target) -> _Target:
        function: Any = vars(target)["__init__"] if isinstance(target, type) else target
        signature = inspect.signature(function)
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=_default(declared[name][1]),
                annotation=annotation,
            )
            for name, annotation in keywords_of(function).items()
        ]
        *named, _ = signature.parameters.values()
        function.__signature__ = signature.replace(parameters=[*named, *added])
        text = inspect.cleandoc(target.__doc__ or "")
        if section := _PARAMETERS.search(text):  # python -OO leaves no docstrings
            known = _descriptions(text)
            entries = [
                _entry(each, *declared[each.name]) for each in added if each.name not in known
            ]
            target.__doc__ = "\n".join([text[: section.end()], *entries]) + text[section.end() :]
        return target

    return decorate


def keywords_of(function: Callable[..., Any]) -> dict[str, str]:
    """The type, as text, of each keyword in a function's ``**keywords: Unpack[...]``."""
    for annotation in inspect.get_annotations(function).values():
        for keywords in get_args(annotation):
            if is_typeddict(keywords):
                return {n: hint.__forward_arg__ for n, hint in keywords.__annotations__.items()}
    return {}


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _descriptions(docstring: str) -> dict[str, str]:
    """The text under each name in a numpydoc Parameters section."""
    section = _PARAMETERS.search(docstring)
    entries = _ENTRY.findall(section[1]) if section else []
    return {name: dedent(text).strip() for names, text in entries for name in names.split(", ")}


def _entry(parameter: inspect.Parameter, owner: type, field: Field[Any]) -> str:
    name, default = parameter.name, parameter.default
    if "option" in field.metadata:
        text = fill(field.metadata["option"].help, _WIDTH)
    else:
        text = _descriptions(inspect.getdoc(owner) or "").get(name, "")
    ending = "optional" if default in (None, (), {}) else f"default {default!r}"
    return (
        f"{name} : {parameter.annotation.removesuffix(' | None')}, {ending}\n{indent(text, '    ')}"
    )
