import pytest

from subphenotype.report.canvas import Chart


def test_the_axis_line_lies_along_the_edge_and_not_at_zero():
    axes = Chart("", "").panel(1, 3, 2, ticks="x")
    axes.set_ylim(3.5, -0.5)
    line = axes.spines["bottom"]
    heights = line.get_transform().transform(line.get_path().vertices)[:, 1]
    assert heights == pytest.approx(axes.bbox.y0)
