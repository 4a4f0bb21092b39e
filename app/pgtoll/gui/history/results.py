"""The result of each listed experiment, worked out once its row has come into view."""

import time
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QTimer

from pgtoll.gui.app_context import AppContext
from pgtoll.gui.history.rows import PagedTable
from pgtoll.gui.latest import Latest
from pgtoll.model.errors import PgtollError
from pgtoll.model.experiment import Experiment
from pgtoll.services.results import comparisons
from pgtoll.services.workspace import Workspace

# Rows that pass by while the user types or scrolls need no result.
_DELAY_MS = 150
_LONGEST_BATCH_S = 0.2


def _first_results(workspace: Workspace, ids: Sequence[int]) -> dict[int, str]:
    """Works out as many as fit into one batch, and at least one."""
    texts, deadline = {}, time.monotonic() + _LONGEST_BATCH_S
    for each in ids:
        try:
            texts[each] = comparisons.result_text(workspace, each)
        except PgtollError:
            # The experiment's own view says what is wrong with it.
            texts[each] = ""
        if time.monotonic() > deadline:
            break
    return texts


class Results:
    def __init__(self, app: AppContext, table: PagedTable[Experiment]) -> None:
        self._app, self._table = app, table
        self._texts: dict[int, str] = {}
        self._current: set[int] = set()
        self._reading = Latest(app, table, lambda _: None)
        self.timer = QTimer(table, singleShot=True, interval=_DELAY_MS)
        self.timer.timeout.connect(self._work_out)

    def forget(self) -> None:
        """Has them worked out again. The old ones are shown meanwhile."""
        self._current.clear()

    def of(self, experiment: Experiment) -> str:
        if experiment.id not in self._current and not self.timer.isActive():
            self.timer.start()
        return self._texts.get(experiment.id, "")

    def _work_out(self) -> None:
        ids = [each.id for each in self._table.in_view() if each.id not in self._current]
        if ids and not self._reading.busy:
            self._current.update(ids)
            work = partial(_first_results, self._app.workspace, ids)
            self._reading.call(work, partial(self._keep, ids))

    def _keep(self, asked: list[int], texts: dict[int, str]) -> None:
        self._texts |= texts
        self._current -= {*asked} - texts.keys()
        self._table.view.viewport().update()
