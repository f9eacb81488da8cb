"""The report: one page that opens offline."""

from dataclasses import dataclass

from jinja2 import Environment, PackageLoader

from subphenotype.workflows.study import Study


@dataclass(frozen=True)
class Page:
    """The report's HTML, and its figures as SVG by name."""

    html: str
    figures: dict[str, str]
    patient_figures: dict[str, str]


def render(study: Study) -> Page:
    """Lay out a study for its reader."""
    templates = Environment(loader=PackageLoader("subphenotype.report"), autoescape=True)
    return Page(templates.get_template("report.html").render(study=study), {}, {})
