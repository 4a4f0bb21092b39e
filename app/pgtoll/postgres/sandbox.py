"""A private PostgreSQL on this computer. Whoever leaves it last stops it."""

import asyncio
import hashlib
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from shlex import quote
from typing import IO

from pgtoll.hosts.shell import Shell
from pgtoll.model.errors import PgtollError
from pgtoll.model.target import SANDBOX, Target
from pgtoll.postgres import dsn
from pgtoll.postgres.programs import find_program

_ROLE = "pgtoll"


def outer_folder(home: Path) -> Path:
    """For what cannot be in the data folder.

    A socket's path must be short, and root's unprivileged user cannot enter root's home.
    """
    if sys.platform == "win32":
        raise PgtollError("The sandbox needs Linux or macOS. Add a target that is reached by SSH.")
    digest = hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:12]
    return Path(f"/var/tmp/pgtoll-sandbox-{os.getuid()}-{digest}")


class Sandbox:
    def __init__(self, home: Path, shell: Shell) -> None:
        self._home = home
        self._shell = shell
        self._outer = outer_folder(home)
        self._socket_folder = self._outer / "server"
        self._data = self._socket_folder / "data" if os.getuid() == 0 else home / "sandbox"
        self._use: IO[str] | None = None
        self._make_folder()
        self.target = Target(
            name=SANDBOX,
            dsn=dsn.join(
                {
                    "host": str(self._socket_folder),
                    "port": "5432",
                    "user": _ROLE,
                    "dbname": "postgres",
                }
            ),
            work_dir=str(self._outer),
        )

    def _make_folder(self) -> None:
        self._outer.mkdir(exist_ok=True)
        if self._outer.is_symlink() or self._outer.stat().st_uid != os.getuid():
            raise PgtollError(f"{self._outer} belongs to another user. Have it removed.")
        self._outer.chmod(0o711)
        self._socket_folder.mkdir(0o700, exist_ok=True)

    async def _owner(self) -> Shell:
        if os.getuid() != 0:
            return self._shell
        import pwd

        try:
            user = pwd.getpwnam("postgres")
        except KeyError:
            user = pwd.getpwnam("nobody")
        os.chown(self._socket_folder, user.pw_uid, user.pw_gid)
        return await self._shell.as_user(user.pw_name)

    async def _control(self, owner: Shell) -> str:
        version = (await owner.read_file(f"{self._data}/PG_VERSION") or b"0").strip()
        program = await find_program(owner, "pg_ctl", major=float(version))
        return f"{quote(program.path)} -D {quote(str(self._data))}"

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Keeps one process's start and another's stop apart."""
        import fcntl

        with (self._home / "sandbox.turn").open("w") as turn:
            while True:
                try:
                    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    await asyncio.sleep(0.05)
            yield

    async def enter(self) -> None:
        """Also starts it again after a crash."""
        import fcntl

        async with self._alone():
            self._use = self._use or (self._home / "sandbox.lock").open("w")
            fcntl.flock(self._use, fcntl.LOCK_SH)
            owner = await self._owner()
            control, data = await self._control(owner), quote(str(self._data))
            log = quote(f"{self._data}/server.log")
            options = f"-p 5432 -c listen_addresses= -k {self._socket_folder}"
            await owner.check(
                # The last file says that initdb got to its end.
                f"{control} status >/dev/null 2>&1 && exit\n"
                f"[ -e {data}/ready ] || {{ rm -rf {data} && {control} -s init "
                f"-o '-U {_ROLE} -A trust -E UTF8 --no-locale -N' >/dev/null && "
                f": > {data}/ready; }} || exit\n"
                f": > {log}; {control} -s -w -t 300 -l {log} -o {quote(options)} start "
                f">/dev/null 2>&1 || {{ tail -n 5 {log} >&2; exit 1; }}",
                "start the sandbox's PostgreSQL",
                timeout_s=400,
            )

    def _has_orphaned_job(self) -> bool:
        """One whose runner was killed still uses the server."""
        for path in self._outer.glob("pgtoll-*/job-*/pid"):
            with suppress(OSError, ValueError):
                os.kill(int(path.read_text()), 0)
                if not path.with_name("status").exists():
                    return True
        return False

    async def leave(self) -> None:
        import fcntl

        if self._use is None:
            return
        async with self._alone():
            with self._use as use:
                self._use = None
                try:
                    fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return
                if self._has_orphaned_job():
                    return
                owner = await self._owner()
                await owner.run(f"{await self._control(owner)} -m fast -w stop", timeout_s=120)
