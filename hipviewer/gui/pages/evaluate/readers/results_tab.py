"""The analysis of a reader study's answers, or of anyone's ratings."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QScrollArea

from hipviewer.analyses.evaluate.readers.answers import sessions_of
from hipviewer.analyses.evaluate.readers.folder import open_reader_study
from hipviewer.analyses.evaluate.readers.run import ReadersRequest, run_readers
from hipviewer.analyses.evaluate.readers.settings import RatingsSettings
from hipviewer.analyses.evaluate.readers.stored import READER_STUDY, READERS, ReadersDetails
from hipviewer.figures.plot import Plot, Table
from hipviewer.files import home
from hipviewer.gui import dialogs
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.tab import AnalysisTab
from hipviewer.gui.widgets.controls import Choice, Label, button, column, row
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.gui.widgets.table import TableView
from hipviewer.io.tables.read import TABLE_SUFFIXES
from hipviewer.io.tables.write import write_table
from hipviewer.progress import Progress
from hipviewer.spelling import some_of
from hipviewer.stats.readers.simulate import simulate_ratings
from hipviewer.stats.readers.table import is_ratings_table, rating_rows
from hipviewer.study.reading_folder import is_reader_study
from hipviewer.study.result import Result
from hipviewer.version import __version__

_INTRODUCTION = (
    "Readers and treatments are compared by Obuchowski-Rockette, and a model with the readers. Take the answers of a "
    "reader study, or any table with the columns reader, treatment, case, truth and rating."
)
_TABLES = f"Tables ({' '.join(f'*{suffix}' for suffix in TABLE_SUFFIXES)});;All files (*)"
_PLOT_HEIGHT = 360
_MAX_ROWS = 40


class ReaderResultsTab(AnalysisTab):
    title, kinds = "Results", (READERS,)
    wanted = Signal()
    """It asks to be brought into sight."""

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Readers' ratings", "Analyse")
        self._opened: list[Path] = []
        self._scores: Path | None = None
        self._shown: Result[ReadersDetails] | None = None
        self.source = self.settings.add("Ratings", Choice(), "A reader study, or a table of ratings.")
        self.settings.add("", button("Open ratings…", self._ask_ratings))
        tip = "A model to compare with the readers. A table's cases must name the files of the current data set."
        self.model = self.settings.add("Compare with", Choice(), tip)
        tip = "Compare another tool's scores with the readers: a table with the columns case and score."
        self.settings.add("", button("Open a model's scores…", self._ask_scores), tip)
        self.form = SettingsForm(RatingsSettings, self.settings)
        tip = "Write a row for each rating, with its time and the model's score."
        self.export = self.settings.add("", button("Export ratings…", self._export), tip)
        self.source.currentIndexChanged.connect(self._show_what_applies)
        self.model.currentIndexChanged.connect(self._show_what_applies)

    def build(self, grid: QGridLayout) -> None:
        self.area = QScrollArea(widgetResizable=True)
        self.views: list[PlotView | TableView] = []
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.area, 0, 0)

    def refresh(self) -> None:
        result = self.study.current_result(READERS)
        self._offer()
        self.export.setEnabled(result is not None)
        self.page.mark_stale(result, ("Analyse again", self.start))
        if result is None:
            self._shown = None
            actions = {"Analyse": self.start} if self.source.value() else {}
            title = "Analysing…" if self.is_running else "No ratings analysed yet"
            self.show_empty(title, _INTRODUCTION, actions | {"Open ratings…": self._ask_ratings})
            return
        self.show_content()
        if self._shown is None or result.figures is not self._shown.figures:
            self._shown = result
            self.source.set_value(result.details.source)
            self._present(result)

    def start(self) -> None:
        if (source := self.source.value()) is None:
            self._ask_ratings()
        elif is_reader_study(source):
            work = partial(_unfinished_readers, source)
            self.page.run("Reading the answers", lambda _: work(), partial(self._analyse, source), kernels="")
        else:
            self._analyse(source, [])

    def analyse(self, source: Path) -> None:
        self._opened.append(source.absolute())
        self._offer()
        self.source.set_value(source.absolute())
        self.wanted.emit()
        self.start()

    takes = staticmethod(is_ratings_table)

    def open_table(self, path: Path) -> None:
        self.analyse(path)

    def fill_demo(self) -> None:
        path = home() / "demo" / __version__ / "simulated-ratings.csv"

        def work(progress: Progress) -> Result[ReadersDetails]:
            if not path.exists():
                write_table(path, *rating_rows(simulate_ratings()))
            return run_readers(ReadersRequest(source=path), progress)

        self.page.run("Analysing simulated ratings", work, self._keep, kernels="")

    def show_settings(self, result: Result[Any]) -> None:
        self._offer()
        self.source.set_value(result.details.source)
        self.model.set_value(
            next((item.id for item in self.study.of_kind("model") if item.id in result.inputs), "")
        )
        self.form.set_value(result.details.settings)

    def _analyse(self, source: Path, unfinished: list[str]) -> None:
        warning = (
            f"Not finished yet: {some_of(unfinished)}. The results tell of the cases, so nobody who has still to read "
            "may see them."
        )
        if unfinished and not dialogs.confirm(self.page, "Analyse already?", warning, "Analyse so far"):
            return
        chosen = self.model.value()
        request = ReadersRequest(
            source=source,
            model=self.study.items.get(chosen) if isinstance(chosen, str) else None,
            dataset=self.study.dataset,
            scores=chosen if isinstance(chosen, Path) else None,
            settings=self.form.value(),
        )
        self._job = self.page.run(
            "Analysing the ratings",
            partial(run_readers, request),
            self._keep,
            ended=self.page.refresh_soon,
            key=READERS,
            kernels=None if request.model else "",
        )
        self.page.refresh_soon()

    def _keep(self, result: Result[ReadersDetails]) -> None:
        """It takes the place of an earlier analysis of the same ratings, unless that had another model."""
        for earlier in self.study.results_of(READERS):
            is_plain = earlier.details.source == result.details.source and not earlier.details.ratings.model
            if is_plain or earlier.commands == result.commands:
                self.study.remove_result(earlier.id)
        self.page.keep(result)

    def _offer(self) -> None:
        studies = [result.details.folder for result in self.study.results_of(READER_STUDY)]
        analysed = [result.details.source for result in self.study.results_of(READERS)]
        paths = list(dict.fromkeys([*studies, *analysed, *self._opened]))
        names = [path.name for path in paths]
        self.source.set_options(
            {path.name if names.count(path.name) == 1 else str(path): path for path in paths}
        )
        models: dict[str, str | Path] = {item.name: item.id for item in self.study.of_kind("model")}
        self.model.set_options(
            {"No model": "", **models, **({self._scores.name: self._scores} if self._scores else {})}
        )
        self._show_what_applies()

    def _show_what_applies(self) -> None:
        source, fields = self.source.value(), self.form.fields
        is_table = source is not None and source.suffix.lower() in (*TABLE_SUFFIXES, ".txt")
        self.settings.show_row(self.source, source is not None)
        self.settings.show_row(fields["positive"], is_table)
        self.settings.show_row(fields["model_reader"], is_table)
        self.settings.show_row(fields["pixel_size"], not is_table and self.model.value() in self.study.items)

    def _present(self, result: Result[ReadersDetails]) -> None:
        plots = [PlotView(figure) for figure in result.figures if isinstance(figure, Plot)]
        first, *others = (
            TableView(each, fit_rows=_MAX_ROWS) for each in result.figures if isinstance(each, Table)
        )
        for plot in plots:
            plot.setMinimumHeight(_PLOT_HEIGHT)
        self.views = [first, *plots, *others]
        parts = [Label(result.headline or result.title, wrap=True), first]
        parts += [Label(" ".join(result.details.notes), "warning", wrap=True)] if result.details.notes else []
        parts += [row(*plots, spacing=20)] if plots else []
        self.area.setWidget(column(*parts, *others, None, margin=14, spacing=12))

    def _ask_ratings(self) -> None:
        if path := dialogs.open_file(self.page, "Open a table of ratings", _TABLES):
            self.analyse(path)

    def _ask_scores(self) -> None:
        if path := dialogs.open_file(self.page, "Open a model's scores", _TABLES):
            self._scores = path
            self._offer()
            self.model.set_value(path)
            if self.source.value():
                self.start()

    def _export(self) -> None:
        result = self.study.current_result(READERS)
        filters = "CSV (*.csv);;Excel workbook (*.xlsx)"
        if result and (path := dialogs.save_file(self.page, "Export ratings", "ratings.csv", filters)):
            ratings, answers = result.details.ratings, result.details.source.glob("answers/*")
            self.page.export(path, lambda _: write_table(path, *rating_rows(ratings), answers), kernels="")


def _unfinished_readers(folder: Path) -> list[str]:
    return [session.reader for session in sessions_of(open_reader_study(folder)) if not session.is_finished]
