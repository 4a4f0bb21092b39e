"""Words the size of a change in the terms of its own figure: a longer time is not a lower rate."""

from typing import NamedTuple

from pgtoll.analysis.compared import Comparison, Row
from pgtoll.analysis.figures import figure_words
from pgtoll.model.units import SECONDS_IN, number_text

_AS_FACTOR = 10
_AS_FACTOR_OF_COST = 2
_LARGEST_FACTOR = 1e6


def change_text(ratio: float) -> str:
    if ratio >= _AS_FACTOR:
        return f"×{number_text(ratio)}" if ratio < _LARGEST_FACTOR else "no limit"
    percent = round(100 * (ratio - 1), 1)
    return f"{percent:+.1f}%".replace("-", "−") if percent else "0.0%"


def ratio_of(row: Row) -> float:
    return row.estimate.value if row.estimate else 1.0


def _of_figure(row: Row, ratio: float) -> float:
    """Turns a ratio of performance into that of the figure's values."""
    return 1 / max(ratio, 1e-300) if row.is_cost else ratio


def signed(row: Row, ratio: float | None = None) -> str:
    """Gives the change of the row's figure, at its estimate or at another ratio of performance."""
    return change_text(_of_figure(row, ratio_of(row) if ratio is None else ratio))


def large_figure(row: Row) -> str:
    """Gives the change to stand above its verdict, where “−99.4% slower” would hide its size."""
    if (factor := _of_figure(row, ratio_of(row))) <= 1 / _AS_FACTOR:
        return f"1/{number_text(min(1 / factor, _LARGEST_FACTOR))}"
    return signed(row)


def interval_text(row: Row) -> str:
    if not row.interval:
        return "–"
    ends = sorted(_of_figure(row, end) for end in row.interval)
    if _AS_FACTOR <= ends[1] < _LARGEST_FACTOR:
        return " to ".join(f"×{number_text(end)}" for end in ends)
    return " to ".join(map(change_text, ends))


def is_duration(row: Row) -> bool:
    figure = row.figure
    is_time = bool(figure and row.is_cost and figure.unit in SECONDS_IN)
    return is_time and not any(word in str(figure and figure.name) for word in ("latency", "cpu"))


def _of_cost(row: Row, factor: float) -> tuple[str, str]:
    """Gives a cost's change, such as “11.0% higher”, and the word that comes before a baseline."""
    more, less, much = (
        ("longer", "shorter", "long") if is_duration(row) else ("higher", "lower", "high")
    )
    if factor >= _AS_FACTOR_OF_COST:
        return f"{number_text(min(factor, _LARGEST_FACTOR))} times as {much}", "as"
    if factor <= 1 / _AS_FACTOR:
        return f"1/{number_text(min(1 / factor, _LARGEST_FACTOR))} as {much}", "as"
    return f"{100 * abs(factor - 1):.1f}% {more if factor > 1 else less}", "than"


def worded(row: Row) -> str:
    """Gives the change for a cell or a label, where a cost's sign alone could mislead."""
    if not row.estimate:
        return "–"
    if not row.is_cost or signed(row) == "0.0%":
        return signed(row)
    return _of_cost(row, _of_figure(row, ratio_of(row)))[0]


def claim(row: Row) -> str:
    """Says how a slower or faster side stands to its baseline."""
    name, baseline, ratio = f"“{row.pair.side.name}”", f"“{row.pair.baseline.name}”", ratio_of(row)
    if ratio >= _AS_FACTOR and (is_duration(row) or not row.is_cost):
        return f"{name} is {number_text(ratio)} times as fast as {baseline}"
    if row.figure and row.is_cost:
        size, link = _of_cost(row, _of_figure(row, ratio))
        if is_duration(row):
            return f"{name} takes {size.replace('shorter', 'less time')} {link} {baseline}"
        return f"With {name}, {figure_words(row.figure.name)} is {size} {link} with {baseline}"
    if ratio <= 1 / _AS_FACTOR:
        return f"{name} reaches only 1/{number_text(1 / ratio)} of the speed of {baseline}"
    return f"{name} is {100 * abs(ratio - 1):.1f}% {row.verdict} than {baseline}"


class MitigationsCost(NamedTuple):
    size: str
    claim: str
    interval: str


def mitigations_cost(comparison: Comparison, row: Row) -> MitigationsCost | None:
    """Words what mitigations cost, where they are shown to cost something."""
    protected = comparison.protected.get(row.pair)
    is_variant = bool(protected and protected.side is row.pair.side)
    if not (protected and row.interval and row.verdict == ("slower" if is_variant else "faster")):
        return None

    def percent(ratio: float) -> float:
        left = max(ratio if is_variant else 1 / ratio, 1e-9)
        return 100 * (1 / left - 1 if row.is_cost else 1 - left)

    size, *ends = (f"{percent(each):,.1f}%" for each in (ratio_of(row), *row.interval))
    of_what = "of performance"
    if row.figure and row.is_cost:
        of_what = f"more {'time' if is_duration(row) else figure_words(row.figure.name)}"
    elif row.figure and "tps" in (row.figure.name, row.figure.unit):
        of_what = "of throughput"
    interval = " to ".join(ends[::-1] if is_variant else ends)
    return MitigationsCost(size, f"{protected.costs} {size} {of_what}", interval)
