"""pgtoll itself runs in the guest, where a real cron and a real systemd start it."""

import compileall
import json
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest
import tomlkit

from lab import image
from lab.guest import Guest
from lab.rig import STARTED
from support.basics import ROOT
from support.servers import quick_plan

pytestmark = [
    pytest.mark.lab,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="The guest has Python 3.11."),
]

HOME = "/home/lab/50% of $HOME's"
PLAN = f"{HOME}/night watch.toml"
SET_UP = f"""
{STARTED}
sudo mount -o ro /dev/vdb /usr/local/lib/python3.11/dist-packages
sudo systemctl start cron user@1000
mkdir {shlex.quote(HOME)}
echo '# Mine.' | crontab -
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A disk with pgtoll and what its commands import."""
    folder = tmp_path_factory.mktemp("packages")
    unused = shutil.ignore_patterns("PySide6*", "mypy*", "PyInstaller", "*.pth", "__editable__*")
    shutil.copytree(sysconfig.get_path("purelib"), tree := folder / "tree", ignore=unused)
    shutil.copytree(ROOT / "app/pgtoll", tree / "pgtoll")
    shutil.copytree(ROOT / "resources", tree / "pgtoll/resources")
    compileall.compile_dir(tree / "pgtoll", quiet=1)
    subprocess.run(["/sbin/mke2fs", "-qt", "ext4", "-d", tree, folder / "disk", "2G"], check=True)
    shutil.rmtree(tree)
    return folder / "disk"


@pytest.fixture(scope="module")
def guest(packages, tmp_path_factory):
    drive = ("-drive", f"file={packages},format=raw,if=virtio,readonly=on")
    with Guest(image.folder(), tmp_path_factory.mktemp("guest"), options=drive) as started:
        started.wait_until(STARTED)
        started.run(SET_UP)
        pgtoll(started, "target", "add", "here", "--dsn", "dbname=lab")
        yield started


def command(*words):
    environment = f"XDG_RUNTIME_DIR=/run/user/1000 PGTOLL_HOME={shlex.quote(HOME)}"
    return f"{environment} python3 -m pgtoll {shlex.join(words)}"


def pgtoll(guest, *words):
    return json.loads(guest.run(command(*words, "--json"), timeout_s=600))


def schedule_soon(guest, method, plan):
    guest.run(f"printf %s {shlex.quote(tomlkit.dumps(plan))} > {shlex.quote(PLAN)}")
    at, day = guest.run("date -d '+150 seconds' '+%H:%M %A'").split()
    options = ("--target", "here", "--at", at, "--day", day, "--method", method)
    pgtoll(guest, "schedule", "add", PLAN, *options)
    assert [each["method"] for each in pgtoll(guest, "schedule", "list")] == [method]


def wait_for_status(guest, name, status):
    query = f"SELECT 1 FROM experiments WHERE name = '{name}' AND status = '{status}'"
    store = f"sqlite3.connect({HOME + '/pgtoll.sqlite'!r})"
    look = f"import sqlite3; exit(not {store}.execute({query!r}).fetchall())"
    guest.wait_until(f"sleep 5; python3 -c {shlex.quote(look)}", timeout_s=900)


def test_cron_starts_an_experiment(guest):
    schedule_soon(guest, "cron", quick_plan("by cron"))
    wait_for_status(guest, "by cron", "completed")
    (run,) = pgtoll(guest, "runs", "by cron")
    assert run["status"] == "completed"

    pgtoll(guest, "schedule", "remove", PLAN, "--target", "here")
    assert guest.run("crontab -l") == "# Mine."


def test_a_timer_starts_an_experiment_and_systemd_can_stop_it(guest):
    systemctl = "XDG_RUNTIME_DIR=/run/user/1000 systemctl --user"
    schedule_soon(guest, "systemd", quick_plan("by timer", duration_s=900, rate=5))
    guest.wait_until("sleep 5; pgrep -f '[p]gbench.*900'", timeout_s=900)

    guest.run(f"{systemctl} stop 'pgtoll-*.service'", timeout_s=600)
    wait_for_status(guest, "by timer", "stopped")
    assert guest.run("pgrep -x pgbench || ls -d /var/tmp/pgtoll* 2>/dev/null || true") == ""

    pgtoll(guest, "schedule", "remove", PLAN, "--target", "here")
    assert "pgtoll" not in guest.run(f"{systemctl} list-timers --all; ls -R ~/.config")
