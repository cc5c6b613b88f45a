from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import hipviewer
from hipviewer.datasets.decisions import decision_of, without_test_decisions
from hipviewer.gui.merge_dialog import ask_to_merge

Key = Qt.Key


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Four views of a training patient, all stored with the chest wall at the left, and one of a test patient."""
    folder, rows = (
        tmp_path_factory.mktemp("views"),
        ["file,label,patient,split,side,view,xmin,ymin,xmax,ymax"],
    )
    views = ["A,train,L,MLO", "A,train,R,CC", "A,train,L,CC", "A,train,R,MLO", "B,test,L,CC"]
    for number, view in enumerate(views):
        image, boxes = hipviewer.simulate_mammogram((260, 200), int(number in (0, 4)), seed=number)
        hipviewer.write_png(folder / f"{number}.png", image.pixels, spacing=image.spacing, simulated=True)
        edges = ",".join(map(str, boxes[0].edges)) if boxes else ",,,"
        rows.append(f"{number}.png,{'mass' if boxes else 'normal'},{view},{edges}")
    (folder / "views.csv").write_text("\n".join(rows))
    return folder / "views.csv"


@pytest.fixture(scope="module")
def scanned(table, trained_model):
    study = hipviewer.Study()
    model, dataset = study.add_model(trained_model), study.add_dataset(hipviewer.open_dataset(table))
    return (
        model,
        dataset,
        hipviewer.run_scan(hipviewer.ScanRequest(model=model, dataset=dataset, picture=False)),
    )


@pytest.fixture
def page(user, scanned):
    model, dataset, scan = scanned
    user.window.study.add(dataset)
    user.window.study.add(model)
    user.window.study.add_result(scan)
    page = user.go("evaluate")
    page.tabs.show_view(page.scan)
    user.settle()
    user.window.activateWindow()
    QApplication.processEvents()
    return page


def press(user, key, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.keyClick(user.window.windowHandle(), key, modifier)
    user.settle()


def decisions(user):
    return [roi for roi in user.window.study.dataset.value.rois if decision_of(roi)]


def on_screen(view, place):
    return view.to_screen().map(QPointF(*place)).toPoint()


def test_views_hang_back_to_back_and_zoom_to_the_same_depth(user, page):
    reviewer = page.scan.reviewer
    reviewer.go_to(reviewer.session.best_on([("0.png", 0)]))
    user.settle()
    right, left, *_ = views = reviewer.hanging.views
    assert [view.title for view in views] == ["R CC, mirrored", "L CC", "R MLO, mirrored", "L MLO"]
    assert (on_screen(right, (0, 0)).x(), on_screen(left, (0, 0)).x()) == (right.width(), 0)
    at = QPointF(on_screen(left, (100, 120)))
    left.zoom_about(at, 4)
    assert left.to_image(at).toTuple() == pytest.approx((100, 120), abs=1)
    assert right.to_image(QPointF(right.width() - at.x(), at.y())).toTuple() == pytest.approx(
        (100, 120), abs=1
    )
    left.contrast.drag(30, 10)
    assert len({view.contrast.window for view in views}) == 1


def test_keys_decide_best_first_and_a_test_patients_decisions_are_not_trained_on(user, page, answers):
    reviewer, study = page.scan.reviewer, user.window.study
    answers.append("cyst")
    for key in (Key.Key_Y, Key.Key_N, Key.Key_L):
        press(user, key)
    assert [(decision_of(roi), roi.label) for roi in decisions(user)] == [
        ("accepted", "mass"),
        ("rejected", "normal"),
        ("relabelled", "cyst"),
    ]
    assert reviewer.target.position >= 3 and not page.stale_banner.text
    press(user, Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert len(decisions(user)) == 2 and reviewer.target.position == 2
    reviewer.go_to(reviewer.session.best_on([("4.png", 0)]))
    user.settle()
    assert "never trained on" in reviewer.standing.text()
    press(user, Key.Key_N)
    resplit = [replace(roi, split="train") for roi in study.dataset.value.rois]
    assert {roi.patient for roi in without_test_decisions(resplit) if decision_of(roi)} <= {"A"}


def test_a_click_adds_a_finding_whose_outline_can_be_dragged(user, page):
    reviewer = page.scan.reviewer
    view = reviewer.hanging.views[0]
    press(user, Key.Key_O)
    user.drag(view, on_screen(view, (60, 100)), on_screen(view, (130, 170)))
    user.settle()
    (added,) = decisions(user)
    points = np.reshape(added.outline, (-1, 2))
    top = points[points[:, 1].argmin()]
    user.drag(view, on_screen(view, top), on_screen(view, top - (0, 20)))
    user.settle()
    (corrected,) = decisions(user)
    assert decision_of(corrected) == "added" and "Diameter" in reviewer.measures.text()
    assert corrected.box.edges == pytest.approx(replace(added.box, top=added.box.top - 20).edges, abs=3)


def test_an_outline_drawn_anew_accepts_its_mark(user, page):
    reviewer = page.scan.reviewer
    view, (x, y) = reviewer.hanging.view_of(reviewer.target.key), reviewer.target.place
    first, *others = (
        on_screen(view, (x + across, y + down)) for across, down in [(0, -20), (20, 10), (-10, 10)]
    )
    QTest.mousePress(view, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, first)
    for corner in others:
        QTest.mouseMove(view, corner)
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, others[-1])
    user.settle()
    (drawn,) = decisions(user)
    assert decision_of(drawn) == "accepted" and hipviewer.Outline.of(drawn.outline).area == pytest.approx(
        450, rel=0.1
    )


def test_another_detectors_marks_are_judged_beside_ours(user, page, tmp_path):
    (tmp_path / "theirs.csv").write_text("file,x,y,score\n0.png,5,5,0.9\n4.png,5,5,0.2\n1.png,9,9,0.5")
    user.window.open_paths([tmp_path / "theirs.csv"])
    user.settle()
    tab = page.accuracy
    assert page.tab is tab and tab.values.table.header[1:] == ["Model", "theirs"]
    tab.curve.setCurrentText("FROC by size")
    tab.curve.activated.emit(tab.curve.currentIndex())
    user.settle()
    (result,) = user.window.study.results_of("evaluate/froc")
    assert tab.plot.plot.title.startswith("FROC by size") and result.details.settings.by == ("size",)


def test_a_new_scan_is_reviewed_in_place_of_the_marks_on_show(user, page, tmp_path):
    (tmp_path / "theirs.csv").write_text("file,x,y,score\n0.png,5,5,0.9\n4.png,5,5,0.2")
    user.window.open_paths([tmp_path / "theirs.csv"])
    user.settle()
    user.window.study.remove_result(page.scan.mark_sources()["Model"].id)
    page.tabs.show_view(page.scan)
    page.scan.start()
    page.refresh()
    user.settle()
    assert page.scan.reviewer.session.marks.name == "Model" and page.scan.legend.text() == "Pink: theirs."


def test_a_model_of_whole_mammograms_leads_to_scanning_and_not_to_a_roc(user, findings_csv, whole_model):
    study = user.window.study
    study.add_dataset(hipviewer.open_dataset(findings_csv))
    study.add_model(whole_model)
    page = user.go("evaluate")
    assert page.tab is page.scan
    page.tabs.show_view(page.roc)
    user.settle()
    assert page.tab is page.roc


def test_a_click_on_the_data_page_outlines_a_mass_and_data_sets_merge(user, table, answers):
    study, films = user.window.study, hipviewer.open_dataset(table)
    study.add_dataset(films.subset([4]))
    study.add_dataset(films.subset([1]))
    viewer = user.go("data").viewer
    user.click(viewer.draw)
    QTest.mouseClick(viewer.view, Qt.MouseButton.LeftButton, pos=on_screen(viewer.view, (80, 150)))
    user.settle()
    assert study.dataset.value.rois[0].outline and "Spiculation" in viewer.measures.text()
    answers.append(lambda dialog: True)
    ask_to_merge(user.window)
    user.settle()
    assert study.dataset.value.label_counts() == {"mass": 2} and study.dataset.edited


def test_marks_export_from_the_window_with_the_review(user, page, answers, tmp_path):
    press(user, Key.Key_N)
    answers.append(tmp_path / "marks.csv")
    user.click(page.scan.export)
    marks = hipviewer.open_dataset(tmp_path / "marks.csv").rois
    assert len(marks) == 15 and [roi.columns["review"] for roi in marks].count("rejected") == 1


def test_mammograms_that_are_opened_later_take_the_place_of_those_chosen(user, page):
    first = page.scan.chosen
    page.scan.choose(first.id)
    later = page.study.add_dataset(first.value.only_split("test"))
    assert page.scan.chosen.id == later.id
    page.scan.choose(first.id)
    assert page.scan.chosen.id == first.id
