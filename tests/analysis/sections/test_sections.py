import random

import pytest

from pgtoll.analysis import wording
from pgtoll.analysis.sections import why
from pgtoll.analysis.sections.registry import further_answers, sections
from pgtoll.formats.pgbench.cases import pgbench_case
from pgtoll.model import details
from pgtoll.model.errors import InputError
from pgtoll.model.run import Figure
from pgtoll.model.target import Target
from pgtoll.services import targets
from pgtoll.services.results import comparisons, documents
from pgtoll.services.results.comparisons import ComparisonOptions
from support.results import Results, tps


def compared(workspace, results, **options):
    return comparisons.compare(workspace, [results.id], ComparisonOptions(**options)).comparison


def explained(workspace, time_us, kernel_us, **more):
    results, dice = Results(workspace), random.Random(1)
    for number in range(1, 6):
        for name, time, kernel in (("off", 100, 20), ("pti", time_us, kernel_us)):
            time, kernel = (each + dice.gauss(0, 0.01) for each in (time, kernel))
            figures = (
                *tps(1e6 / time),
                Figure("latency_avg_ms", time / 1000, "ms", False),
                Figure("postgres_cpu_user_us_per_transaction", 60, "µs", False),
                Figure("postgres_cpu_system_us_per_transaction", kernel, "µs", False),
            )
            counts = {details.COUNTS: {"buffers": 4, "wal_bytes": 0}, details.WAITS: {}}
            results.run(name, number, figures, details=counts | more)
    (found,) = why.explanations(compared(workspace, results))
    return found.sentence


def test_a_cause_needs_evidence_of_its_size(workspace):
    assert explained(workspace, 131, 51) == (
        "The extra 31 µs per transaction comes from kernel CPU time (+31 µs); reads, WAL and waits "
        "did not change."
    )
    assert "comes partly from kernel" in explained(workspace, 131, 35)
    assert "has no clear cause" in explained(workspace, 131, 22)
    assert "has no clear cause" in explained(workspace, 131, 28)
    assert "has no clear cause" in explained(workspace, 131, 5)
    assert "no cause to name" in explained(workspace, 101, 21)
    assert "less kernel CPU time (−15 µs)" in explained(workspace, 85, 5)


def test_more_rows_are_a_cause_where_no_plan_was_seen_to_change(workspace):
    results = Results(workspace)
    for number, wobble in enumerate((1, 1.01, 0.99), 1):
        for name, size in (("off", wobble), ("pti", 100 / wobble)):
            figures = (*tps(1000 / size), Figure("latency_avg_ms", size, "ms", False))
            counts = {"buffers": 4 * size, "rows_scanned": 100 * size}
            results.run(name, number, figures, details={details.COUNTS: counts})
    (sentence,) = further_answers(sections(compared(workspace, results)))
    assert sentence == "The extra 99 ms per transaction comes from scanning more rows (+9,901)."


@pytest.mark.parametrize("odd", [None, "text", [1], {"a": "b", "c": float("nan"), "d": None}])
def test_imported_details_may_hold_anything(workspace, odd):
    names = (details.WAITS, details.COUNTS, details.PLANS, details.RECORDED_TIMES)
    assert "kernel CPU time" in explained(workspace, 131, 51, **dict.fromkeys(names, odd))


def test_capacity_is_the_most_load_that_held(workspace):
    results = Results(workspace, variants=("a", "b", "c"))
    for name, p99s_ms in {"a": (30, 5, 19, 90), "b": (30, 2, 3, 4), "c": (21, 22, 23, 24)}.items():
        for rate, p99_ms in zip((100, 200, 400, 800), p99s_ms, strict=True):
            figures = (*tps(rate), Figure("latency_p99_ms", p99_ms, "ms", False))
            results.run(name, 1, figures, pgbench_case("select-only", 1, 4, rate=rate))
    comparison = compared(workspace, results, p99_limit_ms=20)
    found = documents.document(comparison)["capacity"]
    assert [(each["variant"], each["tps"], each["limit_reached"]) for each in found] == [
        ("a", pytest.approx(400), True),
        ("b", pytest.approx(800), False),
        ("c", None, True),
    ]
    chart = comparisons.views(workspace, comparison)[0].describe()
    assert 10 ** chart.lines[-1].y[0] == pytest.approx(20)
    with pytest.raises(InputError, match="99th percentile"):
        compared(workspace, Results(workspace).rounds("off", [1]), p99_limit_ms=20)


@pytest.mark.parametrize("hide_names", [False, True])
def test_a_million_transactions_cost_the_hours_that_they_take(workspace, hide_names):
    for name, price in (("small", 0.36), ("large", 1.8)):
        targets.save(workspace, Target(name=name, price_per_hour=price))
    results = Results(workspace, target="small", variant_targets={"pti": "large"})
    results.rounds("off", [100, 100]).rounds("pti", [1000, 1000])
    comparison = compared(workspace, results, hide_names=hide_names)
    costs = [each["per_million_transactions"] for each in documents.document(comparison)["cost"]]
    assert costs == pytest.approx([1, 0.5])
    assert "0.5 with “pti”, 1 with “off”" in sections(comparison)[0].lead[0]


def test_capacity_is_the_answer_of_one_variant_also_without_tps(workspace):
    results = Results(workspace, variants=["a"])
    low, high = (pgbench_case("select-only", 1, clients) for clients in (4, 64))
    results.run("a", 1, (Figure("latency_p99_ms", 1, "ms", False),), low)
    results.run("a", 1, (), high, "aborted")
    answer = wording.answer(compared(workspace, results, p99_limit_ms=20))
    assert answer == "“a” keeps p99 under 20 ms up to select-only scale=1 clients=4."
