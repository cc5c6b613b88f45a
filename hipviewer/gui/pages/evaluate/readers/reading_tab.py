"""A reader study's progress, and the way into it. It shows nothing that a reader must not know."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.evaluate.readers.answers import ReadingSession, progress_table, sessions_of
from hipviewer.analyses.evaluate.readers.conditions import needs_model
from hipviewer.analyses.evaluate.readers.folder import open_reader_study
from hipviewer.analyses.evaluate.readers.prepare import (
    ReaderStudyRequest,
    prepare_reader_study,
    reader_study_result,
    with_reader,
)
from hipviewer.analyses.evaluate.readers.settings import COMPRESSED, ReaderStudySettings
from hipviewer.analyses.evaluate.readers.stored import READER_STUDY, ReaderStudyDetails
from hipviewer.files import home
from hipviewer.gui import dialogs
from hipviewer.gui.ask_setting import show_refusal
from hipviewer.gui.jobs import explain_error
from hipviewer.gui.page import Page
from hipviewer.gui.pages.evaluate.readers.reading_room import ReadingRoom
from hipviewer.gui.pages.evaluate.readers.setup_dialog import SetupDialog
from hipviewer.gui.pages.evaluate.tab import AnalysisTab
from hipviewer.gui.widgets.controls import Choice, Label, button, row
from hipviewer.gui.widgets.table import TableView
from hipviewer.progress import Progress
from hipviewer.study.reading_folder import is_reader_study
from hipviewer.study.result import Result
from hipviewer.version import __version__

_INTRODUCTION = (
    "Several readers rate the same ROIs or mammograms, blinded: real or synthetic, original or compressed, without "
    "or with a model's marks. Ratings from elsewhere are analysed under Results."
)


class ReadingTab(AnalysisTab):
    """`analyse` shows the results of a folder."""

    title, kinds = "Reading", (READER_STUDY,)

    def __init__(self, page: Page, analyse: Callable[[Path], object]) -> None:
        super().__init__(page, "Reader study", "Start reading")
        self._analyse = analyse
        self.sessions: list[ReadingSession] = []
        self._folder: Path | None = None
        self._last_settings = ReaderStudySettings()
        self.choice = self.settings.add(
            "Study", Choice(), "The reader studies that have been set up or opened."
        )
        self.settings.add("", row(button("New…", self.ask_new), button("Open…", self._ask_open)))
        self.reader = self.settings.add("Reader", Choice(), "Who reads now.")
        self.join = self.settings.add("", button("Add a reader…", self._ask_reader))
        self.choice.activated.connect(lambda: self.study.reopen_result(self.choice.value()))
        self.reader.currentIndexChanged.connect(self._offer_reading)

    def build(self, grid: QGridLayout) -> None:
        self.question, self.facts = Label(role="title", wrap=True), Label(role="muted", wrap=True)
        self.progress = TableView(fit_rows=12)
        self.progress.picked.connect(self.reader.setCurrentIndex)
        self.results = button("Show the results", lambda: self._folder and self._analyse(self._folder))
        again = button("Refresh", self._reload, tip="Look for answers that were given on other computers.")
        for place, widget in enumerate(
            [self.question, self.facts, self.progress, row(self.results, again, None)]
        ):
            grid.addWidget(widget, place, 0)
        grid.setRowStretch(4, 1)

    def refresh(self) -> None:
        result, studies = self.study.current_result(READER_STUDY), self.study.results_of(READER_STUDY)
        self.page.mark_stale(None)
        self.choice.set_options({each.title.removeprefix("Reader study: "): each.id for each in studies})
        for widget in (self.choice, self.reader, self.join):
            self.settings.show_row(widget, result is not None)
        folder = result.details.folder if result else None
        if result is None:
            self.page.unload(READER_STUDY)
            self.sessions, self._folder = [], None
            self._offer_reading()
            actions = {"New reader study…": self.ask_new, "Open one…": self._ask_open}
            self.show_empty(
                "Setting up…" if self.is_running else "No reader study yet", _INTRODUCTION, actions
            )
            return
        self.choice.set_value(result.id)
        if folder != self._folder:
            self._folder, self.sessions = folder, []
            self._offer_reading()
            self.show_empty("Opening…", "")
            self._reload()

    def start(self) -> None:
        """Let the chosen reader read."""
        if not self.sessions:
            self.ask_new()
            return
        dialogs.show(ReadingRoom(self.page, self.sessions[self.reader.currentIndex()]))
        self._reload()

    takes = staticmethod(is_reader_study)

    def open_table(self, path: Path) -> None:
        self.page.run("Opening", partial(_opened, path), self._keep, kernels="")

    def fill_demo(self) -> None:
        """The folder is kept, so that whoever has begun to read in the demo can go on."""
        folder = home() / "demo" / __version__ / "simulated-reader-study"
        if is_reader_study(folder):
            self.page.run("Opening", partial(_opened, folder), self.page.keep, kernels="")
        elif self.study.dataset is not None:
            settings = ReaderStudySettings(cases=12, split="test", conditions=COMPRESSED)
            request = ReaderStudyRequest(dataset=self.study.dataset, folder=folder, settings=settings)
            self.page.run("Setting up a reader study", partial(prepare_reader_study, request), self.page.keep)

    def ask_new(self, conditions: str | None = None) -> None:
        """`conditions` is what the dialog starts with."""
        if self.study.dataset is None:
            remedy = "Open folder…", self.page.shell.ask_open_folder
            self.page.banner.notice("Open the ROIs or mammograms that are to be read.", remedy)
            return
        settings = self._last_settings
        if conditions:
            settings = ReaderStudySettings(readers=settings.readers, conditions=conditions)
        dialog = SetupDialog(self.page, self.study, settings)
        if dialogs.show(dialog):
            self._prepare(dialog.request())

    def _prepare(self, request: ReaderStudyRequest) -> None:
        def retry() -> None:
            self._prepare(replace(request, dataset=self.study.items.get(request.dataset.id, request.dataset)))

        self._last_settings = request.settings
        self._job = self.page.run(
            "Setting up the reader study",
            partial(prepare_reader_study, request),
            self._keep,
            failed=lambda refusal: show_refusal(self.page, refusal, retry, request.dataset),
            ended=self.page.refresh_soon,
            kernels=None if needs_model(request.settings) else "",
        )
        self.page.refresh_soon()

    def _keep(self, result: Result[ReaderStudyDetails]) -> None:
        same = [each for each in self.study.results_of(READER_STUDY) if each.details == result.details]
        kept: Result[Any] = same[0] if same else self.study.add_result(result)
        self._folder = None
        self.study.reopen_result(kept.id)
        self.page.show_result(kept)

    def _ask_open(self) -> None:
        if folder := dialogs.open_folder(self.page, "Open a reader study's folder"):
            self.page.run("Opening", partial(_opened, folder), self._keep, kernels="")

    def _ask_reader(self) -> None:
        def joined(_: object) -> None:
            self._reload()

        folder = self._folder
        if folder and (name := dialogs.ask_text(self.page, "Add a reader", "The reader's name or code:")):
            self.page.run(
                "Adding a reader", lambda _: with_reader(open_reader_study(folder), name), joined, kernels=""
            )

    def _reload(self) -> None:
        def arrive(sessions: list[ReadingSession]) -> None:
            if folder == self._folder:
                self._present(sessions)

        def failed(error: BaseException) -> None:
            if folder == self._folder:
                self.sessions = []
                self._offer_reading()
                actions = {"Open it again…": self._ask_open, "Try again": self._reload}
                self.show_empty("This reader study cannot be opened", explain_error(error), actions)

        if (folder := self._folder) is not None:
            self.page.run_latest(
                READER_STUDY, lambda _: sessions_of(open_reader_study(folder)), arrive, failed=failed
            )

    def _present(self, sessions: list[ReadingSession]) -> None:
        self.sessions, study = sessions, sessions[0].study
        self.show_content()
        self.question.setText(study.plan.question)
        simulated = ["The images are simulated."] if study.plan.simulated else []
        self.facts.setText(" ".join([f"Every answer is saved at once, in {study.folder}.", *simulated]))
        self.progress.set_table(progress_table(sessions))
        self.results.setEnabled(any(session.log for session in sessions))
        self.reader.set_options([session.reader for session in sessions])
        if sessions[self.reader.currentIndex()].is_finished:
            self.reader.set_value(next((each.reader for each in sessions if not each.is_finished), None))
        self._offer_reading()

    def _offer_reading(self) -> None:
        index = self.reader.currentIndex()
        session = self.sessions[index] if 0 <= index < len(self.sessions) else None
        if session is None:
            self.action.setText("New reader study…")
        else:
            self.action.setText("Go on reading" if session.log else "Start reading")
        self.action.setEnabled(not (session and session.is_finished))


def _opened(path: Path, progress: Progress) -> Result[ReaderStudyDetails]:
    return reader_study_result(open_reader_study(path))
