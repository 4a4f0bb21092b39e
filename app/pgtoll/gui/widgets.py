"""Small parts that every page uses. All of them show users' text as plain text."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent, QFontDatabase, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from pgtoll.gui import theme
from pgtoll.services.files import located

W = TypeVar("W", bound=QWidget)


def label(text: str = "", role: str | None = None, *, wrap: bool = True) -> QLabel:
    """Makes a plain-text label. The role is title, heading, figure or a tone."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setProperty("role", role)
    return widget


def tooltip(text: str) -> str:
    """Escapes plain text for a tooltip, which would guess at HTML, and makes it wrap."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def button(
    text: str,
    clicked: Callable[[], object] | None = None,
    *,
    icon: str | None = None,
    tip: str = "",
    primary: bool = False,
) -> QPushButton:
    widget = QPushButton(text)
    widget.setAutoDefault(False)
    widget.setToolTip(tooltip(tip))
    widget.setAccessibleName(text or tip)
    if primary:
        widget.setProperty("role", "primary")
    if icon:
        widget.setIcon(theme.icon(icon, "#ffffff" if primary else None))
    if clicked:
        widget.clicked.connect(lambda: clicked())
    return widget


def named(widget: W, name: str) -> W:
    """Gives a widget a name for screen readers."""
    widget.setAccessibleName(name)
    return widget


def thin_bar(steps: int) -> QProgressBar:
    """Makes a thin progress bar. With no steps, it shows only that work goes on."""
    bar = named(QProgressBar(maximum=steps, textVisible=False), "Progress")
    bar.setMaximumHeight(6)
    return bar


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Sets a property that the style sheet selects on."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def row(*parts: QWidget | QLayout | None) -> QHBoxLayout:
    """Lays parts out side by side. None stands for stretch."""
    layout = QHBoxLayout()
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def card() -> tuple[QFrame, QVBoxLayout]:
    frame = QFrame()
    frame.setProperty("role", "card")
    layout = QVBoxLayout(frame)
    layout.setContentsMargins(12, 10, 12, 10)
    return frame, layout


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content)
    return area


def clear(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (inner := item.layout()) is not None:
            clear(inner)


def table(name: str, headings: Sequence[str]) -> QTreeWidget:
    widget = QTreeWidget()
    widget.setAccessibleName(name)
    widget.setHeaderLabels(list(headings))
    widget.setRootIsDecorated(False)
    widget.setAlternatingRowColors(True)
    widget.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    return widget


def fit_columns(widget: QTreeWidget, widest_px: int = 360) -> None:
    for column in range(widget.columnCount() - 1):
        widget.resizeColumnToContents(column)
        widget.setColumnWidth(column, min(widget.columnWidth(column) + 12, widest_px))


def code_view(name: str, text: str = "") -> QPlainTextEdit:
    widget = QPlainTextEdit(text)
    widget.setAccessibleName(name)
    widget.setReadOnly(True)
    widget.setTabChangesFocus(True)
    widget.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    return widget


def confirm(parent: QWidget, question: str, action: str, agreed: Callable[[], object]) -> None:
    """Asks for confirmation without blocking. The action names the button that agrees."""
    box = QMessageBox(QMessageBox.Icon.Warning, action, "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    box.addButton(action, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: agreed())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.finished.connect(box.deleteLater)
    box.open()


def pick_path(
    parent: QWidget,
    title: str,
    picked: Callable[[str], object],
    mode: Literal["open", "save", "folder"] = "open",
    filters: str = "",
    suggestion: str = "",
) -> QFileDialog:
    """Asks for a file or folder without blocking."""
    dialog = QFileDialog(parent, title, suggestion, filters)
    if mode == "save":
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suggestion.rpartition(".")[2])
    else:
        modes = QFileDialog.FileMode
        dialog.setFileMode(modes.Directory if mode == "folder" else modes.ExistingFile)
    dialog.fileSelected.connect(lambda name: picked(str(located(name))))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog


def accept_as_copy(event: QDropEvent) -> bool:
    """Accepts a drop as a copy, since a move would let the file manager delete the files."""
    content = event.mimeData()
    if is_wanted := content.hasUrls() or content.hasText():
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
    return is_wanted


def dropped_paths(event: QDropEvent) -> list[Path]:
    return [located(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


class DropDown(QComboBox):
    """A combo box that long entries do not widen, and that scrolling past does not change."""

    def __init__(self, name: str, characters: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(characters)
        self.setMaxVisibleItems(20)

    def fit_list(self) -> None:
        """Makes the open list as wide as its entries."""
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 30, 760))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Notice(QFrame):
    """A message beside its cause. Hidden while it has nothing to say."""

    def __init__(self, *actions: QWidget) -> None:
        super().__init__()
        self._icon = QLabel()
        self._text = label()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 7, 10, 7)
        layout.addWidget(self._icon)
        layout.addWidget(self._text, 1)
        for action in actions:
            layout.addWidget(action)
        self.hide()

    def text(self) -> str:
        return self._text.text()

    def say(self, text: str, tone: theme.Tone = "info") -> None:
        if self.property("tone") != tone:
            theme.show_icon(self._icon, theme.tone_icon(tone), 18)
        restyle(self, "tone", tone)
        self._text.setText(text)
        self.setVisible(bool(text))

    def fail(self, error: Exception) -> None:
        self.say(str(error), "bad")

    def clear(self) -> None:
        self.say("")


class EmptyState(QWidget):
    """What an empty page shows: what to do next, and the button for it."""

    def __init__(self, icon: str, title: str, text: str, *actions: QWidget) -> None:
        super().__init__()
        picture = QLabel()
        theme.show_icon(picture, theme.icon(icon), 56)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addStretch(2)
        for part in (picture, label(title, "title"), label(text, "muted")):
            part.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            layout.addWidget(part)
        layout.addLayout(row(None, *actions, None))
        layout.addStretch(3)
