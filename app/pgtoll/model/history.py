"""What History asks of the store."""

from dataclasses import dataclass
from typing import NamedTuple

from pgtoll.model.run import Case, Figure, Result

IMPORTED = ""
"""In a filter, the target of experiments that have none."""


@dataclass(frozen=True)
class ExperimentFilter:
    """None matches anything."""

    text: str = ""
    """Every word must occur in the name, notes, tags, target, variants or cases, or be the id."""
    status: str | None = None
    target: str | None = None
    tag: str | None = None


@dataclass(frozen=True)
class RunFilter:
    case: str | None = None
    variant: str | None = None
    status: str | None = None
    only_excluded: bool = False
    ids: tuple[int, ...] | None = None


class NewRun(NamedTuple):
    """One of many that are stored at once."""

    result: Result
    variant: str
    round: int | None = None
    started_at: float | None = None
    excluded_reason: str | None = None
    notes: str = ""
    sample_count: int = 0


class Measurement(NamedTuple):
    """As much of a run as a trend needs."""

    run_id: int
    experiment_id: int
    case: Case
    variant: str
    started_at: float | None
    snapshot_id: int | None
    figure: Figure
