"""A rebootable server: QEMU under software emulation, reached by SSH on loopback only."""

import socket
import subprocess
import time

BOOT_S = 600
"""A boot takes under a minute on an idle machine, and many times that on a busy one."""
ONE_CPU = ("-smp", "1,sockets=1,cores=1,threads=1")
"""It boots with less work, since no emulated CPU spins while it waits for another."""


class Guest:
    """Writes go to a throwaway overlay. Nehalem is affected by Meltdown; it has two threads."""

    def __init__(self, image, scratch, *, keep_changes=False, options=(), drives=None):
        """`drives` replaces the image's own disk, as lab.uefi does."""
        scratch.mkdir(parents=True, exist_ok=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.identity = image / "key"
        self.known_hosts = scratch / "known_hosts"
        self.known_hosts.write_text(
            f"[127.0.0.1]:{self.port} {(image / 'host-key.pub').read_text()}"
        )
        self.console = scratch / "console.log"
        self.console.touch()
        drives = drives or [f"file={image / 'disk.raw'},format=raw,if=virtio"]
        mode = "cache=unsafe" if keep_changes else "cache=unsafe,snapshot=on"
        self._command = [
            # It must not outlive a test run that is killed.
            *("setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64"),
            *("-accel", "tcg,thread=multi", "-cpu", "Nehalem", "-m", "1024"),
            *("-smp", "2,sockets=1,cores=1,threads=2", "-nodefaults", "-vga", "std"),
            *("-display", "none", "-serial", f"file:{self.console}"),
            *(word for drive in drives for word in ("-drive", f"{drive},{mode}")),
            *("-netdev", f"user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-10.0.2.15:22"),
            *("-device", "virtio-net-pci,netdev=n,romfile=", "-device", "virtio-rng-pci"),
            *options,
        ]

    def __enter__(self):
        self._qemu = subprocess.Popen(self._command, stdin=subprocess.DEVNULL)
        try:
            self.wait_until("true")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._qemu.kill()
        self._qemu.wait()

    @property
    def target_options(self):
        """For `pgtoll target add NAME`."""
        return [
            *("--ssh", f"lab@127.0.0.1:{self.port}", "--identity", self.identity),
            *("--known-hosts", self.known_hosts, "--dsn", "dbname=lab", "--allow-reboot"),
        ]

    def _ssh(self, script, timeout_s):
        options = ("BatchMode=yes", "ConnectTimeout=30", "IdentitiesOnly=yes")
        options += ("ServerAliveInterval=10", f"UserKnownHostsFile={self.known_hosts}")
        command = ["ssh", "-F", "none", "-i", self.identity, "-p", str(self.port)]
        command += [*(f"-o{option}" for option in options), "lab@127.0.0.1", "sh -es"]
        return subprocess.run(
            command, input=script, capture_output=True, text=True, timeout=timeout_s
        )

    def run(self, script, timeout_s=180):
        """Runs a script as the user `lab`, who has sudo, and returns its output."""
        done = self._ssh(script, timeout_s)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def wait_until(self, script, timeout_s=BOOT_S):
        """Retries, across reboots, until the script succeeds."""
        deadline = time.monotonic() + timeout_s
        while True:
            assert self._qemu.poll() is None, "QEMU has ended"
            try:
                if (done := self._ssh(script, 120)).returncode == 0:
                    return done.stdout.strip()
            except subprocess.TimeoutExpired:
                pass
            console = self.console.read_text(errors="replace")[-2000:]
            assert time.monotonic() < deadline, f"never true: {script}\n{console}"
            time.sleep(3)

    def shut_down(self):
        self._ssh("sudo systemctl poweroff", 120)
        self._qemu.wait(BOOT_S)
