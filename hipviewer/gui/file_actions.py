"""Opening whatever is chosen or dropped, and writing models and the report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hipviewer.gui import dialogs, recent
from hipviewer.gui.host import Host, run_for_window
from hipviewer.gui.study_controller import StudyController
from hipviewer.progress import Progress
from hipviewer.study.reading_folder import is_reader_study
from hipviewer.study.state import SUFFIX, Item

_MODEL_FILTER = "Models (*.hip)"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")


def open_paths(window: Host, controller: StudyController, paths: Sequence[Path]) -> None:
    by_suffix: dict[str, list[Path]] = {SUFFIX: [], ".hip": [], ".hipz": [], ".hipa": [], ".npz": [], "": []}
    for path in paths:
        by_suffix.get(path.suffix.lower(), by_suffix[""]).append(path.absolute())
    if by_suffix[SUFFIX]:
        if len(paths) == 1:
            controller.open(by_suffix[SUFFIX][0])
        else:
            window.banner.error("A study opens on its own. Open it first, and then add the other files.")
        return
    if not controller.autosaver.failing:
        window.banner.clear_error()
    if len(paths) == 1:
        recent.add(paths[0])
    for path in by_suffix[".hip"]:
        _open_model(window, path)
    for archive in by_suffix[".hipa"]:
        _hand_over(window, "compress", [archive])
    if compressed := by_suffix[".hipz"]:
        _hand_over(window, "compress", compressed)
    if models := by_suffix[".npz"]:
        _hand_over(window, "segment", models)
    if reader_studies := list(filter(is_reader_study, by_suffix[""])):
        _hand_over(window, "evaluate", reader_studies)
    data = [path for path in by_suffix[""] if path not in reader_studies]
    if data and all(path.suffix.lower() in _TABLE_SUFFIXES for path in data):
        run_for_window(
            window, "Reading", lambda _: _page_for_tables(data), lambda page: _hand_over(window, page, data)
        )
    elif data:
        run_for_window(
            window, "Reading", partial(_page_for_images, data), lambda page: _hand_over(window, page, data)
        )


def ask_open_model(window: Host) -> None:
    if path := dialogs.open_file(window.pages, "Open a model", f"{_MODEL_FILTER};;All files (*)"):
        recent.add(path)
        _open_model(window, path)


def ask_save_model(window: Host, item: Item[Any]) -> None:
    path = dialogs.save_file(window.pages, "Save the model", f"{item.name}.hip", _MODEL_FILTER)
    if path is None:
        return

    def work(progress: Progress) -> None:
        from hipviewer.model.file import save_model

        save_model(item.value, path)

    def done(_: None) -> None:
        for other in window.study.of_kind("model"):
            if other.id == item.id or other.path == path:
                window.study.amend(other.id, path=path if other.id == item.id else None)
        window.tell(f"Wrote {path}")

    run_for_window(window, "Saving the model", work, done)


def ask_write_report(window: Host, title: str) -> None:
    if not window.study.items and not window.study.results:
        window.banner.notice("There is nothing to report yet. Open some data first.")
        return
    from hipviewer.gui.report_dialog import ReportDialog

    dialog = ReportDialog(window, title)
    dialogs.show(dialog)
    dialog.finish()


def _open_model(window: Host, path: Path) -> None:
    def work(progress: Progress) -> Any:
        from hipviewer.model.file import load_model

        return load_model(path)

    def done(model: Any) -> None:
        window.study.add_model(model, path.stem, path=path)
        window.tell(f"Opened {path}")
        if window.pages.current_name == "data" and window.study.dataset is None:
            window.go("train")

    run_for_window(window, "Opening the model", work, done)


def _page_for_tables(paths: Sequence[Path]) -> str:
    from hipviewer.study.table_kind import page_for_table

    pages = set(map(page_for_table, paths))
    return pages.pop() if len(pages) == 1 else "data"


def _page_for_images(paths: Sequence[Path], progress: Progress) -> str:
    from hipviewer.datasets.volume_paths import are_volumes

    return "segment" if are_volumes(paths, progress) else "data"


def _hand_over(window: Host, name: str, paths: Sequence[Path]) -> None:
    window.go(name, lambda page: page.open_paths(paths))
