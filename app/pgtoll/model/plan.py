"""A plan: workloads, variants and a number of rounds."""

from dataclasses import dataclass, field
from typing import Any

DEFAULT_MARGIN_PERCENT = 5.0


@dataclass(frozen=True)
class Workload:
    """A kind and its parameters, as written. The kind's module gives them their meaning."""

    kind: str
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Variant:
    """A named set of switches, keyed as in the plan file: `settings`, `kernel_args`, ..."""

    name: str
    switches: dict[str, Any] = field(default_factory=dict)


CURRENT = Variant("current")


@dataclass(frozen=True)
class Plan:
    name: str
    workloads: tuple[Workload, ...]
    variants: tuple[Variant, ...] = (CURRENT,)
    """The first is the baseline."""
    rounds: int = 5
    margin_percent: float = DEFAULT_MARGIN_PERCENT
    seed: int | None = None
    before_each_run: tuple[str, ...] = ()
    description: str = ""

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)


@dataclass(frozen=True)
class Problem:
    """What is wrong with one field of a plan."""

    path: tuple[str | int, ...]
    """As in the file: ("workloads", 0, "clients")."""
    message: str

    def __str__(self) -> str:
        parts: list[str] = []
        for part in self.path:
            if isinstance(part, int) and parts:
                parts[-1] = f"{parts[-1].removesuffix('s')} {part + 1}"
            else:
                parts.append(str(part))
        return f"{', '.join(parts)}: {self.message}" if parts else self.message
