"""Figures of trajectories."""

import numpy as np

from . import reading as read
from .clusters import assert_crossing
from .reading import assert_same
from .registry import compares, keyed


def assert_courses(axes, table, band=()):
    clusters = dict(list(table.groupby("cluster")))
    assert_same(read.curves(axes), {c: own[["time", "mean"]] for c, own in clusters.items()})
    for cluster, own in clusters.items() if band else ():
        read.assert_band(axes, own["time"], *(own[end] for end in band), cluster)


def assert_channels(figure, table, band=()):
    assert len(figure.axes) == table["channel"].nunique()
    for axes in figure.axes:
        assert_courses(axes, table[table["channel"] == read.title(axes)], band)


def readings_of(source):
    return source.frame.melt(["id", "time"], ["pulse", "lactate"], "channel").dropna()


@compares("courses")
def courses(figure, source):
    assert_channels(figure, source.table("trajectories"), ("q1", "q3"))


@compares("curves")
def curves(figure, source):
    assert_channels(figure, source.table("fitted_curves"), ("lower", "upper"))


@compares("course")
def cohort_course(figure, source):
    values = readings_of(source).groupby(["channel", "time"])["value"]
    table = values.describe().reset_index().assign(cluster=1)
    assert_channels(figure, table, ("25%", "75%"))


@compares("coverage")
def coverage(figure, source):
    if hasattr(source.result, "solutions"):
        table = source.table("trajectories")
        sizes = table["cluster"].map(keyed(source.table("clusters"), "cluster", "n"))
    else:
        table = readings_of(source).groupby(["channel", "time"]).size().reset_index(name="n")
        table["cluster"], sizes = 1, source.frame["id"].nunique()
    assert_channels(figure, table.assign(mean=100 * table["n"] / sizes))


@compares("patient_lines")
def patient_lines(figure, source):
    patients, table = source.result.assignments, source.table("trajectories")
    clusters = dict(zip(patients["id"].astype(int), patients["cluster"], strict=True))
    readings = readings_of(source).assign(cluster=lambda own: own["id"].map(clusters))
    for axes in figure.axes:
        ((cluster, points),) = read.curves(axes).items()
        about = f"channel == '{read.title(axes)}' and cluster == {cluster}"
        own = readings.query(about)[["time", "value"]].to_numpy().round(4)
        assert set(map(tuple, points[~np.isnan(points[:, 0])].round(4))) <= set(map(tuple, own))
        assert_same(dict(axes.lines[-1].get_xydata()), keyed(table.query(about), "time", "mean"))


@compares("method_courses")
def method_courses(figure, source):
    matched = source.tables["matched_clusters"][["solution", "cluster", "matched"]]
    table = source.tables["trajectories"].merge(matched).eval("cluster = matched")
    sideways = [text for text in figure.texts if text.get_rotation() == 90]
    channels = {text.get_transform().transform((0, 1))[1]: text.get_text() for text in sideways}
    top = max(axes.bbox.y1 for axes in figure.axes)
    methods = {axes.bbox.x0: read.title(axes) for axes in figure.axes if axes.bbox.y1 == top}
    for axes in figure.axes:
        (channel,) = (name for y, name in channels.items() if axes.bbox.y0 < y < axes.bbox.y1)
        own = table[(table["solution"] == methods[axes.bbox.x0]) & (table["channel"] == channel)]
        assert_courses(axes, own, ("lower", "upper"))


@compares("crossing_N")
def crossing(figure, source):
    table, (first, other) = source.tables["crossings"], figure.heading.split(" against ")
    own = table[(table["solution"] == first) & (table["other"] == other)]
    assert_crossing(figure.axes[0], keyed(own, ["matched", "other_matched"], "n"))


@compares("davies_bouldin", "early_assignment")
def two_methods_over_time(figure, source):
    """The key's sample of each line, one solid and one dashed, stands before its method's name."""
    columns = {"Davies-Bouldin": "davies_bouldin", "Can": "assigned", "Get": "agreement"}
    table, samples, panels = source.tables[source.name], figure.axes[:2], figure.axes[2:]
    x, scale = ("time", 1) if source.name == "davies_bouldin" else ("seen", 100)
    names = {
        sample.lines[0].is_dashed(): next(
            label.text for label in read.labels(figure) if label.x > sample.bbox.x1
        )
        for sample in samples
    }
    for axes in panels:
        column = columns[read.title(axes).split()[0]]
        drawn = {
            (names[ln.is_dashed()], t): y / scale for ln in axes.lines for t, y in ln.get_xydata()
        }
        assert_same(drawn, keyed(table, ["solution", x], column))


def assert_training_courses(figure, table):
    for axes in figure.axes:
        clusters = list(table[table["title"] == read.title(axes)].groupby("cluster"))
        for column, dashed in (("mean", False), ("training_mean", True)):
            expected = {cluster: own[["time", column]] for cluster, own in clusters}
            assert_same(read.curves(axes, dashed), expected)
