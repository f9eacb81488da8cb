"""The candidates that a search's options ask for."""

from subphenotype.core.errors import require
from subphenotype.core.method import Method
from subphenotype.core.table import Table
from subphenotype.robustness.candidates import grid
from subphenotype.robustness.choice import Family
from subphenotype.workflows import auto
from subphenotype.workflows.methods import method, require_settings
from subphenotype.workflows.options import DEFAULT_KS, Options


def planned_families(table: Table, options: Options) -> list[Family]:
    """Every family of candidates."""
    families = named_families(options)
    if "auto" in options.method:
        families = auto.families(table, options.k or DEFAULT_KS) + families
    if options.missing == "drop":
        families = [
            Family(tuple(m.with_settings(missing="drop") for m in f.methods), f.by_separation)
            for f in families
        ]
    return families


def named_families(options: Options) -> list[Family]:
    """A family for each method that was named; a setting goes to the methods that have it."""
    named = [method(m) if isinstance(m, str) else m for m in options.method if m != "auto"]
    require(
        named or not options.set,
        "--set needs a method by name, as in --method gmm; auto chooses its own settings.",
    )
    asked = {
        **options.set,
        **({"k": options.k} if options.k and "auto" not in options.method else {}),
    }
    for name in asked:
        if not any(name in each.settings for each in named):
            require_settings(named[0], [name])

    def candidates(base: Method) -> tuple[Method, ...]:
        # A Method object already has its k; a name leaves it open.
        ks = options.k or (DEFAULT_KS if base not in options.method else ())
        values = {**options.set, **({"k": ks} if ks else {})}
        return tuple(grid(base, {name: v for name, v in values.items() if name in base.settings}))

    return [Family(candidates(base)) for base in named]
