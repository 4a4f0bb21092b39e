"""What a million transactions cost, from each target's price per hour."""

from typing import NamedTuple

from pgtoll.analysis.cases import parameter
from pgtoll.analysis.compared import Comparison, Side
from pgtoll.analysis.sections.section import Line, Section
from pgtoll.analysis.sections.values import value_of
from pgtoll.model.run import Case
from pgtoll.model.units import number_text

_HEADINGS = ("Case", "Variant", "Price per hour", "A million transactions", "95% interval")
_NOTE = (
    "Only targets with a price are listed. The cost assumes that the server is always as "
    "busy as it was in these runs."
)


class Cost(NamedTuple):
    case: Case
    side: Side
    price_per_hour: float
    per_million: float
    interval: tuple[float, float] | None

    @property
    def cells(self) -> tuple[str, ...]:
        interval = " to ".join(map(number_text, self.interval)) if self.interval else "–"
        price, cost = f"{self.price_per_hour:,g}", number_text(self.per_million)
        return self.case.title, self.side.name, price, cost, interval


def costs(comparison: Comparison) -> list[Cost]:
    found = []
    priced = [side for side in comparison.sides if side.machine in comparison.prices_per_hour]
    # At a fixed rate, throughput says nothing of what the server can do.
    for case in (each for each in comparison.cases if not parameter(each, "rate")):
        for side in priced:
            if (tps := value_of(side, case, "tps")).value:
                price = comparison.prices_per_hour[side.machine]
                at_one_tps = price / 3600 * 1e6
                least, most = tps.interval or (0, 0)
                interval = (at_one_tps / most, at_one_tps / least) if least else None
                found.append(Cost(case, side, price, at_one_tps / tps.value, interval))
    return found


def sections(comparison: Comparison) -> list[Section]:
    if not (found := costs(comparison)):
        return []
    case = found[0].case
    first = sorted((each for each in found if each.case == case), key=lambda e: e.per_million)
    told = ", ".join(f"{number_text(each.per_million)} with “{each.side.name}”" for each in first)
    lead = [f"A million transactions of {case.title} cost {told}, in your prices' currency."]
    if len({each.side.machine for each in first}) < 2:
        lead = []
    lines = [Line(each.cells, each.side.counted(each.case)) for each in found]
    return [Section("Cost", _HEADINGS, lines, range(2, 5), lead, _NOTE, beside_answer=lead)]
