"""The large figures: TPS and latency now, time left, and runs done."""

import math
from statistics import geometric_mean

from PySide6.QtWidgets import QLabel, QWidget

from pgtoll.gui.widgets import card, label, row, tooltip
from pgtoll.model.details import LIMITS
from pgtoll.model.experiment import ENDED
from pgtoll.model.units import duration_text, number_text
from pgtoll.services.running.live import Frame, short_name
from pgtoll.services.running.progress import Progress

_NOTHING = "–"


class Tiles(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setLayout(box := row())
        box.setContentsMargins(0, 0, 0, 0)
        self._captions: dict[QLabel, QLabel] = {}
        self.tps, self.latency, self.left, self.done = (
            self._tile(caption) for caption in ("Throughput", "Latency", "Time left", "Runs done")
        )

    def _tile(self, caption: str) -> QLabel:
        frame, inner = card()
        inner.setSpacing(0)
        inner.setContentsMargins(12, 5, 12, 5)
        figure = label(_NOTHING, "figure", wrap=False)
        figure.setAccessibleName(caption)
        # A width that followed the text would lay the page out again every second.
        figure.setMinimumWidth(120)
        self._captions[figure] = label(caption, "muted", wrap=False)
        self._captions[figure].setMinimumWidth(120)
        inner.addWidget(self._captions[figure])
        inner.addWidget(figure)
        self.layout().addWidget(frame)  # type: ignore[union-attr]
        return figure

    def _put(self, tile: QLabel, caption: str, text: str) -> None:
        self._captions[tile].setText(caption)
        tile.setText(text)
        tile.setToolTip("")

    def show_frame(self, frame: Frame) -> None:
        done = [run for run in frame.bars if run.status == "completed" and run.primary]
        if done and (figure := done[-1].primary):
            run = done[-1]
            caption = (
                f"Round {run.round} of “{run.variant}”" if len(frame.bars) == 1 else short_name(run)
            )
            if bound := LIMITS.get(run.details.get("bound_by", "")):
                caption += f", bound by {bound}"
            figure = run.figure("tps") or figure
            self._put(self.tps, caption, f"{number_text(figure.value)} {figure.unit}")
            latency = run.figure("latency_avg_ms")
            text = f"{number_text(latency.value)} ms" if latency else _NOTHING
            self._put(self.latency, "Average latency", text)
            self.tps.setToolTip(tooltip(run.details.get("bound_because", "")))
            times = [each.figure("duration_ms") for each in done if "query" in each.case.parameters]
            if times_ms := [each.value for each in times if each and each.value > 0]:
                caption = f"Geometric mean of {len(times_ms)}"
                self._put(self.latency, caption, f"{number_text(geometric_mean(times_ms))} ms")
        elif len(frame.samples):
            at_s, tps, latency_ms = frame.samples[-1]
            when = "now" if at_s > 0 else "while warming up"
            when = f"of “{frame.job.variant}”" if frame.job and frame.beside else when
            unit = " tps" if frame.job and frame.job.spec.kind == "pgbench" else "/s"
            self._put(self.tps, f"Throughput {when}", number_text(tps) + unit)
            text = _NOTHING if math.isnan(latency_ms) else f"{number_text(latency_ms)} ms"
            self._put(self.latency, f"Latency {when}", text)
        elif frame.is_new_job or frame.job is None:
            has_queries = any("query" in run.case.parameters for run in frame.bars)
            self._put(self.tps, "Last query" if has_queries else "Throughput", _NOTHING)
            self._put(self.latency, "Geometric mean" if has_queries else "Latency", _NOTHING)

    def show_progress(self, progress: Progress) -> None:
        experiment = progress.experiment
        if experiment.status in ENDED and experiment.ended_at:
            self._put(self.left, "Took", duration_text(experiment.ended_at - experiment.created_at))
        else:
            caption = "Time left, plus any loading" if progress.may_load else "Time left"
            self._put(self.left, caption, duration_text(progress.left_s))
        completed = sum(run.status == "completed" for run in progress.runs)
        self._put(self.done, "Runs completed", f"{completed:,} of {len(progress.runs):,}")
