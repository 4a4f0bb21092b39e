"""A plan: workloads, variants and a number of rounds."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from pgtoll.model.field import Entry

DEFAULT_MARGIN_PERCENT = 5.0
MOST_ROUNDS = 1000
LONGEST_NAME = 200
_ABOUT_NAME = "Experiments take this name, and trends follow it."
_ABOUT_ROUNDS = (
    "A round runs every variant once, in shuffled order. More rounds narrow the interval."
)
_ABOUT_ADAPT = "Leave out what the target cannot do, and say so, instead of refusing the plan."
_ABOUT_PRIVATE = "Measure on throwaway servers on the target, and leave its own PostgreSQL alone."
_ABOUT_STOPPING = "End a variant as soon as its answer is in. The rounds are then the most."
_ABOUT_MATCHING = (
    "Give other versions of PostgreSQL the baseline's settings. Otherwise each runs as shipped."
)
_ABOUT_LIMIT = "The comparison then gives the most load that keeps 99% of latencies under this."
_ABOUT_SLICES = (
    "Within a round, the variants take turns of this length. That narrows the interval on a "
    "noisy machine."
)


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
    """A valid plan. Each field is a key of the file and, if it has a title, a row of the form."""

    name: Annotated[str, Field(title="Name", description=_ABOUT_NAME, max_length=LONGEST_NAME)]
    workloads: tuple[Workload, ...]
    variants: tuple[Variant, ...] = (CURRENT,)
    """The variants, the baseline first."""
    rounds: Annotated[
        int, Field(title="Rounds", description=_ABOUT_ROUNDS, ge=1, le=MOST_ROUNDS), Entry("number")
    ] = 5
    margin_percent: Annotated[
        float,
        Field(title="Margin", description="A smaller change counts as equivalent.", ge=0, lt=100),
        Entry("number", "%", advanced=True),
    ] = DEFAULT_MARGIN_PERCENT
    seed: Annotated[
        int | None,
        Field(title="Seed", description="Repeats the order of variants.", ge=-(2**63), lt=2**63),
        Entry("number", advanced=True),
    ] = None
    before_each_run: tuple[str, ...] = ()
    adapt: Annotated[
        bool,
        Field(title="Adapt", description=_ABOUT_ADAPT),
        Entry("flag", advanced=True, placeholder="Leave out what the target cannot do"),
    ] = field(default=False, kw_only=True)
    fallback_variants: tuple[Variant, ...] = field(default=(), kw_only=True)
    """What is compared instead where adapting leaves nothing to compare."""
    private_server: Annotated[
        bool,
        Field(title="Private servers", description=_ABOUT_PRIVATE),
        Entry("flag", advanced=True, placeholder="Measure on throwaway servers on the target"),
    ] = field(default=False, kw_only=True)
    slice_s: Annotated[
        int | None,
        Field(title="Slices", description=_ABOUT_SLICES, ge=1, le=86400),
        Entry("number", "s for each variant in turn", advanced=True, placeholder="none"),
    ] = field(default=None, kw_only=True)
    stop_early: Annotated[
        bool,
        Field(title="Stop early", description=_ABOUT_STOPPING),
        Entry("flag", advanced=True, placeholder="End as soon as the answer is clear"),
    ] = field(default=False, kw_only=True)
    match_settings: Annotated[
        bool,
        Field(title="Match settings", description=_ABOUT_MATCHING),
        Entry("flag", advanced=True, placeholder="Give other versions the baseline's settings"),
    ] = field(default=False, kw_only=True)
    p99_limit_ms: Annotated[
        float | None,
        Field(title="p99 limit", description=_ABOUT_LIMIT, gt=0, le=10**7),
        Entry("number", "ms", advanced=True),
    ] = field(default=None, kw_only=True)
    description: Annotated[
        str, Field(title="Description", description="What the plan is for."), Entry(advanced=True)
    ] = ""

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)


@dataclass(frozen=True)
class Problem:
    """What is wrong with one field of a plan."""

    path: tuple[str | int, ...]
    """Its place in the file: ("workloads", 0, "clients")."""
    message: str

    def __str__(self) -> str:
        parts: list[str] = []
        for part in self.path:
            if isinstance(part, int) and parts:
                parts[-1] = f"{parts[-1].removesuffix('s')} {part + 1}"
            else:
                parts.append(str(part))
        return f"{', '.join(parts)}: {self.message}" if parts else self.message
