"""Tells the user beforehand what a plan's switches will do: in words, and as commands."""

from pgtoll.model.finding import Command
from pgtoll.model.units import duration_text
from pgtoll.switches.change import STAGES
from pgtoll.switches.preparation import Preparation


def summary(prepared: Preparation) -> str:
    """For the journal, and the warning that a target is not restored."""
    told = (
        f"{name}: {', '.join(change.texts)}"
        for name, change in prepared.changes.items()
        if len(change.texts) > len(change.connection)
    )
    return "; ".join(told)


def confirmation(prepared: Preparation, target: str, reboots: int) -> str | None:
    if (keeper := prepared.keeper) is None:
        return None
    unchanged = "boot with nothing changed" if reboots else "nothing is changed"
    listed = [f"pgtoll will change {target}, and put it back afterwards."]
    for name, change in prepared.changes.items():
        listed += [f"  {name}", *(f"    • {text}" for text in change.texts or [unchanged])]
    paragraphs = ["\n".join(listed)]
    if reboots:
        paragraphs.append(
            f"It will REBOOT {target} {reboots} times: by {prepared.boot_method} for every "
            "variant in every round, then into its default entry, which is never edited. "
            "Everything on it goes down each time. Have console access at hand: a kernel that "
            "hangs needs a power cycle."
        )
    elif prepared.needs("restart"):
        paragraphs.append(
            "PostgreSQL will be restarted for every variant in every round, and may be at the end. "
            "Each restart ends all its connections."
        )
    if reboots or any(reading.key == "debugfs" for reading in prepared.readings):
        paragraphs.append(
            "While a mitigation is off, the server is exposed to the attacks that it prevents."
        )
    timer = (
        "a systemd unit" if keeper.by_systemd else "a background process, which a reboot would end"
    )
    paragraphs.append(
        f"A lease ({timer}) runs {keeper.restore_path} as {keeper.user} if pgtoll is not heard "
        f"from for a job's planned time and a minute, plus {duration_text(keeper.grace_s)}."
        + (" That reboots the server too." if reboots else "")
        + " Both are removed afterwards."
    )
    return "\n\n".join(paragraphs)


def commands(prepared: Preparation) -> list[Command]:
    if (keeper := prepared.keeper) is None:
        return []
    user, control = keeper.user, keeper.control
    listed = [Command(f"Start the lease in {keeper.folder}", keeper.lease_commands(), user)]
    for name, change in prepared.changes.items():
        steps = sorted(change.steps, key=lambda step: STAGES.index(step.stage))
        listed += [Command(f"{name}: {step.purpose}", step.script, user) for step in steps]
    if control and prepared.needs("restart"):
        listed += control.commands()
    elif control and prepared.needs("reload"):
        listed.append(Command("Reload PostgreSQL", control.signal("HUP"), control.owner))
    purpose = f"Put the target back: {keeper.restore_path}, which also defines the functions above"
    return [*listed, Command(purpose, keeper.restore_script(), user, undoes=True)]
