"""A codebook: a row per column, with its label, type, value labels and missing codes."""

import re
from dataclasses import dataclass
from typing import Any

from subphenotype.core.dispatch import upward
from subphenotype.core.errors import InputError, listing, require, suggestion
from subphenotype.core.parsing.cells import distinct_texts
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import fold, key, tidy
from subphenotype.core.schema import Kind

# None leaves the kind to be inferred: such types say how values are stored, not how they compare.
_TYPES: dict[str, Kind | None] = {
    **dict.fromkeys(["continuous", "double", "numeric", "number", "float"], Kind.CONTINUOUS),
    **dict.fromkeys(["categorical", "nominal", "factor", "binary", "logical"], Kind.NOMINAL),
    **dict.fromkeys(["ordinal", "ordered"], Kind.ORDINAL),
    "count": Kind.COUNT,
    **dict.fromkeys(["", "integer", "character", "string", "text", "date", "boolean"]),
}
_HEADERS = ("variable", "label", "type", "recode", "code", "missingcode", "levels")
_NO = frozenset({"no", "n", "0", "false"})


@dataclass(frozen=True)
class Declaration:
    """What is said about a column, as opposed to inferred from its cells."""

    label: str = ""
    kind: Kind | None = None
    codes: tuple[tuple[str, str], ...] = ()
    order: tuple[str, ...] = ()
    missing_codes: tuple[str, ...] = ()


def read_codebook(codebook: Any, data: Source) -> dict[str, Declaration]:
    """What a codebook (a file or a DataFrame) declares about the columns of ``data``."""
    if codebook is None:
        return {}
    if isinstance(codebook, str):
        codebook = upward("read")(codebook)
    book = Source.of(codebook, name="The codebook")
    book.require("Variable", "a codebook has a row per variable")
    fields = {re.sub(r"[\W_]|s$", "", fold(name)): name for name in book.columns}
    columns = [_texts(book, fields.get(header.removesuffix("s"))) for header in _HEADERS]
    declared = {}
    for row, (variable, *cells) in zip(book.rows, zip(*columns, strict=True), strict=True):
        if name := data.find(variable):
            place = f'{book.name}, row {row} ("{variable}")'
            require(name not in declared, f"{place}: the variable is listed twice. Keep one row.")
            declared[name] = _declaration(place, *cells)
    require(
        declared,
        f"{book.name} describes no column of {data.name}. "
        f"Its Variable column should hold names such as {listing(data.columns, 3)}.",
    )
    return declared


def _texts(book: Source, name: str | None) -> list[str]:
    if name is None:
        return [""] * len(book)
    texts, at = distinct_texts(book.columns[name])
    texts = ["" if text == "NA" else tidy(text.strip().replace("\n", ";")) for text in texts]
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
            f'{place}: cannot read "{item}". Give each code one label, as in "0=No; 1=Yes".',
        )
        labels[key(code)] = label
    return tuple(labels.items())


def _items(text: str, comma: str = ",") -> list[str]:
    """Split at semicolons or bars, or failing those at commas."""
    pieces = re.split("[;|]" if re.search("[;|]", text) else comma, text)
    return [piece.strip() for piece in pieces if piece.strip()]
