import shlex
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QDoubleSpinBox
from sklearn.metrics import roc_auc_score

from hipviewer import save_study
from hipviewer.analyses.evaluate.evaluation import ROC, SCAN
from hipviewer.datasets.edits import changed
from hipviewer.datasets.open import open_dataset
from hipviewer.figures.plot import Picture
from hipviewer.io.tables.read import read_table
from hipviewer.io.tables.write import write_table
from hipviewer.model.scoring import score
from hipviewer.model.settings import TrainSettings
from hipviewer.model.training import finish_training, train
from hipviewer.study.state import Selection
from tests.simulated_findings import write_simulated_mammograms

QUICK = TrainSettings("paper", labels_per_level=(2, 1), iterations=1)


@pytest.fixture(scope="module")
def dataset(simulated_folder):
    return open_dataset(simulated_folder)


@pytest.fixture(scope="module")
def held_out(trained_model, dataset):
    return score(trained_model, dataset.only_split("test"))


@pytest.fixture
def page(user, dataset, trained_model):
    user.window.study.add_dataset(dataset)
    user.window.study.add_model(trained_model, "<b>Ours")
    page = user.go("evaluate")
    user.click(page.action)
    return page


def click_at(user, widget, position):
    user.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=position)
    user.settle()


def open_tab(user, tab):
    tabs = user.window.pages.built["evaluate"].tabs
    group = tab.parent().parent()
    for holder, part in [(tabs, group), (group, tab)]:
        if holder.count() > 1:
            click_at(user, holder.tabBar(), holder.tabBar().tabRect(holder.indexOf(part)).center())
    return tab


def pick(user, choice, text):
    choice.setCurrentIndex(choice.findText(text))
    choice.activated.emit(choice.currentIndex())
    user.settle()


def truth_of(scores):
    return np.array([roi.label == "mass" for roi in scores.rois])


def test_the_roc_is_of_unseen_patients_and_its_commands_repeat_it(
    user, page, held_out, cli, tmp_path, monkeypatch
):
    expected = roc_auc_score(truth_of(held_out), held_out.score)
    assert page.roc.auc.text() == f"AUC {expected:.3f}"
    assert page.roc.counts.text().startswith(f"{len(held_out.rois)} cases")
    assert page.roc.curve.plot.title == "ROC curve (simulated, test data)"
    assert "&lt;b&gt;Ours" in page.roc.curve.legend.text()
    result = page.study.current_result(ROC)
    assert isinstance(result.figures[-1], Picture) and "patients" in result.methods
    monkeypatch.chdir(tmp_path)
    save_study(page.study, tmp_path / "STUDY.hipstudy")
    *before, roc = result.commands
    for command in before:
        assert cli(*command).status == 0, shlex.join(command)
    at = roc.index("--figures")  # drawing them all would take seconds
    assert f"{expected:.4f}" in cli(*roc[:at], *roc[at + 2 :]).out


def test_training_data_is_never_shown_as_a_test(user, page):
    pick(user, page.sources.rois, "Split: train")
    assert page.roc.auc.text().startswith("Training AUC")
    assert page.roc.warning.isVisible() and "Not a test result" in page.roc.warning.text()
    result = page.study.current_result(ROC)
    assert all("not a test" in figure.title for figure in result.figures)
    assert "Not a test result" in result.methods


def test_dragging_the_threshold_moves_the_table_the_errors_and_the_stored_result(user, page, held_out):
    view, target = page.roc.histogram, float(np.percentile(held_out.score, 80))
    start, end = (view.position_of(x, 5) for x in (page.follower.shown.evaluation.point.threshold, target))
    canvas = view.canvas.viewport()
    user.qtbot.mouseMove(canvas, start)
    user.qtbot.wait(20)
    user.qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    for position in ((start + end) / 2, end):
        user.qtbot.wait(20)  # pyqtgraph drops moves that come faster
        user.qtbot.mouseMove(canvas, position)
    user.qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)
    threshold = page.follower.settings.threshold
    assert threshold == pytest.approx(target, abs=np.ptp(held_out.score) / 50)
    missed = int(np.sum(held_out.score[truth_of(held_out)] < threshold))
    assert page.roc.confusion.table.rows[0][2] == missed > 0
    user.qtbot.waitUntil(lambda: page.study.current_result(ROC).settings["Threshold"] == threshold)
    gallery = open_tab(user, page.errors).misses
    assert gallery.count == missed and len(page.study.results_of(ROC)) == 1
    click_at(user, gallery.viewport(), gallery.cell(0).center())
    worst = np.where(truth_of(held_out), held_out.score, np.inf).argmin()
    assert page.study.selected_roi == held_out.rois[worst] == page.selected.explained.roi


