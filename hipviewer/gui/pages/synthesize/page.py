"""The Synthesize page: what a model has learned, seen in its samples."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hipviewer.analyses.synthesize.copies import run_copies
from hipviewer.analyses.synthesize.examples import mass_put_in, masses_to_order
from hipviewer.analyses.synthesize.files import Exported, export_samples, export_sheet
from hipviewer.analyses.synthesize.hidden_states import run_hidden_states
from hipviewer.analyses.synthesize.request import SynthesisRequest
from hipviewer.analyses.synthesize.sheets import gallery_window
from hipviewer.analyses.synthesize.stored import GALLERY, READING, REALISM
from hipviewer.gui import dialogs
from hipviewer.gui.page import Page
from hipviewer.gui.pages.synthesize.alteration import AlterationTab
from hipviewer.gui.pages.synthesize.experiments import AugmentationTab, CopiesTab, InsertionTab
from hipviewer.gui.pages.synthesize.form import USUAL_COUNT, SynthesizeForm, settings_of
from hipviewer.gui.pages.synthesize.gallery import GalleryTab
from hipviewer.gui.pages.synthesize.growth import GrowthTab
from hipviewer.gui.pages.synthesize.hidden_states import HiddenStatesTab
from hipviewer.gui.pages.synthesize.realism import RealismTab
from hipviewer.gui.pages.synthesize.redraw import RedrawTab
from hipviewer.gui.pages.synthesize.tab import Part, SynthesisState, SynthesisTab
from hipviewer.gui.shell import Shell
from hipviewer.gui.unfinished import show_unfinished
from hipviewer.gui.widgets.controls import button
from hipviewer.gui.widgets.figure_grid import FiguresTab
from hipviewer.gui.widgets.image.links import Contrast
from hipviewer.gui.widgets.tabs import Tabs, ViewGroup
from hipviewer.progress import Progress
from hipviewer.spelling import counted
from hipviewer.study.result import Result


class SynthesizePage(Page):
    shortcuts = (
        ("Double click, Enter", "Open a sample, or alter a real ROI"),
        ("Wheel, Up, Down", "In Growth: a coarser or finer level"),
        ("X, L", "In the gallery: exclude or relabel the selected real ROIs"),
    )

    def __init__(self, shell: Shell, name: str) -> None:
        super().__init__(shell, name)
        self._loaded: SynthesisState | None = None
        self._reopened = ""
        self.contrast = Contrast()
        self.contrast.setParent(self)
        self.form, self.tabs, self.kept = SynthesizeForm(self, self.contrast), Tabs(), FiguresTab()
        self.gallery, self.growth = GalleryTab(self, self.contrast), GrowthTab(self, self.contrast)
        self.redraw, self.states = RedrawTab(self, self.contrast), HiddenStatesTab(self, self.contrast)
        self.alteration, self.realism = AlterationTab(self, self.contrast), RealismTab(self, self.contrast)
        self.insertion = InsertionTab(self, self.contrast, self.form.lesions)
        self.copies = CopiesTab(self, self.contrast)
        self.augmentation = AugmentationTab(self, self.contrast, self.form.training_sets)
        groups = (
            ViewGroup("Put in, take out", self.alteration, self.insertion),
            ViewGroup("Checks", self.realism, self.copies, self.augmentation),
            ViewGroup("Inside the model", self.growth, self.states, self.redraw),
        )
        experiments = self.insertion, self.copies, self.augmentation
        self._own_tabs = {REALISM: self.realism} | {tab.kind: tab for tab in experiments}
        for tab in (self.gallery, *groups):
            self.tabs.addTab(tab, tab.title)
        self.tabs.addTab(self.kept, "Kept result")
        self.set_content(self.tabs)

        self._output = output = self.panel.section("Output")
        tip = "Every class's first samples in one PNG."
        output.add("", button("Export contact sheet…", self._export_sheet), tip)
        tip = "Set up a blinded reader study: can readers tell these samples from real ROIs?"
        output.add("", button("Test with readers…", self._test_with_readers), tip)
        tip = "Keep what this tab shows in the study, and so in its report."
        self.report_button = self.panel.add_action(button("Add to the report", self._add_to_report, tip=tip))
        self.main_button = self.panel.add_action(button(self.gallery.action, self._start_shown, primary=True))
        self.form.show_parts(self.gallery.parts)

        result = self.study.current_result(REALISM) or self.study.current_result(GALLERY)
        self._awaited = result and settings_of(result)
        """Settings to show once the form has the model's controls."""
        self.form.changed.connect(self._show_tab)
        self.form.auto_contrast.toggled.connect(self.gallery.set_auto_contrast)
        for tabs in (self.tabs, *groups):
            tabs.currentChanged.connect(self._turn_tab)
        self.alteration.actions_changed.connect(self._show_actions)
        self.gallery.export_asked.connect(self._ask_to_export)
        self.gallery.sample_picked.connect(self.growth.choose_sample)
        self.gallery.sample_opened.connect(lambda: self.tabs.show_view(self.growth))
        self.gallery.roi_opened.connect(lambda: self.tabs.show_view(self.alteration))

    def refresh(self) -> None:
        model, dataset, earlier = self.study.model, self.study.dataset, self._loaded
        if model is None or show_unfinished(self):
            self._loaded = None
            self.unload("state")
            self.mark_stale(None)
            if model is None:
                self.show_empty(
                    "No model yet", "Synthetic ROIs are drawn from a trained model.", self.ways_to_a_model()
                )
            return
        request = SynthesisRequest(model=model, dataset=dataset)
        window = earlier.request.window if earlier and earlier.request.model.value is model.value else None

        def work(progress: Progress) -> SynthesisState:
            with_window = replace(request, window=window or gallery_window(model.value))
            return SynthesisState(with_window, request.real_rois() if dataset else None)

        def show(state: SynthesisState) -> None:
            self._loaded = state
            if window is None and state.request.window:
                self.contrast.set_default(state.request.window)
                self.form.show_model(model.value)
            if self._awaited:
                self.form.set_value(self._awaited)
                self._awaited = None
            self._show_tab()

        if self.load("state", request, work, show):
            self._loaded = None
            if window is None:  # another model's samples must not stay in sight
                self.show_empty("Drawing samples…", "", panel=True)
        self._show_tab()

    def show_selection(self) -> None:
        self._show_tab()

    def show_result(self, result: Result[Any]) -> None:
        self._reopened = result.id
        if result.kind != READING and result.settings:
            self.form.set_value(settings_of(result))
            self._awaited = None if self._loaded else settings_of(result)
        self.tabs.setTabVisible(self.tabs.indexOf(self.kept), True)
        self.tabs.show_view(self._own_tabs.get(result.kind, self.kept))
        self._show_tab()

    def run_default(self) -> None:
        if request := self._request():
            self.realism.measure(request)

    def fill_demo(self) -> None:
        if request := self._request():
            for analysis in (masses_to_order, mass_put_in, run_hidden_states, run_copies):
                self.run("Adding to the report", partial(analysis, request), self.keep)
            self.insertion.fill_demo(request)
            self.realism.measure(request)

    def _request(self) -> SynthesisRequest | None:
        """Of the current model and data set, for all classes."""
        model = self.study.model
        if model is None or not model.value.finished:
            return None
        window = self.contrast.window if self._loaded else None
        return SynthesisRequest(
            model=model, dataset=self.study.dataset, settings=self.form.value(), window=window
        )

    def _show_tab(self) -> None:
        if self._loaded is None:
            return
        self.show_content()
        tab, loaded, kept = self.tabs.current_view, self._loaded, self.study.results.get(self._reopened)
        has_kept = (
            kept is not None and kept.kind not in self._own_tabs and loaded.request.model.id in kept.inputs
        )
        self.mark_stale(loaded.request.model, ("Train again", lambda: self.shell.go("train")))
        if isinstance(tab, SynthesisTab):
            request = replace(loaded.request, settings=self.form.value(), classes=self.form.class_names())
            tab.show_state(SynthesisState(request, loaded.real, self.form.count.value()))
        elif kept and has_kept:
            self.kept.show_figures(kept.title, kept.figures)
            self.mark_stale(kept)
        parts = tab.parts if isinstance(tab, SynthesisTab) else Part.NONE
        self.form.show_parts(parts)
        self._output.setVisible(Part.OUTPUT in parts)
        self._show_actions()
        self.tabs.setTabVisible(self.tabs.indexOf(self.kept), has_kept)

    def _turn_tab(self) -> None:
        self.banner.clear_error()
        self._show_tab()

    def _show_actions(self) -> None:
        tab = self.tabs.current_view
        if not isinstance(tab, SynthesisTab):
            self.report_button.hide()
            self.main_button.hide()
            return
        self.report_button.setVisible(tab.analysis is not None or tab is self.alteration)
        self.report_button.setEnabled(tab.report_work() is not None)
        self.main_button.setText(tab.action)
        self.main_button.setVisible(bool(tab.action))
        self.main_button.setEnabled(tab.can_start)

    def _start_shown(self) -> None:
        if self._loaded and isinstance(tab := self.tabs.current_view, SynthesisTab):
            tab.start()

    def _test_with_readers(self) -> None:
        self.shell.go("evaluate", lambda page: page.ask_new_reader_study("synthetic"))

    def _add_to_report(self) -> None:
        def keep(result: Result[Any]) -> None:
            if self.keep(result):
                self.shell.tell("Added to the study and its report.")

        tab = self.tabs.current_view
        if self._loaded and isinstance(tab, SynthesisTab) and (work := tab.report_work()):
            self.run("Adding to the report", work, keep)

    def _ask_to_export(self) -> None:
        if (request := self._request()) and (
            folder := dialogs.open_folder(self, "Export synthetic ROIs into")
        ):
            self._export(request, folder, overwrite=False)

    def _export(self, request: SynthesisRequest, folder: Path, *, overwrite: bool) -> None:
        def done(exported: Exported) -> None:
            self.shell.tell(exported.text(folder))

        work = partial(
            export_samples, request, folder, self.form.count.value() or USUAL_COUNT, overwrite=overwrite
        )
        failed = self.offer_to_replace(lambda: self._export(request, folder, overwrite=True))
        self.run("Exporting synthetic ROIs", work, done, failed=failed)

    def _export_sheet(self) -> None:
        def done(count: int) -> None:
            self.shell.tell(f"Wrote a contact sheet of {counted(count, 'sample')} per class to {path}")

        path = dialogs.save_file(self, "Export a contact sheet", "synthetic-sheet", "PNG picture (*.png)")
        if path and (request := self._request()):
            work = partial(export_sheet, request, path, self.form.count.value() or USUAL_COUNT)
            self.run("Exporting the contact sheet", work, done)
