from dataclasses import replace

import numpy as np
import pytest

import hipviewer
from hipviewer.analyses.train.split import SplitRule, plan_split
from hipviewer.datasets.classes import labelled_by
from hipviewer.datasets.dataset import Box
from hipviewer.datasets.decisions import ACCEPTED, REJECTED, decision_of, decision_row
from hipviewer.datasets.edits import changed
from hipviewer.datasets.views import View
from hipviewer.errors import HipviewerError, SettingNeeded
from hipviewer.imaging.resample import to_pixel_size
from hipviewer.io.header import IMPLANT, MAGNIFIED, TOMOSYNTHESIS
from hipviewer.model.file import model_fingerprint
from hipviewer.model.whole.choice import choose_mammograms
from hipviewer.model.whole.reading import read_for_training
from hipviewer.model.whole.training import train_whole_images
from hipviewer.progress import SILENT
from tests.simulated_findings import SHAPE

IMAGE, (BOX,) = hipviewer.simulate_mammogram(SHAPE, masses=1, seed=99)


@pytest.fixture(scope="module")
def findings(findings_csv):
    return hipviewer.open_dataset(findings_csv)


def with_rows(dataset, *rows):
    return replace(dataset, rois=(*dataset.rois, *rows))


def examples_of(dataset):
    chosen = choose_mammograms(dataset, None, 0, SILENT)
    pairs = zip(chosen.mammograms, chosen.views, strict=True)
    random = np.random.default_rng(0)
    return {
        plan.first.file: read_for_training(plan, view, chosen, random).example for plan, view in pairs
    }, chosen


def test_it_finds_unseen_masses_and_tells_normal_mammograms(whole_model, findings):
    scans = hipviewer.scan_dataset(whole_model, findings)
    assert [image.trained_on for image in scans.images] == [True] * 16 + [False] * 4
    assert scans.curves()[0].at_rates[0] == 1
    abnormal, normal = np.reshape([image.scan.probability for image in scans.images[16:]], (2, 2))
    assert abnormal.min() > 0.5 > normal.max()
    marks = scans.images[16].scan.marks
    assert (np.diff(marks.probabilities) <= 0).all()
    assert marks.sizes[0, 0] == pytest.approx(scans.images[16].findings[0].width, rel=0.4)


def test_it_serves_as_a_model_of_rois_and_reopens(whole_model, findings, tmp_path):
    hipviewer.save_model(whole_model, tmp_path / "whole.hip")
    reopened = hipviewer.load_model(tmp_path / "whole.hip")
    assert model_fingerprint(reopened) == model_fingerprint(whole_model)
    before, after = (hipviewer.scan_image(model, IMAGE)[0].marks for model in (whole_model, reopened))
    assert np.array_equal(before.scores, after.scores)
    masses = hipviewer.score(reopened, findings.subset([16, 17]))
    assert (masses.score > 0).all() and np.isfinite(masses.novelty).all()
    assert reopened.codec is not None and set(reopened.densities) == {"mass", "normal"}


def test_another_scanners_image_gets_the_same_mark(whole_model):
    finer = to_pixel_size(IMAGE, 0.1)
    pixels = np.fliplr(4095 - 4095 * (finer.pixels / 255) ** 1.4).astype(np.uint16)
    scan, notes = hipviewer.scan_image(
        whole_model, replace(finer, pixels=pixels, scale=finer.scale.of(pixels))
    )
    x, y = scan.marks.places[0] / 2
    assert np.allclose((SHAPE[1] - x, y), BOX.centre, atol=BOX.width / 4)
    assert any("inverted" in note for note in notes)


def test_special_views_are_explained(whole_model):
    for special in (MAGNIFIED, TOMOSYNTHESIS):
        with pytest.raises(HipviewerError, match=special):
            hipviewer.scan_image(whole_model, IMAGE, view=View(special=special))
    assert "implant" in hipviewer.scan_image(whole_model, IMAGE, view=View(special=IMPLANT))[1][0]
    with pytest.raises(SettingNeeded, match="pixel size is unknown"):
        hipviewer.scan_image(whole_model, replace(IMAGE, spacing=None))


