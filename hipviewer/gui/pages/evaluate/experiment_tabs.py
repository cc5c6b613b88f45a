"""Experiments that train many models: cross-validation, and the learning curve."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.evaluate.case_table import case_table
from hipviewer.analyses.evaluate.class_choice import label_counts_by
from hipviewer.analyses.evaluate.cross_validation import FoldDone
from hipviewer.analyses.evaluate.evaluation import LEARNING_CURVE, VALIDATION
from hipviewer.analyses.evaluate.experiments.learning_curve import LearningCurveRequest, run_learning_curve
from hipviewer.analyses.evaluate.settings import LearningCurveSettings, ValidationSettings
from hipviewer.analyses.evaluate.validation import ValidationRequest, run_validation
from hipviewer.datasets.classes import class_columns
from hipviewer.datasets.dataset import Dataset
from hipviewer.errors import HipviewerError
from hipviewer.figures.plot import Table
from hipviewer.figures.roc import roc_plot
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.class_chooser import ClassChooser
from hipviewer.gui.pages.evaluate.tab import AnalysisTab, export_scores_button, say, show_figure
from hipviewer.gui.widgets.controls import Choice, ItemChoice, Label, arrange_grid, button, column, row
from hipviewer.gui.widgets.panel import Section
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.gui.widgets.table import TableView
from hipviewer.model.settings import TrainSettings
from hipviewer.stats.classes import guess_positive
from hipviewer.study.result import Result
from hipviewer.study.state import Item

_SAMPLED_ROIS = 2000


class ExperimentTab(AnalysisTab):
    """A plot beside a table. `design` holds the experiment's own settings, and `training` those of its models."""

    invitation: tuple[str, str]

    def __init__(self, page: Page, verb: str) -> None:
        super().__init__(page, self.title, verb)
        self.result: Result[Any] | None = None
        self._offered: object = None
        self.settings.add("Data set", ItemChoice(self.study, "dataset"))

    def add_forms(self, design: type[ValidationSettings | LearningCurveSettings]) -> None:
        self.design: SettingsForm[Any] = SettingsForm(design, self.settings, without=("merge", "drop"))
        self.classes = self.settings.add("Classes", ClassChooser(), ClassChooser.tip)
        self._expert = expert = self.settings.add("", Section("Expert settings", folded=True))
        without = "labels_per_level", "search", "iterations"
        self.training = SettingsForm(TrainSettings, expert, without=without)
        self.design.changed.connect(self.offer_choices)
        self.classes.changed.connect(lambda: self.training.offer("positive", self.classes.names))

    @property
    def datasets(self) -> list[Item[Dataset]]:
        """Those whose labels the run uses."""
        return [self.study.dataset] if self.study.dataset else []

    def build(self, grid: QGridLayout) -> None:
        self.plot, self.table = PlotView(), TableView(fit_rows=11)
        self.warning, self.text = Label(role="warning", wrap=True), Label(role="muted", wrap=True)
        self.buttons = row(*self.make_buttons(), export_scores_button(self.page, self.scores_work), None)
        beside = column(self.table, self.warning, self.text, self.buttons, None, spacing=14)
        arrange_grid(grid, [self.plot, beside], heights=[1])

    def make_buttons(self) -> list[Any]:
        return []

    def scores_work(self) -> Callable[[], Table]:
        """What lists the cases of the result on show, on any thread."""
        raise NotImplementedError

    def begin(self, item: Item[Dataset], design: Any, training: TrainSettings) -> None:
        raise NotImplementedError

    def show_interim(self) -> None:
        self.show_empty("Training…", "The status bar shows how long it will take.")

    def show_finding(self, result: Result[Any]) -> None:
        """Fill `warning` and `text`."""

    def refresh(self) -> None:
        self.offer_choices()
        dataset = self.study.dataset
        result = None if self.is_running else self.study.current_result(self.kinds[0], dataset)
        if result is not None and (self.result is None or result.id != self.result.id):
            self.show_settings(result)
        self.result = result
        self.page.mark_stale(result, ("Run again", self.start))
        self.action.setEnabled(dataset is not None and not self.is_running)
        if self.is_running:
            self.show_interim()
        elif result is None:
            ways = (
                {self.action.text(): self.start}
                if dataset
                else {"Open folder…": self.page.shell.ask_open_folder}
            )
            self.show_empty(*self.invitation, ways)
        else:
            self.show_content()
            show_figure(self.plot, result.figures[0])
            show_figure(self.table, result.figures[1])
            self.show_finding(result)
            self.buttons.show()

    def start(self) -> None:
        if (item := self.study.dataset) is None:
            return
        self.offer_choices()
        try:
            design = self.design.value(**self.classes.value())
        except HipviewerError as refusal:
            self.page.banner.error(refusal)
            return
        self.begin(item, design, self.training.value())

    def show_choices(
        self, design: ValidationSettings | LearningCurveSettings, training: TrainSettings
    ) -> None:
        self.offer_choices()
        self.design.set_value(design)
        self.offer_choices()  # the classes follow the column
        self.classes.set_value(design)
        self.training.offer("positive", self.classes.names)
        self.training.set_value(training)

    def offer_choices(self) -> None:
        items, label = self.datasets, self.design.fields["label"]
        if not items or self._offered == (items, label.value()):
            return
        rois = items[0].value.rois
        sample = items[0].value.subset(range(0, len(rois), len(rois) // _SAMPLED_ROIS + 1))
        if "split" in self.design.fields:
            self.design.offer("split", sorted({roi.split for roi in rois} - {""}))
        self.design.offer("label", class_columns(sample))
        self.classes.offer(label_counts_by([item.value for item in items], label.value()))
        self.training.offer("positive", self.classes.names)
        if len(self.classes.names) > 1 and guess_positive(self.classes.names) is None:
            self._expert.fold.setChecked(True)  # the positive class will have to be chosen
        self._offered = items, label.value()


class ValidationTab(ExperimentTab):
    title = "Cross-validation"
    kinds = (VALIDATION,)
    invitation = (
        "Cross-validate by patient",
        "A model is trained for each fold of patients, so that every ROI gets a test score.",
    )

    def __init__(self, page: Page, evaluate: Callable[[str], None]) -> None:
        """`evaluate` shows the scores of the result of that id in the other tabs."""
        super().__init__(page, "Cross-validate")
        self._evaluate = evaluate
        self.add_forms(ValidationSettings)

    def make_buttons(self) -> list[Any]:
        tip = "Show the held-out scores under ROC and Cases: statistics, calibration, subgroups and errors."
        return [button("Study these scores", lambda: self.result and self._evaluate(self.result.id), tip=tip)]

    def scores_work(self) -> Callable[[], Table]:
        assert self.result is not None and self.study.dataset is not None
        return partial(case_table, self.result.details, self.study.dataset.value)

    def begin(self, item: Item[Dataset], design: ValidationSettings, training: TrainSettings) -> None:
        request = ValidationRequest(dataset=item, settings=design, training=training, earlier=self.earlier)
        self.run("Cross-validating", partial(run_validation, request), item)

    def show_interim(self) -> None:
        curves = {
            f"Fold {done.fold}": done.roc for done in self.interim if isinstance(done, FoldDone) and done.roc
        }
        if not curves:
            super().show_interim()
            return
        self.show_content()
        show_figure(self.plot, roc_plot(curves, "The folds so far"))
        for widget in (self.table, self.warning, self.text, self.buttons):
            widget.hide()
        self.table.set_table(None)

    def show_finding(self, result: Result[Any]) -> None:
        cases = result.details.cases
        say(self.warning, *cases.standing.warnings)
        say(self.text, result.headline, *cases.notes)

    def show_settings(self, result: Result[Any]) -> None:
        self.show_choices(result.details.division, result.details.training)


class LearningCurveTab(ExperimentTab):
    title = "Learning curve"
    kinds = (LEARNING_CURVE,)
    invitation = (
        "See what more patients would gain",
        "Models are trained on ever more patients, drawn several times, and all are tested on the same others.",
    )

    def __init__(self, page: Page) -> None:
        super().__init__(page, "Draw the curve")
        tip = "The data set's own is its split 'test', or else a quarter of its patients."
        self.test = self.settings.add("Test set", Choice(), tip)
        self.test.activated.connect(self.offer_choices)
        self.add_forms(LearningCurveSettings)

    @property
    def datasets(self) -> list[Item[Dataset]]:
        test = self.study.items.get(self.test.value())
        return [*super().datasets, test] if test and super().datasets else super().datasets

    def offer_choices(self) -> None:
        others = [item for item in self.study.of_kind("dataset") if item is not self.study.dataset]
        self.test.set_options({"Its own": None} | {item.name: item.id for item in others})
        super().offer_choices()

    def scores_work(self) -> Callable[[], Table]:
        assert self.result is not None
        curve = self.result.details
        test = self.study.items.get(curve.test or curve.dataset)
        return partial(curve.case_table, test.value if test else None)

    def begin(self, item: Item[Dataset], design: LearningCurveSettings, training: TrainSettings) -> None:
        test = self.study.items.get(self.test.value())
        request = LearningCurveRequest(
            dataset=item, test=test, settings=design, training=training, earlier=self.earlier
        )
        self.run("Drawing a learning curve", partial(run_learning_curve, request), *self.datasets)

    def show_finding(self, result: Result[Any]) -> None:
        cases = result.details.draws.cases
        say(self.warning, *cases.standing.warnings)
        say(self.text, result.headline, *cases.notes)

    def show_settings(self, result: Result[Any]) -> None:
        self.offer_choices()
        self.test.set_value(result.details.test)
        self.show_choices(result.details.settings, result.details.training)

    def fill_demo(self) -> None:
        self.design.set_value(LearningCurveSettings(sizes=4, draws=3))
        self.start()
