"""The size, contrast and margin of every finding of a data set."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.evaluate.mammograms.detector_marks import OUTLINES
from hipviewer.analyses.evaluate.mammograms.exports import export_masks
from hipviewer.analyses.evaluate.mammograms.outlines import (
    OutlinedFindings,
    OutlineRequest,
    findings_table,
    outline_findings,
    run_outlines,
)
from hipviewer.datasets.dataset import Dataset
from hipviewer.gui import dialogs
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.mammograms.tab import MammogramsTab
from hipviewer.gui.pages.evaluate.tab import show_figure
from hipviewer.gui.widgets.controls import Label, arrange_grid, button, row
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.table import TableView
from hipviewer.progress import Progress
from hipviewer.study.state import roi_key


class MassesTab(MammogramsTab):
    title, kinds = "Masses", (OUTLINES,)

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Outlines and measures", "Measure")
        self._listed: OutlinedFindings | None = None
        findings = button("Export findings…", self.ask_export_findings, tip="As a table or COCO.")
        masks = button("Export masks…", self._ask_masks, tip="A PNG for each outline.")
        self.exports = self.settings.add("", row(findings, masks))
        self.notes = self.settings.add("", Label(role="muted", wrap=True))

    def build(self, grid: QGridLayout) -> None:
        self.summary, self.sizes, self.findings = TableView(fit_rows=8), PlotView(), TableView()
        self.findings.grid.doubleClicked.connect(self._show_finding)
        arrange_grid(grid, [self.summary, self.sizes], [self.findings] * 2, heights=[0, 1])

    def refresh(self) -> None:
        self.list_datasets()
        item = self.chosen
        result = self.study.current_result(OUTLINES, item) if item else None
        self.action.setEnabled(item is not None and not self.is_running)
        self.exports.setEnabled(item is not None)
        self.page.mark_stale(result, ("Measure again", self.start))
        if result is None:
            text = "Each finding is outlined, for its diameter, area, contrast, margin and spiculation."
            self.notes.setText("")
            self.show_empty(
                "Measure the masses", text, {"Measure": self.start} if self.action.isEnabled() else {}
            )
            return
        self.show_content()
        show_figure(self.summary, result.figures[0])
        show_figure(self.sizes, result.figures[1])
        if self._listed is not result.details:
            self._listed = result.details
            self.findings.set_table(findings_table(result.details.findings))
        skipped = [f"{each.file} {each.reason}" for each in result.details.skipped[:3]]
        self.notes.setText("\n\n".join(["Double-click a finding to see or correct its outline.", *skipped]))

    def start(self) -> None:
        if (item := self.chosen) is not None:
            work, page = partial(run_outlines, OutlineRequest(dataset=item)), self.page
            self._job = page.run(
                "Outlining", work, page.keep, ended=page.refresh_soon, key=OUTLINES, kernels=""
            )
            page.refresh_soon()

    def _show_finding(self, cell: QModelIndex) -> None:
        if (item := self.chosen) and self._listed:
            keys = list(map(roi_key, item.value.rois))
            if (key := self._listed.findings[cell.row()].key) in keys:
                self.page.shell.show_roi(item.id, keys.index(key))

    def _ask_masks(self) -> None:
        if (item := self.chosen) and (folder := dialogs.open_folder(self, "Export masks into a folder")):
            self._export_masks(item.value, folder)

    def _export_masks(self, dataset: Dataset, folder: Path, overwrite: bool = False) -> None:
        def write(progress: Progress) -> None:
            outlined = outline_findings(dataset, progress.part(0, 0.6))
            export_masks(dataset, outlined, folder, progress.part(0.6, 1), overwrite=overwrite)

        page = self.page
        failed = page.offer_to_replace(partial(self._export_masks, dataset, folder, True))
        page.run("Exporting", write, lambda _: page.shell.tell(f"Wrote {folder}"), failed=failed, kernels="")
