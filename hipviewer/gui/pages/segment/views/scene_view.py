"""The 3-D view: it shows the frames that a `Painter` delivers, and turns the mouse into camera moves."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from hipviewer.gui import theme
from hipviewer.gui.pages.segment.views.held_click import CLICK_PIXELS, HeldClick
from hipviewer.gui.pages.segment.views.slice_drawing import draw_rulers_in_scene
from hipviewer.gui.pages.segment.views.tool import ViewTool
from hipviewer.gui.widgets.image.annotations import Align, draw_text
from hipviewer.gui.widgets.image.raster import to_qimage
from hipviewer.scene.description import SceneCamera, grid_corners
from hipviewer.scene.display import Display
from hipviewer.scene.frames import Frame, FrameRequest
from hipviewer.scene.painter import Painter
from hipviewer.scene.picking import Hit
from hipviewer.scene.process import SceneError
from hipviewer.scene.slicing import Voxel
from hipviewer.scene.staging import SceneOptions

Button, Modifier = Qt.MouseButton, Qt.KeyboardModifier
_DEGREES_A_PIXEL = 0.45
_ZOOM_LIMITS = (0.2, 60.0)


class SceneView(QWidget):
    """Its owner keeps the camera, so that two views can share one.

    Attributes
    ----------
    frame
        What is on the screen.
    problem
        Why 3-D is off; empty while it works.
    pointed_at
        What is under the pointer.
    """

    moved = Signal(object)
    """The user clicked on this voxel."""
    camera_moved = Signal(object, bool)
    """The camera that the user wants, or None for the usual one; and whether the mouse still holds it."""
    hovered = Signal()
    """`pointed_at` has changed."""
    right_clicked = Signal(object)
    """On this `Hit`, with no drag."""
    double_clicked = Signal()
    frame_shown = Signal()
    _arrived = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.frame: Frame | None = None
        self.problem = ""
        self.pointed_at: Hit | None = None
        self.in_hand: ViewTool | None = None
        self.held_click = HeldClick(self)
        self._lasso: list[QPointF] = []
        self._click_moved: tuple[Voxel, Voxel] | None = None  # the crosshair, before and after the last click
        self._name = ""
        self._wanted: tuple[Display, SceneOptions, SceneCamera, bool] | None = None
        self._requested: FrameRequest | None = None
        self._painter: Painter | None = None
        self._image = QImage()
        self._pressed_at = self._last = QPointF()
        self._dragged = self._is_second_click = False
        self._arrived.connect(self._show_frame, Qt.ConnectionType.QueuedConnection)
        self.setAccessibleName("3-D view")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMinimumSize(64, 64)
        self.setMouseTracking(True)

    def sizeHint(self) -> QSize:
        return QSize(280, 280)

    @property
    def is_settled(self) -> bool:
        """Whether the screen has the full frame of what was last asked for, or never will."""
        if self.problem or self._requested is None:
            return True
        return self.frame is not None and self.frame.request is self._requested and not self.frame.draft

    def set_scene(
        self, display: Display, options: SceneOptions, camera: SceneCamera, held: bool, name: str
    ) -> None:
        if self.frame is not None and self.frame.request.display.volume is not display.volume:
            self.frame = self.pointed_at = None  # another patient's surfaces must not linger
        self._wanted, self._name = (display, options, camera, held), name
        self._request()

    def start(self) -> Painter:
        if self._painter is None:
            self._painter = Painter(self._arrived.emit)
        return self._painter

    def release(self) -> None:
        """End the renderer, and let go of the volume. The next scene starts it again."""
        if self._painter is not None:
            self._painter.close()
        self._painter = self._wanted = self._requested = self.frame = self.pointed_at = None

    def showEvent(self, event: object) -> None:
        self._request()

    def resizeEvent(self, event: object) -> None:
        self._request()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            area = QRectF(self.rect())
            inner = area.adjusted(6, 6, -6, -6)
            painter.fillRect(area, QColor(theme.CANVAS))
            if self.frame is None:
                painter.setPen(QColor(theme.MUTED))
                off = f"3-D is off. {self.problem}\n\nAll else works without it. Click to try again."
                text = off if self.problem else "Starting the 3-D view…"
                painter.drawText(
                    inner.adjusted(14, 0, -14, 0), Align.AlignCenter | Qt.TextFlag.TextWordWrap, text
                )
            else:
                # Until the frame for a new size comes, the old one keeps its proportions.
                width = area.height() * self._image.width() / self._image.height()
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(QRectF((area.width() - width) / 2, 0, width, area.height()), self._image)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                draw_rulers_in_scene(painter, self.frame.request.display, self.frame.request.camera, area)
                if self.frame.request.display.volume.simulated:
                    draw_text(painter, inner, Align.AlignRight, "Simulated", theme.WARNING)
            draw_text(painter, inner, Align.AlignLeft, f"{self._name}  3-D".strip())
            self._draw_pointer(painter, inner)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = self._last = event.position()
        self._dragged = self._is_second_click = False
        self._click_moved = None
        is_plain = not event.modifiers() & (Modifier.ShiftModifier | Modifier.ControlModifier)
        outlines = self.in_hand is not None and self.in_hand.outlines_in_scene
        self._lasso = (
            [event.position()] if outlines and is_plain and event.buttons() == Button.LeftButton else []
        )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, buttons = event.position(), event.buttons()
        if not buttons:
            self._last = point
            self._point_at(self._hit(point))
            return
        if self._is_second_click:  # the view has been enlarged under the pointer, which is no drag
            return
        self._dragged |= (point - self._pressed_at).manhattanLength() >= CLICK_PIXELS
        if self._wanted is None or not self._dragged:
            return
        self._point_at(None)
        camera, move, self._last = self._wanted[2], point - self._last, point
        if self._lasso:
            self._lasso.append(point)
            self.update()
        elif buttons & Button.MiddleButton or event.modifiers() & Modifier.ShiftModifier:
            self.camera_moved.emit(camera.panned(move.x() / self.height(), -move.y() / self.height()), True)
        elif buttons & Button.RightButton:
            self._zoom(1.01 ** -move.y(), self._pressed_at, held=True)
        else:
            self.camera_moved.emit(
                camera.orbited(-move.x() * _DEGREES_A_PIXEL, move.y() * _DEGREES_A_PIXEL), True
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        lasso, self._lasso = self._lasso, []
        if self._is_second_click:
            self._is_second_click = False
        elif self.problem:
            self.problem = ""
            self._request()
        elif len(lasso) > 2 and self.in_hand is not None and self.frame is not None:
            self.in_hand.outline_scene(self.frame, np.array(list(map(self._from_centre, lasso))))
        elif not self._dragged:
            self._click(event.position(), event.button())
        elif self._wanted is not None and self._wanted[3]:
            self.camera_moved.emit(self._wanted[2], False)
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Whatever its first click did is taken back."""
        self.held_click.drop()
        if self._click_moved and self._wanted and self._click_moved[1] == self._wanted[0].voxel:
            self.moved.emit(self._click_moved[0])
        self._pressed_at = self._last = event.position()
        self._click_moved, self._is_second_click = None, True
        if event.button() == Button.LeftButton:
            self.double_clicked.emit()

    def leaveEvent(self, event: object) -> None:
        self._point_at(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom(1.2 ** (event.angleDelta().y() / 120), event.position(), held=False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_R:
            self.camera_moved.emit(None, False)
        else:
            event.ignore()

    def _click(self, point: QPointF, button: Qt.MouseButton) -> None:
        hit, tool = self._hit(point), self.in_hand
        if hit is None or self._wanted is None:
            return
        if button == Button.RightButton:
            self.right_clicked.emit(hit)
        elif button == Button.LeftButton and tool is not None and tool.clicks_in_scene:
            self.held_click.hold(point, partial(tool.click_scene, hit))
        elif button == Button.LeftButton:
            self._click_moved = self._wanted[0].voxel, hit.voxel
            self.moved.emit(hit.voxel)

    def _hit(self, point: QPointF) -> Hit | None:
        return self.frame.pick(*self._from_centre(point)) if self.frame is not None else None

    def _point_at(self, hit: Hit | None) -> None:
        if hit is not None or self.pointed_at is not None:
            self.pointed_at = hit
            self.hovered.emit()
            self.update()

    def _draw_pointer(self, painter: QPainter, area: QRectF) -> None:
        if self._lasso:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.TEXT), 1.5))
            painter.setBrush(QColor(255, 255, 255, 40))
            painter.drawPolygon(self._lasso)
        elif self.pointed_at is not None and (segment := self.pointed_at.segment) is not None:
            width = painter.fontMetrics().horizontalAdvance(segment.name) + 12
            left = max(area.left(), min(self._last.x() + 12, area.right() - width))
            beside = QRectF(QPointF(left, max(area.top(), self._last.y() - 24)), area.bottomRight())
            draw_text(painter, beside, Align.AlignLeft, segment.name)

    def _zoom(self, factor: float, about: QPointF, held: bool) -> None:
        if self._wanted is not None:
            display, _, camera, _ = self._wanted
            zoom = SceneCamera.framing(grid_corners(display.values.shape, display.volume.affine)).distance
            zoom /= camera.distance
            factor = float(np.clip(zoom * factor, *_ZOOM_LIMITS)) / zoom
            self.camera_moved.emit(camera.zoomed(factor, *self._from_centre(about)), held)

    def _from_centre(self, point: QPointF) -> tuple[float, float]:
        return (point.x() - self.width() / 2) / self.height(), 0.5 - point.y() / self.height()

    def _request(self) -> None:
        if self._wanted is None or self.problem or not self.isVisible():
            return
        display, options, camera, held = self._wanted
        size = self.size() * self.devicePixelRatio()
        self._requested = FrameRequest(display, options, camera, (size.width(), size.height()), held)
        self.start().request(self._requested)

    def _show_frame(self, frame: Frame | SceneError) -> None:
        if isinstance(frame, SceneError):
            wanted = self._wanted
            self.release()
            self.problem, self._wanted = str(frame), wanted
        elif self._wanted is not None and frame.request.display.volume is self._wanted[0].volume:
            self.frame, self._image = frame, to_qimage(frame.pixels)
        self.update()
        self.frame_shown.emit()
