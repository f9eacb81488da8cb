"""Everything that a study depends on. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, field, fields
from os import fspath
from typing import Literal

from subphenotype.core.errors import require
from subphenotype.core.names import read_names
from subphenotype.core.roles import Roles
from subphenotype.core.timing import NONE, Timing
from subphenotype.workflows.options import Options


@dataclass(frozen=True, kw_only=True)
class Settings(Roles, Timing, Options):
    """A whole study: the fields of :class:`Roles`, :class:`Timing` and :class:`Options`, and these.

    Each field is a command-line option and a key of the study file.

    Parameters
    ----------
    data : str
        File with a row per patient, or with --time their records: CSV or TSV (also gzipped), Excel,
        Parquet, .npy or .mat.
    sheet : str, optional
        A workbook's sheet, by name or by position from 1; or a .mat file's variable.
    transpose : bool, optional
        Whether the patients of a .npy or .mat file are its columns.
    matrix : str, optional
        DATA holds the distance, or the similarity, between each pair of patients.
    names : dict
        Names for the first solution's clusters, such as 1=Inflamed,2=Quiet.
    scheduler : str, optional
        Address of a Dask scheduler to run on. The patients' data travels to its workers.
    """

    data: str
    sheet: str | None = None
    transpose: bool | None = None
    matrix: Literal["distance", "similarity"] | None = None
    names: dict[int, str] = field(default_factory=dict)
    scheduler: str | None = None

    def __post_init__(self) -> None:
        Roles.__post_init__(self)
        Timing.__post_init__(self)
        Options.__post_init__(self)
        object.__setattr__(self, "data", fspath(self.data))
        object.__setattr__(self, "sheet", None if self.sheet is None else str(self.sheet))
        object.__setattr__(self, "names", read_names(self.names))
        require(
            isinstance(self.transpose, bool | None),
            f"transpose takes true or false, not {self.transpose!r}.",
        )
        require(
            self.matrix in (None, "distance", "similarity"),
            f"--matrix takes distance or similarity, not {self.matrix!r}.",
        )
        for name in self.timing:
            require(
                self.time and not self.transpose,
                f"--{name.replace('_', '-')} is for repeated measures, which need --time"
                f"{' and cannot be transposed' * bool(self.transpose)}.",
            )
        for name, value in {**self.keywords, **self.timing, "transpose": self.transpose}.items():
            require(
                not self.matrix or value in (None, ()),
                f"A matrix has no columns to choose, so leave out --{name.replace('_', '-')}. "
                "Its ids go in its first row or column.",
            )

    @property
    def options(self) -> Options:
        """The search's settings alone."""
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    @property
    def files(self) -> dict[str, str]:
        """The files that the study reads, by option."""
        paths = {name: getattr(self, name) for name in FILE_OPTIONS}
        return {name: path for name, path in paths.items() if names_a_file(name, path)}


FILE_OPTIONS = ("data", "codebook", "limits", "patients")


def names_a_file(option: str, value: object) -> bool:
    """Whether the value of one of these options is a path."""
    return isinstance(value, str) and (option, value.casefold()) != ("limits", NONE)
