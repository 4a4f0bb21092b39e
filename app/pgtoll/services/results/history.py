"""Finds, shows, annotates and deletes what has been measured."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pgtoll.analysis.figures import value_text
from pgtoll.formats.text import decode, is_binary, plain
from pgtoll.model.details import LIMITS
from pgtoll.model.errors import InputError
from pgtoll.model.experiment import ACTIVE, RESUMABLE, Experiment, LogEntry
from pgtoll.model.history import ExperimentFilter, RunFilter
from pgtoll.model.job import Job
from pgtoll.model.run import Run, Sample
from pgtoll.model.snapshot import Snapshot
from pgtoll.model.units import count_text, number_text, time_text
from pgtoll.services import targets
from pgtoll.services.workspace import Workspace

PAGE_ROWS = 60
MOST_RUNS_COUNTED = 10_000
RUN_HEADINGS = ("Run", "Case", "Variant", "Round", "Status", "Result", "Started", "Remarks")
_UNITS = {"s": "s", "ms": "ms", "percent": "%"}
_DETAIL_TITLES = {
    "tps_formula": "TPS counted as by pgbench",
    "latency_stddev": "Standard deviation of latency",
    "initial_connection": "Time to connect",
    "average_connection": "Average time to connect",
    "schedule_lag": "Delay behind the requested rate",
    "logged_transactions": "Transactions in the latency log",
    "pgbench_version": "pgbench version",
    "cold": "Caches were cold",
    "bound_by": "Limited by",
    "bound_because": "Evidence for the limit",
    "cpu_busy": "CPU use",
    "cpu_steal": "CPU taken by the hypervisor",
    "other_load": "CPU taken by other work",
    "checkpoint_buffers": "Buffers written by checkpoints",
}
_DETAILS = (
    *("transactions", "clients", "threads", "scale", "duration_s", "rows"),
    *("bound_by", "bound_because", "cold", "query_plan"),
)


@dataclass(frozen=True)
class ExperimentOverview:
    experiment: Experiment
    run_count: int
    """The number of runs, counted up to MOST_RUNS_COUNTED."""
    cases: tuple[str, ...]
    previous_id: int | None
    """The experiment to compare it with when it has one variant."""

    @property
    def facts(self) -> str:
        each = self.experiment
        place = f"on {each.target}" if each.target else "imported"
        runs = count_text(self.run_count, "run")
        parts = (
            f"Experiment {each.id}",
            each.status.replace("_", " "),
            f"{place} {time_text(each.created_at)}",
            "from a bundle" if each.bundled else "",
            f"at least {runs}" if self.run_count == MOST_RUNS_COUNTED else runs,
            f"tagged {', '.join(each.tags)}" if each.tags else "",
        )
        return " · ".join(filter(None, parts))


def search(
    workspace: Workspace,
    wanted: ExperimentFilter,
    after: Experiment | None = None,
    limit: int = PAGE_ROWS,
    pinned_id: int | None = None,
) -> list[Experiment]:
    """Lists one page of experiments, newest first. The pinned one is always on the first."""
    found = workspace.store.history.experiments(wanted, limit + 1, after.id if after else None)
    if after is not None:
        found = [each for each in found if each.id != pinned_id]
    elif pinned_id is not None and all(each.id != pinned_id for each in found[:limit]):
        with suppress(InputError):
            found.insert(0, workspace.store.experiments.get(pinned_id))
    return found[:limit]


def targets_and_tags(workspace: Workspace) -> tuple[list[str], list[str]]:
    return workspace.store.history.targets(), workspace.store.history.tags()


def overview(workspace: Workspace, experiment_id: int) -> ExperimentOverview:
    store = workspace.store
    with store.database.read():
        experiment = store.experiments.get(experiment_id)
        return ExperimentOverview(
            experiment,
            store.history.count_runs(experiment_id, MOST_RUNS_COUNTED),
            tuple(store.history.cases(experiment_id)),
            store.history.previous_id(experiment),
        )


def page_of_runs(
    workspace: Workspace,
    experiment_id: int,
    wanted: RunFilter,
    after: Run | None = None,
    limit: int = PAGE_ROWS,
) -> list[Run]:
    return workspace.store.history.runs(experiment_id, wanted, limit, after)


def find(workspace: Workspace, reference: str) -> Experiment:
    return workspace.store.experiments.find(reference)


def runs(workspace: Workspace, reference: str) -> list[Run]:
    return workspace.store.runs.of(find(workspace, reference).id)


def job_of(workspace: Workspace, run: Run) -> Job:
    with workspace.store.database.read():
        return workspace.store.jobs.get(workspace.store.runs.get(run.id).job_id)


def snapshots_around(workspace: Workspace, run: Run) -> tuple[Snapshot | None, Snapshot | None]:
    job = job_of(workspace, run)
    before, after = (
        None if each is None else workspace.store.snapshots.get(each)
        for each in (job.snapshot_before_id, job.snapshot_after_id)
    )
    return before, after


def samples(workspace: Workspace, run: Run) -> list[Sample]:
    return workspace.store.series.samples(run.id)


def outputs(workspace: Workspace, run: Run) -> dict[str, bytes]:
    """Gives the files of the run's job, the main one first. Other runs may share them."""
    files = workspace.store.jobs.output(run.job_id)
    return dict(sorted(files.items(), key=lambda file: (not file[1], file[0] != "output")))


