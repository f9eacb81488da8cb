"""The report: one page that opens offline."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.report import analysis_listings, course_listings, key, listings, wording
from subphenotype.report.canvas import styled
from subphenotype.report.figures import map_of, patient_charts, sections
from subphenotype.report.paper import MOST_ANSWERS, Paper, contents, headings
from subphenotype.transforms.pipeline import Chain
from subphenotype.workflows.evaluate import Evaluation
from subphenotype.workflows.study import Solution, Study

_LONGEST_TEXT = 1500  # characters; no one name or message may swell the page


@dataclass(frozen=True)
class Page:
    """The report's HTML, and its figures as SVG by name.

    ``patient_figures`` have a point per patient. They are not on the page, and not to be shared.
    """

    html: str
    figures: dict[str, str]
    patient_figures: dict[str, str]


def render(study: Study | Evaluation) -> Page:
    """Lay out a study for its reader. The same study always gives the same page."""
    first, atlas = study.solutions[0], map_of(study)
    names = key.Key.of(first.partition)
    with styled():
        parts = sections(study, atlas)
        scatters = patient_charts(study, atlas)
    figures = {name: chart.svg(name) for part in parts.values() for name, chart in part.items()}
    rule = first.model.rule if isinstance(first, Solution) else None
    mappings = rule.mappings if isinstance(rule, Chain) else ()
    html = _template("report.html" if rule else "evaluation.html").render(
        study=study,
        first=first,
        records=study.cohort.trajectories,
        key=names,
        paper=Paper(),
        charts=parts,
        svg=figures,
        tables=study.tables(),
        mapped=len(atlas.principal.labels) if atlas else 0,
        steps=[sentence for mapping in mappings for sentence in mapping.describe()],
    )
    return Page(html, figures, {name: chart.svg(name) for name, chart in scatters.items()})


@cache
def _template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("subphenotype.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shortened,
    )
    templates.filters |= {
        "number": wording.number,
        "percent": wording.percent,
        "stability_word": wording.stability_word,
        "recovery_word": wording.recovery_word,
        "colour": key.colour,
        "ink": key.ink,
        "shown": key.shown,
        "contents": contents,
        "headings": headings,
    }
    templates.tests["opening"] = str.startswith
    templates.globals |= {
        "listings": listings,
        "analysis_listings": analysis_listings,
        "course_listings": course_listings,
        "wording": wording,
        "version": version("subphenotype"),
        "LEAST_POOLED": LEAST_POOLED,
        "MOST_ANSWERS": MOST_ANSWERS,
    }
    return templates.get_template(name)


def _shortened(value: object) -> object:
    long = type(value) is str and len(value) > _LONGEST_TEXT
    return f"{str(value)[:_LONGEST_TEXT]}…" if long else value
