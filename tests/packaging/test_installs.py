"""Each way of installing gives a pgtoll that works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.basics import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """What is committed, and nothing else."""
    call("git", "clone", "-q", ROOT, tmp_path / "checkout")
    return tmp_path / "checkout"


def installed(tmp_path, requirement):
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", "-q", requirement)
    shutil.rmtree(tmp_path / "checkout")
    return tmp_path / "venv/bin/pgtoll"


def assert_works(pgtoll, tmp_path, home):
    def run(*words):
        return call(pgtoll, *words, cwd=tmp_path, env=os.environ | {"PATH": "/usr/bin:/bin"})

    assert run("--version").startswith("pgtoll ")
    assert json.loads(run("run", "demo", "--target", "sandbox", "--json"))["status"] == "completed"
    assert json.loads(run("compare", "1", "--json"))["rows"][0]["verdict"] == "slower"
    for extension in ("png", "svg", "pdf", "html"):
        run("export", "1", f"report.{extension}")
        assert (tmp_path / f"report.{extension}").stat().st_size > 1000
    plan = 'rounds = 1\n[[workloads]]\nkind = "analytics"\nscale = 0.01\n'
    (tmp_path / "analytics.toml").write_text(plan)
    run("run", "analytics.toml", "--target", "sandbox")
    assert "redis" in run("recipe", "list")

    # Each place imports its own modules when it is first opened.
    script = f"""
        {pgtoll} & app=$!
        window=$(xdotool search --sync --onlyvisible --name '^pgtoll$' | tail -n 1)
        xdotool windowfocus --sync "$window"
        for place in 2 3 4 5; do xdotool key ctrl+$place; sleep 4; done
        xdotool key ctrl+q; wait $app
    """
    call(
        "xvfb-run",
        "-a",
        "sh",
        "-c",
        script,
        env=os.environ | {"QT_QPA_PLATFORM": "xcb"},
        timeout=180,
    )
    assert not (home / "window.log").exists(), (home / "window.log").read_text()


def test_wheel(checkout, tmp_path, home):
    call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, checkout)
    assert_works(installed(tmp_path, next(tmp_path.glob("pgtoll-*.whl"))), tmp_path, home)


def test_git(checkout, tmp_path, home):
    assert_works(installed(tmp_path, f"git+file://{checkout}"), tmp_path, home)


def test_bundle(tmp_path, home):
    archive = call(sys.executable, ROOT / "packaging/bundle.py", tmp_path / "dist").splitlines()[-1]
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    shutil.rmtree(tmp_path / "dist")
    call(tmp_path / "unpacked/pgtoll/install.sh", tmp_path / "prefix")
    assert (tmp_path / "prefix/share/applications/pgtoll.desktop").exists()
    assert_works(tmp_path / "prefix/bin/pgtoll", tmp_path, home)
