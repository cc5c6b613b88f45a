"""What the views of whole mammograms share: the data set that is chosen."""

from pathlib import Path
from typing import Any

from hipviewer.analyses.evaluate.evaluation import SCAN
from hipviewer.analyses.evaluate.mammograms.detector_marks import MARKS
from hipviewer.analyses.evaluate.mammograms.exports import export_findings
from hipviewer.datasets.dataset import Dataset
from hipviewer.gui import dialogs
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.tab import AnalysisTab
from hipviewer.gui.widgets.controls import Choice
from hipviewer.study.result import Result
from hipviewer.study.state import Item

EXPORT_FILTERS = "CSV table (*.csv);;COCO (*.json);;Excel workbook (*.xlsx)"
_CHOSEN, _BESIDE = "mammograms", "mammograms beside"
"""Keys of `Study.views`: the chosen data set, and the one that was current when it was chosen."""


class MammogramsTab(AnalysisTab):
    def __init__(self, page: Page, heading: str, verb: str) -> None:
        super().__init__(page, heading, verb)
        self.dataset = self.settings.add("Data set", Choice(), "Whole mammograms, with any boxes or masks.")
        self.dataset.setPlaceholderText("None open")
        self.dataset.activated.connect(lambda: self.choose(self.dataset.value()))

    @property
    def chosen(self) -> Item[Dataset] | None:
        """The one that was chosen here, until the study turns to other mammograms.

        Before any choice, one with findings, being the likeliest to hold whole mammograms.
        """
        items, current, views = self.study.of_kind("dataset"), self.study.dataset, self.study.views
        if current and current.value.has_findings and views.get(_BESIDE, current.id) != current.id:
            return current
        likeliest = max(items, key=lambda item: (item.value.has_findings, item is current), default=None)
        return next((item for item in items if item.id == views.get(_CHOSEN)), likeliest)

    def choose(self, item_id: str) -> None:
        self.study.views[_CHOSEN] = item_id
        self.study.views[_BESIDE] = self.study.dataset.id if self.study.dataset else ""
        self.page.refresh_soon()

    def list_datasets(self) -> None:
        self.dataset.set_options({item.name: item.id for item in self.study.of_kind("dataset")})
        self.dataset.set_value(self.chosen and self.chosen.id)

    def show_settings(self, result: Result[Any]) -> None:
        for item in self.study.of_kind("dataset"):
            if item.id in result.inputs:
                self.choose(item.id)

    def ask_export_findings(self) -> None:
        item = self.chosen
        if item and (path := dialogs.save_file(self.page, "Export findings", "findings.csv", EXPORT_FILTERS)):
            self.page.export(
                path, lambda progress: export_findings(item.value, path, progress=progress), kernels=""
            )

    def mark_sources(self) -> dict[str, Result[Any]]:
        """The chosen data set's marks by their detectors' names: each model's last scan, and those loaded."""
        item, study = self.chosen, self.study
        if item is None:
            return {}
        models = sorted(study.of_kind("model"), key=lambda model: model is not study.model)
        scans = {model.name: study.current_result(SCAN, model, item) for model in models}
        sources = {name: scan for name, scan in scans.items() if scan is not None}
        for result in study.results_of(MARKS, item):
            name = result.details.name
            sources[f"{name} ({Path(result.files[0]).parent.name})" if name in sources else name] = result
        return sources
