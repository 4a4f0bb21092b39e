"""Stores results from elsewhere: all of them, or on any error none."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from pathlib import PurePath

from pgtoll.formats.imported import MOST_RUNS, Reading, Source
from pgtoll.formats.text import FormatError
from pgtoll.model.errors import InputError
from pgtoll.model.experiment import Experiment
from pgtoll.model.history import IMPORTED, ExperimentFilter, NewRun
from pgtoll.model.job import JobSpec, ScheduledJob
from pgtoll.model.run import Figure, Run
from pgtoll.model.units import count_text
from pgtoll.services import bundles
from pgtoll.services.import_labels import Labelled
from pgtoll.services.workspace import Workspace
from pgtoll.store.store import Store


@dataclass(frozen=True)
class Outcome:
    experiment: Experiment
    """The one that the results went to or, of bundles alone, the last."""
    runs: tuple[Run, ...]
    """Those that were added."""
    remarks: tuple[str, ...]
    is_new: bool
    """Whether this import made the experiment."""


def suggested_name(files: Sequence[Labelled]) -> str:
    for found in (each.found for each in files):
        if found.reading and found.reading.name:
            return found.reading.name
        # Pasted text has a name too, but no extension.
        if found.reading and not found.folder and PurePath(found.name).suffix:
            return PurePath(found.name).stem.strip() or found.name
    return f"Import of {datetime.now():%Y-%m-%d}"


def imported_names(workspace: Workspace) -> list[str]:
    """Of the newest experiments that an import can add to."""
    found = workspace.store.history.experiments(ExperimentFilter(target=IMPORTED), 200)
    return list(dict.fromkeys(experiment.name for experiment in found))


def add(
    workspace: Workspace,
    files: Sequence[Labelled],
    name: str | None = None,
    *,
    baseline: str | None = None,
    dry_run: bool = False,
) -> Outcome:
    """A bundle keeps its own name, unless it is imported alone under another.

    A dry run adds the same runs and rolls them back, so it cannot disagree with a real one.
    """
    if errors := [each.found.error for each in files if each.found.error]:
        raise InputError("\n".join([*errors, "Nothing was imported."]))
    if not files:
        raise InputError("There is nothing to import. Choose a file.")
    if name is not None and not (name := name.strip()):
        raise InputError("The experiment needs a name.")
    if (count := sum(len(each.runs) for each in files)) > MOST_RUNS:
        raise InputError(
            f"These are {count:,} runs, and the limit is {MOST_RUNS:,} at a time. "
            "Import them in parts.\nNothing was imported."
        )
    store = workspace.store
    run_ids: list[int] = []
    remarks: list[str] = []
    adder = None
    with store.database.write() as transaction:
        for each in files:
            found = each.found
            if found.bundle:
                renamed = name if len(files) == 1 else None
                present = store.history.id_of(found.bundle.document.experiment.uid)
                experiment_id, added = bundles.add(store, found.bundle, renamed)
                said = [f"It is already here, as experiment {present}."] if present else []
            else:
                adder = adder or _Adder(store, name or suggested_name(files), dry_run)
                experiment_id, (added, said) = adder.experiment.id, adder.add(each)
            run_ids += added
            remarks += [f"{found.name}: {sentence}" for sentence in said]
        if adder:
            adder.finish(baseline)
        runs = store.history.runs_from(run_ids[0]) if run_ids else []
        experiment = store.experiments.get(adder.experiment.id if adder else experiment_id)
        is_new = adder.is_new if adder else bool(runs)
        if dry_run:
            transaction.rollback()
    return Outcome(experiment, tuple(runs), tuple(remarks), is_new)


class _Adder:
    """Adds files to one imported experiment."""

    def __init__(self, store: Store, name: str, dry_run: bool) -> None:
        self._store = store
        self._dry_run = dry_run
        self.experiment = self._open(name)
        self.is_new = not self.experiment.variants
        self._variants = dict.fromkeys(self.experiment.variants)
        self._measures: dict[str, Figure] = {}
        self._by_digest: dict[str, list[int]] = {}
        self._by_file: dict[str, list[int]] = {}
        for file in store.history.imported_files(self.experiment.id):
            self._note(file.job_id, file.digest, file.file)

    def _open(self, name: str) -> Experiment:
        experiments = self._store.experiments
        found = (e for e in experiments.named(name) if e.target is None and e.plan_toml is None)
        return next(found, None) or experiments.get(experiments.add(name, "completed"))

    def _note(self, job_id: int, digest: str, file: str) -> None:
        self._by_digest.setdefault(digest, []).append(job_id)
        self._by_file.setdefault(file, []).append(job_id)

    def _variants_in(self, job_ids: Sequence[int]) -> set[str]:
        return {name for job in job_ids for name in self._store.history.variants_of_job(job)}

    def add(self, file: Labelled) -> tuple[list[int], list[str]]:
        reading, digest = file.found.reading, file.found.digest
        assert reading is not None
        present = self._variants_in(self._by_digest.get(digest, []))
        if set(variants := file.variants()) <= present:
            return [], ["It is already here, so nothing was added."]
        known = self._known_start(file, reading)
        new = [
            index
            for index, variant in enumerate(variants)
            if variant not in present and index >= known.get(variant, 0)
        ]
        remarks = list(reading.remarks)
        if None in file.renamed and None not in file.own_variants:
            remarks.append("It names several variants itself, and they keep their names.")
        if skipped := len(reading.runs) - len(new):
            remarks.append(f"{count_text(skipped, 'run')} had been imported before.")
        # A job has one snapshot. Without any, one job keeps the runs in the file's order.
        groups: dict[str | None, list[int]] = {}
        for index in new:
            own = file.runs[index].variant
            groups.setdefault(own if reading.snapshots else None, []).append(index)
        run_ids = [each for runs in groups.values() for each in self._add_job(file, digest, runs)]
        return run_ids, remarks

    def finish(self, baseline: str | None) -> None:
        variants = sorted(self._variants, key=lambda name: name != baseline)
        self._store.experiments.update(self.experiment.id, variants=variants)

    def _known_start(self, file: Labelled, reading: Reading) -> dict[str, int]:
        """For a file that has grown since its last import: how many runs each variant has seen."""
        source, kind = file.found.sources[0], file.found.format
        known: dict[str, int] = {}
        for job_id in reversed(self._by_file.get(source.name, [])):
            variants = self._variants_in([job_id]) - known.keys()
            if not (kind and variants):
                continue
            data = self._store.jobs.output(job_id).get(source.path.name, b"")
            earlier = Source(source.name, data)
            if data and source.text.startswith(earlier.text):
                try:
                    pairs = zip(kind.read(earlier, ()).runs, reading.runs, strict=False)
                except FormatError:
                    continue
                count = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
                known |= dict.fromkeys(variants, count)
        return known

    def _add_job(self, file: Labelled, digest: str, indexes: list[int]) -> list[int]:
        store, found = self._store, file.found
        assert found.reading is not None and found.format is not None
        snapshot = found.reading.snapshots.get(file.runs[indexes[0]].variant or "")
        snapshot_id = store.snapshots.add(snapshot) if snapshot else None
        spec = JobSpec("import", {"file": found.name, "format": found.format.name})
        job_id = store.jobs.add(
            self.experiment.id,
            ScheduledJob(spec, file.variant_of(indexes[0]), None),
            "done",
            source_digest=digest,
            snapshot_before_id=snapshot_id,
            snapshot_after_id=snapshot_id,
        )
        self._note(job_id, digest, found.name)
        new = [self._new_run(file, index) for index in indexes]
        run_ids = store.history.add_runs(self.experiment.id, job_id, new)
        if not self._dry_run:
            for source in found.sources:
                store.jobs.append_output(job_id, source.path.name, 0, source.data)
            for run_id, index in zip(run_ids, indexes, strict=True):
                store.series.add_samples(run_id, file.runs[index].samples)
        return run_ids

    def _new_run(self, file: Labelled, index: int) -> NewRun:
        run, variant = file.runs[index], file.variant_of(index)
        result = dataclasses.replace(run.result, case=file.case_of(index))
        if result.figures:
            self._check_measure(file.found.name, result.case.key, result.figures[0])
        self._variants.setdefault(variant)
        return NewRun(
            result,
            variant,
            run.round,
            run.started_at or file.started_at,
            run.excluded_reason,
            run.notes,
            # Otherwise they are counted as they are stored.
            len(run.samples) if self._dry_run else 0,
        )

    def _check_measure(self, file: str, case_key: str, figure: Figure) -> None:
        if case_key not in self._measures:
            stored = self._store.history.measure_of(self.experiment.id, case_key)
            self._measures[case_key] = stored or figure
        first = self._measures[case_key]
        if figure.value_as(first) is None:
            raise InputError(
                f"{file}: The case {case_key} is in “{figure.unit}” here, but in “{first.unit}” "
                f"in the rest of “{self.experiment.name}”. Give a case one unit and one "
                "direction, or import under another name.\nNothing was imported."
            )
