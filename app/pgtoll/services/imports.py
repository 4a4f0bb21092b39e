"""Stores results from elsewhere: all of them, or on any error none."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import PurePath

from pgtoll.formats.imported import ImportedRun, Reading, Source
from pgtoll.formats.table_cells import Cell, times
from pgtoll.formats.text import FormatError
from pgtoll.model.errors import InputError
from pgtoll.model.experiment import Experiment
from pgtoll.model.history import IMPORTED, ExperimentFilter
from pgtoll.model.job import JobSpec, ScheduledJob
from pgtoll.model.run import Case, Figure
from pgtoll.model.units import count_text
from pgtoll.services import bundles
from pgtoll.services.import_sources import Found
from pgtoll.services.workspace import Workspace
from pgtoll.store.store import Store

DEFAULT_VARIANT = "imported"


@dataclass(frozen=True)
class Labelled:
    """A file, and what the user says about it that it does not say itself."""

    found: Found
    variants: dict[str | None, str] = field(default_factory=dict)
    """New names for the file's own. None stands for the runs whose variant it does not name."""
    case: str | None = None
    """For runs whose case the file does not name."""
    started_at: float | None = None
    """For runs whose time the file does not give."""

    def variant_of(self, run: ImportedRun) -> str:
        chosen = self.variants.get(run.variant, "").strip()
        return chosen or run.variant or self.found.folder or DEFAULT_VARIANT


@dataclass(frozen=True)
class Outcome:
    experiment_id: int
    """The one that the last file went to, or in which it already was."""
    run_ids: tuple[int, ...]
    remarks: tuple[str, ...]


def own_variants(reading: Reading) -> list[str | None]:
    return list(dict.fromkeys(run.variant for run in reading.runs))


def label(found: Found, variant: str | None, case: str | None, time: str | None) -> Labelled:
    """One name for the whole file. Variants are never pooled, so several keep their own."""
    own = own_variants(found.reading) if found.reading else []
    if variant is not None and not variant.strip():
        raise InputError("The variant needs a name.")
    renamed = {own[0] if len(own) == 1 else None: variant} if variant else {}
    return Labelled(found, renamed, case, moment(time or ""))


def moment(text: str) -> float | None:
    """A time as the user typed it. Local, unless it names its zone."""
    try:
        return times([Cell(1, text.strip())])[0] if text.strip() else None
    except FormatError as error:
        raise InputError(error.cause) from error


def suggested_name(files: Sequence[Found]) -> str:
    for found in files:
        if found.reading and found.reading.name:
            return found.reading.name
        if found.reading and not found.folder:
            return PurePath(found.name).stem.strip() or found.name
    return f"Import of {datetime.now():%Y-%m-%d}"


def imported_names(workspace: Workspace) -> list[str]:
    """Of the newest experiments that an import can add to."""
    found = workspace.store.history.experiments(ExperimentFilter(target=IMPORTED), 200)
    return list(dict.fromkeys(experiment.name for experiment in found))


def add(workspace: Workspace, files: Sequence[Labelled], name: str | None = None) -> Outcome:
    """A bundle keeps its own name, unless it is imported alone under another."""
    if errors := [each.found.error for each in files if each.found.error]:
        raise InputError("\n".join([*errors, "Nothing was imported."]))
    if not files:
        raise InputError("There is nothing to import. Choose a file.")
    if name is not None and not (name := name.strip()):
        raise InputError("The experiment needs a name.")
    store = workspace.store
    run_ids: list[int] = []
    remarks: list[str] = []
    adder = None
    with store.database.write():
        for each in files:
            found = each.found
            if found.bundle:
                renamed = name if len(files) == 1 else None
                present = store.history.id_of(found.bundle.document.experiment.uid)
                experiment_id, added = bundles.add(store, found.bundle, renamed)
                said = [f"It is already here, as experiment {present}."] if present else []
            else:
                adder = adder or _Adder(store, name or suggested_name([f.found for f in files]))
                experiment_id, (added, said) = adder.experiment.id, adder.add(each)
            run_ids += added
            remarks += [f"{found.name}: {sentence}" for sentence in said]
    return Outcome(experiment_id, tuple(run_ids), tuple(remarks))


class _Adder:
    """Adds files to one imported experiment."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.experiment = self._open(name)
        self._variants = list(self.experiment.variants)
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
        if {file.variant_of(run) for run in reading.runs} <= present:
            return [], ["It is already here, so nothing was added."]
        known = self._known_start(file, reading)
        new = [
            run
            for index, run in enumerate(reading.runs)
            if (variant := file.variant_of(run)) not in present and index >= known.get(variant, 0)
        ]
        remarks = list(reading.remarks)
        if None in file.variants and None not in own_variants(reading):
            remarks.append("It names several variants itself, and they keep their names.")
        if skipped := len(reading.runs) - len(new):
            remarks.append(f"{count_text(skipped, 'run')} had been imported before.")
        # A job has one snapshot. Without any, one job keeps the runs in the file's order.
        groups: dict[str | None, list[ImportedRun]] = {}
        for run in new:
            groups.setdefault(run.variant if reading.snapshots else None, []).append(run)
        run_ids = [each for runs in groups.values() for each in self._add_job(file, digest, runs)]
        self._store.experiments.update(self.experiment.id, variants=self._variants)
        return run_ids, remarks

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

    def _add_job(self, file: Labelled, digest: str, runs: list[ImportedRun]) -> list[int]:
        store, found = self._store, file.found
        assert found.reading is not None and found.format is not None
        snapshot = found.reading.snapshots.get(runs[0].variant or "")
        snapshot_id = store.snapshots.add(snapshot) if snapshot else None
        spec = JobSpec("import", {"file": found.name, "format": found.format.name})
        job_id = store.jobs.add(
            self.experiment.id,
            ScheduledJob(spec, file.variant_of(runs[0]), None),
            "done",
            source_digest=digest,
            snapshot_before_id=snapshot_id,
            snapshot_after_id=snapshot_id,
        )
        self._note(job_id, digest, found.name)
        for source in found.sources:
            store.jobs.append_output(job_id, source.path.name, 0, source.data)
        job = store.jobs.get(job_id)
        run_ids = []
        for run in runs:
            result, variant = run.result, file.variant_of(run)
            if file.case and file.case.strip() and not run.names_its_case:
                result = dataclasses.replace(result, case=Case(file.case.strip()))
            if result.figures:
                self._check_measure(found.name, result.case.key, result.figures[0])
            if variant not in self._variants:
                self._variants.append(variant)
            run_id = store.runs.add(
                job,
                result,
                variant=variant,
                round=run.round,
                started_at=run.started_at or file.started_at,
                notes=run.notes,
                excluded_reason=run.excluded_reason,
            )
            store.series.add_samples(run_id, run.samples)
            run_ids.append(run_id)
        return run_ids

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
