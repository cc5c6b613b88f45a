"""The curves and facts of a model, live while it trains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from hipviewer.analyses.train.figures import Searches, class_table, likelihood_plot, search_plot
from hipviewer.gui.widgets.controls import Label, arrange, column, row
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.table import TableView
from hipviewer.hip.search import SearchStep
from hipviewer.model.densities import ClassStep
from hipviewer.model.model import Model

_WHOLE_IMAGES = "A thousand mammograms take a few minutes. Meanwhile you can use the other pages."
_ROIS = "The detector is trained first. Each class's likelihood is then drawn here."
_STAGES_SHOWN = 8


class LiveCurves:
    """What a running training has published."""

    def __init__(
        self, classes: Sequence[str], positive: str | None, *, simulated: bool, whole_images: bool = False
    ) -> None:
        self.positive, self.simulated, self.whole_images = positive, simulated, whole_images
        self.changed = True
        self.curves: dict[str, list[float]] = {name: [] for name in classes}
        self.searches: dict[str, list[SearchStep]] = {name: [] for name in classes}
        self.stages: list[str] = []
        self.fraction = 0.0

    def follow(self, stage: str, fraction: float) -> None:
        if stage and stage not in self.stages:
            self.stages.append(stage)
        self.fraction = fraction

    def add(self, interim: object) -> None:
        if not isinstance(interim, ClassStep):
            return
        self.changed = True
        if isinstance(interim.step, SearchStep):
            self.searches.setdefault(interim.name, []).append(interim.step)
        else:
            self.curves.setdefault(interim.name, []).append(interim.step.log_likelihood)


class StageList(QWidget):
    """What a training has done so far, while it has no curve to show."""

    def __init__(self) -> None:
        super().__init__()
        self.done, self.current, self.advice = (
            Label(role="muted"),
            Label(role="title"),
            Label(role="muted", wrap=True),
        )
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        middle = column(None, self.done, self.current, self.bar, self.advice, None, spacing=12)
        middle.setFixedWidth(420)
        arrange(QHBoxLayout(self), None, middle, None)

    def show_live(self, live: LiveCurves) -> None:
        *done, current = live.stages[-_STAGES_SHOWN:] or ["Starting"]
        self.done.setText("\n".join(f"✓  {stage}" for stage in done))
        self.current.setText(f"{current}…")
        self.bar.setValue(round(1000 * live.fraction))
        self.advice.setText(_WHOLE_IMAGES if live.whole_images else _ROIS)


class Monitor(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.likelihood, self.search = PlotView(), PlotView()
        self.classes = TableView(fit_rows=4)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.stages = StageList()
        self.stages.hide()
        layout.addWidget(row(self.stages, self.likelihood, self.search, spacing=16), 1)
        layout.addWidget(self.classes)

    def show_live(self, live: LiveCurves) -> None:
        if live.changed:
            self._draw(live.curves, live.searches, live.positive, live.simulated)
        live.changed = False
        self.stages.show_live(live)
        self._show_stages(not any(live.curves.values()))

    def show_model(self, model: Model, searches: Searches) -> None:
        curves = {name: record.curve for name, record in model.record.classes.items()}
        self._draw(curves, searches, model.positive, model.record.simulated)
        self.classes.set_table(class_table(model))
        self._show_stages(False)

    def _show_stages(self, is_shown: bool) -> None:
        self.stages.setVisible(is_shown)
        self.likelihood.setVisible(not is_shown)

    def _draw(
        self, curves: Mapping[str, Sequence[float]], searches: Searches, positive: str | None, simulated: bool
    ) -> None:
        if any(curves.values()):
            self.likelihood.set_plot(replace(likelihood_plot(curves, positive), simulated=simulated))
        else:
            self.likelihood.set_message(_ROIS)
        searched = any(searches.values())
        self.search.setVisible(searched)
        if searched:
            self.search.set_plot(replace(search_plot(searches, positive), simulated=simulated))
