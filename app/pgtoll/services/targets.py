"""Registers, edits, removes and probes targets."""

import dataclasses
from contextlib import AbstractAsyncContextManager
from pathlib import Path, PurePosixPath

from pgtoll.formats.records.stored import TARGET
from pgtoll.formats.secrets import mentions_password, without_secrets
from pgtoll.hosts.address import parse_address
from pgtoll.hosts.ssh import ssh_config
from pgtoll.model.errors import InputError, PgtollError
from pgtoll.model.experiment import ACTIVE, RESUMABLE
from pgtoll.model.snapshot import Snapshot
from pgtoll.model.target import SANDBOX, Target
from pgtoll.postgres import data_sets, dsn
from pgtoll.postgres.access import password_key
from pgtoll.runner import liveness
from pgtoll.services import answers
from pgtoll.services.workspace import Workspace
from pgtoll.sites import control
from pgtoll.sites.machine import Machine
from pgtoll.sites.site import Site, open_site

_LONGEST_NAME = 100
_LEAST_GRACE_S = 10
_LOCAL_FILES = ("identity", "known_hosts", "ssh_config")


class FieldError(InputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclasses.dataclass(frozen=True)
class SizedDataSet:
    database: str
    title: str
    complete: bool
    size_bytes: int


def listed(workspace: Workspace) -> list[Target]:
    """Lists the targets, the sandbox last."""
    own = [TARGET.load(each) for each in workspace.store.targets.all().values()]
    return [*own, Target(name=SANDBOX)]


def get(workspace: Workspace, name: str) -> Target:
    if name == SANDBOX:
        return Target(name=SANDBOX)
    if (definition := workspace.store.targets.get(name)) is None:
        raise InputError(
            f"There is no target “{without_secrets(name)}”. "
            "`pgtoll target list` shows those there are."
        )
    return TARGET.load(definition)


def names(workspace: Workspace) -> list[str]:
    """Lists every target's name, the built-in one first."""
    return [SANDBOX, *workspace.store.targets.all()]


def is_first_launch(workspace: Workspace) -> bool:
    return not workspace.store.experiments.all(limit=1)


def site(workspace: Workspace, target: Target) -> AbstractAsyncContextManager[Site]:
    return open_site(target, workspace.home, workspace.secrets)


async def describe(workspace: Workspace, target: Target) -> str:
    """Says which machine a target really is, or why that is not known. It contacts none."""
    try:
        return await Machine(target, workspace.secrets).describe()
    except PgtollError as error:
        return str(error)


async def confirmation(workspace: Workspace, name: str, question: str) -> str:
    """Puts in front of a question about a target which machine that is."""
    return f"{await describe(workspace, get(workspace, name))}\n\n{question}"


def aliases(config: str | None = None) -> list[str]:
    return ssh_config.aliases(config)


def checked(target: Target) -> tuple[Target, str | None]:
    """Validates a target. Gives it as it is to be stored, and the password taken from its DSN."""
    name = target.name.strip()
    if not name or len(name) > _LONGEST_NAME or not name.isprintable():
        raise FieldError("name", f"Give the target a name of 1 to {_LONGEST_NAME} characters.")
    if mentions_password(name):
        raise FieldError(
            "name", "The name seems to hold a password. Give a short one, such as db1."
        )
    if name == SANDBOX:
        raise FieldError("name", f"“{SANDBOX}” is the built-in target. Choose another name.")
    changes: dict[str, str | None] = {"name": name}
    password = None
    for field in ("ssh", "load_host", "dsn"):
        if (value := getattr(target, field)) is not None:
            try:
                if field == "dsn":
                    changes[field], password = dsn.without_password(value)
                else:
                    parse_address(value)
                    changes[field] = value.strip()
            except InputError as error:
                raise FieldError(field, str(error)) from error
    for field in _LOCAL_FILES:
        if value := getattr(target, field):
            # A runner does not start in this folder.
            try:
                changes[field] = str(Path(value).expanduser().absolute())
            except RuntimeError as error:
                raise FieldError(field, f"“{value}” names an unknown user's home.") from error
    for field in ("work_dir", "bin_dir"):
        value = getattr(target, field)
        if value is not None and not PurePosixPath(value).is_absolute():
            raise FieldError(field, f"“{value}” is not a full path. Start it with a slash.")
    if target.lease_grace_s < _LEAST_GRACE_S:
        raise FieldError("lease_grace_s", f"The lease's grace must be at least {_LEAST_GRACE_S} s.")
    if target.price_per_hour is not None and not 0 < target.price_per_hour < 1e9:
        raise FieldError("price_per_hour", "The price for an hour must be a number above zero.")
    if bool(target.stop_command) != bool(target.start_command):
        field = "start_command" if target.stop_command else "stop_command"
        raise FieldError(field, "Give both a stop and a start command, or neither.")
    if target.managed and (target.ssh or target.allow_reboot):
        raise FieldError("ssh", "A managed database has no shell. Name a load host instead.")
    if target.managed and not target.dsn:
        raise FieldError("dsn", "Give the managed database's connection string.")
    return target.model_copy(update=changes), password


def save(workspace: Workspace, target: Target, *, is_new: bool = True) -> str | None:
    """Stores a target without contacting it. Gives a remark about its password, if any."""
    target, password = checked(target)
    with workspace.store.database.write():
        if is_new and workspace.store.targets.get(target.name) is not None:
            raise FieldError(
                "name", f"There is a target “{target.name}” already. Choose another name."
            )
        if not is_new:
            _check_move(workspace, old := get(workspace, target.name), target)
            workspace.store.journal.keep_address(target.name, TARGET.dump(old))
        defaults = TARGET.dump(Target(name=""))
        given = {key: value for key, value in TARGET.dump(target).items() if value != defaults[key]}
        workspace.store.targets.put(target.name, given)
    if password is None:
        return None
    if workspace.secrets.put(password_key(target.name), password):
        return "The password was taken out of the connection string and put in the keyring."
    remark = answers.not_kept(workspace, "the password")
    return f"The password was taken out of the connection string, and was not saved. {remark}"


def _check_move(workspace: Workspace, old: Target, new: Target) -> None:
    """Refuses an edit that would lose a running job or a restore script, or pool two servers."""
    fields = ("managed", "work_dir", "load_host", "system_user")
    if any(getattr(old, field) != getattr(new, field) for field in fields):
        _refuse_while_in_use(workspace, new.name, "moved")
    if (old.ssh, old.dsn) == (new.ssh, new.dsn):
        return
    for each in workspace.store.experiments.with_status((*ACTIVE, *RESUMABLE)):
        if new.name not in each.targets:
            continue
        if each.status == "paused" or liveness.is_alive(each):
            raise InputError(
                f"The experiment “{each.name}” (id {each.id}) would go on at another address. "
                "Stop it first, or add the other server as a target of its own."
            )
        # It may need attention just because the server's address has changed.
        warning = "The target's address was edited. Resume only if it is still the same server."
        workspace.store.experiments.write_log(each.id, "warning", warning)


def _refuse_while_in_use(workspace: Workspace, name: str, what: str) -> None:
    if workspace.store.journal.unrestored(name):
        raise InputError(f"“{name}” is not in its original state. Restore it before it is {what}.")
    for experiment in (
        *liveness.sweep(workspace.store),
        *workspace.store.experiments.with_status(RESUMABLE),
    ):
        job = workspace.store.jobs.first_not_done(experiment.id)
        is_busy = liveness.is_alive(experiment) or (job and job.status == "running")
        if name in experiment.targets and is_busy:
            raise InputError(
                f"“{name}” cannot be {what} while the experiment “{experiment.name}” "
                f"(id {experiment.id}) uses it. Stop that first."
            )


def remove(workspace: Workspace, name: str) -> None:
    """Forgets a target. Its results stay, and so do its data sets on the server."""
    if get(workspace, name).is_built_in:
        raise InputError("The sandbox is built in and cannot be removed. Its data sets can.")
    _refuse_while_in_use(workspace, name, "removed")
    with workspace.store.database.write():
        workspace.store.targets.remove(name)
        workspace.store.snapshots.forget(name)
    workspace.secrets.forget(password_key(name))


async def probe(workspace: Workspace, name: str) -> Snapshot:
    async with site(workspace, get(workspace, name)) as opened:
        snapshot = await opened.snapshot()
    workspace.store.snapshots.add(snapshot, name)
    return snapshot


async def detect_commands(workspace: Workspace, target: Target) -> tuple[str, str]:
    """Finds the commands that stop and start a target's PostgreSQL. It need not be saved."""
    bare, _ = checked(target.model_copy(update={"stop_command": None, "start_command": None}))
    async with site(workspace, bare) as opened:
        return await control.suggested_commands(opened)


async def list_data_sets(workspace: Workspace, name: str) -> list[SizedDataSet]:
    async with site(workspace, get(workspace, name)) as opened:
        server = await opened.cluster.server()
        return [
            SizedDataSet(
                each.database,
                each.title,
                each.complete,
                await data_sets.size_bytes(server, each.database),
            )
            for each in await data_sets.listed(server)
        ]


async def remove_data_set(workspace: Workspace, name: str, database: str) -> None:
    # It brings in every workload and switch, which the window's first page does without.
    from pgtoll.runner import target_lock

    async with site(workspace, get(workspace, name)) as opened:
        if await target_lock.is_taken(opened):
            raise InputError(
                f"An experiment is using “{name}”. Remove data sets when it has ended."
            )
        await data_sets.drop(await opened.cluster.server(), database)
