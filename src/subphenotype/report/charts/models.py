"""What a model learned. Each kind of fitted step or rule has its own figures."""

from functools import singledispatch

import numpy as np
import pandas as pd

from subphenotype.clinical import parameters
from subphenotype.cluster.density_rules import DenseRegions
from subphenotype.cluster.kmeans import Centres
from subphenotype.cluster.mean_trajectories import MeanTrajectories
from subphenotype.cluster.members import Members
from subphenotype.core.model import Model
from subphenotype.mixture.fitted import Mixture
from subphenotype.mixture.longitudinal.fitted import CurveMixture
from subphenotype.report.canvas import FAINT, INK, MUTED, Chart
from subphenotype.report.charts import forms
from subphenotype.report.charts.branches import dendrogram_charts
from subphenotype.report.charts.courses import curve_charts
from subphenotype.report.charts.som import som_charts
from subphenotype.report.key import Key, colour, shown
from subphenotype.transforms.chain import chain_of
from subphenotype.transforms.reduce import Projection
from subphenotype.transforms.som import NodeMap

_MOST_COMPONENTS = 8
_MOST_SCREE = 20
_MOST_ANSWERS = 24


def model_charts(model: Model) -> dict[str, Chart]:
    """The figures of each of the model's steps, in order."""
    chain = chain_of(model)
    steps = (*chain.mappings, chain.last)
    return {name: chart for step in steps for name, chart in step_charts(step, model).items()}


@singledispatch
def step_charts(step: object, model: Model) -> dict[str, Chart]:
    """The figures of one fitted mapping or rule. Most have none."""
    return {}


step_charts.register(NodeMap, som_charts)
step_charts.register(MeanTrajectories | CurveMixture, curve_charts)
step_charts.register(Members, dendrogram_charts)


@step_charts.register
def _projection(step: Projection, model: Model) -> dict[str, Chart]:
    kept, shares = len(step.output), 100 * step.eigenvalues / step.eigenvalues.sum()
    first = np.arange(min(len(shares), _MOST_SCREE))
    scree = Chart(
        "Variance along each component",
        f"{step.describe()[0]} Dark bars were kept, and the line is the running total. Look for "
        "the point where the bars level off: components beyond it are mostly noise.",
    )
    axes = scree.panel(0.6, forms.RIGHT - 0.6, 1.7)
    axes.bar(first + 1, shares[first], color=[forms.NEUTRAL if j < kept else FAINT for j in first])
    axes.plot(first + 1, shares.cumsum()[first], "o-", color=INK, markersize=3, clip_on=False)
    axes.set(ylim=(0, 100), xlim=(0.4, len(first) + 0.6))
    axes.locator_params("x", integer=True)
    scree.y_label("Share of variance (%)", 1.7)
    scree.advance(1.7)
    scree.x_label("Component")

    table = pd.DataFrame(step.loadings[:, :_MOST_COMPONENTS], step.names)
    strongest = np.argsort(-table.abs().max(axis=1).to_numpy(), kind="stable")[: forms.MOST_ROWS]
    top = table.iloc[strongest].rename(columns=lambda j: j + 1)
    top = top.iloc[np.argsort(top.abs().to_numpy().argmax(axis=1), kind="stable")]
    loadings = Chart(
        "What each component is made of",
        "Loadings, with a column per component: red variables rise with the component and blue "
        "ones fall. Name a component by its darkest cells."
        + forms.selection(len(top), len(table), "variables that load most")
        + forms.selection(top.shape[1], kept, "components that come first"),
    )
    forms.heat_map(loadings, top, float(top.abs().max(axis=None)), key=None)
    return {"scree": scree, "loadings": loadings}


@step_charts.register
def _centres(step: Centres, model: Model) -> dict[str, Chart]:
    return _centre_charts(model, "on the scale that was clustered")


@step_charts.register
def _mixture(step: Mixture, model: Model) -> dict[str, Chart]:
    return _centre_charts(model, "in SDs from the mean") | _item_charts(model)


@step_charts.register
def _dense_regions(step: DenseRegions, model: Model) -> dict[str, Chart]:
    if not step.k:
        return {}
    chart = Chart(
        "Persistence of each cluster",
        "How long a cluster survives as the density needed to stay in it rises. A cluster with a "
        "much shorter bar than the others may be a ripple in the density.",
    )
    persistence = pd.Series(step.persistence, model.numbers)
    forms.cluster_bars(chart, persistence, "Persistence", Key(model.titles))
    return {"persistence": chart}


def _centre_charts(model: Model, scale: str) -> dict[str, Chart]:
    table, key = parameters.centres(model), Key(model.titles)
    if table.empty:
        return {}
    top = forms.most_varied(table)
    which = forms.selection(len(top), len(table), "rows that differ most")
    heat = Chart(
        "The model's centres",
        f"Each cluster's centre, {scale}: red is high and blue is low. Look for the rows in which "
        f"one cluster stands alone.{which}",
    )
    forms.heat_map(heat, top, max(float(top.abs().max(axis=None)), 1.0), key)
    lines = Chart(
        "The centres as profiles",
        "A line per cluster. Lines of different shapes mean clusters that differ in kind; mirror "
        f"images or scaled copies of one shape mean grades of one thing, such as severity.{which}",
    )
    lines.key(key, shown(top.columns))
    axes = forms.rows_panel(lines, list(top.index), f"Centre, {scale}", step=0.19)
    axes.axvline(0, color=MUTED, linewidth=0.5)
    for cluster in shown(top.columns):
        axes.plot(top[cluster].to_numpy(), range(len(top)), "o-", color=colour(cluster), ms=3.5)
    return {"centres": heat, "centre_profiles": lines}


def _item_charts(model: Model) -> dict[str, Chart]:
    table = parameters.item_probabilities(model)
    if table.empty:
        return {}
    item = table.groupby(level="position")
    # Of two answers, the first says nothing that the second does not.
    table = table[((item.cumcount() > 0) | (item.cumcount(ascending=False) != 1)).to_numpy()]
    table = table.set_axis([f"{title} = {level}" for _, title, level in table.index])
    top = forms.most_varied(table, _MOST_ANSWERS)
    chart = Chart(
        "Probability of each answer",
        "The chance that a patient of each cluster has each value. Clear classes have "
        "probabilities near 0 or 1, which differ along a row."
        + forms.selection(len(top), len(table), "answers that differ most"),
    )
    forms.heat_map(chart, top, 1.0, Key(model.titles), signed=False)
    return {"item_probabilities": chart}
