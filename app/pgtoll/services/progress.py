"""How far an experiment has come, read from the store alone."""

from dataclasses import dataclass

from pgtoll.model.experiment import Experiment
from pgtoll.model.job import Job
from pgtoll.model.run import Run
from pgtoll.runner import outcome, timing
from pgtoll.services.workspace import Workspace


@dataclass(frozen=True)
class Progress:
    experiment: Experiment
    jobs: list[Job]
    runs: list[Run]

    @property
    def done(self) -> int:
        return sum(job.status == "done" for job in self.jobs)

    @property
    def left_s(self) -> float:
        return timing.left_s(self.jobs)

    @property
    def job(self) -> Job | None:
        """The one that is running, else the last that ran."""
        started = (job for job in self.jobs if job.started_at)
        return max(started, key=lambda job: job.started_at or 0, default=None)

    @property
    def can_retry(self) -> bool:
        return bool(outcome.unfinished_jobs(self.jobs, self.runs))


def of(workspace: Workspace, experiment_id: int) -> Progress:
    store = workspace.store
    with store.database.read():
        experiment = store.experiments.get(experiment_id)
        return Progress(experiment, store.jobs.of(experiment_id), store.runs.of(experiment_id))
