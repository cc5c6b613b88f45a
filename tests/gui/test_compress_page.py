import shutil
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

import hipviewer
from hipviewer.analyses.compress.stored import OF_DATASET, OF_IMAGE, SAFE_LOSS
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.simulate import simulate_mammogram
from hipviewer.figures.plot import Picture
from hipviewer.io.write import write_png
from hipviewer.model.compression import compress, decompress
from hipviewer.study.state import Selection
from tests.codec.archive.folders import read_folder, series, write_folder


@pytest.fixture
def page(user, window, trained_model, simulated_folder):
    window.study.add_model(trained_model)
    window.study.add_dataset(hipviewer.open_dataset(simulated_folder))
    return user.go("compress")


def views(page):
    return {cell.view.title: cell.view for cell in page.images.grid.shown}


def reopen(user, result):
    user.window.study.reopen_result(result.id)
    user.window.go(result.page, lambda page: page.show_result(result))
    user.settle()


def only_jpeg_2000(user, page):
    for name, box in page.form.peers.items():
        if box.isChecked() and name != "JPEG 2000":
            user.click(box)


def test_an_empty_page_says_what_it_needs(user, window, trained_model):
    page = user.go("compress")
    assert page.is_empty and "Train a model" in page.empty.buttons
    window.study.add_model(trained_model)
    user.settle()
    assert page.is_empty and "Open image…" in page.empty.buttons


def test_the_slider_moves_every_pane_and_each_shows_what_was_decoded(user, page, trained_model, qtbot):
    assert list(views(page)) == ["Original", "HIP", "HIP, paper's scheme", "JPEG", "JPEG 2000", "JPEG XL"]
    before = {pane.name: pane.measure for pane in page.panes.by_codec.values()}
    qtbot.keyClick(page.images.slider, Qt.Key.Key_PageUp)
    user.settle()
    assert all(pane.measure.size > before[pane.name].size for pane in page.panes.by_codec.values())
    stored = page.loaded.image.benchmark.stored
    content = compress(trained_model, stored, bpp=page.images.rate)
    assert np.array_equal(views(page)["HIP"].pixels, decompress(trained_model, content))
    assert page.images.grid.shown[1].caption.text().startswith(f"{len(content):,} B")
    assert all("Simulated" in view.note for view in views(page).values())


def test_zoom_and_window_are_linked(user, page):
    original, copy = views(page)["Original"], views(page)["JPEG"]
    window = original.contrast.window
    user.drag(copy, QPoint(50, 50), QPoint(90, 70))
    user.drag(copy, QPoint(50, 90), QPoint(50, 30), Qt.MouseButton.RightButton)
    assert original.contrast.window == copy.contrast.window != window
    assert original.camera.zoom == copy.camera.zoom > 1


def test_the_views(user, page, qtbot):
    grid, original, copy = page.images.grid, views(page)["Original"].pixels, views(page)["HIP"].pixels
    user.click("Difference")
    difference = views(page)["HIP − original"]
    assert np.array_equal(difference.pixels, copy.astype(int) - original)
    page.images.gain.setValue(8)
    assert difference.contrast.window.width == pytest.approx(grid.contrast.default.width / 8)
    user.click("Bits spent")
    assert "bits per pixel" in views(page)["Where HIP spends its bits"].describe(3, 3)
    user.click("Split line")
    assert len(grid.shown) == 1 and grid.shown[0].view.split == 0.5
    assert "Simulated" in views(page)["Original  |  HIP"].note
    user.click("Flicker")
    qtbot.waitUntil(lambda: "HIP" in views(page) and views(page)["HIP"].split == 0)
    user.go("data")
    assert not grid.flicker.isActive()


def test_the_selection_is_shared_and_training_images_are_marked(user, window, page, qtbot):
    dataset = window.study.dataset
    for split in ("test", "train"):
        index = next(at for at, roi in enumerate(dataset.value.rois) if roi.split == split)
        window.study.select(Selection(dataset.id, index))
        user.settle()
        assert page.loaded.image.roi is dataset.value.rois[index]
        assert ("Trained on" in views(page)["Original"].note) == (split == "train")
    qtbot.keyClick(views(page)["HIP"], Qt.Key.Key_Down)
    user.settle()
    assert (
        window.study.selection.index == index + 1 and page.loaded.image.roi is dataset.value.rois[index + 1]
    )


def test_results_are_shown_stored_reopened_and_marked_stale(user, window, page, make_window, tmp_path):
    only_jpeg_2000(user, page)
    user.click(page.compare_button)
    assert [view.plot.title for view in page.curves.views] == ["RMSE", "Largest error", "PSNR", "SSIM"]
    assert (
        isinstance(window.study.current_result(OF_IMAGE).figures[0], Picture)
        and window.study.current_result(OF_IMAGE).simulated
    )
    page.form.scope.set_value(OF_DATASET)
    page.form.settings.fields["limit"].setValue(3)
    page.tabs.setCurrentWidget(page.tables)
    user.click(page.compare_button)
    table = page.tables.views[0].table
    assert table.rows[0][0] == "HIP" and "leave out its model" in table.caption
    assert page.tables.heading.text() == "3 of 36 held-out ROIs of rois"

    hipviewer.save_study(window.study, tmp_path / "kept.hipstudy")
    other = type(user)(make_window(), user.qtbot)
    other.window.open_paths([tmp_path / "kept.hipstudy"])
    other.settle()
    reopened = other.go("compress")
    reopened.form.scope.set_value(OF_DATASET)
    reopened.tabs.setCurrentWidget(reopened.tables)
    assert list(map(list, reopened.tables.views[0].table.rows)) == table.rows

    dataset = window.study.dataset
    window.study.update(dataset.id, replace(dataset.value, rois=dataset.value.rois[1:]))
    user.settle()
    assert "Stale" in page.stale_banner.text


