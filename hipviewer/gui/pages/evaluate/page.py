"""Starts ROC analyses, and keeps the tab that is in sight up to date."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hipviewer.analyses.evaluate.case_table import case_table
from hipviewer.analyses.evaluate.evaluation import ROC, SCORES, Evaluation, ScoreChoice
from hipviewer.analyses.evaluate.roc import run_roc
from hipviewer.analyses.evaluate.simulated import write_simulated_examinations
from hipviewer.datasets.dataset import Dataset
from hipviewer.figures.plot import Table
from hipviewer.files import home
from hipviewer.gui import dialogs
from hipviewer.gui.ask_setting import show_refusal
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.case import CaseSelection
from hipviewer.gui.pages.evaluate.case_views import CasePane, WhyTab
from hipviewer.gui.pages.evaluate.columns_dialog import ColumnsDialog, UnclearTable, load_or_describe
from hipviewer.gui.pages.evaluate.compare_tab import CompareTab
from hipviewer.gui.pages.evaluate.curve_tab import CurveTab
from hipviewer.gui.pages.evaluate.detail_tabs import (
    CalibrationTab,
    ClassesTab,
    ErrorsTab,
    NoveltyTab,
    StatisticsTab,
    SubgroupsTab,
)
from hipviewer.gui.pages.evaluate.experiment_tabs import LearningCurveTab, ValidationTab
from hipviewer.gui.pages.evaluate.mammograms import reviewer
from hipviewer.gui.pages.evaluate.mammograms.accuracy_tab import AccuracyTab
from hipviewer.gui.pages.evaluate.mammograms.marks_tab import MarksTab
from hipviewer.gui.pages.evaluate.mammograms.masses_tab import MassesTab
from hipviewer.gui.pages.evaluate.readers.reading_tab import ReadingTab
from hipviewer.gui.pages.evaluate.readers.results_tab import ReaderResultsTab
from hipviewer.gui.pages.evaluate.shown import RocFollower
from hipviewer.gui.pages.evaluate.sources import SourcesSection
from hipviewer.gui.pages.evaluate.tab import AnalysisTab, RocTab, export_scores_button, keep_with_first
from hipviewer.gui.shell import Shell
from hipviewer.gui.widgets.controls import button
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.gui.widgets.tabs import Tabs, ViewGroup
from hipviewer.io.tables.read import TABLE_SUFFIXES
from hipviewer.progress import Progress
from hipviewer.stats.options import RocOptions, ScoreColumns
from hipviewer.stats.pairing import share_cases
from hipviewer.study.result import Result
from hipviewer.version import __version__


class EvaluatePage(Page):
    shortcuts = (
        ("X, L", "In a gallery: exclude or relabel the selected ROIs"),
        *reviewer.SHORTCUTS,
        ("1 to 9, Left, Right", "In a reader study: answer"),
        ("Backspace, Esc", "In a reader study: go back a case; pause"),
    )

    def __init__(self, shell: Shell, name: str) -> None:
        super().__init__(shell, name)
        self.follower = RocFollower(self, lambda: self.roc.isVisible())
        self.selected = selected = CaseSelection(self.follower)
        self._last_source: str | None = None
        self._led_for: str | None = None
        self._job: Job | None = None

        self.sources = self.panel.add(SourcesSection(self.study, self.ask_load_scores))
        self.pane = self.panel.add(CasePane(selected), stretches=True)
        self.expert = self.panel.expert()
        self.options = SettingsForm(RocOptions, self.expert)
        self.action = self.panel.add_action(button("Evaluate", self.evaluate, icon="play", primary=True))

        self.roc, self.novelty, self.why = CurveTab(selected), NoveltyTab(selected), WhyTab(selected)
        self.statistics, self.calibration = StatisticsTab(selected), CalibrationTab(selected)
        self.subgroups, self.errors = SubgroupsTab(selected), ErrorsTab(selected)
        self.validation, self.scan = ValidationTab(self, self.evaluate_sources), MarksTab(self)
        self.accuracy, self.masses = AccuracyTab(self), MassesTab(self)
        self.reader_results = ReaderResultsTab(self)
        self.reading = ReadingTab(self, self.reader_results.analyse)
        self.classes, self.learning = ClassesTab(selected), LearningCurveTab(self)
        self.compare = CompareTab(self, self.ask_load_scores)
        groups = [
            ViewGroup("ROC", self.roc, self.statistics, self.calibration, self.subgroups, self.classes),
            ViewGroup("Cases", self.errors, self.novelty, self.why),
            ViewGroup("Compare", self.compare),
            ViewGroup("Experiments", self.validation, self.learning),
            ViewGroup("Mammograms", self.scan, self.accuracy, self.masses),
            ViewGroup("Readers", self.reading, self.reader_results),
        ]
        self._roc_group = groups[0]
        self.exports = [export_scores_button(self, self._scores_work) for _ in groups[:2]]
        for group, export in zip(groups, self.exports, strict=False):
            group.set_corner(export)
        self.tabs = Tabs()
        for group in groups:
            self.tabs.addTab(group, group.title)
        self.analyses = [view for view in self.tabs.views if isinstance(view, AnalysisTab)]
        self.set_content(self.tabs)

        for tabs in (self.tabs, *groups):
            tabs.currentChanged.connect(self.refresh)
        self.reader_results.wanted.connect(partial(self.tabs.show_view, self.reader_results))
        self.sources.changed.connect(self.evaluate)
        self.options.changed.connect(lambda: self.follower.choose(**vars(self.options.value())))
        self.follower.changed.connect(self.refresh)
        selected.changed.connect(self._show_case)
        selected.why_wanted.connect(lambda: self.tabs.show_view(self.why))

    @property
    def tab(self) -> Any:
        return self.tabs.current_view

    def refresh(self) -> None:
        self._lead_to_mammograms()
        self._follow_result()
        has_results = any(result.page == self.name for result in self.study.results.values())
        if not (self.study.of_kind("dataset") or self.study.model or has_results):
            self.show_empty(*self._what_is_needed())
            return
        self.show_content()
        shown = self.follower.shown
        if shown is not None or not self.follower.result_id:
            has_classes = shown is not None and len(shown.evaluation.scored.class_scores) > 2
            self._roc_group.setTabVisible(self._roc_group.indexOf(self.classes), has_classes)
        for export in self.exports:
            export.setEnabled(shown is not None)
        tab = self.tab
        studying = not isinstance(tab, AnalysisTab)
        for widget in (self.sources, self.expert, self.action):
            widget.setVisible(studying)
        self.pane.setVisible(isinstance(tab, RocTab))
        for other in self.analyses:
            other.settings.setVisible(tab is other)
            other.action.setVisible(tab is other)
        self.action.setEnabled(self.sources.request() is not None and not self._is_busy)
        if studying:
            self._warn_if_outdated()
        self.selected.follow_study()
        if not isinstance(tab, RocTab):
            tab.refresh()
        elif shown is None:
            tab.show_empty(*self._what_is_needed())
        else:
            tab.refresh(shown)
        self.pane.refresh(novelty=tab is self.novelty)

    def show_selection(self) -> None:
        self.selected.follow_study()

    def show_result(self, result: Result[Any]) -> None:
        if result.kind == ROC:
            self._show_choices(result.details)
            self.tabs.show_view(self.tab if isinstance(self.tab, RocTab) else self.roc)
        else:
            tab = next((tab for tab in self.analyses if result.kind in tab.kinds), self.scan)
            tab.show_settings(result)
            self.tabs.show_view(tab)
        self.refresh_soon()

    def run_default(self) -> None:
        """Evaluate the current model on what it has not seen."""
        if self._is_for_scanning:
            self.tabs.show_view(self.scan)
            self.scan.scan_current()
            return
        self.evaluate_sources(*([self.study.model.id] if self.study.model else []))

    def fill_demo(self) -> None:
        def examine(mammograms: Dataset) -> None:
            self.scan.scan_new(mammograms)
            self.masses.start()

        self.run_default()
        folder = home() / "demo" / __version__ / "simulated-mammograms"
        self.run("Simulating mammograms", lambda _: write_simulated_examinations(folder), examine)
        for tab in self.analyses:
            tab.fill_demo()

    def open_paths(self, paths: Sequence[Path]) -> None:
        """What no tab takes is a table of scores."""

        def find_tabs(_: Progress) -> list[AnalysisTab | None]:
            return [next((tab for tab in self.analyses if tab.takes(path)), None) for path in paths]

        def hand_over(tabs: list[AnalysisTab | None]) -> None:
            for path, tab in zip(paths, tabs, strict=True):
                if tab is None:
                    self._load(path, ScoreColumns())
                else:
                    tab.open_table(path)

        if paths:
            self.run("Reading", find_tabs, hand_over, kernels="")

    def ask_new_reader_study(self, conditions: str) -> None:
        self.tabs.show_view(self.reading)
        self.reading.ask_new(conditions)

    def ask_load_scores(self) -> None:
        filters = f"Tables ({' '.join(f'*{suffix}' for suffix in TABLE_SUFFIXES)});;All files (*)"
        self.open_paths(dialogs.open_files(self, "Load scores", filters))

    def evaluate_sources(self, *sources: str, like: ScoreChoice | None = None) -> None:
        """`like` gives the ROIs and the positive class."""
        self.sources.show_choice(replace(like or ScoreChoice(), sources=sources))
        self.evaluate()
        self.tabs.show_view(self.roc)

    def evaluate(self) -> None:
        """Show the analysis that the panel asks for. One that is already in the study is not made again."""
        self.sources.refresh()
        if self._job is not None:
            self._job.cancel()
        if (request := self.sources.request()) is None:
            return
        self._last_source, shown = request.sources[0].id, self.follower.shown
        unit = self.sources.unit.value()
        for result in reversed(self.study.results_of(ROC)):
            made = result.details.choice, result.inputs, result.details.settings.unit
            if made == (request.choice, request.inputs, unit):
                self.study.reopen_result(result.id)
                return
        settings = replace(self.follower.settings, unit=unit)
        if (
            shown is None
            or shown.evaluation.choice.sources[0] != self._last_source
            or shown.evaluation.settings.unit != unit
        ):
            settings = replace(settings, threshold=None)  # another's scores are on another scale
        request = replace(
            request, settings=settings, earlier=list(self.study.results.values()), novelty=False
        )
        model = next(iter(request.models), None)
        failed = partial(show_refusal, self, retry=self.evaluate, dataset=request.dataset, model=model)
        self._job = self.run(
            "Evaluating", partial(run_roc, request), self._keep, failed=failed, ended=self.refresh_soon
        )
        self.refresh_soon()

    @property
    def _is_busy(self) -> bool:
        return self._job is not None and self._job.active

    @property
    def _is_for_scanning(self) -> bool:
        model, dataset = self.study.model, self.study.dataset
        return bool(model and dataset and model.value.whole_image is not None and dataset.value.has_findings)

    def _lead_to_mammograms(self) -> None:
        """Once for each model of whole mammograms, so that the other tabs can still be chosen."""
        model = self.study.model
        if model and model.id != self._led_for and self._is_for_scanning:
            self._led_for = model.id
            if self.tab is self.roc and not self._is_busy and self.study.current_result(ROC, model) is None:
                self.tabs.show_view(self.scan)

    def _keep(self, result: Result[Evaluation]) -> None:
        keep_with_first(self, result)
        evaluation = result.details
        has_novelty = evaluation.awaits_novelty or "novelty" in evaluation.cases.measures
        if evaluation.scored.missing_class and has_novelty and self.tab is self.roc:
            self.tabs.show_view(self.novelty)
            self.banner.notice(f"There is novelty, but no ROC curve. {evaluation.cases.missing_class}")

    def _follow_result(self) -> None:
        """Put the current result's choices in the panel, and evaluate a model that has just become current."""
        before, model, dataset = self.follower.result_id, self.study.model, self.study.dataset
        self.follower.follow_study()
        self.follower.add_novelty()
        if self.follower.result_id not in (before, None) and not self._is_busy:
            self._show_choices(self.study.results[self.follower.result_id or ""].details)
        self.sources.refresh()
        if model is None or dataset is None or self._is_busy or isinstance(self.tab, AnalysisTab):
            return
        # Unasked, only data that is known to suit the model is scored.
        shown = self.follower.shown
        suitable = model.split.dataset if model.split else None, shown.dataset if shown else None
        if self.sources.main.value() == model.id != self._last_source and dataset.id in suitable:
            self.evaluate()

    def _show_choices(self, evaluation: Evaluation) -> None:
        self.sources.show_choice(evaluation.choice)
        self.sources.unit.set_value(evaluation.settings.unit)
        self.options.set_value(evaluation.settings)
        self._last_source = self.sources.main.value()

    def _warn_if_outdated(self) -> None:
        result, request = self.study.current_result(ROC), self.sources.request()
        self.mark_stale(result, ("Evaluate again", self.evaluate))
        if self._is_busy or self.stale_banner.text or request is None or result is None:
            return
        made = result.details.choice
        if made != request.choice and set(made.sources) <= self.sources.available().keys():
            text = "These figures are of other scores or ROIs than those now chosen."
            self.stale_banner.notice(text, ("Evaluate these", self.evaluate))

    def _what_is_needed(self) -> tuple[str, str, dict[str, Callable[[], object]]]:
        """What a tab says while there is no ROC analysis to show."""
        load, request = {"Load scores…": self.ask_load_scores}, self.sources.request()
        if self._is_busy or self.follower.result_id:
            return "Evaluating…", "The scores are being worked out and analysed.", {}
        if self.study.dataset is None and (request is None or request.models):
            text = "Open labelled ROIs and train a model, or load a table of scores from any tool."
            return "Nothing to evaluate yet", text, {"Open folder…": self.shell.ask_open_folder, **load}
        if request is None:
            text = "Train or open a model to score these ROIs, or load another tool's scores."
            return "No model yet", text, {**self.ways_to_a_model(), **load}
        return (
            "Ready to evaluate",
            "Patients that a model was trained on are left out.",
            {"Evaluate": self.evaluate},
        )

    def _load(self, path: Path, columns: ScoreColumns) -> None:
        def done(loaded: Result[Evaluation] | UnclearTable) -> None:
            if isinstance(loaded, Result):
                self._add_table(loaded)
            elif dialogs.show(dialog := ColumnsDialog(self, loaded)):
                self._load(path, dialog.columns())

        self.run(f"Reading {path.name}", lambda _: load_or_describe(path, columns), done)

    def _add_table(self, table: Result[Evaluation]) -> None:
        """Scores of the cases on show are compared with them. Any others are studied by themselves."""
        for older in self.study.results_of(SCORES):
            if list(older.files) == list(table.files):
                self.study.remove_result(older.id)
        self.study.add_result(table)
        if self.tab is self.compare:
            return
        shown, available = self.follower.shown, self.sources.available()
        if (
            shown
            and shown.evaluation.choice.sources[0] in available
            and share_cases(shown.cases, table.details.cases)
        ):
            choice = shown.evaluation.choice
            self.evaluate_sources(*choice.sources, table.id, like=choice)
        else:
            self.evaluate_sources(table.id)

    def _scores_work(self) -> Callable[[], Table]:
        shown = self.follower.shown
        assert shown is not None
        item = self.study.items.get(shown.dataset or "")
        return partial(case_table, shown.evaluation, item.value if item else None)

    def _show_case(self) -> None:
        self.pane.refresh(novelty=self.tab is self.novelty)
        if self.tab is self.why:
            self.why.refresh()
        elif isinstance(self.tab, RocTab) and not self.tab.is_empty:
            self.tab.show_selection()
