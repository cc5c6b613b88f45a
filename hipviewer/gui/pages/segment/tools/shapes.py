"""The gestures of the tools: a brush stroke, an outline, a drag and a click. Their owners say what they do."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from hipviewer.gui.pages.segment.views.held_click import CLICK_PIXELS
from hipviewer.gui.pages.segment.views.tool import SlicePointer, ViewTool
from hipviewer.io.region import Region
from hipviewer.io.segments import Colour
from hipviewer.scene.drawn_areas import brushed
from hipviewer.scene.frames import Frame
from hipviewer.scene.picking import Hit
from hipviewer.scene.slicing import Slicing, Voxel

WHITE = (255, 255, 255)
_GRIP = 7
_FREEHAND_STEP = 2


@dataclass(frozen=True)
class Pen:
    """How a tool draws. `diameter` is in millimetres. One that guides a run is dashed."""

    colour: Colour
    diameter: float = 1.0
    is_round: bool = False
    is_guide: bool = False

    def take_up(self, painter: QPainter) -> None:
        style = Qt.PenStyle.DashLine if self.is_guide else Qt.PenStyle.SolidLine
        paler = ((part + 255) // 2 for part in self.colour)  # so that it shows on its own segment
        painter.setPen(QPen(QColor(*paler), 1.5, style))


class StrokeReceiver(Protocol):
    def dab(self, area: Region) -> None:
        """Show that the brush has passed over `area`."""

    def lift(self) -> None:
        """Keep all that was dabbed."""

    def discard(self) -> bool:
        """Forget all that was dabbed, and say whether there was anything."""


class BrushTool(ViewTool):
    """Nothing shows before a press has become a drag or a single click, since it may begin a double click."""

    def __init__(self, pen: Callable[[], Pen], receiver: StrokeReceiver) -> None:
        self._pen, self._receiver = pen, receiver
        self._last: np.ndarray | None = None
        self._has_dabbed = False

    def press(self, at: SlicePointer) -> None:
        self._last, self._has_dabbed = at.point, False

    def drag(self, at: SlicePointer) -> None:
        if self._last is not None and (self._has_dabbed or at.screen_distance(self._last) >= CLICK_PIXELS):
            self._dab(self._last, at)

    def release(self, at: SlicePointer, was_dragged: bool) -> None:
        if self._last is not None and not self._has_dabbed:
            self._dab(self._last, at)
        self._last = None
        self._receiver.lift()

    def cancel(self) -> bool:
        was_pressed, self._last = self._last is not None, None
        return self._receiver.discard() or was_pressed

    def _dab(self, start: np.ndarray, at: SlicePointer) -> None:
        pen, self._last, self._has_dabbed = self._pen(), at.point, True
        self._receiver.dab(
            brushed(at.slicing, at.beside, start, at.point, pen.diameter, is_round=pen.is_round)
        )

    def draw(self, painter: QPainter, at: SlicePointer, is_pointed_at: bool) -> None:
        if is_pointed_at:
            pen = self._pen()
            pixels_per_mm = math.sqrt(abs(at.to_screen.determinant() / np.linalg.det(at.slicing.to_screen)))
            radius = max(pen.diameter * pixels_per_mm / 2, 2)
            pen.take_up(painter)
            painter.drawEllipse(at.on_screen(at.point), radius, radius)


class PolygonTool(ViewTool):
    """A drag draws a whole outline freehand. Clicks give corners, until the first is clicked again."""

    def __init__(
        self,
        pen: Callable[[], Pen],
        closed: Callable[[Slicing, Voxel, np.ndarray], object],
        closed_in_scene: Callable[[Frame, np.ndarray], object] | None = None,
    ) -> None:
        self._pen, self._closed, self._closed_in_scene = pen, closed, closed_in_scene
        self.outlines_in_scene = closed_in_scene is not None
        self._corners: list[np.ndarray] = []
        self._corners_before_press = 0
        self._last: SlicePointer | None = None

    def press(self, at: SlicePointer) -> None:
        if not self._is_drawn_in(at):
            self._corners = []
        self._corners_before_press, self._last = len(self._corners), at
        self._corners.append(at.point)

    def drag(self, at: SlicePointer) -> None:
        if self._corners and at.screen_distance(self._corners[-1]) >= _FREEHAND_STEP:
            self._corners.append(at.point)

    def release(self, at: SlicePointer, was_dragged: bool) -> None:
        if not self._corners:
            return
        self._last = at
        if not was_dragged:
            del self._corners[self._corners_before_press + 1 :]  # the hand's tremor
        is_freehand = was_dragged and not self._corners_before_press and self._spans_an_area(at)
        if is_freehand or self._would_close(at, self._corners_before_press):
            self.finish()

    def double_click(self) -> bool:
        """Amid an outline, it gives one corner."""
        if self._corners and self._corners_before_press:
            return False
        return super().double_click()

    def finish(self) -> bool:
        corners, at = self._corners, self._last
        self._corners = []
        if at is not None and len(corners) > 2:
            self._closed(at.slicing, at.beside, np.array(corners))
        return bool(corners)

    def cancel(self) -> bool:
        corners, self._corners = self._corners, []
        return bool(corners)

    def take_back(self) -> None:
        del self._corners[-1:]

    def outline_scene(self, frame: Frame, corners: np.ndarray) -> None:
        if self._closed_in_scene is not None:
            self._closed_in_scene(frame, corners)

    def draw(self, painter: QPainter, at: SlicePointer, is_pointed_at: bool) -> None:
        if not self._is_drawn_in(at):
            return
        pen = self._pen()
        points = [at.on_screen(point) for point in (*self._corners, *([at.point] if is_pointed_at else []))]
        pen.take_up(painter)
        painter.setBrush(QColor(*pen.colour, 40))
        painter.drawPolygon(points)
        painter.setBrush(QColor(*pen.colour, 255 if self._would_close(at, len(self._corners)) else 0))
        painter.drawEllipse(points[0], _GRIP - 2, _GRIP - 2)

    def _is_drawn_in(self, at: SlicePointer) -> bool:
        """An outline stays with the slice in which it was begun."""
        if not self._corners or self._last is None or self._last.slicing.axes != at.slicing.axes:
            return False
        return self._last.beside[at.slicing.axes[0]] == at.beside[at.slicing.axes[0]]

    def _would_close(self, at: SlicePointer, corners: int) -> bool:
        return corners > 2 and at.screen_distance(self._corners[0]) <= _GRIP

    def _spans_an_area(self, at: SlicePointer) -> bool:
        """A click with a slip of the hand must not end the outline."""
        return max(map(at.screen_distance, self._corners)) > 2 * _GRIP and len(self._corners) > 2


class DragTool(ViewTool):
    """A guide from one voxel to another: a box, or else a line."""

    def __init__(
        self, pen: Callable[[], Pen], drawn: Callable[[Voxel, Voxel], object], *, is_box: bool
    ) -> None:
        self._pen, self._drawn, self._is_box = pen, drawn, is_box
        self._start: SlicePointer | None = None

    def press(self, at: SlicePointer) -> None:
        self._start = at

    def release(self, at: SlicePointer, was_dragged: bool) -> None:
        start, self._start = self._start, None
        if start is not None:
            self._drawn(start.voxel, at.voxel)

    def cancel(self) -> bool:
        start, self._start = self._start, None
        return start is not None

    def draw(self, painter: QPainter, at: SlicePointer, is_pointed_at: bool) -> None:
        if self._start is None or self._start.slicing is not at.slicing:
            return
        self._pen().take_up(painter)
        if self._is_box:
            corner, size = self._start.point, at.point - self._start.point
            painter.drawPolygon(at.to_screen.map(QPolygonF(QRectF(*corner.tolist(), *size.tolist()))))
        else:
            painter.drawLine(QLineF(at.on_screen(self._start.point), at.on_screen(at.point)))


class ClickTool(ViewTool):
    """`clicked` is given the voxel and, in 3-D, the value of the segment that was seen there."""

    clicks_in_scene = True

    def __init__(self, clicked: Callable[[Voxel, int | None], object]) -> None:
        self._clicked = clicked

    def release(self, at: SlicePointer, was_dragged: bool) -> None:
        if not was_dragged:
            self._clicked(at.voxel, None)

    def click_scene(self, hit: Hit) -> None:
        self._clicked(hit.voxel, hit.segment.value if hit.segment else None)
