import pytest
from PySide6.QtCore import Qt

from pgtoll.services.results import history
from support.imports import add, pgbench_output
from support.results import Results, snapshot, study, tps

CTRL = Qt.KeyboardModifier.ControlModifier


def test_an_empty_history_says_what_to_do(user):
    assert user.open().empty.isVisible()


def test_each_run_shows_its_output_snapshot_samples_and_commands(user, workspace, tmp_path):
    second = workspace.store.runs.of(study(workspace, {"off": 1, "pti": 0.9}))[1]
    workspace.store.jobs.append_output(second.job_id, "stdout", 0, b"<b>tps</b> = 7\n")
    after_id = workspace.store.snapshots.add(snapshot(hypervisor="KVM", microcode="0xf4"))
    workspace.store.jobs.update(second.job_id, snapshot_after_id=after_id)
    user.open()
    tabs = user.runs.evidence
    assert user.tab(tabs, "Raw output").notice.text() == "This run has printed nothing."
    user.click_row(user.runs.rows.view, 1)
    raw = tabs.pane("Raw output")
    assert raw.text.toPlainText() == "<b>tps</b> = 7\n"
    user.click(raw.save)
    user.pick_file(tmp_path / "saved.txt")
    assert (tmp_path / "saved.txt").read_bytes() == b"<b>tps</b> = 7\n"
    seen = user.tab(tabs, "Snapshot")
    assert seen.view.table.topLevelItem(0).text(2) == "Mitigation: PTI"
    assert "Microcode: 0xf0 → 0xf4" in seen.notice.text()
    assert [curve.points.count for curve in user.tab(tabs, "Over time").curves[0]] == [5, 30]
    assert user.tab(tabs, "Commands").text.toPlainText().startswith("pgbench -n")
    throughput = user.tab(tabs, "Figures").figures.topLevelItem(0)
    assert throughput.text(1) == f"{second.primary.value:,.0f} tps"


@pytest.mark.parametrize("batch_s", [0, 60])
def test_the_rows_in_view_get_their_results(user, workspace, qtbot, monkeypatch, batch_s):
    monkeypatch.setattr("pgtoll.gui.history.results._LONGEST_BATCH_S", batch_s)
    for number in range(20):
        Results(workspace, variants=["off"]).rounds("off", [100 + number] * 2)
    table = user.open().experiments.rows
    count = len(table.in_view())
    assert 3 < count < 20
    qtbot.waitUntil(lambda: all(map(table.results.of, table.in_view())), timeout=30_000)
    assert [*map(table.results.of, table.in_view())] == [f"{119 - n} tps" for n in range(count)]
    assert table.results.of(table.rows[-1]) == ""
    table.view.scrollToBottom()
    qtbot.waitUntil(lambda: table.results.of(table.rows[-1]) == "100 tps", timeout=30_000)


def test_search_and_filters(user, workspace):
    Results(workspace, "kernel", target="db1", tags=["q3"])
    Results(workspace, "jit", status="failed", target="db2")
    add(workspace, pgbench_output(), name="old")
    page = user.open()
    listing = page.experiments
    assert user.listed == ["old", "jit", "kernel"]
    user.type(listing.search, "select-only")
    assert user.listed == ["old"]
    user.type(listing.search, "absent")
    assert page.no_match.isVisible()
    user.type(listing.search, "")
    for box, text, name in (
        (listing.status, "Failed", "jit"),
        (listing.target, "Imported", "old"),
        (listing.tag, "q3", "kernel"),
    ):
        user.choose(box, text)
        assert (user.listed, page.view.name.text()) == ([name], name)
        box.setCurrentIndex(0)


def test_scrolling_reads_on_and_a_refresh_keeps_the_place(user, workspace, app):
    add(workspace, "value\n" + "".join(f"{n}\n" for n in range(150)))
    user.open()
    rows = user.runs.rows
    assert len(rows.rows) < 150
    user.wait(lambda: rows.view.scrollToBottom() or len(rows.rows) == 150)
    user.click_row(rows.view, 140)
    app.experiments_changed.emit()
    user.wait()
    assert [run.primary.value for run in rows.rows] == list(range(150))
    assert [run.primary.value for run in rows.chosen()] == [140]


