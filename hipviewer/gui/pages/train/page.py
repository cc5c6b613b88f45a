"""The Train page: choose a split and settings, watch EM converge, and go on to test the model."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QVBoxLayout, QWidget

from hipviewer.analyses.train.split import SplitPreview, preview_split, table_splits
from hipviewer.analyses.train.stored import KIND
from hipviewer.analyses.train.training import (
    Finishing,
    Training,
    TrainingRequest,
    run_finishing,
    run_training,
)
from hipviewer.datasets.classes import class_columns
from hipviewer.datasets.dataset import Dataset
from hipviewer.errors import HipviewerError
from hipviewer.gui.ask_setting import show_refusal
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.page_list import PAGES
from hipviewer.gui.pages.train.form import TrainForm
from hipviewer.gui.pages.train.monitor import LiveCurves, Monitor
from hipviewer.gui.shell import Shell
from hipviewer.gui.unfinished import finishing_job, finishing_key
from hipviewer.gui.widgets.controls import ElidedLabel, Label, button, row
from hipviewer.gui.widgets.messages import EmptyState
from hipviewer.gui.widgets.table import TableView
from hipviewer.model.model import Model
from hipviewer.model.warm_up import warm_up_detector
from hipviewer.model.whole.choice import finding_labels
from hipviewer.progress import Progress
from hipviewer.spelling import counted, some_of
from hipviewer.study.result import Result
from hipviewer.study.state import Item

_REDRAW_MS = 150


class TrainPage(Page):
    def __init__(self, shell: Shell, name: str) -> None:
        super().__init__(shell, name)
        self.form = TrainForm(self.panel, self.study)
        self.form.split_changed.connect(self._plan)
        self.train_button = button("Train", self.run_default, icon="play", primary=True)
        self.cancel_button = button("Cancel training", self._cancel, icon="stop")
        self.finish_button = button("Finish training", self.finish_model, tip="Fit the model's other parts.")
        self.save_button = button("Save model…", self._save, tip="Write the finished model as a .hip file.")
        files = row(button("Open model…", shell.ask_open_model), self.save_button)
        for action in (files, self.finish_button, self.cancel_button, self.train_button):
            self.panel.add_action(action)

        self.heading, self.badge, self.stage = (
            ElidedLabel(role="title"),
            Label("", "badge"),
            Label(role="muted"),
        )
        self.evaluate_button = button("", self._evaluate, icon=PAGES["evaluate"].icon)
        self.monitor, self.ready = Monitor(), EmptyState(PAGES[name].icon)
        self.split_view = TableView(fit_rows=4)
        self._middle = QStackedWidget()
        self._middle.addWidget(self.ready)
        self._middle.addWidget(self.monitor)
        header = QHBoxLayout()
        header.addWidget(self.heading, 1)
        for widget in (self.stage, self.badge, self.evaluate_button):
            header.addWidget(widget)
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(14, 10, 14, 10)
        layout.setSpacing(10)
        layout.addLayout(header)
        layout.addWidget(self._middle, 1)
        layout.addWidget(self.split_view)
        self.set_content(content)
        self._redraw = QTimer(self, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self._show_progress)

        self._dataset: Item[Dataset] | None = None
        self._offered_for = ""
        self._shown: Item[Model] | None = None
        self._plan_outcome: SplitPreview | BaseException | None = None
        """None while the split is being planned."""
        self._train_when_planned = False
        self._training: Job | None = None
        self._live: dict[Job, LiveCurves] = {}

    def refresh(self) -> None:
        if self.study.dataset is not self._dataset:
            self._dataset = self.study.dataset
            self._find_choices()
        if self._dataset is not None:
            self.load("kernels", None, self._load_kernels, lambda _: None)
        self._show_state()

    def show_result(self, result: Result[Any]) -> None:
        if self.study.model is not None:
            self.form.show_training_of(self.study.model.value)
            self._plan()

    def run_default(self) -> None:
        dataset, preview = self._dataset, self._plan_outcome
        if self._training is not None or dataset is None:
            return
        self._train_when_planned = preview is None
        if preview is None:
            return
        try:
            if isinstance(preview, BaseException):
                raise HipviewerError(preview)
            if len(self._classes_of(preview)) > 1 and self.form.positive.value() is None:
                self.form.positive.setFocus()
                raise HipviewerError(
                    "The classes' names do not say which is positive. Choose the “Positive class”."
                )
            request = replace(
                self._request(dataset), settings=self.form.chosen_settings(), detector_only=True
            )
        except HipviewerError as refusal:
            self.banner.error(refusal)
            return
        detector_first = (
            request.settings.preset == "default" and len(preview.classes) > 1 and not request.whole_images
        )
        live = LiveCurves(
            preview.classes,
            self.form.positive.value(),
            simulated=dataset.simulated,
            whole_images=request.whole_images,
        )

        def work(progress: Progress) -> Training:
            self.shell.compiler.wait_for("detector" if detector_first else "model", progress)
            return run_training(request, progress)

        def refused(refusal: BaseException) -> None:
            show_refusal(self, refusal, self.run_default, dataset)

        self.banner.clear()
        self.heading.setText(f"Training on {dataset.name}…")
        self._training = self.run(
            "Training", work, self._trained, interim=live.add, failed=refused, ended=self._ended
        )
        self._follow(self._training, live)

    def finish_model(self) -> None:
        """Fit what the current model lacks. Meanwhile it can be evaluated, and another can be trained."""
        model, study = self.study.model, self.study.snapshot()
        if model is None or model.value.finished or finishing_job(self.jobs, model):
            return
        live = LiveCurves(model.value.classes, model.value.positive, simulated=model.simulated)

        def work(progress: Progress) -> Finishing:
            self.shell.compiler.wait_for("model", progress)
            return run_finishing(study, model, progress)

        def done(finishing: Finishing) -> None:
            finishing.add_to(self.study)
            self.shell.tell("Training is done.")

        key = finishing_key(model)
        self._follow(
            self.run("Finishing the model", work, done, interim=live.add, ended=self._ended, key=key), live
        )

    def _kernels(self) -> str:
        return ""  # planning a split needs none, and each training waits for its own

    def _load_kernels(self, progress: Progress) -> None:
        """While the user checks the split, so that Train starts at once."""
        self.shell.compiler.wait_for("detector", progress)
        warm_up_detector()

    def _request(self, dataset: Item[Dataset]) -> TrainingRequest:
        form = self.form
        return TrainingRequest(
            dataset=dataset,
            split=form.rule(),
            label_column=form.column.value(),
            whole_images=form.whole_images,
        )

    def _classes_of(self, preview: SplitPreview) -> list[str]:
        """Those that could be the positive one."""
        return preview.finding_classes if self.form.whole_images else preview.classes

    def _find_choices(self) -> None:
        """Find what the data set offers, off the window's thread, and then plan its split."""
        item, self._plan_outcome = self._dataset, None
        self.unload("plan")
        if item is None:
            self.unload("choices")
            self._train_when_planned = False
            return

        def offer(choices: tuple[list[str], list[str], bool]) -> None:
            self.form.offer(*choices, afresh=item.id != self._offered_for)
            self._offered_for = item.id
            self._plan()

        def work(_: Progress) -> tuple[list[str], list[str], bool]:
            return class_columns(item.value), table_splits(item.value), bool(finding_labels(item.value.rois))

        self.load("choices", item, work, offer)

    def _plan(self) -> None:
        if self._dataset is None or self._dataset.id != self._offered_for:
            return
        request, seed = self._request(self._dataset), self.form.seed.value()

        def work(progress: Progress) -> SplitPreview:
            return preview_split(request.labelled(), request.split, seed)

        if self.load("plan", (request, seed), work, self._planned, failed=self._planned):
            self._plan_outcome = None

    def _planned(self, outcome: SplitPreview | BaseException) -> None:
        self._plan_outcome = outcome
        if isinstance(outcome, BaseException):
            self.banner.error(outcome)
        else:
            self.banner.clear_error()
            self.form.offer_classes(self._classes_of(outcome))
            self.split_view.set_table(outcome.table)
        self._show_state()
        if self._train_when_planned:
            self.run_default()

    def _trained(self, training: Training) -> None:
        former = self.study.model
        model = training.add_to(self.study)
        self.shell.tell("Training is done." if training.model.value.finished else "The detector is ready.")
        self.finish_model()
        sentences, action = [], None
        if former is not None:
            text, other = f"The pages now use “{model.name}”, in place of “{former.name}”.", former
            if self.study.model is former:
                text, other = (
                    f"“{model.name}” is ready to compare. The pages still use “{former.name}”.",
                    model,
                )
            sentences, action = [text], (f"Use “{other.name}”", lambda: self._use(other))
        if unreadable := training.result.details.unreadable:
            files = some_of(f"{file} {reason}" for file, reason in unreadable)
            kind = "unreadable ROI" if model.value.whole_image is None else "unusable mammogram"
            sentences.append(f"Trained without {counted(len(unreadable), kind)}: {files}")
        if sentences:
            say = self.banner.warning if unreadable else self.banner.notice
            say(" ".join(sentences), action)
        self.catch_up()

    def _use(self, model: Item[Model]) -> None:
        if model.id in self.study.items:
            self.study.make_current(model.id)

    def _follow(self, job: Job, live: LiveCurves) -> None:
        self._live[job] = live
        self._redraw.start()
        self._show_state()

    def _ended(self) -> None:
        self._live = {job: live for job, live in self._live.items() if job.active}
        if self._training not in self._live:
            self._training = None
        if not self._live:
            self._redraw.stop()
        self._shown = None
        self._show_state()

    def _job_on_show(self) -> Job | None:
        return self._training or finishing_job(self.jobs, self.study.model)

    def _show_progress(self) -> None:
        """Parts of a training have no curve, and would otherwise look like a stall."""
        job = self._job_on_show()
        self.stage.setText(f"{job.message[:60]} ({job.fraction:.0%})" if job and job.message else "")
        if job is not None and job in self._live:
            self._live[job].follow(job.message, job.fraction)
            if self.isVisible():
                self.monitor.show_live(self._live[job])

    def _show_state(self) -> None:
        training, job = self._training is not None, self._job_on_show()
        model = None if training else self.study.model
        shown = model or self._dataset
        if shown is None and not training:
            actions = {"Open folder…": self.shell.ask_open_folder, "Open model…": self.shell.ask_open_model}
            text = (
                "Open a folder of ROIs, with a labels.csv or a sub-folder for each class, or a table of "
                "findings on mammograms."
            )
            self.show_empty("Training needs a data set", text, actions)
            self.mark_stale(None)
            return
        self.show_content()
        finished = model is not None and model.value.finished
        self.train_button.setVisible(not training)
        self.train_button.setEnabled(self._dataset is not None)
        self.cancel_button.setVisible(job is not None)
        self.finish_button.setVisible(model is not None and not finished and job is None)
        self.save_button.setEnabled(finished)
        self.evaluate_button.setVisible(model is not None and self._dataset is not None)
        self.monitor.classes.setVisible(model is not None)
        self._middle.setCurrentWidget(self.monitor if training or model else self.ready)
        preview = self._plan_outcome
        self.split_view.setVisible(
            isinstance(preview, SplitPreview) and not (model and model.split == preview.split)
        )
        source = self.study.items.get(model.split.dataset) if model and model.split else None
        can_mend = source is not None and not self.study.staleness(source)
        self.mark_stale(model, ("Train again", self._train_again) if can_mend else None)
        synthetic = model is not None and model.value.record.synthetic
        self.badge.setText("Simulated" if shown and shown.simulated else "Trained with synthetic ROIs")
        self.badge.setVisible(synthetic or (shown is not None and shown.simulated))
        if shown is not None and not training:
            self.heading.setText(shown.name)
            advice = (
                "Whole mammograms take a few minutes."
                if self.form.whole_images
                else "The defaults suit most data."
            )
            self.ready.say("Ready to train", f"Check the split below, then press Train. {advice}")
        if model is not None and model is not self._shown:
            self._show_model(model, job)
        self._shown = model
        self._show_progress()

    def _show_model(self, model: Item[Model], job: Job | None) -> None:
        result = self.study.current_result(KIND, model)
        self.monitor.show_model(model.value, result.details.searches if result else {})
        if job in self._live:
            self._live[job].changed = True
        held_out = len(model.split.test) if model.split else 0
        text = f"Evaluate on {counted(held_out, 'held-out ROI')}"
        if model.value.whole_image is not None:
            text = "Scan the held-out mammograms"
        self.evaluate_button.setText(text if held_out else "Evaluate")

    def _cancel(self) -> None:
        if job := self._job_on_show():
            job.cancel()

    def _save(self) -> None:
        if self.study.model is not None:
            self.shell.ask_save_model(self.study.model)

    def _use_model_dataset(self) -> None:
        model = self.study.model
        if model is not None and model.split is not None and model.split.dataset in self.study.items:
            self.study.make_current(model.split.dataset)

    def _train_again(self) -> None:
        self._use_model_dataset()
        if self.study.model is not None:
            self.form.show_training_of(self.study.model.value)
            self._plan()
        self.catch_up()
        self.run_default()

    def _evaluate(self) -> None:
        self._use_model_dataset()
        self.shell.go("evaluate", lambda page: page.run_default())
