"""The tabs that run one analysis at a click, and show the figures that the study keeps of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.synthesize.augmentation import AugmentationRequest, run_augmentation
from hipviewer.analyses.synthesize.copies import run_copies
from hipviewer.analyses.synthesize.insertion import InsertionRequest, run_insertion
from hipviewer.analyses.synthesize.request import SynthesisRequest
from hipviewer.analyses.synthesize.settings import AugmentationSettings, InsertionSettings
from hipviewer.analyses.synthesize.stored import AUGMENTATION, COPIES, INSERTION
from hipviewer.errors import HipviewerError
from hipviewer.files import free_folder
from hipviewer.gui import dialogs
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.pages.synthesize.tab import Part, SynthesisTab
from hipviewer.gui.widgets.controls import Label, button
from hipviewer.gui.widgets.figure_grid import FiguresTab
from hipviewer.gui.widgets.image.links import Contrast
from hipviewer.gui.widgets.panel import Section
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.progress import Progress
from hipviewer.study.result import Result

Work = Callable[[Progress], Result[Any]]
_DEMO_LESIONS = 48


class SynthesisExperimentTab(SynthesisTab):
    kind = introduction = ""
    _job: Job | None = None

    def work(self) -> Work:
        """Called only where there is a data set."""
        raise NotImplementedError

    def result(self) -> Result[Any] | None:
        request = self.state.request
        return self.page.study.current_result(self.kind, request.model, request.dataset)

    def build(self, grid: QGridLayout) -> None:
        self.answer, self.figures = Label(wrap=True), FiguresTab()
        grid.setContentsMargins(0, 10, 0, 0)
        self.answer.setContentsMargins(14, 0, 14, 0)
        grid.setVerticalSpacing(0)
        grid.addWidget(self.answer, 0, 0)
        grid.addWidget(self.figures, 1, 0)
        grid.setRowStretch(1, 1)

    @property
    def can_start(self) -> bool:
        return self.state.request.dataset is not None

    def start(self, work: Callable[[], Work] | None = None, done: Callable[[], object] | None = None) -> None:
        def keep(result: Result[Any]) -> None:
            if self.page.keep(result) and done:
                done()

        if self.state.request.dataset is None:
            return
        try:
            chosen = (work or self.work)()
        except HipviewerError as refusal:
            self.page.banner.error(refusal)
            return
        self._job = self.page.run(self.action, chosen, keep, ended=self.page.refresh, key=self.kind)
        self.page.refresh()

    def refresh(self) -> None:
        result, is_running = self.result(), self._job is not None and self._job.active
        self.page.mark_stale(None if is_running else result, ("Run again", self.start))
        if is_running:
            self.show_empty("Working…", self.introduction)
        elif self.state.request.dataset is None:
            self.ask_for_real_rois(self.introduction)
        elif result is None:
            self.show_empty("Nothing run yet", self.introduction, {self.action: self.start})
        else:
            self.show_content()
            self.answer.setText(result.headline)
            self.answer.setVisible(bool(result.headline))
            self.figures.show_figures("" if result.headline else result.title, result.figures)


class CopiesTab(SynthesisExperimentTab):
    title, kind, action = "Is it a copy?", COPIES, "Look for copies"
    introduction = "Samples should lie no nearer to the training ROIs than held-out real ROIs do."

    def work(self) -> Work:
        return partial(run_copies, replace(self.state.request, classes=()))


class AugmentationTab(SynthesisExperimentTab):
    title, kind, action = "Does it help?", AUGMENTATION, "Train with and without"
    parts = Part.SEED | Part.TRAINING_SETS
    introduction = (
        "Detectors are trained with and without synthetic ROIs, at several sizes of training set, and compared on "
        "real test ROIs. Each run fits its own generator, so this takes a minute or two."
    )

    def __init__(self, page: Page, contrast: Contrast, section: Section) -> None:
        super().__init__(page, contrast)
        self.form = SettingsForm(AugmentationSettings, section, without=["seed"])

    def result(self) -> Result[Any] | None:
        return self.page.study.current_result(self.kind, self.state.request.dataset)

    def work(self) -> Work:
        request = self.state.request
        assert request.dataset is not None
        positive = request.model.value.record.settings.positive
        settings = self.form.value(seed=request.settings.seed)
        return partial(
            run_augmentation,
            AugmentationRequest(dataset=request.dataset, settings=settings, positive=positive),
        )


class InsertionTab(SynthesisExperimentTab):
    title, kind, action = "Many images", INSERTION, "Put lesions in"
    parts = Part.SEED | Part.COLUMNS | Part.LESIONS
    introduction = (
        "Lesions of known size and contrast are put into real images, to plot how often the model detects them, "
        "or to make a test set for a reader study."
    )

    def __init__(self, page: Page, contrast: Contrast, section: Section) -> None:
        super().__init__(page, contrast)
        self.form = SettingsForm(InsertionSettings, section)
        tip = "Write the altered images and their table into a new folder."
        section.add("", button("Make a test set…", self._make_test_set), tip)

    def work(self, folder: Path | None = None) -> Work:
        return self._work_for(self.state.request, folder)

    def fill_demo(self, request: SynthesisRequest) -> None:
        self.form.set_value(InsertionSettings(count=_DEMO_LESIONS))
        if request.dataset is not None:
            self.page.run(self.action, self._work_for(request), self.page.keep, key=self.kind)

    def _work_for(self, shown: SynthesisRequest, folder: Path | None = None) -> Work:
        assert shown.dataset is not None
        request = InsertionRequest(
            model=shown.model,
            dataset=shown.dataset,
            settings=self.form.value(),
            drawing=shown.settings,
            folder=folder,
        )
        return partial(run_insertion, request)

    def _make_test_set(self) -> None:
        if self.state.request.dataset and (parent := dialogs.open_folder(self, "Make the test set in")):
            folder = free_folder(parent, "altered")
            remedy = "Open it", lambda: self.page.shell.open_paths([folder])
            announce = partial(self.page.banner.notice, f"Wrote the test set to {folder}", remedy)
            self.start(partial(self.work, folder), announce)
