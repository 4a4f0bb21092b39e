import gc
import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Tests must never reach the keyring or the agent of the person who runs them.
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
os.environ.pop("SSH_AUTH_SOCK", None)
os.environ.pop("DBUS_SESSION_BUS_ADDRESS", None)
for name in [name for name in os.environ if name.startswith("PG") and "PGTOLL" not in name]:
    del os.environ[name]

pytest_plugins = [
    "support.basics",
    "support.bus",
    "support.clicks",
    "support.schedulers",
    "support.servers",
    "support.recipes",
    "support.workloads",
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    path = tmp_path / "home"
    monkeypatch.setenv("PGTOLL_HOME", str(path))
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Qt objects must not be left for a later test's threads to collect."""
    yield
    if "qapp" in item.fixturenames:
        gc.collect()
    return True
