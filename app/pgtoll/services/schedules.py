"""Has this computer start `pgtoll run` at a set time, through systemd or cron."""

import hashlib
import re
import sys
from dataclasses import dataclass

from pgtoll.hosts import timers
from pgtoll.hosts.timers import DAYS, Method, Timer
from pgtoll.model.errors import InputError, PgtollError
from pgtoll.services.workspace import Workspace

__all__ = ["DAYS", "Method"]


@dataclass(frozen=True)
class Schedule:
    plan: str
    """A saved plan's or a preset's name, or a file's absolute path. It is read at each run."""
    target: str
    at: str
    """HH:MM, local time."""
    day: str | None
    """One of DAYS, or None for every day."""
    method: Method

    @property
    def when(self) -> str:
        return f"every {self.day.title() if self.day else 'day'} at {self.at}"


def methods() -> list[Method]:
    """Those that work on this computer, the better one first."""
    return [name for name, scheduler in timers.SCHEDULERS.items() if scheduler.is_available()]


def _timer_name(workspace: Workspace, plan: str, target: str) -> str:
    digest = hashlib.sha256(repr((str(workspace.home), plan, target)).encode()).hexdigest()
    words = re.findall("[a-z0-9]+", f"{plan.rpartition('/')[2]} {target}".lower())
    return "-".join(["pgtoll", "-".join(words)[:40].strip("-") or "plan", digest[:8]])


def _timer(workspace: Workspace, schedule: Schedule) -> Timer:
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", schedule.at)
    if not found:
        raise InputError(f"“{schedule.at}” is not a time of day. Write it like 02:30.")
    if schedule.day is not None and schedule.day not in DAYS:
        raise InputError(f"“{schedule.day}” is not a day. Use one of: {', '.join(DAYS)}.")
    program = (
        [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-m", "pgtoll"]
    )
    command = [*program, "run", f"--target={schedule.target}", "--yes", "--", schedule.plan]
    if not all(word.isprintable() for word in (*command, str(workspace.home))):
        raise InputError("A name or path with a line break or tab cannot be scheduled. Rename it.")
    name = _timer_name(workspace, schedule.plan, schedule.target)
    return Timer(
        name,
        hour=int(found[1]),
        minute=int(found[2]),
        day=schedule.day,
        command=tuple(command),
        home=workspace.home,
        log=workspace.home / f"{name}.log",
        label={"home": str(workspace.home), "plan": schedule.plan, "target": schedule.target},
    )


def text(workspace: Workspace, schedule: Schedule) -> str:
    """Exactly what installing it writes."""
    return timers.SCHEDULERS[schedule.method].text(_timer(workspace, schedule))


def installed(workspace: Workspace) -> list[Schedule]:
    """Read from systemd and cron themselves, so that the list cannot go stale."""
    return [
        Schedule(label["plan"], label["target"], label["at"], label.get("day"), method)
        for method, scheduler in timers.SCHEDULERS.items()
        for label in scheduler.labels()
        if label.get("home") == str(workspace.home) and {"plan", "target", "at"} <= label.keys()
    ]


def install(workspace: Workspace, schedule: Schedule) -> list[str]:
    """Replaces the plan's schedule on that target, if any. Returns what the user should know."""
    timer = _timer(workspace, schedule)
    scheduler = timers.SCHEDULERS[schedule.method]
    if not scheduler.is_available():
        raise PgtollError(scheduler.unavailable)
    earlier = _matching(workspace, schedule.plan, schedule.target)
    scheduler.install(timer)
    for each in earlier:
        if each.method != schedule.method:
            timers.SCHEDULERS[each.method].remove(timer.name)
    return scheduler.cautions()


def _matching(workspace: Workspace, plan: str, target: str) -> list[Schedule]:
    return [each for each in installed(workspace) if (each.plan, each.target) == (plan, target)]


def remove(workspace: Workspace, plan: str, target: str) -> None:
    if not (found := _matching(workspace, plan, target)):
        raise InputError(
            f"“{plan}” is not scheduled on {target}. `pgtoll schedule list` shows what is."
        )
    for each in found:
        timers.SCHEDULERS[each.method].remove(_timer_name(workspace, plan, target))
