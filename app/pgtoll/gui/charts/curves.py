"""A curve that stays quick with millions of points, and grows cheaply."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

Floats = NDArray[np.float64]

BLOCK = 64
"""Points summed up in advance by their least and greatest, so that a wide view skips them."""
SMOOTH_UP_TO = 400
"""Only curves of so few points are antialiased and bold."""
NUDGES_PX = ((0.0, 0.0), (0.0, 0.7), (0.7, 0.0))
"""A bold curve is three thin ones side by side, since a wide pen costs ninety times as much."""


class Points:
    """Points in order of x. A y of NaN is a gap."""

    def __init__(self) -> None:
        self.count = 0
        self._xy = np.empty((2, 1024))
        self._blocks = np.empty((2, 1024 // BLOCK))

    @property
    def x(self) -> Floats:
        return self._xy[0, : self.count]

    @property
    def y(self) -> Floats:
        return self._xy[1, : self.count]

    def append(self, x: ArrayLike, y: ArrayLike) -> None:
        new = np.array([np.atleast_1d(x), np.atleast_1d(y)], dtype=np.float64)
        start, end = self.count, self.count + new.shape[1]
        if end == start:
            return
        if end > self._xy.shape[1]:
            blocks = max(end, start * 3 // 2) // BLOCK + 1
            self._xy = _grown(self._xy, blocks * BLOCK)
            self._blocks = _grown(self._blocks, blocks)
        self._xy[:, start:end] = new
        self.count = end
        first = start // BLOCK
        tail = self.y[first * BLOCK :]
        starts = np.arange(0, len(tail), BLOCK)
        self._blocks[0, first : first + len(starts)] = np.fmin.reduceat(tail, starts)
        self._blocks[1, first : first + len(starts)] = np.fmax.reduceat(tail, starts)

    def outline(self, left: float, right: float, columns: int) -> tuple[Floats, Floats]:
        """What looks the same between left and right: at most two points for each column."""
        start = max(int(np.searchsorted(self.x, left)) - 1, 0)
        end = min(int(np.searchsorted(self.x, right, "right")) + 1, self.count)
        x, lows = self.x[start:end], self.y[start:end]
        if len(x) <= 2 * columns:
            return x, lows
        highs = lows
        if len(x) >= BLOCK * columns:
            first, last = start // BLOCK, (end - 1) // BLOCK + 1
            x = self.x[first * BLOCK : end : BLOCK]
            lows, highs = self._blocks[:, first:last]
        edges = np.linspace(left, right, columns, endpoint=False)
        starts = np.searchsorted(x, edges)
        starts[0] = 0
        filled = np.diff(starts, append=len(x)) > 0
        starts = starts[filled]
        pairs = np.column_stack((np.fmin.reduceat(lows, starts), np.fmax.reduceat(highs, starts)))
        # Up one column and down the next: half the ink of a saw-tooth.
        pairs[1::2] = pairs[1::2, ::-1]
        return np.repeat(edges[filled], 2), pairs.ravel()

    def y_span(self, left: float = -np.inf, right: float = np.inf) -> tuple[float, float] | None:
        start, end = np.searchsorted(self.x, left), np.searchsorted(self.x, right, "right")
        if end - start > BLOCK**2:
            lows, highs = self._blocks[:, start // BLOCK : (end - 1) // BLOCK + 1]
        else:
            lows = highs = self.y[start:end]
        low = np.fmin.reduce(lows, initial=np.inf)
        return (float(low), float(np.fmax.reduce(highs))) if np.isfinite(low) else None


def _grown(old: Floats, length: int) -> Floats:
    new = np.empty((2, length))
    new[:, : old.shape[1]] = old
    return new


class Curve(pg.GraphicsObject):  # type: ignore[misc]
    """Add it to a plot like any pyqtgraph item. x must not decrease; None or NaN is a gap."""

    def __init__(self, colour: str, *, faint: bool = False, dashed: bool = False) -> None:
        super().__init__()
        self.points = Points()
        ink = QColor(colour)
        ink.setAlpha(80 if faint else 255)
        self._pen = QPen(ink)
        self._pen.setCosmetic(True)
        self._pen.setStyle(Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        self._nudges = NUDGES_PX[:1] if faint else NUDGES_PX
        self._traced: tuple[float, float, int] | None = None
        self._path = QPainterPath()
        self._smooth = False
        self.setZValue(-1 if faint else 0)

    def set_data(self, x: ArrayLike, y: ArrayLike) -> None:
        self.points = Points()
        self.append(x, y)

    def append(self, x: ArrayLike, y: ArrayLike) -> None:
        """One point or many."""
        self.points.append(x, y)
        self._traced = None
        self.informViewBoundsChanged()
        if isinstance(view := self.getViewBox(), pg.ViewBox):
            # Left until painting, the automatic range would ask for a second painting.
            QTimer.singleShot(0, view, view.prepareForPaint)
        self.update()

    def value_at(self, x: float) -> float | None:
        """The next point's y, or None outside the curve and in a gap."""
        index = int(np.searchsorted(self.points.x, x))
        if index == self.points.count or x < self.points.x[0]:
            return None
        value = float(self.points.y[index])
        return value if np.isfinite(value) else None

    def dataBounds(self, ax: int, frac: float = 1.0, orthoRange: Any = None) -> Any:
        """What pyqtgraph's automatic range asks for."""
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
        for nudge in self._nudges if self._smooth else NUDGES_PX[:1]:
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
