import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QColor

from pgtoll.gui.charts.curves import Curve, Points
from pgtoll.gui.charts.plot import Plot


@pytest.mark.parametrize("count", [5_000, 300_000])
def test_an_outline_keeps_a_lone_spike_and_dip_in_place(count):
    y = np.full(count, 100.0)
    y[count // 3], y[-1] = 900, 1
    points = Points()
    points.append(np.arange(count), y)
    shown_x, shown_y = points.outline(0, count, 500)
    assert len(shown_x) <= 1000
    assert (shown_y.min(), shown_y.max()) == (1, 900)
    assert shown_x[shown_y.argmax()] == pytest.approx(count // 3, abs=2 * count / 500)


def test_a_close_view_shows_the_points_themselves_and_one_beyond_each_edge():
    points = Points()
    points.append(np.arange(100_000), np.arange(100_000) * 2)
    x, y = points.outline(10.5, 13.5, 500)
    assert x.tolist() == [10, 11, 12, 13, 14]
    assert y.tolist() == [20, 22, 24, 26, 28]


@settings(deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 3000), min_size=1, max_size=8))
def test_appending_in_pieces_equals_setting_at_once(sizes):
    y = np.random.default_rng(1).normal(size=sum(sizes))
    x = np.arange(len(y))
    whole, pieces = Points(), Points()
    whole.append(x, y)
    for piece in np.split(x, np.cumsum(sizes)):
        pieces.append(piece, y[piece])
    np.testing.assert_array_equal(whole.outline(0, len(y), 9), pieces.outline(0, len(y), 9))


def test_a_growing_curve_is_drawn_and_followed_and_its_gaps_are_skipped(qtbot):
    plot = Plot("Throughput", "Time (s)", "tps")
    qtbot.addWidget(plot)
    plot.start_at_zero()
    curve = Curve("#ff0000")
    plot.addItem(curve)
    plot.show()
    curve.append([0, 1, 2, 3], [500, 500, None, 520])
    curve.append(50, 800)
    image = plot.grab().toImage()
    (left, right), (bottom, top) = plot.viewRange()
    assert left <= 0 and right >= 50 and bottom == 0 and top >= 800
    column = [QColor(image.pixel(image.width() // 2, y)) for y in range(image.height())]
    assert any(colour.red() > 200 and colour.green() < 80 for colour in column)
    assert [curve.value_at(x) for x in (1, 2, 51)] == [500, None, None]


def test_the_pointer_gets_the_value_of_the_nearest_point(qtbot):
    (curve := Curve(QColor("red"))).set_data([1, 2, 3], [10, 20, 30])
    places = (0.4, 0.6, 1.1, 1.9, 3.4, 3.6)
    assert [curve.value_at(x) for x in places] == [None, 10, 10, 20, 30, None]
