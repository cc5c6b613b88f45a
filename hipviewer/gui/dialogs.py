"""Every question that the window asks. All pass through `ask`, which tests replace."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, QSize, Qt, QTimer
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QInputDialog,
    QLabel,
    QMessageBox,
    QSplitter,
    QToolButton,
    QWidget,
)

from hipviewer.errors import OutputExists
from hipviewer.gui import theme
from hipviewer.spelling import counted, some_of

_FILE_DIALOG_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "folder-plus-outline",
    "listModeButton": "view-list-outline",
    "detailModeButton": "table",
}
_open: list[QDialog] = []
_POLL_MS = 50


def ask(dialog: QDialog, read: Callable[[], Any]) -> Any:
    """Show a modal dialog. Returns what `read` finds in it, or None if the user backs out."""
    return read() if dialog.exec() else None


def show(dialog: QDialog) -> bool:
    """Show a dialog of your own, and say whether it was accepted. It is deleted once your slot returns."""
    return bool(_ask(dialog, lambda: True))


def open_files(parent: QWidget, title: str, filters: str = "") -> list[Path]:
    return _paths(_file_dialog(parent, title, filters, QFileDialog.FileMode.ExistingFiles))


def open_file(parent: QWidget, title: str, filters: str = "") -> Path | None:
    """`filters` is as in "Models (*.hip);;All files (*)"."""
    return next(iter(_paths(_file_dialog(parent, title, filters, QFileDialog.FileMode.ExistingFile))), None)


def open_folder(parent: QWidget, title: str) -> Path | None:
    dialog = _file_dialog(parent, title, "", QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return next(iter(_paths(dialog)), None)


def save_file(parent: QWidget, title: str, name: str, filters: str = "") -> Path | None:
    """Suggests `name`, adds the chosen filter's suffix to a name without one, and asks before replacing."""
    dialog = _file_dialog(parent, title, filters, QFileDialog.FileMode.AnyFile)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)

    def follow_filter(chosen: str) -> None:
        suffix = chosen.partition("*.")[2].replace(")", " ").partition(" ")[0]
        dialog.setDefaultSuffix(suffix or Path(name).suffix)

    follow_filter(filters.partition(";;")[0])
    dialog.filterSelected.connect(follow_filter)
    dialog.selectFile(name.replace("/", "-").replace("\\", "-"))
    return next(iter(_paths(dialog)), None)


def choose(parent: QWidget, title: str, text: str, answers: Sequence[str]) -> str | None:
    """Ask a question, with a button for each answer and one to cancel. The first answer is the default."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, QMessageBox.StandardButton.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(text.replace("&", "&&"), QMessageBox.ButtonRole.AcceptRole) for text in answers]
    box.setDefaultButton(buttons[0])
    buttons[0].setProperty("role", "primary")
    by_button: dict[object, str] = dict(zip(buttons, answers, strict=True))
    return _ask(box, lambda: by_button.get(box.clickedButton()))


def confirm(parent: QWidget, title: str, text: str, action: str) -> bool:
    return bool(choose(parent, title, text, [action]))


def confirm_replace(parent: QWidget, refusal: OutputExists) -> bool:
    """Ask whether files in a chosen folder may be replaced. If so, do the work again with `overwrite`."""
    names = some_of(path.name for path in refusal.paths)
    text = f"{refusal.paths[0].parent} already holds {names}."
    return confirm(parent, "Replace files?", text, f"Replace {counted(len(refusal.paths), 'file')}")


def replace_or_refuse(
    parent: QWidget, again: Callable[[], object], refuse: Callable[[BaseException], object]
) -> Callable[[BaseException], None]:
    """The `failed` of a job that writes into a folder. If files there may be replaced, it calls `again`."""

    def failed(error: BaseException) -> None:
        if not isinstance(error, OutputExists):
            refuse(error)
        elif confirm_replace(parent, error):
            again()

    return failed


def ask_text(parent: QWidget, title: str, prompt: str, text: str = "") -> str | None:
    dialog = QInputDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setLabelText(prompt)
    dialog.setTextValue(text)
    return _ask(dialog, dialog.textValue)


def when_none_is_open(context: QObject, then: Callable[[], object]) -> None:
    """Jobs end behind open dialogs too. Replacing the study then would destroy the page that is asking."""
    if _open:
        QTimer.singleShot(_POLL_MS, context, lambda: when_none_is_open(context, then))
    else:
        then()


def keep_text_plain(widget: QWidget) -> None:
    """Stop every label inside `widget` from guessing that its text is HTML."""
    for label in widget.findChildren(QLabel):
        if label.textFormat() == Qt.TextFormat.AutoText:
            label.setTextFormat(Qt.TextFormat.PlainText)


def _ask(dialog: QDialog, read: Callable[[], Any]) -> Any:
    keep_text_plain(dialog)
    _open.append(dialog)
    try:
        return ask(dialog, read)
    finally:
        _open.remove(dialog)
        dialog.deleteLater()


def _file_dialog(parent: QWidget, title: str, filters: str, mode: QFileDialog.FileMode) -> QFileDialog:
    dialog = QFileDialog(parent, title, str(QSettings().value(_folder_key(mode), "")), filters)
    dialog.setFileMode(mode)
    # Where the system has no dialog of its own, Qt's has black arrows, which a dark theme would hide.
    for button in dialog.findChildren(QToolButton):
        if icon := _FILE_DIALOG_ICONS.get(button.objectName()):
            button.setIcon(theme.icon(icon))
    if splitter := dialog.findChild(QSplitter):
        splitter.setSizes([140, 640])
    dialog.resize(QSize(800, 500).boundedTo(parent.window().size()))
    return dialog


def _folder_key(mode: QFileDialog.FileMode) -> str:
    """Saving remembers a folder of its own, so that outputs do not land among the images last opened."""
    return "saving folder" if mode == QFileDialog.FileMode.AnyFile else "folder"


def _paths(dialog: QFileDialog) -> list[Path]:
    paths = [Path(name) for name in _ask(dialog, dialog.selectedFiles) or []]
    if paths:
        QSettings().setValue(_folder_key(dialog.fileMode()), str(paths[0].parent))
    return paths
