import shlex
import shutil
import time
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox

from hipviewer import save_model, save_study, simulate_rois, write_png
from hipviewer.analyses.train import training
from hipviewer.figures.plot import Line
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.model.file import load_model, model_bytes
from hipviewer.model.model import UnfinishedModel
from hipviewer.study.commands import STUDY_ARGUMENT


@pytest.fixture
def page(user, window, simulated_folder):
    """The Train page on an open data set, set up for a quick training."""
    window.open_paths([simulated_folder])
    user.settle()
    page = user.go("train")
    page.form.settings.fields["preset"].set_value("paper")
    page.form.settings.fields["iterations"].setValue(2)
    return page


def change_rois(user, change):
    study = user.window.study
    study.update(
        study.dataset.id, replace(study.dataset.value, rois=tuple(map(change, study.dataset.value.rois)))
    )
    user.settle()


def test_from_a_folder_to_the_roc_by_clicks(user, window, answers, simulated_folder):
    user.go("data")
    answers.append(simulated_folder)
    user.click("Open folder…")
    page = user.go("train")
    assert page.form.split.currentText() == "From the table" and page.form.positive.value() == "mass"
    user.click("Expert settings")
    for _ in range(3):
        user.qtbot.keyClick(page.form.settings.fields["iterations"], Qt.Key.Key_Up)
    user.click(page.train_button)
    assert [(line.name, len(line.y)) for line in page.monitor.likelihood.plot.layers] == [
        ("normal", 3),
        ("mass", 3),
    ]
    assert page.badge.isVisible()

    user.click("Evaluate on 36 held-out ROIs")
    evaluate = window.pages.current
    plots = [view.plot for view in evaluate.findChildren(PlotView) if view.isVisible() and view.plot]
    roc = next(plot for plot in plots if "ROC" in plot.title)
    curve = next(layer for layer in roc.layers if isinstance(layer, Line) and "AUC" in layer.name)
    assert float(curve.name.split("AUC")[1].split()[0]) > 0.7
    data, held_out = window.study.held_out(window.study.model)
    assert held_out == [index for index, roi in enumerate(data.value.rois) if roi.split == "test"]


def test_the_empty_page_has_the_button_that_fills_it(user, answers, simulated_folder):
    page = user.go("train")
    assert page.is_empty
    answers.append(simulated_folder)
    user.click("Open folder…")
    assert user.go("train").split_view.table.rows[-1][0] == "All"


def test_the_recorded_commands_give_the_same_model(user, window, page, cli, tmp_path, monkeypatch):
    change_rois(user, lambda roi: replace(roi, excluded=roi.file.endswith("1.png")))
    page.form.split.set_value(("patient", ""))
    page.form.seed.setValue(5)
    page.form.settings.fields["labels_per_level"].setText("3 2")
    user.click(page.train_button)
    monkeypatch.chdir(tmp_path)
    save_study(window.study, tmp_path / STUDY_ARGUMENT)
    result = window.study.current_result("train/model", window.study.model)
    for command in result.commands:
        assert cli(*command).status == 0, shlex.join(command)
    trained, again = window.study.model.value, load_model(next(tmp_path.glob("model-*.hip")))
    assert "drawn by patient with the seed 5" in result.methods
    assert again.record.classes == trained.record.classes
    assert trained.record.classes["mass"].labels_per_level[:2] == (3, 2)
    assert "exists already" in cli(*result.commands[0]).err


def test_the_search_shows_its_description_lengths(user, window, page):
    change_rois(user, lambda roi: replace(roi, excluded=int(roi.file[-9:-4]) >= 20))
    page.form.settings.fields["search"].setChecked(True)
    user.click(page.train_button)
    kept, rejected = page.monitor.search.plot.layers[:2]
    assert page.monitor.search.isVisible() and kept.y[0] == 0 and list(kept.y) == sorted(kept.y, reverse=True)
    assert len(rejected.y) and rejected.y[-1] > kept.y[-1]


def test_the_curve_grows_live_and_cancel_leaves_no_model(user, window, page, qtbot):
    page.form.settings.fields["iterations"].setValue(10_000)
    user.click(page.train_button, wait=False)
    view = page.monitor.likelihood
    qtbot.waitUntil(
        lambda: view.plot is not None and any(len(line.y) > 2 for line in view.plot.layers), timeout=240_000
    )
    user.click("Cancel training")
    assert window.study.model is None and page.train_button.isVisible() and not page.banner.text


