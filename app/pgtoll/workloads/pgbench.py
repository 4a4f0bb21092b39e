"""Transactions, measured by pgbench."""

import itertools
import re
from collections.abc import Iterable, Mapping
from shlex import join
from typing import Annotated, Any, Literal

from pydantic import Field

from pgtoll.formats.pgbench import parse_output
from pgtoll.formats.pgbench_case import pgbench_case
from pgtoll.formats.pgbench_lines import parse_progress
from pgtoll.hosts.detached import OUTPUT, Ending, Launch
from pgtoll.model.field import Entry
from pgtoll.model.finding import Command
from pgtoll.model.job import JobSpec
from pgtoll.model.run import Result
from pgtoll.postgres.data_sets import DataSet
from pgtoll.workloads.context import Context
from pgtoll.workloads.kind import Event, Needs, Reader, Sampled, WorkloadKind
from pgtoll.workloads.loading import Loader
from pgtoll.workloads.parameters import OneOrMany, Parameters

MEASURING = "pgtoll: measuring"
"""Printed between the warm-up's output and the measurement's."""
_BYTES_PER_SCALE = 15 * 2**20
_SCRIPTS = {"select-only": ["-S"], "simple-update": ["-N"], "tpcb-like": []}
# pgbench waits for transactions in flight, and connecting many clients takes a while.
_OVERRUN_S = 300


class PgbenchParameters(Parameters):
    script: Annotated[
        Literal["select-only", "simple-update", "tpcb-like"], Entry("choice", choices=(*_SCRIPTS,))
    ] = Field("select-only", title="Script", description="What each transaction does.")
    scale: Annotated[OneOrMany[Annotated[int, Field(ge=1, le=10**6)]], Entry("list")] = Field(
        [10], title="Scale", description="Sizes of the data. Each unit is about 15 MiB."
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


def _data_set(scale: int) -> DataSet:
    return DataSet(f"pgbench_{scale}", f"pgbench data at scale {scale}", scale * _BYTES_PER_SCALE)


class _Loader(Loader):
    def __init__(self, context: Context, scale: int) -> None:
        super().__init__(context, _data_set(scale))
        self._scale = scale

    async def launch(self, database: str) -> Launch:
        site = self.context.site
        conninfo = await self.context.conninfo(database, measured=False)
        words = [(await site.program("pgbench")).path, "-i", "-q", "-s", str(self._scale), conninfo]
        return Launch(join(words), secrets=await site.job_secrets())

    async def is_whole(self, database: str) -> bool:
        server = await self.context.site.server()
        sizes = await server.query(
            "SELECT (SELECT count(*) FROM pgbench_branches), max(aid) FROM pgbench_accounts",
            database=database,
        )
        return sizes == [(self._scale, self._scale * 100_000)]

    def progress(self, line: str) -> float | None:
        found = re.search(r"tuples \((\d+)%\)", line)
        return int(found[1]) / 100 if found else None


class _Reader(Reader):
    def __init__(self, spec: JobSpec) -> None:
        (self._case,) = spec.cases
        self._warming_up = True

    def feed(self, file: str, line: str) -> Iterable[Event]:
        if line == MEASURING:
            self._warming_up = False
        elif progress := parse_progress(line):
            yield Sampled(self._case, progress.sample(warmup=self._warming_up))

    def finish(self, files: Mapping[str, bytes], ending: Ending) -> Iterable[Result]:
        measured = files.get(OUTPUT, b"").decode(errors="replace").rpartition(MEASURING)[2]
        return [parse_output(measured, self._case, ending.status).result]


class Pgbench(WorkloadKind[PgbenchParameters]):
    name = "pgbench"
    title = "Transactions (pgbench)"

    def model(self, written: Mapping[str, Any]) -> type[PgbenchParameters]:
        return PgbenchParameters

    def jobs(self, parameters: PgbenchParameters) -> list[JobSpec]:
        planned_s = parameters.duration_s + parameters.warmup_s
        return [
            JobSpec(
                self.name,
                parameters.model_dump() | {"scale": scale, "clients": clients},
                (pgbench_case(parameters.script, scale, clients),),
                planned_s,
                planned_s + _OVERRUN_S,
            )
            for scale, clients in itertools.product(parameters.scale, parameters.clients)
        ]

    def needs(self, spec: JobSpec) -> Needs:
        writes = spec.parameters["script"] != "select-only"
        return Needs(
            programs=("pgbench",),
            connections=spec.parameters["clients"],
            data_set=_data_set(spec.parameters["scale"]),
            effects=frozenset({"write"} if writes else ()),
        )

    async def prepare(self, context: Context, spec: JobSpec) -> None:
        await _Loader(context, spec.parameters["scale"]).ensure()

    async def preparation(self, context: Context, spec: JobSpec) -> list[Command]:
        return await _Loader(context, spec.parameters["scale"]).commands()

    async def launch(self, context: Context, spec: JobSpec) -> Launch:
        given = spec.parameters
        pgbench = await context.site.program("pgbench")
        conninfo = await context.conninfo(await _Loader(context, given["scale"]).database())

        def call(seconds: int) -> str:
            options = ["-n", *_SCRIPTS[given["script"]], "-c", str(given["clients"])]
            return join([pgbench.path, *options, "-T", str(seconds), "-P", "1", conninfo])

        lines = ['ulimit -n "$(ulimit -Hn)" 2>/dev/null']
        if given["warmup_s"]:
            lines.append(f"{call(given['warmup_s'])} || exit")
        lines += [f"echo '{MEASURING}'", call(given["duration_s"])]
        return Launch("\n".join(lines), secrets=await context.site.job_secrets())

    def reader(self, spec: JobSpec) -> Reader:
        return _Reader(spec)
