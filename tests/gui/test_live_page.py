import os
import signal

from PySide6.QtCore import Qt

from support.servers import processes_naming, quick_plan


def points(page):
    return page.charts.curves["tps"].points.count if page.charts.curves else 0


def test_steering_an_experiment_with_the_mouse(bench, user, work_dir):
    experiment_id = bench.start(quick_plan(rounds=3, duration_s=600, rate=20))
    page = user.go("Live")
    user.until(lambda: points(page) >= 2)
    first = bench.runs(experiment_id)[0]
    stored = [sample.tps for sample in bench.store.series.samples(first.id)]
    assert list(page.charts.curves["tps"].points.y[:2]) == stored[:2]

    user.click("Skip")
    user.sees("Round 2 of 3")
    user.sees("current, earlier")
    cell = page.schedule.visualRect(page.schedule.grid.index(0, 0)).center()
    user.qtbot.mouseClick(page.schedule.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    user.sees("current, round 1")
    user.click("Back to the latest run")
    user.sees("current, round 2")

    user.click("Pause after this run")
    user.until(lambda: bench.experiment(experiment_id).request == "pause")
    os.kill(bench.experiment(experiment_id).runner_pid, signal.SIGKILL)
    user.sees("“quick” on db was interrupted")
    seen = points(page)
    user.click("Resume")
    user.until(lambda: points(page) > seen)

    user.click("Add rounds…")
    user.click("OK")
    user.sees("0 of 8")
    user.click("Stop")
    user.sees("Stopped.")
    assert processes_naming(work_dir) == []
    assert user.button("Retry") and not user.button("Stop")
    assert "Skipped this run" in page.log.toPlainText()
