import pytest
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QGuiApplication, QHelpEvent, QImage
from PySide6.QtWidgets import QFileDialog, QLabel, QLineEdit, QToolTip

from pgtoll.analysis.charts.views import KINDS
from pgtoll.gui.compare.chooser import Chooser
from pgtoll.gui.compare.export_dialog import ExportDialog
from pgtoll.gui.compare.page import ComparePage
from pgtoll.model.palette import variant_colour
from support.results import GRID, LONG_NAMES, Results, study

TWO = {"off": 1, "pti": 0.8}
LEFT = Qt.MouseButton.LeftButton


class User:
    def __init__(self, qtbot, app):
        self.qtbot, self.app = qtbot, app
        self.page = ComparePage(app)
        qtbot.addWidget(self.page)
        self.page.resize(1100, 680)
        self.page.show()
        self.findings, self.controls = self.page.findings, self.page.controls
        self.card = self.findings.chart
        self.wait()

    def wait(self):
        self.qtbot.waitUntil(lambda: not self.app.worker.pending, timeout=60_000)
        self.qtbot.wait(10)

    def open(self, *ids):
        self.page.show_experiments(ids)
        self.wait()

    def click(self, widget, **where):
        self.qtbot.mouseClick(widget, LEFT, **where)
        self.wait()

    def pick(self, box, text):
        box.showPopup()
        index = box.model().index(box.findText(text, Qt.MatchFlag.MatchStartsWith), 0)
        assert index.isValid(), [box.itemText(n) for n in range(box.count())]
        box.view().setCurrentIndex(index)
        self.qtbot.keyClick(box.view(), Qt.Key.Key_Return)
        self.wait()

    @property
    def answer(self):
        return self.findings.answer.text()


@pytest.fixture
def user(qtbot, app):
    return User(qtbot, app)


def test_an_empty_page_says_what_to_do_and_fills_by_itself(user, app, workspace):
    assert user.page.empty.isVisible()
    study(workspace, TWO)
    app.experiments_changed.emit()
    user.wait()
    assert not user.page.empty.isVisible()
    assert user.answer.startswith(
        "Mitigations cost 19.1% of throughput (95% interval 15.4% to 22.6%"
    )


def test_baseline_figure_cases_and_margin_can_be_chosen(user, workspace):
    user.open(study(workspace, TWO, GRID, rounds=4))
    assert user.findings.results.table.topLevelItemCount() == 9
    cost = user.answer.partition(" Of the ")[0]
    user.pick(user.controls.baseline, "pti")
    assert user.answer.startswith(f"{cost} Of the 8 cases of “off”: 8 faster.")
    user.pick(user.controls.cases, "simple-update")
    assert "over 4 cases (simple-update)" in user.answer
    user.pick(user.controls.figure, "System CPU")
    assert "more system CPU time per transaction" in user.answer
    user.controls.margin.setValue(900)
    user.wait()
    assert "equivalent" in user.answer
    assert "chosen afterwards" in user.findings.caution.text()


def test_a_bar_is_painted_where_it_is_described_and_tells_and_opens_its_runs(user, app, workspace):
    each = study(workspace, TWO)
    user.open(each)
    canvas, chart = user.card.view.canvas, user.card.view.chart
    bar = chart.boxes[1]
    place = canvas.place_of(bar.x[1] / 2, sum(bar.y) / 2)
    assert canvas.viewport().grab().toImage().pixelColor(place).name() == variant_colour(1).lower()
    user.qtbot.mouseMove(canvas.viewport(), place)
    user.qtbot.waitUntil(lambda: "95% interval" in QToolTip.text())
    resting = QHelpEvent(QEvent.Type.ToolTip, place, canvas.viewport().mapToGlobal(place))
    QGuiApplication.sendEvent(canvas.viewport(), resting)
    user.qtbot.wait(500)
    assert QToolTip.isVisible()
    with user.qtbot.waitSignal(app.runs_wanted) as wanted:
        user.click(canvas.viewport(), pos=place)
    assert (wanted.args[0], sorted(wanted.args[1])) == (each, list(range(1, 11)))
    dot = min(chart.dots, key=lambda dot: dot.x)
    with user.qtbot.waitSignal(app.runs_wanted) as wanted:
        user.click(canvas.viewport(), pos=canvas.place_of(dot.x, dot.y))
    assert len({workspace.store.runs.get(run_id).round for run_id in wanted.args[1]}) == 1


