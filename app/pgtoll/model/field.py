"""How a parameter is entered. Declared once beside its type, for the form and the docs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Entry:
    editor: str = "text"
    """text, number, list, choice, flag, code, folder, or one that the form has registered."""
    unit: str = ""
    choices: tuple[str, ...] = ()
    """All the values of a choice; for a list, the words offered beside numbers."""
    advanced: bool = False
    """Folded away until it is asked for or set."""
    reshapes: bool = False
    """Its value decides which other fields there are."""
    placeholder: str = ""
    """Shown in an empty field that has no default to show."""


@dataclass(frozen=True)
class Field:
    name: str
    title: str
    help: str
    default: Any
    entry: Entry
