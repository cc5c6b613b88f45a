"""What the page's tabs have in common."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtWidgets import QPushButton

from hipviewer.analyses.evaluate.evaluation import FIRST, as_first
from hipviewer.analyses.evaluate.figures.roc import NEGATIVE_COLOUR, POSITIVE_COLOUR
from hipviewer.figures.export import export_figure
from hipviewer.figures.plot import PALETTE, Figure, Plot, Table
from hipviewer.gui import dialogs
from hipviewer.gui.ask_setting import show_refusal
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.case import CaseSelection
from hipviewer.gui.pages.evaluate.shown import ShownRoc
from hipviewer.gui.widgets.controls import Choice, Label, button
from hipviewer.gui.widgets.panel import Section
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.table import TableView
from hipviewer.gui.widgets.tabs import LazyTab
from hipviewer.gui.widgets.thumbnails import ThumbnailGrid
from hipviewer.gui.widgets.tiles import Tile, roi_tile
from hipviewer.progress import Progress
from hipviewer.study.result import Result


class RocTab(LazyTab):
    """Shows part of the ROC analysis. `needs` names the figure without which it has nothing to show.

    Each of its `views` shows the figure of that name.
    """

    needs = "roc"

    def __init__(self, selected: CaseSelection) -> None:
        super().__init__()
        self.selected, self.roc = selected, selected.roc
        self.views: dict[str, PlotView | TableView] = {}

    def refresh(self, shown: ShownRoc) -> None:
        if isinstance(reason := shown.figures[self.needs], str):
            self.show_empty("Nothing to show for these scores", reason)
            return
        self.show_content()
        for name, view in self.views.items():
            show_figure(view, shown.figures[name])
        self.show_analysis(shown)
        self.show_selection()

    def show_analysis(self, shown: ShownRoc) -> None:
        """Show whatever is not among `views`."""

    def show_selection(self) -> None:
        """Point at the selected case."""


class AnalysisTab(LazyTab):
    """Runs an analysis of its own, with its `settings` and `action` in the page's panel.

    `kinds` are those of the results that it shows. `interim` collects what the running job has published.
    """

    kinds: tuple[str, ...] = ()

    def __init__(self, page: Page, heading: str, verb: str) -> None:
        super().__init__()
        self.page, self.study = page, page.study
        self.settings = page.panel.add(Section(heading))
        self.action = page.panel.add_action(button(verb, self.start, icon="play", primary=True))
        self.interim: list[Any] = []
        self._job: Job | None = None

    def start(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        raise NotImplementedError

    def show_settings(self, result: Result[Any]) -> None:
        """Put into the panel the choices that gave a result, which has been reopened."""

    @staticmethod
    def takes(path: Path) -> bool:
        """Whether what was dropped on the window is of this tab's kind. It is asked on a worker."""
        return False

    def open_table(self, path: Path) -> None:
        """Open what it `takes`."""

    def fill_demo(self) -> None:
        """Fill the tab from the demo's simulated data, if that is quick."""

    @property
    def is_running(self) -> bool:
        return self._job is not None and self._job.active

    @property
    def earlier(self) -> list[Result[Any]]:
        return list(self.study.results.values())

    def run(self, title: str, work: Callable[[Progress], Result[Any]], *items: Any) -> None:
        """`items` are the data sets and any models, which keep a value that a refusal asks for."""

        def receive(published: object) -> None:
            self.interim.append(published)
            page.refresh_soon()

        def failed(refusal: BaseException) -> None:
            datasets, models = (
                [item for item in items if item.kind == kind] for kind in ("dataset", "model")
            )
            datasets.sort(key=lambda item: item.value.source != getattr(refusal, "path", None))
            models.sort(key=lambda item: item.value.inputs.pixel_size is not None)
            show_refusal(page, refusal, self.start, next(iter(datasets), None), next(iter(models), None))

        page, self.interim = self.page, []
        done = partial(keep_with_first, page)
        self._job = page.run(
            title, work, done, interim=receive, failed=failed, ended=page.refresh_soon, key=title
        )
        page.refresh_soon()


def keep_with_first(page: Page, result: Result[Any]) -> None:
    """Keep a result. A data set's first is still known if it is deleted, or its model, before cases are edited."""
    if page.keep(result) is None:
        return
    for item in page.study.of_kind("dataset"):
        if item.id in result.inputs and not page.study.results_of(result.kind + FIRST, item):
            page.keep(as_first(result, item.id))


def export_scores_button(page: Page, work: Callable[[], Callable[[], Table]]) -> QPushButton:
    """`work` is asked at the click, for what makes the table of cases on another thread."""

    def export() -> None:
        make, filters = work(), "CSV table (*.csv);;Excel workbook (*.xlsx)"
        if path := dialogs.save_file(page, "Export scores", "scores.csv", filters):
            page.export(path, lambda _: export_figure(make(), path), kernels="")

    return button(
        "Export scores…", export, icon="tray-arrow-down", tip="A table of every case with its scores."
    )


def curve_choice(view: PlotView) -> Choice:
    """Chooses, in the plot's header, between the figures "roc" and "precision-recall"."""
    choice = Choice({"ROC": "roc", "PR": "precision-recall"})
    choice.setMinimumContentsLength(3)
    choice.setToolTip("The ROC curve, or the precision-recall (PR) curve.")
    view.header.insertWidget(2, choice)
    return choice


def say(label: Label, *sentences: str) -> None:
    """A label with nothing to say takes no room."""
    label.setText(" ".join(sentences))
    label.setVisible(bool(label.text()))


def show_figure(view: PlotView | TableView, figure: Figure | str | None) -> None:
    """Show a figure, or the reason why there is none."""
    if figure is not None and figure is view.figure:
        return
    if isinstance(view, TableView):
        view.set_table(figure if isinstance(figure, Table) else None)
        view.setVisible(isinstance(figure, Table))
    elif isinstance(figure, Plot):
        view.set_plot(figure)
    else:
        view.set_message(figure if isinstance(figure, str) else "")


class CaseGallery(ThumbnailGrid):
    """The ROIs of some cases, in order, each with one of its values."""

    def __init__(self, selected: CaseSelection, side: int = 104) -> None:
        super().__init__(selected.roc.page, side)
        self._study = selected.roc.study
        self.cases = np.empty(0, np.intp)
        self.picked.connect(lambda position: selected.select(int(self.cases[position])))
        self.activated.connect(lambda _: selected.why_wanted.emit())

    def show_cases(self, shown: ShownRoc, cases: np.ndarray, values: np.ndarray, if_none: str) -> None:
        item = self._study.items.get(shown.dataset or "")
        rois = item.value.rois if item else ()
        self.cases = known = cases[(shown.rois[cases] >= 0) & (shown.rois[cases] < len(rois))]
        self.placeholder = "Open the data set that was scored to see these ROIs." if len(cases) else if_none

        def tile(position: int) -> Tile:
            case = known[position]
            colour = PALETTE[POSITIVE_COLOUR if shown.cases.truth[case] else NEGATIVE_COLOUR]
            return roi_tile(rois[shown.rois[case]], f"{values[case]:.3g}", colour)

        self.set_source(len(known), tile)

    def point_at(self, case: int | None) -> None:
        """It does not scroll, so that the first in order stay in sight."""
        self.select(np.flatnonzero(self.cases == case).tolist(), reveal=False)
