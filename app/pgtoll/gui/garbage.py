"""Collects garbage on the painting thread only.

Python collects on whichever thread allocates, and a Qt object that is destroyed on another thread
can crash the process.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_LOOK_EVERY_MS = 500
_YOUNG_OBJECTS = 5000
_YOUNG_PER_OLDER = 20


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._timer = QTimer(self, interval=_LOOK_EVERY_MS)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def _collect(self) -> None:
        young, middle, old = gc.get_count()
        if young > _YOUNG_OBJECTS:
            gc.collect(0 if middle < _YOUNG_PER_OLDER else 1 if old < _YOUNG_PER_OLDER else 2)

    def close(self) -> None:
        self._timer.stop()
        gc.enable()
