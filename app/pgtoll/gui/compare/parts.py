"""Small parts of the Compare page."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QFontDatabase, QWheelEvent
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from pgtoll.analysis.sections.section import Section
from pgtoll.gui import theme, widgets
from pgtoll.model.run import Run

_MOST_ROWS_SHOWN = 14


class Picker(widgets.DropDown):
    """A drop-down list whose entries stand for any values."""

    def __init__(self, name: str, tip: str, characters: int = 12) -> None:
        super().__init__(name, characters)
        self.setToolTip(widgets.tooltip(tip))
        self._values: list[Any] = []

    def offer(self, entries: Iterable[tuple[str, Any]], chosen: Any = None) -> None:
        entries = list(entries)
        texts, self._values = [text for text, _ in entries], [value for _, value in entries]
        # Refilling would close the list under the user's pointer at every refresh.
        if texts != [self.itemText(index) for index in range(self.count())]:
            self.clear()
            self.addItems(texts)
            self.fit_list()
        self.setCurrentIndex(self._values.index(chosen) if chosen in self._values else 0)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None


class Percent(QDoubleSpinBox):
    def __init__(self, name: str, tip: str, least: float, most: float, value: float) -> None:
        super().__init__(suffix=" %", decimals=1, minimum=least, maximum=most, value=value)
        self.setAccessibleName(name)
        self.setToolTip(widgets.tooltip(tip))
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def labelled(text: str, control: QWidget) -> QHBoxLayout:
    name = widgets.label(text, "muted", wrap=False)
    name.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
    return widgets.row(name, control)


class _PaddedRows(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Any) -> QSize:
        return super().sizeHint(option, index) + QSize(0, 6)


class TableLine(NamedTuple):
    cells: Sequence[str]
    runs: Sequence[Run] = ()
    tip: str = ""
    tone: theme.Tone | None = None
    icon: str = ""
    bold: bool = False


class TableCard(QFrame):
    """A card with a heading and a table that is as high as its rows."""

    runs_clicked = Signal(list)

    def __init__(
        self, title: str, headings: Sequence[str], numbers: Sequence[int] = (), toned: int = -1
    ) -> None:
        """Builds the card. `toned` is the column that shows an entry's tone."""
        super().__init__()
        self.setProperty("role", "card")
        self._numbers, self._toned = numbers, toned % len(headings)
        self._entries: Sequence[TableLine] = ()
        self.lead = widgets.label()
        self.lead.hide()
        self.is_code = False
        self.note = widgets.label(role="muted")
        self.table = widgets.table(title, headings)
        self.table.setFrameShape(QFrame.Shape.NoFrame)
        self.table.setUniformRowHeights(True)
        self.table.header().setStyleSheet("QHeaderView { background: transparent; }")
        self.table.setItemDelegate(_PaddedRows(self))
        self.table.header().setStretchLastSection(len(headings) - 1 not in numbers)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.itemActivated.connect(self._open)
        self._align(self.table.headerItem())
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(12, 10, 12, 10)
        for part in (widgets.label(title, "heading"), self.lead, self.table, self.note):
            self.body.addWidget(part)

    def _align(self, item: QTreeWidgetItem) -> None:
        for column in self._numbers:
            item.setTextAlignment(
                column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            )

    def _open(self, item: QTreeWidgetItem) -> None:
        if runs := self._entries[self.table.indexOfTopLevelItem(item)].runs:
            self.runs_clicked.emit(list(runs))

    def fill(self, entries: Sequence[TableLine], note: str = "") -> None:
        self._entries = entries
        self.note.setText(note)
        self.note.setVisible(bool(note))
        bold = self.table.font()
        bold.setBold(True)
        icons = {
            (tone, name): theme.icon(name or theme.TONE_ICONS[tone], theme.colours().of(tone))
            for tone, name in {(entry.tone, entry.icon) for entry in entries}
            if tone
        }
        items = []
        for entry in entries:
            texts = (cell if self.is_code else " ".join(cell.split()) for cell in entry.cells)
            item = QTreeWidgetItem([*texts])
            self._align(item)
            tip = widgets.tooltip(entry.tip or "\n".join(entry.cells))
            for column in range(len(entry.cells)):
                item.setToolTip(column, tip)
            if entry.bold:
                item.setFont(0, bold)
            if entry.tone:
                item.setIcon(self._toned, icons[entry.tone, entry.icon])
            items.append(item)
        scrolled = self.table.verticalScrollBar().value()
        self.table.clear()
        self.table.addTopLevelItems(items)
        self.table.header().setResizeContentsPrecision(60)
        self.table.setVisible(bool(items))
        self._fit()
        self.table.verticalScrollBar().setValue(scrolled)

    def show_section(self, section: Section) -> None:
        self.is_code = section.is_code
        if section.is_code:
            self.table.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.lead.setText(" ".join(section.lead))
        self.lead.setVisible(bool(section.lead))
        self.fill([TableLine(*line) for line in section.lines], section.note)

    def _fit(self) -> None:
        """Fits the columns, narrowing names before numbers and verdicts."""
        table, header = self.table, self.table.header()
        columns = range(table.columnCount())
        widths = [max(table.sizeHintForColumn(c), header.sectionSizeHint(c)) + 10 for c in columns]
        room = self.width() - 46
        names = [c for c in columns if c not in self._numbers and c != self._toned]
        while names and sum(widths) > room and widths[max(names, key=widths.__getitem__)] > 100:
            widths[max(names, key=widths.__getitem__)] -= 10
        for column in columns:
            table.setColumnWidth(column, widths[column])
        rows_px = table.sizeHintForRow(0) * min(len(self._entries), _MOST_ROWS_SHOWN)
        bar_px = table.horizontalScrollBar().sizeHint().height() * (sum(widths) > room)
        table.setFixedHeight(header.sizeHint().height() + rows_px + bar_px + 4)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit()
