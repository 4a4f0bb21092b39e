"""Colours, icons and the style sheet, in the system's light or dark."""

import functools
from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QLabel,
    QListWidget,
    QTreeWidget,
    QWidget,
)

from pgtoll.gui import glyphs

_ICON_SIZES_PX = (16, 40, 112)
# Shape 6 is a styled panel; tables within cards have none.
_FRAMED = 'QAbstractItemView[frameShape="6"]{0}, QPlainTextEdit{0}'
_DRAWN: dict[int, tuple[str, str, str]] = {}
"""What each icon was made from, by its cache key."""

Tone = Literal["good", "warning", "bad", "info", "muted"]
Scheme = Literal["system", "light", "dark"]


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    border: str
    text: str
    muted: str
    accent: str
    good: str
    warning: str
    bad: str
    info: str
    outline: str

    def of(self, tone: Tone) -> str:
        return str(getattr(self, tone))


LIGHT = Colours(
    "#f4f5f7", "#ffffff", "#d3d7de", "#1c2128", "#5b6470",
    "#0b66a8", "#17724a", "#8a5a00", "#b3261e", "#0b66a8", "#a9b0ba",
)  # fmt: skip
DARK = Colours(
    "#1e2126", "#282c33", "#434955", "#e6e9ee", "#a2abb8",
    "#2777b8", "#5fcf9a", "#edb84e", "#ff8f85", "#74b9f0", "#6b7482",
)  # fmt: skip

TONE_ICONS: dict[Tone, str] = {
    "good": "check-circle",
    "warning": "alert",
    "bad": "close-octagon",
    "info": "information",
    "muted": "minus-circle-outline",
}
"""Each tone's icon, so that state is never shown by colour alone."""

STATUS_TONES: dict[str, Tone] = {
    "pending": "muted",
    "queued": "info",
    "running": "info",
    "completed": "good",
    "paused": "warning",
    "needs_attention": "warning",
    "interrupted": "warning",
    "stopped": "muted",
    "aborted": "bad",
    "timed_out": "bad",
    "failed": "bad",
}


def colours() -> Colours:
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def icon(name: str, colour: str | None = None, selected: str | None = None) -> QIcon:
    colour = colour or colours().muted
    return _icon(name, colour, selected or colour)


@functools.cache
def _icon(name: str, colour: str, selected: str) -> QIcon:
    made = QIcon()
    for size_px in _ICON_SIZES_PX:
        made.addPixmap(normal := glyphs.pixmap(name, colour, size_px))
        on_selection = normal if selected == colour else glyphs.pixmap(name, selected, size_px)
        made.addPixmap(on_selection, QIcon.Mode.Selected)
    _DRAWN[made.cacheKey()] = (name, colour, selected)
    return made


def tone_icon(tone: Tone) -> QIcon:
    return icon(TONE_ICONS[tone], colours().of(tone), selected="#ffffff")


def show_icon(label: QLabel, shown: QIcon, size_px: int) -> None:
    """Shows an icon in a label, so that it follows a change of theme."""
    label.setProperty("shown_icon", shown)
    label.setProperty("shown_px", size_px)
    label.setPixmap(shown.pixmap(size_px))


def _recolour_icons(widget: QWidget, swaps: dict[str, str]) -> None:
    def swapped(old: QIcon) -> QIcon:
        if old.cacheKey() not in _DRAWN:
            return old
        name, colour, selected = _DRAWN[old.cacheKey()]
        return _icon(name, swaps.get(colour, colour), swaps.get(selected, selected))

    for action in widget.actions():
        action.setIcon(swapped(action.icon()))
    if isinstance(widget, QAbstractButton):
        widget.setIcon(swapped(widget.icon()))
    elif isinstance(widget, QLabel) and (size_px := widget.property("shown_px")):
        show_icon(widget, swapped(widget.property("shown_icon")), size_px)
    elif isinstance(widget, QListWidget):
        for entry in map(widget.item, range(widget.count())):
            if not entry.icon().isNull():
                entry.setIcon(swapped(entry.icon()))
    elif isinstance(widget, QTreeWidget):
        items = [widget.invisibleRootItem()]
        for item in items:
            items.extend(filter(None, map(item.child, range(item.childCount()))))
            for column in range(item.columnCount()):
                if not item.icon(column).isNull():
                    item.setIcon(column, swapped(item.icon(column)))


def apply(application: QApplication, scheme: Scheme = "system") -> None:
    system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    chosen = DARK if scheme == "dark" or (scheme == "system" and system_is_dark) else LIGHT
    before = colours()
    if not application.styleSheet():
        # Setting it again would polish every widget a second time.
        application.setStyle("Fusion")
    application.setPalette(_palette(chosen))
    application.setStyleSheet(_style_sheet(chosen))
    if before != chosen:
        swaps = {before.of(tone): chosen.of(tone) for tone in TONE_ICONS}
        for widget in application.allWidgets():
            _recolour_icons(widget, swaps)


