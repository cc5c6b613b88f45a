"""One sample, level by level, with its likelihoods and its nearest training ROI."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.synthesize.growth import GrownSample, grow_sample, run_growth
from hipviewer.analyses.synthesize.real_rois import NearestRoi, RealRois, TrainingRois
from hipviewer.figures.state_colours import STATE_COLOURS
from hipviewer.gui.jobs import Job
from hipviewer.gui.pages.synthesize.gallery import MAX_SHOWN
from hipviewer.gui.pages.synthesize.tab import SYNTHETIC, Part, SynthesisTab, put, size_text
from hipviewer.gui.widgets.controls import Choice, IntegerBox, Label, arrange_grid, check_box, row
from hipviewer.gui.widgets.image.links import Camera
from hipviewer.gui.widgets.image.raster import label_colours
from hipviewer.gui.widgets.table import TableView
from hipviewer.gui.widgets.thumbnails import SIDES, ThumbnailGrid
from hipviewer.gui.widgets.tiles import Tile
from hipviewer.io.image import Image
from hipviewer.progress import Progress

_TILE = 96
_NO_TRAINING_ROIS = "To see the nearest training ROI, open the data set that the model was trained on."


class GrowthTab(SynthesisTab):
    title, analysis = "Growth", staticmethod(run_growth)
    parts = Part.SAMPLES | Part.DISPLAY
    _sample = "", 0

    def build(self, grid: QGridLayout) -> None:
        self.grown: GrownSample | None = None
        self.nearest: NearestRoi | None = None
        self._searched: RealRois | None = None
        self._training: TrainingRois | None = None
        self._finding: Job | None = None
        self.class_name, self.number = Choice(), IntegerBox(0, MAX_SHOWN - 1, 0)
        self.class_name.setMinimumWidth(130)
        tip = "Colour each node by the hidden state that drew its details. Hidden states explains them."
        self.show_states = check_box("Show hidden states", tip=tip)
        controls = [Label("Class", "muted"), self.class_name, Label("Sample", "muted"), self.number]

        camera = Camera()
        self.image, self.neighbour = self.view(camera=camera), self.view(camera=camera)
        self.likelihoods, self.distance = TableView(fit_rows=3), Label(role="muted", wrap=True)
        self.strip = ThumbnailGrid(self.page, _TILE)
        self.strip.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        top = row(*controls, None, self.show_states)
        images, facts = [self.image, self.neighbour], [self.likelihoods, self.distance]
        arrange_grid(grid, [top] * 2, [self.strip] * 2, images, facts, heights=[0, 0, 1])

        self.class_name.currentIndexChanged.connect(self._take_choice)
        self.number.valueChanged.connect(self._take_choice)
        self.show_states.toggled.connect(self._show_step)
        self.strip.picked.connect(self._show_step)
        self.image.stepped.connect(self._step)
        self.image.overlay_look_changed.connect(lambda visible, *_: self.show_states.setChecked(visible))
        self.neighbour.clicked.connect(self._select_nearest)
        self.contrast.changed.connect(self._apply_window)

    def choose_sample(self, class_name: str, number: int) -> None:
        self._sample = class_name, number

    def refresh(self) -> None:
        self.show_content()
        (name, number), classes = self._sample, self.state.request.model.value.classes
        name = name if name in classes else self.state.request.classes[0]
        with QSignalBlocker(self.class_name), QSignalBlocker(self.number):
            self.class_name.set_options(classes)
            self.class_name.set_value(name)
            self.number.setValue(number)
        self.request = request = replace(self.state.request, classes=(name,), number=number)
        self._find_training()
        training, is_finding = self._training, self._finding is not None and self._finding.active
        self.neighbour.placeholder = (
            "Reading the training ROIs…" if is_finding or training else _NO_TRAINING_ROIS
        )

        def work(progress: Progress) -> tuple[GrownSample, NearestRoi | None]:
            grown = grow_sample(request)
            return grown, training.nearest(grown.images[-1].pixels) if training else None

        self.load("growth", (request, training), work, self._show)
        self.neighbour.update()

    def _take_choice(self) -> None:
        self.choose_sample(self.class_name.value(), self.number.value())
        self.refresh()

    def _show(self, found: tuple[GrownSample, NearestRoi | None] | None) -> None:
        self.grown, self.nearest = grown, nearest = found or (None, None)
        state, images = self.state, grown.images if grown else []
        step = self.strip.current if len(images) == self.strip.count else len(images) - 1
        self.strip.pictures.forget()
        self.strip.set_tiles(
            [Tile(at, partial(_enlarged, image), size_text(image)) for at, image in enumerate(images)]
        )
        self._fit_strip()
        self.strip.select([step])
        self.likelihoods.set_table(grown.likelihoods if grown else None)
        self._apply_window()
        self._show_step()
        self.distance.setText(nearest.text if nearest else "")
        if nearest and state.real:
            title = f"Nearest training ROI: {state.real.dataset.rois[nearest.index].file}"
            put(self.neighbour, state.image(nearest.pixels), title, state.request.real_word)
        else:
            put(self.neighbour, None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.is_built:
            self._fit_strip()

    def _fit_strip(self) -> None:
        """Every level stays in one row, where there is room for that."""
        side = min(_TILE, self.strip.width() // max(self.strip.count, 1) - 8)
        self.strip.set_side(side)
        self.strip.setFixedHeight(max(side, SIDES[0]) + 38)

    def _step(self, steps: int) -> None:
        self.strip.select([min(max(self.strip.current + steps, 0), self.strip.count - 1)])
        self._show_step()

    def _show_step(self) -> None:
        if self.grown is None:
            put(self.image, None)
            return
        image, states = self.grown.images[self.strip.current], self.grown.states[self.strip.current]
        put(self.image, image, f"{self.grown.name}: {size_text(image)}", SYNTHETIC)
        overlay = None
        if states is not None and self.show_states.isChecked():
            rows, columns = image.pixels.shape
            overlay = label_colours(states.repeat(2, 0).repeat(2, 1)[:rows, :columns], STATE_COLOURS)
        self.image.set_overlay(overlay)
        self.image.set_overlay_look(self.show_states.isChecked(), self.image.overlay_opacity)

    def _apply_window(self) -> None:
        if self.grown is not None:
            self.strip.set_window(self.grown.images[0].scale.bits, self.contrast.window)

    def _find_training(self) -> None:
        real = self.state.real
        if real is self._searched:
            return
        self._searched, self._training = real, None
        if self._finding is not None:
            self._finding.cancel()

        def done(training: TrainingRois | None) -> None:
            if real is self._searched:
                self._training = training
                self.page.refresh()

        if real is not None:
            work = partial(TrainingRois.find, real.model, real.dataset)
            self._finding = self.page.run("Finding the training ROIs", work, done, ended=self.page.refresh)

    def _select_nearest(self) -> None:
        if self.nearest is not None:
            self.page.study.select(self.state.selection(self.nearest.index))


def _enlarged(image: Image) -> Image:
    """So that a tile shows the pixels of a coarse level as the squares that they are."""
    times = max(1, 128 // max(image.pixels.shape))
    return replace(image, pixels=image.pixels.repeat(times, 0).repeat(times, 1))
