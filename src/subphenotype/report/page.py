"""The report: one page that opens offline."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template, pass_context
from jinja2.runtime import Context

from subphenotype.clinical import replication
from subphenotype.clinical.confounding import reclustering
from subphenotype.clinical.signatures import calculator, signature
from subphenotype.core.privacy import Withheld, least_pooled, with_min_cell
from subphenotype.core.rule import SURE_PROBABILITY
from subphenotype.core.significance import p_text
from subphenotype.io.results_folder import private_folder
from subphenotype.report import (
    analysis_listings,
    clustall_listings,
    course_listings,
    follow_up_listings,
    key,
    listings,
    outcome_listings,
    validation_listings,
    wording,
)
from subphenotype.report.canvas import styled
from subphenotype.report.export import unprintable
from subphenotype.report.figures import Charts
from subphenotype.report.gate.study import Gate
from subphenotype.report.paper import MOST_ANSWERS, Paper, contents, headings
from subphenotype.report.sections import patient_charts, sections
from subphenotype.robustness import corroboration
from subphenotype.robustness.verdict import gaps
from subphenotype.transforms import impute
from subphenotype.transforms.chain import chain_of
from subphenotype.workflows.sample import FITTED_PATIENTS
from subphenotype.workflows.study import Study

# The most patients that these use; the page says so where a cohort has more.
_SAMPLES = {
    "gaps": gaps.MOST_PATIENTS,
    "analyses": reclustering.MOST_PATIENTS,
    "classifier": corroboration.MOST_PATIENTS,
    "calculator": calculator.MOST_PATIENTS,
    "signature": signature.MOST_PATIENTS,
    "neighbours": replication.NEIGHBOURING_PATIENTS,
    "fitted": FITTED_PATIENTS,
    "steps": impute.MOST_PATIENTS,
}
_LONGEST_TEXT = 1500  # characters; no one name or message may swell the page


@dataclass(frozen=True)
class Page:
    """The report's HTML, and its figures as SVG by name.

    ``patient_figures`` have a point per patient. They are not on the page, and not to be shared.
    The ``tables`` and both kinds of ``charts`` are what the page was made from, past the ``gate``.
    """

    html: str
    figures: dict[str, str]
    patient_figures: dict[str, str]
    tables: dict[str, pd.DataFrame] = field(compare=False)
    charts: Charts = field(compare=False)
    patient_charts: Charts = field(compare=False)
    gate: Gate = field(compare=False)


@styled()
def render(study: Study, exported: bool = False, part: str = "") -> Page:
    """Lay out a study for its reader. The same study always gives the same page.

    If its figures are to be ``exported``, the page names any letters that they will lack.
    A further cohort's page lies in its ``part`` of the study's folder.
    """
    with with_min_cell(study.options.min_cell):
        return _render(Gate(study), exported, part)


def _render(gate: Gate, exported: bool, part: str) -> Page:
    tables, study = gate.tables, gate.study
    first, atlas = study.first, study.patient_map
    names = key.Key.of(first.partition) if first else key.Key()
    parts, scatters = sections(study), patient_charts(study)
    charts = {name: chart for part in parts.values() for name, chart in part.items()}
    figures = {name: chart.svg(name) for name, chart in charts.items()}
    mappings = chain_of(first.model).mappings if first and first.model else ()
    html = template(study.source.page).render(
        study=study,
        gate=gate,
        first=first,
        records=study.cohort.trajectories,
        key=names,
        paper=Paper(),
        private=private_folder(part),
        charts=parts,
        svg=figures,
        tables=tables,
        lacking=unprintable(charts.values()) if exported else "",
        mapped=len(atlas.principal.labels) if atlas else 0,
        steps=[sentence for mapping in mappings for sentence in mapping.describe()],
    )
    drawn = {name: chart.svg(name) for name, chart in scatters.items()}
    return Page(html, figures, drawn, tables, charts, scatters, gate)


@cache
def template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("subphenotype.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_printed,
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
    templates.tests["withheld"] = lambda value: isinstance(value, Withheld)
    templates.globals |= {
        "listings": listings,
        "analysis_listings": analysis_listings,
        "clustall_listings": clustall_listings,
        "course_listings": course_listings,
        "outcome_listings": outcome_listings,
        "follow_up_listings": follow_up_listings,
        "validation_listings": validation_listings,
        "wording": wording,
        "p_text": p_text,
        "version": version("subphenotype"),
        "least_pooled": least_pooled,
        "SURE_PROBABILITY": SURE_PROBABILITY,
        "MOST_ANSWERS": MOST_ANSWERS,
        "SAMPLES": _SAMPLES,
    }
    return templates.get_template(name)


@pass_context
def _as_printed(context: Context, value: object) -> object:
    """Every sentence that a report prints passes the gate."""
    if type(value) is str and (gate := context.get("gate")):
        value = gate.text(value)
    long = type(value) is str and len(value) > _LONGEST_TEXT
    return f"{str(value)[:_LONGEST_TEXT]}…" if long else value
