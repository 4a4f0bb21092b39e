"""The window's five places, in the order of the work."""

import importlib

from PySide6.QtWidgets import QWidget

from pgtoll.gui.desk import Desk

ICONS = {
    "Targets": "server",
    "Plans": "clipboard-text-outline",
    "Live": "pulse",
    "History": "history",
    "Compare": "chart-bar",
}


def make(name: str, desk: Desk) -> QWidget:
    module = importlib.import_module(f"pgtoll.gui.{name.lower()}.page")
    page: QWidget = getattr(module, f"{name}Page")(desk)
    return page
