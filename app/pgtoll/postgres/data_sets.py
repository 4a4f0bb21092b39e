"""The databases that pgtoll makes. It never alters or drops one without its own mark."""

import asyncio
import itertools
import json
from dataclasses import dataclass

from pgtoll.model.errors import InputError, PgtollError
from pgtoll.postgres.server import Server, identifier, literal

_MARK = "pgtoll data set "


@dataclass(frozen=True)
class DataSet:
    """One that a workload needs."""

    key: str
    """Lower-case letters, digits and underscores: `pgbench_100`."""
    title: str
    size_bytes: int
    """An estimate, for the check of free space."""


@dataclass(frozen=True)
class StoredDataSet:
    database: str
    key: str
    title: str
    complete: bool
    written: bool = False
    """A run has written to it since it was loaded."""


async def listed(server: Server) -> list[StoredDataSet]:
    rows = await server.query(
        "SELECT datname, shobj_description(oid, 'pg_database') FROM pg_database "
        "WHERE datname ~ '^pgtoll_' AND pg_has_role(datdba, 'USAGE') ORDER BY datname"
    )
    return [stored for name, comment in rows if (stored := _read_mark(name, comment or ""))]


def _read_mark(database: str, comment: str) -> StoredDataSet | None:
    try:
        stored = StoredDataSet(**json.loads(comment.removeprefix(_MARK)))
    except (ValueError, TypeError):
        return None
    # Someone's copy under another name is theirs.
    return stored if comment.startswith(_MARK) and stored.database == database else None


async def find(server: Server, data_set: DataSet) -> StoredDataSet | None:
    return next((each for each in await listed(server) if each.key == data_set.key), None)


async def free_name(server: Server, data_set: DataSet) -> str:
    taken = {name for (name,) in await server.query("SELECT datname FROM pg_database")}
    names = (f"pgtoll_{data_set.key}" + (f"_v{n}" if n > 1 else "") for n in itertools.count(1))
    return next(name for name in names if name not in taken)


async def create(server: Server, data_set: DataSet) -> str:
    """Makes it anew, empty and marked incomplete, and gives the database's name."""
    if old := await find(server, data_set):
        await drop(server, old.database)
    database = await free_name(server, data_set)
    # A Stop between the two would leave a database without its mark.
    making = asyncio.ensure_future(_make(server, data_set, database))
    try:
        await asyncio.shield(making)
    except asyncio.CancelledError:
        await asyncio.wait([making], timeout=10)
        raise
    return database


async def _make(server: Server, data_set: DataSet, database: str) -> None:
    await server.query(_creating(database))
    await mark(server, data_set, database, complete=False)


def _creating(database: str) -> str:
    return f"CREATE DATABASE {identifier(database)} TEMPLATE template0"


def _marking(data_set: DataSet, database: str, complete: bool, written: bool = False) -> str:
    stored = StoredDataSet(database, data_set.key, data_set.title, complete, written)
    return (
        f"COMMENT ON DATABASE {identifier(database)} IS {literal(_MARK + json.dumps(vars(stored)))}"
    )


def statements(data_set: DataSet, database: str, *, replace: bool) -> str:
    """What `create` runs, for a dry run."""
    dropping = [f"DROP DATABASE {identifier(database)}"] if replace else []
    return ";\n".join([*dropping, _creating(database), _marking(data_set, database, False)]) + ";"


async def mark(
    server: Server, data_set: DataSet, database: str, *, complete: bool, written: bool = False
) -> None:
    await server.query(_marking(data_set, database, complete, written))


async def size_bytes(server: Server, database: str) -> int:
    return int(await server.value("SELECT pg_database_size(%s::name)", [database]))


async def drop(server: Server, database: str) -> None:
    from pgtoll.postgres.connection import QueryError

    if database not in {each.database for each in await listed(server)}:
        raise InputError(f"“{database}” is not a data set that pgtoll made, so it is left alone.")
    try:
        await server.query(f"DROP DATABASE {identifier(database)}")
    except QueryError as error:
        raise PgtollError(f"Cannot remove {database}. {error} Close its sessions.") from error
