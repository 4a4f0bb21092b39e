"""What a plan does before each run."""

from collections.abc import Sequence

from pgtoll.model.finding import Command, Effect, Finding
from pgtoll.model.job import JobSpec
from pgtoll.postgres.site import Site
from pgtoll.workloads.context import Context

HELP = {"checkpoint": "Writes out dirty pages, so that no run pays for the one before."}
"""Every step, in the order in which they run."""


def effects(steps: Sequence[str]) -> set[Effect]:
    return set()


async def preflight(site: Site, steps: Sequence[str], specs: Sequence[JobSpec]) -> list[Finding]:
    return []


async def commands(context: Context, spec: JobSpec) -> list[Command]:
    return [Command("Before each run", "CHECKPOINT;")] if context.steps else []


async def run(context: Context, spec: JobSpec) -> None:
    if context.steps:
        await (await context.site.server()).query("CHECKPOINT")
