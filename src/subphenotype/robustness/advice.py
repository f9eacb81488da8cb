"""The advisory index of Dastgheyb's vignette, after Akogul and Erisoglu (2017)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from subphenotype.core.model import Model
from subphenotype.mixture.fitted import mixture_of
from subphenotype.robustness.candidates import Candidate

_ALWAYS = ("smallest", "balance", "reproducibility")
_GAUSSIAN = (*_ALWAYS, "bic", "icl", "entropy", "uncertainty_max")
_LATENT_CLASSES = (*_ALWAYS, "aic", "bic", "entropy")
_MIXTURE_OF_NODES = ("aic", "bic", "entropy", "reproducibility")
# For other models, the first of these whose key is among their metrics.
_BY_METRIC = {
    "medoid_distance": ("silhouette", "medoid_distance"),
    "wss": ("silhouette", "calinski_harabasz", "wss"),
    "persistence": ("persistence", "membership", "noise"),
    "silhouette": ("silhouette",),
}
_LOWER_IS_BETTER = {"aic", "bic", "icl", "uncertainty_max", "wss", "medoid_distance", "noise"}

# These metrics have the units of whatever the clusterer was given. Candidates were given the
# same only if they differ in nothing but the settings that follow.
_IN_UNITS = {"aic", "bic", "icl", "wss", "medoid_distance", "persistence"}
_OF_THE_MODEL_ALONE = {"k", "covariance", "tails", "starts", "tolerance", "min_points", "epsilon"}
_OF_THE_MODEL_ALONE |= {"degree", "knots", "random_degree"}
_SAME = 1e-6  # metrics closer than this, relative to their size or to 1, are tied


def representation(candidate: Candidate) -> str:
    """A key shared by the candidates whose likelihoods, or sums of squares, can be compared."""
    own = {n: v for n, v in candidate.settings.items() if n not in _OF_THE_MODEL_ALONE}
    return f"{candidate.method.title} {own}"


def advisory_index(candidates: Sequence[Candidate]) -> pd.Series:
    """The mean of each candidate's scaled metrics; NaN without a model of two clusters or more.

    Metrics are min-max scaled, or standardised if every candidate is a mixture of a map's nodes.
    One that cannot tell candidates apart is left out, as is a reproducibility that some lack.
    """
    models = {at: c.model for at, c in enumerate(candidates) if c.model and c.model.k > 1}
    recipes = {at: _recipe(model) for at, model in models.items()}
    standardise = set(recipes.values()) == {_MIXTURE_OF_NODES}
    metrics = pd.DataFrame([candidates[at].metrics for at in models], index=list(models))
    if all(candidates[at].stability for at in models) and models:
        metrics["reproducibility"] = metrics["reproducibility"].fillna(0)  # every refit failed
    else:
        metrics = metrics.drop(columns="reproducibility", errors="ignore")
    keys = pd.Series({at: representation(candidates[at]) for at in models})
    scaled = pd.DataFrame(index=metrics.index)
    for name in metrics:
        values = metrics[name].where([name in recipe for recipe in recipes.values()])
        values = -values if name in _LOWER_IS_BETTER else values
        peers = values.groupby(keys if name in _IN_UNITS else np.zeros(len(values)))
        scaled[name] = peers.transform(_scaled, standardise)
    tied = 0.0 if standardise else 0.5
    return scaled.mean(axis=1).astype(float).fillna(tied).reindex(range(len(candidates)))


def _recipe(model: Model) -> tuple[str, ...]:
    if mixture := mixture_of(model):
        if model.rule.node_sizes is not None:
            return _MIXTURE_OF_NODES
        return _LATENT_CLASSES if mixture.is_categorical else _GAUSSIAN
    return _ALWAYS + next((own for key, own in _BY_METRIC.items() if key in model.metrics), ())


def _scaled(values: pd.Series, standardise: bool) -> pd.Series:
    spread = values.max() - values.min()
    if not spread > _SAME * max(values.abs().max(), 1):
        return values * np.nan
    if standardise:
        return (values - values.mean()) / values.std()
    return (values - values.min()) / spread
