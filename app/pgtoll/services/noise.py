"""Tells a plan the smallest change that it can detect, from the noise last seen on its target."""

import math
from collections.abc import Collection
from statistics import median

from pgtoll.analysis.compared import Comparison
from pgtoll.analysis.figures import figure_of, measure
from pgtoll.model.units import count_text, time_text
from pgtoll.services import comparisons
from pgtoll.services.workspace import Workspace
from pgtoll.stats.power import MOST_ROUNDS, detectable_percent, rounds_needed

PRESET = "noise"
PRESET_NAME = "Measure this server's noise"
_FEWEST_ROUNDS = 3
_EXPERIMENTS_TRIED = 5


def _spreads(comparison: Comparison) -> dict[str, float]:
    """For each case, the standard deviation of one round's log ratio."""
    found: dict[str, list[float]] = {}
    for row in comparison.rows:
        if row.case and row.estimate and row.estimate.n >= _FEWEST_ROUNDS:
            found.setdefault(row.case.key, []).append(row.estimate.spread or 0)
    for case in () if comparison.pairs else comparison.cases:
        figure = figure_of(comparison.sides, case, None)
        alone = measure(comparison.sides[0], case, figure).estimate if figure else None
        if alone and alone.n >= _FEWEST_ROUNDS:
            # A ratio has the noise of two runs.
            found[case.key] = [math.sqrt(2) * (alone.spread or 0)]
    return {key: math.sqrt(sum(s * s for s in each) / len(each)) for key, each in found.items()}


def detectable_change(
    workspace: Workspace,
    target: str,
    rounds: int,
    margin_percent: float = 5,
    case_keys: Collection[str] = (),
) -> str:
    """A sentence or two for the plan form. The noise preset's result is preferred to any other."""
    if rounds < 2:
        return "One round gives no interval, so it can detect no change."
    done = [e for e in workspace.store.experiments.with_status(["completed"]) if e.target == target]
    done.sort(key=lambda experiment: experiment.name != PRESET_NAME)
    for experiment in done[:_EXPERIMENTS_TRIED]:
        if spreads := _spreads(comparisons.compare(workspace, [experiment.id]).comparison):
            same = [spread for key, spread in spreads.items() if key in case_keys]
            spread = max(same) if same else median(spreads.values())
            aside = ", other cases" if case_keys and not same else ""
            text = (
                f"{count_text(rounds, 'round')} can detect a change of about "
                f"{detectable_percent(spread, rounds):,.1f}%, going by the "
                f"{100 * spread / math.sqrt(2):.1f}% noise in “{experiment.name}” "
                f"({time_text(experiment.created_at)}{aside})."
            )
            needed = rounds_needed(math.log1p(margin_percent / 100), spread)
            if margin_percent and (needed is None or needed > rounds):
                enough = needed or f"over {MOST_ROUNDS:,}"
                text += f" A change of {margin_percent:g}% needs {enough} rounds."
            return text
    return f"Unknown until this target's noise is known. Run the preset “{PRESET_NAME}”."
