"""Everything that a study depends on. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import file_digest
from os import fspath
from os.path import expanduser, realpath
from pathlib import Path
from typing import Any, Literal

from subphenotype.core.errors import prefixed, require
from subphenotype.core.keywords import require_known
from subphenotype.core.names import read_names
from subphenotype.core.roles import Roles, as_texts
from subphenotype.core.timing import NONE, Timing
from subphenotype.workflows.cohorts import Cohorts, read_cohorts
from subphenotype.workflows.options import VALIDATE, Options, read_formats


@dataclass(frozen=True, kw_only=True)
class Settings(Roles, Timing, Options):
    """A whole study: the fields of :class:`Roles`, :class:`Timing` and :class:`Options`, and these.

    Each field is a command-line option and a key of the study file.

    Parameters
    ----------
    data : str
        File with a row per patient, or with --time their records: CSV or TSV (also gzipped), Excel,
        SPSS, Stata, SAS, Parquet, .npy or .mat.
    sheet : str, optional
        A workbook's sheet, by name or by position from 1; or a .mat file's variable.
    transpose : bool, optional
        Whether the patients of a .npy or .mat file are its columns.
    matrix : str, optional
        DATA holds the distance, or the similarity, between each pair of patients.
    imputed : str, optional
        File of imputations of DATA made elsewhere, stacked as mice, SPSS, Stata or SAS do.
    model : str, optional
        A model's .zip file, or a results folder for its first solution, to validate in the data.
    convert : tuple of str
        Puts a column of new patients in the model's unit: COL=/88.4, COL=x10, COL=F-to-C or
        COL=C-to-F. COL=none, or none for all, places them however unlike training the values are.
    validation : dict
        Files of other cohorts, in which to validate the first solution. In a study file each can
        have its own settings.
    trial : dict
        Trial cohorts, which only a study file can give: as for validation, with a treatment.
    names : dict
        Names for the first solution's clusters, such as 1=Inflamed,2=Quiet.
    formats : tuple of str
        Also write each figure as pdf, as png at 300 dpi, or both. SVG is always written.
    scheduler : str, optional
        Address of a Dask scheduler to run on. The patients' data travels to its workers.
    """

    data: str
    sheet: str | None = None
    transpose: bool | None = None
    matrix: Literal["distance", "similarity"] | None = None
    imputed: str | None = None
    model: str | None = None
    convert: tuple[str, ...] = ()
    validation: Cohorts = field(default_factory=dict)
    trial: Cohorts = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    formats: tuple[str, ...] = ()
    scheduler: str | None = None

    def __post_init__(self) -> None:
        Roles.__post_init__(self)
        Timing.__post_init__(self)
        Options.__post_init__(self)
        object.__setattr__(self, "data", fspath(self.data))
        object.__setattr__(self, "sheet", None if self.sheet is None else str(self.sheet))
        object.__setattr__(self, "names", read_names(self.names))
        object.__setattr__(self, "formats", read_formats(self.formats))
        object.__setattr__(self, "convert", as_texts(self.convert))
        require(
            self.model is not None or not self.convert,
            "convert is for patients whom a model places. Give it among a further cohort's own "
            "settings, or use visit_convert for visits.",
        )
        require(
            isinstance(self.transpose, bool | None),
            f"transpose takes true or false, not {self.transpose!r}.",
        )
        require(
            self.matrix in (None, "distance", "similarity"),
            f"--matrix takes distance or similarity, not {self.matrix!r}.",
        )
        if self.imputed is not None:
            object.__setattr__(self, "imputed", fspath(self.imputed))
            require(
                not self.labels and self.model is None and self.missing == "use",
                "--imputed is for discover, and not with --missing drop. Leave it out.",
            )
        if self.model is not None:
            object.__setattr__(self, "model", fspath(self.model))
            for name in FROM_THE_MODEL:
                require(
                    getattr(self, name) in (None, (), {}),
                    f"The model knows its columns and clusters, so leave out {name}.",
                )
        for name in self.timing if self.model is None else ():
            require(
                self.time and not self.transpose,
                f"--{name.replace('_', '-')} is for repeated measures, which need --time"
                f"{' and cannot be transposed' * bool(self.transpose)}.",
            )
        for name, value in {**self.keywords, **self.timing, "transpose": self.transpose}.items():
            require(
                not self.matrix or value in (None, ()) or name == "encoding",
                f"A matrix has no columns to choose, so leave out --{name.replace('_', '-')}. "
                "Its ids go in its first row or column.",
            )
        for kind in KINDS:
            object.__setattr__(self, kind, read_cohorts(kind, getattr(self, kind)))
        require(
            not self.cohorts or not (self.labels or self.matrix or self.model),
            "Other cohorts need a model of features, which a study with labels, a matrix or a "
            "model of its own does not fit. Use validate for each.",
        )

    @property
    def cohorts(self) -> "dict[str, Settings]":
        """By its folder, the settings that validate the study's model in each further cohort."""
        found = {}
        for kind in KINDS:
            for name, own in getattr(self, kind).items():
                with prefixed(f"In the cohort {kind}/{name}: "):
                    found[f"{kind}/{name}"] = settings = self._for_cohort(own)
                    require(
                        settings.treatment or kind != "trial",
                        'A trial needs its arms. Add a line such as treatment = "arm".',
                    )
        return found

    def reads_the_file_of(self, other: "Settings") -> bool:
        """Whether two cohorts come from the same table."""
        first, second = ((realpath(expanduser(s.data)), s.sheet) for s in (self, other))  # noqa: PTH111
        return first == second

    def _for_cohort(self, own: dict[str, Any]) -> "Settings":
        require_known(own, COHORT_KEYS)
        shared = [*_ALWAYS_SHARED, *_OF_THE_FILE * ("data" not in own)]
        shared += _OF_OUTCOMES * (not own.keys() & {"outcome", "survival"})
        keys = {name: value for name, value in vars(self).items() if name in shared}
        adjusted = as_texts(own.get("adjust", keys.get("adjust")))
        for kind in ("continuous", "categorical", "ordinal"):
            keys[kind] = [x for x in getattr(self, kind) if x.partition("=")[0] in adjusted]
        return Settings(**keys | own, model="")

    @property
    def options(self) -> Options:
        """The search's settings alone."""
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    @property
    def files(self) -> dict[str, str]:
        """The files that the study reads, by option; a further cohort's, by folder/option."""
        paths = {name: getattr(self, name) for name in FILE_OPTIONS}
        files = {name: path for name, path in paths.items() if names_a_file(name, path)}
        others = self.cohorts.items()
        return files | {f"{at}/{n}": path for at, own in others for n, path in own.files.items()}

    @cached_property
    def digests(self) -> dict[str, str | None]:
        """By its path, the :func:`digest` of each file as it was when first asked for."""
        return {path: digest(path) for path in set(self.files.values())}