def test_a_point_of_either_plot_leads_to_its_roi_and_why(user, page, held_out):
    curve = page.roc.curve
    line = next(layer for layer in curve.plot.layers if getattr(layer, "ids", None) is not None)
    click_at(user, curve.canvas.viewport(), curve.position_of(line.x[5], line.y[5]))
    assert page.study.selected_roi == held_out.rois[np.argsort(-held_out.score)[4]]
    plane = open_tab(user, page.novelty).plot
    pick(user, page.novelty.kind, "Log-likelihoods")
    oddest = held_out.log_likelihood[:, 0].argmin()
    click_at(user, plane.canvas.viewport(), plane.position_of(*held_out.log_likelihood[oddest, ::-1]))
    assert page.study.selected_roi == held_out.rois[oddest]
    assert page.novelty.gallery.cases[0] == held_out.novelty.argmax()
    user.qtbot.mouseDClick(page.pane.view, Qt.MouseButton.LeftButton)
    user.settle()
    assert page.tab is page.why
    plain, overlaid = (view.grab().toImage() for view in (page.why.roi, page.why.levels[0]))
    assert (
        plain.pixelColor(plain.rect().center()).saturation()
        == 0
        < overlaid.pixelColor(overlaid.rect().center()).saturation()
    )
    page.study.select(Selection(page.study.dataset.id, 0))  # as the Data page does
    user.settle()
    assert (
        page.why.file.text() == page.study.dataset.value.rois[0].file
        and "trained on" in page.why.facts.text()
    )


def test_prevalence_and_subgroups(user, page, held_out):
    tab = open_tab(user, page.calibration)
    tab.prevalence.setValue(1)
    user.settle()
    assert "prevalence of 1%" in tab.plot.caption.text()
    _, _, sensitivity, _, specificity, _, ppv, _ = tab.points.table.rows[1]
    assert ppv == pytest.approx(sensitivity / (sensitivity + 99 * (1 - specificity)))
    assert not any("kind" in figure.title for figure in page.study.current_result(ROC).figures)
    pick(user, open_tab(user, page.subgroups).column, "kind")
    rows = {row[0]: row[3] for row in page.subgroups.table.table.rows}
    hard = np.array([roi.columns["kind"] != "easy" for roi in held_out.rois])
    assert rows["hard, against every mass"] == pytest.approx(
        roc_auc_score(truth_of(held_out)[hard], held_out.score[hard])
    )


def test_a_second_model_and_another_tools_file_get_paired_tests(
    user, page, dataset, held_out, answers, tmp_path
):
    page.study.add_model(train(dataset.only_split("train"), QUICK), "Paper")
    user.settle()
    assert page.follower.shown.cases.series[0].name == "Paper"
    others = page.sources.others
    click_at(user, others.viewport(), others.visualItemRect(others.item(0)).topLeft() + QPoint(9, 8))
    theirs = np.random.default_rng(0).random(len(held_out.rois))
    rows = [[roi.path.stem, roi.label, value] for roi, value in zip(held_out.rois, theirs, strict=True)]
    write_table(tmp_path / "cnn.csv", ["image", "label", "probability"], rows[::-1])
    answers.append(tmp_path / "cnn.csv")
    user.click("Load scores…")
    summary = page.roc.summary.table.rows
    assert [row[0] for row in summary] == ["Paper", "<b>Ours", "cnn: probability"]
    assert summary[2][1] == pytest.approx(roc_auc_score(truth_of(held_out), theirs))
    assert len(open_tab(user, page.statistics).views["comparison"].table.rows) == 2


def test_figures_of_another_data_set_say_so(user, page, dataset):
    assert not page.stale_banner.text
    other = page.study.add_dataset(dataset.only_split("test"))
    user.settle()
    assert "other scores or ROIs" in page.stale_banner.text
    user.click("Evaluate these")
    assert (
        not page.stale_banner.text and page.follower.shown.dataset == page.study.selection.dataset == other.id
    )


