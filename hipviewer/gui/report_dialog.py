"""The report, shown as it will be saved, beside the choice of results and the author's own fields."""

import textwrap
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QPlainTextEdit,
    QTextBrowser,
    QVBoxLayout,
)

from hipviewer.figures.plot import Table
from hipviewer.figures.settings import FigureSettings
from hipviewer.gui import dialogs
from hipviewer.gui.host import Host, run_for_window
from hipviewer.gui.jobs import Job, explain_error
from hipviewer.gui.widgets.controls import ElidedLabel, Label, arrange, button, check_box
from hipviewer.gui.widgets.figure_export import ExportDialog
from hipviewer.gui.widgets.panel import SidePanel
from hipviewer.progress import Progress
from hipviewer.spelling import counted
from hipviewer.study.report.content import Exhibit, compose_report
from hipviewer.study.report.document import page_settings, set_as_page, write_exhibits, write_report
from hipviewer.study.report.manuscript import Manuscript, keep_manuscript, manuscript_of
from hipviewer.study.report.redaction import Redactor
from hipviewer.study.report.scope import reportable_results
from hipviewer.study.state import Study

_TYPING_PAUSE_MS = 500
_TITLE_WIDTH = 28  # characters in a line beside a tick box


class _Preview(QTextBrowser):
    """Takes its pictures from `images`, and never from a file or the network."""

    def __init__(self) -> None:
        super().__init__()
        self.images: dict[str, QImage] = {}
        self.setStyleSheet("QTextBrowser { background: white; color: black; }")
        self.document().setDocumentMargin(24)

    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        return self.images.get(QUrl(name).toString())

    def show_page(self, page: str, images: dict[str, QImage]) -> None:
        place = self.verticalScrollBar().value()
        self.images = images
        self.setHtml(page)
        self.verticalScrollBar().setValue(place)


class _Typesetter:
    """Makes the preview on a worker, and draws each figure only once."""

    def __init__(self, fallback_title: str, density: float) -> None:
        self._fallback_title, self._density = fallback_title, density
        self._redactor: Redactor | None = None
        self._images: dict[object, QImage] = {}

    def page(self, study: Study, progress: Progress) -> tuple[str, dict[str, QImage]]:
        """Publishes the text with the figures that are ready, before it draws the others."""
        self._redactor = self._redactor or Redactor(study, progress.quiet())
        report = compose_report(study, self._redactor, self._fallback_title)
        drawn = report.drawn_exhibits
        addresses = {each: f"figure:{index}" for index, each in enumerate(drawn)}
        page = set_as_page(report, addresses.__getitem__)

        def so_far() -> tuple[str, dict[str, QImage]]:
            blank = QImage(8, 5, QImage.Format.Format_Grayscale8)
            blank.fill(240)
            return page, {address: self._images.get(each.key, blank) for each, address in addresses.items()}

        waiting = [each for each in drawn if each.key not in self._images]
        for index, exhibit in enumerate(waiting):
            if index in (0, 3):  # the text at once, and then the first page's figures
                progress.publish(so_far())
            progress.check()
            self._images[exhibit.key] = _image_of(exhibit, self._density)
        return so_far()


def _image_of(exhibit: Exhibit, density: float) -> QImage:
    from hipviewer.figures.render import render

    assert not isinstance(exhibit.figure, Table)
    settings = page_settings(exhibit)
    return QImage.fromData(
        render(exhibit.figure, "png", replace(settings, dpi=round(settings.dpi * density)))
    )


