"""Why one side is slower: what its transactions took more of, in which statements and plans."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from pgtoll.analysis import wording
from pgtoll.analysis.caveats import listed
from pgtoll.analysis.compared import Comparison, Row, Side
from pgtoll.analysis.sections import amounts, causes
from pgtoll.analysis.sections.amounts import Difference
from pgtoll.analysis.sections.causes import Cause, PlanChange
from pgtoll.analysis.sections.section import Line, Section
from pgtoll.model import details
from pgtoll.model.run import Run

_MOST_ROWS = 3
_MOST_STATEMENTS = 5
_MOST_WAITS = 3
_MOST_PLANS = 3
_FULL_PERCENT = 70
_VALUES = ("Baseline", "Value", "Difference", "95% interval")
_NOTE = (
    "Waits are sampled once a second, so short runs give wide intervals. Context switches and "
    "disks are the whole machine's."
)


@dataclass(frozen=True)
class Explanation:
    row: Row
    differences: dict[str, Difference]
    statements: list[Difference]
    plans: list[PlanChange]
    causes: list[Cause]
    sentence: str


def _most_changed(row: Row, detail: str, most: int) -> list[Difference]:
    runs = (run for run in row.runs if run.counts)
    names = dict.fromkeys(name for run in runs for name in amounts.table_of(run, detail) or ())
    found = (amounts.difference(row, n, "us", amounts.entry(detail, n)) for n in names)
    return sorted(filter(None, found), key=lambda each: -abs(each.added))[:most]


def _plans_of(run: Run) -> dict[str, str]:
    found = run.details.get(details.PLANS) or {run.case.title: run.details.get("query_plan")}
    plans = found.items() if isinstance(found, dict) else ()
    return {statement: plan for statement, plan in plans if isinstance(plan, str)}


def _plan_changes(row: Row) -> Iterator[PlanChange]:
    """Yields each statement whose plans on the two sides have none in common."""

    def seen(side: Side) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for run in side.counted(row.case) if row.case else ():
            for statement, plan in _plans_of(run).items():
                found.setdefault(statement, []).append(plan)
        return found

    before, after = seen(row.pair.baseline), seen(row.pair.side)
    for statement, plans in before.items():
        if statement in after and set(plans).isdisjoint(after[statement]):
            yield PlanChange(statement, plans[0], after[statement][0])


def _noun(row: Row) -> str:
    return "query" if row.figure and row.figure.name == "duration_ms" else "transaction"


def _sentence(row: Row, found: dict[str, Difference], named: list[Cause]) -> str:
    time = found["time"]
    size = f"{time.text(time.added)} per {_noun(row)}"
    subject = f"The extra {size}" if time.added > 0 else f"The saving of {size}"
    if named:
        partly = "" if causes.explain_most(found, named) else " partly"
        text = (
            f"{subject} comes{partly} from {listed((cause.words for cause in named), len(named))}"
        )
    else:
        text = f"{subject} has no clear cause in what was measured"
    same = causes.unchanged(found, named)
    return f"{text}; {listed(same, len(same))} did not change." if same else f"{text}."


def _are_cpus_full(row: Row) -> bool:
    shares = [run.details.get("cpu_busy_percent") for run in row.runs if run.counts]
    return all(isinstance(each, int | float) and each >= _FULL_PERCENT for each in shares)


def _explanation(comparison: Comparison, row: Row) -> Explanation | None:
    found = amounts.differences(row)
    if "time" not in found or len(found) < 2:
        return None
    plans, named = list(_plan_changes(row)), []
    if comparison.unfinished:
        sentence = "No cause is named before the experiment has ended."
    elif comparison.variants_alike:
        sentence = "The variants are the same, so there is no cause to name."
    elif row.verdict not in ("slower", "faster"):
        sentence = "Neither side was shown to be slower, so there is no cause to name."
    elif (found["time"].added > 0) != (row.verdict == "slower"):
        sentence = "The mean time moved the other way, so it does not explain this figure."
    else:
        named = causes.causes(found, plans, _are_cpus_full(row))
        sentence = _sentence(row, found, named)
    statements = _most_changed(row, details.RECORDED_TIMES, _MOST_STATEMENTS)
    statements = statements or _most_changed(row, details.STATEMENT_TIMES, _MOST_STATEMENTS)
    return Explanation(row, found, statements, plans, named, sentence)


def explanations(comparison: Comparison) -> list[Explanation]:
    """Explains the largest changes that have a verdict, or else the main variant's largest."""
    main = wording.main_row(comparison)

    def rank(row: Row) -> tuple[bool, float]:
        return row.pair != (main and main.pair), -abs(row.estimate.log if row.estimate else 0)

    rows = sorted((row for row in comparison.rows if row.estimate), key=rank)
    chosen = [row for row in rows if row.verdict in ("slower", "faster")][:_MOST_ROWS] or rows[:1]
    return [found for row in chosen if (found := _explanation(comparison, row))]


def _subject(comparison: Comparison, row: Row) -> str:
    case = f" on {wording.case_text(row)}" * (len(comparison.cases) > 1)
    return f"“{row.pair.side.name}”{case}"


def _sections(comparison: Comparison, each: Explanation, is_first: bool) -> Iterator[Section]:
    row = each.row
    subject = f": {_subject(comparison, row)}" * (len(comparison.rows) > 1)
    waits = [
        replace(wait, title=f"Wait event {wait.title}")
        for wait in _most_changed(row, details.WAITS, _MOST_WAITS)
    ]
    shown = (d for d in (*each.differences.values(), *waits) if d.before or d.after)
    lines = [Line(d.cells, row.runs) for d in shown]
    headings = (f"For each {_noun(row)}", *_VALUES)
    cause = f"{_subject(comparison, row)}: " * bool(subject) + each.sentence
    beside_answer = [cause] * (is_first and bool(each.causes))
    yield Section(
        f"Why{subject}", headings, lines, range(1, 5), [each.sentence], _NOTE, beside_answer
    )
    if len(each.statements) > 1:
        lines = [Line(statement.cells, row.runs) for statement in each.statements]
        title, note = f"Statements that changed most{subject}", "Times are per transaction."
        yield Section(title, ("Statement", *_VALUES), lines, range(1, 5), note=note)
    sides = row.pair.baseline.name, row.pair.side.name
    for plan in each.plans[:_MOST_PLANS]:
        pairs = zip_longest(plan.before.splitlines(), plan.after.splitlines(), fillvalue="")
        lines = [Line(pair) for pair in pairs]
        title = f"A query plan that changed{subject}"
        yield Section(title, sides, lines, lead=[plan.statement], is_code=True)


def sections(comparison: Comparison) -> list[Section]:
    found = explanations(comparison)
    return [s for each in found for s in _sections(comparison, each, each is found[0])]
