"""The most load that keeps the 99th percentile of latency under a limit."""

import math
from typing import NamedTuple

from pgtoll.analysis.cases import load_of, without
from pgtoll.analysis.compared import Comparison, Side
from pgtoll.analysis.figures import P99, figure_of
from pgtoll.analysis.sections.section import Line, Section
from pgtoll.analysis.sections.values import CaseValue, value_of
from pgtoll.model.errors import InputError
from pgtoll.model.run import Case
from pgtoll.model.units import number_text

_HEADINGS = ("Variant", "Most load that held it", "Throughput", "p99", "95% interval of p99")
_NOTE = (
    "Only the loads of the plan were tried, so the true limit lies between this load and the "
    "next. A load at which over 1% of the transactions were lost has not held."
)
_MOST_SENTENCES = 6
_BROKEN = ("aborted", "failed", "timed_out")


class Capacity(NamedTuple):
    side: Side
    workload: str
    p99: CaseValue | None
    """The latency at the most load that held the limit, if any did."""
    tps: float | None
    is_limit_reached: bool
    """Whether the sweep went on to a load that did not hold."""

    @property
    def cells(self) -> tuple[str, ...]:
        if not self.p99:
            return self.side.name, f"none of {self.workload}", "–", "–", "–"
        case, name, value, interval, _ = self.p99.cells
        at_least = "" if self.is_limit_reached else "at least "
        return (
            name,
            case,
            f"{at_least}{number_text(self.tps)} tps" if self.tps else "–",
            value,
            interval,
        )

    def sentence(self, comparison: Comparison, names_workload: bool) -> str:
        name = f"“{self.side.name}”" + f" on {self.workload}" * names_workload
        limit = f"p99 under {(limit_ms := comparison.p99_limit_ms or 0):g} ms"
        load = self.p99 and (f"{number_text(self.tps)} tps" if self.tps else self.p99.case.title)
        if comparison.unfinished:
            return f"So far {name} has kept {limit} {f'up to {load}' if load else 'at no load'}."
        if not self.p99:
            return f"{name} did not keep {limit} at any load. Try lower loads."
        if not self.is_limit_reached:
            return (
                f"{name} kept {limit} at the highest load, {load}. The sweep never reached the "
                "limit, so add higher loads."
            )
        is_close = self.p99.interval and self.p99.interval[1] > limit_ms
        doubt = ", though its interval reaches over the limit" if is_close else ""
        return f"{name} keeps {limit} up to {load}{doubt}."


def _capacity(side: Side, workload: str, cases: list[Case], limit_ms: float) -> Capacity:
    held, missed = [], []
    for case in cases:
        p99 = value_of(side, case, P99)
        if p99.value is None:
            missed += [case] * any(run.status in _BROKEN for run in p99.runs)
        elif p99.value <= limit_ms and case.key not in side.notable_losses:
            held.append((value_of(side, case, "tps").value, p99))
        else:
            missed.append(case)
    if not held:
        return Capacity(side, workload, None, None, True)
    # An imported log of transactions has no tps.
    tps, p99 = max(held, key=lambda each: (each[0] or 0, _load(each[1].case)))
    # A server that is nearly idle can miss the limit too, which says nothing of its capacity.
    is_reached = any(_load(case) > _load(p99.case) for case in missed)
    return Capacity(side, workload, p99, tps, is_reached)


def _load(case: Case) -> tuple[float, float]:
    return load_of(case, "rate") or math.inf, load_of(case, "clients")


def capacities(comparison: Comparison) -> list[Capacity]:
    """Finds each side's capacity in each sweep, if the comparison has a limit."""
    if (limit_ms := comparison.p99_limit_ms) is None:
        return []
    sweeps: dict[str, list[Case]] = {}
    for case in comparison.cases:
        sweeps.setdefault(without(case, "rate", "clients"), []).append(case)
    return [
        _capacity(side, workload, cases, limit_ms)
        for workload, cases in sweeps.items()
        for side in comparison.sides
        if any(figure_of([side], case, P99) for case in cases)
    ]


def require_percentiles(comparison: Comparison) -> None:
    if not (comparison.unfinished or capacities(comparison)):
        raise InputError(
            "No run has a 99th percentile of latency to hold against the limit. Run a pgbench "
            "workload, or import pgbench's transaction logs."
        )


def sections(comparison: Comparison) -> list[Section]:
    if not (found := capacities(comparison)):
        return []
    limit_ms, are_several = comparison.p99_limit_ms or 0, len({e.workload for e in found}) > 1
    lead = " ".join(each.sentence(comparison, are_several) for each in found[:_MOST_SENTENCES])
    lines = [Line(each.cells, each.p99.runs if each.p99 else ()) for each in found]
    title = f"The most load that keeps p99 under {limit_ms:g} ms"
    # With one variant, the lead is the answer itself.
    beside_answer = [lead] * bool(comparison.pairs)
    return [Section(title, _HEADINGS, lines, range(2, 5), [lead], _NOTE, beside_answer)]
