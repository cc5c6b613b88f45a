from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

import hipviewer
from hipviewer.gui.widgets import tiles
from hipviewer.model.synthesis import sample
from hipviewer.study.report.document import write_report

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def page(window, user, trained_model, simulated_folder):
    window.study.add_dataset(hipviewer.open_dataset(simulated_folder))
    window.study.add_model(trained_model)
    return user.go("synthesize")


def open_tab(user, page, tab):
    page.tabs.show_view(tab)
    user.settle()
    return tab


def shown(user, grid, position):
    while not grid.is_loaded:
        grid.viewport().repaint()
        user.settle()
    return grid.pictures.get(grid._tile_at(position).key).pixels


def test_the_gallery_shows_the_seeds_samples_beside_held_out_rois_in_one_window(user, page, trained_model):
    page.form.settings.fields["seed"].setValue(5)
    page.form.settings.fields["temperature"].setValue(0.9)
    page.form.level.setValue(90)
    for column, label in zip(page.gallery.synthetic, ["mass", "normal"], strict=True):
        expected = sample(trained_model, 4, label, seed=5, temperature=0.9)[3]
        np.testing.assert_array_equal(shown(user, column.grid, 3), expected)
    grids = [column.grid for column in (*page.gallery.synthetic, *page.gallery.real)]
    assert {grid.pictures.windows[8].centre for grid in grids} == {90}

    real = page.gallery.real[1].grid
    user.qtbot.mouseClick(real.viewport(), LEFT, pos=real.cell(2).center())
    roi = page.study.selected_roi
    assert (roi.label, roi.split) == ("normal", "test")
    np.testing.assert_array_equal(shown(user, real, 2), hipviewer.read_image(roi.path).pixels)


def test_the_grid_has_no_end_and_keeps_only_so_much(user, page, monkeypatch):
    monkeypatch.setattr(tiles, "BUDGET_BYTES", 1 << 20)
    grid = page.gallery.synthetic[0].grid
    for _ in range(12):
        grid.verticalScrollBar().setValue(grid.verticalScrollBar().maximum())
        shown(user, grid, grid.in_sight().start)
    assert grid.in_sight().start > 2000 and len(grid.pictures._kept) <= 64
    page.form.count.setValue(7)
    assert grid.count == 7


def test_a_sample_opens_into_its_growth_likelihoods_and_nearest_training_roi(user, page, trained_model):
    grid = page.gallery.synthetic[1].grid
    user.qtbot.mouseDClick(grid.viewport(), LEFT, pos=grid.cell(3).center())
    user.settle()
    tab, expected = page.growth, sample(trained_model, 4, "normal")[3]
    assert page.tabs.current_view is tab and tab.image.note == "Synthetic"
    np.testing.assert_array_equal(tab.image.pixels, expected)
    totals = [density.log_density(expected[None])[0] for density in trained_model.densities.values()]
    assert [row[1] for row in tab.likelihoods.table.rows] == pytest.approx(np.array(totals) / expected.size)
    assert page.study.dataset.value.rois[tab.nearest.index].split == "train"

    user.qtbot.keyClick(tab.image, Qt.Key.Key_Up)
    plain = tab.image.grab().toImage()
    user.click("Show hidden states")
    assert tab.image.pixels.shape == (32, 32) and tab.image.grab().toImage() != plain
    user.drag(tab.image, QPoint(100, 100), QPoint(160, 100))
    assert page.form.width.value() == pytest.approx(page.contrast.window.width, abs=1)
    assert page.contrast.window != page.contrast.default


def test_a_real_roi_is_redrawn_under_both_classes(user, page):
    grid = page.gallery.real[0].grid
    user.qtbot.mouseDClick(grid.viewport(), LEFT, pos=grid.cell(1).center())
    user.settle()
    tab, source = open_tab(user, page, page.redraw), hipviewer.read_image(page.study.selected_roi.path).pixels
    np.testing.assert_array_equal(tab.source.pixels, source)
    first = [row[0].pixels for row in tab.draws]
    assert [row[0].title for row in tab.draws] == ["Redrawn as mass", "Redrawn as normal"]
    for pixels in first:
        change = pixels.astype(float) - source
        assert np.abs(change.reshape(8, 8, 8, 8).mean(axis=(1, 3))).max() < 0.5 < np.abs(change).mean()
    user.click("Draw again")
    assert not np.array_equal(tab.draws[0][0].pixels, first[0])


