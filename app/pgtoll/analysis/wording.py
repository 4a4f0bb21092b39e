"""A comparison in words: the answer, the table's cells and the method."""

from collections import Counter
from dataclasses import replace
from statistics import median

from pgtoll.analysis import changes, early_stop, noise
from pgtoll.analysis.cases import workload_of
from pgtoll.analysis.caveats import listed, of_losses
from pgtoll.analysis.changes import interval_text, ratio_of
from pgtoll.analysis.compared import Comparison, Row
from pgtoll.analysis.comparison import grouped
from pgtoll.analysis.figures import figure_words, value_text
from pgtoll.model.messages import comparison_warnings as words
from pgtoll.model.units import count_text
from pgtoll.stats.ratios import ALPHA, Verdict

MEAN = "Geometric mean"
HEADINGS = ("Case", "Variant", "Baseline", "Value", "Change", "95% interval", "n", "Verdict")
NUMBER_COLUMNS = range(2, 7)
CHANGE_HEADINGS = ("Variant", "What differed", "In the baseline", "In the variant", "By the plan")
ONE_VARIANT = "“{}” has one variant. To see a change, compare it with another experiment."
_MOST_LOSSES = 3
# An estimate of the noise from a few rounds does not carry further than this.
_MOST_TIMES_THE_ROUNDS = 10
_ORDER: tuple[Verdict, ...] = ("slower", "faster", "inconclusive", "equivalent")


def case_text(row: Row) -> str:
    return row.case.title if row.case else MEAN


def _count_text(row: Row) -> str:
    n = row.estimate.n if row.estimate else 0
    return count_text(n, "round") if row.paired else f"{count_text(n, 'run')} a side"


def _rounds_needed(row: Row) -> int | None:
    most = _MOST_TIMES_THE_ROUNDS * (row.estimate.n if row.estimate else 0)
    return row.rounds_needed if row.rounds_needed and row.rounds_needed <= most else None


def verdict_text(comparison: Comparison, row: Row) -> str:
    if comparison.unfinished:
        return "no verdict yet"
    if row.small_but_real:
        return "equivalent (small but real)"
    if row.loses_more:
        return f"{row.verdict} (loses transactions)"
    if _rounds_needed(row):
        return f"inconclusive ({row.rounds_needed} {'rounds' if row.paired else 'runs'} to settle)"
    return row.verdict


def cells(comparison: Comparison, row: Row) -> tuple[str, ...]:
    return (
        case_text(row),
        row.pair.side.name,
        value_text(row.baseline_value, row.figure),
        value_text(row.value, row.figure),
        changes.worded(row),
        interval_text(row),
        str(row.estimate.n if row.estimate else 0),
        verdict_text(comparison, row),
    )


def table_notes(comparison: Comparison) -> list[str]:
    notes = []
    if comparison.summaries:
        notes.append("Intervals are not adjusted for the number of cases; verdicts are.")
    if any(map(_rounds_needed, (*comparison.summaries, *comparison.rows))):
        notes.append(
            "“To settle” is the size of a new experiment that gives the row a verdict four times "
            "in five, if its change and noise are as measured here."
        )
    return notes


def description(comparison: Comparison, row: Row) -> str:
    lines = [case_text(row), f"{row.pair.side.name} against {row.pair.baseline.name}"]
    if row.cases:
        lines[0] += f" of {len(row.cases)} cases ({listed(map(workload_of, row.cases), 3)})"
    if row.figure:
        values = (value_text(value, row.figure) for value in (row.value, row.baseline_value))
        lines.append(" against ".join(values))
    if row.estimate:
        interval = f"95% interval {interval_text(row)}, " if row.interval else ""
        lines.append(f"{changes.worded(row)} ({interval}{_count_text(row)})")
    return "\n".join([*lines, verdict_text(comparison, row), *row.warnings[:3]])


def _workload(comparison: Comparison, row: Row) -> str:
    if row.case:
        text = f"on {row.case.title}"
    else:
        kinds = list(dict.fromkeys(map(workload_of, row.cases)))
        named = listed(kinds, 3) if len(kinds) <= 8 else f"{len(kinds)} workloads"
        text = f"over {len(row.cases)} cases ({named}) by their geometric mean"
    # A cost's own sentence names its figure.
    is_named = row.is_cost and row.verdict in ("slower", "faster") and not changes.is_duration(row)
    if comparison.figure_name and not is_named:
        text += f", judged by {figure_words(comparison.figure_name)}"
    return text


