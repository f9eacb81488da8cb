"""The columns that count patients, in every table of a results folder.

A new table needs a line here. Until it has one, :class:`Undeclared` withholds more than it must.
"""

from subphenotype.report.gate.rules import (
    Cells,
    Count,
    Flow,
    LevelShares,
    Never,
    Rates,
    Rule,
    Shares,
    Smallest,
)

_N = Count("n")
_FIT = (Shares(("good", "uncertain", "poor", "novel")), Shares(("outside",)))
_ESTIMATE = ("estimate", "lower", "upper")
_CONFUSION = (Cells("n", (("cluster",), ("predicted",))),)
_STEP = ("variable", "level", "start")
_MOVES = (
    Cells("n", ((*_STEP, "from"), (*_STEP, "to"), ("variable", "start", "from", "to")), ("share",)),
)
_RATE = ("outcome", "cause", "time")

# Made from a profile that has already passed the gate.
PROFILES = ("profiles", "profile_table", "confounder_profiles", "characteristics")

_WITHOUT_COUNTS = (
    *("balance", "calculator", "comparison", "consensus_cdf", "covariate_effects"),
    *("davies_bouldin", "fitted_curves", "importance", "imputation_chains", "imputation_values"),
    *("plain_comparison", "sensitivity", "signature", "signature_means", "similarities"),
    *("solutions", "squared_error_tests", "stability", "stability_runs", "structure"),
    *("variable_groups", "variables", *PROFILES),
)

DECLARED: dict[str, tuple[Rule, ...]] = {
    **dict.fromkeys(_WITHOUT_COUNTS, ()),
    "added_value": (_N,),
    "agreement": (_N,),
    "calculator_clusters": (_N, Shares(("agreement",))),
    "calculator_sizes": (Count("n", ("agreement", "largest_share")),),
    "candidates": (Smallest("smallest", ("balance",)), Smallest("smallest_share", share=True)),
    "classification": (Shares(("assigned_share",)), Shares(("fitted_share",))),
    "clusters": (Count("n", ("share",)), *_FIT),
    "columns": (Count("missing"),),
    "confounder_levels": (
        Cells("n", (("variable", "level"), ("variable", "cluster")), ("share",)),
    ),
    "confounder_prediction": (_N,),
    "confusion": _CONFUSION,
    "consensus": (Smallest("smallest"),),
    "consensus_clusters": (Cells("n", (("k",),), ("consensus",)),),
    "corroboration": (_N,),
    "crossings": (Cells("n", (("other", "matched"), ("other", "other_matched"))),),
    "drift": (
        *(LevelShares(), LevelShares("training_")),
        *(Count("n", ("missing",)), Count("training_n", ("training_missing",))),
    ),
    "early_assignment": (_N,),
    "effects": (_N,),
    "fit": (Count("n_assigned"), *_FIT),
    "flow": (Flow(),),
    "follow_up": (Cells("n", (("unit",),)),),
    "gaps": (Count("valley"), Count("peak")),
    "imputation": (Count("n_missing", ("share_missing",)),),
    "incidence": (_N, Cells("count", of="n"), Count("at_risk")),
    "matched_clusters": (_N,),
    "matching": (_N, Count("n_matched"), Count("sets")),
    "outcome_comparison": (Rates(),),
    "outcome_patients": (Cells("n", (("outcome", "cause"),)), _N),
    "outcome_rates": (_N, Cells("count", (("outcome", "cluster", "corrected"),), _ESTIMATE, "n")),
    "outside": (Count("below"), Count("above"), Never(("low", "high"))),
    "plain_methods": (Smallest("smallest_share", share=True),),
    "profile_comparison": (LevelShares(), LevelShares("training_"), _N, Count("training_n")),
    "prognosis": (_N, Cells("events", of="n")),
    "prognosis_effects": (_N,),
    "reclustering": (_N,),
    "replication": (Cells("n", (("cohort",),)), _N),
    "residualized": (_N,),
    "resolution": (Cells("n", (("gamma", "cluster"), ("gamma", "next_cluster"))),),
    "shares": (Count("n", ("share", "training_share")), *_FIT),
    "subjects": (Count("subjects", ("mean_share", "q1", "median", "q3")),),
    "tests": (_N,),
    "trajectories": (_N,),
    "transfer": (_N, Count("errors"), Count("n_incomplete", ("accuracy_incomplete",))),
    "transfer_confusion": _CONFUSION,
    "transfer_neighbours": (_N, Count("errors")),
    "transitions": _MOVES,
    "transitions_by_time": _MOVES,
    "treatment_arms": (
        Cells("n", ((*_RATE, "cluster"),)),
        Cells("count", ((*_RATE, "cluster"), (*_RATE, "arm")), _ESTIMATE, "n"),
        Count("at_risk"),
    ),
}
