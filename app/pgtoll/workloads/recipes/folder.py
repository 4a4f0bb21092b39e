"""Where the user's own recipes are.

Plans are checked by plain functions that get no workspace, so opening one says it here. A runner
never looks: its jobs carry their recipes.
"""

from pathlib import Path

_path: Path | None = None


def inside(home: Path) -> Path:
    return home / "recipes"


def use(home: Path) -> None:
    global _path
    _path = inside(home)


def path() -> Path | None:
    return _path
