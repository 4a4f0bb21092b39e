"""What History asks of the store."""

from dataclasses import dataclass
from typing import NamedTuple

from pgtoll.model.run import Case, Figure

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


class Measurement(NamedTuple):
    """As much of a run as a trend needs."""

    run_id: int
    experiment_id: int
    case: Case
    variant: str
    started_at: float | None
    snapshot_id: int | None
    figure: Figure