def sentence(comparison: Comparison, row: Row) -> str:
    name, baseline = f"“{row.pair.side.name}”", f"“{row.pair.baseline.name}”"
    where = _workload(comparison, row)
    if not row.estimate:
        return f"{name} cannot be compared with {baseline} {where}."
    change = changes.signed(row)
    interval = f"95% interval {interval_text(row)}" if row.interval else "no interval"
    evidence = f"{interval}; {_count_text(row)}"
    if comparison.unfinished:
        return (
            f"No verdict yet. So far {name} is at {change} against {baseline} {where} ({evidence})."
        )
    if cost := changes.mitigations_cost(comparison, row):
        sides = (name, baseline) if row.verdict == "slower" else (baseline, name)
        return (
            f"{cost.claim} (95% interval {cost.interval}; {_count_text(row)}). "
            f"That is {' against '.join(sides)} {where}."
        )
    if row.verdict in ("slower", "faster"):
        return f"{changes.claim(row)} {where} ({evidence})."
    if row.verdict == "equivalent":
        real = ", small but real" if row.small_but_real else ""
        return (
            f"{name} is equivalent to {baseline} {where}: no change larger than "
            f"{comparison.margin_percent:g}% ({change}{real}; {evidence})."
        )
    noun = "rounds" if row.paired else "runs a side"
    if any(each.code == words.BIASED_BY_LOSSES.code for each in row.warnings):
        remedy = "That figure does not show the lost transactions, so it cannot be trusted."
    elif comparison.variants_alike:
        remedy = ""
    elif _rounds_needed(row):
        remedy = (
            "If the change and the noise are as measured here, a new experiment of about "
            f"{row.rounds_needed} {noun} would settle it."
        )
    elif row.interval is None:
        remedy = f"One measurement proves nothing; take five {noun} or more."
    elif any(run.status == "timed_out" for run in row.runs):
        remedy = "Runs timed out; repeat it with a longer timeout."
    else:
        remedy = f"A few more {noun} would not settle it; try longer, quieter runs."
    return (
        f"Inconclusive: {name} measured {change} against {baseline} {where} ({evidence}). {remedy}"
    ).strip()


def headline(comparison: Comparison, row: Row) -> tuple[str, str]:
    """Gives the row's change as one large figure, and the words under it."""
    if cost := changes.mitigations_cost(comparison, row):
        return cost.size, "cost"
    return changes.large_figure(row), "so far" if comparison.unfinished else row.verdict


def question(comparison: Comparison) -> str:
    """Words what the comparison asks."""
    if comparison.p99_limit_ms:
        return f"How much load keeps p99 under {comparison.p99_limit_ms:g} ms?"
    if not comparison.pairs:
        return "How fast is it?"
    if len(comparison.protected) == len(comparison.pairs):
        return "What do the mitigations cost?"
    names = listed(f"“{pair.side.name}”" for pair in comparison.pairs)
    verb = "does" if len(comparison.pairs) == 1 else "do"
    return f"How {verb} {names} compare with “{comparison.baseline}”?"


def _headlines(comparison: Comparison) -> list[Row]:
    return [row for pair in comparison.pairs if (row := comparison.headline(pair))]


def main_row(comparison: Comparison) -> Row | None:
    """Picks the headline that matters most: the slowest with a verdict, else the fastest."""
    return min(
        _headlines(comparison),
        key=lambda row: (_ORDER.index(row.verdict), -abs(ratio_of(row) - 1)),
        default=None,
    )


def _noise(comparison: Comparison) -> list[str]:
    if comparison.unfinished or not comparison.variants_alike:
        return []
    if not (spreads := noise.spreads(comparison)):
        return []
    spread = median(spreads.values())
    five, ten = (noise.detectable_text(spread, rounds) for rounds in (5, 10))
    return [
        "The plan makes the variants the same, so any difference is noise: "
        f"{noise.run_to_run_percent(spread):.1f}% from run to run. Here 5 rounds can detect a "
        f"change of {five}, and 10 rounds one of {ten}."
    ]


