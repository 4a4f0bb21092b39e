"""Makes sure that a data set is there, complete and of the right size."""

from abc import ABC, abstractmethod

from pgtoll.hosts.detached import Launch
from pgtoll.model.errors import PgtollError
from pgtoll.model.finding import Command
from pgtoll.postgres import data_sets
from pgtoll.postgres.data_sets import DataSet
from pgtoll.workloads.context import Context, carry_out


class Loader(ABC):
    def __init__(self, context: Context, data_set: DataSet) -> None:
        self.context = context
        self.data_set = data_set

    @abstractmethod
    async def launch(self, database: str) -> Launch:
        """Fills the empty database."""

    @abstractmethod
    async def is_whole(self, database: str) -> bool:
        """Whether it holds what it should. It is asked before every job, so it must be quick."""

    def progress(self, line: str) -> float | None:
        return None

    async def database(self) -> str:
        """Its name, or the name that it will get."""
        server = await self.context.site.server()
        stored = await data_sets.find(server, self.data_set)
        return stored.database if stored else await data_sets.free_name(server, self.data_set)

    async def _is_ready(self) -> bool:
        from pgtoll.postgres.connection import QueryError

        stored = await data_sets.find(await self.context.site.server(), self.data_set)
        try:
            return bool(stored and stored.complete and await self.is_whole(stored.database))
        except QueryError:
            return False

    async def ensure(self, *, rebuild: bool = False) -> None:
        context, title = self.context, self.data_set.title
        server = await context.site.server()
        task = context.task(await context.site.load_shell(), "load")
        if not rebuild and await self._is_ready():
            return
        context.voice.say(f"Loading {title}")
        if await task.was_started():
            database = await self.database()
        else:
            database = await data_sets.create(server, self.data_set)
        await carry_out(task, await self.launch(database), f"load {title}", self._show)
        await task.remove()
        if not await self.is_whole(database):
            raise PgtollError(f"{title} is incomplete after loading. See the server's log.")
        await data_sets.mark(server, self.data_set, database, complete=True)

    def _show(self, line: str) -> None:
        if (progress := self.progress(line)) is not None:
            self.context.voice.advance(progress)

    async def commands(self, *, rebuild: bool = False) -> list[Command]:
        if not rebuild and await self._is_ready():
            return []
        database = await self.database()
        server, shell = await self.context.site.server(), await self.context.site.load_shell()
        exists = await data_sets.find(server, self.data_set) is not None
        making = data_sets.statements(self.data_set, database, replace=exists or rebuild)
        title = self.data_set.title
        return [
            Command(f"Make the database for {title}", making),
            Command(f"Load {title}", (await self.launch(database)).script, shell.sudo_user),
            Command(
                f"Remove {title}, if it is not wanted for later experiments",
                f"DROP DATABASE {database};",
                undoes=True,
            ),
        ]
