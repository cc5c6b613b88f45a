"""The views as a figure of any size. It is drawn anew on a worker, and not copied from the screen."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QTransform

from hipviewer.errors import HipviewerError
from hipviewer.figures.colour_scale import ColourScale
from hipviewer.gui import theme
from hipviewer.gui.pages.segment.views.slice_drawing import (
    SliceLayers,
    colour_scales,
    draw_rulers,
    draw_rulers_in_scene,
    plane_name,
)
from hipviewer.gui.widgets.image import annotations
from hipviewer.gui.widgets.image.annotations import Align, draw_text
from hipviewer.gui.widgets.image.raster import Raster, to_qimage
from hipviewer.io.segments import Segment
from hipviewer.progress import Progress
from hipviewer.scene.display import Display
from hipviewer.scene.frames import FrameMaker, FrameRequest
from hipviewer.scene.overlay import grey_values
from hipviewer.scene.process import SceneProcess
from hipviewer.scene.slicing import Slicing
from hipviewer.scene.staging import solids

FONT_PIXELS = 13
"""A figure is laid out as for a screen with text of this size, and then scaled."""
_GAP, _MARGIN = 3, 4
_MAX_PIXELS, _MAX_SCENE_SIDE = 100e6, 4096
_MIN_ASPECT = 0.7
_MAX_NAME_WIDTH = 260
_UNDER_A_SCALE = "#606060"  # stands for the image, which shows through the clear end


@dataclass(frozen=True)
class FigureLook:
    """`background` is "white", "black" or "none". `annotations` are the side letters, scale bar and rulers."""

    background: str = "white"
    crosshair: bool = False
    segments: bool = True
    annotations: bool = True
    legend: bool = False
    titles: bool = True


@dataclass(frozen=True, eq=False)
class SlicePanel:
    """`seen` is the part to show, in the slice's pixels; None for all.

    In a montage, `tile` counts the slices from 0. They are titled by their numbers, and only the first is annotated.
    """

    display: Display
    plane: str
    name: str = ""
    seen: QRectF | None = None
    tile: int | None = None

    @cached_property
    def slicing(self) -> Slicing:
        return self.display.slicing(self.plane)

    @property
    def whole(self) -> QRectF:
        return QRectF(0, 0, *(self.slicing.shape[axis] for axis in self.slicing.axes[:0:-1]))

    @property
    def to_millimetres(self) -> QTransform:
        (a, b), (c, d) = (self.slicing.to_screen if self.display.volume.calibrated else np.eye(2)).tolist()
        return QTransform(a, c, b, d, 0, 0)

    @property
    def seen_millimetres(self) -> QRectF:
        return self.to_millimetres.mapRect(self.seen or self.whole)

    @property
    def aspect(self) -> float:
        return self.seen_millimetres.width() / self.seen_millimetres.height()

    @property
    def segments(self) -> list[Segment]:
        box, segments = self.slicing.box(self.display.voxel), self.display.segments
        return (
            [each for each, _, mask in segments.parts(box, only_visible=True) if mask.any()]
            if segments
            else []
        )


@dataclass(frozen=True, eq=False)
class ScenePanel:
    """The size of `request` gives only its proportions."""

    request: FrameRequest
    name: str = ""

    @property
    def display(self) -> Display:
        return self.request.display

    @property
    def aspect(self) -> float:
        return self.request.size[0] / self.request.size[1]

    @property
    def segments(self) -> list[Segment]:
        return solids(self.display) if self.request.options.surfaces else []


Panel = SlicePanel | ScenePanel


class FigurePainter(ExitStack):
    """Draws figures that are `width` pixels wide, with text `density` times `FONT_PIXELS` high.

    Use it in a `with`: it starts a renderer of its own at the first 3-D panel, and keeps it for the next.
    """

    def __init__(self, look: FigureLook, width: int, density: float, font: QFont) -> None:
        super().__init__()
        self._look, self._width, self._density, self._font = look, width, density, QFont(font)
        self._font.setPixelSize(FONT_PIXELS)
        self._line = QFontMetricsF(self._font).height() + 4
        self._frames: FrameMaker | None = None

    def draw(self, panels: Sequence[Panel], columns: int, progress: Progress) -> np.ndarray:
        """(rows, columns, 3) pixels, or 4 where there is no background."""
        look, width = self._look, self._width / self._density
        cells = _cells(panels, columns, width)
        grid_height = cells[-1].bottom()
        names = (
            self._place_names(panels, width, grid_height + _MARGIN) if look.legend and look.segments else {}
        )
        scales = colour_scales(self._dressed(panels[0].display)) if isinstance(panels[0], SlicePanel) else []
        below_names = max((place.bottom() for place in names.values()), default=grid_height)
        height = below_names + len(scales) * self._line + (2 * _MARGIN if names or scales else 0)
        if self._width * height * self._density > _MAX_PIXELS:
            raise HipviewerError(
                f"The figure would have over {_MAX_PIXELS / 1e6:.0f} million pixels. Lower its width or resolution."
            )

        image = QImage(
            self._width, max(1, round(height * self._density)), QImage.Format.Format_ARGB32_Premultiplied
        )
        image.fill(QColor("transparent" if look.background == "none" else look.background))
        with QPainter(image) as painter:
            painter.scale(self._density, self._density)
            painter.setFont(self._font)
            for number, (panel, area) in enumerate(zip(panels, cells, strict=True)):
                painter.save()
                if isinstance(panel, SlicePanel):
                    self._draw_slice(painter, area, panel)
                else:
                    self._draw_scene(painter, area, panel, progress.step(number, len(panels)))
                painter.restore()
                progress.report((number + 1) / len(panels))
            painter.setPen(QColor("white" if look.background == "black" else "black"))
            self._draw_names(painter, names)
            for number, scale in enumerate(scales):
                top = below_names + _MARGIN + number * self._line
                _draw_scale(painter, QRectF(2 * _MARGIN, top, width - 3 * _MARGIN, self._line), scale)
        image.convertTo(QImage.Format.Format_RGBA8888)
        pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)
        return pixels[..., : 4 if look.background == "none" else 3].copy()

    def _dressed(self, display: Display) -> Display:
        """Strokes and the mask are the user's aids, and no part of a figure."""
        return replace(
            display, overlay=display.overlay if self._look.segments else "none", strokes=None, mask=None
        )

    def _draw_slice(self, painter: QPainter, cell: QRectF, panel: SlicePanel) -> None:
        display, slicing, seen = self._dressed(panel.display), panel.slicing, panel.seen_millimetres
        gain = min(cell.width() / seen.width(), cell.height() / seen.height())
        shift = cell.center() - seen.center() * gain
        fitted = QTransform(gain, 0, 0, gain, shift.x(), shift.y())
        to_screen, area = panel.to_millimetres * fitted, fitted.mapRect(seen)
        inner = area.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        painter.setClipRect(area)
        painter.save()
        painter.setTransform(to_screen, combine=True)
        Raster(grey_values(display, slicing)).draw(
            painter, panel.whole, panel.whole, display.window, wait=True
        )
        painter.restore()
        SliceLayers().draw(painter, display, slicing, to_screen, area)

        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self._look.crosshair:
            row, column = slicing.pixel(display.voxel)
            annotations.draw_crosshair(painter, area, to_screen.map(QPointF(column + 0.5, row + 0.5)))
        if self._look.annotations:
            draw_rulers(painter, display, slicing, to_screen)
            if display.volume.oriented and not panel.tile:
                annotations.draw_edge_letters(painter, inner, slicing.letters)
            if display.volume.calibrated and not panel.tile:
                annotations.draw_scale_bar(painter, inner, gain)
        number = str(display.voxel[slicing.axes[0]] + 1)
        title = f"{plane_name(display, panel.plane)} {number}" if panel.tile is None else number
        self._draw_title(painter, inner, f"{panel.name}  {title}".strip(), display)

    def _draw_scene(self, painter: QPainter, cell: QRectF, panel: ScenePanel, progress: Progress) -> None:
        look, gain = self._look, min(self._density, _MAX_SCENE_SIDE / max(cell.width(), cell.height()))
        size = max(1, round(cell.width() * gain)), max(1, round(cell.height() * gain))
        options = replace(
            panel.request.options, crosshair=look.crosshair, cube=look.annotations, line_width=max(1.0, gain)
        )
        request = FrameRequest(self._dressed(panel.display), options, panel.request.camera, size)
        if self._frames is None:
            process = self.enter_context(SceneProcess())
            process.start()
            self._frames = FrameMaker(process)
        while not self._frames.mesh_some(request):
            progress.check()
        pixels = self._frames.draw_on(request, {"white": 1.0, "black": 0.0}.get(look.background))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(cell, to_qimage(pixels))
        if look.annotations:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_rulers_in_scene(painter, request.display, request.camera, cell)
        self._draw_title(
            painter, cell.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN), panel.name, panel.display
        )

    def _draw_title(self, painter: QPainter, area: QRectF, title: str, display: Display) -> None:
        if self._look.titles:
            draw_text(painter, area, Align.AlignLeft, title)
        if display.volume.simulated:
            draw_text(painter, area, Align.AlignLeft | Align.AlignBottom, "Simulated", theme.WARNING)

    def _place_names(self, panels: Sequence[Panel], width: float, top: float) -> dict[Segment, QRectF]:
        """The legend's entries, in columns under the panels."""
        segments = sorted({each for panel in panels for each in panel.segments}, key=lambda each: each.value)
        if not segments:
            return {}
        longest = max(QFontMetricsF(self._font).horizontalAdvance(each.name) for each in segments)
        entry = min(min(longest, _MAX_NAME_WIDTH) + 2 * self._line, width - _MARGIN)
        rows = -(-len(segments) // int((width - _MARGIN) / entry))
        return {
            each: QRectF(
                _MARGIN + number // rows * entry, top + number % rows * self._line, entry, self._line
            )
            for number, each in enumerate(segments)
        }

    def _draw_names(self, painter: QPainter, names: dict[Segment, QRectF]) -> None:
        for segment, place in names.items():
            square = QRectF(place.topLeft(), QSizeF(self._line, self._line)).adjusted(4, 4, -4, -4)
            painter.fillRect(square, QColor(*segment.rgb))
            room = place.adjusted(self._line, 0, 0, 0)
            text = painter.fontMetrics().elidedText(
                segment.name, Qt.TextElideMode.ElideMiddle, int(room.width())
            )
            painter.drawText(room, Align.AlignLeft | Align.AlignVCenter, text)


def _draw_scale(painter: QPainter, line: QRectF, scale: ColourScale) -> None:
    """Its name, and then its colours between its two ends."""
    metrics, align = painter.fontMetrics(), Align.AlignLeft | Align.AlignVCenter
    name = metrics.elidedText(scale.name, Qt.TextElideMode.ElideMiddle, int(line.width() / 2))
    before = f"{name}:  {scale.low:g} "
    bar = QRectF(
        line.left() + metrics.horizontalAdvance(before), line.center().y() - 4, min(line.width() / 4, 120), 8
    )
    painter.drawText(line, align, before)
    painter.fillRect(bar, QColor(_UNDER_A_SCALE))
    painter.drawImage(bar, to_qimage(scale.table()[None]))
    painter.drawText(line.adjusted(bar.right() - line.left(), 0, 0, 0), align, f" {scale.high:g}")


def _cells(panels: Sequence[Panel], columns: int, width: float) -> list[QRectF]:
    """Each row is as high as its panels need to fill their width, unless one is very tall."""
    if len(panels) == 1:
        return [QRectF(0, 0, width, width / panels[0].aspect)]
    cell_width, cells, top = (width - _GAP * (columns - 1)) / columns, [], 0.0
    for first in range(0, len(panels), columns):
        row = panels[first : first + columns]
        aspect = max(min(panel.aspect for panel in row), _MIN_ASPECT)
        cells += [
            QRectF(at * (cell_width + _GAP), top, cell_width, cell_width / aspect) for at in range(len(row))
        ]
        top = cells[-1].bottom() + _GAP
    return cells
