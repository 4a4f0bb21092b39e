import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from pgtoll.stats import ratios
from pgtoll.stats.power import detectable_percent, rounds_needed
from pgtoll.stats.ratios import Estimate

logs = st.lists(
    st.integers(-3000, 3000).map(lambda n: n / 1000), min_size=2, max_size=30, unique=True
)


@given(logs)
def test_the_paired_test_agrees_with_scipy(values):
    theirs, ours = stats.ttest_1samp(values, 0), ratios.t_estimate(values)
    assert ours.p_value == pytest.approx(theirs.pvalue, abs=1e-9)
    assert [math.log(end) for end in ours.interval] == pytest.approx(
        theirs.confidence_interval(), abs=1e-8
    )


@given(logs, logs)
def test_welch_agrees_with_scipy(before, after):
    theirs, ours = stats.ttest_ind(after, before, equal_var=False), ratios.welch(before, after)
    assert ours.p_value == pytest.approx(theirs.pvalue, abs=1e-9)
    assert ours.freedom == pytest.approx(theirs.df)
    assert ours.n == min(len(before), len(after))


@given(logs, st.floats(0, 50))
def test_swapping_the_sides_mirrors_the_verdict(values, margin):
    there, back = (ratios.t_estimate([sign * v for v in values]) for sign in (1, -1))
    assume(all(abs(abs(math.log(end)) - math.log1p(margin / 100)) > 1e-9 for end in there.interval))
    mirrored = {"slower": "faster", "faster": "slower"}
    verdict = ratios.verdict(there, margin)
    assert ratios.verdict(back, margin) == mirrored.get(verdict, verdict)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.96, 1.04, "equivalent"),
        (0.96, 0.99, "equivalent"),
        (0.951, 0.99, "slower"),
        (1.01, 1.06, "faster"),
        (0.99, 1.06, "inconclusive"),
    ],
)
def test_the_margin_is_read_first_and_is_a_factor(low, high, verdict):
    error = math.log(high / low) / 2 / ratios.t_quantile(4, 0.975)
    assert ratios.verdict(Estimate(math.log(low * high) / 2, 5, error, 4), 5) == verdict


def test_one_value_has_no_interval_and_no_verdict():
    for estimate in (ratios.t_estimate([-2]), ratios.welch([0, 0.1, 0.2], [-2])):
        assert estimate.interval is None
        assert ratios.verdict(estimate, 5) == "inconclusive"


def test_holm_steps_down_and_stops_at_the_first_failure():
    assert ratios.holm([0.04, 0.01, 0.02]) == [True, True, True]
    assert ratios.holm([0.04, 0.01, 0.03]) == [False, True, False]


def test_an_outlier_must_be_both_improbable_and_large():
    assert ratios.outlier([0, 0.01, -0.01, 0.005, -0.4]) == 4
    assert ratios.outlier([0, 0.01, -0.01, 0.005, 0.025]) is None
    assert ratios.outlier([0, 0, 0, 0, 0.001]) is None


@pytest.mark.parametrize(("noise", "rounds"), [(0.01, 5), (0.02, 10), (0.03, 19), (0.05, 47)])
def test_rounds_needed_to_find_three_percent(noise, rounds):
    spread = noise * math.sqrt(2)
    assert rounds_needed(math.log(1.03), spread) == rounds
    assert detectable_percent(spread, rounds) <= 3 < detectable_percent(spread, rounds - 1)


def test_no_number_of_rounds_finds_no_change():
    assert rounds_needed(0, 0.03) is None
    assert rounds_needed(0, 0.03, margin_percent=5) < 10
