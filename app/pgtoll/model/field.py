"""Describes how a parameter or a switch is entered, for the form and the docs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Entry:
    editor: str = "text"
    """The name of one of the form's EDITORS: text, number, choice, combo, table, group, ..."""
    unit: str = ""
    choices: tuple[str, ...] = ()
    """All the values of a choice; for a list, the words offered beside numbers."""
    advanced: bool = False
    """Whether it is folded away until it is asked for or set."""
    reshapes: bool = False
    """Whether its value decides which other fields there are."""
    placeholder: str = ""
    """The text of an empty field whose default is none or 0, of a flag, or of a table's rows."""
    lines: int = 5
    """The height of code."""
    parts: tuple["Field", ...] = ()
    """The fields of a group."""


@dataclass(frozen=True)
class Field:
    name: str
    title: str
    help: str
    default: Any
    entry: Entry


@dataclass(frozen=True)
class Choice:
    value: str | None
    title: str
    explanation: str = ""
    is_offered: bool = True
