"""Stored snapshots, and those of captured trees."""

from pathlib import Path

from pgtoll.hosts.probe import probe_tree
from pgtoll.model.snapshot import Snapshot
from pgtoll.model.target import SANDBOX
from pgtoll.services.workspace import Workspace
from pgtoll.store.snapshots import Sighting

__all__ = ["Sighting", "history", "of_capture", "of_targets"]


def history(workspace: Workspace, target: str) -> list[Sighting]:
    """Newest first; one entry for each time that the target's state changed."""
    return workspace.store.snapshots.history(target)


def of_targets(workspace: Workspace) -> dict[str, Snapshot | None]:
    """The latest of every target. None for one that was never probed."""
    names = dict.fromkeys([SANDBOX, *workspace.store.targets.all()])
    return {name: workspace.store.snapshots.latest(name) for name in names}


def of_capture(root: Path) -> Snapshot:
    return probe_tree(root.expanduser())