def test_renaming_keeps_what_was_typed_when_it_is_refused(user, workspace):
    experiment_id = Results(workspace).id
    page = user.open()
    page.view.describe.trigger()
    dialog = user.dialog()
    user.type(dialog.fields["Name"], "")
    user.type(dialog.fields["Tags"], "kernel, q3")
    user.type(dialog.fields["Notes"], "For the report")
    user.click(dialog.ok)
    assert dialog.notice.text() == "The experiment needs a name."
    user.type(dialog.fields["Name"], "<i>new</i>")
    user.click(dialog.ok)
    stored = workspace.store.experiments.get(experiment_id)
    assert (stored.tags, stored.notes) == (("kernel", "q3"), "For the report")
    assert (user.listed, page.view.name.text()) == (["<i>new</i>"], "<i>new</i>")


def test_excluding_takes_a_reason_and_can_be_undone(user, workspace):
    study(workspace, {"off": 1, "pti": 0.9})
    user.open()
    pane = user.runs
    user.click_row(pane.rows.view, 2, CTRL)
    user.click(pane.exclude)
    dialog = user.dialog()
    user.click(dialog.ok)
    assert "Say why" in dialog.notice.text()
    user.type(dialog.fields["Reason"], "A backup ran")
    user.click(dialog.ok)
    user.choose(pane.status, "Excluded")
    assert [(run.id, run.excluded_reason) for run in pane.rows.rows] == [
        (1, "A backup ran"),
        (3, "A backup ran"),
    ]
    user.click(pane.note)
    user.type(user.dialog().fields["Note"], "See the ticket")
    user.click(user.dialog().ok)
    user.click(pane.include)
    assert pane.notice.text() == "No run matches."
    assert workspace.store.runs.get(3).notes == "See the ticket"


def test_deleting_needs_a_confirmation(user, workspace):
    Results(workspace, "kept")
    Results(workspace, "gone")
    page = user.open()
    for answer, names in (("Cancel", ["gone", "kept"]), ("Delete", ["kept"])):
        page.view.delete.trigger()
        user.answer(answer)
        assert user.listed == names
    assert page.view.name.text() == "kept"


def test_the_buttons_lead_to_the_other_pages(user, workspace, app):
    for status in ("completed", "completed", "paused", "running"):
        Results(workspace, "watch", ["current"], status, target="db1", plan_toml="rounds = 3")
    asked = []
    for name in ("live", "resume", "plan", "comparison"):
        getattr(app, f"{name}_wanted").connect(lambda *what, name=name: asked.append((name, *what)))
    page = user.open()
    view, listing = page.view, page.experiments.rows.view
    user.click(view.watch)
    user.click_row(listing, 1)
    user.click(view.resume)
    user.click(view.again)
    user.click(view.compare)
    user.click_row(listing, 3, CTRL)
    user.click(view.compare)
    assert asked == [
        ("live", 4),
        ("resume", 3),
        ("plan", "rounds = 3", "db1"),
        ("comparison", [2, 3]),
        ("comparison", [1, 3]),
    ]


def test_a_bundle_goes_out_and_its_plan_is_not_trusted_on_return(user, workspace, app, tmp_path):
    here = study(workspace, {"off": 1})
    page = user.open()
    page.view.bundle.trigger()
    user.pick_file(tmp_path / "out")
    history.delete(workspace, [here])
    page.import_paths([tmp_path / "out.pgtoll"])
    dialog = user.dialog()
    user.wait(dialog.ok.isEnabled)
    user.click(dialog.ok)
    assert "from a bundle" in page.view.facts.text()
    targets = []
    app.plan_wanted.connect(lambda _, target: targets.append(target))
    user.click(page.view.again)
    assert targets == []
    user.answer("Open the plan")
    assert targets == [""]
    assert not page.view.schedule.isEnabled()


def test_show_runs_reaches_an_old_experiment_through_any_filter(user, workspace):
    old = study(workspace, {"off": 1, "pti": 0.9}, name="old")
    for _ in range(history.PAGE_ROWS + 5):
        Results(workspace, "newer")
    page = user.open()
    user.type(page.experiments.search, "newer")
    user.tab(page.view.tabs, "Log")
    page.show_runs(old, [4, 7])
    user.wait()
    assert page.view.name.text() == "old"
    assert user.runs.isVisible()
    assert [run.id for run in user.runs.rows.rows] == [4, 7]
    user.click(user.runs.show_all)
    assert len(user.runs.rows.rows) == 10


def test_a_running_experiment_fills_in_by_itself(user, workspace):
    results = Results(workspace, status="running", target="db1")
    user.open()
    results.run("off", 1, tps(5))
    user.wait(lambda: user.runs.rows.rows)
    assert user.runs.rows.rows[0].primary.value == 5