class ReportDialog(QDialog):
    """What is ticked or typed goes into the study at once, so closing the dialog loses nothing."""

    def __init__(self, window: Host, fallback_title: str) -> None:
        super().__init__(window.pages)
        self.setWindowTitle("Report")
        self._window, self._study, self._fallback_title = window, window.study, fallback_title
        self._typesetter = _Typesetter(fallback_title, self.devicePixelRatioF())
        self._job: Job | None = None
        self._update_soon = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._update_soon.timeout.connect(self._update)
        self.preview, self.status, panel = _Preview(), ElidedLabel(role="muted"), SidePanel()
        self.ticks: dict[str, QCheckBox] = {}
        self.fields: dict[str, QPlainTextEdit] = {}
        self._add_results(panel)
        self._add_fields(panel)

        buttons = QDialogButtonBox()
        save = button("Save report…", self._ask_save, primary=True)
        figures = button(
            "Save figures…", self._ask_save_figures, tip="Each figure and table as a numbered file."
        )
        for each in (figures, save, button("Close", self.reject)):
            each.setAutoDefault(False)
            buttons.addButton(each, QDialogButtonBox.ButtonRole.ActionRole)
        save.setDefault(True)
        body, footer = QHBoxLayout(), QHBoxLayout()
        arrange(body, self.preview, panel, stretch=self.preview, spacing=0)
        arrange(footer, self.status, buttons, stretch=self.status, margins=(12, 8, 12, 8))
        arrange(QVBoxLayout(self), body, footer, stretch=body, spacing=0)
        room = window.pages.window().size()
        self.resize(min(room.width() - 40, 1120), room.height() - 40)
        self._update()

    def finish(self) -> None:
        """Keep what was last typed, and stop drawing."""
        self._update_soon.stop()
        self._keep()
        if self._job is not None:
            self._job.cancel()

    def _add_results(self, panel: SidePanel) -> None:
        section = panel.section("Results")
        for result in reportable_results(self._study):
            title = textwrap.fill(result.title, _TITLE_WIDTH)
            tip = "\n".join(filter(None, [result.title, result.headline]))
            tick = self.ticks[result.id] = section.add("", check_box(title, result.in_report, tip=tip))
            tick.toggled.connect(self._update)
        if not self.ticks:
            section.add("", Label("There are none yet.", "muted"))
        declared = Manuscript.declared()["with_supplement"]
        self.supplement = check_box(
            declared.label, manuscript_of(self._study).with_supplement, tip=declared.help
        )
        panel.add_action(self.supplement).toggled.connect(self._update)

    def _add_fields(self, panel: SidePanel) -> None:
        section, manuscript = panel.section("What only you know"), manuscript_of(self._study)
        for name, declared in Manuscript.declared().items():
            if declared.type is str:
                field = self.fields[name] = QPlainTextEdit(getattr(manuscript, name))
                field.setPlaceholderText(declared.help)
                field.setTabChangesFocus(True)
                field.setAccessibleName(declared.label)
                field.setFixedHeight(3 * field.fontMetrics().lineSpacing() + 14)
                field.textChanged.connect(self._update_soon.start)
                section.add("", Label(declared.label, "muted"))
                section.add("", field, declared.help)

    def _keep(self) -> Study:
        """Put the ticks and fields into the study, and return a copy of it for a worker."""
        for result_id, tick in self.ticks.items():
            if (
                result_id in self._study.results
                and self._study.results[result_id].in_report != tick.isChecked()
            ):
                self._study.amend_result(result_id, in_report=tick.isChecked())
        typed: dict[str, Any] = {name: field.toPlainText() for name, field in self.fields.items()}
        keep_manuscript(self._study, Manuscript(**typed, with_supplement=self.supplement.isChecked()))
        return self._study.snapshot()

    def _update(self) -> None:
        study = self._keep()

        def show(made: tuple[str, dict[str, QImage]]) -> None:
            self.preview.show_page(*made)
            self.status.setText("Select a table and press Ctrl+C to paste it into a word processor.")

        self.status.setText("Drawing the figures…")
        self._job = Job(
            "Drawing the report",
            lambda progress: self._typesetter.page(study, progress),
            show,
            interim=lambda made: self.preview.show_page(*made),
            failed=lambda error: self.status.setText(explain_error(error)),
            key="report",
            owner=self._window,
        )
        self._window.jobs.start(self._job)

    def _ask_save(self) -> None:
        name = f"{self._fallback_title} report.html".strip()
        if (path := dialogs.save_file(self, "Save the report", name, "Web pages (*.html)")) is None:
            return
        study, title, banner = self._keep(), self._fallback_title, self._window.banner
        show = ("Show it", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path)))
        run_for_window(
            self._window,
            "Writing the report",
            lambda progress: write_report(study, path, progress, title=title),
            lambda _: banner.notice(f"Wrote {path}", show),
        )
        self.accept()

    def _ask_save_figures(self) -> None:
        dialog = ExportDialog(self)
        if (settings := dialog.ask()) and (folder := dialogs.open_folder(self, "A folder for the figures")):
            _save_figures(
                self._window, self._keep(), folder, dialog.format.value(), settings, overwrite=False
            )
            self.accept()


def _save_figures(
    window: Host, study: Study, folder: Path, suffix: str, settings: FigureSettings, *, overwrite: bool
) -> None:
    def work(progress: Progress) -> int:
        report = compose_report(study, Redactor(study, progress.quiet()))
        inputs = study.input_files()
        return write_exhibits(report, folder, suffix, settings, inputs, progress, overwrite=overwrite)

    again = partial(_save_figures, window, study, folder, suffix, settings, overwrite=True)
    run_for_window(
        window,
        "Writing the figures",
        work,
        lambda count: window.banner.notice(f"Wrote {counted(count, 'file')} to {folder}"),
        dialogs.replace_or_refuse(window.pages, again, window.banner.error),
    )
