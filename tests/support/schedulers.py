"""Stand-ins for crontab, systemctl and loginctl, so that no test reaches this machine's own."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

_CRONTAB = """
[ -e "$here/refuse" ] && { echo "crontab: Permission denied" >&2; exit 1; }
[ "$1" = - ] && exec /bin/cat >"$here/table"
[ -e "$here/table" ] && exec /bin/cat "$here/table"
echo "no crontab for tester" >&2; exit 1
"""
_SYSTEMCTL = """
echo "$*" >>"$here/calls"
[ -e "$here/refuse" ] && [ "$2" = enable ] && { echo "Failed to enable unit" >&2; exit 1; }
exit 0
"""
SYSTEMD_ANALYZE = shutil.which("systemd-analyze")


@dataclass
class Schedulers:
    folder: Path

    @property
    def table(self):
        return self.folder / "table"

    def units(self):
        return sorted((self.folder / "systemd" / "user").glob("*"))

    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def refuse(self):
        (self.folder / "refuse").touch()

    def uninstall(self, *programs):
        for program in programs:
            (self.folder / program).unlink()


@pytest.fixture
def schedulers(tmp_path):
    folder = tmp_path / "schedulers"
    folder.mkdir()
    programs = {"crontab": _CRONTAB, "systemctl": _SYSTEMCTL, "loginctl": "echo Linger=no"}
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\nhere={shlex.quote(str(folder))}\n{script}")
        (folder / name).chmod(0o755)
    # Undone here, since other fixtures need the real PATH to clear up.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder))
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        yield Schedulers(folder)
