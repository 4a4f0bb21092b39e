"""What the editors are made of."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QWidget

from pgtoll.gui.widgets import DropDown, tooltip
from pgtoll.model.field import Choice, Field


class Combo(DropDown):
    def __init__(self, name: str, placeholder: str | None = None) -> None:
        """Makes a list of choices, which takes free text too if it has a placeholder."""
        super().__init__(name, 10)
        if placeholder is not None:
            self.setEditable(True)
            self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            self.setCompleter(None)  # type: ignore[arg-type]
            if line := self.lineEdit():
                line.setPlaceholderText(placeholder)

    def offer(self, choices: Sequence[Choice], chosen: int = -1) -> None:
        """Replaces the choices without a signal, and keeps what is typed."""
        text = self.currentText()
        self.blockSignals(True)
        model = QStandardItemModel(self)
        for choice in choices:
            item = QStandardItem(choice.title)
            item.setData(choice.value, Qt.ItemDataRole.UserRole)
            item.setToolTip(tooltip(choice.explanation))
            item.setEnabled(choice.is_offered)
            model.appendRow(item)
        self.setModel(model)
        self.fit_list()
        self.setCurrentIndex(chosen)
        if self.isEditable():
            self.setEditText(text)
        self.blockSignals(False)


class Framed(QWidget):
    changed = Signal()

    def __init__(self, field: Field, inner: QWidget) -> None:
        super().__init__()
        self.field = field
        self.box = self.tools = QHBoxLayout(self)
        self.box.setContentsMargins(0, 0, 0, 0)
        self.box.addWidget(inner, 1)
        inner.setAccessibleName(field.title or field.entry.placeholder)
        self.setFocusProxy(inner)

    def offer(self, choices: Sequence[Choice]) -> None:
        """Takes the values that suit the target, if it has a list to show them in."""