def excerpt(data: bytes, most_bytes: int) -> str:
    """Gives a file as text. A long one keeps its start and its end, where a summary stands."""
    if is_binary(data):
        return "This file is not text. Save it to open it in another program."
    if len(data) <= most_bytes:
        return plain(decode(data))
    # Whole multiples of four keep UTF-16 and UTF-32 whole. The end needs the byte-order mark too.
    half = most_bytes // 8 * 4
    parts = data[:half], data[:4] + data[len(data) // 4 * 4 - half :]
    head, tail = (plain(decode(part)) for part in parts)
    gap = "[… The middle is not shown. Save the file to see all of it. …]"
    return "\n".join((head.rpartition("\n")[0] or head, gap, tail.partition("\n")[2] or tail))


def log(workspace: Workspace, experiment_id: int) -> list[LogEntry]:
    return workspace.store.experiments.read_log(experiment_id)


def describe(
    workspace: Workspace,
    experiment_id: int,
    name: str | None = None,
    tags: str | None = None,
    notes: str | None = None,
) -> Experiment:
    """Sets an experiment's name, comma-separated tags and notes. None leaves one as it is."""
    fields: dict[str, Any] = {} if notes is None else {"notes": notes}
    if name is not None:
        if not name.strip():
            raise InputError("The experiment needs a name.")
        fields["name"] = " ".join(name.split())
    if tags is not None:
        each = (" ".join(tag.split()) for tag in re.split("[,\n]", tags))
        fields["tags"] = list(dict.fromkeys(filter(None, each)))
    if fields:
        workspace.store.experiments.update(experiment_id, **fields)
    return workspace.store.experiments.get(experiment_id)


def exclude(workspace: Workspace, run_ids: Sequence[int], reason: str) -> None:
    """Leaves runs out of statistics. They stay stored, and every comparison says so."""
    if not reason.strip():
        raise InputError("Say why. The reason is kept with the run, so that others can judge it.")
    _update_runs(workspace, run_ids, excluded_reason=reason.strip())


def include(workspace: Workspace, run_ids: Sequence[int]) -> None:
    _update_runs(workspace, run_ids, excluded_reason=None)


def annotate(workspace: Workspace, run_ids: Sequence[int], notes: str) -> None:
    _update_runs(workspace, run_ids, notes=notes.strip())


def _update_runs(workspace: Workspace, run_ids: Sequence[int], **fields: Any) -> None:
    with workspace.store.database.write():
        for run_id in run_ids:
            workspace.store.runs.update(workspace.store.runs.get(run_id).id, **fields)


def deletion_question(experiments: Sequence[Experiment]) -> str:
    first = experiments[0]
    what = f"experiment {first.id}, “{first.name}”, with its"
    if len(experiments) > 1:
        what = f"{count_text(len(experiments), 'experiment')} with their"
    return f"Delete {what} runs, samples and raw output? This cannot be undone."


def delete(workspace: Workspace, experiment_ids: Sequence[int]) -> None:
    """Deletes all of the experiments or none, in one transaction with the check for runners."""
    store = workspace.store
    with store.database.write():
        for experiment_id in experiment_ids:
            experiment = store.experiments.get(experiment_id)
            # Stopping clears away what it left on its target, unless that is gone.
            has_target = experiment.target in targets.names(workspace)
            if experiment.status in ACTIVE or (experiment.status in RESUMABLE and has_target):
                raise InputError(
                    f"“{experiment.name}” has not ended, so it cannot be deleted. Stop it first."
                )
            store.experiments.remove(experiment_id)


def run_cells(run: Run) -> tuple[str, ...]:
    """Gives a run's cells under RUN_HEADINGS."""
    excluded = run.excluded_reason is not None
    remarks = [
        *([f"Excluded: {run.excluded_reason}"] if excluded else []),
        *run.warnings,
        run.notes,
    ]
    return (
        str(run.id),
        run.case.title,
        run.variant,
        "" if run.round is None else str(run.round),
        "excluded" if excluded else run.status.replace("_", " "),
        value_text(run.primary.value, run.primary) if run.primary else "",
        time_text(run.started_at) if run.started_at else "",
        " ".join(" · ".join(filter(None, remarks)).split()),
    )


def detail_cells(run: Run) -> list[tuple[str, str]]:
    """Lists a name and a value for each fact that fits on a line or in a tooltip."""
    cells = [("Notes", run.notes)] if run.notes else []
    for name, value in {**run.details, "samples": run.sample_count or None}.items():
        if not isinstance(value, str | int | float) or name.endswith(("query_plan", "_digest")):
            continue
        stem, _, unit = name.rpartition("_")
        title, unit = (stem, _UNITS[unit]) if stem and unit in _UNITS else (name, "")
        if isinstance(value, bool):
            value = "yes" if value else "no"
        elif not isinstance(value, str):
            value = f"{number_text(value)} {unit}".strip()
        elif name == "bound_by":
            value = LIMITS.get(value, value)
        cells.append((_DETAIL_TITLES.get(title) or title.replace("_", " ").capitalize(), value))
    return cells


def iso_time(epoch_s: float | None) -> str | None:
    if epoch_s is None:
        return None
    return datetime.fromtimestamp(epoch_s).astimezone().isoformat(timespec="seconds")


def run_document(run: Run) -> dict[str, Any]:
    """Gives a run as `runs --json` and `import --json` print it."""
    values = {figure.name: figure.value for figure in run.figures}
    return {
        "id": run.id,
        "case": run.case.key,
        "variant": run.variant,
        "round": run.round,
        "status": run.status,
        "value": run.primary.value if run.primary else None,
        "unit": (run.primary.unit or None) if run.primary else None,
        "tps": values.get("tps"),
        "latency_avg_ms": values.get("latency_avg_ms"),
        **{name: run.details.get(name) for name in _DETAILS},
        "samples": run.sample_count,
        "warnings": list(run.warnings),
        "figures": values,
        "time": iso_time(run.started_at),
        "excluded": run.excluded_reason,
        "notes": run.notes,
    }
