"""Everything that a study depends on. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, field, fields
from os import fspath

from subphenotype.core.names import read_names
from subphenotype.core.roles import Roles
from subphenotype.workflows.options import Options


@dataclass(frozen=True, kw_only=True)
class Settings(Roles, Options):
    """A whole study: the fields of :class:`Roles` and :class:`Options`, and these.

    Each field is a command-line option and a key of the study file.

    Parameters
    ----------
    data : str
        File with a row per patient: CSV or TSV (also gzipped), Excel or Parquet.
    sheet : str, optional
        A workbook's sheet, by name or by position from 1.
    names : dict
        Names for the first solution's clusters, such as 1=Inflamed,2=Quiet.
    """

    data: str
    sheet: str | None = None
    names: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        Roles.__post_init__(self)
        Options.__post_init__(self)
        object.__setattr__(self, "data", fspath(self.data))
        object.__setattr__(self, "sheet", None if self.sheet is None else str(self.sheet))
        object.__setattr__(self, "names", read_names(self.names))

    @property
    def options(self) -> Options:
        """The search's settings alone."""
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    @property
    def files(self) -> dict[str, str]:
        """The files that the study reads, by option."""
        paths = {name: getattr(self, name) for name in FILE_OPTIONS}
        return {name: path for name, path in paths.items() if isinstance(path, str)}


FILE_OPTIONS = ("data", "codebook")
