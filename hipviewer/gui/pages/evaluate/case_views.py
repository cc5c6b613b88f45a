"""The selected case: small in the panel, and large with all its maps in the tab "Why"."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QVBoxLayout, QWidget

from hipviewer.figures.colour_scale import ColourScale
from hipviewer.figures.state_colours import STATE_COLOURS
from hipviewer.gui.pages.evaluate.case import CaseSelection
from hipviewer.gui.widgets.controls import (
    Choice,
    ElidedLabel,
    Label,
    arrange,
    arrange_grid,
    button,
    check_box,
    row,
    tool_button,
)
from hipviewer.gui.widgets.figure_frame import Note
from hipviewer.gui.widgets.image.links import Camera
from hipviewer.gui.widgets.image.raster import label_colours
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.gui.widgets.tabs import LazyTab
from hipviewer.model.settings import MAX_LEVELS

_PICTURE_HEIGHTS = 100, 256


def _show_map(view: ImageView, found: tuple[np.ndarray, ColourScale] | None) -> None:
    if found is None:
        view.set_overlay(None)
    else:
        view.set_map(*found)


class _SmallView(ImageView):
    """It has no room to be maximised in, so a double click asks for the large views."""

    enlarged = Signal()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.enlarged.emit()


class CasePane(QWidget):
    def __init__(self, selected: CaseSelection) -> None:
        super().__init__()
        self._selected = selected
        self.view = _SmallView(contrast=selected.contrast)
        # The picture gives way on a short screen, so that all beneath it stays in sight.
        self.view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.view.setMinimumHeight(_PICTURE_HEIGHTS[0])
        self.view.setMaximumHeight(_PICTURE_HEIGHTS[1])
        self.view.enlarged.connect(selected.why_wanted)
        self.view.stepped.connect(selected.step)
        self.file, self.facts = ElidedLabel(role="muted"), Note(wrap=True)
        tip = "Evidence is orange for the positive class and blue against it. Novelty is bright where it is odd."
        self.overlay = check_box("Evidence", tip=tip)
        self.overlay.toggled.connect(lambda: selected.changed.emit())
        tip = "See the evidence, novelty and hidden states, large."
        self.why = button("Why", selected.why_wanted.emit, tip=tip)
        tip = "Show it on the Data page, and in its mammogram"
        self.locate = tool_button("image-search-outline", tip, selected.show_in_data)
        controls = row(self.overlay, None, self.why, self.locate)
        parts = Label("Case", "heading"), self.view, self.file, self.facts, controls
        arrange(layout := QVBoxLayout(self), *parts, stretch=self.view, spacing=6)
        layout.addStretch(0)

    def refresh(self, novelty: bool) -> None:
        selected, roi = self._selected, self._selected.explained
        if selected.is_loading:  # the picture and its facts change together
            return
        hint = "Click a point of a plot, or a thumbnail, to see its ROI."
        unmatched = "Open the data set that was scored to see this ROI."
        self.view.placeholder = selected.problem or (hint if selected.case is None else unmatched)
        self.view.set_image(roi.image if roi else None, window=roi.window if roi else None)
        kind = "novelty" if novelty else "evidence"
        _show_map(self.view, roi.map(kind) if roi and self.overlay.isChecked() else None)
        self.overlay.setText("Novelty map" if novelty else "Evidence")
        file, facts = selected.describe(novelty)
        self.file.setText(file)
        self.facts.setText(facts)
        self.locate.setEnabled(roi is not None)
        for control in (self.overlay, self.why):
            control.setEnabled(roi is not None and roi.explanation is not None)


class WhyTab(LazyTab):
    title = "Why"

    def __init__(self, selected: CaseSelection) -> None:
        super().__init__()
        self.selected = selected

    def build(self, grid: QGridLayout) -> None:
        camera = Camera()
        titles = ["ROI", "Evidence", "Novelty", *[""] * MAX_LEVELS]
        self.views = [ImageView(title, camera=camera, contrast=self.selected.contrast) for title in titles]
        self.roi, self.evidence, self.novelty, *self.levels = self.views
        for view in self.views:
            view.stepped.connect(self.selected.step)
            view.overlay_look_changed.connect(self._share_look)
        self.facts, self.file = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self.key = Label(role="muted", wrap=True)
        self.density = Choice()
        self.density.setMinimumContentsLength(12)
        self.density.setToolTip("The most probable states under the detector, or under a class.")
        self.density.activated.connect(self.refresh)
        steps = [
            tool_button(
                "chevron-left", "The case with the next higher score", lambda: self.selected.step(-1)
            ),
            tool_button("chevron-right", "The case with the next lower score", lambda: self.selected.step(1)),
        ]
        heading = Label("Hidden states, a colour each, fine to coarse", "heading")
        top = row(*steps, self.facts, None, self.file)
        chooser = row(heading, None, Label("Of", "muted"), self.density)
        maps, levels = row(*self.views[:3]), row(*self.levels)
        for strip, views in [(maps, self.views[:3]), (levels, self.levels)]:
            for view in views:
                strip.layout().setStretchFactor(view, 1)  # type: ignore[union-attr]
        arrange_grid(
            grid, [top], [maps], [self.key], [chooser], [levels], heights=[0, 4, 0, 0, 3], widths=[1]
        )

    def refresh(self) -> None:
        selected, roi = self.selected, self.selected.explained
        if roi is None or roi.explanation is None:
            actions = (
                {"Show the highest score": lambda: selected.step(0)} if selected.roc.shown and not roi else {}
            )
            text = (
                "Choose a model, and click a point of a plot, a thumbnail here or any ROI on the Data page."
            )
            self.show_empty("See why an ROI got its score", selected.problem or text, actions)
            return
        self.show_content()
        if selected.is_loading:
            return
        file, facts = selected.describe()
        self.file.setText(file)
        self.facts.setText(facts)
        for view in self.views:
            view.set_image(roi.image, window=roi.window)
        for view, kind in [(self.evidence, "evidence"), (self.novelty, "novelty")]:
            _show_map(view, found := roi.map(kind))
            view.setVisible(found is not None)
        key = "Novelty is bright where it is least like the training data. Each map has its own scale."
        if roi.explanation.novelty is None:
            key = "Novelty and the classes' states follow when the model's training has finished."
        if roi.scores and roi.scores.positive:
            key = f"Evidence is orange where the ROI speaks for {roi.scores.positive}, and blue where against. {key}"
        self.key.setText(key)
        self.density.set_options(list(roi.explanation.labels))
        maps = roi.explanation.labels[self.density.value()]
        for level, view in enumerate(self.levels):
            view.setVisible(level < len(maps))
            if level < len(maps):
                view.set_title(f"Level {level + 1}", "")
                view.set_overlay(label_colours(maps[level], STATE_COLOURS))

    def _share_look(self, visible: bool, opacity: float) -> None:
        for view in self.views:
            view.set_overlay_look(visible, opacity)
