import subprocess
import sys

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLabel, QMenu, QTextBrowser

from hipviewer.analyses.saved_study import load_study
from hipviewer.gui.page_list import PAGES
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.study.result import Result


def action(window, text):
    return next(each for each in window.actions() if each.text().replace("&", "") == text)


def test_the_window_comes_up_before_any_heavy_import():
    script = "import sys, hipviewer.gui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "numba", "scipy", "pyqtgraph", "vtkmodules", "pydicom", "typer"} & set(
        loaded.split()
    )


@pytest.mark.parametrize("name", PAGES)
def test_an_empty_page_says_what_it_needs(user, window, name):
    page = user.go(name)
    assert list(window.pages.built) == [name]
    assert page.is_empty and page.empty.text.text() and page.empty.buttons


def test_a_dropped_folder_opens_and_is_remembered(user, window, make_window, simulated_folder):
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(simulated_folder)])
    how = (
        Qt.DropAction.CopyAction | Qt.DropAction.MoveAction,
        content,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.ShiftModifier,
    )
    for event in (QDragEnterEvent(QPointF(500, 300), *how), QDropEvent(QPointF(500, 300), *how)):
        QApplication.sendEvent(window, event)
        assert event.isAccepted() and event.dropAction() == Qt.DropAction.CopyAction
    user.settle()
    assert len(window.study.dataset.value.rois) == 120

    other = make_window()
    menu = next(menu for menu in other.menuBar().findChildren(QMenu) if "recent" in menu.title())
    menu.aboutToShow.emit()
    menu.actions()[0].trigger()
    user.settle(other)
    assert other.study.dataset.value.source == simulated_folder


def test_the_study_list_chooses_renames_and_removes(user, window, simulated_folder, answers, qtbot):
    for _ in range(2):
        window.open_paths([simulated_folder])
        user.settle()
    tree, (first, second) = window.study_list, window.study.of_kind("dataset")
    qtbot.mouseClick(
        tree.viewport(), Qt.MouseButton.LeftButton, pos=tree.visualItemRect(tree.item(1)).center()
    )
    assert window.study.dataset.id == first.id
    answers.append("<b>R&D")
    qtbot.keyClick(tree, Qt.Key.Key_F2)
    user.settle()
    assert tree.item(1).text() == "<b>R&D" and "&lt;b&gt;R&amp;D" in tree.item(1).toolTip()
    for name in PAGES:
        labels = user.go(name).findChildren(QLabel)
        assert all(
            label.textFormat() == Qt.TextFormat.PlainText for label in labels if "<b>R" in label.text()
        )
    answers.extend([None, "Remove"])
    for left in ([first.id, second.id], [second.id]):
        qtbot.keyClick(tree, Qt.Key.Key_Delete)
        assert list(window.study.items) == left


def test_the_layout_is_remembered(user, window, make_window, simulated_folder):
    window.open_paths([simulated_folder])
    user.settle()
    action(window, "Show or hide the study list").trigger()
    user.settle()
    user.go("data").split.setSizes([400, 600])
    window.shut_down(discard=True)
    other = make_window()
    other.open_paths([simulated_folder])
    user.settle(other)
    left, right = other.pages.built["data"].split.sizes()
    assert other.study_dock.isHidden() and other.rail.width() < 60 and left < right
    action(other, "Reset layout").trigger()
    user.settle(other)
    left, right = other.pages.built["data"].split.sizes()
    assert other.study_dock.isVisible() and other.rail.width() > 150 and left > right


def test_help_lists_the_keys_of_the_window_the_views_and_the_pages(user, window, answers):
    texts = []
    answers.append(lambda dialog: texts.append(dialog.findChild(QTextBrowser).toPlainText()))
    action(window, "Keys and mouse").trigger()
    user.settle()
    assert all(words in texts[0] for words in ("Ctrl+S", "Zoom about the pointer", "Exclude the selected"))