def test_a_row_opens_its_runs_from_the_keyboard(user, app, workspace):
    user.open(study(workspace, TWO, GRID[:2], rounds=2))
    table = user.findings.results.table
    table.setCurrentItem(table.topLevelItem(2))
    with user.qtbot.waitSignal(app.runs_wanted) as wanted:
        user.qtbot.keyClick(table, Qt.Key.Key_Return)
    assert {workspace.store.runs.get(run_id).case for run_id in wanted.args[1]} == {GRID[1]}


def test_every_chart_shows_and_answers_the_pointer_without_widening_the_page(user, workspace):
    user.open(study(workspace, LONG_NAMES, GRID, rounds=2))
    view = user.card.view
    for kind in KINDS.keys() - {"whole-system", "latency-limit"}:
        user.pick(user.card.kind, KINDS[kind])
        chart = view.chart
        if chart.lines:
            mark, middle = chart.lines[-1], len(chart.lines[-1].x) // 2
            x, y = mark.x[middle], mark.y[middle]
        else:
            mark = (chart.tiles or chart.boxes)[-1]
            x, y = (mark.x, mark.y) if chart.tiles else (sum(mark.x) / 2, sum(mark.y) / 2)
        assert view.canvas.source_at(QPointF(view.canvas.place_of(x, y))).runs, kind
        assert user.findings.width() <= user.page.width() == 1100


def test_zooming_in_is_said_on_the_axis(user, workspace):
    user.open(study(workspace, TWO, GRID[:2]))
    user.pick(user.card.kind, KINDS["scaling"])
    axis = user.card.view.canvas.getAxis("left")
    assert "zero" not in axis.labelText
    user.card.zoom.click()
    assert "does not start at zero" in axis.labelText.replace("<br>", " ")


def test_several_experiments_are_ticked_and_each_held_against_itself(user, workspace):
    intel, _ = (study(workspace, TWO, name=name, target=name) for name in ("intel", "amd"))
    user.open(intel)
    user.click(user.page.several)
    chooser = user.page.findChild(Chooser)
    user.qtbot.keyClicks(chooser.search, "amd")
    user.wait()
    chooser.table.topLevelItem(1).setCheckState(0, Qt.CheckState.Checked)
    user.click(chooser.compare)
    assert "confounded" in user.findings.caution.text()
    user.pick(user.controls.baseline, "amd")
    assert user.page.opened.comparison.baseline == "amd"
    user.pick(user.controls.baseline, "Each machine's own baseline")
    assert [row.verdict for row in user.page.opened.comparison.rows] == ["slower", "slower"]


def test_a_comparison_that_cannot_be_made_says_why_and_can_be_mended(user, workspace):
    user.open(study(workspace, TWO), study(workspace, {"a": 1, "b": 1}, name="other"))
    assert "match no variant" in user.page.notice.text()
    assert not user.page.export.isEnabled()
    user.pick(user.controls.baseline, "Only study")
    assert not user.page.notice.text()
    assert len(user.page.opened.comparison.rows) == 3


def test_a_running_experiment_is_followed_and_judged_at_its_end(user, app, workspace):
    results = Results(workspace, status="running").rounds("off", [100, 101]).rounds("pti", [50, 51])
    user.open(results.id)
    assert user.answer.startswith("No verdict yet")
    user.pick(user.card.kind, KINDS["absolute"])
    workspace.store.experiments.update(results.id, status="completed")
    app.experiments_changed.emit()
    user.wait()
    assert "slower" in user.answer
    assert user.card.view.chart.title == "Throughput"


