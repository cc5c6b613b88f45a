"""The view of the model: what each hidden state looks like, how common it is, and which follow which."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.synthesize.hidden_states import run_hidden_states, state_figures
from hipviewer.analyses.synthesize.realism_figures import level_name
from hipviewer.figures.plot import Picture, Plot
from hipviewer.gui.pages.synthesize.tab import Part, SynthesisTab
from hipviewer.gui.widgets.controls import Choice, Label, arrange_grid, plain_tip, row
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.gui.widgets.plot import PlotView


class HiddenStatesTab(SynthesisTab):
    title, analysis = "Hidden states", staticmethod(run_hidden_states)
    parts = Part.NONE

    def build(self, grid: QGridLayout) -> None:
        self._levels: list[tuple[Picture, Plot, Plot]] = []
        self.class_name, self.level = Choice(), Choice()
        self.class_name.setMinimumWidth(130)
        self.level.setMinimumWidth(220)
        self.level.setToolTip(
            plain_tip("Each node has one hidden state. Its parent is the node twice its size.")
        )
        self.patches, self.caption = ImageView(), Label(role="muted", wrap=True)
        self.patches.placeholder = "Drawing samples…"
        self.patches.describe = lambda row, column: ""
        self.frequency, self.transition = PlotView(), PlotView()
        controls = row(Label("Class", "muted"), self.class_name, Label("Level", "muted"), self.level, None)
        wide = [controls] * 2, [self.patches] * 2, [self.caption] * 2
        arrange_grid(grid, *wide, [self.frequency, self.transition], heights=[0, 4, 0, 5])
        self.class_name.currentIndexChanged.connect(self.refresh)
        self.level.currentIndexChanged.connect(self.refresh)
        self.patches.stepped.connect(lambda steps: self.level.set_value(self.level.currentIndex() + steps))

    def refresh(self) -> None:
        self.show_content()
        request, is_first = self.state.request, not self.level.count()
        model = request.model.value
        self.class_name.set_options(model.classes)
        name = self.class_name.value()
        levels = range(len(model.densities[name].tree.levels))
        with QSignalBlocker(self.level):
            self.level.set_options({f"Nodes of {level_name(level)}": level for level in levels})
            if is_first:
                self.level.set_value(request.level)
        self.request = replace(request, classes=(name,), level=self.level.value())
        is_new = self.page.load("states", (model, name), partial(state_figures, model, name), self._show)
        self._show([] if is_new else self._levels)

    def _show(self, levels: list[tuple[Picture, Plot, Plot]]) -> None:
        self._levels = levels
        patches, frequency, transition = levels[self.level.value()] if levels else (None, None, None)
        self.patches.set_pixels(patches and patches.pixels)
        self.caption.setText(patches.caption if patches else "")
        self.frequency.set_plot(frequency)
        self.transition.set_plot(transition)
