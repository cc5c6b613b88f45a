"""Scanning whole mammograms, and reviewing the marks."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QModelIndex, QSignalBlocker
from PySide6.QtWidgets import QAbstractItemView, QGridLayout

from hipviewer.analyses.evaluate.evaluation import SCAN
from hipviewer.analyses.evaluate.mammograms.detector_marks import MARKS, DetectorMarks, image_key
from hipviewer.analyses.evaluate.mammograms.exports import export_marks
from hipviewer.analyses.evaluate.mammograms.review import MarkQueue, decision_text
from hipviewer.analyses.evaluate.marks import ScannedImage, Scans
from hipviewer.analyses.evaluate.scan import ROI_PIXEL_SIZE, ScanRequest, run_scan
from hipviewer.datasets.dataset import Dataset
from hipviewer.datasets.open import open_dataset
from hipviewer.gui import dialogs
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.mammograms.reviewer import Reviewer
from hipviewer.gui.pages.evaluate.mammograms.session import ReviewSession
from hipviewer.gui.pages.evaluate.mammograms.tab import EXPORT_FILTERS, MammogramsTab
from hipviewer.gui.pages.evaluate.tab import say
from hipviewer.gui.widgets.controls import (
    Choice,
    IntegerBox,
    ItemChoice,
    Label,
    NumberBox,
    button,
    check_box,
    row,
)
from hipviewer.gui.widgets.text_table import TextTable
from hipviewer.spelling import SPLITS
from hipviewer.study.result import Result
from hipviewer.study.state import Item, dataset_item

_MAX_READ_AT_ONCE = 200
"""Mammograms. Only so many are shown while a scan runs."""
_LIST_HEIGHT, _COLUMN_WIDTHS = 200, (50, 82)
_HELD_OUT = object()
_NO_MARKS = DetectorMarks("", ())


class MarksTab(MammogramsTab):
    """Shows the chosen detector's marks on the chosen data set, with any others beside them."""

    title, kinds = "Marks", (SCAN, MARKS)

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Whole mammograms", "Scan")
        self._scanning = "", ""
        self._browsed = ""
        self._listed: object = None
        self._shown: Result[Any] | None = None
        self._marks: dict[object, DetectorMarks] = {}
        form = self.settings
        one_file = button("Open file…", self._ask_file, tip="One mammogram, or a table of findings.")
        form.add("", row(button("Open folder…", self._ask_folder), one_file))
        self.model = form.add("Model", ItemChoice(self.study, "model"))
        self.split = form.add("Scan", Choice(), "Which of the data set's mammograms.")
        size = NumberBox(0, 2, 0, step=0.05, decimals=3, suffix=" mm", lowest_means="As in the images")
        self.roi_size = form.add(
            "ROI pixel size", size, "Of the training ROIs, which this model does not know."
        )
        self.source = form.add(
            "Review", Choice(), "Whose marks to review. The others' are drawn beside them."
        )
        self.legend = form.add("", Label(role="muted", wrap=True))
        self.count_box = form.add(
            "Marks each", IntegerBox(1, 50, 3), "How many of each mammogram's best marks."
        )
        self.show_map = check_box("Score map", tip="Bright where the score is high.")
        self.show_findings = check_box("Findings", True, tip="The known findings, as green boxes.")
        shown = form.add("", row(self.show_findings, self.show_map))
        tip = "Their findings judge this detector. While this is ticked, decisions on them are never trained on."
        self.are_test = form.add("", check_box("These are test patients", True, tip=tip))
        self.standing = form.add("", Label(wrap=True))
        self.list = form.add("", TextTable())
        self.list.setFixedHeight(_LIST_HEIGHT)
        self.list.setAccessibleName("Marks, best first")
        self.list.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.list.selectionModel().currentRowChanged.connect(self._go_to_row)
        self.export = button(
            "Export marks…", self._export_marks, tip="Those listed, with patient and outline."
        )
        findings = button(
            "Export findings…", self.ask_export_findings, tip="With decisions, outlines and measures."
        )
        exports = form.add("", row(self.export, findings))
        self.notes = form.add("", Label(role="muted", wrap=True))
        self._review_rows = self.count_box, shown, self.standing, self.list, exports
        for box in (self.show_map, self.show_findings, self.are_test):
            box.toggled.connect(page.refresh_soon)
        self.count_box.valueChanged.connect(page.refresh_soon)
        self.source.activated.connect(page.refresh_soon)
        self.model.activated.connect(lambda: self.source.set_options({}))
        if (result := self.study.current_result(SCAN)) is not None:
            self.roi_size.setValue(result.settings.get(ROI_PIXEL_SIZE, 0))

    def build(self, grid: QGridLayout) -> None:
        self.reviewer, self.warning = Reviewer(self.page, self.standing), Label(role="warning", wrap=True)
        self.headline = Label(role="muted", wrap=True)
        self.reviewer.moved.connect(self._point_at_row)
        for number, widget in enumerate((self.warning, self.reviewer, self.headline)):
            grid.addWidget(widget, number, 0)
        grid.setRowStretch(1, 1)
        grid.setVerticalSpacing(6)

    def refresh(self) -> None:
        self.list_datasets()
        model, item, form = self.study.model, self.chosen, self.settings
        self._list_splits(item)
        form.show_row(self.roi_size, model is not None and model.value.inputs.pixel_size is None)
        self.action.setEnabled(model is not None and item is not None and not self.is_running)
        scanning = self.is_running and self._scanning == (model and model.id, item and item.id)
        sources = self.mark_sources()
        # Emptied during a scan, it then starts again at the first, which is that scan.
        self.source.set_options({} if scanning else {name: result.id for name, result in sources.items()})
        has_others = any(model is None or model.id not in result.inputs for result in sources.values())
        form.show_row(self.source, has_others and not scanning)
        form.show_row(self.legend, self.source.count() > 1)
        self._shown = shown = None if scanning else self.study.results.get(self.source.value() or "")
        scan = shown if shown is not None and shown.kind == SCAN else None
        self.page.mark_stale(scan, ("Scan again", self.start))
        so_far = [each for each in self.interim[:_MAX_READ_AT_ONCE] if isinstance(each, ScannedImage)]
        scans: Scans = scan.details if scan else Scans(tuple(so_far) if scanning else ())
        marks = self._marks_of(shown) if shown else DetectorMarks.of(scans) if scans.images else _NO_MARKS
        has_content = item is not None and (bool(marks.images) or (self._browsed == item.id and not scanning))
        for widget in self._review_rows:
            form.show_row(widget, has_content)
        form.show_row(self.are_test, False)
        self.export.setEnabled(scan is not None)
        skipped = [f"{each.file} {each.reason}" for each in scans.skipped[:1]]
        self.notes.setText("\n\n".join([*scans.left_out, *skipped, *scans.notes, *marks.notes]))
        if item is None or not has_content:
            self._say_what_is_needed(scanning)
            return
        self.show_content()
        # Whether it is a test concerns only a scan that has a FROC.
        say(self.warning, *(scans.standing.warnings if scan and scans.has_findings else ()))
        say(self.headline, scan.headline if scan else "")
        others = [
            self._marks_of(result) for result in sources.values() if result is not shown and not scanning
        ]
        self._review(item, marks, others, scans)

    def start(self) -> None:
        model, item = self.study.model, self.chosen
        if model is not None and item is not None:
            self._list_splits(item)
            size = None if model.value.inputs.pixel_size else self.roi_size.value() or None
            request = ScanRequest(model=model, dataset=item, roi_pixel_size=size, earlier=self.earlier)
            if self.split.value() is _HELD_OUT:
                request = replace(request, held_out=True)
            else:
                request = replace(request, split=self.split.value())
            self._scanning = model.id, item.id
            self.source.set_options({})
            self.run("Scanning", partial(run_scan, request), item, model)

    def show_settings(self, result: Result[Any]) -> None:
        super().show_settings(result)
        self.source.set_options({name: each.id for name, each in self.mark_sources().items()})
        self.source.set_value(result.id)
        if result.kind == SCAN:
            self._list_splits(self.chosen)
            self.split.set_value(result.details.split or self.split.value())
            self.roi_size.setValue(result.settings.get(ROI_PIXEL_SIZE, 0))

    def open(self, path: Path | None) -> None:
        if path is not None:
            self.page.run("Opening", lambda progress: open_dataset(path, progress=progress), self.scan_new)

    def scan_new(self, dataset: Dataset) -> None:
        self.choose(self.study.add(dataset_item(dataset), make_current=False).id)
        self.start()

    def scan_current(self) -> None:
        """Scan the study's current data set with its current model."""
        if self.study.dataset is not None:
            self.choose(self.study.dataset.id)
            self.start()

    def _marks_of(self, result: Result[Any]) -> DetectorMarks:
        """No marks, until those of a large scan have been read from the disk."""

        def keep(marks: DetectorMarks) -> None:
            self._marks[result.id] = marks
            self.page.refresh_soon()

        self._marks = {key: marks for key, marks in self._marks.items() if key in self.study.results}
        if result.id not in self._marks and len(result.details.images) > _MAX_READ_AT_ONCE:
            self.page.load(("marks", result.id), result.id, lambda _: DetectorMarks.of(result.details), keep)
        elif result.id not in self._marks:
            self._marks[result.id] = DetectorMarks.of(result.details)
        return self._marks.get(result.id, _NO_MARKS)

    def _review(
        self, item: Item[Dataset], marks: DetectorMarks, others: list[DetectorMarks], scans: Scans
    ) -> None:
        reviewer, count, before = self.reviewer, self.count_box.value(), self.reviewer.session
        is_same = before is not None and before.marks is marks and before.count == count
        queue = before.queue if before is not None and is_same else MarkQueue(marks, count)
        session = ReviewSession(item, marks, queue, others, count)
        reviewer.with_known = self.show_findings.isChecked()
        reviewer.are_test_patients = self.are_test.isChecked()
        mapped = scans.images if self.show_map.isChecked() else ()
        reviewer.score_maps = {image_key(image): image for image in mapped}
        has_unsplit = any(rows[0].split not in SPLITS for rows in session.rows.values())
        self.settings.show_row(self.are_test, has_unsplit and session.is_judged)

        def text(position: int, column: int) -> str:
            decision = decision_text(session.decision(session.target_at(position)))
            return (f"{position + 1:,}", session.score_text(position), decision)[column]

        with QSignalBlocker(self.list.selectionModel()):
            self.list.rows.show(
                ["Mark", session.score_name, f"{session.decided:,} decided"], len(queue), text
            )
        for column, width in enumerate(_COLUMN_WIDTHS):
            self.list.setColumnWidth(column, width)
        self.legend.setText(session.legend)
        reviewer.show_session(session)

    def _go_to_row(self, index: QModelIndex) -> None:
        session, target = self.reviewer.session, self.reviewer.target
        if session and index.isValid() and (target is None or target.position != index.row()):
            self.reviewer.go_to(session.target_at(index.row()))

    def _point_at_row(self) -> None:
        if (target := self.reviewer.target) and target.position is not None:
            self.list.select_rows([target.position], target.position, reveal=True)

    def _list_splits(self, item: Item[Dataset] | None) -> None:
        """A data set that the model was trained on starts at what it has not seen."""
        splits = sorted({roi.split for roi in item.value.rois} - {""}) if item else []
        options: dict[str, object] = {"Every mammogram": None} | {
            f"The split “{name}”": name for name in splits
        }
        model, first = self.study.model, "test" if {"train", "test"} <= set(splits) else None
        drawn = (
            model.split if model and model.split and model.split.test and not model.split.from_table else None
        )
        if item and drawn and drawn.dataset == item.id:
            options["The held-out patients"] = _HELD_OUT
        self.split.set_options(options)
        self.settings.show_row(self.split, len(options) > 1)
        if self._listed != (listed := (item and item.id, model and model.id)):
            self._listed = listed
            self.split.set_value(options.get("The held-out patients", first))

    def _ask_folder(self) -> None:
        self.open(dialogs.open_folder(self, "Open mammograms"))

    def _ask_file(self) -> None:
        self.open(dialogs.open_file(self, "Open a mammogram or a table of findings"))

    def _browse(self) -> None:
        self._browsed = self.chosen.id if self.chosen else ""
        self.page.refresh_soon()

    def _say_what_is_needed(self, scanning: bool) -> None:
        browse = {"Only hang them": self._browse} if self.chosen and self.chosen.value.has_findings else {}
        if scanning:
            self.show_empty("Scanning…", "Each mammogram appears as soon as it is done.")
        elif self._shown is not None:
            self.show_empty("Reading the marks…", "")
        elif self.study.model is None:
            text = "This needs a model of masses and normal tissue."
            self.show_empty("Search whole mammograms", text, {**self.page.ways_to_a_model(), **browse})
        else:
            text = "The model ranks the places that look most like its positive class. Findings give a FROC curve."
            actions = {"Scan the mammograms": self.start, **browse} if browse else {}
            actions |= {"Open folder…": self._ask_folder, "Open file…": self._ask_file}
            self.show_empty("Search whole mammograms", text, actions)

    def _export_marks(self) -> None:
        scan, item, count = self._shown, self.chosen, self.count_box.value()
        if scan and item and (path := dialogs.save_file(self, "Export marks", "marks.csv", EXPORT_FILTERS)):
            write = partial(export_marks, scan.details, item.value, path, count, outlines=True)
            self.page.export(path, lambda progress: write(progress=progress), kernels="")
