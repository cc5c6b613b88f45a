"""Starting from a real ROI: its coarse levels are kept, and the fine ones are drawn under each class."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QGridLayout, QSlider

from hipviewer.analyses.synthesize.redraw import DRAWS, RedrawnRoi, redraw_roi, run_redraw
from hipviewer.gui.pages.synthesize.tab import SYNTHETIC, Part, SynthesisTab, put, size_text
from hipviewer.gui.widgets.controls import IntegerBox, Label, button, plain_tip, row
from hipviewer.gui.widgets.image.links import Camera
from hipviewer.hip.pyramid import full_depth


class RedrawTab(SynthesisTab):
    title, analysis = "Redraw", staticmethod(run_redraw)
    parts = Part.SEED | Part.TEMPERATURE | Part.CLASSES | Part.DISPLAY

    def build(self, grid: QGridLayout) -> None:
        self._turn = 0
        self.number = IntegerBox(1, 1, 1)
        self.number.setToolTip(
            plain_tip("The ROI to start from. Selecting one anywhere else chooses it too.")
        )
        self.levels = QSlider(Qt.Orientation.Horizontal)
        self.levels.setMinimum(1)
        self.levels.setValue(self.state.request.level + 1)
        self.levels.setPageStep(1)
        self.levels.setFixedWidth(160)
        self.levels.setAccessibleName("Levels redrawn")
        self.amount = Label()
        roi_controls = Label("ROI", "muted"), self.number
        level_controls = Label("   Levels redrawn", "muted"), self.levels, self.amount
        again = button("Draw again", self._draw_again, icon="dice-multiple-outline")

        camera = Camera()
        self.source, self.kept = self.view(camera=camera), self.view(camera=camera)
        self.draws = [[self.view(camera=camera) for _ in range(DRAWS)] for _ in range(2)]
        grid.setSpacing(6)
        grid.addWidget(row(*roi_controls, *level_controls, None, again), 0, 0, 1, 1 + DRAWS)
        for line, first in enumerate([self.source, self.kept]):
            for place, view in enumerate([first, *self.draws[line]]):
                grid.addWidget(view, 1 + line, place)
                grid.setColumnStretch(place, 1)
                grid.setRowStretch(1 + line, 1)
                view.stepped.connect(self.number.stepBy)
        self.number.valueChanged.connect(
            lambda number: self.page.study.select(self.state.selection(number - 1))
        )
        self.levels.valueChanged.connect(self.refresh)

    def refresh(self) -> None:
        state, real, index = self.state, self.state.real, self.selected_index()
        if real is None or not real.dataset.rois:
            self.ask_for_real_rois(
                "Redrawing keeps the coarse levels of a real ROI. Open a data set to take one from."
            )
            return
        self.show_content()
        if index is None:
            index = next(iter(state.real_indices(state.request.classes[0])), 0)
        with QSignalBlocker(self.number), QSignalBlocker(self.levels):
            self.number.setMaximum(len(real.dataset.rois))
            self.number.setValue(index + 1)
            self.levels.setMaximum(max(1, full_depth(real.model.inputs.shape)))
        self.amount.setText(f"{self.levels.value()} of {self.levels.maximum()}")
        self.request = request = replace(
            state.request, roi=index, level=self.levels.value() - 1, number=self._turn
        )
        self.load("redraw", request, lambda _: redraw_roi(request, real), self._show)

    def _draw_again(self) -> None:
        self._turn += 1
        self.refresh()

    def _show(self, redrawn: RedrawnRoi | None) -> None:
        for view in [self.source, self.kept, *self.draws[0], *self.draws[1]]:
            put(view, None)
        if redrawn is None:
            return
        state, kept = self.state, self.state.image(redrawn.kept, redrawn.levels)
        put(self.source, state.image(redrawn.source), redrawn.name, state.request.real_word)
        put(self.kept, kept, f"Kept: {size_text(kept)}", state.request.real_word)
        for views, (name, draws) in zip(self.draws, redrawn.draws.items(), strict=False):
            for view, pixels in zip(views, draws, strict=True):
                put(view, state.image(pixels), f"Redrawn as {name}", SYNTHETIC)
