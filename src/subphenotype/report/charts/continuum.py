"""A continuum's loadings, each feature along each score, and the stability of the scores."""

import pandas as pd

from subphenotype.continuum.description import describe_scores, feature_curves, loadings
from subphenotype.model.base import Model
from subphenotype.report.canvas import Chart
from subphenotype.report.charts import forms
from subphenotype.resampling.scores import ScoreStability

MAX_FEATURES = 30
_SIGNS = {"probability": "=", "probability at least": "\N{GREATER-THAN OR EQUAL TO}"}


def continuum_charts(model: Model) -> dict[str, Chart]:
    """The loadings, then a figure for each score."""
    table, curves = loadings(model), feature_curves(model)
    charts = {"score_loadings": _loading_chart(table)}
    for row in describe_scores(model).itertuples():
        own, along = (each[each["dimension"] == row.dimension] for each in (table, curves))
        others = " The other scores are held at 0." if len(own) < len(table) else ""
        chart = _along_chart(own, along, row.dimension, f"{row.description}{others}")
        charts[f"along_score_{row.dimension}"] = chart
    return charts


def score_stability_charts(stability: ScoreStability) -> dict[str, Chart]:
    """A bar for each score."""
    chart = Chart(
        "Stability of the scores",
        "The mean correlation of each score with that of a model fitted to a subsample. A bar "
        "well short of 1 is a dimension that other patients may not give again.",
    )
    values = stability.summary.set_index("dimension")["correlation"].rename("Score {}".format)
    forms.bars(chart, values, "Correlation with refits").set_xlim(0, 1)
    return {"score_stability": chart}


def _loading_chart(table: pd.DataFrame) -> Chart:
    """The features are grouped by the score that they go with most."""
    keys = ["variable", "level"]
    strongest = table.sort_values("explained", ascending=False).drop_duplicates(keys)
    top = strongest.head(MAX_FEATURES).sort_values("dimension", kind="stable")
    wide = table.pivot(index=keys, columns="dimension", values="loading")
    wide = wide.loc[pd.MultiIndex.from_frame(top[keys])].rename(columns="Score {}".format)
    pairs = zip(top["title"], top["level"], strict=True)
    labels = [f"{title} = {level}" if level else title for title, level in pairs]
    chart = Chart(
        "Loadings of the scores",
        "The correlation of each feature with each score: red features rise with it and blue ones "
        "fall. Name a score by its darkest cells."
        + forms.selection(len(top), len(strongest), "rows that load most"),
    )
    forms.heat_map(chart, wide.set_axis(labels), 1.0, key=None)
    return chart


def _along_chart(own: pd.DataFrame, along: pd.DataFrame, dimension: int, meaning: str) -> Chart:
    variables = own.sort_values("explained", ascending=False)["variable"].unique()
    chart = Chart(
        f"Each feature along score {dimension}",
        f"{meaning} Each line is the typical value at that score, in the feature's own units, or "
        "the percentage with the answer that changes most. The strongest come first, and each "
        "measurement has its own scale. 95% of patients lie between -2 and 2."
        + forms.selection(min(len(variables), MAX_FEATURES), len(variables), "that load most"),
    )
    along = along[along["variable"].isin(variables[:MAX_FEATURES])]
    items = [_panel(along[along["variable"] == name]) for name in variables[:MAX_FEATURES]]
    for axes, curve in forms.small_panels(chart, items, 0.75, inset=0.32):
        is_share = curve["measure"].iloc[0] in _SIGNS
        estimates = curve["estimate"].to_numpy() * (100 if is_share else 1)
        axes.plot(curve["score"].to_numpy(), estimates, color=forms.NEUTRAL)
        axes.set(xlim=(-2.5, 2.5), xticks=[-2, 0, 2])
        if is_share:
            axes.set_ylim(0, 100)
    chart.x_label(f"Score {dimension}")
    return chart


def _panel(curves: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The title and the rows of a variable's level that changes most."""
    by_level = curves.groupby("level", sort=False)["estimate"]
    curve = curves[curves["level"] == (by_level.max() - by_level.min()).idxmax()]
    title, level, measure = curve.iloc[0][["title", "level", "measure"]]
    return (f"{title} {_SIGNS[measure]} {level} (%)" if measure in _SIGNS else title), curve
