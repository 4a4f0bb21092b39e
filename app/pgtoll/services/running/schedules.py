"""Has this computer start `pgtoll run` at a set time, through systemd or cron."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pgtoll.desktop import timers
from pgtoll.desktop.timers import DAYS, SchedulerName, Timer
from pgtoll.formats.records.record import Record
from pgtoll.model.errors import InputError, PgtollError
from pgtoll.model.experiment import Experiment
from pgtoll.preflight.proposal import commands_to_approve
from pgtoll.runner.process import own_command
from pgtoll.services import targets
from pgtoll.services.planning import plans
from pgtoll.services.workspace import Workspace

__all__ = ["DAYS", "SchedulerName"]

NIGHTLY_WATCH = "nightly-watch"
NO_SCHEDULER = (
    "Neither systemd's user manager nor cron is available on this computer. Install cron, or "
    "have another scheduler start `pgtoll run PLAN --target NAME --yes`."
)


@dataclass(frozen=True)
class Schedule:
    plan: str
    """A saved plan's or a preset's name, or a file's absolute path. It is read at each run."""
    target: str
    at: str
    """The local time of day, as HH:MM."""
    day: str | None
    """One of DAYS, or None for every day."""
    method: SchedulerName

    @property
    def when(self) -> str:
        return f"every {self.day.title() if self.day else 'day'} at {self.at}"


SCHEDULE = Record(
    Schedule,
    lambda x: {"plan": x.plan, "target": x.target, "at": x.at, "day": x.day, "method": x.method},
)


def methods() -> list[SchedulerName]:
    """Lists the schedulers that work on this computer, the better one first."""
    return [name for name, scheduler in timers.SCHEDULERS.items() if scheduler.is_available()]


def plan_choices(workspace: Workspace) -> dict[str, str]:
    """Gives each preset's and saved plan's title by its reference, the nightly watch first."""
    presets = {key: f"{plan['name']} (preset)" for key, plan in plans.presets().items()}
    saved = {name: name for name in plans.saved(workspace)}
    return {NIGHTLY_WATCH: presets[NIGHTLY_WATCH]} | presets | saved


def plan_file_of(workspace: Workspace, experiment: Experiment) -> str:
    """Writes an experiment's plan as it ran, under its present name, so that its trend goes on."""
    path = workspace.home / f"plan-of-experiment-{experiment.id}.toml"
    plans.write_file(plans.from_text(experiment.plan_toml or "") | {"name": experiment.name}, path)
    return str(path)


def _reference(plan: str) -> str:
    """Makes a plan file's path absolute, since a scheduler starts in another folder."""
    with suppress(OSError):
        if Path(plan).is_file():
            return str(Path(plan).absolute())
    return plan


def checked(
    workspace: Workspace, plan: str, target: str, at: str, day: str | None, method: str | None
) -> Schedule:
    """Validates a schedule now, since it would otherwise fail unseen at night."""
    plans.checked(plans.find(workspace, plan), plan)
    targets.get(workspace, target)
    known = {str(name): name for name in timers.SCHEDULERS}
    if method is None and (method := next(iter(methods()), None)) is None:
        raise PgtollError(NO_SCHEDULER)
    if method not in known:
        raise InputError(f"“{method}” is not a scheduler. Use {' or '.join(known)}.")
    day = day and day.lower()
    timer = _timer(workspace, Schedule(plan, target, at.strip(), day, known[method]))
    return Schedule(_reference(plan), target, timer.at, day, known[method])


def cautions(workspace: Workspace, schedule: Schedule) -> list[str]:
    """Lists what the user should know before agreeing to the schedule."""
    plan, found = plans.checked(plans.find(workspace, schedule.plan)), []
    if any(variant.switches for variant in plan.variants):
        reboots = ", and reboots it," if plans.estimate(plan).reboots else ""
        found.append(f"The plan changes {schedule.target}{reboots} each time, without asking.")
    if commands_to_approve(plan):
        found.append("The plan's own commands will run each time, without asking.")
    if targets.get(workspace, schedule.target).ssh:
        found.append(
            "A scheduled run has no SSH agent and cannot ask for a password. "
            "Give the target a key file that needs no passphrase."
        )
    return found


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
    command = [*own_command(), "run", f"--target={schedule.target}", "--yes", "--", schedule.plan]
    if not all(word.isprintable() for word in (*command, str(workspace.home))):
        raise InputError(
            "A name or path with a line break, a tab or bytes that are not UTF-8 cannot be "
            "scheduled. Rename it."
        )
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
    """Gives exactly what installing the schedule writes."""
    return timers.SCHEDULERS[schedule.method].text(_timer(workspace, schedule))


def installed(workspace: Workspace) -> list[Schedule]:
    """Lists the schedules as systemd and cron have them, so that the list cannot go stale."""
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


def remove(workspace: Workspace, plan: str, target: str) -> list[Schedule]:
    # The plan's file may be gone by now.
    references = (plan, str(Path(plan).absolute()))
    if not (found := next(filter(None, (_matching(workspace, r, target) for r in references)), [])):
        raise InputError(
            f"“{plan}” is not scheduled on {target}. `pgtoll schedule list` shows what is."
        )
    for each in found:
        timers.SCHEDULERS[each.method].remove(_timer_name(workspace, each.plan, target))
    return found