def test_closing_during_training_asks_and_stops(user, window, page, answers, qtbot):
    page.form.settings.fields["iterations"].setValue(10_000)
    user.click(page.train_button, wait=False)
    qtbot.waitUntil(page.cancel_button.isVisible)
    answers.append(None)
    assert not window.close() and page.cancel_button.isVisible()
    answers.extend(["Stop", "Discard"])
    with qtbot.waitSignal(window.closed, timeout=240_000):
        window.close()
    assert window.jobs.idle and not window.isVisible()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda roi: replace(roi, patient="<b>one"), "on both sides of the split: '<b>one'"),
        (lambda roi: replace(roi, label="rare") if roi.file.endswith("000.png") else roi, "too few ROIs"),
        (lambda roi: replace(roi, label={"mass": "left", "normal": "right"}[roi.label]), "which is positive"),
        (lambda roi: replace(roi, excluded=True), "no ROIs to train on"),
    ],
)
def test_bad_data_is_refused_in_place(user, window, page, change, message):
    change_rois(
        user, lambda roi: change(replace(roi, split="train") if roi.file.endswith("000.png") else roi)
    )
    page.form.split.setCurrentIndex(0)
    user.click(page.train_button)
    assert message in page.banner.text and window.study.model is None


def test_another_column_and_a_chosen_positive_class(user, window, page):
    page.form.column.set_value("kind")
    user.settle()
    positive = page.form.positive.itemText(page.form.positive.count() - 1)
    page.form.positive.set_value(positive)
    user.click(page.train_button)
    data = window.study.dataset
    assert data.name == "rois by kind" and window.study.held_out(window.study.model)[0] is data
    assert window.study.model.value.classes == tuple(data.value.label_counts())
    assert window.study.model.value.positive == positive


def test_an_edit_of_a_training_roi_marks_the_model_stale_until_it_is_trained_again(user, window, page):
    user.click(page.train_button)
    change_rois(user, lambda roi: replace(roi, excluded=roi.split == "test" and roi.file.endswith("7.png")))
    assert not page.stale_banner.text
    change_rois(user, lambda roi: replace(roi, excluded=roi.file.endswith("7.png")))
    assert "“rois” has changed" in page.stale_banner.text
    user.click("Train again")
    assert not page.stale_banner.text and len(window.study.of_kind("model")) == 2


def test_a_model_is_saved_and_opened_and_a_truncated_one_refused(user, window, page, answers, tmp_path):
    user.click(page.train_button)
    trained, path = window.study.model, tmp_path / "mon modèle.hip"
    answers.extend([path, path])
    user.click("Save model…")
    user.click("Open model…")
    assert page.heading.text() == "mon modèle"
    assert model_bytes(window.study.model.value) == model_bytes(trained.value)
    path.write_bytes(path.read_bytes()[:-100])
    window.open_paths([path])
    user.settle()
    assert "truncated" in window.banner.text and len(window.study.of_kind("model")) == 2


def test_unreadable_rois_are_named(user, window, simulated_folder, tmp_path):
    folder = shutil.copytree(simulated_folder, tmp_path / "rois")
    window.open_paths([folder])
    user.settle()
    lost = next(roi for roi in window.study.dataset.value.rois if roi.split == "train")
    lost.path.unlink()
    page = user.go("train")
    page.form.settings.fields["preset"].set_value("paper")
    page.form.settings.fields["iterations"].setValue(1)
    user.click(page.train_button)
    assert f"1 unreadable ROI: {lost.file}" in page.banner.text


def test_a_model_that_is_cancelled_after_its_detector_is_kept_unfinished_and_finished_later(
    user, window, page, qtbot, answers, trained_model, tmp_path, monkeypatch
):
    page.form.settings.set_value(trained_model.record.settings)
    with monkeypatch.context() as patch:
        patch.setattr(
            "hipviewer.model.training.fit_novelty", lambda *_, progress, **__: wait_for_cancel(progress)
        )
        user.click(page.train_button, wait=False)
        qtbot.waitUntil(page.evaluate_button.isVisible, timeout=240_000)
        assert not page.save_button.isEnabled()
        user.click("Cancel training")
    unfinished = window.study.model
    with pytest.raises(UnfinishedModel):
        save_model(unfinished.value, tmp_path / "model.hip")
    save_study(window.study, tmp_path / "saved.hipstudy")
    answers.append("Discard")
    window.open_paths([tmp_path / "saved.hipstudy"])
    user.settle()
    study, page = window.study, user.go("train")
    assert not study.model.value.finished and "not been fitted" in study.current_result("train/model").methods

    user.click("Finish training")
    assert model_bytes(study.model.value) == model_bytes(trained_model)
    assert study.model.fingerprint == unfinished.fingerprint and page.save_button.isEnabled()
    assert "3 iterations" in study.current_result("train/model").methods


