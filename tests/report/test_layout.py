"""The page in a browser, at the extremes of what a study can be."""

import numpy as np
import pytest

import subphenotype as sub
from subphenotype.report.page import render

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

QUICK = {"repeats": 3, "null_draws": 19, "jobs": 1}
NAMES = (
    "Glomeruläre Filtrationsrate nach Überweisung in die Universitätsklinik {} (ml/min)",
    "ΣΥΓΚΕΝΤΡΩΣΗ ΧΟΛΕΡΥΘΡΙΝΗΣ ΟΡΟΥ κατά την εισαγωγή στο νοσοκομείο {}",  # noqa: RUF001
    "入院后二十四小时内测得的血清肌酐浓度最大值（微摩尔每升）{}",  # noqa: RUF001
    "Blutkörperchensenkungsgeschwindigkeitsbestimmungswiederholungsmessung{}",
)


def names(count):
    return [NAMES[at % len(NAMES)].format(at + 1) for at in range(count)]


def table(k, p, n):
    frame = sub.datasets.with_subgroups(n=n, p=p, k=k, separation=14).frame
    return (frame * np.resize([1, 4e4, 1e-4], p)).set_axis(names(p), axis=1)


def titles(k):
    return dict(enumerate((name[-55:] for name in names(k)), 1))


def named(study):
    return study.rename(titles(study.solutions[0].k))


def two_clusters_of_three_features():
    frame = table(2, 3, 120).assign(**{NAMES[0]: np.resize(names(3), 120)})
    cohort = sub.Table(frame, site=NAMES[0])
    return named(sub.discover(cohort, method="gmm", k=(2, 3), **QUICK))


def ten_clusters_of_300_features():
    return named(sub.discover(table(10, 300, 250), method="pca-kmeans", k=10, **QUICK))


def ten_clusters_by_consensus():
    options = {"method": "hierarchical", "set": {"consensus": "tree"}, "k": (9, 10)}
    return named(sub.discover(table(10, 3, 200), **options, **QUICK))


def given_groups():
    groups = np.resize(names(10), 80)
    return sub.evaluate(sub.Table(table(2, 3, 80)), groups, null_draws=19, jobs=1)


def trajectories():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(90, 5, 4)) + np.arange(90)[:, None, None] % 3 * 4
    cohort = sub.Trajectories.from_array(values * [1, 4e4, 1e-4, 1], channels=names(4))
    return named(sub.discover(cohort, method="gbtm,dtw-pam", k=3, **QUICK))


def imputed_and_matched():
    frame = table(3, 4, 120)
    frame.iloc[::7, 1] = np.nan
    roles = {"confounders": NAMES[1], "exclude": NAMES[1]}
    cohort = sub.Table(frame.assign(**{NAMES[1]: np.linspace(0, 1e-3, 120)}), **roles)
    options = {"imputations": 3, "checks": "signature,sensitivity", "match": NAMES[1]}
    return named(sub.discover(cohort, method="kmeans", k=3, **options, **QUICK))


def stratified():
    return named(sub.clustall(table(3, 6, 100), **QUICK))


def validated():
    frame = table(10, 6, 400)
    model = sub.method("kmeans", k=10).fit(frame[:200]).rename(titles(10))
    return sub.validate(model, frame[200:], null_draws=19, jobs=1)


@pytest.mark.parametrize(
    "study",
    [
        two_clusters_of_three_features,
        ten_clusters_of_300_features,
        ten_clusters_by_consensus,
        given_groups,
        trajectories,
        imputed_and_matched,
        stratified,
        validated,
    ],
)
def test_no_label_is_clipped_or_overlaps(study, label_faults, tmp_path, capfd):
    page = render(study())
    (tmp_path / "report.html").write_text(page.html, encoding="utf-8")
    assert label_faults(tmp_path / "report.html") == []
    assert len(page.html.encode()) < 1_500_000
    assert "lyph" not in capfd.readouterr().err


def test_the_label_check_finds_each_kind_of_fault(label_faults, tmp_path):
    (tmp_path / "bad.html").write_text(
        '<svg aria-label="F" width="600" height="60" font-size="14">'
        '<text x="5" y="20">one</text><text x="15" y="24">two</text>'
        '<text x="590" y="20">edge</text><text x="5" y="50" font-size="6">tiny</text></svg>'
    )
    assert {
        'F: "one" overlaps "two"',
        'F: "edge" is clipped',
        'F: "tiny" is too small',
        "screen at 375: the page scrolls sideways",
    } <= set(label_faults(tmp_path / "bad.html"))