def test_the_gallery_follows_the_order_and_a_result_brings_it_back(user, page, trained_model):
    page.form.order.sizes["diameter"].slider.setValue(20)
    diameter = page.form.order.sizes["diameter"].box.value()
    masses, normals = (shown(user, column.grid, 1) for column in page.gallery.synthetic)
    np.testing.assert_array_equal(masses, sample(trained_model, 2, "mass", diameter=diameter)[1])
    np.testing.assert_array_equal(normals, sample(trained_model, 2, "normal")[1])
    user.click("Add to the report")
    page.form.order.sizes["diameter"].slider.setValue(-1)
    assert page.form.value().diameter is None
    page.show_result(*page.study.results.values())
    assert page.form.value().diameter == diameter


def test_a_place_is_marked_drawn_anew_and_saved_as_altered(user, page, answers, tmp_path):
    tab = open_tab(user, page, page.alteration)
    assert tab.label.value() == "mass" and tab.result.note == "Altered"
    assert tab.altered.after > tab.altered.before
    to_screen = tab.original.to_screen()
    user.drag(tab.original, to_screen.map(QPoint(30, 34)), to_screen.map(QPoint(50, 34)))
    user.settle()
    changed = np.argwhere(tab.difference.pixels)
    np.testing.assert_allclose([changed.min(axis=0), changed.max(axis=0)], [[14, 10], [53, 49]], atol=2)
    answers.append(tmp_path / "altered.png")
    user.click("Save image…")
    saved = hipviewer.read_image(tmp_path / "altered.png")
    np.testing.assert_array_equal(saved.pixels, tab.result.pixels)
    user.click("Add to the report")
    assert [result.kind for result in page.study.results.values()] == ["synthesize/alteration"]

    user.qtbot.mouseClick(tab.original, LEFT, pos=to_screen.map(QPoint(3, 3)))
    user.settle()
    assert (
        "image's edge" in tab.status.text() and tab.result.pixels is None and not page.main_button.isEnabled()
    )


def test_the_place_grows_for_a_larger_mass(user, page):
    tab = open_tab(user, page, page.alteration)
    tab.across.setValue(5)
    page.form.order.sizes["diameter"].slider.setValue(30)
    user.settle()
    assert tab.altered.alteration.diameter == pytest.approx(page.form.value().diameter, rel=0.05)


def test_the_panel_has_only_what_changes_the_tab(user, page):
    diameter, temperature = page.form.order.sizes["diameter"], page.form.settings.fields["temperature"]
    for tab, expected in [(page.alteration, diameter), (page.redraw, temperature), (page.insertion, None)]:
        open_tab(user, page, tab)
        assert [each for each in (diameter, temperature, page.form.count) if each.isVisible()] == (
            [expected] if expected else []
        )


def test_a_sample_stays_in_sight_until_its_successor_is_drawn(user, page):
    grid = page.gallery.synthetic[0].grid
    former = shown(user, grid, 0)
    page.form.order.sizes["diameter"].slider.setValue(40)
    assert grid.pictures.to_show(grid._tile_at(0))[1].pixels is former
    latest = shown(user, grid, 0)
    assert latest is not former and grid.pictures.to_show(grid._tile_at(0))[1].pixels is latest


def test_a_test_set_is_made_and_opened_and_copies_are_looked_for(user, page, answers, tmp_path):
    open_tab(user, page, page.copies)
    page.main_button.click()
    user.settle()
    assert "0 were near copies" in page.copies.answer.text()
    open_tab(user, page, page.insertion).form.fields["count"].setValue(3)
    answers.append(tmp_path)
    user.click("Make a test set…")
    assert page.isVisible() and not page.insertion.is_empty
    user.click("Open it")
    assert (
        page.study.dataset.value.label_counts() == {"mass": 3, "normal": 3} and page.study.dataset.simulated
    )