def test_each_result_is_kept_and_shown_only_for_its_own_model_and_image(user, window, page, trained_model):
    only_jpeg_2000(user, page)
    first_roi = page.loaded.image.roi
    user.click(page.compare_button)
    page.form.number.stepBy(1)
    user.settle()
    assert first_roi.file in page.stale_banner.text
    user.click(page.compare_button)
    first, _ = window.study.results_of(OF_IMAGE)
    window.study.add_model(trained_model, "Other")
    user.settle()
    assert page.curves.is_empty
    reopen(user, first)
    assert page.curves.views[0].plot is first.details.curves[0]
    assert page.loaded.image.roi is first_roi and not page.stale_banner.text


def test_the_results_of_a_released_study_reopen(user, window, released_studies):
    window.open_paths([released_studies / "mammograms.hipstudy"])
    user.settle()
    for kind in (OF_IMAGE, OF_DATASET):
        reopen(user, result := window.study.results[kind])
        page, shown = window.pages.built["compress"], []
        for tab in (page.curves, page.tables, page.detection):
            page.tabs.setCurrentWidget(tab)
            shown += [view.table if tab is page.tables else view.plot for view in tab.views]
        assert shown == [figure for figure in result.figures if not isinstance(figure, Picture)]


def test_a_finding_leads_to_its_mammogram(user, window, page, tmp_path, monkeypatch):
    monkeypatch.setattr("hipviewer.codec.benchmark.LARGE", 50_000)
    write_png(tmp_path / "film.png", simulate_mammogram((320, 256))[0].pixels)
    only_jpeg_2000(user, page)
    roi = Roi("film.png", tmp_path / "film.png", box=Box(10, 100, 74, 150), spacing=0.2)
    window.study.add_dataset(Dataset("boxes", tmp_path, (roi,)))
    user.settle()
    assert views(page)["HIP"].pixels.shape == (70, 70)
    page.form.source.set_value("mammogram")
    user.settle()
    assert views(page)["JPEG 2000"].pixels.shape == (320, 256) and not page.images.slider.hasTracking()
    page.tabs.setCurrentWidget(page.detection)
    user.settle()
    user.click("Run the comparison")
    plot = page.detection.views[0].plot
    assert "most suspicious" in plot.caption and np.isfinite(plot.layers[0].y).all()


def test_files_are_written_opened_and_refused(user, window, page, answers, simulated_folder, tmp_path):
    source = tmp_path / "a.png"
    shutil.copy(window.study.dataset.value.rois[5].path, source)
    page.files.mode.set_value("bounded")
    answers.extend([[source], tmp_path / "z"])
    user.click("Compress…")
    assert "Decoding needs" in page.banner.text
    bounded = (tmp_path / "z" / "a.hipz").read_bytes()
    page.files.mode.set_value("rate")
    answers.extend([[source], tmp_path / "z", None])
    user.click("Compress…")
    assert not answers and (tmp_path / "z" / "a.hipz").read_bytes() == bounded
    next((tmp_path / "z").glob("*.hipd")).unlink()  # the open model serves instead
    window.open_paths([tmp_path / "z" / "a.hipz"])
    user.settle()
    shown = views(page)["Original"]
    assert "Already lossy" in shown.note
    assert np.abs(shown.pixels.astype(int) - hipviewer.read_image(source).pixels).max() == 2
    answers.append(tmp_path / "back")
    user.click("Save as image…")
    assert np.array_equal(hipviewer.read_image(tmp_path / "back" / "a.png").pixels, shown.pixels)

    (tmp_path / "cut.hipz").write_bytes((tmp_path / "z" / "a.hipz").read_bytes()[:-1])
    window.open_paths([tmp_path / "cut.hipz"])
    user.settle()
    assert page.banner.role == "error" and "truncated" in page.banner.text and shown.pixels is None


def test_safe_ratios_are_found_follow_the_margin_and_reopen(user, window, page, make_window, tmp_path):
    only_jpeg_2000(user, page)
    page.tabs.setCurrentWidget(page.detection)
    user.settle()
    user.click("How much loss is safe?")
    page.form.safe_loss.fields["ratios"].setText("8, 32")
    user.click(page.compare_button)
    assert page.detection.views[0].plot.x.title == "Compression ratio"
    assert [row[0] for row in page.detection.views[1].table.rows] == ["HIP", "JPEG 2000"]
    page.form.safe_loss.fields["margin"].setValue(0.4)
    user.settle()
    (result,) = window.study.results_of(SAFE_LOSS)
    assert "within 0.4 of AUC" in page.detection.views[1].table.caption and "0.4" in result.commands[-1]

    hipviewer.save_study(window.study, tmp_path / "kept.hipstudy")
    other = type(user)(make_window(), user.qtbot)
    other.window.open_paths([tmp_path / "kept.hipstudy"])
    other.settle()
    reopen(other, other.window.study.results[result.id])
    assert other.window.pages.built["compress"].detection.views[1].table.caption == result.figures[1].caption


def test_a_folder_is_archived_and_one_series_restored_with_no_model(user, window, answers, tmp_path):
    page, folder = user.go("compress"), write_folder(tmp_path / "in", series(1) | series(2))
    answers.extend([folder, tmp_path / "a.hipa"])
    user.click("Archive folder…")
    assert "10 files" in page.banner.text and "identifies patients" in page.banner.text

    def choose_the_second(dialog):
        dialog.table.selectRow(1)
        return dialog.restore.text() == "Restore 1 selected…"

    answers.extend([choose_the_second, tmp_path / "out"])
    window.open_paths([tmp_path / "a.hipa"])
    user.settle()
    assert read_folder(tmp_path / "out" / "a") == series(2) and page.banner.role == "notice"