def _by_workload(comparison: Comparison, main: Row) -> list[str]:
    """Words each workload's mean, since the one with most cases dominates the overall mean."""
    if not 1 < len(set(map(workload_of, main.cases))) <= min(4, len(main.cases) - 1):
        return []
    means = grouped(replace(comparison, pairs=(main.pair,)), workload_of)
    told = (
        f"{name} {changes.worded(row)}" + ("" if comparison.unfinished else f" ({row.verdict})")
        for name, (row,) in means.items()
    )
    return [f"By workload: {', '.join(told)}."]


def answer(comparison: Comparison, *, for_terminal: bool = False) -> str:
    """Words the result, after any lost transactions and before what it assumes."""
    lost: list[str] = [*of_losses(comparison.sides)]
    if len(lost) > _MOST_LOSSES:
        lost[_MOST_LOSSES:] = ["The warnings name more variants that lost transactions."]
    parts = [*lost, _result(comparison)]
    if len(comparison.experiments) == 1:
        parts += early_stop.sentences(comparison.experiments[0])
    parts += comparison.limits
    if any(_assumes_direction(row) for row in comparison.rows):
        how = words.ON_THE_COMMAND_LINE if for_terminal else words.IN_THE_WINDOW
        parts.append(words.DIRECTION_ASSUMED(how=how))
    return " ".join(parts)


def _assumes_direction(row: Row) -> bool:
    return bool(row.estimate and row.figure and row.figure.higher_is_better) and any(
        run.counts and run.details.get("direction_assumed") for run in row.runs
    )


def _verdict_counts(rows: list[Row]) -> str:
    counts = Counter(row.verdict for row in rows)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _ORDER if verdict in counts)


def _result(comparison: Comparison) -> str:
    headlines, main = _headlines(comparison), main_row(comparison)
    if not main:
        if not any(run.counts for side in comparison.sides for run in side.runs):
            return "No run has completed" + (" yet." if comparison.unfinished else ".")
        if not comparison.pairs:
            return comparison.lone_answer or ONE_VARIANT.format(comparison.name)
        return "No case has a usable result on both sides" + (
            " yet." if comparison.unfinished else "."
        )
    parts = [*_noise(comparison), sentence(comparison, main)]
    if main.case is None and not comparison.unfinished:
        own = comparison.rows_of(main.pair)
        parts.append(
            f"Of the {len(own):,} cases of “{main.pair.side.name}”: {_verdict_counts(own)}."
        )
    parts += _by_workload(comparison, main)
    slower = [row for row in comparison.rows_of(main.pair) if row.verdict == "slower"]
    if slower and main.case is None:
        worst = min(slower, key=ratio_of)
        parts.append(f"The worst case is {case_text(worst)}, at {changes.worded(worst)}.")
    if (others := [row for row in headlines if row is not main]) and not comparison.unfinished:
        if len(others) <= 2:
            told = [f"“{r.pair.side.name}”: {r.verdict} ({changes.worded(r)})" for r in others]
            parts.append("; ".join(told) + ".")
        else:
            parts.append(f"Of the {len(others)} other variants: {_verdict_counts(others)}.")
    return " ".join(parts)


def method(comparison: Comparison) -> list[str]:
    designs = {row.paired for row in comparison.rows if row.estimate}
    margin = f"{comparison.margin_percent:g}%"
    told = [
        "A change is that of the figure itself, variant ÷ baseline. A mean over unlike figures is "
        "of performance, for which each duration is inverted. Values are geometric means. The "
        "unit of the statistics is one value for each variant in each round, never a per-second "
        "sample. Only completed runs count; outliers are flagged and kept."
    ]
    if True in designs:
        told.append(
            "Where the sides shared rounds, the 95% interval is Student's t interval on the "
            "logarithms of each round's ratio, which cancels slow drift."
        )
    if False in designs:
        told.append(
            "Where the sides shared no rounds, the 95% interval is Welch's, on logarithms, and n "
            "is the smaller side."
        )
    told.append(
        f"The margin is {margin}. An interval wholly within a factor of "
        f"{1 + comparison.margin_percent / 100:g} either way is equivalent. Otherwise one that "
        "excludes no change is slower or faster, and any other is inconclusive."
    )
    if comparison.summaries:
        told.append(
            "The headline is the geometric mean over the cases, taken in each round and tested "
            "the same way. A single case's slower or faster must survive Holm's correction over "
            "the cases of its variant; the intervals of single cases are unadjusted."
        )
    if any(pair.alpha != ALPHA for pair in comparison.pairs):
        told.append(early_stop.METHOD)
    return told
