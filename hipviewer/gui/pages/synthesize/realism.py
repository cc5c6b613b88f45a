"""Real against synthetic, measured."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.synthesize.realism import run_realism
from hipviewer.analyses.synthesize.request import SynthesisRequest
from hipviewer.analyses.synthesize.stored import REALISM, RealismDetails
from hipviewer.gui.jobs import Job
from hipviewer.gui.pages.synthesize.form import settings_of
from hipviewer.gui.pages.synthesize.tab import SynthesisTab
from hipviewer.gui.widgets.controls import Choice, arrange_grid, plain_tip
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.table import TableView

_INTRODUCTION = "Samples are compared with real ROIs by spectrum, brightness, details and a classifier."


class RealismTab(SynthesisTab):
    title, action = "Realism", "Measure realism"
    _details: RealismDetails | None = None
    _measuring: Job | None = None

    def build(self, grid: QGridLayout) -> None:
        self.table, self.level = TableView(fit_rows=3), Choice()
        self.spectrum, self.profile, self.histogram, self.classifier = plots = [PlotView() for _ in range(4)]
        self.level.setToolTip(plain_tip("The level whose details are counted."))
        self.level.setMinimumWidth(84)
        self.level.currentIndexChanged.connect(self._show_histogram)
        self.histogram.header.insertWidget(1, self.level)
        arrange_grid(grid, [self.table] * 2, plots[:2], plots[2:], heights=[0, 1, 1])

    def start(self) -> None:
        self.page.run_default()

    @property
    def can_start(self) -> bool:
        return self.state.request.dataset is not None

    def measure(self, request: SynthesisRequest) -> None:
        """Of every class, whichever two are shown."""
        if request.dataset is not None:
            work = partial(run_realism, replace(request, classes=()))
            page = self.page
            self._measuring = page.run("Measuring realism", work, page.keep, ended=page.refresh, key=REALISM)
            page.refresh()

    def refresh(self) -> None:
        page, request = self.page, self.state.request
        result = page.study.current_result(REALISM, request.model, request.dataset)
        is_measuring = self._measuring is not None and self._measuring.active
        again = "Measure again", page.run_default
        page.mark_stale(None if is_measuring else result, again)
        if is_measuring:
            self.show_empty("Measuring…", _INTRODUCTION)
        elif request.dataset is None:
            self.ask_for_real_rois(_INTRODUCTION)
        elif result is None:
            self.show_empty("Nothing measured yet", _INTRODUCTION, {self.action: self.start})
        else:
            self._show(result.details)
            if not page.stale_banner.text and settings_of(result) != request.settings:
                page.stale_banner.notice(f"These figures are of {settings_of(result)}.", again)

    def _show(self, details: RealismDetails) -> None:
        self.show_content()
        if details is not self._details:
            self._details = details
            self.table.set_table(details.table)
            self.spectrum.set_plot(details.spectrum)
            self.profile.set_plot(details.profile)
            self.classifier.set_plot(details.classifier)
            self.level.set_options({f"Level {level + 1}": level for level in range(len(details.histograms))})
            self._show_histogram()

    def _show_histogram(self) -> None:
        self.histogram.set_plot(self._details.histograms[self.level.value()] if self._details else None)
