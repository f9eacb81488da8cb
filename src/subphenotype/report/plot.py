"""The target of ``.plot()``."""

from subphenotype.report.canvas import styled
from subphenotype.report.figures import Charts, charts
from subphenotype.report.sections import sections
from subphenotype.workflows.study import Study


class Figures(Charts):
    """Matplotlib figures by name. A notebook shows them all, with their captions."""

    def _repr_html_(self) -> str:
        return "".join(chart._repr_html_() for chart in self.values())


def plot(result: object) -> Figures:
    """The figures of a result or a model. None shows a single patient."""
    with styled():
        return Figures(charts(result))


@charts.register
def _study(study: Study) -> Charts:
    parts = sections(study).values()
    return {name: chart for part in parts for name, chart in part.items()}
