"""Opens comparisons of variants, of experiments and of machines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pgtoll.analysis import sides, wording
from pgtoll.analysis.compared import Comparison, Row
from pgtoll.analysis.comparison import compare_sides
from pgtoll.analysis.conditions import Conditions, conditions
from pgtoll.analysis.figures import figure_names
from pgtoll.model.errors import InputError
from pgtoll.model.experiment import Experiment
from pgtoll.services.workspace import Workspace
from pgtoll.stats.ratios import t_quantile


@dataclass(frozen=True)
class Choice:
    """How to compare. The defaults follow the plan."""

    baseline: str | None = None
    figure: str | None = None
    own_baselines: bool = False
    margin_percent: float | None = None


@dataclass(frozen=True)
class Opened:
    """A comparison with all that is said about it. Samples are not loaded."""

    comparison: Comparison
    conditions: Conditions

    @property
    def answer(self) -> str:
        return wording.answer(self.comparison)


def warm_up() -> None:
    """Loads the statistics library, so that the first comparison need not wait for it."""
    t_quantile(1, 0.5)


def choices(workspace: Workspace) -> list[Experiment]:
    return workspace.store.experiments.all()


def find(workspace: Workspace, references: Sequence[str]) -> list[int]:
    return [workspace.store.experiments.find(reference).id for reference in references]


def _arranged(loaded: Sequence[sides.Loaded], choice: Choice) -> tuple[sides.Arrangement, bool]:
    if choice.own_baselines or (len(loaded) == 1 and sides.repeats_on_machines(loaded[0][1])):
        return sides.of_machines(loaded, choice.baseline), True
    if len(loaded) == 1:
        return sides.of_variants(loaded[0], choice.baseline), False
    if choice.baseline is not None:
        raise InputError(
            "Among several experiments the first is the baseline, so no variant can be. "
            "Name one experiment, or compare each with its own baseline."
        )
    return sides.of_experiments(loaded), False


def compare(
    workspace: Workspace, experiment_ids: Sequence[int], choice: Choice | None = None
) -> Opened:
    store, choice = workspace.store, choice or Choice()
    if len(set(experiment_ids)) < len(experiment_ids):
        raise InputError(
            "An experiment cannot be compared with itself. A name means the newest experiment of "
            "that name, so give an older one by its id."
        )
    with store.database.read():
        loaded = [(store.experiments.get(each), store.runs.of(each)) for each in experiment_ids]
        jobs = {job.id: job for each in experiment_ids for job in store.jobs.of(each)}
        ids = {i for j in jobs.values() for i in (j.snapshot_before_id, j.snapshot_after_id) if i}
        snapshots = {each: store.snapshots.get(each) for each in ids}
    arrangement, own_baselines = _arranged(loaded, choice)
    if choice.figure and choice.figure not in (known := figure_names(arrangement.sides)):
        raise InputError(
            f"No run has the figure “{choice.figure}”. There are: {', '.join(known) or 'none'}."
        )
    first, margin = loaded[0][0], choice.margin_percent
    comparison = compare_sides(
        arrangement.sides,
        arrangement.pairs,
        name=", ".join(dict.fromkeys(experiment.name for experiment, _ in loaded)),
        margin_percent=first.margin_percent if margin is None else margin,
        figure_name=choice.figure,
    )
    found = conditions(comparison, jobs, snapshots)
    left_out = [
        f"“{row.pair.side.name}”: {text}"
        for row in comparison.summaries
        for text in row.warnings
        if not comparison.unfinished
    ]
    warnings = (*found.warnings, *comparison.warnings, *left_out, *arrangement.warnings)
    comparison = replace(
        comparison,
        own_baselines=own_baselines,
        warnings=warnings,
        experiments=tuple(experiment for experiment, _ in loaded),
    )
    return Opened(comparison, found)


def _previous(workspace: Workspace, experiment: Experiment) -> Experiment | None:
    for other in workspace.store.experiments.named(experiment.name):
        same_place = other.target == experiment.target and other.variants == experiment.variants
        if other.id < experiment.id and other.status == "completed" and same_place:
            return other
    return None


def regressions(workspace: Workspace, experiment_id: int, margin_percent: float) -> list[str]:
    """A sentence for each row that is slower. A lone variant is held against its last experiment."""
    experiment = workspace.store.experiments.get(experiment_id)
    ids = [experiment_id]
    if len(experiment.variants) < 2:
        if not (previous := _previous(workspace, experiment)):
            return []
        ids.insert(0, previous.id)
    comparison = compare(workspace, ids, Choice(margin_percent=margin_percent)).comparison
    return [wording.sentence(comparison, row) for row in comparison.rows if row.verdict == "slower"]


def _row_document(row: Row) -> dict[str, Any]:
    low, high = row.interval or (None, None)
    experiment = row.pair.side.experiment
    return {
        **({"case": row.case.key} if row.case else {"cases": [case.key for case in row.cases]}),
        "variant": row.pair.side.name,
        "ratio": row.estimate.value if row.estimate else None,
        "low": low,
        "high": high,
        "n": row.estimate.n if row.estimate else 0,
        "verdict": row.verdict,
        "warnings": list(row.warnings),
        "experiment": experiment.id if experiment else None,
        "baseline": row.pair.baseline.name,
        "paired": row.paired,
        "rounds_needed": row.rounds_needed,
        "figure": row.figure.name if row.figure else None,
        "unit": row.figure.unit if row.figure else None,
        "baseline_value": row.baseline_value,
        "value": row.value,
    }


def document(comparison: Comparison, found: Conditions | None = None) -> dict[str, Any]:
    """What `compare --json` prints."""
    return {
        "baseline": comparison.baseline,
        "answer": wording.answer(comparison),
        "margin_percent": comparison.margin_percent,
        "warnings": list(comparison.warnings),
        "notices": list(found.notices if found else ()),
        "rows": [_row_document(row) for row in comparison.rows],
        "summary": [_row_document(row) for row in comparison.summaries],
        "differences": [
            {
                "variant": change.pair.side.name,
                "name": change.name,
                "before": change.before,
                "after": change.after,
                "intended": change.intended,
            }
            for change in (found.changes if found else ())
        ],
    }
