"""The targets, each with its reachability and its mitigations in one line."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from pgtoll.gui import theme
from pgtoll.gui.widgets import tooltip


class TargetList(QListWidget):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Targets")
        self.setFixedWidth(250)
        self.setSpacing(3)
        self.setWordWrap(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.names: list[str] = []
        self.currentRowChanged.connect(self._announce)

    def _announce(self, index: int) -> None:
        if index >= 0:
            self.chosen.emit(self.names[index])

    def fill(self, names: list[str], current: str | None) -> None:
        self.blockSignals(True)
        self.clear()
        self.names = names
        for name in names:
            self.addItem(QListWidgetItem(name))
        self.blockSignals(False)
        self.setCurrentRow(names.index(current) if current in names else 0)

    def describe(self, name: str, state: str, tone: theme.Tone, mitigations: str) -> None:
        item = self.item(self.names.index(name))
        item.setText(f"{name}\n{state}\n{mitigations}")
        item.setToolTip(tooltip(item.text()))
        item.setIcon(theme.tone_icon(tone))
