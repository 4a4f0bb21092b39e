"""The trend of all experiments of one name: its changes, and before against after."""

from dataclasses import replace
from datetime import date
from functools import partial

from PySide6.QtCore import QDate, QTimer
from PySide6.QtWidgets import QDateEdit, QSizePolicy, QSpinBox, QWidget

from pgtoll.analysis import warning_list, wording
from pgtoll.analysis.charts.chart import Chart
from pgtoll.analysis.charts.trend_chart import trend_chart
from pgtoll.analysis.compared import Comparison
from pgtoll.analysis.trends import Trend, TrendSeries
from pgtoll.gui import widgets
from pgtoll.gui.app_context import AppContext
from pgtoll.gui.charts.view import ChartView
from pgtoll.gui.compare.parts import TableCard, TableLine
from pgtoll.gui.history import controls
from pgtoll.gui.history.evidence import LoadingPane
from pgtoll.gui.latest import Latest
from pgtoll.model.errors import PgtollError
from pgtoll.model.experiment import ACTIVE, Experiment
from pgtoll.model.run import Run
from pgtoll.services.results import trends
from pgtoll.services.results.history import ExperimentOverview

_MOST_CHANGES_IN_COLOUR = 20
_NO_POINTS = "A trend needs completed runs. An experiment joins it once it is no longer running."


