"""Seeded experiments with a known truth, put through the whole comparison."""

import numpy as np
import pytest

from pgtoll.analysis.comparison import compare_sides
from support.results import QUERIES, side

NOISE = 0.02


def rows(rounds, ratio, trials, *, paired=True, drift=0.0, margin=0.0):
    """Paired sides take turns in shuffled order. Otherwise all of one side runs first."""
    dice = np.random.default_rng([rounds, paired])
    for _ in range(trials):
        slots = np.arange(2 * rounds)
        order = dice.permuted(slots.reshape(-1, 2), axis=1).T if paired else slots.reshape(2, -1)
        values = np.exp(dice.normal(0, NOISE, order.shape) + drift * order / (2 * rounds - 1))
        before, after = (values * [[1], [ratio]]).tolist()
        sides = [side("before", before, paired=paired), side("after", after, paired=paired)]
        yield compare_sides(sides, margin_percent=margin).rows[0]


def percent(outcomes):
    return 100 * np.mean(list(outcomes))


@pytest.mark.parametrize("rounds", [3, 5, 10])
def test_the_interval_covers_the_true_ratio(rounds):
    intervals = (row.interval for row in rows(rounds, 0.8, 5000))
    assert 94 <= percent(low <= 0.8 <= high for low, high in intervals) <= 96


@pytest.mark.parametrize(
    ("paired", "drift", "expected"),
    [(True, 0, (5, 5, 5)), (True, 0.05, (5, 6, 6)), (False, 0, (3, 4, 5))],
    ids=["rounds", "rounds with drift", "separate"],
)
def test_false_alarms(paired, drift, expected):
    for rounds, rate in zip((3, 5, 10), expected, strict=True):
        found = rows(rounds, 1, 2000, paired=paired, drift=drift)
        assert percent(row.verdict != "inconclusive" for row in found) == pytest.approx(
            rate, abs=1.5
        )


def test_drift_fools_separate_experiments_which_is_why_they_are_warned_of():
    found = rows(5, 1, 500, paired=False, drift=0.05)
    assert percent(row.verdict == "faster" for row in found) > 30


@pytest.mark.parametrize(("rounds", "expected"), [(3, 19), (5, 42), (10, 84)])
def test_how_often_three_percent_is_found(rounds, expected):
    found = rows(rounds, 1.03, 800)
    assert percent(row.verdict == "faster" for row in found) == pytest.approx(expected, abs=5)


def test_the_rounds_said_to_settle_it_do_so_four_times_in_five():
    # Five rounds that show exactly a 3% change, with the spread of the simulation's noise.
    steps = np.arange(-2, 3) / np.std(np.arange(5), ddof=1) * NOISE * np.sqrt(2)
    sides = [side("before", [1] * 5), side("after", (1.03 * np.exp(steps)).tolist())]
    needed = compare_sides(sides).rows[0].rounds_needed
    settled = percent(row.verdict != "inconclusive" for row in rows(needed, 1.03, 800, margin=5))
    assert needed > 5
    assert 77 <= settled <= 90


def test_holm_holds_22_identical_queries_to_five_percent():
    dice, unadjusted, flagged, headline = np.random.default_rng(22), [], [], []
    for _ in range(400):
        sides = [
            side(name, dict(zip(QUERIES, dice.lognormal(0, NOISE, (22, 5)).tolist(), strict=True)))
            for name in ("before", "after")
        ]
        comparison = compare_sides(sides, margin_percent=0)
        unadjusted.append(
            any(not row.interval[0] <= 1 <= row.interval[1] for row in comparison.rows)
        )
        flagged.append(any(row.verdict != "inconclusive" for row in comparison.rows))
        headline.append(comparison.summaries[0].verdict != "inconclusive")
    assert percent(unadjusted) == pytest.approx(68, abs=6)
    assert percent(flagged) == pytest.approx(5, abs=2.5)
    assert percent(headline) == pytest.approx(5, abs=2.5)
