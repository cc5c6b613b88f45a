"""The FROC, wAFROC and ROC curves of every detector that has marked a data set, and the tests between them."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QGridLayout, QListWidget, QListWidgetItem

from hipviewer.analyses.evaluate.mammograms.accuracy import FrocAnalysis
from hipviewer.analyses.evaluate.mammograms.curves import UNITS
from hipviewer.analyses.evaluate.mammograms.detector_marks import FROC, MARKS, DetectorMarks
from hipviewer.analyses.evaluate.mammograms.figures import TABLE, subgroup_figure_name
from hipviewer.analyses.evaluate.mammograms.froc import FrocRequest, run_froc
from hipviewer.analyses.evaluate.mammograms.loading import load_marks
from hipviewer.analyses.evaluate.mammograms.reference import column_choices
from hipviewer.analyses.evaluate.mammograms.settings import FrocSettings
from hipviewer.datasets.dataset import Dataset
from hipviewer.datasets.decisions import decision_of
from hipviewer.datasets.labelling.marks import holds_marks
from hipviewer.errors import FileError
from hipviewer.gui import dialogs
from hipviewer.gui.ask_setting import show_refusal
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.mammograms.tab import MammogramsTab
from hipviewer.gui.pages.evaluate.tab import say, show_figure
from hipviewer.gui.widgets.controls import Choice, Label, arrange_grid, button, row
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.gui.widgets.table import TableView
from hipviewer.io.tables.read import read_table
from hipviewer.spelling import means_normal
from hipviewer.study.result import Result
from hipviewer.study.state import Item

_FILTERS = "Marks (*.csv *.tsv *.xlsx *.json);;All files (*)"
_ID = Qt.ItemDataRole.UserRole
_LISTED_DETECTORS = 5


class AccuracyTab(MammogramsTab):
    """One result is kept for each choice of detectors. A change of settings revises it."""

    title, kinds = "Accuracy", (FROC,)

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Accuracy of marks", "Analyse")
        form = self.settings
        self._unticked: set[str] = set()
        self._asked: object = None
        self._columns: tuple[object, list[str]] = None, []
        self.detectors = form.add("", QListWidget(), "The first that is ticked is tested against the others.")
        self.detectors.setAccessibleName("Detectors")
        self.detectors.setStyleSheet("QListWidget::item { padding: 2px 0; }")
        self.detectors.itemChanged.connect(self._tick)
        load = button("Load marks…", self.ask_marks, tip="Another detector's: a table, or COCO results.")
        form.add("", row(load, button("From YOLO…", self._ask_folder, tip="A folder of predictions.")))
        self.curve = form.add("Curve", Choice())
        self.curve.setMaxVisibleItems(20)
        self.form = SettingsForm(FrocSettings, form, without=["by"])
        self.notes = form.add("", Label(role="muted", wrap=True))
        self.curve.activated.connect(page.refresh_soon)
        self.form.changed.connect(page.refresh_soon)

    def build(self, grid: QGridLayout) -> None:
        self.headline, self.plot = Label(wrap=True), PlotView()
        self.values, self.tests = TableView(fit_rows=12), TableView(fit_rows=4)
        rows = [self.headline] * 2, [self.plot, self.values], [self.tests] * 2
        arrange_grid(grid, *rows, heights=[0, 1, 0])
        grid.setAlignment(self.values, Qt.AlignmentFlag.AlignTop)

    def refresh(self) -> None:
        self.list_datasets()
        self._list_detectors()
        item, sources = self.chosen, self._ticked()
        self.action.setEnabled(bool(sources) and not self.is_running)
        result = self._result_of(sources)
        self.page.mark_stale(result, ("Analyse again", self.start))
        if item is None or not sources:
            text = "Scan mammograms under Marks, or load the marks or boxes of any other detector."
            self.notes.setText("")
            self.show_empty("No marks yet", text, {"Load marks…": self.ask_marks} if item else {})
            return
        self._list_choices(item)
        wanted = self._settings(result)
        is_new = self._asked != (asked := ([source.id for source in sources], wanted))
        if is_new and (result is None or result.details.settings != wanted):
            self.start()
        self._asked = asked
        if result is not None:
            self._show(result)
        elif self.is_running:
            self.show_empty("Analysing…", "The patients are being drawn again, for intervals and tests.")
        else:
            self.show_empty(
                "Ready to analyse", "Marks are judged by the data set's findings.", {"Analyse": self.start}
            )

    def start(self) -> None:
        item, sources, page = self.chosen, self._ticked(), self.page
        if item is None or not sources:
            return
        former = self._result_of(sources)
        settings, models = self._settings(former), self.study.of_kind("model")
        request = FrocRequest(sources=sources, dataset=item, settings=settings, models=models)

        def keep(result: Result[FrocAnalysis]) -> None:
            if former is not None and former.id in self.study.results:
                self.study.revise_result(former.id, result)
            else:
                page.keep(result)

        def failed(refusal: BaseException) -> None:
            show_refusal(page, refusal, self.start, item)
            if former is not None:  # so that the panel describes what is shown
                self.form.set_value(former.details.settings)
                self._asked = [source.id for source in sources], self._settings(former)

        work = partial(run_froc, request)
        self._job = page.run(
            "Analysing marks", work, keep, failed=failed, ended=page.refresh_soon, key=FROC, kernels=""
        )

    def show_settings(self, result: Result[Any]) -> None:
        super().show_settings(result)
        for source in result.details.sources:
            if source in self.study.results:
                self.study.reopen_result(source)
        self.study.reopen_result(result.id)
        self._unticked = {each.id for each in self.mark_sources().values()} - set(result.details.sources)
        if self.chosen:
            self._list_choices(self.chosen)
        self.form.set_value(result.details.settings)

    @staticmethod
    def takes(path: Path) -> bool:
        try:
            return holds_marks(read_table(path))
        except FileError:
            return False

    def open_table(self, path: Path) -> None:
        if self.chosen is None:
            self.page.shell.go("data", lambda page: page.open_paths([path]))
        else:
            self.load(path)

    def ask_marks(self) -> None:
        for path in dialogs.open_files(self, "Load a detector's marks", _FILTERS):
            self.load(path)

    def load(self, path: Path) -> None:
        if (item := self.chosen) is None:
            return

        def keep(result: Result[DetectorMarks]) -> None:
            for older in self.study.results_of(MARKS, item):
                if list(older.files) == list(result.files):
                    self.study.remove_result(older.id)
            self.page.keep(result)
            self.page.shell.go("evaluate", lambda page: page.tabs.show_view(self))

        self.page.run(
            f"Reading {path.name}",
            lambda progress: load_marks(path, item, progress=progress),
            keep,
            kernels="",
        )

    def _ask_folder(self) -> None:
        if folder := dialogs.open_folder(self, "Load a folder of YOLO's predictions"):
            self.load(folder)

    def _ticked(self) -> list[Result[Any]]:
        return [result for result in self.mark_sources().values() if result.id not in self._unticked]

    def _tick(self, entry: QListWidgetItem) -> None:
        self._unticked.discard(entry.data(_ID))
        if entry.checkState() != Qt.CheckState.Checked:
            self._unticked.add(entry.data(_ID))
        self.page.refresh_soon()

    def _list_detectors(self) -> None:
        sources, listed = self.mark_sources(), self.detectors
        with QSignalBlocker(listed):
            while listed.count() > len(sources):
                listed.takeItem(listed.count() - 1)
            listed.addItems([""] * (len(sources) - listed.count()))
            for number, (name, result) in enumerate(sources.items()):
                entry, is_ticked = listed.item(number), result.id not in self._unticked
                entry.setText(name)
                entry.setData(_ID, result.id)
                entry.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)
        listed.setFixedHeight(min(len(sources), _LISTED_DETECTORS) * max(listed.sizeHintForRow(0), 0) + 6)
        self.settings.show_row(listed, bool(sources))

    def _list_choices(self, item: Item[Dataset]) -> None:
        if self._columns[0] != item.reference_fingerprint:
            self._columns = item.reference_fingerprint, column_choices(item.value)
        # A value is a figure's name, and the column that it needs.
        curves = {
            "FROC by lesion": ("froc", ""),
            "FROC by case": ("froc-by-case", ""),
            "wAFROC": ("wafroc", ""),
        }
        curves |= {f"ROC by {unit}": (f"roc-by-{unit}", "") for unit in UNITS}
        by_column = {f"FROC by {name}": (subgroup_figure_name(name), name) for name in self._columns[1]}
        self.curve.set_options(
            curves | {text: value for text, value in by_column.items() if text not in curves}
        )
        known = {roi.label for roi in item.value.rois if not decision_of(roi)}
        labels = sorted(name for name in known if name and not means_normal(name))
        self.form.offer("positive", labels)
        self.settings.show_row(self.form.fields["positive"], len(labels) > 1)
        self.settings.show_row(self.form.fields["with_accepted"], any(map(decision_of, item.value.rois)))

    def _settings(self, former: Result[FrocAnalysis] | None) -> FrocSettings:
        """Each column that has been looked at stays in the result, and so reaches the report."""
        column = (self.curve.value() or ("", ""))[1]
        kept = former.details.settings.by if former else ()
        return replace(self.form.value(), by=tuple(filter(None, dict.fromkeys([*kept, column]))))

    def _result_of(self, sources: list[Result[Any]]) -> Result[FrocAnalysis] | None:
        ids = {source.id for source in sources}
        results = reversed(self.study.results_of(FROC, self.chosen))
        return next((result for result in results if set(result.details.sources) == ids), None)

    def _show(self, result: Result[FrocAnalysis]) -> None:
        self.show_content()
        analysis, name = result.details, self.curve.value()[0]
        figures = dict(zip(analysis.figures, result.figures, strict=True))
        reason = "Analysing…" if self.is_running else "There is no such curve for these findings."
        say(self.headline, result.headline)
        show_figure(self.plot, figures.get(name) or analysis.absent.get(name, reason))
        show_figure(self.values, figures.get(name + TABLE))
        show_figure(self.tests, figures.get("paired-tests"))
        self.notes.setText("\n\n".join(analysis.notes))
