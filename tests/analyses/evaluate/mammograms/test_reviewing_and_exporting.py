import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import hipviewer
from hipviewer import Box, Outline, decide, export_findings, export_marks, open_dataset
from hipviewer.analyses.evaluate.mammograms.detector_marks import DetectorMarks, ImageMarks
from hipviewer.analyses.evaluate.mammograms.outlines import outline_click
from hipviewer.analyses.evaluate.mammograms.review import (
    MarkQueue,
    decision_at,
    hanging_order,
    is_test_patient,
)
from hipviewer.datasets.decisions import decision_of
from hipviewer.detection.outlines.surroundings import as_image
from hipviewer.study.state import Split, roi_key
from tests.simulated_findings import write_simulated_mammograms


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    return write_simulated_mammograms(tmp_path_factory.mktemp("films"), 3, (260, 200))


@pytest.fixture(scope="module")
def scanned(films, trained_model):
    study = hipviewer.Study()
    request = hipviewer.ScanRequest(model=study.add_model(trained_model), dataset=study.add_dataset(films))
    return study, study.add_result(hipviewer.run_scan(request))


def test_marks_are_queued_best_first_across_the_data_set(scanned):
    marks = DetectorMarks.of(scanned[1].details)
    queue = MarkQueue(marks, 4)
    scores = [queue[at].image.scores[queue[at].rank] for at in range(len(queue))]
    assert scores == sorted((score for image in marks.images for score in image.scores[:4]), reverse=True)
    assert [queue[at].rank for at in queue.positions_on((marks.images[1].file, 0))] == [0, 1, 2, 3]


def test_views_hang_by_projection_with_the_right_breast_first(films):
    def row(name, patient="P"):
        return replace(films.rois[0], file=name, path=films.source / name, patient=patient, columns={})

    rows = [
        row("a_LEFT_MLO"),
        row("a_RIGHT_MLO"),
        row("b_RIGHT_CC", "Q"),
        row("a_LEFT_CC"),
        row("a_RIGHT_CC"),
    ]
    assert [view.name for _, view in hanging_order(rows[0], rows)] == ["R CC", "L CC", "R MLO", "L MLO"]
    unnamed = [replace(roi, patient="") for roi in rows]
    assert [roi.path.stem[0] for roi, _ in hanging_order(unnamed[0], unnamed)] == ["a"] * 4


@pytest.mark.parametrize("pixel_size", [0.05, 0.4])
def test_a_decision_holds_for_5_mm_however_large_its_outline(films, pixel_size):
    films = replace(films, rois=tuple(replace(roi, spacing=pixel_size) for roi in films.rois))
    file, large = films.rois[0].file, Outline(np.array([[0.0, 0], [900, 0], [900, 900], [0, 900]]))
    near, far = ((100 + millimetres / pixel_size, 100) for millimetres in (4, 6))
    once = decide(films, file, (100, 100), "rejected", outline=large)
    assert decision_at(once.rois, near) is once.rois[-1] and decision_at(once.rois, far) is None
    twice = decide(once, file, far, "accepted", outline=large)
    assert [decision_of(decision_at(twice.rois, at)) for at in ((100, 100), far)] == ["rejected", "accepted"]


def test_a_click_on_a_mark_takes_its_size():
    disc = np.hypot(*np.ogrid[-300:300, -300:300]) < 130
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 150, disc.shape), 6)
    image = as_image(100 + 25 * ndimage.gaussian_filter(disc * 1.0, 6) + texture, 0.2)
    marks = ImageMarks("", 0, np.array([[300.0, 300]]), np.ones(1), np.array([[160.0, 160, 440, 440]]))
    assert outline_click(image, (330, 280), marks).area == pytest.approx(disc.sum(), rel=0.15)
    assert outline_click(image, (60, 60), marks).area == outline_click(image, (60, 60), None).area


def test_a_later_decision_replaces_an_earlier_and_one_on_a_known_finding_is_not_trained_on(films):
    first = films.rois[0]
    once = decide(films, first.file, (150, 20), "accepted")
    twice = decide(once, first.file, (150, 20), "relabelled", "node")
    assert [(decision_of(roi), roi.label) for roi in twice.rois[len(films.rois) :]] == [
        ("relabelled", "node")
    ]
    assert (
        not twice.rois[-1].excluded
        and decide(films, first.file, first.box.centre, "rejected").rois[-1].excluded
    )


def test_a_patient_whom_any_model_held_out_is_a_test_patient(films, trained_model):
    study = hipviewer.Study()
    item, archive = study.add_dataset(films), study.add_dataset(films.subset([0, -1]))
    study.add_model(trained_model, split=Split(item.id, frozenset(), frozenset([roi_key(films.rois[0])])))
    assert [is_test_patient(study, archive, roi) for roi in archive.value.rois] == [True, False]


