"""Codebooks and value labels: what is declared about each column."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from subphenotype.core.dispatch import upward
from subphenotype.core.errors import InputError, listing, quoted, require, suggestion
from subphenotype.data.parsing.cells import Cells, is_missing, labelled_texts
from subphenotype.data.parsing.declaration import Declaration
from subphenotype.data.parsing.inference import numeric_kind
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import fold, key, known_order, spell, tidy
from subphenotype.data.roles import Roles
from subphenotype.data.schema import ORDERED, Column, Kind

# None leaves the kind to be inferred: such types say how values are stored, not how they compare.
_TYPES: dict[str, Kind | None] = {
    **dict.fromkeys(["continuous", "double", "numeric", "number", "float"], Kind.CONTINUOUS),
    **dict.fromkeys(["categorical", "nominal", "factor", "binary", "logical"], Kind.NOMINAL),
    **dict.fromkeys(["ordinal", "ordered"], Kind.ORDINAL),
    "count": Kind.COUNT,
    **dict.fromkeys(["", "integer", "character", "string", "text", "date", "boolean"]),
}
_HEADERS = ("variable", "label", "type", "recode", "code", "missingcode", "levels")
_REDCAP_HEADERS = (
    "variablefieldname",
    "fieldlabel",
    "fieldtype",
    "choicescalculationsorsliderlabel",
)
_REDCAP_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}
_NO = frozenset({"no", "n", "0", "false"})

_SCALES = ORDERED - {Kind.BINARY}


def with_codebook(data: Source, roles: Roles, needed: bool = True) -> Source:
    """``data`` with what the codebook (a file or a DataFrame) declares, over its own declarations.

    If ``needed``, the codebook must describe some column.
    """
    codebook: Any = roles.codebook
    if codebook is None:
        return data
    if isinstance(codebook, str):
        codebook = upward("read")(codebook, purpose="codebook", encoding=roles.encoding)
    book = Source.of(codebook, name="The codebook")
    declared = {}
    for row, (variable, *cells) in zip(book.rows, _entries(book), strict=True):
        if name := data.find(variable):
            place = f'{book.name}, row {row} ("{variable}")'
            require(
                name not in declared, f"{place}: the variable is listed twice.", "Keep one row."
            )
            declared[name] = _declaration(place, *cells).over(data.declared(name))
    require(
        declared or not needed,
        f"{book.name} describes no column of {data.name}. "
        f"Its Variable column should hold names such as {listing(data.columns, 3)}.",
    )
    return replace(data, book=data.book | declared)


def _entries(book: Source) -> Iterator[tuple[str, ...]]:
    """Per row, the cells under ``_HEADERS``."""
    fields = {re.sub(r"[\W_]|s$", "", fold(name)): name for name in book.columns}
    if fields.keys() >= {*_REDCAP_HEADERS}:
        return map(_from_redcap, *(_texts(book, fields[header]) for header in _REDCAP_HEADERS))
    book.require("Variable", "a codebook has a row per variable")
    columns = (_texts(book, fields.get(header.removesuffix("s"))) for header in _HEADERS)
    return zip(*columns, strict=True)


def _from_redcap(variable: str, label: str, type_: str, choices: str) -> tuple[str, ...]:
    """A row of a REDCap data dictionary, whose choices read "1, Male | 2, Female"."""
    listed = choices if type_ in ("radio", "dropdown") else _REDCAP_CHOICES.get(type_, "")
    codes = "|".join(choice.replace(",", "=", 1) for choice in listed.split("|"))
    codes = codes.replace(";", ",") + "|"
    return variable, re.sub(r"</?[a-z][^>]*>", "", label), "", "", codes, "", ""


def _texts(book: Source, name: str | None) -> list[str]:
    if name is None:
        return [""] * len(book)
    texts, at = labelled_texts(book, name)
    texts = ["" if is_missing(text) else tidy(text.strip().replace("\n", ";")) for text in texts]
    return [texts[j] if j >= 0 else "" for j in at]


def _declaration(
    place: str, label: str, type_: str, recode: str, code: str, missing: str, levels: str
) -> Declaration:
    if fold(type_) not in _TYPES:
        raise InputError(
            f'{place}: unknown type "{type_}".{suggestion(type_, _TYPES)} '
            "Use continuous, count, categorical or ordinal, or leave it blank."
        )
    codes = () if fold(recode) in _NO else _value_labels(place, code)
    missing_codes = tuple(item.partition("=")[0].strip() for item in _items(missing))
    return Declaration(label, _TYPES[fold(type_)], codes, tuple(_items(levels)), missing_codes)


def _value_labels(place: str, text: str) -> tuple[tuple[str, str], ...]:
    labels: dict[str, str] = {}
    for item in _items(text, comma=r",(?=[^,=<>]+=)"):
        code, _, label = map(str.strip, item.partition("="))
        require(
            code and label and key(code) not in labels,
            f'{place}: cannot read "{item}".',
            'Give each code one label, as in "0=No; 1=Yes".',
        )
        labels[key(code)] = label
    return tuple(labels.items())


def _items(text: str, comma: str = ",") -> list[str]:
    """Split at semicolons or bars, or failing those at commas."""
    pieces = re.split("[;|]" if re.search("[;|]", text) else comma, text)
    return [piece.strip() for piece in pieces if piece.strip()]


def settled(source: Source, kinds: Mapping[str, Kind]) -> Source:
    """With the kind of each labelled column decided, unless ``kinds`` gives it.

    "Unknown" can be a category, but it is no step of a scale: there it becomes a missing code.
    """
    book, notes = dict(source.book), list(source.notes)
    for name, entry in source.book.items():
        if not entry.codes or name not in source.columns:
            continue
        missing = (
            *entry.missing_codes,
            *(code for code, label in entry.codes if is_missing(label)),
        )
        cells = Cells.read(source, name).as_codes(entry.codes).without(missing)
        answers = cells.without(entry.non_answers)
        unused = set(map(key, missing + entry.non_answers))
        labels = {code: label for code, label in entry.codes if code not in unused}
        kind = kinds.get(name) or entry.kind or _kind(name, answers, labels, entry.ranked)
        if kind in _SCALES and not entry.order:
            missing += entry.non_answers
            if answers.observed < cells.observed:
                read = quoted(map(entry.level, entry.non_answers))
                notes.append(f'In "{name}", {read} was read as missing.')
        book[name] = replace(entry, kind=kind, missing_codes=tuple(dict.fromkeys(missing)))
    return replace(source, book=book, notes=tuple(notes))


def _kind(name: str, cells: Cells, labels: dict[str, str], ranked: bool) -> Kind | None:
    """Labels on only a few of a column's numbers, such as a scale's ends, leave them numbers."""
    distinct, counts = cells.tally
    if len(distinct) > 1 and not cells.words:
        named = np.array([spell(number) in labels for number in distinct.tolist()])
        if named.sum() < (~named).sum() + 2 * (named[0] and named[-1] and not named.all()):
            kind = numeric_kind(name, distinct, counts)
            return kind if kind in _SCALES else None
    order = list(labels.values())
    on_scale = len(order) > 2 and (ranked or known_order(order) in (order, order[::-1]))
    return Kind.ORDINAL if on_scale else None


def as_coded(column: Column, own: Declaration) -> Column:
    """A model's ``column``, with the codes of a file that has its ``own`` labels.

    One file's 1 may be another's 2, so labels decide, unless the model knows only the codes.
    """
    if not own.codes:
        return column
    if not column.levels:
        missing = (*column.missing_codes, *own.non_answers)
        return replace(column, codes=column.codes + own.codes, missing_codes=missing)
    levels = {key(level): level for level in column.levels}
    by_label = sum(key(label) in levels for _, label in own.codes)
    if by_label < sum(code in levels for code, _ in own.codes):
        return column
    codes = {code: levels.get(key(label), levels.get(code, label)) for code, label in own.codes}
    return replace(column, codes=tuple((dict(column.codes) | codes).items()))
