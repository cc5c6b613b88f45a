"""Correcting segments with the mouse, and working with their list."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from hipviewer import load_study, save_study
from hipviewer.analyses.segment.rulers import RULERS
from hipviewer.gui.pages.segment import segment_table
from hipviewer.gui.pages.segment.form import STROKES
from hipviewer.gui.pages.segment.views.slice_drawing import draw_rulers_in_scene
from hipviewer.io.volume import Volume
from hipviewer.scene.description import SceneCamera, to_world
from tests.gui.segmenting import (
    LEFT,
    choose_from_menu,
    click_segment,
    drag_through,
    open_with_segments,
    place_of,
    scene_pixels,
)
from tests.scene.marked import centre_of, where

KIDNEY, LIVER, RIB = 2, 5, 300
NAMES = {KIDNEY: "kidney_left", LIVER: "liver", RIB: "rib_left_10"}
LABELS = np.zeros((48, 40, 21), np.uint16)
LABELS[6:16, 10:20, 5:16] = LABELS[8:11, 28:31, 9:12] = KIDNEY
LABELS[20:40, 8:30, 3:18] = LIVER
LABELS[43:46, 4:8, 15:19] = RIB
VOLUME = Volume(np.indices(LABELS.shape)[0].astype(np.int16), np.diag([1.0, 1, 2, 1]), "abdomen")


@pytest.fixture
def page(user):
    return open_with_segments(user, VOLUME, LABELS, NAMES)


def labels(page):
    return page.shown.run.labels


def double_click(user, view, point):
    segments = getattr(view, "display", None) and view.display.segments
    user.qtbot.mouseClick(view, LEFT, pos=point)
    assert segments is None or view.display.segments is segments  # not even for a moment
    user.qtbot.mouseDClick(view, LEFT, pos=point)
    user.qtbot.mouseRelease(view, LEFT, pos=point)
    view.held_click.flush()
    user.settle()


def test_the_brush_and_the_eraser_obey_their_options_and_locks(user, page):
    panel = page.form.edits
    user.click("Brush")
    panel.diameter.setValue(1)
    drag_through(user, page, (15, 15), (24, 15))
    expected = LABELS.copy()
    expected[15:25, 15, 10] = KIDNEY
    assert np.array_equal(labels(page), expected) and "liver" in user.window.statusBar().currentMessage()
    assert page.shown.run.rows[0].mean == pytest.approx(VOLUME.voxels[expected == KIDNEY].mean())
    assert "edited" in page.shown.result.methods

    click_segment(user, page, LIVER, segment_table.LOCKED)
    panel.low.setText("18"), panel.high.setText("30")
    for field in (panel.high, panel.low):
        field.setModified(True)
        user.qtbot.keyClick(field, Qt.Key.Key_Return)
    drag_through(user, page, (15, 12), (24, 12))
    expected[18:20, 12, 10] = KIDNEY
    assert np.array_equal(labels(page), expected) and page.form.segments.chosen == KIDNEY

    user.click(panel.limited)
    user.click("Eraser")
    panel.diameter.setValue(5)
    panel.is_round.set_value(True)
    drag_through(user, page, (10, 15))
    gone = np.argwhere(labels(page) != expected)
    assert set(gone[:, 2]) == {9, 10, 11} and len(gone) == pytest.approx(4 / 3 * np.pi * 2.5**3 / 2, rel=0.25)
    for _ in range(3):
        user.click(page.status.undo)
    assert np.array_equal(labels(page), LABELS) and page.shown.run.segments.by_value[LIVER].locked


def test_polygons_in_two_slices_are_filled_between_and_reshaped(user, page, tmp_path):
    user.click("Add a segment")
    new, view = page.form.segments.chosen, page.viewer.sets[0].slices["axial"]
    user.click("Polygon")
    corners = [(20, 32), (30, 32), (30, 38), (20, 38)]
    drag_through(user, page, *corners)
    for _ in range(4):
        view.stepped.emit(1)
    for corner in [*corners, corners[0]]:
        drag_through(user, page, corner)
    assert new not in NAMES and set(np.argwhere(labels(page) == new)[:, 2]) == {6, 10}
    user.click("Between")
    user.click(page.form.edits.apply)
    filled = labels(page) == new
    assert filled[22:29, 34:37, 6:11].all() and not filled[..., :6].any()

    sizes = {}
    for tool in ("Grow", "Shrink", "Smooth"):
        user.click(page.form.edits.tools[tool.lower()])
        user.click(page.form.edits.apply, wait=False)
        user.click(page.form.edits.apply)  # while the first may still be running
        sizes[tool] = (labels(page) == new).sum()
    assert sizes["Grow"] > 3 * filled.sum() and sizes["Grow"] > sizes["Shrink"] >= sizes["Smooth"]
    assert page.shown.run.tools["growing by 2 mm"] == 2
    save_study(page.study.snapshot(), tmp_path / "saved.hipstudy")
    (saved,) = load_study(tmp_path / "saved.hipstudy").study.results.values()
    assert np.array_equal(saved.details.labels, labels(page))


def test_scissors_pieces_and_holes(user, page):
    panel, around_corner = page.form.edits, [(3, 7), (10, 7), (10, 14), (3, 14)]
    user.click("Scissors")
    drag_through(user, page, *around_corner)
    assert set(np.argwhere(labels(page) != LABELS)[:, 2]) == {10}
    panel.cuts_through.set_value(True)
    drag_through(user, page, *around_corner)
    assert not labels(page)[:10, :14].any() and (labels(page)[11:] == LABELS[11:]).all()

    user.click("Piece")
    drag_through(user, page, (13, 18))
    assert not labels(page)[8:11, 28:31].any() and labels(page)[13, 18, 10] == KIDNEY
    panel.keeps_piece.set_value(False)
    drag_through(user, page, (30, 18))
    assert LIVER not in labels(page) and page.form.segments.chosen == LIVER
    user.click(page.status.undo)

    user.click("Eraser")
    drag_through(user, page, (30, 18))
    assert labels(page)[30, 18, 10] == 0
    user.click("Holes")
    user.click(panel.apply)
    assert np.array_equal(labels(page) == LIVER, LABELS == LIVER)


def test_a_threshold_is_shown_and_then_adds_or_trims_and_a_copy_is_subtracted(user, page):
    panel, view = page.form.edits, page.viewer.sets[0].slices["axial"]
    choose_from_menu(user, page.segments.menu, "Duplicate")
    user.click("Range")
    assert view.display.value_range == (6, 15)  # the kidney's values
    panel.low.set_value(14), panel.high.set_value(21)
    panel.others.set_value("overlap")
    user.click(panel.apply)
    panel.trims.set_value(True)
    user.click(panel.apply)
    copy = page.shown.run.segments.by_value[page.form.segments.chosen].region
    assert copy.count == 8 * 40 * 21 and copy.box[0] == slice(14, 22)
    choose_from_menu(user, page.segments.menu, "Subtract from", "liver")
    assert page.shown.run.segments.by_value[LIVER].region.box[0] == slice(22, 40)
    user.click("Brush")
    assert view.display.value_range is None


def test_in_3d_the_pointer_names_a_segment_and_the_scissors_cut_it(user, page):
    page.viewer.toolbar.arrangement.set_value("scene")
    page.viewer.scene_bar.side_asked.emit("anterior")
    scene = page.viewer.sets[0].scene
    x, y = centre_of(where(scene_pixels(user, page), page.shown.run.segments.by_value[LIVER].rgb)).astype(int)
    user.qtbot.mouseMove(scene, QPoint(x, y))
    assert scene.pointed_at.segment.name == "liver" and page.status.probe.text().endswith("liver")
    voxel = page.viewer.voxel
    double_click(user, scene, QPoint(x, y))
    assert page.viewer.voxel == voxel and page.viewer.toolbar.arrangement.value() == "all"

    page.viewer.toolbar.arrangement.set_value("scene")
    scene_pixels(user, page)
    user.click("Scissors")
    page.form.edits.from_all.set_value(True)
    user.qtbot.mousePress(scene, LEFT, pos=QPoint(5, y))
    for point in (QPoint(5, 5), QPoint(scene.width() - 5, 5), QPoint(scene.width() - 5, y)):
        user.qtbot.mouseMove(scene, point)
    user.qtbot.mouseRelease(scene, LEFT, pos=point)
    user.settle()
    assert not labels(page)[..., 12:].any() and np.array_equal(labels(page)[..., :9], LABELS[..., :9])


def test_a_double_click_neither_paints_nor_moves_the_crosshair(user, page):
    view, voxel, bar = page.viewer.sets[0].slices["axial"], page.viewer.voxel, page.viewer.toolbar
    for tool in ("crosshair", "brush", "eraser", "polygon", "scissors", "piece", "ruler", "inside"):
        if tool == "inside":
            page.form.mode.setCurrentIndex(STROKES)
        user.click(bar.tools[tool])
        for arrangement in ("all", "axial"):
            double_click(user, view, place_of(view, (15, 12, 0)))
            assert bar.arrangement.value() == arrangement and page.viewer.voxel == voxel
        assert not page.status.undo.isEnabled() and view.display.segments is page.shown.run.segments
    user.qtbot.mouseClick(view, LEFT, pos=place_of(view, (15, 12, 0)))
    user.qtbot.waitUntil(page.status.undo.isEnabled)  # one click does paint, by itself


def test_the_list_searches_sorts_isolates_merges_and_jumps(user, page):
    segments = page.form.segments

    def listed():
        return [each.value for each in segments.table.rows]

    def shown():
        return [each.value for each in page.shown.run.segments.segments if each.visible]

    for column, order in [
        (segment_table.SIZE, [LIVER, KIDNEY, RIB]),
        (segment_table.SIZE, [RIB, KIDNEY, LIVER]),
    ]:
        segments.view.horizontalHeader().sectionClicked.emit(column)
        assert listed() == order
    user.qtbot.keyClicks(segments.search, "LEFT ri")
    assert listed() == [RIB]
    click_segment(user, page, RIB)
    assert LABELS[page.viewer.voxel] == RIB and page.status.probe.text().endswith("rib_left_10")
    segments.search.clear()

    click_segment(user, page, LIVER, segment_table.VISIBLE)
    user.click(segments.isolate)
    assert shown() == [RIB]
    click_segment(user, page, KIDNEY)
    assert shown() == [KIDNEY]
    user.click(segments.isolate)
    assert shown() == [KIDNEY, RIB]

    click_segment(user, page, RIB, segment_table.LOCKED)
    choose_from_menu(user, page.segments.menu, "Merge into", "rib_left_10")
    assert "locked" in page.banner.text
    segments.choose(KIDNEY)
    choose_from_menu(user, page.segments.menu, "Merge into", "liver")
    assert (
        np.array_equal(labels(page) == LIVER, np.isin(LABELS, [KIDNEY, LIVER])) and segments.chosen == LIVER
    )
    user.click(page.status.undo)
    assert np.array_equal(labels(page), LABELS) and page.shown.run.names == NAMES


def test_a_ruler_shows_in_3d_where_the_camera_sees_its_ends(page):
    display, image = page.viewer.display, QImage(200, 200, QImage.Format.Format_RGB32)
    ends = np.array([[5.0, 20, 10], [35, 20, 10]])
    camera = SceneCamera.framing(to_world(display.volume.affine, ends)).zoomed(0.25)
    image.fill(0)
    with QPainter(image) as painter:
        draw_rulers_in_scene(painter, replace(display, rulers=ends[None]), camera, QRectF(image.rect()))
    lit = [x for x in range(128) if any(image.pixelColor(x, y).green() > 200 for y in (99, 100))]
    assert (lit[0], lit[-1]) == pytest.approx((76, 124), abs=3)  # a quarter of the frame


def test_a_ruler_measures_in_millimetres_and_is_adjusted_saved_and_removed(user, page, tmp_path):
    user.click(page.viewer.toolbar.tools["ruler"])
    drag_through(user, page, (5, 5), (35, 5))
    drag_through(user, page, (35, 5), (29, 37))
    page.viewer.toolbar.arrangement.set_value("coronal")
    user.settle()
    coronal = page.viewer.sets[0].slices["coronal"]
    user.drag(coronal, place_of(coronal, (5, 0, 2)), place_of(coronal, (5, 0, 12)))
    save_study(page.study.snapshot(), tmp_path / "saved.hipstudy")
    (result,) = load_study(tmp_path / "saved.hipstudy").study.results_of(RULERS)
    _, lengths, slices = zip(*result.figures[0].rows, strict=True)
    assert lengths == pytest.approx((40, 20), abs=0.15) and slices == ("axial 11", "coronal 21")
    choose_from_menu(user, page.ruler.menu, "Remove all")
    assert not page.study.results_of(RULERS)
    user.click(page.status.undo)
    assert np.array_equal(page.viewer.display.rulers, result.details.ends)
