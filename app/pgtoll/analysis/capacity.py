"""Do we need more hardware? Turns a measured change into CPU headroom."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from pgtoll.analysis import changes
from pgtoll.analysis.cases import parameter
from pgtoll.analysis.caveats import listed
from pgtoll.analysis.compared import Comparison, Pair, Row, Side
from pgtoll.analysis.comparison import compare_sides
from pgtoll.analysis.figures import CPU, POSTGRES_CPU, value_text
from pgtoll.analysis.wording import case_text
from pgtoll.model.details import LIMITS
from pgtoll.model.errors import InputError
from pgtoll.model.run import Case

CapacityVerdict = Literal["too small", "unsure", "enough", "not bound by CPU", "unknown"]
"""Whether the hardware suffices, the most urgent verdict first."""

QUESTION = "Do we need more hardware?"
HEADINGS = ("Case", "Variant", "Peak CPU", "Headroom", "95% interval", "Hardware", "Based on")
NUMBER_COLUMNS = range(2, 5)
ASSUMPTION = (
    "This assumes that your real load resembles the workload, and that CPU use grows in "
    "proportion to load."
)
_SEEN_UNDER = "Today's peak is taken to have been seen under “{}”."
_MOST_OTHERS = 3
# CPU use is in proportion to load only near what was measured.
_MOST_PEAK_PERCENT = 180
_ROUNDING = 1e-9
_ORDER = get_args(CapacityVerdict)


@dataclass(frozen=True)
class Demand:
    peak_percent: float = 60
    """CPU use at the busiest time, under the comparison's `today`."""
    growth_percent: float = 0
    ceiling_percent: float = 80

    def __post_init__(self) -> None:
        if not (0 < self.peak_percent <= 100 and 0 < self.ceiling_percent <= 100):
            raise InputError("Peak CPU use and the ceiling are percentages above 0, up to 100.")
        if not -100 < self.growth_percent <= 10_000:
            raise InputError("Growth is a percentage above −100, up to 10,000.")

    @property
    def grown_percent(self) -> float:
        return self.peak_percent * (1 + self.growth_percent / 100)

    def load(self, variant: str) -> str:
        """Names what the machine has to carry."""
        return f"{variant} and the growth" if self.growth_percent else variant

    def text(self) -> str:
        return (
            f"Peak CPU use today {self.peak_percent:g}%, growth {self.growth_percent:g}%, "
            f"ceiling {self.ceiling_percent:g}%."
        )


@dataclass(frozen=True)
class Headroom:
    row: Row
    """The variant against the one that runs today, which may be itself."""
    outcome: CapacityVerdict
    basis: str
    text: str
    peak_percent: float | None = None
    left: float | None = None
    """Percentage points of CPU below the ceiling."""
    interval: tuple[float, float] | None = None
    is_aside: bool = False
    """Whether it is listed last, and never decides the answer."""

    @property
    def cells(self) -> tuple[str, ...]:
        return (
            case_text(self.row),
            self.row.pair.side.name,
            "–" if self.peak_percent is None else _peak(self.peak_percent),
            "–" if self.left is None else f"{_points(self.left)} points",
            " to ".join(map(_points, self.interval)) if self.interval else "–",
            self.outcome,
            self.basis,
        )


def _points(value: float) -> str:
    return f"{value:z.1f}".replace("-", "−") if value > -100 else "below −100"


def _peak(percent: float) -> str:
    return f"{percent:.0f}%" if percent <= _MOST_PEAK_PERCENT else "far over 100%"


def _against_ceiling(left: float) -> str:
    if left > -_ROUNDING:
        return f"leaves {_points(left)} points of headroom"
    return f"is {_points(-left)} points over the ceiling"


def _limit(row: Row) -> str | None:
    """Names what limited most runs, unless that was the CPU."""
    found = Counter(run.details.get("bound_by") for run in row.runs if run.counts)
    most = str(found.most_common(1)[0][0]) if found else "cpu"
    return None if most == "cpu" else LIMITS.get(most)


