"""The methods known by name. A new method needs one line here."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from subphenotype.cluster.hdbscan import HDBSCAN
from subphenotype.cluster.kmeans import KMeans
from subphenotype.cluster.pam import PAM
from subphenotype.core.errors import InputError, listing, suggestion
from subphenotype.core.method import Method
from subphenotype.mixture.gaussian_mixture import GaussianMixture
from subphenotype.mixture.latent_classes import LatentClasses
from subphenotype.mixture.mixed_mixture import MixedMixture
from subphenotype.transforms.distances import Gower
from subphenotype.transforms.pipeline import Pipeline
from subphenotype.transforms.reduce import FAMD, MCA, PCA
from subphenotype.transforms.scaling import Standardize
from subphenotype.transforms.som import SOM

METHODS = {
    "kmeans": Pipeline([Standardize()], KMeans()),
    "pca-kmeans": Pipeline([Standardize(), PCA()], KMeans()),
    "famd-kmeans": Pipeline([FAMD()], KMeans()),
    "gmm": Pipeline([Standardize()], GaussianMixture()),
    "pca-gmm": Pipeline([Standardize(), PCA()], GaussianMixture()),
    "mca-gmm": Pipeline([MCA()], GaussianMixture()),
    # A few dozen nodes cannot carry a full covariance, yet one that is nearly flat wins on BIC.
    "som-gmm": Pipeline([Standardize(), SOM()], GaussianMixture(covariance="EEI")),
    "lca": Pipeline([], LatentClasses()),
    "mixed-mixture": Pipeline([], MixedMixture()),
    "gower-pam": Pipeline([Gower()], PAM()),
    "hdbscan": Pipeline([Standardize()], HDBSCAN()),
    "som-hdbscan": Pipeline([Standardize(), SOM()], HDBSCAN(min_points=2)),
}


def method(name: str, **settings: Any) -> Pipeline:
    """A method by name, which prepares the data as its paper does.

    Examples
    --------
    >>> method("pca-kmeans", k=4, variance=0.9).settings["variance"]
    0.9
    """
    key = str(name).strip().casefold()
    if key == "auto":
        raise InputError('"auto" compares many methods, so it is not one. Use discover().')
    if key not in METHODS:
        raise InputError(
            f'There is no method "{name}".{suggestion(key, METHODS)} '
            f"The methods are auto, {listing(METHODS, most=len(METHODS))}."
        )
    pipeline = replace(METHODS[key], name=key)
    require_settings(pipeline, settings)
    return pipeline.with_settings(**settings)


def require_settings(pipeline: Method, names: Iterable[str]) -> None:
    """Raise for a setting that ``pipeline`` lacks, naming the methods that have it."""
    for name in names:
        try:
            pipeline.require_settings({name: None})
        except InputError as error:
            owners = [key for key, other in METHODS.items() if name in other.settings]
            advice = f' Methods with "{name}": {listing(owners)}.' if owners else ""
            raise InputError(f"{error}{advice}") from None
