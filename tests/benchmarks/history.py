"""Times opening and filtering History on large stores, from the action to the finished painting.

Run it with `make bench ONLY=history`.
"""

import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from PySide6.QtCore import QEvent, QEventLoop
from PySide6.QtWidgets import QApplication, QStackedWidget

from benchmarks.rig import spin
from pgtoll.gui import theme
from pgtoll.gui.app_context import AppContext
from pgtoll.gui.history.page import HistoryPage
from pgtoll.services.workspace import Workspace

RUNS = 100_000
SAMPLES_PER_RUN = 100
RUNS_PER_EXPERIMENT = 50
REPEATS = 15

_FILL = """
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})
INSERT INTO {table} ({columns}) SELECT {values} FROM n
"""


def fill(home, runs, each):
    """Two variants and five cases, with `each` runs to an experiment. SQL, to take seconds."""
    Workspace(home).close()
    spec = json.dumps({"kind": "pgbench", "parameters": {}, "cases": []})
    owner = {"experiment_id": f"i / {each} + 1", "variant": "iif(i % 2, 'pti', 'off')"}
    owner["round"] = f"i % {each} / 10 + 1"
    tables = {
        "experiments": {
            "uid": "printf('%032x', i)",
            "name": "'Study ' || (i % 40)",
            "status": "iif(i % 20 = 3, 'failed', 'completed')",
            "created_at": "1.6e9 + i * 1000",
            "variants": """'["off", "pti"]'""",
            "target": "'db' || (i % 10)",
            "margin_percent": "5",
            "overrides": "'[]'",
            "activity": "''",
            "notes": "'Asked for in ticket ' || i",
            "tags": """'["week ' || (i % 52) || '"]'""",
            "bundled": "0",
        },
        "jobs": {**owner, "spec": f"'{spec}'", "status": "'done'"},
        "runs": {
            **owner,
            "job_id": "i + 1",
            "case_key": "'select-only scale=100 clients=' || (1 << (i / 2 % 5))",
            "case_parameters": "'{}'",
            "status": "'completed'",
            "details": "'{}'",
            "warnings": "'[]'",
            "sample_count": str(SAMPLES_PER_RUN),
            "started_at": "1.6e9 + i * 100",
            "notes": "''",
        },
        "figures": {
            "run_id": "i + 1",
            "position": "0",
            "name": "'tps'",
            "value": "50000 - i % 2 * 4000 + i * 7919 % 1000",
            "unit": "'tps'",
            "higher_is_better": "1",
        },
        "samples": {
            "run_id": f"i / {SAMPLES_PER_RUN} + 1",
            "measured": "1",
            "offset_ms": f"(i % {SAMPLES_PER_RUN} + 1) * 1000",
            "tps_tenths": "500000 + i * 7919 % 10000",
            "latency_us": "320",
        },
    }
    counts = {"experiments": runs // each, "samples": runs * SAMPLES_PER_RUN}
    with closing(sqlite3.connect(home / "pgtoll.sqlite")) as connection, connection:
        for table, values in tables.items():
            parts = {"columns": ", ".join(values), "values": ", ".join(values.values())}
            connection.execute(_FILL.format(table=table, count=counts.get(table, runs), **parts))


def timed_ms(app, act):
    start = time.perf_counter()
    act()
    loop = QEventLoop()
    # Until nothing is left to do: a layout that settles asks for one more painting.
    while loop.processEvents() or app.worker.pending:
        if app.worker.pending:
            loop.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    return (time.perf_counter() - start) * 1000


def shown_frame():
    """On the screen beforehand, as the window is, so that a page in it is painted at once."""
    frame = QStackedWidget()
    frame.resize(1120, 680)
    frame.show()
    spin(0.2)
    return frame


def _results_ms(app, timer):
    """Waits for the results of the rows in view, which the list asks for after a delay."""
    start = time.perf_counter()
    while timer.isActive():
        spin(timer.remainingTime() / 1000)
        timed_ms(app, lambda: None)
    return (time.perf_counter() - start) * 1000


def one_visit(app, frame):
    times = {"Open History": timed_ms(app, lambda: frame.addWidget(HistoryPage(app)))}
    page = frame.currentWidget()
    listing, runs = page.experiments, page.view.tabs.pane("Runs")
    assert runs.rows.rows
    times["Then the list's results"] = _results_ms(app, listing.rows.results.timer)
    for name, act, text, undo in (
        ("Filter runs by variant", runs.variant.setCurrentText, "pti", "All variants"),
        ("Search for a word", listing.search.setText, "select-only", ""),
        ("Search that finds nothing", listing.search.setText, "absent", ""),
        ("Filter by target", listing.target.setCurrentText, "db0", "Target"),
        ("Filter by tag", listing.tag.setCurrentText, "week 0", "Tag"),
    ):
        times[name] = timed_ms(app, lambda act=act, text=text: act(text))
        timed_ms(app, lambda act=act, undo=undo: act(undo))
        _results_ms(app, listing.rows.results.timer)
    page.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return times


def measure(*shapes):
    """For each store, the median of each action in milliseconds. The stores take turns."""
    with ExitStack() as stack:
        desks = []
        for runs, each in shapes:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            fill(home, runs, each)
            desks.append(AppContext(stack.enter_context(closing(Workspace(home)))))
            stack.callback(desks[-1].worker.close)
        frame = shown_frame()
        turns = [[one_visit(app, frame) for app in desks] for _ in range(REPEATS)]
    return [
        {name: statistics.median(visit[name] for visit in visits) for name in visits[0]}
        for visits in zip(*turns, strict=True)
    ]


def main():
    theme.apply(QApplication.instance() or QApplication([]), "light")
    for title, each in (
        (f"experiments of {RUNS_PER_EXPERIMENT} runs", lambda _: RUNS_PER_EXPERIMENT),
        ("one experiment", lambda runs: runs),
        ("experiments of 2 runs", lambda _: 2),
    ):
        tenth, full = measure(*((runs, each(runs)) for runs in (RUNS // 10, RUNS)))
        print(f"\n{RUNS:,} runs and {RUNS * SAMPLES_PER_RUN:,} samples in {title}")
        for name, took_ms in full.items():
            ratio = took_ms / tenth[name]
            print(f"  {name:28}{took_ms:6.0f} ms, {ratio:.2f}x the time at a tenth of the size")


if __name__ == "__main__":
    main()
