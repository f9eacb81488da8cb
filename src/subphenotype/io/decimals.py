"""Whether a file's numbers have decimal points or decimal commas."""

import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.errors import InputError
from subphenotype.core.parsing.source import Raw
from subphenotype.core.parsing.spelling import DecimalMark

_SAMPLE_CELLS = 500_000
# In a comma-separated file, a few cells like "1,2" may be lists of answers.
_DECIMALS_AMONG_COMMAS = 10


def decimal_mark(columns: list[Raw], separator: str, name: str) -> DecimalMark:
    """The file's decimal mark, from the cells that can be read only one way."""
    most = _SAMPLE_CELLS // len(columns) + 1
    step = len(columns) * min(most, len(columns[0])) // _SAMPLE_CELLS + 1
    sample = pa.chunked_array(
        [column[:most].cast(pa.string()) for column in columns[::step]], pa.string()
    )
    cells = pc.unique(sample)
    either = pc.match_substring_regex(cells, r"^\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*$")
    clear = cells.filter(pc.invert(either))
    points, commas = (
        pc.sum(pc.match_substring_regex(clear, pattern), min_count=0).as_py()
        for pattern in (
            r"^\s*[-+]?(\d+(,\d{3})*)?\.\d+([eE][-+]?\d+)?\s*$",
            r"^\s*[-+]?(\d+([. \x{a0}\x{202f}]\d{3})*)?,\d+([eE][-+]?\d+)?\s*$",
        )
    )
    if commas > points and (separator != "," or commas >= _DECIMALS_AMONG_COMMAS):
        return ","
    if separator == ";" and not points:
        for cell in cells.filter(pc.and_(either, pc.match_substring(cells, ".")))[:1]:
            raise InputError(
                f'{name}: nothing shows whether the point in "{cell}" marks decimals or thousands. '
                "Save it without thousands separators, as a workbook or with commas between cells."
            )
    return "." if points or (separator == "," and not commas) else ""
