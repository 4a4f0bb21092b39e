"""Every experiment, newest first, with the search and the filters."""

from typing import get_args

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QLineEdit,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from pgtoll.gui import theme, widgets
from pgtoll.gui.app_context import AppContext
from pgtoll.gui.history import controls
from pgtoll.gui.history.results import Results
from pgtoll.gui.history.rows import Index, PagedTable
from pgtoll.gui.latest import Latest
from pgtoll.gui.worker import Failed
from pgtoll.model.experiment import Experiment, ExperimentStatus
from pgtoll.model.history import IMPORTED, ExperimentFilter
from pgtoll.model.units import time_text
from pgtoll.services.results import history

_Role = Qt.ItemDataRole
_RESULT = _Role.UserRole + 7
_PADDING_PX = 6
_ICON_PX = 16


def _subtitle(experiment: Experiment) -> str:
    status = "" if experiment.status == "completed" else controls.status_text(experiment.status)
    parts = (
        f"#{experiment.id}",
        status,
        time_text(experiment.created_at),
        experiment.target or "imported",
    )
    return " · ".join(filter(None, (*parts, ", ".join(experiment.tags))))


class _Experiments(PagedTable[Experiment]):
    def __init__(self, app: AppContext, failed: Failed) -> None:
        super().__init__(app, "Experiments", ("Experiment",), failed)
        self.results = Results(app, self)

    def cell(self, row: Experiment, column: int, role: int) -> object:
        if role == _Role.DisplayRole:
            return row.name
        if role == _Role.AccessibleDescriptionRole:
            return _subtitle(row)
        if role == _RESULT:
            return self.results.of(row)
        if role == _Role.DecorationRole:
            return controls.status_icon(row.status)
        if role == _Role.ToolTipRole:
            return widgets.tooltip(f"{row.name}\n{_subtitle(row)}\n{row.notes[:400]}".strip())
        return None


class _ThreeLines(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, 3 * option.fontMetrics.height() + 2 * _PADDING_PX)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colours, box = theme.colours(), option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(box, QColor(colours.surface))
            tint = QColor(colours.info)
            tint.setAlpha(70 if option.state & QStyle.StateFlag.State_HasFocus else 40)
            painter.fillRect(box, tint)
            painter.fillRect(box.left(), box.top(), 3, box.height(), QColor(colours.info))
        height_px = option.fontMetrics.height()
        line = QRect(box.left() + 10, box.top() + _PADDING_PX, _ICON_PX, height_px)
        index.data(_Role.DecorationRole).paint(painter, line)
        line.setLeft(line.right() + _PADDING_PX + 2)
        line.setRight(box.right() - _PADDING_PX)
        for role, colour, weight in (
            (_Role.DisplayRole, colours.text, QFont.Weight.DemiBold),
            (_RESULT, colours.text, QFont.Weight.Normal),
            (_Role.AccessibleDescriptionRole, colours.muted, QFont.Weight.Normal),
        ):
            font = QFont(option.font)
            font.setWeight(weight)
            painter.setFont(font)
            painter.setPen(QColor(colour))
            metrics = painter.fontMetrics()
            text = metrics.elidedText(index.data(role), Qt.TextElideMode.ElideRight, line.width())
            painter.drawText(line, Qt.TextFlag.TextSingleLine, text)
            line.translate(0, height_px)
        painter.restore()


class _Search(QLineEdit):
    results_pasted = Signal()
    """Says that files or several lines were pasted, which are an import and not a search."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Paste):
            text = QApplication.clipboard().text().strip()
            if "\n" in text or text.startswith("file://"):
                self.results_pasted.emit()
                return
        super().keyPressEvent(event)


class ExperimentList(QWidget):
    def __init__(self, app: AppContext, failed: Failed) -> None:
        super().__init__()
        self._workspace = app.workspace
        self._choices = Latest(app, self, failed)
        self._pinned: int | None = None
        self.search = _Search(placeholderText="Search names, cases, kernels, settings")
        self.search.setAccessibleName("Search")
        self.search.setToolTip("Every word must occur. An id finds its experiment. (Ctrl+F)")
        self.search.setClearButtonEnabled(True)
        self.search.addAction(theme.icon("magnify"), QLineEdit.ActionPosition.LeadingPosition)
        self.search.textChanged.connect(lambda _: self._filter())
        self.status = controls.ChoiceBox("Filter by status", self._filter, "Status")
        self.status.offer((controls.status_text(each), each) for each in get_args(ExperimentStatus))
        self.target = controls.ChoiceBox("Filter by target", self._filter, "Target")
        self.tag = controls.ChoiceBox("Filter by tag", self._filter, "Tag")
        self.rows = _Experiments(app, failed)
        self.rows.view.setHeaderHidden(True)
        self.rows.view.setItemDelegate(_ThreeLines(self))

        layout = controls.column(self)
        layout.addWidget(self.search)
        layout.addLayout(widgets.row(self.status, self.target, self.tag))
        layout.addWidget(self.rows.view, 1)

    @property
    def wanted(self) -> ExperimentFilter:
        choices = (each.currentData() for each in (self.status, self.target, self.tag))
        return ExperimentFilter(self.search.text().strip(), *choices)

    def refresh(self) -> None:
        self.rows.results.forget()
        self._read(len(self.rows.rows))
        self._choices.call(lambda: history.targets_and_tags(self._workspace), self._offer)

    def reveal(self, experiment_id: int | None) -> None:
        """Drops the filters, and selects that experiment however old it is."""
        self.search.blockSignals(True)
        self.search.clear()
        self.search.blockSignals(False)
        for choice in (self.status, self.target, self.tag):
            choice.choose(None)
        self._pinned = experiment_id
        if experiment_id is not None:
            self.rows.select_next([experiment_id])
        self.refresh()

    def _filter(self) -> None:
        self._pinned = None
        self._read(0)

    def _read(self, at_least: int) -> None:
        workspace, wanted, pinned = self._workspace, self.wanted, self._pinned
        self.rows.show(
            lambda after, limit: history.search(workspace, wanted, after, limit, pinned), at_least
        )

    def _offer(self, found: tuple[list[str], list[str]]) -> None:
        targets, tags = found
        kept = (
            self.target.offer([*((name, name) for name in targets), ("Imported", IMPORTED)]),
            self.tag.offer((tag, tag) for tag in tags),
        )
        if not all(kept):
            self._filter()
