"""The linked views of an original and its compressed copies."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QPainter, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QVBoxLayout, QWidget

from hipviewer.codec.benchmark import CODECS, FileMeasure
from hipviewer.gui.pages.compress.viewing import ORIGINAL, BitMap, Pane, Panes
from hipviewer.gui.widgets.controls import ElidedLabel, arrange, plain_tip, set_role
from hipviewer.gui.widgets.image.annotations import Align, draw_text
from hipviewer.gui.widgets.image.links import Camera, Contrast
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.io.image import Image
from hipviewer.io.window import Window

MODES = {
    "Side by side": "side",
    "Split line": "split",
    "Flicker": "flicker",
    "Difference": "difference",
    "Bits spent": "bits",
}
PAIRED = ("split", "flicker")
_FLICKER_MS = 450


def describe(measure: FileMeasure | None) -> str:
    if measure is None:
        return ""
    decimals = 2 if measure.rmse < 10 else 1 if measure.rmse < 100 else 0
    errors = f"RMSE {measure.rmse:,.{decimals}f}   max {measure.max_error:,}"
    return f"{measure.size:,} B   {errors if measure.max_error else 'lossless'}"


class PaneCell(QWidget):
    """A view, with its figures beneath it."""

    def __init__(self, camera: Camera, contrast: Contrast) -> None:
        super().__init__()
        self.view = ImageView(camera=camera, contrast=contrast)
        self.caption = ElidedLabel(role="muted")
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        arrange(QVBoxLayout(self), self.view, self.caption, stretch=self.view, spacing=2)
        self._figure_caption = ""
        self.view.paint_hooks.append(self._caption_figure)

    def _caption_figure(self, painter: QPainter) -> None:
        """An exported figure has no label beneath the view, and codecs can be compared only at known sizes."""
        if self.view.is_painting_figure and self._figure_caption:
            area = painter.clipBoundingRect().adjusted(6, 6, -6, -6)
            draw_text(painter, area, Align.AlignLeft | Align.AlignBottom, self._figure_caption)

    def say(self, text: str, measure: FileMeasure | None = None) -> None:
        self.caption.setText(text)
        self._figure_caption = f"{measure.size:,} bytes" if measure else ""
        is_oversize = measure is not None and measure.oversize
        set_role(self.caption, "warning" if is_oversize else "muted")
        if measure is not None and measure.max_error:
            excuse = "\nThis codec cannot make a file as small as the others." if is_oversize else ""
            self.caption.setToolTip(
                plain_tip(f"{text}\nPSNR {measure.psnr:.2f} dB   SSIM {measure.ssim:.4f}{excuse}")
            )


class PaneGrid(QWidget):
    """Every view has the same zoom and pan, and all but the differences the same window."""

    stepped = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.camera, self.contrast, self.difference_contrast = Camera(), Contrast(), Contrast()
        self.cells = [PaneCell(self.camera, self.contrast) for _ in range(1 + len(CODECS))]
        self.difference_cells = [PaneCell(self.camera, self.difference_contrast) for _ in CODECS]
        self.shown: list[PaneCell] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setHorizontalSpacing(4)
        self._grid.setVerticalSpacing(8)
        self._columns = 0
        self._image: Image | None = None
        self._note, self._mode = "", "side"
        self._pair_titles = "", ""
        self._bits: BitMap | None = None
        self.flicker = QTimer(self, interval=_FLICKER_MS)
        self.flicker.timeout.connect(self._flick)
        for cell in (*self.cells, *self.difference_cells):
            cell.setParent(self)
            cell.hide()
            cell.view.stepped.connect(self.stepped)
        self._plain_readout = self.cells[1].view.describe
        self.cells[1].view.describe = self._read_bits
        self.cells[1].view.set_overlay_look(True, 0.8)

    def set_original(self, image: Image, window: Window, note: str) -> None:
        """Zoom and pan stay while the images are of one shape."""
        if self._image is None or self._image.pixels.shape != image.pixels.shape:
            self.camera.reset()
        self._image, self._note = image, note
        self.contrast.set_default(window)

    def clear(self) -> None:
        self._image = None
        for cell in self.shown:
            cell.view.placeholder = ""
            cell.view.set_pixels(None)
            cell.view.set_title("", "")
            cell.say("")

    def set_gain(self, gain: float) -> None:
        """Differences look `gain` times as strong as they are under the image's usual window."""
        half = abs(self.contrast.default.width or 1) / (2 * gain)
        self.difference_contrast.set_default(Window(-half, half))

    def show_panes(self, panes: Panes | None, names: Sequence[str], mode: str, pair: tuple[str, str]) -> None:
        """`names` are the codecs that are wanted; those that `panes` lacks are shown as on their way."""
        if self._image is None:
            return
        original = Pane(ORIGINAL, self._image.pixels)

        def find(name: str) -> Pane | None:
            return original if name == ORIGINAL else panes.by_codec.get(name) if panes else None

        first, second = self.cells[:2]
        self._mode, self._bits = mode, None
        first.view.set_comparison(None)
        second.view.set_overlay(None)
        if mode in PAIRED:
            self._show_pair(pair, find(pair[0]), find(pair[1]))
            self._arrange([first])
        else:
            others = self.difference_cells if mode == "difference" else self.cells[1:]
            names = names[:1] if mode == "bits" else names
            self._fill(first, ORIGINAL, original.pixels)
            rows, columns = original.pixels.shape
            first.say(f"{original.pixels.nbytes:,} B   {columns:,} × {rows:,}")
            for cell, name in zip(others, names, strict=False):
                self._show_copy(cell, name, find(name))
            self._arrange([first, *others[: len(names)]])
        self._run_flicker()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange(self.shown)

    def showEvent(self, event: QShowEvent) -> None:
        self._run_flicker()

    def hideEvent(self, event: QHideEvent) -> None:
        self.flicker.stop()

    def _fill(self, cell: PaneCell, title: str, pixels: np.ndarray | None) -> None:
        assert self._image is not None
        cell.view.placeholder = "Compressing…"
        if pixels is not cell.view.pixels:
            cell.view.set_pixels(pixels, self._image.spacing)
        copy_note = "Simulated" if self._image.simulated else ""
        cell.view.set_title(title, self._note if cell is self.cells[0] else copy_note)

    def _show_copy(self, cell: PaneCell, name: str, pane: Pane | None) -> None:
        measure = pane.measure if pane else None
        cell.say(describe(measure), measure)
        if self._mode == "difference":
            self._fill(cell, f"{name} − original", pane.difference if pane else None)
        elif self._mode == "bits":
            self._bits = pane.bits if pane else None
            self._fill(cell, f"Where {name} spends its bits", pane.pixels if pane and pane.bits else None)
            cell.view.set_overlay(self._bits.colours if self._bits else None)
            cell.view.colour_scale = self._bits.scale if self._bits else None
            if pane is not None and pane.costs is None:
                cell.view.placeholder = (
                    "The paper's scheme has no map. Train a model with the default preset."
                )
        else:
            self._fill(cell, name, pane.pixels if pane else None)

    def _show_pair(self, names: tuple[str, str], left: Pane | None, right: Pane | None) -> None:
        cell, self._pair_titles = self.cells[0], names
        title = f"{names[0]}  |  {names[1]}" if self._mode == "split" else names[0]
        self._fill(cell, title, left.pixels if left and right else None)
        cell.view.set_comparison(right.pixels if right else None)
        if self._mode == "flicker":
            cell.view.set_split(1.0)
        elif cell.view.split in (0, 1):
            cell.view.set_split(0.5)
        figures = [
            f"{pane.name}: {describe(pane.measure)}" for pane in (left, right) if pane and pane.measure
        ]
        cell.say("      ".join(figures))

    def _run_flicker(self) -> None:
        if self._mode == "flicker" and self.isVisible():
            self.flicker.start()
        else:
            self.flicker.stop()

    def _flick(self) -> None:
        view = self.cells[0].view
        view.set_split(1 - round(view.split))
        view.set_title(self._pair_titles[view.split == 0])

    def _arrange(self, cells: list[PaneCell]) -> None:
        """In the number of columns that shows the images largest."""
        if self._image is None or not cells:
            return
        rows, columns = self._image.pixels.shape
        count = max(
            range(1, len(cells) + 1),
            key=lambda n: min(
                self.width() / n / columns, (self.height() / math.ceil(len(cells) / n) - 20) / rows
            ),
        )
        if (cells, count) == (self.shown, self._columns):
            return
        for cell in self.shown:
            cell.view.maximiser.restore()
            self._grid.removeWidget(cell)
            cell.setVisible(cell in cells)
        self.shown, self._columns = cells, count
        for at, cell in enumerate(cells):
            self._grid.addWidget(cell, *divmod(at, count))
            cell.show()

    def _read_bits(self, row: int, column: int) -> str:
        if self._bits is None:
            return self._plain_readout(row, column)
        return f"x {column}   y {row}   {self._bits.costs[row // 2, column // 2]:.2f} bits per pixel"
