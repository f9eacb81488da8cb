"""The variables that predict the clusters, and how many of them it takes."""

from subphenotype.clinical.signatures.calculator import Calculator
from subphenotype.clinical.signatures.signature import Signature
from subphenotype.report.canvas import Chart
from subphenotype.report.charts.forms import bars, heat_map, selection
from subphenotype.report.key import Key

_MOST_TERMS = 40
_DARKEST = 2.0  # standard deviations


def signature_charts(found: Signature) -> dict[str, Chart]:
    """The signature's heat map."""
    if not found.variables:
        return {}
    # Two variables may have one title, so each term is also known by its order of entry.
    means = found.means.assign(order=found.means.groupby("cluster").cumcount())
    table = means.pivot(index=["order", "term"], columns="cluster", values="mean").droplevel(0)
    chart = Chart(
        "The signature of each cluster",
        "Each cluster's mean, in standard deviations from the cohort's, with skewed variables on a "
        "log scale. Variables are in the order that they were chosen. One that looks flat can "
        "still matter beside the others." + selection(_MOST_TERMS, len(table), "first terms"),
    )
    heat_map(chart, table.head(_MOST_TERMS), _DARKEST, Key.of(found.partition))
    return {"signature": chart}


def calculator_charts(found: Calculator) -> dict[str, Chart]:
    """The agreement at each size."""
    sizes = found.sizes
    chart = Chart(
        "Agreement as the calculator gains variables",
        "Each bar is a model with that variable and those above it, judged on held-out patients. "
        f"The calculator stops at {len(found.variables)}, since more would add little.",
    )
    labels = sizes["size"].astype(str) + ". " + sizes["title"]
    bars(chart, 100 * sizes["agreement"].set_axis(labels), "Agreement with the full model (%)")
    return {"calculator_sizes": chart}
