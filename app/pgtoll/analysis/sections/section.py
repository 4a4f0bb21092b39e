"""A titled table with the sentences that lead it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pgtoll.model.run import Run


class Line(NamedTuple):
    cells: Sequence[str]
    runs: Sequence[Run] = ()


@dataclass(frozen=True)
class Section:
    title: str
    headings: Sequence[str]
    lines: Sequence[Line]
    numbers: Sequence[int] = ()
    """The columns that line up on the right."""
    lead: Sequence[str] = ()
    """The section's own answer."""
    note: str = ""
    beside_answer: Sequence[str] = ()
    """What belongs next to the comparison's answer, at the top."""
    is_code: bool = False
    """Whether the indentation of its cells matters."""
