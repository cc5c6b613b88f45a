"""The dialog that sets up a reader study."""

from datetime import date
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from hipviewer.analyses.evaluate.readers.conditions import needs_model
from hipviewer.analyses.evaluate.readers.prepare import ReaderStudyRequest, check_new_folder
from hipviewer.analyses.evaluate.readers.settings import AS_THEY_ARE, ReaderStudySettings
from hipviewer.errors import HipviewerError
from hipviewer.files import free_folder
from hipviewer.gui import dialogs
from hipviewer.gui.widgets.controls import (
    Choice,
    Label,
    arrange_dialog,
    dialog_buttons,
    row,
    set_role,
    tool_button,
)
from hipviewer.gui.widgets.panel import Section
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.study.state import Study

_FOLDER_TIP = (
    "It gets the images as readers see them, and every answer. It can be copied to another computer."
)


class SetupDialog(QDialog):
    """`earlier` fills the form, as after a refusal."""

    def __init__(self, parent: QWidget, study: Study, earlier: ReaderStudySettings) -> None:
        super().__init__(parent)
        self.setWindowTitle("New reader study")
        self._study, self._name = study, f"reader-study-{date.today()}"
        section = Section()
        datasets = {item.name: item.id for item in study.of_kind("dataset")}
        self.dataset = section.add(
            "Data set", Choice(datasets), "ROIs, or mammograms, which are shown whole."
        )
        self.dataset.set_value(study.current_ids.get("dataset"))
        models = {item.name: item.id for item in study.of_kind("model")}
        tip = "It makes the synthetic ROIs or the marks, and the cases that it was trained on are avoided."
        self.model = section.add("Model", Choice(models | {"None": ""}), tip)
        self.model.set_value(study.current_ids.get("model"))
        self.form = SettingsForm(ReaderStudySettings, section)
        documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        self.folder = QLineEdit(str(free_folder(Path(documents) / "hipviewer", self._name)))
        browse = tool_button("folder-open-outline", "Choose where the folder goes", self._browse)
        section.add("New folder", row(self.folder, browse), _FOLDER_TIP)
        self.summary = Label(wrap=True)
        self.summary.setMinimumHeight(2 * self.fontMetrics().height())
        buttons, self.set_up = dialog_buttons(self, "Set up", self._accept_if_sound)
        arrange_dialog(self, section, self.summary, buttons)
        self.setMinimumWidth(520)
        self._offer()
        self.form.set_value(earlier)
        self.dataset.currentIndexChanged.connect(self._offer)
        self.model.currentIndexChanged.connect(self._check)
        self.form.changed.connect(self._check)
        self._check()

    def request(self) -> ReaderStudyRequest:
        """Raises `HipviewerError` for choices that make no sense."""
        dataset, model = (self._study.items.get(choice.value()) for choice in (self.dataset, self.model))
        settings = self.form.value()
        if dataset is None:
            raise HipviewerError("Open the images that are to be read.")
        if model is None and needs_model(settings):
            raise HipviewerError("These conditions need a model. Choose, train or open one.")
        folder = Path(self.folder.text().strip()).expanduser()
        return ReaderStudyRequest(dataset=dataset, model=model, folder=folder, settings=settings)

    def _offer(self) -> None:
        item = self._study.items.get(self.dataset.value())
        rois = item.value.included if item else ()
        self.form.offer("split", sorted({roi.split for roi in rois} - {""}))
        self.form.offer("positive", sorted({roi.label for roi in rois} - {""})[:50])

    def _browse(self) -> None:
        if parent := dialogs.open_folder(self, "Where to put the reader study"):
            self.folder.setText(str(free_folder(parent, self._name) if any(parent.iterdir()) else parent))

    def _check(self) -> bool:
        try:
            request = self.request()
            check_new_folder(Path(request.folder))
        except HipviewerError as refusal:
            self.summary.setText(str(refusal))
            set_role(self.summary, "error")
            return False
        each = "" if request.settings.conditions == AS_THEY_ARE else ", under both conditions"
        self.summary.setText(f"Every reader sees the same cases{each}, in an order of their own.")
        set_role(self.summary, "muted")
        return True

    def _accept_if_sound(self) -> None:
        if self._check():
            self.accept()