@pytest.mark.parametrize("name", ["findings.csv", "findings.json", "findings.xlsx"])
def test_exported_findings_reopen_from_another_folder_as_they_were(films, tmp_path, name):
    rois = (*films.rois[:-1], replace(films.rois[-1], label="normal", box=None, split="test"))
    corrected = Outline.of([100, 100, 140, 100, 150, 130, 100, 140])
    reviewed = decide(
        replace(films, rois=rois), rois[0].file, (120, 120), "added", outline=corrected, held_out=True
    )
    export_findings(reviewed, tmp_path / "elsewhere" / name)
    again = open_dataset(tmp_path / "elsewhere" / name)

    def facts(dataset):
        rows = ((r.path.resolve(), r.label, r.patient, r.split, r.box, decision_of(r)) for r in dataset.rois)
        return sorted(rows, key=str)

    assert facts(again) == facts(reviewed) and again.simulated
    (added,) = filter(decision_of, again.rois)
    assert added.outline == corrected.flat() and added.columns["held_out"] == "1"
    assert float(added.columns["area_mm2"]) == pytest.approx(corrected.area * 0.04)


@pytest.mark.parametrize("name", ["marks.csv", "marks.json"])
def test_exported_marks_reopen_as_a_data_set_and_as_marks_with_the_same_froc(scanned, films, tmp_path, name):
    study, scan = scanned
    export_marks(scan.details, films, tmp_path / name, 6)
    again = open_dataset(tmp_path / name)
    assert again.label_counts() == {"mark": 18} and again.patient_count() == 3
    assert float(again.rois[0].columns["size_mm"]) == pytest.approx(
        0.2 * max(again.rois[0].box.width, again.rois[0].box.height), abs=0.1
    )
    sources = [scan, hipviewer.load_marks(tmp_path / name, study.dataset)]
    analysis = hipviewer.run_froc(hipviewer.FrocRequest(sources=sources, dataset=study.dataset)).details
    ours, reopened = (each.by_lesion.at_rates[:4] for each in analysis.detectors)
    assert analysis.is_test and [each.value for each in ours] == [each.value for each in reopened]
    assert [each.value for each in ours] == list(scan.details.curves()[0].at_rates[:4])


def test_coco_of_the_first_version_opens(tmp_path):
    for name in "ab":
        hipviewer.write_png(tmp_path / f"{name}.png", np.zeros((80, 60), np.uint8))
    rois = open_dataset(Path(__file__).parent / "format-1" / "findings.json", images=tmp_path).rois
    assert [(roi.label, roi.patient, roi.split, roi.box, decision_of(roi)) for roi in rois] == [
        ("mass", "P1", "train", Box(10, 10, 40, 30), ""),
        ("normal", "P2", "test", None, ""),
        ("normal", "P2", "test", Box(20, 40, 40, 60), "rejected"),
    ]
    assert rois[0].outline == (10, 10, 40, 10, 25, 30) and rois[0].spacing == 0.2


def test_measured_rois_reopen_as_whole_rois(simulated_folder, tmp_path):
    export_findings(open_dataset(simulated_folder).subset(range(4)), tmp_path / "measured.csv")
    rois = open_dataset(tmp_path / "measured.csv").rois
    assert [(roi.box, bool(roi.outline)) for roi in rois] == [(None, True), (None, False)] * 2


def test_a_mask_keeps_its_own_outline_and_a_pull_moves_only_the_margin_near_it():
    mask = np.hypot(*np.ogrid[-30:40, -50:40]) < 20
    outline = Outline.of_mask(mask)
    np.testing.assert_array_equal(outline.mask(mask.shape), mask)
    pulled = outline.pulled((70, 30.5), (80, 30.5)).box
    assert pulled.edges == pytest.approx(replace(outline.box, right=80).edges, abs=0.3)


def test_the_command_outlines_a_click_and_writes_its_mask(cli, tmp_path):
    (roi,) = write_simulated_mammograms(tmp_path / "films", 1).rois
    outcome = cli("outline", roi.path, "--at", "{},{}".format(*roi.box.centre), "--json", "--masks", tmp_path)
    (found,) = json.loads(outcome.out)["findings"]
    assert Box(*found["box"]).centre == pytest.approx(roi.box.centre, abs=6)
    mask = hipviewer.read_image(next(tmp_path.glob("*.png"))).pixels
    assert np.count_nonzero(mask) * 0.04 == pytest.approx(found["area_mm2"], rel=0.03)
    assert "is no place" in cli("outline", roi.path, "--at", "7").err
