import subprocess
import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
)

from pgtoll.gui.errors import ErrorReporter
from pgtoll.gui.frame import places
from pgtoll.services.planning import plans
from support.private import OFFERED
from support.results import study
from support.servers import quick_plan


def test_the_demo_goes_from_one_click_to_a_comparison(user, monkeypatch):
    demo = plans.presets()["demo"] | {"rounds": 2}
    demo["workloads"][0] |= {"duration_s": 1, "scale": 1}
    monkeypatch.setattr(plans, "presets", lambda: {"demo": demo})
    user.click("Run the demo")
    user.until(lambda: user.window.place == "Compare")
    user.sees(f"“{OFFERED[0]}”" if OFFERED else "“every statement logged”")
    user.go("Targets")
    assert not user.button("Run the demo")


def test_every_place_fits_a_small_screen_and_names_its_controls(user, workspace):
    study(workspace, {"off": 1, "pti": 0.9})
    for place in places.ICONS:
        user.go(place)
        user.qtbot.wait(50)
        user.until(lambda: not user.app.worker.pending)
        needed = user.window.minimumSizeHint()
        assert needed.width() <= 1280 and needed.height() <= 680, place
        nameless = [
            (place, each, each.parent())
            for kind in (QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QPlainTextEdit)
            for each in user.visible(kind)
            if not (each.accessibleName() or (kind is QAbstractButton and each.text()))
            and each.focusPolicy() != Qt.FocusPolicy.NoFocus
            and not isinstance(each, QHeaderView)
            and not each.parent().accessibleName()
        ]
        assert nameless == []


def test_geometry_is_remembered(user, app):
    user.window.resize(790, 610)
    size = user.window.size()
    user.window.close()
    assert type(user.window)(app).size().height() == size.height()


def test_an_unexpected_error_is_logged_and_can_be_copied_or_saved(user, home, tmp_path):
    reporter = ErrorReporter(user.app)
    try:
        raise ValueError("<b>odd</b>")
    except ValueError as error:
        reporter.report(ValueError, error, error.__traceback__)
    user.sees("an error that it did not expect")
    user.click("Copy")
    user.pick_file("Save…", tmp_path / "saved.txt")
    user.sees("Saved to")
    files = (home / "window.log", tmp_path / "saved.txt")
    for text in (QApplication.clipboard().text(), *(each.read_text() for each in files)):
        assert "Traceback" in text and "ValueError: <b>odd</b>" in text
    user.click("Close")


def test_only_the_first_page_is_imported_at_launch():
    script = "import sys, pgtoll.gui.application; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in modules if name.endswith(".page")] == ["pgtoll.gui.targets.page"]
    assert not {"pgtoll.workloads", "pgtoll.switches", "numpy"} & set(modules)


def test_closing_says_that_the_experiment_goes_on(bench, user):
    experiment_id = bench.start(quick_plan(duration_s=600, rate=5))
    user.sees("quick on db")
    next(each for each in user.window.findChildren(QAction) if each.text() == "&Quit").trigger()
    user.sees("Closing the window does not stop “quick”")
    user.click("Close the window")
    user.until(lambda: not user.window.isVisible())
    assert bench.wait_for_samples(experiment_id)