def _palette(c: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(c.surface), QColor(c.window))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), c.text),
        ((role.Base, role.ToolTipBase), c.surface),
        ((role.AlternateBase,), c.window),
        ((role.PlaceholderText,), c.muted),
        ((role.Highlight, role.Accent), c.accent),
        ((role.HighlightedText,), "#ffffff"),
        ((role.Link,), c.info),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor("#8b929c"))
    return palette


def _style_sheet(c: Colours) -> str:
    tones = "".join(
        f'QLabel[role="{tone}"] {{ color: {c.of(tone)}; }}'
        f'QFrame[tone="{tone}"] {{ background: {c.surface}; border: 1px solid {c.border};'
        f" border-left: 4px solid {c.of(tone)}; border-radius: 4px; }}"
        for tone in TONE_ICONS
    )
    return f"""
        {tones}
        QLabel[role="title"] {{ font-size: 16pt; font-weight: 600; }}
        QLabel[role="heading"] {{ font-size: 11pt; font-weight: 600; }}
        QLabel[role="figure"] {{ font-size: 20pt; font-weight: 600; }}
        QFrame[role="card"] {{
            background: {c.surface}; border: 1px solid {c.border}; border-radius: 6px; }}
        QPushButton {{
            background: {c.surface}; border: 1px solid {c.border}; border-radius: 4px;
            padding: 5px 12px; }}
        QPushButton:hover {{ border-color: {c.info}; }}
        QPushButton:focus {{ border: 2px solid {c.info}; padding: 4px 11px; outline: none; }}
        QPushButton:pressed, QPushButton:checked {{ background: {c.border}; }}
        QPushButton::menu-indicator {{ subcontrol-position: right center; right: 2px; }}
        QPushButton[role="primary"]:enabled {{
            background: {c.accent}; border-color: {c.accent}; color: white; font-weight: 600; }}
        QPushButton[role="primary"]:focus {{ border-color: {c.text}; }}
        QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
        {_FRAMED.format("")} {{ border: 1px solid {c.border}; }}
        {_FRAMED.format(":focus")} {{ border-color: {c.info}; }}
        QLineEdit {{ padding: 3px; border: 1px solid {c.outline}; border-radius: 3px; }}
        QLineEdit:focus {{ border-color: {c.info}; }}
        QLineEdit:disabled {{ border-color: {c.border}; }}
        QLineEdit[invalid="true"] {{ border-color: {c.bad}; }}
        QComboBox QLineEdit, QAbstractSpinBox QLineEdit {{ border: none; }}
        QCheckBox::indicator:unchecked, QAbstractItemView::indicator:unchecked {{
            width: 12px; height: 12px; border: 1px solid {c.outline}; border-radius: 2px;
            background: {c.surface}; }}
        QCheckBox::indicator:unchecked:focus {{ border-color: {c.info}; }}
        QScrollBar {{ background: transparent; border: none; }}
        QScrollBar:vertical {{ width: 12px; }}
        QScrollBar:horizontal {{ height: 12px; }}
        QScrollBar::handle {{
            background: {c.outline}; border-radius: 4px; margin: 2px;
            min-width: 8px; min-height: 8px; }}
        QScrollBar::handle:vertical {{ min-height: 28px; }}
        QScrollBar::handle:horizontal {{ min-width: 28px; }}
        QScrollBar::handle:hover {{ background: {c.muted}; }}
        QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
        QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
        QTableCornerButton::section {{ background: {c.surface}; border: none; }}
        QTabBar::tab {{
            color: {c.muted}; border: none; border-bottom: 2px solid transparent;
            padding: 5px 12px; }}
        QTabBar::tab:hover {{ color: {c.text}; }}
        QTabBar::tab:selected {{ color: {c.text}; border-bottom-color: {c.info}; }}
        QTabBar::tab:focus {{ background: {c.border}; }}
        QHeaderView {{ background: {c.surface}; }}
        QHeaderView::section {{
            background: {c.surface}; color: {c.muted}; border: none;
            border-bottom: 1px solid {c.border}; padding: 4px 6px; }}
        QListWidget#sidebar {{
            background: {c.surface}; border: none; border-right: 1px solid {c.border};
            outline: none; padding-top: 8px; }}
        QListWidget#sidebar::item {{ padding-left: 10px; border-left: 3px solid transparent; }}
        QListWidget#sidebar::item:selected {{
            background: {c.window}; color: {c.text}; border-left-color: {c.info}; }}
        QListWidget#sidebar::item:focus {{ background: {c.border}; }}
    """
