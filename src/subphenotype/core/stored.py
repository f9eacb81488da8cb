"""Frozen values that a model file can hold."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


class Shape:
    """The axes of an array field, as in ``centres: Annotated[FloatArray, Shape("k", "p")]``.

    Loading a model checks that axes of one name have one length throughout an object.
    """

    def __init__(self, *axes: str) -> None:
        self.axes = axes


@dataclass(frozen=True, eq=False)
class Stored:
    """A frozen dataclass whose fields are numbers, text, tuples, arrays or other such values.

    A model file can build no other kind of class. It names each by its ``file_key``, which is the
    name that the class was first saved under. A renamed class keeps its key:
    ``class NewName(Stored, file_key="OldName")``.
    """

    file_key: ClassVar[str] = "Stored"

    def __init_subclass__(cls, file_key: str | None = None) -> None:
        super().__init_subclass__()
        cls.file_key = file_key or cls.__name__

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.check()

    def check(self) -> None:
        """Raise an ``InputError`` for a setting or index that is out of range."""
