"""From starting the process to a painted window, against an empty one with a pyqtgraph plot."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pgtoll
from benchmarks.rig import new_workspace, report

REPEATS = 11

# Both programs end at the first turn of the event loop after their first painting.
_END_WHEN_PAINTED = """
import os
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication

class Watch(QObject):
    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, lambda: os._exit(0))
        return False

def run(application, real=QApplication.exec):
    application.installEventFilter(watch := Watch())
    real()
QApplication.exec = run
"""
_EMPTY = """
import pyqtgraph
application = QApplication([])
plot = pyqtgraph.PlotWidget()
plot.resize(1360, 860)
plot.show()
application.exec()
"""
_PGTOLL = "from pgtoll.__main__ import main; main()"


def main():
    # As an installation does.
    compileall.compile_dir(Path(pgtoll.__file__).parent, quiet=1)
    seconds = {_EMPTY: [], _PGTOLL: []}
    with new_workspace() as workspace:
        environment = os.environ | {"PGTOLL_HOME": str(workspace.home)}
        for _ in range(REPEATS):
            for program, taken in seconds.items():
                started = time.monotonic()
                command = [sys.executable, "-c", _END_WHEN_PAINTED + program]
                subprocess.run(command, env=environment, check=True)
                taken.append(time.monotonic() - started)
    empty_s, own_s = map(statistics.median, seconds.values())
    measured = f"{own_s / empty_s:.2f}x ({own_s:.2f} s against {empty_s:.2f} s)"
    report("Launch", measured, "at most 1.5x", own_s <= 1.5 * empty_s)


if __name__ == "__main__":
    main()