def _is_candidate(pair: Pair) -> bool:
    machines = (pair.side.machine, pair.baseline.machine)
    return all(machines) and machines[0] != machines[1]


def _headroom(row: Row, by_cpu: Row | None, demand: Demand, unfinished: bool) -> Headroom:
    pair, limit = row.pair, _limit(row)
    name, where = f"“{pair.side.name}”", case_text(row)
    # CPU time per transaction says nothing of how many cores another machine has.
    candidate = _is_candidate(pair)
    used = by_cpu if by_cpu and by_cpu.estimate and not candidate else row
    basis = "CPU time per transaction" if used is by_cpu else "speed"
    opening = ""
    if candidate and row.estimate:
        values = [value_text(value, row.figure) for value in (row.value, row.baseline_value)]
        opening = (
            f"On {where}, {name} measured {values[0]} against {values[1]} for "
            f"“{pair.baseline.name}” ({changes.worded(row)}). "
        )
    if limit:
        opening += f"The workload {where} is bound by {limit}, so more CPU would not speed it up. "
        if used is row:
            return Headroom(row, "not bound by CPU", f"bound by {limit}", opening.strip())
        basis += f"; bound by {limit}"
    at_fixed_rate = used is row and bool(row.case and parameter(row.case, "rate"))
    if not used.estimate or at_fixed_rate:
        why = "At a fixed rate, latency does not tell CPU use" if at_fixed_rate else "No ratio"
        return Headroom(row, "unknown", why.lower(), f"{opening}{why} on {where}.")
    grown = demand.grown_percent
    peak = grown / max(used.estimate.value, 1e-9)
    left = demand.ceiling_percent - peak
    interval = None
    outcome: CapacityVerdict = "unsure"
    if used.interval:
        low, high = (demand.ceiling_percent - grown / max(end, 1e-9) for end in used.interval)
        interval = (low, high)
        if not unfinished:
            outcome = "enough" if low >= 0 else "too small" if high < 0 else "unsure"
    if outcome != "unsure" and row.is_biased_by_losses(
        "faster" if outcome == "enough" else "slower"
    ):
        outcome = "unsure"
        opening += "Transactions were lost, which the figures do not show. "
    machine = "The candidate machine" if candidate else "The present hardware"
    verdict = "The result cannot tell." if outcome == "unsure" else f"{machine} is {outcome}."
    of_what = " of the headroom" * (left <= -_ROUNDING)
    span = (
        f"95% interval{of_what} {' to '.join(map(_points, interval))}"
        if interval
        else "no interval"
    )
    headroom = f", which {_against_ceiling(left)} ({span})"
    headroom *= peak <= _MOST_PEAK_PERCENT
    text = (
        f"{verdict} {opening}With {demand.load(name)}, peak CPU use would be {_peak(peak)} on "
        f"{where}{headroom}."
    )
    if grown > demand.ceiling_percent and not candidate:
        text += f" Growth alone, at {grown:.0f}%, already passes the ceiling."
    return Headroom(row, outcome, basis, text, peak, left, interval)


def _of_today(side: Side, case: Case, others: Sequence[Headroom], demand: Demand) -> Headroom:
    """Judges the side that runs today, which takes no measurement."""
    peak = demand.grown_percent
    left = demand.ceiling_percent - peak
    outcome: CapacityVerdict = "enough" if left > -_ROUNDING else "too small"
    text = (
        f"The present hardware is {outcome}. With {demand.load(f'“{side.name}”')}, peak CPU use "
        f"would be {peak:.0f}%, which {_against_ceiling(left)}."
    )
    # It must not answer in place of a candidate machine, or of a change that cannot be judged.
    is_aside = bool(others) and (
        all(_is_candidate(each.row.pair) for each in others)
        or (outcome == "enough" and all(each.left is None for each in others))
    )
    row = Row(Pair(side, side), case, runs=tuple(side.by_case[case.key]))
    return Headroom(row, outcome, "today's peak", text, peak, left, (left, left), is_aside)


