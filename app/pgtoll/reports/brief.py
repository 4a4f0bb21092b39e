"""What a report of one page says, and the few lines that go with a chart or onto the clipboard."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgtoll.analysis import capacity, warning_list, wording
from pgtoll.analysis.caveats import listed
from pgtoll.analysis.charts.axes import wrapped
from pgtoll.analysis.charts.views import View
from pgtoll.analysis.compared import Comparison
from pgtoll.analysis.conditions import Conditions
from pgtoll.analysis.sections.registry import further_answers, sections
from pgtoll.mitigations import exposure
from pgtoll.model.units import count_text
from pgtoll.reports import contents
from pgtoll.reports.blocks import Block, Bullets, Heading, Paragraph, Picture

_MOST_CHART_LINES = 26
_MOST_ROWS = 6
_LONGEST_NOTES = 1500
_LONGEST_LINE = 600


def machines(conditions: Conditions) -> str:
    """Names the CPUs, memory, kernels and PostgreSQL versions that were measured."""
    seen = [exposure.facts(snapshot) for snapshot in conditions.snapshots.values()]
    parts = []
    for name, template in (
        ("CPU", "{}"),
        ("Memory", "{} of memory"),
        ("Kernel", "Linux {}"),
        ("PostgreSQL", "PostgreSQL {}"),
    ):
        if known := [each[name] for each in seen if each.get(name, "unknown") != "unknown"]:
            parts.append(template.format(listed(known, 3)))
    return f"Measured on {'; '.join(parts)}." if parts else "The machine was not recorded."


def _caveats(comparison: Comparison, conditions: Conditions) -> list[str]:
    decisive, others = warning_list.split(comparison, wording.answer(comparison))
    more = [f"The full report has {count_text(len(others), 'more warning')}."] * bool(others)
    return [wrapped(text, _LONGEST_LINE, 1) for text in (*decisive, *conditions.notices, *more)]


def blocks(
    comparison: Comparison,
    conditions: Conditions,
    views: Sequence[View],
    demand: capacity.Demand | None,
) -> Iterator[Block]:
    yield Paragraph(f"{comparison.name} · {contents.origin(comparison)}", "muted")
    yield Paragraph(wording.answer(comparison), "answer")
    yield from map(Paragraph, further_answers(sections(comparison)))
    if demand and (found := capacity.headrooms(comparison, demand)):
        yield Paragraph(capacity.answer(found))
    if notes := contents.recommendation(comparison):
        yield Heading("Recommendation")
        yield Paragraph(notes[:_LONGEST_NOTES] + "…" * (len(notes) > _LONGEST_NOTES))
    for view in contents.opening_first(views)[:1]:
        yield Picture(view.describe().pieces(_MOST_CHART_LINES)[0])
    if len((table := contents.results(comparison)).rows) <= _MOST_ROWS and table.rows:
        yield replace(table, grouped=False)
    yield Heading("Conditions")
    workloads = listed((case.title for case in comparison.cases), 3)
    told = [machines(conditions), *[f"Workload: {workloads}."] * bool(workloads)]
    told += [conditions.summary] * bool(comparison.pairs)
    yield Bullets([wrapped(text, _LONGEST_LINE, 1) for text in told])
    if caveats := _caveats(comparison, conditions):
        yield Heading("Caveats")
        yield Bullets(caveats)


def answer_and_table(comparison: Comparison, conditions: Conditions) -> Iterator[Block]:
    yield Paragraph(wording.answer(comparison), "answer")
    yield from map(Paragraph, further_answers(sections(comparison)))
    yield contents.results(comparison)
    yield Bullets([machines(conditions), *_caveats(comparison, conditions)])