class TrendPane(LoadingPane):
    def __init__(self, app: AppContext) -> None:
        super().__init__(app)
        self._experiment: Experiment | None = None
        self._series: list[TrendSeries] = []
        self._trend: Trend | None = None
        self._split: tuple[date, int] | None = None
        self._is_day_chosen = False
        self._analysing = Latest(app, self, self.notice.fail)
        self._splitting = Latest(app, self, self._refuse_split)
        self.series = controls.ChoiceBox("Case, variant and target", self._analyse)
        self.export = widgets.button(
            "Export chart…", self._export, icon="image-outline", tip="PNG, SVG, PDF or clipboard"
        )
        self.chart = ChartView()
        self.chart.canvas.runs_clicked.connect(self._open_runs)
        self.findings = QWidget()
        self._findings = controls.column(self.findings)
        self.day = QDateEdit()
        self.day.setCalendarPopup(True)
        self.day.setDisplayFormat("yyyy-MM-dd")
        self.day.setAccessibleName("The day of the change")
        self.day.setToolTip("The day itself is left out")
        self.day.dateChanged.connect(self._take_day)
        self.days = QSpinBox(minimum=1, maximum=3650, value=trends.DEFAULT_WINDOW_DAYS)
        self.days.setAccessibleName("Days on each side")
        self.compare = widgets.button("Compare", self._compare, tip="Over all cases of this name")
        self.answer = widgets.Notice()
        self.result = TableCard("Before and after", wording.HEADINGS, numbers=range(2, 7))
        self.result.fill([])
        self._lay_out()

    def _lay_out(self) -> None:
        card, inside = widgets.card()
        inside.addWidget(self.chart)
        # Wrapped labels would otherwise let the scrolling column squeeze the plot.
        card.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        words = (
            widgets.label(text, wrap=False)
            for text in ("The", "days after", "against those before")
        )
        fields = (self.days, self.day, self.compare)
        question = [part for pair in zip(words, fields, strict=True) for part in pair]
        self.result.body.insertLayout(1, widgets.row(*question, None))
        self.result.body.insertWidget(2, self.answer)
        content = QWidget()
        column = controls.column(content)
        for part in (card, self.findings, self.result):
            column.addWidget(part)
        column.addStretch()
        self._area = widgets.scrolling(content)
        self._column.addLayout(widgets.row(self.series, self.export))
        self._column.addWidget(self._area, 1)

    def load(self, overview: ExperimentOverview) -> None:
        earlier, self._experiment = self._experiment, overview.experiment
        now, workspace = overview.experiment, self._app.workspace
        if earlier and earlier.id == now.id and {earlier.status, now.status} <= {*ACTIVE}:
            return  # Its runs are not part of the trend yet.
        if not earlier or earlier.name != now.name:
            self._split, self._is_day_chosen = None, False
        self._latest.call(lambda: trends.series(workspace, now.name), self._take_series)

    def _take_series(self, found: list[TrendSeries]) -> None:
        self._series = found
        self._has(found, _NO_POINTS)
        titles = [each.title for each in found]
        chosen = self.series.currentText()
        self.series.offer((title, number) for number, title in enumerate(titles))
        target = self._experiment and self._experiment.target
        own = [n for n, each in enumerate(found) if each.target == target]
        kept = [number for number in own if titles[number] == chosen]
        self.series.choose(next(iter(kept or own), None))
        if self._split:
            self._compare_sides()
        else:
            self.answer.clear()
            self.result.fill([])
        self._analyse()

    def _analyse(self) -> None:
        if not self._series:
            return
        series, split = self._series[self.series.currentIndex()], self._split

        def work() -> tuple[Trend, Chart]:
            (trend,) = trends.analyse(self._app.workspace, [series])
            return trend, trend_chart(trend, split)

        self._analysing.call(work, lambda found: self._show(*found))

    def _show(self, trend: Trend, chart: Chart) -> None:
        self._trend = trend
        # The page says the title and the changes itself.
        subtitle = chart.subtitle.removeprefix(f"{trend.series.title}: ")
        shown = replace(chart, title="", subtitle=subtitle, notes=chart.notes[:1])
        self.chart.show_chart(shown)
        widgets.clear(self._findings)
        newest = trend.changes[::-1][:_MOST_CHANGES_IN_COLOUR]
        for text, is_bad in (
            *((warning, True) for warning in trend.warnings),
            *((trend.sentence(change), change.is_worse) for change in newest),
        ):
            notice = widgets.Notice()
            self._findings.addWidget(notice)
            notice.say(text, "warning" if is_bad else "good")
        if newest:
            earlier = map(trend.sentence, trend.changes[::-1][_MOST_CHANGES_IN_COLOUR:])
            self._findings.addWidget(widgets.label("\n".join([*earlier, trend.footnote]), "muted"))
        if not self._is_day_chosen:
            self.day.blockSignals(True)
            self.day.setDate(QDate.fromString(trends.likely_day(trend).isoformat(), "yyyy-MM-dd"))
            self.day.blockSignals(False)

    def _take_day(self) -> None:
        self._is_day_chosen = True

    def _compare(self) -> None:
        day = self.day.date()
        self._split = date(day.year(), day.month(), day.day()), self.days.value()
        self._is_day_chosen = True
        self._compare_sides(reveal=True)
        self._analyse()

    def _compare_sides(self, *, reveal: bool = False) -> None:
        if self._split:
            work = partial(trends.split, self._series, *self._split)
            self._splitting.call(work, partial(self._show_split, reveal=reveal))

    def _show_split(self, comparison: Comparison, *, reveal: bool) -> None:
        self.answer.say(wording.answer(comparison))
        rows = (*comparison.summaries, *comparison.rows)
        self.result.fill(
            [TableLine(wording.cells(comparison, row)) for row in rows],
            "\n".join(warning_list.ranked(comparison)),
        )
        if reveal:
            # The card has its new height only after the next layout.
            QTimer.singleShot(50, self, lambda: self._area.ensureWidgetVisible(self.result, 0, 0))

    def _refuse_split(self, error: PgtollError) -> None:
        self.result.fill([])
        self.answer.fail(error)

    def _open_runs(self, runs: list[Run]) -> None:
        self._app.runs_wanted.emit(runs[0].experiment_id, [run.id for run in runs])

    def _export(self) -> None:
        from pgtoll.gui.compare.export_dialog import ExportDialog
        from pgtoll.services.results.comparisons import ComparisonOptions

        if trend := self._trend:
            options = trends.export_options(self._app.workspace, trend, self._split)
            name = trend.series.points[-1].experiment.name
            dialog = ExportDialog(self._app, [], ComparisonOptions(), options, name, self)
            dialog.saved.connect(lambda path: self.notice.say(f"Saved {path}.", "good"))
            dialog.open()
