"""How a search is run. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of a search for subgroups.

    Parameters
    ----------
    method : tuple of str
        Methods to compare, by name. "auto" prepares the data and tries those that suit it.
    k : tuple of int
        Numbers of clusters to try, such as 4 or 2:6 (inclusive). By default 2:8.
    set : dict
        Method settings, as NAME=VALUE. NAME=6,10,14 tries each value.
    missing : str
        Whether incomplete patients are used, or dropped and left unassigned.
    repeats : int, optional
        Subsamples for stability. By default 100, and fewer for a large cohort.
    null_draws : int
        Cohorts drawn from the null population for the structure test.
    checks : tuple of str
        Further checks: sensitivity, or all.
    seed : int
        Seed of every random step.
    jobs : int, optional
        Cores to use; by default all. The results do not depend on it.
    """

    method: tuple[str, ...] = ("auto",)
    k: tuple[int, ...] = ()
    set: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    missing: Literal["use", "drop"] = "use"
    repeats: int | None = None
    null_draws: int = 199
    checks: tuple[str, ...] = ()
    seed: int = 0
    jobs: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.method, str):
            object.__setattr__(self, "method", tuple(self.method.split(",")))
        object.__setattr__(self, "k", (self.k,) if isinstance(self.k, int) else tuple(self.k))
