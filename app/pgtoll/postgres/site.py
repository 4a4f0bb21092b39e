"""A target at work: its shell, the shell that generates its load, and its PostgreSQL."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from pgtoll.hosts.connect import shell_at
from pgtoll.hosts.probe import probe_host
from pgtoll.hosts.secrets import Secrets
from pgtoll.hosts.shell import Shell
from pgtoll.hosts.ssh_config import route
from pgtoll.model.errors import LinkLostError, NeedsAnswerError, PgtollError, ServerDownError
from pgtoll.model.snapshot import Snapshot
from pgtoll.model.target import Target
from pgtoll.postgres import dsn
from pgtoll.postgres.programs import MissingProgramError, Program, find_program, major_of
from pgtoll.postgres.sandbox import Sandbox
from pgtoll.postgres.server import Server

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Site:
    """Use it with `async with`. Each part connects when it is used, and again after a loss."""

    def __init__(self, target: Target, home: Path, secrets: Secrets) -> None:
        self.host: Shell | None = None if target.managed else shell_at(target.ssh, target, secrets)
        """The database's machine, as the user who logs in. A managed database has none."""
        self._load = self.host
        if self._load is None or target.load_host:
            self._load = shell_at(target.load_host, target, secrets)
        self.near: Shell = self.host or self._load
        """The shell from which the connection string is meant."""
        self._sandbox = Sandbox(home, self.near) if target.is_sandbox else None
        self.target = self._sandbox.target if self._sandbox else target
        self._server = Server(self.near, self.target, secrets)
        self._sandbox_is_up = False
        self._programs: dict[tuple[str, str], Program] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        try:
            if self._sandbox:
                await self._sandbox.leave()
        finally:
            await self.disconnect()

    async def disconnect(self) -> None:
        """Drops every connection, as before a reboot."""
        self._server.close()
        self._sandbox_is_up = False
        for shell in {self.host, self._load}:
            if shell:
                await shell.close()

    async def reach(self) -> None:
        """Logs in to each machine."""
        for shell in dict.fromkeys((self.near, self._load)):
            assert shell
            await shell.run(":")

    async def shells(self) -> list[Shell]:
        """Each one in which jobs may run."""
        return list(dict.fromkeys((await self.load_shell(), self.near)))

    @property
    def has_load_host(self) -> bool:
        """Whether the load comes from another machine than the database's."""
        return self._load is not self.host

    async def load_shell(self) -> Shell:
        """Where pgbench and psql run, as the user who runs them."""
        assert self._load
        if self.target.system_user and self._load is self.near:
            return await self._load.as_user(self.target.system_user)
        return self._load

    async def server(self) -> Server:
        if self._sandbox and not self._sandbox_is_up:
            await self._sandbox.enter()
            self._sandbox_is_up = True
        return self._server

    async def wait_for_server(self, patience_s: float) -> Server:
        """For a PostgreSQL that may be starting or recovering."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + patience_s
        while True:
            try:
                await (server := await self.server()).query("SELECT")
                return server
            except ServerDownError:
                self._sandbox_is_up = False
                if loop.time() > deadline:
                    raise
                await asyncio.sleep(0.5)

    async def program(self, name: str, shell: Shell | None = None) -> Program:
        """One of PostgreSQL's, of the server's version if possible. On the load's machine."""
        shell = shell or await self.load_shell()
        if (shell.name, name) not in self._programs:
            major = None
            with suppress(PgtollError):
                major = major_of(await (await self.server()).value("SHOW server_version"))
            found = await find_program(shell, name, self.target.bin_dir, major)
            self._programs[shell.name, name] = found
        return self._programs[shell.name, name]

    async def conninfo(
        self, database: str | None, application: str, settings: Mapping[str, str] | None = None
    ) -> str:
        """For programs in the load shell. The password goes in `job_secrets`."""
        server = await self.server()
        parameters = (await server.access()).parameters | await server.changes(
            database, settings or {}
        )
        host = parameters["host"]
        is_local = host.startswith("/") or host in _LOOPBACK
        if self.host and self.target.load_host and self.target.ssh and is_local:
            # What is local to the target is its own address to the load host.
            hops = await asyncio.to_thread(route, self.target.ssh, self.target.ssh_config)
            parameters["host"] = hops[-1].host
            parameters.pop("hostaddr", None)
        return dsn.join({**parameters, "application_name": application})

    async def job_secrets(self) -> dict[str, str]:
        password = (await (await self.server()).access()).password
        return {"PGPASSWORD": password} if password else {}

    async def boot_id(self, shell: Shell | None = None) -> str | None:
        output = await (shell or self.near).run(
            "read -r b < /proc/sys/kernel/random/boot_id; echo $b"
        )
        return output.text.strip() or None

    async def snapshot(self, *, with_postgres: bool = True) -> Snapshot:
        """Without PostgreSQL's part where it does not answer: a target need not have one."""
        # A load host's mitigations say nothing about a managed database's.
        snapshot = await probe_host(self.host) if self.host else Snapshot()
        if not with_postgres:
            return snapshot
        try:
            postgres = await (await self.server()).describe()
        except (LinkLostError, NeedsAnswerError):
            raise
        except PgtollError:
            if not self.host:
                raise
            return snapshot
        version = None
        with suppress(MissingProgramError):
            version = (await self.program("pgbench")).version
        return snapshot.model_copy(update={"postgres": postgres, "pgbench_version": version})
