import os
import subprocess
import sys

from pgtoll import __version__

_WITHOUT_POSIX = """
import builtins, importlib, pkgutil
real = builtins.__import__
def guarded(name, globals=None, *rest, **more):
    posix_only = name in {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty", "jeepney"}
    importer = (globals or {}).get("__name__", "")
    assert not (posix_only and importer.startswith("pgtoll")), (importer, name)
    return real(name, globals, *rest, **more)
builtins.__import__ = guarded
import pgtoll
names = [each.name for each in pkgutil.walk_packages(pgtoll.__path__, "pgtoll.")]
for name in names:
    if not name.endswith("migrations.env"):
        importlib.import_module(name)
print(len(names))
"""


def test_no_module_needs_posix_to_be_imported():
    assert int(subprocess.check_output([sys.executable, "-c", _WITHOUT_POSIX])) > 100


def test_version(cli):
    assert cli("--version").stdout == f"pgtoll {__version__}\n"


def test_shell_completion(cli):
    asked = {
        "_PGTOLL_COMPLETE": "complete_bash",
        "COMP_WORDS": "pgtoll target re",
        "COMP_CWORD": "2",
    }
    offered = subprocess.check_output(cli.command, env=os.environ | asked, text=True)
    assert offered.split() == ["remove", "restore"]


def test_without_a_display_it_says_so(cli):
    bare = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and k != "QT_QPA_PLATFORM"}
    done = subprocess.run(cli.command, env=bare, capture_output=True, text=True)
    assert done.returncode == 1 and "no display" in done.stderr
