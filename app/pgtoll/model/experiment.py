"""One execution of a plan, or one named set of imported results."""

from dataclasses import dataclass
from typing import Literal

from pgtoll.model.errors import Question
from pgtoll.model.plan import DEFAULT_MARGIN_PERCENT

ExperimentStatus = Literal[
    "queued",
    "running",
    "paused",
    "needs_attention",
    "interrupted",
    "completed",
    "stopped",
    "failed",
]
Request = Literal["pause", "skip", "skip_then_pause", "stop"]
Level = Literal["info", "warning", "error"]

ACTIVE: tuple[ExperimentStatus, ...] = ("queued", "running")
"""A runner is at work."""
RESUMABLE: tuple[ExperimentStatus, ...] = ("paused", "needs_attention", "interrupted")
ENDED: tuple[ExperimentStatus, ...] = ("completed", "stopped", "failed")


@dataclass(frozen=True)
class Experiment:
    """Times are seconds since the Unix epoch."""

    id: int
    uid: str
    """Names it on targets and in bundles, where the id means nothing."""
    name: str
    status: ExperimentStatus
    created_at: float
    variants: tuple[str, ...]
    """The baseline first."""
    target: str | None = None
    """None for imported results."""
    plan_toml: str | None = None
    seed: int | None = None
    rounds: int | None = None
    planned_rounds: int | None = None
    """As fixed beforehand; `rounds` exceeds it when some were added."""
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    overrides: tuple[str, ...] = ()
    finish_by: float | None = None
    runner_pid: int | None = None
    claimed_at: float | None = None
    request: Request | None = None
    question: Question | None = None
    activity: str = ""
    """What the runner is doing, or why it ended."""
    progress: float | None = None
    """How far the activity has come, from 0 to 1, where that is known."""
    ended_at: float | None = None
    notes: str = ""
    tags: tuple[str, ...] = ()
    owes_clearing: bool | None = None
    """It has ended, but its job or files may still be on the target. Stop tries again."""
    bundled: bool = False
    """It came in a bundle, so its plan and its target's name are someone else's."""


@dataclass(frozen=True)
class LogEntry:
    id: int
    time: float
    level: Level
    text: str
