"""One comparison from top to bottom: the answer, the chart, and the evidence."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from pgtoll.analysis import warning_list, wording
from pgtoll.analysis.sections.registry import further_answers, sections
from pgtoll.analysis.sections.section import Section
from pgtoll.gui import widgets
from pgtoll.gui.app_context import AppContext
from pgtoll.gui.compare.answer import Answer, style_of
from pgtoll.gui.compare.chart_card import ChartCard
from pgtoll.gui.compare.hardware import HardwareSection
from pgtoll.gui.compare.parts import TableCard, TableLine
from pgtoll.model.units import count_text
from pgtoll.services.results.comparisons import OpenedComparison

_MOST_WARNINGS = 60


class Evidence(NamedTuple):
    """What takes too long to work out on the painting thread."""

    sections: Sequence[Section] = ()
    decisive: Sequence[str] = ()
    other_warnings: Sequence[str] = ()


def evidence_of(opened: OpenedComparison) -> Evidence:
    comparison = opened.comparison
    warnings = warning_list.split(comparison, opened.answer)
    return Evidence(sections(comparison), *warnings)


def _bullets(texts: Sequence[str]) -> str:
    more = len(texts) - _MOST_WARNINGS
    lines = [*texts[:_MOST_WARNINGS], *[f"{more} more are in the report."] * (more > 0)]
    return "\n".join(f"• {line}" for line in lines) if len(lines) > 1 else "".join(lines)


class Findings(QWidget):
    runs_clicked = Signal(list)

    def __init__(self, app: AppContext) -> None:
        super().__init__()
        self._evidence = Evidence()
        self.more_warnings = widgets.button("", icon="alert-outline", tip="Show every warning")
        self.more_warnings.setCheckable(True)
        self.more_warnings.toggled.connect(self._show_warnings)
        self.copy = widgets.button(
            "Copy as Markdown", icon="content-copy", tip="Copy the answer and its table"
        )
        self.answer = Answer(self.more_warnings, self.copy)
        self.caution = widgets.Notice()
        self.chart = ChartCard(app)
        self.results = TableCard("Results", wording.HEADINGS, wording.NUMBER_COLUMNS)
        self.cards: list[TableCard] = []
        self._card_box = QVBoxLayout()
        self.changes = TableCard("What differed between the sides", wording.CHANGE_HEADINGS)
        self.hardware = HardwareSection(app)
        self.method = widgets.label(role="muted")
        small_print, lines = widgets.card()
        lines.addWidget(widgets.label("Notes and method", "heading"))
        lines.addWidget(self.method)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 6, 0)
        layout.setSpacing(8)
        for part in (self.answer, self.caution, self.chart, self.results):
            layout.addWidget(part)
        layout.addLayout(self._card_box)
        for card in (self.changes, self.hardware, small_print):
            layout.addWidget(card)
        layout.addStretch()
        for source in (self.chart.view.canvas, self.results, self.hardware):
            source.runs_clicked.connect(self.runs_clicked)

    def show_opened(self, opened: OpenedComparison, evidence: Evidence) -> None:
        comparison, conditions = opened.comparison, opened.conditions
        self._show_sections(evidence.sections)
        self._evidence = evidence
        self.answer.show_opened(opened, further_answers(evidence.sections))
        self._show_warnings()
        rows = [
            TableLine(
                wording.cells(comparison, row),
                row.runs,
                wording.description(comparison, row),
                *style_of(comparison, row),
                bold=row.case is None,
            )
            for row in (*comparison.summaries, *comparison.rows)
        ]
        note = "Double-click a row, or press Enter on it, to open its runs."
        self.results.fill(rows, " ".join([note, *wording.table_notes(comparison)]))
        self.results.setVisible(bool(rows))
        self.changes.fill(
            [
                TableLine(change.cells, tone="warning" if change.intended is False else None)
                for change in conditions.changes
            ]
        )
        self.changes.setVisible(bool(conditions.changes))
        self.method.setText("\n\n".join([*conditions.notices, *wording.method(comparison)]))

    def _show_warnings(self) -> None:
        _, decisive, others = self._evidence
        noun = "more warning" if decisive else "minor warning"
        self.more_warnings.setText(count_text(len(others), noun))
        self.more_warnings.setVisible(bool(others))
        shown = [*decisive, *(others if self.more_warnings.isChecked() else ())]
        self.caution.say(_bullets(shown), "warning" if decisive else "info")

    def _show_sections(self, found: Sequence[Section]) -> None:
        def shapes(some: Sequence[Section]) -> list[object]:
            return [(each.title, each.headings) for each in some]

        # Cards that stay keep their place and selection while an experiment grows.
        if shapes(found) != shapes(self._evidence.sections):
            widgets.clear(self._card_box)
            self.cards = [TableCard(each.title, each.headings, each.numbers) for each in found]
            for card in self.cards:
                card.runs_clicked.connect(self.runs_clicked)
                self._card_box.addWidget(card)
        for card, section in zip(self.cards, found, strict=True):
            card.show_section(section)
