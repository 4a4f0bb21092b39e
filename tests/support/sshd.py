"""A real sshd on loopback, with keys of its own."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from support.basics import wait_for
from support.postgres import free_port, scratch_folder


def make_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", path], check=True)
    return Path(path)


def public(key):
    return Path(f"{key}.pub").read_text()


class Sshd:
    """`options` are lines of sshd_config. `wrapper` is a command that ends by running sshd."""

    def __init__(self, *options, wrapper=()):
        self.folder = folder = scratch_folder()
        self.port = free_port()
        self.host_key = make_key(folder / "host_key")
        self.identity = make_key(folder / "key")
        self.authorized_keys = folder / "authorized_keys"
        self.authorized_keys.write_text(public(self.identity))
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(self.known_line())
        self.ssh_config = folder / "ssh_config"
        self.ssh_config.write_text("")
        self.address = f"{getpass.getuser()}@127.0.0.1:{self.port}"
        # The first line for a keyword wins.
        lines = [
            *options,
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.host_key}",
            f"AuthorizedKeysFile {self.authorized_keys}",
            "PidFile none",
            "StrictModes no",
            "UsePAM no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "MaxStartups 100",
            # The start-up files of whoever runs the tests are not under test, and can be slow.
            f"SetEnv HOME={folder}",
        ]
        (folder / "config").write_text("\n".join(lines) + "\n")
        self._wrapper = wrapper
        self.start()

    def known_line(self, port=None):
        return f"[127.0.0.1]:{port or self.port} {public(self.host_key)}"

    def start(self):
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        program = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
        assert program, "OpenSSH's server is not installed; `make test` installs it"
        log = self.folder / "log"
        self.process = subprocess.Popen(
            [*self._wrapper, program, "-D", "-f", self.folder / "config", "-E", log]
        )

        def listens():
            assert self.process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for(listens)

    def stop(self):
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        self.process.kill()
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def fields(self):
        """Those of a Target that logs in here."""
        return {
            "ssh": self.address,
            "identity": str(self.identity),
            "known_hosts": str(self.known_hosts),
            "ssh_config": str(self.ssh_config),
        }
