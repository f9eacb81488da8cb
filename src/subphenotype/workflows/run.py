"""A whole study from its settings."""

from subphenotype.core.errors import listing, require, suggestion
from subphenotype.core.table import Table
from subphenotype.io.readers import read_table
from subphenotype.robustness.verdict.structure import require_testable
from subphenotype.workflows.methods import METHODS, method, require_settings
from subphenotype.workflows.options import Options
from subphenotype.workflows.settings import Settings


def read_cohort(settings: Settings) -> Table:
    """The study's patients, once everything that can be refused without a search has been."""
    require_methods(settings)
    most = max(settings.k, default=None)
    for number in settings.names:
        require(
            most is None or number <= most,
            f"--names names cluster {number}, but --k allows at most {most} clusters.",
        )
    cohort = read_table(settings.data, settings.sheet, **settings.keywords)
    require_testable(cohort)
    return cohort


def require_methods(options: Options) -> None:
    """Refuse an unknown method, a setting that no chosen method has, and a value out of range."""
    named = [method(m) if isinstance(m, str) else m for m in options.method if m != "auto"]
    possible = [*named, *(METHODS.values() if "auto" in options.method else ())]
    known = sorted({name for each in possible for name in each.settings} - {"k", "missing"})
    for name, values in options.set.items():
        if name not in known and len(possible) == 1 and isinstance(options.method[0], str):
            require_settings(method(options.method[0]), [name])
        require(
            name in known,
            f'No chosen method has a setting "{name}".{suggestion(name, known)} '
            f"Their settings are {listing(known, most=len(known))}.",
        )
        for owner in (each for each in named if name in each.settings):
            for value in values:
                owner.with_settings(**{name: value})