def test_results_are_saved_reported_and_know_when_they_are_stale(user, page, make_window, tmp_path):
    page.form.settings.fields["seed"].setValue(9)
    for tab in (page.gallery, page.growth, page.redraw, page.states):
        open_tab(user, page, tab)
        user.click("Add to the report")
    assert page.states.frequency.plot.layers[0].heights.sum() == pytest.approx(100)
    open_tab(user, page, page.realism)
    user.click("Measure realism")
    assert len(page.study.results) == 5 and all(result.simulated for result in page.study.results.values())
    write_report(page.study, tmp_path / "report.html")
    assert "Radial power spectrum" in (tmp_path / "report.html").read_text()

    hipviewer.save_study(page.study, tmp_path / "study.hipstudy")
    again = make_window()
    again.open_paths([tmp_path / "study.hipstudy"])
    user.settle(again)
    again.go("synthesize", lambda other: other.tabs.show_view(other.realism))
    user.settle(again)
    other = again.pages.built["synthesize"]
    assert other.form.settings.fields["seed"].value() == 9 and not other.stale_banner.text
    assert list(map(list, other.realism.table.table.rows)) == page.realism.table.table.rows

    page.form.settings.fields["seed"].setValue(1)
    assert "seed 9" in page.stale_banner.text
    item = page.study.dataset
    page.study.update(item.id, replace(item.value, rois=item.value.rois[:60]))
    user.settle()
    assert "has changed" in page.stale_banner.text


def test_exports_ask_before_replacing(user, page, answers, tmp_path):
    page.form.count.setValue(2)
    answers.extend([tmp_path, tmp_path, None, tmp_path, "Replace 4 files", tmp_path / "sheet.png"])
    user.click("Export images…")
    files = sorted(tmp_path.glob("*/*.png"))
    assert len(files) == 4
    files[0].write_bytes(b"edited")
    user.click("Export images…")
    assert files[0].read_bytes() == b"edited"
    user.click("Export images…")
    user.click("Export contact sheet…")
    assert all(hipviewer.read_image(path).simulated for path in (files[0], tmp_path / "sheet.png"))


def test_every_tab_copes_without_data_and_with_one_class_of_odd_images(window, user):
    page = user.go("synthesize")
    assert page.is_empty
    images = hipviewer.simulate_rois(5, 32)[0][:, :13, :27].astype(np.float32) / 255
    window.study.add_model(hipviewer.HipModel(iterations=1).fit(images).model_)
    user.settle()
    assert shown(user, page.gallery.synthetic[0].grid, 0).shape == (13, 27)
    assert not page.gallery.synthetic[1].isVisible() and not page.gallery.real[0].isVisible()
    for tab in page.tabs.views[:-1]:
        open_tab(user, page, tab)
        assert not page.banner.text
    assert "open the data set" in page.growth.neighbour.placeholder
    window.study.remove(window.study.model.id)
    user.settle()
    assert page.is_empty


def test_a_sample_is_never_matched_with_another_models_training_rois(user, page):
    tab = open_tab(user, page, page.growth)
    model = hipviewer.train(page.study.dataset.value, hipviewer.TrainSettings("paper", iterations=1))
    page.study.add_model(replace(model, inputs=replace(model.inputs, shape=(20, 24))))
    user.settle()
    assert tab.nearest.pixels.shape == (20, 24)
    assert tab.image.pixels.shape == (20, 24) and not page.banner.text


def test_realism_is_shown_only_for_its_own_data_set(user, page):
    open_tab(user, page, page.realism)
    user.click("Measure realism")
    assert not page.realism.is_empty
    page.study.add_dataset(page.study.dataset.value.only_split("test"))
    user.settle()
    assert page.realism.is_empty


def test_every_result_of_a_released_study_reopens(user, window, released_studies):
    window.open_paths([released_studies / "mammograms.hipstudy"])
    user.settle()
    results = [result for result in window.study.results.values() if result.page == "synthesize"]
    assert len(results) == 6
    for result in results:
        window.study.reopen_result(result.id)
        window.go("synthesize", lambda page, result=result: page.show_result(result))
        user.settle()
        page = window.pages.built["synthesize"]
        tab = page.tabs.current_view
        assert tab.isVisible() and not tab.is_empty and not page.stale_banner.text
        if tab is page.kept:
            assert len(tab.views) == len(result.figures) and tab.heading.text() == result.title
        else:
            table = tab.table if tab is page.realism else tab.answers
            assert any(table.table.rows == getattr(figure, "rows", None) for figure in result.figures)
