"""How a search is run. ``--help`` loads this, so it imports no NumPy."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from subphenotype.core.errors import InputError, listing, require, suggestion
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.roles import as_texts
from subphenotype.core.significance import DRAWS, LEAST_DRAWS
from subphenotype.core.timing import number
from subphenotype.core.visiting import VISITING, Visiting

if TYPE_CHECKING:
    from subphenotype.core.method import Method

CHECKS = ("corroborate", "sensitivity", "candidates", "signature")
# The options that need no search.
EVALUATE: tuple[str, ...] = ("method", "residualize", "match", "repeats", "null_draws", "checks")
EVALUATE += ("seed", "jobs", "min_cell")
COMPARING = ("reference", "horizons", "landmark")
EVALUATE += COMPARING
VALIDATE = tuple(name for name in EVALUATE if name not in ("method", "residualize", "repeats"))
VALIDATE += VISITING
EVALUATE += ("signature_exclude",)
FORMATS = ("pdf", "png")
MOST_K = 100
MOST_HORIZONS = 50
MOST_REPEATS = 10_000
MOST_CANDIDATES = 2_000
MOST_DRAWS = 20_000
MOST_JOBS = 1_024
MAX_MIN_CELL = 1_000
LARGEST_SEED = 2**63 - 1  # the largest whole number that TOML holds

DEFAULT_KS = range(2, 9)
_WHOLE = re.compile(r"\s*[-+]?\d{1,30}\s*")
_BEFORE_A_SETTING = re.compile(r",(?=[^,=]+=)")
# Lower-case "none" stays text, since it is a value of its own, as in scaling=none.
_WORDS = {"true": True, "True": True, "false": False, "False": False, "None": None, "null": None}


@dataclass(frozen=True, kw_only=True)
class Options(Visiting):
    """The settings of a search for subgroups.

    Each may be given as on the command line. From Python, ``method`` also takes :class:`Method`
    objects, ``k`` a range or list, and ``set`` a dict.

    Parameters
    ----------
    method : tuple of str
        Methods to compare, by name. The default, auto, tries those that suit the data.
    k : tuple of int
        Numbers of clusters to try, such as 4, 2:6 (inclusive) or 2,4. By default 2:8, or 2:6 for
        trajectories and clustall.
    set : dict
        Method settings, as NAME=VALUE. NAME=6,10,14 tries each value. Any method but auto
        takes consensus=tree or consensus=network.
    missing : str
        Whether to use incomplete patients (the default), or drop them and leave them unassigned.
    residualize : tuple of str
        Columns, such as site or age, to regress out of the measurements first. They are then no
        features, and the model needs them of new patients.
    match : tuple of str
        Columns on which to match the clusters by propensity, to see how much of them survives.
    imputations : int, optional
        Impute missing values this many times, cluster each completed table, and pool by consensus.
        By default they are not, but clustall makes 100.
    repeats : int, optional
        Subsamples for stability, and runs of a consensus. By default 50, and fewer in a large
        cohort; 100 for the DTW methods, and 1,000 bootstraps for clustall.
    null_draws : int
        Cohorts drawn from the null population for the structure test. By default 199.
    checks : tuple of str
        Further checks, or all: corroborate cross-validates a classifier of the clusters;
        sensitivity leaves out each feature in turn; candidates gives every
        candidate its stability, and its likelihood-ratio test or excess over the null; signature
        finds the few variables that predict the groups, and a model that transfers them.
    signature_exclude : tuple of str
        Features that neither the signature nor the calculator may use, such as costly tests.
    reference : str, optional
        The cluster that the others' outcomes are compared with. By default the largest.
    horizons : tuple of float
        Times at which to give incidence, such as 90,365, in the unit of --survival. By default
        a few round times.
    landmark : float, optional
        When the clusters became known, in the unit of --survival. Earlier events and exits are
        left out. By default the end of the trajectories' window, or else 0.
    min_cell : int
        Outside patient-level/, counts of fewer patients than this are withheld, with the text
        that so few have and the parameters of a cluster so small. By default 5.
    seed : int
        Seed of every random step. By default 0.
    jobs : int, optional
        Cores to use; by default all. The results do not depend on it.

    Examples
    --------
    >>> options = Options(k="2:4", set="covariance=EEI,VVI,starts=5")
    >>> options.k, options.set
    ((2, 3, 4), {'covariance': ('EEI', 'VVI'), 'starts': (5,)})
    """

    method: "tuple[str | Method, ...]" = ("auto",)
    k: tuple[int, ...] = ()
    set: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    missing: Literal["use", "drop"] = "use"
    residualize: tuple[str, ...] = ()
    match: tuple[str, ...] = ()
    imputations: int | None = None
    repeats: int | None = None
    null_draws: int = DRAWS
    checks: tuple[str, ...] = ()
    signature_exclude: tuple[str, ...] = ()
    reference: str | None = None
    horizons: tuple[float, ...] = ()
    landmark: float | None = None
    min_cell: int = LEAST_POOLED
    seed: int = 0
    jobs: int | None = None

    def __post_init__(self) -> None:
        Visiting.__post_init__(self)
        read = {
            "method": _methods(self.method),
            "k": _ks(self.k),
            "set": _grid(self.set),
            "missing": _choice("--missing", self.missing, ("use", "drop")),
            "residualize": as_texts(self.residualize),
            "match": as_texts(self.match),
            "signature_exclude": as_texts(self.signature_exclude),
            "reference": None if self.reference is None else str(self.reference),
            "horizons": _times("--horizons", self.horizons),
            "landmark": None if self.landmark is None else _time("--landmark", self.landmark),
            "null_draws": _whole("--null-draws", self.null_draws, LEAST_DRAWS, MOST_DRAWS),
            "checks": () if self.checks is None else _checks(self.checks),
            "min_cell": _whole("--min-cell", self.min_cell, 1, MAX_MIN_CELL),
            "seed": _whole("--seed", self.seed, 0, LARGEST_SEED),
            "jobs": None
            if self.jobs in (None, -1, "-1")
            else _whole("--jobs", self.jobs, 1, MOST_JOBS),
        }
        if self.imputations is not None:
            read["imputations"] = _whole("--imputations", self.imputations, 2, MOST_REPEATS)
            require(
                read["missing"] == "use",
                "--imputations fills the gaps of the patients that --missing drop leaves out. "
                "Keep one of the two.",
            )
        if self.repeats is not None:
            read["repeats"] = _whole("--repeats", self.repeats, 1, MOST_REPEATS)
        for name, value in read.items():
            object.__setattr__(self, name, value)
        size = math.prod(map(len, [self.method, self.k or DEFAULT_KS, *self.set.values()]))
        require(
            size <= MOST_CANDIDATES,
            f"--method, --k and --set make {size:,} candidates; the limit is "
            f"{MOST_CANDIDATES:,}. Try fewer values.",
        )


def _items(value: Any) -> list[Any]:
    """The items of a list, of comma-separated text, or of a single value."""
    if isinstance(value, str):
        return [piece.strip() for piece in value.split(",") if piece.strip()]
    if not isinstance(value, Iterable) or isinstance(value, Mapping):
        return [value]
    return [item for each in islice(value, MOST_CANDIDATES + 1) for item in _items(each)]


def _whole(option: str, value: Any, least: int, most: int) -> int:
    is_whole = isinstance(value, Integral | str) and _WHOLE.fullmatch(str(value))
    require(
        is_whole and least <= int(value) <= most,
        f"{option} takes a whole number from {least} to {most:,}, not {value!r}.",
    )
    return int(value)


def _time(option: str, value: Any) -> float:
    require(number(option, value) >= 0, f"{option} takes a time of 0 or more, not {value!r}.")
    return float(value)


def _times(option: str, value: Any) -> tuple[float, ...]:
    times = sorted({_time(option, text) for text in as_texts(value)})
    require(len(times) <= MOST_HORIZONS, f"{option} takes at most {MOST_HORIZONS} times.")
    return tuple(times)


def _choice(option: str, value: object, choices: tuple[str, ...]) -> str:
    word = str(value).strip().casefold()
    require(
        word in choices,
        f'{option} takes one of {listing(choices)}, not "{value}".{suggestion(word, choices)}',
    )
    return word


def _methods(value: Any) -> "tuple[str | Method, ...]":
    methods: list[Any] = []
    for item in _items(value):
        require(
            isinstance(item, str) or _is_method(item),
            f"--method takes names such as kmeans (or Method objects, from Python), not {item!r}.",
        )
        method = item.casefold() if isinstance(item, str) else item
        methods += [method] * (method not in methods)
    require(methods, "--method needs a name, such as auto or kmeans.")
    return tuple(methods)


def _is_method(item: object) -> bool:
    """Judged by behaviour, since the class would bring in NumPy."""
    return hasattr(item, "learn") and hasattr(item, "fit") and not isinstance(item, type)


def _ks(value: Any) -> tuple[int, ...]:
    ks: set[int] = set()
    for item in [] if value is None else _items(value):
        ends = item.split(":", 1) if isinstance(item, str) else [item]
        try:
            low, high = (_whole("--k", ends[at], 1, MOST_K) for at in (0, -1))
        except InputError:
            raise InputError(
                f"--k takes numbers of clusters up to {MOST_K}, such as 4, 2:6 or 2,4; "
                f"not {item!r}."
            ) from None
        require(low <= high, f"--k {item} runs backwards. Write it as {high}:{low}.")
        ks.update(range(low, high + 1))
    require(
        ks != {1},
        "--k needs 2 or more, as in --k 2:6; or leave it out. Whatever k is tried, the verdict "
        "says whether one group is enough.",
    )
    return tuple(sorted(ks))


def _checks(value: Any) -> tuple[str, ...]:
    asked = {_choice("--checks", item, (*CHECKS, "all")) for item in _items(value)}
    return tuple(check for check in CHECKS if asked & {check, "all"})


def read_formats(value: Any) -> tuple[str, ...]:
    """The formats of figures that are asked for, beyond SVG."""
    asked = {_choice("--formats", item, ("svg", *FORMATS)) for item in _items(value or ())}
    return tuple(format for format in FORMATS if format in asked)


def _grid(value: Any) -> dict[str, tuple[Any, ...]]:
    grid: dict[str, tuple[Any, ...]] = {}
    for given, values in value.items() if isinstance(value, Mapping) else _pairs(value):
        name, items = str(given).strip().replace("-", "_"), _items(values)
        require(name and items, f'--set takes NAME=VALUE, such as starts=5, not "{given}".')
        require(
            name not in ("k", "missing", "imputations"),
            f"Give {name} with --{name}, not with --set.",
        )
        grid[name] = tuple(dict.fromkeys([*grid.get(name, ()), *map(_setting_value, items)]))
    return grid


def _pairs(value: Any) -> list[tuple[str, str]]:
    texts = value if isinstance(value, list | tuple) else [] if value is None else [value]
    pieces = [piece for text in texts for piece in _BEFORE_A_SETTING.split(str(text))]
    return [piece.partition("=")[::2] for piece in pieces]


def _setting_value(item: Any) -> int | float | str | None:
    if isinstance(item, str):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(item)
        return _WORDS.get(item, item)
    plain = item.item() if hasattr(item, "item") else item  # a NumPy scalar
    require(
        isinstance(plain, int | float | None),
        f"--set takes numbers, text, true, false or None as values, not {item!r}.",
    )
    return plain
