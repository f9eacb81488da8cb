"""Pickling work for other machines without the columns of the patients' file that it never reads.

A table keeps its whole file, names and notes included. A task gets a stand-in for those columns;
if it reads one, it is sent that one and done again.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from io import BytesIO
from pickle import PickleBuffer
from typing import Any
from weakref import WeakValueDictionary

from subphenotype.core.parsing.source import Raw, Source

_MOST_ASKED = 16  # each costs a round trip, and a task that wants more is reading them all
_sources: WeakValueDictionary[int, Source] = WeakValueDictionary()


class WithheldError(Exception):
    """A task read the column that is its argument, which it was not sent."""


@dataclass(frozen=True, eq=False)
class _Columns(Mapping[str, Raw]):
    """A source's columns, ``None`` where withheld. Sent back in a value, it is the real ones."""

    source: int
    sent: dict[str, Raw]

    def __getitem__(self, name: str) -> Raw:
        if self.sent[name] is None:
            raise WithheldError(name)
        return self.sent[name]

    def __contains__(self, name: object) -> bool:
        return name in self.sent

    def __iter__(self) -> Iterator[str]:
        return iter(self.sent)

    def __len__(self) -> int:
        return len(self.sent)

    def __reduce__(self) -> tuple[Any, ...]:
        return _columns_of, (self.source,)


def pickled(work: object, asked: Collection[str], in_band: Callable[[PickleBuffer], bool]) -> bytes:
    """``work``, with only the ``asked`` columns of any file."""
    import cloudpickle

    class Withholding(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, Source) or len(asked) > _MOST_ASKED:
                return super().reducer_override(value)
            _sources[id(value)] = value
            sent = {name: raw if name in asked else None for name, raw in value.columns.items()}
            return _stand_in, (id(value), sent, vars(replace(value, columns={})))

    Withholding(stream := BytesIO(), protocol=5, buffer_callback=in_band).dump(work)
    return stream.getvalue()


def _stand_in(source: int, sent: dict[str, Raw], fields: dict[str, Any]) -> Source:
    fields["columns"] = _Columns(source, sent)
    return Source(**fields)


def _columns_of(source: int) -> dict[str, Raw]:
    return _sources[source].columns
