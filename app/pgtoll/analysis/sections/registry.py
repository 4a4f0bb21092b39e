"""Every section, in the order in which they are shown."""

from collections.abc import Iterable

from pgtoll.analysis import changes, wording
from pgtoll.analysis.compared import Comparison
from pgtoll.analysis.figures import value_text
from pgtoll.analysis.sections import cost, cpu_time, latencies, latency_limit, values, why
from pgtoll.analysis.sections.section import Section
from pgtoll.model.units import count_text

_MAKERS = (
    values.sections,
    latency_limit.sections,
    cost.sections,
    why.sections,
    latencies.sections,
    cpu_time.sections,
)


def sections(comparison: Comparison) -> list[Section]:
    return [each for make in _MAKERS for each in make(comparison) if each.lines]


def further_answers(found: Iterable[Section]) -> list[str]:
    """Gives the sections' sentences that belong beside the answer."""
    return [text for section in found for text in section.beside_answer]


def lone_answer(comparison: Comparison) -> str:
    """Words what one variant measured: its capacity, or the value of its one case."""
    if comparison.pairs:
        return ""
    if asked := latency_limit.sections(comparison):
        return asked[0].lead[0]
    if len(comparison.cases) != 1 or (only := values.of_lone_side(comparison)[0]).value is None:
        return ""
    case, _, value, interval, _ = only.cells
    evidence = f" (95% interval {interval})" * bool(only.interval)
    return f"It measured {value} on {case}{evidence}. {wording.ONE_VARIANT.format(comparison.name)}"


def in_a_few_words(comparison: Comparison) -> str:
    if row := wording.main_row(comparison):
        if found := changes.mitigations_cost(comparison, row):
            return found.claim
        figure, caption = wording.headline(comparison, row)
        return f"{figure} ({caption}) for “{row.pair.side.name}”"
    if held := next((each for each in latency_limit.capacities(comparison) if each.tps), None):
        return f"{held.cells[2]} within the limit"
    known = [each for each in values.of_lone_side(comparison) if each.value is not None]
    if len(known) == 1:
        return value_text(known[0].value, known[0].figure)
    return f"{count_text(len(known), 'case')} measured" if known else "No result"
