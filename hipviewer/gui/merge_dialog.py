"""Merging some of the study's data sets into a new one."""

from dataclasses import replace

from PySide6.QtWidgets import QDialog, QWidget

from hipviewer.datasets.dataset import Dataset
from hipviewer.gui import dialogs
from hipviewer.gui.host import Host, run_for_window
from hipviewer.gui.widgets.controls import Label, arrange_dialog, check_box, column, dialog_buttons
from hipviewer.progress import Progress
from hipviewer.study.state import Item, Study, dataset_item


def ask_to_merge(window: Host) -> None:
    if not (items := _ask_which(window.pages, window.study)):
        return

    def work(_: Progress) -> Dataset:
        from hipviewer.datasets.merge import merge_datasets

        return merge_datasets([replace(item.value, name=item.name) for item in items])

    def done(merged: Dataset) -> None:
        window.study.add(replace(dataset_item(merged), edited=True))  # no one file holds it
        window.go("data")
        window.banner.notice(" ".join(merged.notes))

    run_for_window(window, "Merging", work, done)


def _ask_which(parent: QWidget, study: Study) -> list[Item[Dataset]]:
    """Two or more, or none if the user backs out."""
    dialog, items = QDialog(parent), study.of_kind("dataset")
    dialog.setWindowTitle("Merge data sets")
    boxes = [check_box(f"{item.name} ({item.value.counts_text()[:60]})", len(items) == 2) for item in items]
    buttons, merge = dialog_buttons(dialog, "Merge")
    text = "They become one new data set, with their edits and decisions. No file is changed."

    def allow() -> None:
        merge.setEnabled(sum(box.isChecked() for box in boxes) > 1)

    for box in boxes:
        box.toggled.connect(allow)
    allow()
    arrange_dialog(
        dialog,
        Label(text if len(items) > 1 else "Open two or more data sets first."),
        column(*boxes),
        buttons,
    )
    if not dialogs.show(dialog):
        return []
    return [item for item, box in zip(items, boxes, strict=True) if box.isChecked()]
