"""Seeded simulations of 30-point histories with 2% variation."""

import numpy as np
import pytest

from pgtoll.stats.change_points import FEWEST_POINTS, newest_is_worse, steps


def histories(count, step=0.0, spike=0.0, points=30):
    logs = np.random.default_rng(1).normal(0, 0.02, (count, points))
    logs[:, points // 2 :] += np.log1p(-step)
    logs[:, 7] += np.log1p(-spike)
    return (1000 * np.exp(logs)).tolist()


@pytest.mark.parametrize(
    ("count", "step", "spike", "least", "most"),
    [
        (2000, 0, 0, 0, 0.015),
        (2000, 0, 0.2, 0, 0.018),
        (300, 0.03, 0, 0.68, 0.84),
        (200, 0.05, 0, 0.99, 1),
        (200, 0.05, 0.2, 0.96, 1),
    ],
)
def test_the_share_of_histories_with_an_alarm(count, step, spike, least, most):
    alarms = sum(bool(steps(values)) for values in histories(count, step, spike))
    assert least <= alarms / count <= most


def test_without_the_size_floor_the_test_keeps_its_level():
    alarms = sum(bool(steps([v - 1000 for v in values])) for values in histories(3000))
    assert 0.005 <= alarms / 3000 <= 0.015


def test_the_newest_point_is_flagged_about_once_in_a_hundred():
    quiet = histories(4000, points=21)
    assert 0.005 <= np.mean([newest_is_worse(values, True) for values in quiet]) <= 0.015
    assert newest_is_worse([*quiet[0], 850], higher_is_better=True)
    assert not newest_is_worse([*quiet[0], 850], higher_is_better=False)


def test_steps_come_with_their_place_and_levels():
    found = steps([100] * 12 + [90] * 15 + [120] * 12)
    assert [(step.index, step.before, step.after) for step in found] == [
        (12, 100, 90),
        (27, 90, 120),
    ]


def test_a_step_under_two_percent_is_dropped():
    assert steps([100] * 20 + [101] * 20) == []


@pytest.mark.parametrize("count", range(FEWEST_POINTS))
def test_fewer_points_than_the_fewest_never_show_a_step(count):
    for split in range(count + 1):
        assert steps([100 + n / 100 + 50 * (n >= split) for n in range(count)]) == []


def test_the_fewest_points_can_show_a_step():
    half = FEWEST_POINTS // 2
    assert [step.index for step in steps([100] * half + [50] * half)] == [half]