def test_the_demo_fills_every_page_and_all_of_it_is_saved_and_reported(
    user, window, answers, tmp_path, qtbot, monkeypatch
):
    monkeypatch.setattr("hipviewer.gui.demo.ROI_COUNT", 48)
    action(window, "Open the demo").trigger()
    qtbot.waitUntil(lambda: not window.demo.running, timeout=280_000)
    assert window.pages.current_name == "evaluate" and not window.controller.autosaver.unsaved
    for name in PAGES:
        page = user.go(name)
        assert not page.is_empty and page.banner.role != "error", name
    plots = [view.figure for view in user.go("evaluate").findChildren(PlotView) if view.figure]
    assert plots and [plot.title for plot in plots if not plot.simulated] == []
    results = window.study.results.values()
    assert {result.page for result in results} >= set(PAGES) - {"data"}
    assert {result.kind for result in results} >= {"evaluate/outlines", "synthesize/alteration"}
    assert all(
        made.simulated for made in [*window.study.items.values(), *results] if getattr(made, "figures", 1)
    )

    def write_up(dialog):
        dialog.fields["ethics"].setPlainText("No <b>patients</b> took part.")
        dialog.supplement.setChecked(False)
        user.settle()
        assert "No <b>patients</b> took part." in dialog.preview.toPlainText() and dialog.preview.images
        user.click(user.button("Save report…", dialog))

    answers.extend([write_up, tmp_path / "report.html", tmp_path / "demo.hipstudy"])
    user.click("Report…")
    action(window, "Save study").trigger()
    user.settle()
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "simulated" in report and "took part" in report and "Table S1" not in report
    assert load_study(tmp_path / "demo.hipstudy").study.results.keys() == window.study.results.keys()

    action(window, "New study").trigger()
    user.settle()
    window.open_paths([tmp_path / "demo.hipstudy"])
    user.settle()
    for name in PAGES:
        page = user.go(name)
        assert not page.is_empty and not page.stale_banner.text and page.banner.role != "error", name


def test_a_table_goes_to_the_page_that_it_is_for(user, window, simulated_folder, tmp_path):
    scores = tmp_path / "scores.csv"
    scores.write_text("Label;Score\n" + "".join(f"{index % 2};{index},5\n" for index in range(20)))
    for path, page in [(scores, "evaluate"), (simulated_folder / "labels.csv", "data")]:
        window.open_paths([path])
        user.settle()
        assert window.pages.current_name == page and not window.pages.current.is_empty


def test_focus_that_moves_on_chooses_no_other_data_set(user, window, simulated_folder):
    for _ in range(2):
        window.open_paths([simulated_folder])
        user.settle()
    chosen = window.study.dataset
    for _ in range(40):
        window.focusNextChild()
    assert window.study.dataset.id == chosen.id == window.study.of_kind("dataset")[1].id


def test_the_study_list_reopens_ticks_renames_and_deletes_results(user, window, answers, qtbot):
    study, rows = window.study, window.study_list
    first, second = (study.add_result(Result("data/cut", "Cutting")) for _ in range(2))
    study.add_result(Result("data/cut", "Kept by a page", listed=False))
    user.go("train")
    assert [rows.item(row).text() for row in range(rows.count())] == ["Results", "Cutting", "Cutting (2)"]
    place = rows.visualItemRect(rows.item(1))
    qtbot.mouseClick(
        rows.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(place.left() + 9, place.center().y())
    )
    user.settle()
    assert not study.results[first.id].in_report and window.pages.current_name == "train"
    qtbot.mouseClick(rows.viewport(), Qt.MouseButton.LeftButton, pos=place.center())
    user.settle()
    assert study.current_result("data/cut").id == first.id and window.pages.current_name == "data"
    answers.extend(["Masses", "Delete"])
    qtbot.keyClick(rows, Qt.Key.Key_F2)
    assert study.results[first.id].title == "Masses"
    qtbot.keyClick(rows, Qt.Key.Key_Delete)
    assert first.id not in study.results and second.id in study.results