def test_a_table_of_unusual_columns_needs_no_model(user, answers, tmp_path):
    def fill(dialog):
        dialog.positive.set_value("poor")
        dialog.scores.item(0).setCheckState(Qt.CheckState.Checked)
        return True

    write_table(
        tmp_path / "t.csv", ["result", "marker"], zip(["good", "poor"] * 3, [1, 4, 2, 3, 5, 6], strict=True)
    )
    page = user.go("evaluate")
    assert page.is_empty
    answers.extend([tmp_path / "t.csv", fill, lambda dialog: True, tmp_path / "out.csv"])
    user.click("Load scores…")
    assert page.roc.auc.text() == "Unverified AUC 0.778"
    user.click(page.roc.curve.export_button)
    assert read_table(tmp_path / "out.csv").header[:3] == (
        "series",
        "False positive rate (1 − specificity)",
        "Sensitivity",
    )
    answers.append(tmp_path / "t.csv")
    user.click(page.roc.summary.export_button)
    assert "never overwritten" in page.banner.text and read_table(tmp_path / "t.csv").header[0] == "result"
    assert open_tab(user, page.novelty).is_empty
    user.click(page.sources.forget)
    assert page.roc.auc.text() == "Unverified AUC 0.778" and not page.sources.available()
    page.study.remove_result(page.follower.result_id)
    user.settle()
    assert page.is_empty and not page.study.results


def test_a_reopened_study_shows_the_same_and_knows_when_it_is_stale(user, page, make_window, tmp_path):
    page.follower.choose(prevalence=0.1, threshold=np.inf)
    page.options.fields["sensitivity"].setValue(1)
    user.settle()
    save_study(page.study, tmp_path / "study.hipstudy")
    again = make_window()
    again.open_paths([tmp_path / "study.hipstudy"])
    user.settle(again)
    again.go("evaluate")
    user.settle(again)
    other = again.pages.built["evaluate"]
    assert other.roc.summary.table.rows == page.roc.summary.table.rows
    assert other.options.value().sensitivity == 1
    assert other.follower.settings == page.follower.settings and not other.stale_banner.text
    item = page.study.dataset
    page.study.update(item.id, replace(item.value, rois=item.value.rois[:60]))
    user.settle()
    assert "has changed" in page.stale_banner.text
    page.study.remove(page.study.model.id)
    user.settle()
    assert page.roc.is_empty and page.roc.empty.title.text() == "No model yet"


def test_one_class_of_data_has_novelty_and_says_why_it_has_no_roc(user, dataset, trained_model):
    user.window.study.add_dataset(
        replace(dataset, rois=tuple(replace(roi, label="") for roi in dataset.rois))
    )
    user.window.study.add_model(trained_model)
    page = user.go("evaluate")
    user.click(page.action)
    assert page.tab is page.novelty and page.novelty.gallery.count == len(page.follower.shown.cases)
    assert "both classes" in page.banner.text and open_tab(user, page.roc).is_empty


def test_cross_validation_needs_no_model_and_can_be_studied(user, dataset):
    user.window.study.add_dataset(dataset)
    page = user.go("evaluate")
    tab = open_tab(user, page.validation)
    tab.design.fields["folds"].setValue(2)
    user.click(tab.action)
    *folds, pooled = tab.table.table.rows
    assert len(folds) == 2 and pooled[1] + pooled[2] == len(dataset.rois)
    user.click("Study these scores")
    assert page.roc.auc.text() == f"AUC {pooled[3]:.3f}" and "cross-validation" in page.roc.curve.plot.title
    commands = [
        command for result in page.study.results.values() if result.listed for command in result.commands
    ]
    assert len({command[-1] for command in commands}) == len(commands) == 3


def reopen(user, result):
    study = user.window.study
    study.reopen_result(result.id)
    user.window.go("evaluate", lambda page: page.show_result(result))
    user.settle()


def test_each_analysis_is_kept_once_and_can_be_reopened(user, page):
    page.follower.choose(prevalence=0.1)
    user.settle()
    test = page.roc.auc.text()
    for choice in ("Split: train", "Not trained on", "Split: train"):
        pick(user, page.sources.rois, choice)
    first, second = page.study.results_of(ROC)
    assert (first.title, second.title) == ("ROC: <b>Ours on rois", "ROC: <b>Ours on rois (train)")
    page.follower.choose(prevalence=0.3)
    reopen(user, first)
    assert page.roc.auc.text() == test and page.sources.rois.currentText() == "Not trained on"
    assert page.follower.settings.prevalence == 0.1 and not page.stale_banner.text


