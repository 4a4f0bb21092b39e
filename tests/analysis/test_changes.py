import pytest

from pgtoll.analysis import changes, warning_list, wording
from pgtoll.analysis.comparison import compare_sides
from pgtoll.model.messages import run_warnings
from pgtoll.model.run import Figure
from pgtoll.model.snapshot import Vulnerability
from pgtoll.services.results.comparisons import ComparisonOptions, compare
from support.results import GRID, QUERIES, Results, duration, side, snapshot, study, tps


def latency(value_ms):
    return (Figure("latency_p99_ms", value_ms, "ms", False),)


def around(value):
    return [value * 0.999, value, value * 1.001]


@pytest.mark.parametrize(
    ("figures", "value", "claim", "cell"),
    [
        (duration, 11_800, "“b” takes 118 times as long as “a”", "118 times as long"),
        (duration, 125, "“b” takes 25.0% longer than “a”", "25.0% longer"),
        (duration, 80, "“b” takes 20.0% less time than “a”", "20.0% shorter"),
        (duration, 2, "“b” is 50 times as fast as “a”", "1/50 as long"),
        (latency, 111, "With “b”, 99th percentile latency is 11.0% higher than", "11.0% higher"),
        (tps, 88, "“b” is 12.0% slower than “a”", "−12.0%"),
        (tps, 1, "“b” reaches only 1/100 of the speed of “a”", "−99.0%"),
    ],
)
def test_a_change_is_said_in_its_figures_terms(figures, value, claim, cell):
    sides = side("a", around(100), figures=figures), side("b", around(value)[::-1], figures=figures)
    comparison = compare_sides(sides)
    assert wording.answer(comparison).startswith(claim)
    assert wording.cells(comparison, comparison.rows[0])[4] == cell


@pytest.mark.parametrize(
    ("cases", "words"), [(GRID[:1], "20.0% of throughput"), (QUERIES[:1], "25.0% more time")]
)
def test_the_cost_of_mitigations_is_the_same_from_either_baseline(workspace, cases, words):
    each = study(workspace, {"off": 1, "pti": 0.8}, cases, noise=1e-4)
    one, other = (compare(workspace, [each], ComparisonOptions(b)).answer for b in ("off", "pti"))
    assert one == other and one.startswith(f"Mitigations cost {words} (95% interval ")


def test_mitigations_are_not_blamed_where_a_setting_differs_too(workspace):
    each = study(workspace, {"off": 1, "pti": 0.8})
    plan = workspace.store.experiments.get(each).plan_toml + 'settings = { jit = "off" }\n'
    workspace.store.experiments.update(each, plan_toml=plan)
    assert compare(workspace, [each]).answer.startswith("“pti” is ")


def test_rounds_are_not_extrapolated_far_beyond_those_measured():
    comparison = compare_sides([side("a", [100, 100, 100]), side("b", [80, 130, 99])])
    assert comparison.rows[0].rounds_needed > 30
    assert "A few more rounds would not settle it" in wording.answer(comparison)
    assert wording.cells(comparison, comparison.rows[0])[-1] == "inconclusive"


def test_warnings_are_merged_and_the_gravest_come_first(workspace):
    results = Results(workspace, status="stopped")
    for variant in ("off", "pti"):
        for number, case in enumerate(GRID):
            results.rounds(
                variant,
                around(100),
                case=case,
                warnings=[run_warnings.STEAL(share=number / 50)],
                details={"cpu_steal_percent": 2 * number},
            )
    decisive, others = warning_list.split(compare(workspace, [results.id]).comparison, "")
    assert decisive[0].code == "ended_early"
    (steal,) = [each for each in (*decisive, *others) if "steal" in each]
    assert "14.0%" in steal
    assert steal.startswith("In 48 of 48 runs (“off” and “pti”; ")


@pytest.mark.parametrize(
    ("first", "second", "start"),
    [
        ('kernel_args = "mitigations=off"', "", "Mitigations cost "),
        ('profile = "all-but-pti"', "", "Mitigations for Meltdown cost "),
        ('kernel_args = "nopti"', 'kernel_args = "pti=on mem=4G"', "“b” is "),
    ],
)
def test_the_answer_names_the_mitigations_that_differ(workspace, first, second, start):
    plan = f'[[variants]]\nname = "a"\n{first}\n[[variants]]\nname = "b"\n{second}\n'
    results = Results(workspace, variants="ab", plan_toml=plan)
    always = {"spectre_v1": Vulnerability(state="mitigated", text="Mitigation: barriers")}
    for name, value in (("a", 100), ("b", 80)):
        seen = snapshot(pti=name == "b")
        changed = {"vulnerabilities": seen.vulnerabilities | always, "kernel": snapshot().kernel}
        results.rounds(name, around(value), seen=seen.model_copy(update=changed))
    assert compare(workspace, [results.id]).answer.startswith(start)


@pytest.mark.parametrize(
    ("figures", "value", "shown"),
    [(tps, 1, "1/100"), (tps, 88, "−12.0%"), (duration, 11_800, "×118"), (duration, 2, "1/50")],
)
def test_the_large_figure_shows_the_size_of_a_large_change(figures, value, shown):
    sides = side("a", around(100), figures=figures), side("b", around(value)[::-1], figures=figures)
    comparison = compare_sides(sides)
    assert wording.headline(comparison, comparison.rows[0])[0] == shown


def test_both_ends_of_an_interval_have_one_unit():
    comparison = compare_sides((side("a", [100, 100]), side("b", [90, 150])))
    assert changes.interval_text(comparison.rows[0]) == "×0.0453 to ×29.8"
