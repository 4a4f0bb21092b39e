"""Today's code reads what each release stored, and prints what that release printed."""

import dataclasses
import gc
import json
import shlex
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from functools import cache

import pytest

from pgtoll.__main__ import main
from pgtoll.formats.records.stored import SNAPSHOT, USER_QUESTION
from pgtoll.services.planning import plan_drafts
from pgtoll.services.results import comparisons
from pgtoll.services.running import experiments
from pgtoll.services.workspace import Workspace

# The internals serve only the last tests, for stored values that no command prints.
from pgtoll.switches.journal_records import from_journal, to_journal
from releases import frozen
from releases.corrections import corrected

read = cache(frozen.read)
RELEASES = frozen.releases()
COMMANDS = [(release, command) for release in RELEASES for command in read(release, "printed")]
each_release = pytest.mark.parametrize("release", RELEASES)


def assert_same(then, now):
    assert list(frozen.differences(then, now)) == []


@pytest.fixture
def pgtoll(release, home, tmp_path, capsys):
    """Gives the JSON of a command, run in this process among the release's input files."""
    files = read(release, "inputs")["files"]
    frozen.unpack_files(files, tmp_path)
    frozen.unpack_files({"recipes/numbers.toml": files["numbers.toml"]}, home)
    thresholds = gc.get_threshold()

    def run(command):
        patch.setattr(sys, "argv", ["pgtoll", *shlex.split(command), "--json"])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert not ended.value.code, printed.err
        return json.loads(printed.out.replace(str(home), frozen.HOME))

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield run
    time.tzset()
    gc.set_threshold(*thresholds)


@pytest.fixture
def stored(release, home, tmp_path):
    """Unpacks the frozen store, and gives a function that queries it as it was frozen."""
    frozen.unpack_store(frozen.HERE / release, home)
    original = shutil.copy(home / "pgtoll.sqlite", tmp_path / "original.sqlite")
    with closing(sqlite3.connect(original)) as connection:
        yield lambda query: connection.execute(query).fetchall()


@pytest.fixture
def opened(stored, home):
    with closing(Workspace(home)) as workspace:
        yield workspace


def by_name(value):
    """Keys a list of presets or recipes by name, since later releases add to them."""
    if isinstance(value, dict):
        return {key: by_name(each) for key, each in value.items()}
    if isinstance(value, list) and all(isinstance(e, dict) and "name" in e for e in value):
        return {each["name"]: each for each in value}
    return value


def test_the_first_release_is_frozen():
    assert "5bf1ed8" in RELEASES


@pytest.mark.parametrize(("release", "command"), COMMANDS)
def test_a_command_prints_and_exports_the_same_values(release, command, stored, pgtoll, tmp_path):
    then = corrected(release, command, read(release, "printed")[command])
    now = {"printed": pgtoll(command)}
    if "exported" in then:
        now["exported"] = frozen.exported(tmp_path / now["printed"]["file"])
    if command in ("plans", "recipe list"):
        then, now = by_name(then), by_name(now)
    assert_same(then, now)


@each_release
def test_the_bundle_imports_with_the_same_runs_and_comparison(release, pgtoll, tmp_path):
    shutil.copy(frozen.HERE / release / frozen.BUNDLE, tmp_path)
    for command, then in read(release, "printed-from-bundle").items():
        assert_same(corrected(release, "", {"printed": then})["printed"], pgtoll(command))
    assert pgtoll(f"import {frozen.BUNDLE}")["runs"] == []


@each_release
def test_a_file_that_the_release_imported_adds_nothing(stored, pgtoll):
    for words in ("off.txt --name pgbench-output --variant off", "table.csv --name table"):
        assert pgtoll(f"import {words}")["runs"] == []


@each_release
def test_a_schedule_is_still_listed(release, stored, pgtoll, schedulers, home):
    schedulers.table.write_text(read(release, "inputs")["crontab"].replace(frozen.HOME, str(home)))
    assert_same(read(release, "printed-with-servers")["schedule list"], pgtoll("schedule list"))


@each_release
def test_the_unrestored_targets_are_reported(stored, pgtoll):
    changed = {each["name"]: each["unrestored"] for each in pgtoll("target list")}
    assert {name for name, changes in changed.items() if changes} == {"db", "rhel"}
    assert "shared_buffers = 20MB" in changed["db"][0]
    assert "mitigations=off" in changed["rhel"][0]
    states = {each["name"]: each["status"] for each in pgtoll("experiments")}
    assert states["unrestored"] == "interrupted"


@each_release
def test_the_journal_leads_to_the_scripts_on_the_targets(release, stored, opened):
    entries = opened.store.journal.unrestored()
    undos = dict(stored("SELECT target, undo FROM journal WHERE restored_at IS NULL"))
    assert {entry.target for entry in entries} == {"db", "rhel"}
    for entry in entries:
        prepared = from_journal(entry.undo)
        # The journal itself notes the target's address beside the preparation.
        now = to_journal(prepared) | {"address": entry.undo.get("address")}
        assert_same(json.loads(undos[entry.target]), now)
        left = read(release, "left-on-targets")[entry.target]
        assert any(prepared.restore_folder.restore_path.endswith(f"/{name}") for name in left)


@each_release
def test_an_experiment_still_waits_for_the_same_thing(stored, opened):
    assert experiments.find(opened, "blocked").blocked_by == ("replication-slots",)
    [(question,)] = stored("SELECT question FROM experiments WHERE name = 'question'")
    asked = experiments.find(opened, "question").question
    assert_same(json.loads(question), USER_QUESTION.dump(asked))
    assert not experiments.left_no_trace(opened, experiments.find(opened, "owes-clearing"))
    assert experiments.left_no_trace(opened, experiments.find(opened, "transactions"))


@each_release
def test_each_snapshot_loads_and_is_not_stored_twice(stored, opened):
    for snapshot_id, content in stored("SELECT id, content FROM snapshots"):
        snapshot = opened.store.snapshots.get(snapshot_id)
        assert_same(json.loads(content), SNAPSHOT.dump(snapshot))
        assert opened.store.snapshots.add(snapshot) == snapshot_id


@each_release
def test_the_window_finds_what_it_remembered(opened):
    own = {item.source: item.document["name"] for item in plan_drafts.load(opened)}
    assert (own["new"], own["saved"]) == ("draft", "saved")
    compared = comparisons.compare(opened, comparisons.find(opened, ["transactions"]))
    demand = comparisons.remembered_demand(opened, compared.comparison)
    assert dataclasses.astuple(demand) == (55, 10, 75)
