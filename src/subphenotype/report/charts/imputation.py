"""Whether the chains have settled, and how imputed values compare with observed ones."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from subphenotype.core.privacy import least_pooled
from subphenotype.data.schema import MEASURED
from subphenotype.preprocessing.imputation.imputations import QUANTILES, SETTLED, Imputations
from subphenotype.report.canvas import INK, MUTED, Chart
from subphenotype.report.charts import forms

_MAX_PANELS = 12
_MAX_TRACED = 6
_SHADES = {"observed": forms.NEUTRAL, "imputed": "#b3261e"}
_EXPECTED = (
    "They need not match: if sicker patients are measured less, their imputed values should "
    "differ. Look for differences that nothing known about the patients explains."
)


def imputation_charts(imputations: Imputations) -> dict[str, Chart]:
    """Of the columns with enough missing values to hide any one patient's."""
    columns = imputations.columns.query(f"n_missing >= {least_pooled()}")
    columns = columns.sort_values("n_missing", ascending=False, kind="stable")
    measured = columns["kind"].isin(MEASURED)
    shares = columns[~measured].merge(imputations.values, on="variable")
    charts = {}
    if measured.any():
        charts["imputed_values"] = _boxes(columns[measured], imputations.values)
    if len(shares):
        charts["imputed_levels"] = _shares(shares)
    if len(imputations.chains):
        charts["imputation_chains"] = _chains(columns, imputations.chains)
    return charts


def _boxes(columns: pd.DataFrame, values: pd.DataFrame) -> Chart:
    chart = Chart(
        "Observed and imputed measurements",
        f"Median, quartiles, and 10th to 90th percentile. {_EXPECTED}"
        + forms.selection(_MAX_PANELS, len(columns), "with most gaps"),
    )
    panels = [*columns[["title", "variable"]][:_MAX_PANELS].itertuples(index=False, name=None)]
    rows = [name.capitalize() for name in _SHADES]
    for axes, name in forms.small_panels(chart, panels, 0.42, left=0.85, ticks="x", rows=rows):
        own = values[values["variable"] == name].set_index("statistic")
        for row, (source, shade) in enumerate(_SHADES.items()):
            low, lower, median, upper, high = own.loc[[*QUANTILES], source]
            axes.plot([low, high], [row, row], color=shade, linewidth=1)
            axes.plot([lower, upper], [row, row], color=shade, linewidth=6, solid_capstyle="butt")
            axes.plot(median, row, "o", markersize=4.5, mfc="white", mec=shade)
        axes.set_ylim(1.5, -0.5)
    chart.advance(0.25)
    return chart


def _shares(table: pd.DataFrame) -> Chart:
    chart = Chart(
        "Observed and imputed categories",
        f"Each level's share of the observed values (bar) and of the imputed (dot). {_EXPECTED}"
        + forms.selection(forms.MAX_ROWS, len(table), "levels in the columns with most gaps"),
    )
    shown = table[: forms.MAX_ROWS]
    labels = shown["title"] + " = " + shown["statistic"]
    axes = forms.bars(chart, shown["observed"].set_axis(labels), "Share of the column", "#b8c1ca")
    axes.plot(shown["imputed"], range(len(shown)), "o", markersize=5, color=_SHADES["imputed"])
    axes.set_xlim(0, 1)
    return chart


def _chains(columns: pd.DataFrame, chains: pd.DataFrame) -> Chart:
    chart = Chart(
        "Whether the chains have settled",
        "The mean and SD of the imputed values after each iteration, a thin line per chain and a "
        "thick one for their average. Settled chains cross each other and show no trend; R-hat is "
        f"then under about {SETTLED}."
        + forms.selection(_MAX_TRACED, len(columns), "with the highest R-hat"),
    )
    worst = columns.sort_values("r_hat", ascending=False, kind="stable")[:_MAX_TRACED]
    panels = [
        (f"{row.title}: {title}", (row.variable, statistic))
        for row in worst.itertuples()
        for statistic, title in (
            ("mean", f"mean (R-hat {row.r_hat:.2f})" if np.isfinite(row.r_hat) else "mean"),
            ("sd", "SD"),
        )
    ]
    for axes, (name, statistic) in forms.small_panels(chart, panels, 0.65, across=2, inset=0.5):
        _trace(axes, chains[chains["variable"] == name], statistic)
    chart.x_label("Iteration")
    return chart


def _trace(axes: Axes, chains: pd.DataFrame, statistic: str) -> None:
    lines = chains.pivot(index="iteration", columns="chain", values=statistic)
    axes.plot(lines.index, lines.to_numpy(), color=MUTED, linewidth=0.5, alpha=0.5)
    axes.plot(lines.index, lines.mean(axis=1), color=INK)
    axes.locator_params("x", integer=True)
