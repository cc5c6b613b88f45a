"""Put in, take out: a place of a real image is marked, and drawn anew."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QSignalBlocker
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.synthesize.alteration import AlterationRequest, Altered, alter, write_altered
from hipviewer.analyses.synthesize.places import first_place, usual_width
from hipviewer.datasets.dataset import Box
from hipviewer.datasets.rois import read_source
from hipviewer.errors import HipviewerError, concerning, reason_of
from hipviewer.gui import dialogs
from hipviewer.gui.pages.synthesize.tab import Part, SynthesisTab, put
from hipviewer.gui.widgets.controls import (
    Choice,
    IntegerBox,
    Label,
    NumberBox,
    plain_tip,
    row,
    set_role,
)
from hipviewer.gui.widgets.image.annotations import Mark
from hipviewer.gui.widgets.image.links import Camera, Contrast
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.io.window import Window
from hipviewer.model.inpainting import Inpainter
from hipviewer.model.orders import order_choices, settings_for
from hipviewer.progress import Progress
from hipviewer.study.result import Result

ALTERED = "Altered"
_HINT = "Click the original to move the place, or drag outwards to size it. R shows the whole image."
_MIN_DRAG = 3


class AlterationTab(SynthesisTab):
    """It is also the tool of the original's view."""

    title, action, parts = "One place", "Save image…", Part.SEED | Part.SIZES | Part.COLUMNS
    altered: Altered | None = None

    def build(self, grid: QGridLayout) -> None:
        self._diameter: float | None = None
        self._inpainter: Inpainter | None = None
        self._index, self._centre = -1, (0.0, 0.0)
        self.number, self.label, self.across = (
            IntegerBox(1, 1, 1),
            Choice(),
            NumberBox(0.1, 9999, 1, step=1, decimals=1),
        )
        self.number.setToolTip(
            plain_tip("The row whose image is altered. Selecting one anywhere else chooses it too.")
        )
        self.label.setToolTip(plain_tip("The class that the place is drawn as."))
        self.across.setToolTip(plain_tip("The width of the place. A mass fills about two thirds of it."))
        self.status = Label(_HINT, "muted", wrap=True)
        camera, contrast = Camera(), Contrast()
        contrast.setParent(self)
        self.original, self.result = (ImageView(camera=camera, contrast=contrast) for _ in range(2))
        self.difference = ImageView(camera=camera)
        self.difference.set_overlay_look(True, 1.0)
        self.original.tool = self
        controls = Label("Image", "muted"), self.number, Label("  Draw as", "muted"), self.label
        grid.setSpacing(6)
        grid.addWidget(row(*controls, Label("  Width", "muted"), self.across, None), 0, 0, 1, 3)
        for place, view in enumerate([self.original, self.result, self.difference]):
            grid.addWidget(view, 1, place)
            grid.setColumnStretch(place, 1)
            view.stepped.connect(self.number.stepBy)
        grid.addWidget(self.status, 2, 0, 1, 3)
        grid.setRowStretch(1, 1)
        self.number.valueChanged.connect(
            lambda number: self.page.study.select(self.state.selection(number - 1))
        )
        self.label.currentIndexChanged.connect(self._draw)
        self.across.valueChanged.connect(self._draw)

    def refresh(self) -> None:
        state, real, index = self.state, self.state.real, self.selected_index()
        if real is None or not real.dataset.rois:
            self.ask_for_real_rois("A mass is put into a real image, or taken out of one. Open a data set.")
            return
        self.show_content()
        if index is None:
            index = next(iter(state.real_indices(state.request.classes[-1])), 0)
        model, roi = real.model, real.dataset.rois[index]
        self.label.set_options(model.classes)
        with QSignalBlocker(self.number):
            self.number.setMaximum(len(real.dataset.rois))
            self.number.setValue(index + 1)

        def read(_: Progress) -> tuple[Inpainter, tuple[float, float, float]]:
            with concerning(roi.file):
                inpainter = Inpainter(model, read_source(roi))
                return inpainter, first_place(inpainter, roi)

        if self.page.load(
            "host", (model, roi), read, partial(self._show_image, index), failed=self._show_unread
        ):
            self._inpainter = None
            self._show(None)
        self._draw()

    @property
    def can_start(self) -> bool:
        return self.altered is not None and not self.is_empty

    def start(self) -> None:
        altered = self.altered
        if altered and (
            path := dialogs.save_file(self, "Save the altered image", "altered", "PNG picture (*.png)")
        ):
            request = altered.request
            self.page.export(
                path, lambda _: write_altered(path, altered.alteration, request.label, request.settings)
            )

    def report_work(self) -> Callable[[Progress], Result[Any]] | None:
        altered = self.altered if self.can_start else None
        return (lambda _: altered.result()) if altered else None

    def press(self, position: QPointF, event: QMouseEvent) -> bool:
        self._centre = round(position.x()), round(position.y())
        self._mark()
        return True

    def drag(self, position: QPointF, event: QMouseEvent) -> None:
        radius = math.dist(self._centre, (position.x(), position.y()))
        if self._inpainter and radius > _MIN_DRAG:
            with QSignalBlocker(self.across):
                self.across.setValue(2 * radius / self._inpainter.pixels_per_unit)
            self._mark()

    def release(self, position: QPointF, event: QMouseEvent) -> None:
        self._draw()

    def _show_image(self, index: int, read: tuple[Inpainter, tuple[float, float, float]]) -> None:
        if self.state.real is None:
            return
        inpainter, (x, y, width) = read
        model, roi = inpainter.model, self.state.real.dataset.rois[index]
        self._inpainter, self._index, self._centre, self._diameter = inpainter, index, (x, y), None
        # What the image lacks is what there is to try: a mass for normal tissue, and the reverse.
        other = next((name for name in model.classes if name != roi.label), model.classes[0])
        with QSignalBlocker(self.across), QSignalBlocker(self.label):
            self.across.setSuffix(" mm" if order_choices(model, other).unit == "mm" else " px")
            self.across.setValue(width)
            self.label.set_value(other if roi.label else model.positive)
        # A window that is fitted to a flat ROI would have no room for a mass.
        is_like_samples = not inpainter.is_mammogram and inpainter.image.scale == model.inputs.scale
        window = self.contrast.window if is_like_samples else inpainter.image.display_window()
        self.original.set_image(inpainter.image, window=window)
        self.original.camera.reset()
        self._draw()
        if inpainter.is_mammogram:
            self.original.zoom_to(self.original.marks[0].box, 0.3)

    def _show_unread(self, error: BaseException) -> None:
        put(self.original, None)
        self._refuse(error)

    def _mark(self) -> None:
        if self._inpainter:
            across = self.across.value() * self._inpainter.pixels_per_unit
            self.original.set_marks(
                [Mark(Box.around(*self._centre, across, across), round=True, dashed=True)]
            )

    def _make_room(self, inpainter: Inpainter, diameter: float | None) -> None:
        """The place grows when a larger mass is ordered. The user may then size it at will."""
        if diameter and diameter != self._diameter:
            with QSignalBlocker(self.across):
                self.across.setValue(max(self.across.value(), usual_width(inpainter, diameter)))
        self._diameter = diameter

    def _draw(self) -> None:
        shown, inpainter, label = self.state.request, self._inpainter, self.label.value()
        if inpainter is None or shown.dataset is None:
            self.page.unload("alteration")
            return
        settings = settings_for(
            inpainter.model, label, inpainter.model.classes, replace(shown.settings, temperature=1)
        )
        self._make_room(inpainter, settings.diameter)
        self._mark()
        roi, place = shown.dataset.value.rois[self._index], (*self._centre, self.across.value())
        request = AlterationRequest(
            model=shown.model, roi=roi, dataset=shown.dataset, place=place, label=label, settings=settings
        )

        def work(_: Progress) -> tuple[Altered, np.ndarray, Any]:
            altered = alter(request, inpainter)
            difference, scale = altered.difference()
            return altered, difference, (scale.overlay(difference), scale)

        self.page.load("alteration", (request, inpainter), work, self._show, failed=self._refuse)

    def _refuse(self, error: BaseException) -> None:
        """Beside the image, since the next click may well mend it."""
        self._show(None)
        if isinstance(error, HipviewerError):
            self.status.setText(reason_of(error))
            set_role(self.status, "warning")
        else:
            self.page.banner.error(error)

    def _show(self, drawn: tuple[Altered, np.ndarray, Any] | None) -> None:
        self.altered = drawn[0] if drawn else None
        self.actions_changed.emit()
        self.status.setText(_HINT)
        set_role(self.status, "muted")
        self.original.set_title("Original")
        if drawn is None:
            put(self.result, None)
            put(self.difference, None)
            return
        altered, difference, (colours, scale) = drawn
        alteration, request = altered.alteration, altered.request
        self.original.set_title(_with_score("Original", altered.before))
        put(self.result, alteration.image, _with_score(f"As {request.label}", altered.after), ALTERED)
        self.difference.set_pixels(
            difference, alteration.image.spacing, window=Window(2 * scale.high, 3 * scale.high)
        )
        self.difference.set_overlay(colours)
        self.difference.colour_scale = scale
        self.difference.set_title("Difference")
        facts = [
            f"{request.roi.file} ({request.roi.label})." if request.roi.label else f"{request.roi.file}."
        ]
        if alteration.diameter is not None:
            size = f"{alteration.diameter:.3g}{self.across.suffix()}"
            facts.append(f"The mass is {size} across, with a contrast of {alteration.contrast:.3g}.")
        self.status.setText(" ".join([*facts, _HINT]))


def _with_score(title: str, score: float | None) -> str:
    return title if score is None else f"{title}: score {score:+.1f}"
