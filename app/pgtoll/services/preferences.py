"""What the window remembers: its geometry, its theme, and plans that were edited but not saved."""

from typing import Any

from pgtoll.services.workspace import Workspace


def get(workspace: Workspace, name: str, default: Any = None) -> Any:
    value = workspace.store.preferences.get(name)
    return default if value is None else value


def put(workspace: Workspace, name: str, value: Any) -> None:
    workspace.store.preferences.put(name, value)
