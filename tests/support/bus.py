"""A private D-Bus session, for the keyring and for notifications."""

import shutil
import subprocess

import pytest
from jeepney import message_bus
from jeepney.io.blocking import open_dbus_connection

from support.postgres import scratch_folder

# Without service folders, nothing of this machine's desktop can be started through it.
_CONFIGURATION = """<busconfig><type>session</type><listen>unix:path={}/bus</listen>
<policy context="default"><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/>
<allow own="*"/></policy></busconfig>"""


@pytest.fixture
def session_bus(monkeypatch):
    """Gives its folder."""
    folder = scratch_folder()
    (folder / "config").write_text(_CONFIGURATION.format(folder))
    command = ["dbus-daemon", f"--config-file={folder}/config", "--nofork", "--print-address"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", daemon.stdout.readline().strip())
        yield folder
        daemon.terminate()
    shutil.rmtree(folder)


def has_owner(name):
    with open_dbus_connection() as bus:
        return bus.send_and_get_reply(message_bus.NameHasOwner(name)).body[0]
