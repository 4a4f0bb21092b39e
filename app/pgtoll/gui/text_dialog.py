"""A long text to read, copy or save."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from pgtoll.gui.keyboard import Dialog
from pgtoll.gui.widgets import Notice, button, code_view, label, pick_path, row
from pgtoll.gui.worker import Worker
from pgtoll.services import files


class TextDialog(Dialog):
    def __init__(
        self, worker: Worker, title: str, lead: str, text: str, parent: QWidget | None
    ) -> None:
        super().__init__(parent)
        self._worker = worker
        self.setWindowTitle(title)
        self.resize(820, 540)
        self.finished.connect(self.deleteLater)
        self.view = code_view(title, text)
        self.notice = Notice()
        self.copy = button("Copy", self._copy, icon="content-copy")
        save = button(
            "Save…",
            lambda: pick_path(self, title, self._save, "save", "Text (*.txt)", f"{title}.txt"),
            icon="content-save",
        )
        layout = QVBoxLayout(self)
        layout.addWidget(label(lead))
        layout.addWidget(self.view, 1)
        layout.addWidget(self.notice)
        layout.addLayout(row(self.copy, save, None, button("Close", self.accept, primary=True)))

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.view.toPlainText())
        self.notice.say("Copied.", "good")

    def _save(self, path: str) -> None:
        write = partial(files.write, Path(path), self.view.toPlainText().encode())
        self._worker.call(
            self, write, lambda _: self.notice.say(f"Saved to {path}.", "good"), self.notice.fail
        )
