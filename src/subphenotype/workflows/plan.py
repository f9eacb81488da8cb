"""What a search's options ask for, given a table, a matrix or trajectories."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller

from subphenotype.core.cohort import Cohort
from subphenotype.core.data import Data
from subphenotype.core.errors import InputError, listing, require
from subphenotype.core.method import Method
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.candidates import grid
from subphenotype.robustness.choice import Family
from subphenotype.robustness.consensus.method import OWN_SETTINGS, Consensus
from subphenotype.robustness.residualised import residualising
from subphenotype.transforms.pipeline import Pipeline
from subphenotype.workflows import auto
from subphenotype.workflows.methods import configured, method, methods_with
from subphenotype.workflows.options import CHECKS, DEFAULT_KS, Options

# The methods and the range of Bhavani and others (2023). The mixture tells k best, so it leads.
_BY_WARPING, _BY_LIKELIHOOD = ("dtw-hc", "dtw-pam"), ("gbtm",)
_TRAJECTORY_KS = range(2, 7)
_FOR_DISTANCES = ("gower-pam", "hierarchical")
_REPEATS = {3000: 50, 50_000: 20}  # by the most patients; 10 beyond
_USUAL_WIDTH = 500  # columns; a wider table counts as more patients


def suited(options: Options, cohort: Cohort) -> Options:
    """The options with the defaults that depend on the cohort filled in."""
    if cohort.trajectories is None:  # a consensus of trajectories keeps its own number of runs
        options = replace(options, repeats=repeats_for(cohort, options))
    if (
        isinstance(cohort.features, Pairwise) and options.checks == CHECKS
    ):  # "all" means all that apply
        options = replace(options, checks=tuple(c for c in CHECKS if c != "sensitivity"))
    return options


def repeats_for(cohort: Cohort, options: Options) -> int:
    """The number of subsamples for stability."""
    size = max(len(cohort), cohort.embedding.values.size // _USUAL_WIDTH)
    return options.repeats or next((r for most, r in _REPEATS.items() if size <= most), 10)


def planned_families(cohort: Cohort, options: Options) -> list[Family]:
    """Every family of candidates."""
    features = cohort.features
    if isinstance(features, Trajectories):
        return _in_form(_on_trajectories(features, options), features)
    named = _in_form(named_families(options), cohort.embedding)
    if isinstance(features, Pairwise):
        return _on_distances(named, features, options)
    return _on_features(named, cohort.embedding, options)


def named_families(options: Options, usual_ks: Sequence[int] = DEFAULT_KS) -> list[Family]:
    """A family for each method that was named; a setting goes to the methods that have it."""
    named = [method(m) if isinstance(m, str) else m for m in options.method if m != "auto"]
    if options.set and not named:
        raise _unnamed(next(iter(options.set)))
    asked = {
        **options.set,
        **({"k": options.k} if options.k and "auto" not in options.method else {}),
    }
    finishes = [{"consensus": value} for value in asked.pop("consensus", ())] or [{}]
    forms = [[configured(base, finish) for finish in finishes] for base in named]
    for name in asked:
        if not any(name in form.settings for each in forms for form in each):
            forms[0][0].require_settings([name])

    def candidates(base: Method, form: Method) -> tuple[Method, ...]:
        # A Method object already has its k; a name leaves it open.
        ks = options.k or (usual_ks if base not in options.method else ())
        values = {**options.set, **({"k": ks} if ks else {})}
        if options.repeats and (base not in options.method or not isinstance(base, Consensus)):
            values.setdefault("repeats", (options.repeats,))
        values.pop("consensus", None)
        return tuple(grid(form, {name: v for name, v in values.items() if name in form.settings}))

    return [
        Family(candidates(base, form))
        for base, each in zip(named, forms, strict=True)
        for form in each
    ]


def _unnamed(setting: str) -> InputError:
    owners = [f"--method {name}" for name in methods_with(setting)]
    remedy = f", or add one of {listing(owners, 20)}" if owners else ""
    if setting in OWN_SETTINGS:
        remedy = (
            ", or name any method: --method gower-pam takes any table or matrix, and "
            "--method dtw-pam takes trajectories"
        ) + ". Also give --set consensus=tree" * (setting != "consensus")
    return InputError(
        f"--set {setting} needs a method by name, since auto chooses its own settings. "
        f"Leave it out{remedy}."
    )


def _in_form(families: list[Family], data: Data) -> list[Family]:
    """Refuse a method for the other kind of data now, before any work."""
    for family in families:
        family.methods[0].require_form(data)
    return families


def _on_features(families: list[Family], table: Table, options: Options) -> list[Family]:
    if "auto" in options.method:
        families = auto.families(table, options.k or DEFAULT_KS) + families
    if options.missing == "drop":
        families = [f.each(methodcaller("with_settings", missing="drop")) for f in families]
    return [f.each(partial(residualising, names=options.residualize)) for f in families]


def _on_trajectories(cohort: Trajectories, options: Options) -> list[Family]:
    """Mixtures go by separation: a patient's readings are so alike that BIC falls with any k."""
    require(options.missing == "use", "For trajectories, use --min-complete, not --missing.")
    families = named_families(options, _TRAJECTORY_KS)
    if "auto" in options.method:
        names = _BY_LIKELIHOOD * bool((cohort.schema.weights == 1).all()) + _BY_WARPING
        rest = tuple(name for name in names if name not in options.method)
        usual = replace(options, method=rest, set={}) if rest else None
        families = (named_families(usual, _TRAJECTORY_KS) if usual else []) + families
    return [replace(family, by_separation=True) for family in families]


def _on_distances(named: list[Family], pairs: Pairwise, options: Options) -> list[Family]:
    """The clusterers alone, since the user has done the comparing."""
    for name in options.set.keys() & {"distance", "scaling"}:
        raise InputError(f"These patients are already compared, so leave out --set {name}.")
    require(
        not ("sensitivity" in options.checks or options.residualize or options.missing == "drop"),
        "The sensitivity check, --residualize and --missing drop need features, not distances.",
    )
    families = named
    if "auto" in options.method:
        usual = named_families(replace(options, method=_FOR_DISTANCES, set={}))
        network = named_families(replace(options, method=("louvain",), set={}, k=()))
        usual += network * (pairs.ceiling is not None and not options.k)
        # All see the same distances, so they compete as one family.
        families = [Family(tuple(each for family in usual for each in family.methods)), *named]
    return [family.each(_bare) for family in families]


def _bare(base: Method) -> Method:
    if isinstance(base, Consensus):
        return base.around([_bare(each) for each in base.methods])
    if not isinstance(base, Pipeline):
        return base
    require(
        base.clusterer.needs.distances,
        f"{base.title} needs features. For a matrix, use gower-pam (which is then plain PAM), "
        "hierarchical, louvain or spectral.",
    )
    return replace(base, transforms=(), name=base.name.removeprefix("gower-"))
