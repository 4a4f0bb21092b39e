"""The parameters of a pgbench workload, and of one of its jobs."""

from functools import cached_property
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, JsonValue, ValidationInfo, field_validator

from pgtoll.formats.problems import unknown
from pgtoll.model.field import Entry
from pgtoll.workloads import copies, own_files
from pgtoll.workloads.parameters import JobParameters, OneOrMany, Parameters
from pgtoll.workloads.pgbench import sizes
from pgtoll.workloads.pgbench.scripts import BUILT_IN, Script, scripts_of
from pgtoll.workloads.pgbench.variables import checked_variables

Protocol = Literal["simple", "extended", "prepared"]
_MOST_VALUES = 100


def _script(written: Any) -> Any:
    scripts_of(written)
    return written


def _scale(value: Any) -> Any:
    if isinstance(value, str) and value.isdecimal():
        raise ValueError(f"“{value}” is text. Write the number without quotes.")
    if isinstance(value, str) and value not in sizes.WORDS:
        raise ValueError(unknown("size", value, (*sizes.WORDS, "a number")))
    if not isinstance(value, str) and not (type(value) is int and 0 < value <= sizes.LARGEST_SCALE):
        raise ValueError(f"{value} is not a whole number from 1 to {sizes.LARGEST_SCALE:,}.")
    return value


class PgbenchParameters(Parameters):
    script: Annotated[Any, AfterValidator(_script), Entry("scripts", choices=tuple(BUILT_IN))] = (
        Field(
            "select-only",
            title="Script",
            description="What each transaction does: a built-in script, or your own with weights.",
        )
    )
    scale: Annotated[
        OneOrMany[Annotated[Any, AfterValidator(_scale)]], Entry("list", choices=sizes.WORDS)
    ] = Field(
        [10],
        title="Scale",
        description="Sizes of the data: units of about 15 MiB, or a size by meaning.",
    )
    clients: Annotated[OneOrMany[Annotated[int, Field(ge=1, le=10**5)]], Entry("list")] = Field(
        [8], title="Clients", description="Numbers of concurrent sessions."
    )
    duration_s: Annotated[int, Entry("number", "s")] = Field(
        60, ge=1, le=30 * 86400, title="Duration", description="How long each run is measured."
    )
    warmup_s: Annotated[int, Entry("number", "s")] = Field(
        10, ge=0, le=86400, title="Warm-up", description="Runs first; drawn but not counted."
    )
    rate: Annotated[
        OneOrMany[Annotated[float, Field(ge=0, le=10**8)]],
        Entry("list", "tps", advanced=True, placeholder="no limit"),
    ] = Field(
        [0],
        title="Rate",
        description="Transactions a second to aim for; 0 is no limit. Compared by latency.",
    )
    latency_limit_ms: Annotated[
        float, Entry("number", "ms", advanced=True, placeholder="no limit")
    ] = Field(
        0.0,
        ge=0,
        le=10**7,
        title="Latency limit",
        description="Counts slower transactions, and with a rate skips them; 0 is no limit.",
    )
    protocol: Annotated[Protocol, Entry("choice", choices=get_args(Protocol), advanced=True)] = (
        Field("simple", title="Protocol", description="How statements are sent to the server.")
    )
    threads: Annotated[int, Entry("number", advanced=True, placeholder="automatic")] = Field(
        0,
        ge=0,
        le=4096,
        title="Threads",
        description="Of pgbench. 0 is one for each client, up to the number of CPUs.",
    )
    time_statements: Annotated[
        bool, Entry("flag", placeholder="Give each statement's latency too")
    ] = Field(
        False,
        title="Time statements",
        description="Also gives each statement's latency. pgbench can then understate latencies.",
    )
    connect: Annotated[bool, Entry("flag", advanced=True)] = Field(
        False,
        title="Connect each time",
        description="Opens a new connection for every transaction.",
    )
    variables: Annotated[
        Any,
        AfterValidator(checked_variables),
        Entry("table", placeholder="variable", advanced=True),
    ] = Field(
        {},
        title="Variables",
        description="Values for your own scripts, which write a variable as :name.",
    )
    database: Annotated[
        str, AfterValidator(own_files.database_name), Entry("database", advanced=True)
    ] = Field(
        "",
        title="Own database",
        description="An existing one for your own scripts, which may write to it. "
        "Left empty, they run on pgtoll's data.",
    )
    fresh_copy: Annotated[copies.FreshCopy, Entry("flag", advanced=True)] = False

    _of_a_database = field_validator("fresh_copy")(copies.of_a_database)

    @field_validator("scale", "clients", "rate")
    @classmethod
    def _not_too_many(cls, values: list[Any]) -> list[Any]:
        if len(values) > _MOST_VALUES:
            raise ValueError(f"List at most {_MOST_VALUES} values.")
        return values

    @field_validator("database")
    @classmethod
    def _for_own_scripts(cls, database: str, info: ValidationInfo) -> str:
        if database and "script" in info.data:
            if any(each.text is None for each in scripts_of(info.data["script"])):
                raise ValueError(
                    "Built-in scripts run on pgtoll's data. Use your own, or clear this."
                )
            scales = info.data.get("scale", [1])
            if len(scales) > 1 or isinstance(scales[0], str):
                raise ValueError("Here the scale only sets :scale, so give it as one number.")
        return database


class PgbenchJob(JobParameters):
    script: JsonValue
    size: int | str = Field(alias="scale")
    """The scale, or a size by meaning that has not been worked out. Preflight blocks that."""
    clients: int
    duration_s: int
    warmup_s: int
    rate: int | float
    latency_limit_ms: int | float
    protocol: Protocol
    threads: int
    time_statements: bool
    connect: bool
    database: str
    copy_bytes: int | None = None
    slice_s: int = 0
    variables: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Stored only where there are any."""
    sized: str | None = None
    """The sentence that says how a size by meaning was worked out."""

    @property
    def scale(self) -> int:
        assert isinstance(self.size, int), f"{self.size} has not been worked out"
        return self.size

    @cached_property
    def scripts(self) -> list[Script]:
        return scripts_of(self.script)
