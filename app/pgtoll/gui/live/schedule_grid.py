"""The schedule as a grid that fills in: cases and variants down, rounds across."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from pgtoll.gui import theme
from pgtoll.gui.widgets import tooltip
from pgtoll.model.palette import variant_colour
from pgtoll.model.run import Run
from pgtoll.model.units import number_text
from pgtoll.services.progress import Progress

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT = QModelIndex()


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[str, str]] = []
        self.cells: dict[tuple[str, str, int | None], Run] = {}
        self.variants: tuple[str, ...] = ()
        self.rounds = 0
        self._icons: dict[tuple[str, str], QIcon] = {}

    def take(self, progress: Progress) -> None:
        self.variants = progress.experiment.variants
        cases = dict.fromkeys(run.case.key for run in progress.runs)
        rows = [(case, variant) for case in cases for variant in self.variants]
        # A second try takes the first one's place.
        self.cells = {(run.case.key, run.variant, run.round): run for run in progress.runs}
        if (rows, progress.experiment.rounds) == (self.rows, self.rounds):
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, self.rounds))
        else:
            self.beginResetModel()
            self.rows, self.rounds = rows, progress.experiment.rounds or 0
            self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return self.rounds + 1

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return f"Round {section}" if section else "Case and variant"
        return None

    def run_at(self, index: Index) -> Run | None:
        return (
            self.cells.get((*self.rows[index.row()], index.column())) if index.isValid() else None
        )

    def _icon(self, name: str, colour: str) -> QIcon:
        if (name, colour) not in self._icons:
            self._icons[name, colour] = QIcon(theme.icon(name, colour).pixmap(16))
        return self._icons[name, colour]

    def data(self, index: Index, role: int = 0) -> Any:
        if role not in (_Role.DisplayRole, _Role.DecorationRole, _Role.ToolTipRole):
            return None
        case, variant = self.rows[index.row()]
        if index.column() == 0:
            if role == _Role.DecorationRole:
                return self._icon("circle", variant_colour(self.variants.index(variant)))
            return (
                f"{variant}\n{case}" if role == _Role.DisplayRole else tooltip(f"{variant}\n{case}")
            )
        if (run := self.run_at(index)) is None:
            return None
        status, figure = run.status.replace("_", " "), run.primary
        if role == _Role.DecorationRole:
            tone = theme.STATUS_TONES[run.status]
            tone = "warning" if run.status == "completed" and run.warnings else tone
            name = {"running": "play-circle", "pending": "circle-outline"}.get(run.status)
            return self._icon(name or theme.TONE_ICONS[tone], theme.colours().of(tone))
        if role == _Role.ToolTipRole:
            because = filter(None, [run.details.get("bound_because")])
            return tooltip("\n".join([status.capitalize(), *because, *run.warnings]))
        if run.status == "completed" and figure:
            return f"{number_text(figure.value)} {figure.unit}"
        return "" if run.status == "pending" else status


class ScheduleGrid(QTableView):
    run_chosen = Signal(object)
    run_opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.grid = _Model()
        self.setModel(self.grid)
        self.setAccessibleName("Schedule")
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        # A case's last word, such as its query, is what tells it from its neighbours.
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().lineSpacing() + 6)
        self.horizontalHeader().setDefaultSectionSize(104)
        self.horizontalHeader().setHighlightSections(False)
        self.clicked.connect(lambda index: self.run_chosen.emit(self.grid.run_at(index)))
        self.activated.connect(lambda index: self.run_opened.emit(self.grid.run_at(index)))
        self.grid.modelReset.connect(lambda: self.setColumnWidth(0, 250))

    def show_progress(self, progress: Progress, *, follow: bool) -> None:
        self.grid.take(progress)
        running = next((run for run in progress.runs if run.status == "running"), None)
        if follow and running:
            row = self.grid.rows.index((running.case.key, running.variant))
            self.scrollTo(self.grid.index(row, running.round or 0))
