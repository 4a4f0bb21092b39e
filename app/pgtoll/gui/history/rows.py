"""A table model that reads only the rows that are scrolled to."""

from collections.abc import Callable, Collection, Sequence
from typing import Generic, Protocol, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtWidgets import QAbstractItemView, QTreeView

from pgtoll.gui.app_context import AppContext
from pgtoll.gui.latest import Latest
from pgtoll.gui.worker import Failed
from pgtoll.services.results.history import PAGE_ROWS

Index = QModelIndex | QPersistentModelIndex
_TOP = QModelIndex()
_AHEAD_PX = 200


class _Stored(Protocol):
    @property
    def id(self) -> int: ...


StoredRow = TypeVar("StoredRow", bound=_Stored)


class PagedTable(QAbstractTableModel, Generic[StoredRow]):
    loaded = Signal()
    selected = Signal()

    def __init__(self, app: AppContext, name: str, headings: Sequence[str], failed: Failed) -> None:
        super().__init__()
        self.rows: list[StoredRow] = []
        self._headings = headings
        self._latest = Latest(app, self, failed)
        self._read: Callable[[StoredRow | None, int], list[StoredRow]] = lambda *_: []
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
            moved.connect(self._read_next_page, Qt.ConnectionType.QueuedConnection)

    def cell(self, row: StoredRow, column: int, role: int) -> object:
        raise NotImplementedError

    def chosen(self) -> list[StoredRow]:
        numbers = {index.row() for index in self.view.selectionModel().selectedRows()}
        return [self.rows[number] for number in sorted(numbers)]

    def in_view(self) -> list[StoredRow]:
        area = self.view.viewport().rect()
        first, last = (self.view.indexAt(at).row() for at in (area.topLeft(), area.bottomLeft()))
        return self.rows[max(first, 0) : last + 1 or None]

    def select_next(self, ids: Collection[int]) -> None:
        """Selects those rows once they have been read."""
        self._wanted = ids

    def show(
        self, read: Callable[[StoredRow | None, int], list[StoredRow]], at_least: int = 0
    ) -> None:
        """Reads the rows anew. `read` takes the last row so far, and how many are to follow."""
        self._read, limit = read, max(at_least, PAGE_ROWS)
        self._latest.call(lambda: read(None, limit), lambda rows: self._replace(rows, limit))

    def _replace(self, rows: list[StoredRow], limit: int) -> None:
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
        self._read_next_page()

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

    def _read_next_page(self) -> None:
        # Not fetchMore: a tree view calls that at every layout, until it has every row.
        if not self._more or self._latest.busy or self._filling or not self.view.isVisible():
            return
        last_px = self.view.visualRect(self.index(len(self.rows) - 1, 0)).top()
        if last_px < self.view.viewport().height() + _AHEAD_PX:
            read, last = self._read, self.rows[-1]
            self._latest.call(lambda: read(last, PAGE_ROWS), self._extend)

    def _extend(self, rows: list[StoredRow]) -> None:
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