KINDS = ("validation", "trial")
FROM_THE_MODEL = (
    *("labels", "features", "exclude", "weights", "names"),
    *(field.name for field in fields(Timing) if field.name != "patients"),
)
_OF_A_STUDY = {
    "matrix",
    "imputed",
    "model",
    "formats",
    "scheduler",
    *KINDS,
    *vars(Options()).keys() - VALIDATE,
}
COHORT_KEYS = tuple(
    f.name
    for f in fields(Settings)
    if f.name not in {*_OF_A_STUDY, *FROM_THE_MODEL, "jobs", "min_cell"}
)
# What a further cohort takes from the study unless it has its own: always; if it names no data;
# and if it names no outcome.
_ALWAYS_SHARED: tuple[str, ...] = (
    "missing_codes",
    "codebook",
    "encoding",
    "null_draws",
    "seed",
    "jobs",
    "formats",
)
_ALWAYS_SHARED += ("min_cell",)
_OF_THE_FILE = ("data", "sheet", "transpose", "patients")
_OF_OUTCOMES = ("outcome", "survival", "censored", "adjust", "horizons", "landmark")
FILE_OPTIONS = ("data", "model", "codebook", "limits", "patients", "imputed", "visits")


def digest(path: str | Path) -> str | None:
    """A file's SHA-256; ``None`` if it is absent, or a pipe that reading has emptied."""
    file = Path(path).expanduser()
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def names_a_file(option: str, value: object) -> bool:
    """Whether the value of one of these options is a path."""
    return isinstance(value, str) and value != "" and (option, value.casefold()) != ("limits", NONE)