def test_the_first_auc_is_shown_beside_an_edited_one_even_if_it_was_deleted(user, page, dataset):
    first = page.roc.auc.text().removeprefix("AUC ")
    worst = int(page.follower.shown.rois[page.follower.shown.cases.scores.argmax()])
    page.study.remove_result(page.follower.result_id)
    page.study.update(page.study.dataset.id, changed(dataset, [worst], label="normal"))
    user.settle()
    user.click(page.action)
    assert page.roc.interval.text().startswith(f"{first} as first evaluated")
    assert "0 cases excluded and 1 relabelled" in page.roc.warning.text()


def test_a_table_of_other_cases_is_not_shown_beside_the_last_roi(user, page, tmp_path):
    assert page.selected.explained is not None
    write_table(tmp_path / "t.csv", ["label", "score"], [[0, 1], [1, 2], [0, 3], [1, 4]])
    page.open_paths([tmp_path / "t.csv"])
    user.settle()
    assert page.roc.auc.text() == "Unverified AUC 0.750" and page.selected.explained is None


def test_a_model_of_other_classes_is_not_offered(user, page, dataset):
    renamed = tuple(
        replace(roi, label={"mass": "malignant"}.get(roi.label, "benign")) for roi in dataset.rois
    )
    item = page.study.add_model(train(replace(dataset, rois=renamed[:40]), QUICK), "Pathology")
    user.settle()
    assert page.sources.main.value() == item.id and not page.sources.others.count()


def test_the_curve_does_not_wait_for_an_unfinished_model(user, dataset):
    study, training = user.window.study, dataset.subset(range(40))
    study.add_dataset(dataset)
    item = study.add_model(train(training, TrainSettings(iterations=1), detector_only=True))
    page = user.go("evaluate")
    user.click(page.action)
    assert page.roc.auc.text().startswith("AUC") and not open_tab(user, page.why).is_empty
    assert open_tab(user, page.novelty).empty.title.text() == "Novelty is still to come"
    study.amend(item.id, value=finish_training(item.value, training))
    user.settle()
    assert page.novelty.gallery.count == len(page.follower.shown.cases) and len(study.results_of(ROC)) == 1


def test_the_marks_on_show_are_those_that_were_asked_for(user, trained_model, tmp_path):
    study = user.window.study
    study.add_dataset(write_simulated_mammograms(tmp_path, 2, (260, 200)))
    study.add_model(trained_model, "First")
    tab = open_tab(user, user.go("evaluate").scan)
    user.click(tab.action)
    reviewer = tab.reviewer
    one, other = reviewer.session.rows
    for key in (one, other, one):  # back before the other has loaded
        reviewer.go_to(reviewer.session.best_on([key]))
    user.settle()
    assert [view.key for view in reviewer.hanging.views] == [one] and not tab.source.isVisible()
    study.add_model(trained_model, "Second")
    user.settle()
    assert tab.source.isVisible() and tab.source.currentText() == "First"
    user.click(tab.action)
    assert reviewer.session.marks.name == "Second"
    first, _ = study.results_of(SCAN)
    reopen(user, first)
    assert reviewer.session.marks.name == "First" and tab.model.currentText() == "First"


def test_the_pixel_size_of_mammograms_is_asked_for(user, trained_model, answers, tmp_path):
    def fill(dialog):
        dialog.findChild(QDoubleSpinBox).setValue(0.2)
        return True

    films = write_simulated_mammograms(tmp_path, 1, (260, 200))
    user.window.study.add_dataset(changed(films, [0], spacing=5))
    user.window.study.add_model(trained_model)
    page = user.go("evaluate")
    user.click(open_tab(user, page.scan).action)
    assert "would measure 1,300 mm" in page.banner.text and page.scan.is_empty
    answers.append(fill)
    user.click(page.banner.button)
    assert "false positive per image" in page.scan.headline.text()


def test_every_result_of_a_released_study_reopens(user, released_studies):
    user.window.open_paths([released_studies / "mammograms.hipstudy"])
    user.settle()
    page, results = user.go("evaluate"), user.window.study.results
    reopen(user, results["evaluate/scan"])
    assert page.tab is page.scan and len(page.scan.reviewer.hanging.views[0].marks) >= 4
    reopen(user, results["evaluate/validation"])
    assert len(page.tab.table.table.rows) == 3 and page.validation.design.value().folds == 2
    reopen(user, results["evaluate/roc"])
    assert len(page.tab.summary.table.rows) == 3 and not page.stale_banner.text
