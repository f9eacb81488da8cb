import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import subphenotype as sub
from subphenotype.model.partition import Partition
from subphenotype.report.page import render
from subphenotype.structure.density_gaps import Gaps

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AWKWARD = ["<script>alert(1)</script>", "$x_1$", "_hidden", "肌酐", 'a id="b" url(#c)', "bell\x07"]
QUICK = {"repeats": 4, "null_draws": 19, "jobs": 1}


def words(markup):
    return " ".join(re.sub(r"<style.*?</style>|<[^>]+>", " ", markup, flags=re.S).split())


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def first_screen(page):
    return words(page.html.partition("</header>")[0])


@pytest.fixture(scope="module")
def study():
    frame = sub.datasets.with_subgroups(n=240, p=6, separation=9).frame.set_axis(AWKWARD, axis=1)
    frame.iloc[:7, 1:] = np.nan
    frame.insert(0, "id", [f"patient-{at}" for at in range(240)])
    found = sub.discover(
        sub.Table(frame, id="id"), method="kmeans", k=(3, 4), checks=("sensitivity",), **QUICK
    )
    return replace(
        found.rename({1: "_Quiet $a$ <b>"}), warnings=("Mind the <gap>.", *found.warnings)
    )


@pytest.fixture(scope="module")
def page(study):
    return render(study)


def test_the_first_screen_gives_the_verdict_the_clusters_and_the_warnings(study, page):
    screen = first_screen(page)
    assert "Distinct subgroups" in screen
    assert "Mind the &lt;gap&gt;." in screen
    assert re.findall(r"\b7 (?:of 240 )?patients \w+ \w+", screen) == ["7 of 240 patients have no"]
    for size in study.solutions[0].model.sizes:
        assert f" {size} patients (" in screen


def test_without_evidence_the_clusters_are_called_slices_and_never_stable():
    frame = sub.datasets.without_subgroups("correlated", n=200, p=4).frame
    study = sub.discover(frame, method="kmeans", k=2, **QUICK)
    screen = first_screen(render(study))
    assert study.verdict == "none"
    assert "not types of patient" in screen
    assert not re.search(r"\bstable", screen, re.I)


def test_the_first_screen_gives_one_lead_and_says_when_the_site_explains_all():
    cohort = sub.datasets.with_subgroups(n=120, p=3, k=2, separation=10)
    table = sub.Table(cohort.frame.assign(centre=cohort.labels), site="centre")
    page = render(sub.discover(table, method="kmeans", k=2, **QUICK))
    screen = first_screen(page)
    assert len(set(re.findall(r"by [\d.]+ points", screen.partition("Do they matter")[0]))) == 1
    assert "p = " not in screen.partition("Do they matter")[0]
    assert "go with centre , and without it there is no evidence of subgroups" in screen
    assert "repeated with centre regressed out" in words(page.html)


def test_users_text_stays_text(page):
    assert "<script" not in page.html
    assert {"$x_1$", "_hidden", "肌酐", 'a id="b" url(#c)'} <= set(texts(page.figures["centres"]))
    for name in ("map", "stability", "silhouette"):
        assert "_Quiet $a$ <b>" in texts(page.figures[name])


def test_the_page_stands_alone_and_its_ids_are_unique(page):
    tags = " ".join(re.findall(r"<[^>]+>", page.html))
    ids = re.findall(r' id="([^"]+)"', tags)
    links = re.findall(r'(?:href="|src="|url\()([^")]+)', tags)
    assert len(ids) == len(set(ids))
    targets = {"calculator.html", "profile_table.html", *(f"#{id}" for id in ids)}
    assert {link for link in links if not link.startswith("data:")} <= targets
    assert all(svg in page.html and texts(svg) for svg in page.figures.values())


def test_only_the_patient_level_map_has_a_mark_per_patient(study, page):
    assert page.patient_figures["map"].count("<use") >= study.n_assigned
    assert max(svg.count("<use") for svg in page.figures.values()) < study.n_assigned / 2
    assert page.patient_figures["map"] not in page.html
    assert "patient-17" not in page.html


def test_the_page_ignores_the_users_style_and_leaves_it_alone(study, page):
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(mpl.rcParams)
        assert render(study) == page
        assert dict(mpl.rcParams) == before


def assert_undivided(page, sentence):
    assert sentence in first_screen(page)
    assert "Not measured" in first_screen(page)
    assert not re.search(r"\bnan\b", words(page.html), re.I)


def test_a_cohort_of_noise_has_a_report_without_nan():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    study = sub.discover(frame, method="hdbscan", set={"min_points": (40,)}, **QUICK)
    assert_undivided(render(study), "No cluster was found")


def test_a_single_cluster_has_a_report_without_nan(study):
    model = sub.method("gmm", k=1).fit(study.cohort.features)
    single = replace(
        study.solutions[0],
        model=model,
        partition=Partition.of(model),
        verdict="overlapping",
        gaps=Gaps((), ((1,),)),
        stability=sub.stability(model, study.cohort.features, repeats=2),
        profile=sub.profile(study.cohort, model.labels),
        assignment=model.assign(study.cohort.features),
        sensitivity=sub.sensitivity(model, study.cohort.features),
    )
    assert_undivided(render(replace(study, solutions=(single,))), "One cluster")


def test_many_clusters_and_features_are_cut_with_a_pointer_to_the_tables():
    frame = sub.datasets.with_subgroups(n=200, p=90).frame
    page = render(sub.discover(frame, method="kmeans", k=20, **QUICK))
    assert "The first 60 of 90 rows. All are in tables/profiles.csv" in words(page.html)
    assert "8 smaller clusters" in first_screen(page)
    assert len(page.html.encode()) < 1_000_000