def test_mammograms_that_would_mislead_are_left_out_by_name(findings):
    dataset = changed(findings, [0], box=None)
    dataset = changed(dataset, [1], columns={"view": "LMCC"})
    dataset = changed(dataset, [2], box=None, label="")
    dataset = with_rows(dataset, replace(findings.rois[3], box=None))
    examples, chosen = examples_of(dataset.subset([0, 1, 2, 3, 4, 5, 20]))
    reasons = {each.file: each.reason for each in chosen.skipped}
    assert "place is not known" in reasons["film0.png"]
    assert "magnified" in reasons["film1.png"]
    assert "no label" in reasons["film2.png"]
    assert [example.complete for example in examples.values()] == [False, True, True]


def test_an_excluded_finding_is_not_taken_for_normal_tissue(findings):
    dataset = with_rows(
        findings, *(replace(roi, box=Box(10, 60, 50, 100), excluded=True) for roi in findings.rois)
    )
    train = plan_split(dataset, SplitRule("patient")).train
    example = next(iter(examples_of(replace(dataset, rois=train))[0].values()))
    places = example.breast.pose.to_breast(np.array([[30.0, 80], [30, 300]]))
    assert example.are_false(places).tolist() == [False, True]


def test_too_few_findings_and_an_unknown_pixel_size_are_refused(findings, tmp_path):
    with pytest.raises(HipviewerError, match=r"too few findings.*: 6, in 3 patients"):
        train_whole_images(findings.subset(range(6)))
    with pytest.raises(HipviewerError, match="no finding with a box"):
        train_whole_images(findings.subset([14, 15]))
    hipviewer.write_png(tmp_path / "bare.png", IMAGE.pixels)
    with pytest.raises(SettingNeeded) as refusal:
        train_whole_images(changed(findings, range(20), path=tmp_path / "bare.png", spacing=None))
    assert refusal.value.setting == "pixel_size"


@pytest.mark.parametrize("rule", [None, SplitRule("patient"), SplitRule("none")])
def test_decisions_change_no_split_and_those_on_test_patients_stay_out(findings, rule):
    rows = [decision_row(findings, roi, REJECTED, Box(10, 60, 50, 100)) for roi in findings.rois]
    before, after = plan_split(findings, rule), plan_split(with_rows(findings, *rows), rule)
    assert after.test == before.test
    tested = {"S8", "S9"} | {roi.patient for roi in before.test}
    assert {roi.patient for roi in after.train if decision_of(roi)} == {roi.patient for roi in rows} - tested


def test_an_unlabelled_mammogram_teaches_only_where_it_was_reviewed(findings):
    dataset = changed(findings.subset([0, 1, 16]), [1], box=None, label="")
    unlabelled, tested = dataset.rois[1:]
    dataset = with_rows(
        dataset,
        decision_row(dataset, unlabelled, ACCEPTED, findings.rois[1].box, "mass"),
        decision_row(dataset, unlabelled, REJECTED, Box(10, 60, 50, 100)),
        decision_row(dataset, tested, REJECTED, Box(10, 60, 50, 100)),
    )
    examples, _ = examples_of(dataset)
    reviewed = examples["film1.png"]
    places = reviewed.breast.pose.to_breast(np.array([[30.0, 80], [30, 300]]))
    assert len(reviewed.findings) == 1 and reviewed.are_false(places).tolist() == [True, False]
    assert not len(examples["film16.png"].rejected)


def test_by_another_column_an_accepted_mark_teaches_nothing_and_a_rejected_one_still_does(findings):
    first, places = findings.rois[0], (Box(10, 10, 30, 30), Box(10, 50, 30, 70))
    rows = [
        replace(roi, columns={"pathology": ("malignant", "benign")[index % 2]})
        for index, roi in enumerate(findings.rois[:2])
    ]
    rows += [
        decision_row(findings, first, *each, "mass")
        for each in zip((ACCEPTED, REJECTED), places, strict=True)
    ]
    examples, chosen = examples_of(labelled_by(replace(findings, rois=tuple(rows)), "pathology"))
    example = examples[first.file]
    assert chosen.positive == "malignant"
    assert [len(each) for each in (example.findings, example.ignored, example.rejected)] == [1, 1, 1]
    assert example.are_false(np.vstack([example.ignored, example.rejected])[:, :2]).tolist() == [False, True]
