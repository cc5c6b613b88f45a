"""Drawing what lies over a slice, on the screen and in figures alike. It is safe on a worker."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from hipviewer.analyses.segment.rulers import length_text, rulers_in_slice
from hipviewer.figures.colour_scale import ColourScale
from hipviewer.gui.widgets.image.annotations import Align, draw_text
from hipviewer.gui.widgets.image.raster import to_qimage
from hipviewer.scene.blend import blend_pixels
from hipviewer.scene.description import SceneCamera, to_world
from hipviewer.scene.display import Display
from hipviewer.scene.overlay import UNCERTAINTY_SCALE, overlay_pixels
from hipviewer.scene.slicing import Slicing

RULER_COLOUR = "#7cfc9a"
_OUTLINE_PIXELS = 1.4  # any thinner, and two segments' outlines blend into grey
_TICK = 4


class SliceLayers:
    """The blended volume and the overlay. Only what is in sight is worked out, and it is kept while it holds."""

    def __init__(self) -> None:
        self._blend: tuple[object, QImage] = None, QImage()
        self._overlay: tuple[Display | None, object, QImage] = None, None, QImage()

    def draw(
        self, painter: QPainter, display: Display, slicing: Slicing, to_screen: QTransform, area: QRectF
    ) -> None:
        whole = QRectF(0, 0, *(slicing.shape[axis] for axis in slicing.axes[:0:-1]))
        seen = (to_screen.inverted()[0].mapRect(area) & whole).toAlignedRect()
        if seen.isEmpty():
            return
        rows, columns = range(seen.top(), seen.bottom() + 1), range(seen.left(), seen.right() + 1)
        box = slicing.box(display.voxel, rows, columns)
        down, across = (to_screen.map(QLineF(0, 0, *step)).length() for step in ((0, 1), (1, 0)))
        magnify = max(1, round(down / _OUTLINE_PIXELS)), max(1, round(across / _OUTLINE_PIXELS))

        painter_scale = painter.deviceTransform().m11()
        painter.save()
        painter.setTransform(to_screen, combine=True)
        if display.blend is not None:
            if self._blend[0] != (key := (display.blend, slicing, box[slicing.axes[0]])):
                self._blend = key, _as_image(blend_pixels(display.blend, slicing, display.voxel))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(whole, self._blend[1])
        former, former_key, image = self._overlay
        if former is None or former_key != (slicing, box, magnify) or not display.has_overlay_of(former):
            image = _as_image(overlay_pixels(display, slicing, magnify, box))
            self._overlay = display, (slicing, box, magnify), image
        finest = min(down / magnify[0], across / magnify[1]) * painter_scale
        is_shrunk = finest < 1  # then whole lines could be skipped
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_shrunk)
        painter.drawImage(QRectF(seen), image)
        painter.restore()


def colour_scales(display: Display) -> list[ColourScale]:
    """Those that explain the slices."""
    scales = [display.blend.scale] if display.blend else []
    if display.overlay == "uncertainty" and display.uncertainty is not None:
        scales.append(UNCERTAINTY_SCALE)
    return scales


def plane_name(display: Display, plane: str) -> str:
    return plane.capitalize() if display.volume.oriented else f"Axis {display.slicing(plane).axes[0] + 1}"


def draw_rulers(painter: QPainter, display: Display, slicing: Slicing, to_screen: QTransform) -> None:
    if display.rulers is None:
        return
    for number in rulers_in_slice(display.rulers, slicing.axes[0], display.voxel):
        ends = display.rulers[number]
        line = to_screen.map(QLineF(*slicing.point(ends).ravel().tolist()))
        draw_ruler(painter, line, length_text(ends, display.volume))


def draw_rulers_in_scene(painter: QPainter, display: Display, camera: SceneCamera, area: QRectF) -> None:
    """Over the frame that fills `area`, and so also where they lie inside a surface, as most do."""
    if display.rulers is None:
        return
    painter.save()
    painter.setClipRect(area, Qt.ClipOperation.IntersectClip)
    for ends in display.rulers:
        seen = camera.projected(to_world(display.volume.affine, ends)) * (1, -1) * area.height()
        if np.isfinite(seen).all():
            line = QLineF(*seen.ravel().tolist()).translated(area.center())
            draw_ruler(painter, line, length_text(ends, display.volume))
    painter.restore()


def draw_ruler(painter: QPainter, line: QLineF, text: str) -> None:
    if line.isNull():
        return
    normal = line.normalVector().unitVector()
    tick = QPointF(normal.dx(), normal.dy()) * _TICK
    lines = [line, *(QLineF(end - tick, end + tick) for end in (line.p1(), line.p2()))]
    for colour, width in ((QColor(0, 0, 0, 150), 3.0), (QColor(RULER_COLOUR), 1.3)):
        painter.setPen(QPen(colour, width))
        painter.drawLines(lines)
    end = max(np.array([line.p1().toTuple(), line.p2().toTuple()]).tolist())  # the one on the right
    height = painter.fontMetrics().height() + 2
    draw_text(
        painter, QRectF(end[0] + 6, end[1] - height / 2, 200, height), Align.AlignLeft, text, RULER_COLOUR
    )


def _as_image(pixels: np.ndarray | None) -> QImage:
    """In the format that is quickest to draw."""
    if pixels is None:
        return QImage()
    return to_qimage(pixels).convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