def wait_for_cancel(progress):
    while True:
        progress.check()
        time.sleep(0.01)


def test_an_ambiguous_depth_is_asked_for(user, window, answers, tmp_path):
    for index, pixels in enumerate(simulate_rois(16, 32)[0]):
        write_png(tmp_path / "rois" / f"{index}.png", pixels.astype("u2") * (16 if index % 2 else 257))
    window.open_paths([tmp_path / "rois"])
    user.settle()
    page = user.go("train")
    page.form.settings.fields["preset"].set_value("paper")
    page.form.settings.fields["iterations"].setValue(1)
    user.click(page.train_button)
    answers.append(lambda dialog: dialog.findChild(QSpinBox).setValue(16) or True)
    user.click("Give the bit depth…")
    assert window.study.model.value.inputs.white == 65535


def test_the_trainings_of_a_released_study_reopen(user, window, released_studies):
    window.open_paths([released_studies / "mammograms.hipstudy"])
    user.settle()
    page, results = user.go("train"), window.study.results_of("train/model")
    assert results
    for result in results:
        window.study.reopen_result(result.id)
        user.settle()
        stored = next(figure for figure in result.figures if figure.title.startswith("Convergence"))
        assert [list(line.y) for line in page.monitor.likelihood.plot.layers] == [
            list(line.y) for line in stored.layers
        ]
        assert page.monitor.search.isVisible() == bool(result.details.searches)


def test_evaluating_asks_for_the_pixel_size_that_a_model_lacks(
    user, window, answers, trained_model, tmp_path
):
    for index, pixels in enumerate(simulate_rois(8, 64, seed=5)[0]):
        path = tmp_path / "fine" / ("mass", "normal")[index % 2] / f"{index}.png"
        write_png(path, pixels.repeat(2, 0).repeat(2, 1), spacing=(0.1, 0.1))
    window.study.add_model(replace(trained_model, inputs=replace(trained_model.inputs, pixel_size=None)))
    window.open_paths([tmp_path / "fine"])
    user.settle()
    user.go("evaluate").run_default()
    user.settle()
    answers.append(lambda dialog: dialog.findChild(QDoubleSpinBox).setValue(0.2) or True)
    user.click("Give the model's pixel size…")
    assert window.study.model.name == "Model at 0.2 mm"
    assert window.study.results_of("evaluate/roc", window.study.model)


def test_a_comparison_model_does_not_displace_the_current_one(user, window, page, trained_model):
    first = window.study.add_model(trained_model, "First")
    user.click(page.train_button)
    assert window.study.model is first and "still use “First”" in page.banner.text
    user.click("Use “rois paper model”")
    assert window.study.model.value.record.settings.preset == "paper"
    assert page.monitor.classes.table.rows[0][-1] == "completed"


def test_a_training_with_no_curve_yet_shows_its_stages(user, window, findings_csv, monkeypatch):
    def train(rows, settings, progress):
        progress.report(0.1, "Reading")
        while "Reading" not in stages.current.text():
            progress.check()
            time.sleep(0.01)
        while True:
            progress.report(0.5, "Learning")
            time.sleep(0.01)

    monkeypatch.setattr(training, "train_whole_images", train)
    window.open_paths([findings_csv])
    user.settle()
    page = user.go("train")
    stages = page.monitor.stages
    page.train_button.click()
    user.qtbot.waitUntil(lambda: "Learning" in stages.current.text(), timeout=60_000)
    assert stages.isVisible() and "Reading" in stages.done.text() and stages.bar.value() > 100
    user.click(page.cancel_button)


def test_a_table_of_findings_is_trained_on_whole(user, window, findings_csv, whole_model, monkeypatch):
    given = []
    monkeypatch.setattr(training, "train_whole_images", lambda rows, *_: given.append(rows) or whole_model)
    window.open_paths([findings_csv])
    user.settle()
    page = user.go("train")
    assert page.form.images.isVisible() and page.form.whole_images
    user.click(page.train_button)
    assert {roi.split for roi in given[0].rois} == {"train"}
    result = window.study.current_result("train/model", window.study.model)
    assert (
        "--whole-images" in result.commands[-1]
        and "14 findings labelled 'mass' in 16 whole" in result.methods
    )
    assert page.evaluate_button.text() == "Scan the held-out mammograms"
    page.form.settings.fields["preset"].set_value("paper")
    assert not page.form.images.isVisible() and not page.form.whole_images
