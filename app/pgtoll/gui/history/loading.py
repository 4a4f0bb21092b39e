"""Loads only what is on show: the newest request, the current tab, and the rows scrolled to."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, Protocol, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtWidgets import QAbstractItemView, QTabWidget, QTreeView, QVBoxLayout, QWidget

from pgtoll.gui.desk import Desk
from pgtoll.gui.worker import Failed
from pgtoll.model.errors import PgtollError
from pgtoll.services.history import PAGE_ROWS

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()
_AHEAD_PX = 200


class Latest:
    """Runs one request at a time, and delivers only the newest one's outcome."""

    def __init__(self, desk: Desk, owner: QObject, failed: Failed) -> None:
        self._desk, self._owner, self._failed = desk, owner, failed
        self.busy = False
        self._next: Callable[[], None] | None = None

    def call(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        if self.busy:
            self._next = lambda: self.call(work, done)
            return

        def attempt() -> Callable[[], object]:
            try:
                result = work()
            except Exception as caught:
                error = caught
                return lambda: self._report(error)
            return lambda: done(result)

        self.busy = True
        self._desk.worker.call(self._owner, attempt, self._deliver, self._failed)

    def _report(self, error: Exception) -> None:
        # A bug is raised here, not in the thread, so that later requests still get their turn.
        if not isinstance(error, PgtollError):
            raise error
        self._failed(error)

    def _deliver(self, outcome: Callable[[], object]) -> None:
        following, self._next, self.busy = self._next, None, False
        (following or outcome)()


class Pane(Protocol):
    def load(self, subject: Any, /) -> None: ...


class Tabs(QTabWidget):
    """Several views of one subject. Each is built, and told the subject, once it is on show."""

    def __init__(self, name: str, panes: dict[str, Callable[[], Pane]]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        self._makers = panes
        self._panes: dict[str, Any] = {}
        self._subject: object = None
        self._told: set[str] = set()
        for title in panes:
            self.addTab(QWidget(), title)
        self.currentChanged.connect(lambda _: self._tell())

    def pane(self, title: str) -> Any:
        if title not in self._panes:
            self._panes[title] = self._makers[title]()
            holder = self.widget(list(self._makers).index(title))
            assert holder is not None
            layout = QVBoxLayout(holder)
            layout.setContentsMargins(0, 6, 0, 0)
            layout.addWidget(self._panes[title])
        return self._panes[title]

    def open(self, title: str, *, load: bool = True) -> None:
        """Without `load`, it waits for the next subject."""
        if not load:
            self._subject = None
        self.setCurrentIndex(list(self._makers).index(title))

    def load(self, subject: object) -> None:
        self._subject, self._told = subject, set()
        self._tell()

    def _tell(self) -> None:
        title = list(self._makers)[self.currentIndex()]
        if self._subject is not None and title not in self._told:
            self._told.add(title)
            self.pane(title).load(self._subject)


class _Stored(Protocol):
    @property
    def id(self) -> int: ...


Row = TypeVar("Row", bound=_Stored)


class Rows(QAbstractTableModel, Generic[Row]):
    """A table that is read page by page, and keeps its selection when it is read again."""

    loaded = Signal()
    selected = Signal()

    def __init__(self, desk: Desk, name: str, headings: Sequence[str], failed: Failed) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._headings = headings
        self._latest = Latest(desk, self, failed)
        self._read: Callable[[Row | None, int], list[Row]] = lambda *_: []
        self._more = self._filling = False
        self._wanted: Collection[int] | None = None
        self.view = view = QTreeView()
        self.setParent(view)
        view.setModel(self)
        view.setAccessibleName(name)
        view.setRootIsDecorated(False)
        view.setUniformRowHeights(True)
        view.setAllColumnsShowFocus(True)
        view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        view.selectionModel().selectionChanged.connect(self._announce)
        bar = view.verticalScrollBar()
        for moved in (bar.valueChanged, bar.rangeChanged):
            moved.connect(self._read_on, Qt.ConnectionType.QueuedConnection)

    def cell(self, row: Row, column: int, role: int) -> object:
        raise NotImplementedError

    def chosen(self) -> list[Row]:
        """From the top down."""
        numbers = {index.row() for index in self.view.selectionModel().selectedRows()}
        return [self.rows[number] for number in sorted(numbers)]

    def select_next(self, ids: Collection[int]) -> None:
        """Selects those rows once they have been read."""
        self._wanted = ids

    def show(self, read: Callable[[Row | None, int], list[Row]], at_least: int = 0) -> None:
        """`read` takes the last row so far, and how many are to follow."""
        self._read, limit = read, max(at_least, PAGE_ROWS)
        self._latest.call(lambda: read(None, limit), lambda rows: self._replace(rows, limit))

    def _replace(self, rows: list[Row], limit: int) -> None:
        wanted, self._wanted = self._wanted, None
        ids = {row.id for row in self.chosen()} if wanted is None else set(wanted)
        self._more, self._filling = len(rows) >= limit, True
        if rows and [row.id for row in rows] == [row.id for row in self.rows]:
            self.rows = rows
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, self._last_column))
            if wanted is not None:
                self._select(ids)
        else:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()
            self._select(ids)
        self._filling = False
        self.loaded.emit()
        self.selected.emit()
        self._read_on()

    @property
    def _last_column(self) -> int:
        return len(self._headings) - 1

    def _select(self, ids: Collection[int]) -> None:
        if not self.rows:
            return
        numbers = [number for number, row in enumerate(self.rows) if row.id in ids] or [0]
        selection = QItemSelection()
        for number in numbers:
            selection.select(self.index(number, 0), self.index(number, self._last_column))
        model, flag = self.view.selectionModel(), QItemSelectionModel.SelectionFlag
        model.setCurrentIndex(self.index(numbers[0], 0), flag.NoUpdate)
        model.select(selection, flag.ClearAndSelect)

    def _announce(self) -> None:
        if not self._filling:
            self.selected.emit()

    def _read_on(self) -> None:
        # Not fetchMore: a tree view calls that at every layout, until it has every row.
        if not self._more or self._latest.busy or self._filling or not self.view.isVisible():
            return
        last_px = self.view.visualRect(self.index(len(self.rows) - 1, 0)).top()
        if last_px < self.view.viewport().height() + _AHEAD_PX:
            read, last = self._read, self.rows[-1]
            self._latest.call(lambda: read(last, PAGE_ROWS), self._extend)

    def _extend(self, rows: list[Row]) -> None:
        self._more = len(rows) == PAGE_ROWS
        if rows:
            self.beginInsertRows(_TOP, len(self.rows), len(self.rows) + len(rows) - 1)
            self.rows += rows
            self.endInsertRows()

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self._headings)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        return self.cell(self.rows[index.row()], index.column(), role) if index.isValid() else None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> object:
        return self._headings[section] if role == Qt.ItemDataRole.DisplayRole else None