def today_choices(comparison: Comparison) -> list[str]:
    """Lists what today's peak may have been seen under."""
    names = (s.variant if comparison.own_baselines else s.name for s in comparison.sides)
    return list(dict.fromkeys(names))


def _against_today(comparison: Comparison) -> dict[Side, list[Side]]:
    """Gives each side that runs today, with the sides that would take its place."""
    groups: dict[Side, list[Side]] = {} if comparison.pairs else {s: [] for s in comparison.sides}
    for pair in comparison.pairs:
        groups.setdefault(pair.baseline, []).append(pair.side)
    if (today := comparison.today) is None:
        return groups
    if not any(today in (side.name, side.variant) for side in comparison.sides):
        known = listed((f"“{name}”" for name in today_choices(comparison)), 20)
        raise InputError(f"There is no variant “{today}”. Choose today's from {known}.")
    machines = [[first, *rest] for first, rest in groups.items()]
    found = {}
    for sides in machines if comparison.own_baselines else [list(comparison.sides)]:
        present = min(sides, key=lambda side: (side.name != today, side.variant != today))
        found[present] = [side for side in sides if side is not present]
    return found


def _urgency(each: Headroom) -> tuple[bool, int, float]:
    return each.is_aside, _ORDER.index(each.outcome), each.left or 0


def outcome(found: Sequence[Headroom]) -> CapacityVerdict:
    """Gives the most urgent outcome of any variant."""
    return min(found, key=_urgency).outcome


def answer(found: Sequence[Headroom]) -> str:
    """Words the first headroom, counts its variant's cases, and names the other variants."""
    first = found[0]
    parts = [first.text]
    outcomes = Counter(each.outcome for each in found if each.row.pair == first.row.pair)
    if outcomes.total() > 1 and first.row.pair.side is not first.row.pair.baseline:
        told = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        parts.append(f"That is the most pressing of its {outcomes.total()} cases: {told}.")
    worst: dict[Side, Headroom] = {}
    for each in sorted(found, key=_urgency):
        worst.setdefault(each.row.pair.side, each)
    others = [each for side, each in worst.items() if side is not first.row.pair.side]
    for each in others[:_MOST_OTHERS]:
        peak = "" if each.peak_percent is None else f" ({_peak(each.peak_percent)})"
        parts.append(f"With “{each.row.pair.side.name}”: {each.outcome}{peak}.")
    return " ".join(parts)


def headrooms(comparison: Comparison, demand: Demand) -> list[Headroom]:
    """Computes the headroom of each case and variant: the protected first, then the urgent."""
    groups = _against_today(comparison)
    pairs = tuple(Pair(present, side) for present, sides in groups.items() for side in sides)
    primary, *cpu = (
        comparison
        if name == comparison.figure_name and pairs == comparison.pairs
        else compare_sides(comparison.sides, pairs, figure_name=name)
        for name in (None, CPU, POSTGRES_CPU)
    )
    # PostgreSQL's own time comes last and prevails, since other load is in the machine's.
    by_cpu = {(row.pair, row.case): row for each in cpu for row in each.rows if row.estimate}
    measured: dict[tuple[Side, Case | None], list[Headroom]] = {}
    for row in primary.rows:
        own = _headroom(row, by_cpu.get((row.pair, row.case)), demand, comparison.unfinished)
        measured.setdefault((row.pair.baseline, row.case), []).append(own)
    found = [each for own in measured.values() for each in own]
    found += [
        _of_today(side, case, measured.get((side, case), ()), demand)
        for side in groups
        for case in primary.cases
        if case.key in side.by_case
    ]
    found.sort(key=lambda h: (h.is_aside, h.row.pair.side in comparison.unprotected, _urgency(h)))
    return [
        replace(each, text=f"{each.text} {_SEEN_UNDER.format(each.row.pair.baseline.name)}")
        for each in found
    ]
