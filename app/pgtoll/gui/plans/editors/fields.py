"""Editors for parameters and switches. What cannot be read stays text, for the check to name."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QMenu,
    QWidget,
)

from pgtoll.formats import setting_values
from pgtoll.gui.plans.editors.parts import Combo, Framed
from pgtoll.gui.plans.editors.script_editor import FilesEditor, ScriptEditor
from pgtoll.gui.plans.editors.sql_highlighter import SqlHighlighter
from pgtoll.gui.plans.editors.table_editor import TableEditor
from pgtoll.gui.widgets import button, code_view, label, pick_path, tooltip
from pgtoll.model.field import Choice, Field

_NUMBER = re.compile(r"[-+]?(\d{1,18}\.?\d*|\.\d+)")


def number_or_text(text: str) -> int | float | str:
    if not _NUMBER.fullmatch(text):
        return text
    return float(text) if "." in text else int(text)


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else setting_values.as_text(value)


class TextEditor(Framed):
    def __init__(self, field: Field) -> None:
        self.line = QLineEdit()
        super().__init__(field, self.line)
        default, words = as_text(field.default), field.entry.placeholder
        self.line.setPlaceholderText(words or default if default in ("", "0") else default)
        self.line.textChanged.connect(self.changed)
        if field.entry.unit:
            self.box.addWidget(label(field.entry.unit, "muted", wrap=False))

    def value(self) -> Any:
        return self.line.text() or None

    def set_value(self, value: Any) -> None:
        self.line.setText(as_text(value))


class NumberEditor(TextEditor):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self.line.setMaximumWidth(110)
        self.box.addStretch(1)

    def value(self) -> Any:
        text = self.line.text().strip()
        return number_or_text(text) if text else None


class ListEditor(TextEditor):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        if field.entry.choices:
            self.menu = QMenu(self)
            for choice in field.entry.choices:
                self.menu.addAction(choice, partial(self._add, choice))
            more = button("Add  ", tip=f"Add a named value to {field.title}")
            more.setMenu(self.menu)
            self.box.addWidget(more)

    def _items(self) -> list[str]:
        return [item for item in re.split(r"[,;\s]+", self.line.text()) if item]

    def _add(self, choice: str) -> None:
        self.line.setText(", ".join(dict.fromkeys([*self._items(), choice])))

    def value(self) -> Any:
        # A thousands separator would read as two values: 1,000 as 1 and 0.
        if grouped := re.search(r"\d+,0\d+", self.line.text()):
            return grouped[0]
        values = [number_or_text(item) for item in self._items()]
        return values[0] if len(values) == 1 else values or None


class FolderEditor(TextEditor):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self.box.addWidget(
            button("Browse…", lambda: pick_path(self, field.title, self.set_value, "folder"))
        )


class ChoiceEditor(Framed):
    """Picks from a list. A value that the list lacks is added, so that opening alters no plan."""

    def __init__(self, field: Field) -> None:
        self.combo = Combo(field.title)
        super().__init__(field, self.combo)
        self._choices = [Choice(None, "")] if field.default is None else []
        self._choices += [Choice(each, each) for each in field.entry.choices]
        if field.entry.choices:
            self.combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            self.combo.setMinimumContentsLength(0)
            self.box.addStretch(1)
        self.combo.currentIndexChanged.connect(self.changed)

    def value(self) -> Any:
        return self.combo.currentData()

    def set_value(self, value: Any) -> None:
        text = as_text(self.field.default if value is None else value) or None
        values = [choice.value for choice in self._choices]
        extra = [] if text in values else [Choice(text, text or "")]
        self.combo.offer([*self._choices, *extra], [*values, text].index(text))

    def offer(self, choices: Sequence[Choice]) -> None:
        self._choices = [Choice(None, "As the server has it"), *choices]
        self.set_value(self.value())


class ComboEditor(Framed):
    def __init__(self, field: Field) -> None:
        self.combo = Combo(field.title, field.entry.placeholder)
        super().__init__(field, self.combo)
        self.combo.editTextChanged.connect(self.changed)

    def value(self) -> Any:
        return self.combo.currentText().strip() or None

    def set_value(self, value: Any) -> None:
        self.combo.setEditText(as_text(value))

    def offer(self, choices: Sequence[Choice]) -> None:
        self.combo.offer(choices)


class FlagEditor(Framed):
    def __init__(self, field: Field) -> None:
        self.check = QCheckBox(field.entry.placeholder)
        super().__init__(field, self.check)
        self.check.toggled.connect(self.changed)

    def value(self) -> Any:
        is_set = self.check.isChecked()
        return None if is_set == self.field.default else is_set

    def set_value(self, value: Any) -> None:
        self.check.setChecked(bool(self.field.default if value is None else value))


class TicksEditor(Framed):
    """Picks any of a few values. One that is not offered stays, so that opening alters no plan."""

    def __init__(self, field: Field) -> None:
        super().__init__(field, QWidget())
        self.box.setStretch(0, 0)
        self.box.setSpacing(12)
        self.box.setContentsMargins(0, 5, 0, 0)
        self.box.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self.focusProxy().hide()  # type: ignore[union-attr]
        self.ticks: dict[str | None, QCheckBox] = {}

    def offer(self, choices: Sequence[Choice]) -> None:
        for choice in choices:
            if choice.value not in self.ticks:
                tick = self.ticks[choice.value] = QCheckBox(choice.title.replace("&", "&&"))
                tick.setToolTip(tooltip(choice.explanation))
                tick.toggled.connect(self.changed)
                self.box.addWidget(tick)
                self.setFocusProxy(next(iter(self.ticks.values())))

    def value(self) -> Any:
        return [name for name, tick in self.ticks.items() if tick.isChecked()] or None

    def set_value(self, value: Any) -> None:
        names = [as_text(each) for each in (value if isinstance(value, list) else [value]) if each]
        self.offer([Choice(name, name) for name in names])
        for name, tick in self.ticks.items():
            tick.setChecked(name in names)


class CodeEditor(Framed):
    def __init__(self, field: Field) -> None:
        self.text = code_view(field.title)
        super().__init__(field, self.text)
        self.text.setReadOnly(False)
        self.text.setPlaceholderText(as_text(field.default) or field.entry.placeholder)
        self.text.setFixedHeight(field.entry.lines * self.text.fontMetrics().lineSpacing())
        self._last: str | None = None
        self.text.textChanged.connect(self._take)

    def _take(self) -> None:
        # Colouring signals a change too.
        if self.value() != self._last:
            self._last = self.value()
            self.changed.emit()

    def value(self) -> Any:
        return self.text.toPlainText() or None

    def set_value(self, value: Any) -> None:
        self.text.setPlainText(as_text(value))


class SqlEditor(CodeEditor):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self._highlighter = SqlHighlighter(self.text.document())


class DatabaseEditor(ComboEditor):
    def __init__(self, field: Field) -> None:
        super().__init__(field)
        self.lister = button("List", tip="Ask the target which databases it has")
        self.box.addWidget(self.lister)


class GroupEditor(Framed):
    def __init__(self, field: Field) -> None:
        super().__init__(field, QWidget())
        self.parts = {part.name: EDITORS[part.entry.editor](part) for part in field.entry.parts}
        form = QFormLayout(self.focusProxy())
        form.setContentsMargins(0, 0, 0, 0)
        for editor in self.parts.values():
            form.addRow(editor.field.title, editor)
            editor.changed.connect(self.changed)
        self.setFocusProxy(next(iter(self.parts.values())))

    def value(self) -> Any:
        return {name: each.value() for name, each in self.parts.items() if each.value()} or None

    def set_value(self, value: Any) -> None:
        for name, editor in self.parts.items():
            editor.set_value(value.get(name) if isinstance(value, Mapping) else None)


EDITORS: dict[str, Callable[[Field], Any]] = {
    "text": TextEditor,
    "number": NumberEditor,
    "list": ListEditor,
    "folder": FolderEditor,
    "choice": ChoiceEditor,
    "combo": ComboEditor,
    "table": TableEditor,
    "group": GroupEditor,
    "flag": FlagEditor,
    "ticks": TicksEditor,
    "code": CodeEditor,
    "sql": SqlEditor,
    "database": DatabaseEditor,
    "scripts": ScriptEditor,
    "sql-files": FilesEditor,
}
"""The editors by name. Each has `changed`, `set_value` and `value`, None for the default."""