def test_a_deleted_experiment_leaves_the_page(user, app, workspace):
    each = study(workspace, TWO)
    user.open(each)
    workspace.store.experiments.remove(each)
    app.experiments_changed.emit()
    user.wait()
    assert user.page.empty.isVisible()


def test_names_are_never_read_as_markup(user, workspace):
    user.open(study(workspace, {"<h1>off": 1, "<img src=x>": 0.8, "<b>": 0.7}, GRID[:2]))
    labels = [label for label in user.page.findChildren(QLabel) if "<h1>off" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    assert "&lt;img src=x&gt;" in user.card.view.legend.text()
    assert "&lt;h1&gt;off" in user.findings.results.table.topLevelItem(0).toolTip(0)


def test_headroom_follows_the_users_figures_which_the_target_remembers(user, workspace):
    user.open(study(workspace, TWO))
    hardware = user.findings.hardware
    assert not hardware.answer.text()
    user.click(hardware.ask)
    assert "is enough. With “pti”, peak CPU use would be 75%" in hardware.answer.text()
    hardware.growth.setValue(20)
    user.wait()
    assert "is too small. With “pti” and the growth," in hardware.answer.text()
    hardware.peak.setValue(30)
    user.wait()
    user.open(study(workspace, TWO, name="elsewhere", target="db2"))
    assert not hardware.answer.text()
    hardware.peak.setValue(99)
    user.open(study(workspace, TWO, name="again"))
    assert hardware.peak.value() == 30
    assert "is enough" in hardware.answer.text()


def test_the_window_asks_which_variant_runs_today_and_remembers_it(user, workspace):
    first, second = TWO
    user.open(study(workspace, TWO))
    hardware = user.findings.hardware
    user.click(hardware.ask)
    assert f"seen under “{first}”" in hardware.answer.text()
    user.qtbot.keyClick(hardware.today, Qt.Key.Key_Down)
    user.wait()
    user.open(study(workspace, TWO, name="again"))
    assert f"seen under “{second}”" in hardware.answer.text()


def test_one_variant_keeps_its_table(user, workspace):
    user.open(study(workspace, {"current": 1}))
    assert not user.findings.results.isVisible()
    assert user.findings.cards[0].table.topLevelItem(0).text(2).endswith(" tps")


def test_a_chart_is_previewed_copied_and_saved(user, workspace, tmp_path):
    user.open(study(workspace, TWO))
    user.click(user.card.copy)
    assert QGuiApplication.clipboard().image().width() == 1600
    user.click(user.card.export)
    dialog = user.page.findChild(ExportDialog)
    before = dialog.preview.pixmap().toImage()
    dialog.fit_height.click()
    dialog.width_px.setValue(900)
    user.qtbot.waitUntil(lambda: dialog.preview.pixmap().toImage() != before, timeout=60_000)
    assert dialog.preview.pixmap().width() == dialog.preview.pixmap().height()
    user.click(dialog.save)
    files = dialog.findChild(QFileDialog)
    files.findChild(QLineEdit, "fileNameEdit").setText(str(tmp_path / "6.1 chart"))
    files.accept()
    user.wait()
    assert QImage(tmp_path / "6.1 chart.png").size().toTuple() == (900, 900)
    assert "6.1 chart.png" in user.page.notice.text()


def test_a_report_that_cannot_be_written_keeps_its_dialog(user, workspace, tmp_path):
    user.open(Results(workspace).rounds("off", [100, 101]).rounds("pti", [50, 51]).id)
    user.click(user.page.export)
    dialog = user.page.findChild(ExportDialog)
    user.qtbot.keyClicks(dialog.title, "For the board")
    dialog.save_to(tmp_path / "missing" / "report.html")
    user.wait()
    assert "Cannot write" in dialog.notice.text()
    dialog.save_to(tmp_path / "report.html")
    user.wait()
    assert "<h1>For the board</h1>" in (tmp_path / "report.html").read_text()
