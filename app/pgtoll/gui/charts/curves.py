"""A curve that stays quick with millions of points, and grows cheaply."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from pgtoll.stats.points import Points

SMOOTH_UP_TO = 400
"""The most points of a curve that is antialiased and bold."""
BOLD_OFFSETS_PX = ((0.0, 0.0), (0.0, 0.7), (0.7, 0.0))
"""The offsets of three thin lines that look bold. A wide pen costs ninety times as much."""
_REACH_S = 0.5
"""How far beyond a curve's ends the pointer still finds their values."""


class Curve(pg.GraphicsObject):  # type: ignore[misc]
    """A pyqtgraph item for a line. x must not decrease; None or NaN is a gap."""

    def __init__(self, colour: str, *, faint: bool = False, dashed: bool = False) -> None:
        super().__init__()
        self.points = Points()
        ink = QColor(colour)
        ink.setAlpha(110 if faint else 255)
        self._pen = QPen(ink)
        self._pen.setCosmetic(True)
        self._pen.setStyle(Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        self._nudges = BOLD_OFFSETS_PX[:1] if faint else BOLD_OFFSETS_PX
        self._traced: tuple[float, float, int] | None = None
        self._path = QPainterPath()
        self._smooth = False
        self.setZValue(-1 if faint else 0)

    def set_data(self, x: ArrayLike, y: ArrayLike) -> None:
        self.points = Points()
        self.append(x, y)

    def append(self, x: ArrayLike, y: ArrayLike) -> None:
        self.points.append(x, y)
        self._traced = None
        self.informViewBoundsChanged()
        if isinstance(view := self.getViewBox(), pg.ViewBox):
            # Left until painting, the automatic range would ask for a second painting.
            QTimer.singleShot(0, view, view.prepareForPaint)
        self.update()

    def value_at(self, at_s: float) -> float | None:
        """Gives the nearest point's y, or None outside the curve and in a gap."""
        x = self.points.x
        if not len(x) or not x[0] - _REACH_S <= at_s <= x[-1] + _REACH_S:
            return None
        after = min(int(np.searchsorted(x, at_s)), len(x) - 1)
        index = min(max(after - 1, 0), after, key=lambda each: abs(x[each] - at_s))
        value = float(self.points.y[index])
        return value if np.isfinite(value) else None

    def dataBounds(self, ax: int, frac: float = 1.0, orthoRange: Any = None) -> Any:
        """Gives the data's range to pyqtgraph's automatic scaling."""
        if not self.points.count:
            return None, None
        if ax == 0:
            return float(self.points.x[0]), float(self.points.x[-1])
        return self.points.y_span(*(() if orthoRange is None else orthoRange)) or (None, None)

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def boundingRect(self) -> QRectF:
        # The whole view: the data's own rectangle is empty for a flat curve or a single point.
        view = self.getViewBox()
        return QRectF(view.viewRect()) if isinstance(view, pg.ViewBox) else QRectF()

    def paint(self, painter: QPainter, *_: object) -> None:
        view = self.getViewBox()
        if not self.points.count or not isinstance(view, pg.ViewBox):
            return
        wanted = (*view.viewRange()[0], max(int(view.width()), 1))
        if wanted != self._traced:
            self._trace(*wanted)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._smooth)
        painter.setPen(self._pen)
        transform = painter.transform()
        for nudge in self._nudges if self._smooth else BOLD_OFFSETS_PX[:1]:
            painter.setTransform(transform * QTransform.fromTranslate(*nudge))
            painter.drawPath(self._path)

    def _trace(self, left: float, right: float, columns: int) -> None:
        self._traced = (left, right, columns)
        x, y = self.points.outline(left, right, columns)
        self._smooth = len(x) <= SMOOTH_UP_TO
        if len(x) == 1:
            # A line needs two ends.
            x, y = x + np.array([-2, 2]) * (right - left) / columns, np.repeat(y, 2)
        drawable = np.isfinite(y).any()
        self._path = pg.arrayToQPath(x, y, connect="finite") if drawable else QPainterPath()
