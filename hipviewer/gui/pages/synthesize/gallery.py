"""The gallery: two classes side by side, each one's samples beside its real ROIs."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from itertools import zip_longest

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QVBoxLayout, QWidget

from hipviewer.analyses.synthesize.gallery import run_gallery
from hipviewer.gui.page import Page
from hipviewer.gui.pages.synthesize.tab import Part, SynthesisState, SynthesisTab
from hipviewer.gui.widgets.controls import ElidedLabel
from hipviewer.gui.widgets.thumbnails import ThumbnailGrid
from hipviewer.gui.widgets.tiles import Tile
from hipviewer.io.image import Image

MAX_SHOWN = 1_000_000
_MORE = 240
_MARGIN, _BETWEEN_CLASSES = 8, 12


class GalleryColumn(QWidget):
    """A heading over a grid. An endless one grows as its end comes into sight."""

    def __init__(self, page: Page) -> None:
        super().__init__()
        self.heading, self.grid = ElidedLabel(role="heading"), ThumbnailGrid(page, 100)
        self._content: Hashable = None
        self._tile_at: Callable[[int], Tile] = [].__getitem__
        self._endless = False
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        self.heading.setIndent(6)
        layout.addWidget(self.heading)
        layout.addWidget(self.grid, 1)
        self.grid.verticalScrollBar().valueChanged.connect(self._grow)

    def fill(self, content: Hashable, count: int | None, tile_at: Callable[[int], Tile]) -> None:
        """`count` is None for no end. The place in the grid is kept, so that a change can be watched."""
        if (content, count) != self._content:
            self._content, self._tile_at, self._endless = (content, count), tile_at, count is None
            self.grid.set_source(max(self.grid.count, _MORE) if count is None else count, tile_at)

    def _grow(self) -> None:
        grid = self.grid
        if self._endless and grid.count - _MORE // 2 < grid.in_sight().stop and grid.count < MAX_SHOWN:
            selected, current = grid.selected, grid.current
            grid.set_source(min(grid.count + _MORE, MAX_SHOWN), self._tile_at)
            grid.select(selected, current, reveal=False)


class GalleryTab(SynthesisTab):
    title, analysis = "Gallery", staticmethod(run_gallery)
    action, parts = "Export images…", Part.SAMPLES | Part.CLASSES | Part.DISPLAY | Part.OUTPUT
    export_asked = Signal()
    sample_picked = Signal(str, int)
    """Its class and its number."""
    sample_opened, roi_opened = Signal(), Signal()
    _auto_contrast = False

    def build(self, grid: QGridLayout) -> None:
        self.synthetic, self.real = ([GalleryColumn(self.page), GalleryColumn(self.page)] for _ in range(2))
        self._columns = columns = QHBoxLayout()
        columns.setSpacing(0)
        for side, (synthetic, real) in enumerate(zip(self.synthetic, self.real, strict=True)):
            if side:
                columns.addSpacing(_BETWEEN_CLASSES)
            columns.addWidget(synthetic, 1)
            columns.addWidget(real, 1)
            synthetic.grid.picked.connect(partial(self._pick_sample, side))
            synthetic.grid.activated.connect(self.sample_opened)
            real.grid.picked.connect(partial(self._select_roi, side))
            real.grid.activated.connect(self.roi_opened)
        grid.setContentsMargins(_MARGIN, _MARGIN, _MARGIN, _MARGIN)
        grid.addLayout(columns, 0, 0)
        hint = "Double-click a sample to see how it grew, or a real ROI to alter it. Ctrl+wheel resizes."
        grid.addWidget(ElidedLabel(hint, "muted"), 1, 0)
        grid.setRowStretch(0, 1)
        self.contrast.changed.connect(self._apply_window)

    def refresh(self) -> None:
        self.show_content()
        state, selected = self.state, self.selected_index()
        self.request = request = state.request
        for synthetic, real, name in zip_longest(self.synthetic, self.real, request.classes):
            indices = [] if name is None else state.real_indices(name)
            synthetic.setVisible(name is not None)
            real.setVisible(bool(indices))
            if name is None:
                continue
            synthetic.heading.setText(f"Synthetic {name}")
            synthetic.fill(
                (request.model.value, request.sampler(name).settings, name),
                state.count or None,
                _sample_tiles(state, name),
            )
            real.heading.setText(f"{request.real_word} {name}")
            real.fill((state.real, name), len(indices), partial(_real_tile, state, indices))
            position = indices.index(selected) if selected is not None and selected in indices else -1
            if position != real.grid.current:
                real.grid.select([position] if position >= 0 else [])
        self._apply_window()
        self._even_out()

    def start(self) -> None:
        self.export_asked.emit()

    def set_auto_contrast(self, is_on: bool) -> None:
        self._auto_contrast = is_on
        self._apply_window()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._even_out()

    def _even_out(self) -> None:
        """Columns that differ by a pixel get tiles of different sizes, whose rows then drift apart."""
        if self.is_built:
            self._columns.setContentsMargins(0, 0, (self.width() - 2 * _MARGIN - _BETWEEN_CLASSES) % 4, 0)

    def _apply_window(self) -> None:
        for column in (*self.synthetic, *self.real) if self.is_built else ():
            column.grid.set_window(self.state.request.model.value.inputs.scale.bits, self.contrast.window)
            column.grid.set_auto_contrast(self._auto_contrast)

    def _pick_sample(self, side: int, number: int) -> None:
        self.sample_picked.emit(self.state.request.classes[side], number)

    def _select_roi(self, side: int, position: int) -> None:
        state = self.state
        self.page.study.select(state.selection(state.real_indices(state.request.classes[side])[position]))


def _sample_tiles(state: SynthesisState, class_name: str) -> Callable[[int], Tile]:
    sampler = state.request.sampler(class_name)
    group = lru_cache(maxsize=3)(sampler.group)

    def load(number: int) -> Image:
        group_number, place = divmod(number, sampler.group_size)
        return state.image(group(group_number)[place].copy())

    def tile(number: int) -> Tile:
        tip = f"Synthetic {class_name}: sample {number} of {sampler.settings}"
        slot = sampler.model, class_name, number
        return Tile((slot, sampler.settings), partial(load, number), str(number), tip=tip, slot=slot)

    return tile


def _real_tile(state: SynthesisState, indices: list[int], position: int) -> Tile:
    real, index = state.real, indices[position]
    assert real is not None
    roi = real.dataset.rois[index]
    return Tile(
        (real, index),
        lambda: state.image(real.read([index])[index]),
        f"ROI {index + 1}",
        tip=roi.file,
        roi=roi,
    )
