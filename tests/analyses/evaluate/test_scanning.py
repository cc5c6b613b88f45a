import json
from dataclasses import astuple, replace

import numpy as np
import pydicom
import pytest
import tifffile

from hipviewer.analyses.evaluate.scanning import scan_dataset, scan_image
from hipviewer.datasets.dataset import Box
from hipviewer.datasets.simulate import simulate_mammogram
from hipviewer.detection.scan import scan_pixels, suppress
from hipviewer.errors import HipviewerError
from hipviewer.imaging import resample
from hipviewer.io.image import GreyScale, Image
from hipviewer.io.tables.read import read_table
from hipviewer.io.tables.write import write_table
from hipviewer.io.write import write_png
from hipviewer.model.file import save_model
from hipviewer.stats.froc import hits
from tests.simulated_findings import write_simulated_mammograms

SHAPE = (260, 200)


def centre_contrast(windows):
    return windows[:, 26:38, 26:38].mean(axis=(1, 2)) - windows.mean(axis=(1, 2))


@pytest.fixture(scope="module")
def mammograms(tmp_path_factory):
    return write_simulated_mammograms(tmp_path_factory.mktemp("mammograms"), 3, SHAPE)


def test_suppression_keeps_the_best_of_each_neighbourhood():
    marks = suppress(np.array([[0, 0], [3, 0], [7, 0], [20, 0]]), np.array([1, 3, 2, 0]), 5)
    assert marks.places[:, 0].tolist() == [3, 20]


def test_the_best_mark_and_the_maps_peak_lie_on_the_mass_even_within_a_white_frame():
    image, _ = simulate_mammogram((420, 300), masses=0)
    y, x = np.indices(image.pixels.shape)
    pixels = (image.pixels * 0.6 + 70 * (np.hypot(x - 90, y - 280) < 11)).astype(np.uint8)
    pixels[:, :16] = pixels[:10] = 255
    scan = scan_pixels(replace(image, pixels=pixels), (64, 64), centre_contrast)
    assert scan.marks.places[0] == pytest.approx((90, 280), abs=5)
    assert scan.marks.places[:, 0].min() > 16 + 8
    peak = np.unravel_index(np.nanargmax(scan.score_map), scan.score_map.shape)
    assert (np.add(peak, 0.5) / scan.score_map.shape * pixels.shape) == pytest.approx((280, 90), abs=13)
    assert np.isnan(scan.score_map[0, -1])


def test_marks_are_in_the_sources_pixels_whatever_its_pixel_size_and_depth(trained_model):
    image, boxes = simulate_mammogram(SHAPE, masses=1)
    fine = resample.to_pixel_size(image, image.spacing[0] / 2)
    deep = replace(fine, pixels=fine.pixels.astype(np.uint16) * 16, scale=GreyScale(0, 4095, 12))
    scan, notes = scan_image(trained_model, deep)
    assert hits(scan.marks.places[:2] / 2, boxes).any()
    assert scan.window == (128, 128) and len(notes) == 2


@pytest.mark.parametrize(
    ("shape", "cause"), [((64, 64), "hardly more than one ROI"), ((300, 300), "no breast")]
)
def test_what_is_no_mammogram_is_refused(trained_model, shape, cause):
    with pytest.raises(HipviewerError, match=cause):
        scan_image(trained_model, Image(np.zeros(shape, np.uint8), GreyScale(0, 255, 8), (0.2, 0.2)))


def test_patients_who_were_trained_on_stay_out_of_the_froc(trained_model, mammograms):
    rois = [replace(roi, patient="S00000") if roi.patient == "M1" else roi for roi in mammograms.rois]
    scans = scan_dataset(trained_model, replace(mammograms, rois=tuple(rois)))
    assert scans.is_test and scans.curves()[0].images == 2 and "patients: 1 mammogram" in scans.left_out[0]
    seen = scan_dataset(trained_model, replace(mammograms, rois=tuple(rois[:1])))
    assert seen.is_test is False and "not a test" in str(seen.standing)


def test_mammograms_of_no_patient_are_not_verified_anywhere(cli, trained_model, mammograms, tmp_path):
    save_model(trained_model, model := tmp_path / "model.hip")
    rows = [[roi.path, "mass", *astuple(roi.box)] for roi in mammograms.rois[:1]]
    write_table(table := tmp_path / "boxes.csv", ["file", "label", "xmin", "ymin", "xmax", "ymax"], rows)
    found = json.loads(cli("scan", model, table, "--json", "-o", tmp_path / "marks.csv").out)
    assert found["is_test"] is None and "'patient' column" in found["unverified"][0]
    assert set(read_table(tmp_path / "marks.csv").column("unverified")) == set(found["unverified"])
    assert cli("scan", model, table).out.count("not verified as a test") == 2


def test_a_finding_with_no_box_makes_no_false_positives(trained_model, mammograms):
    rois = (replace(mammograms.rois[0], box=None), mammograms.rois[-1])
    scans = scan_dataset(trained_model, replace(mammograms, rois=rois))
    assert scans.curves()[0].images == 1 and "no box or mask: 1" in scans.left_out[0]


@pytest.mark.parametrize("spacing", [None, (1.0, 1.0)])
def test_an_unknown_or_implausible_pixel_size_is_refused(cli, trained_model, tmp_path, spacing):
    save_model(trained_model, model := tmp_path / "model.hip")
    write_png(film := tmp_path / "film.png", np.eye(4000, 300, dtype=np.uint8), spacing=spacing)
    outcome = cli("scan", model, film)
    assert outcome.status == 1 and "film.png" in outcome.err and "--pixel-size" in outcome.err


def test_a_mask_in_which_white_is_zero_gives_its_box(trained_model, mammograms, tmp_path):
    mask = np.zeros(SHAPE, np.uint8)
    mask[40:80, 60:100] = 255
    tifffile.imwrite(tmp_path / "mask.tif", mask, photometric="miniswhite")
    roi = replace(mammograms.rois[0], box=None, mask=tmp_path / "mask.tif")
    scans = scan_dataset(trained_model, replace(mammograms, rois=(roi,)))
    assert scans.images[0].findings == (Box(60, 40, 100, 80),)


def test_the_frame_of_a_box_reaches_the_marks(cli, trained_model, tmp_path):
    save_model(trained_model, model := tmp_path / "model.hip")
    image, (box,) = simulate_mammogram(SHAPE, masses=1)
    frames = np.stack([np.zeros_like(image.pixels), image.pixels, np.zeros_like(image.pixels)])
    slices = pydicom.Dataset()
    slices.Modality, slices.SOPClassUID = "MG", pydicom.uid.BreastTomosynthesisImageStorage
    slices.set_pixel_data(frames, "MONOCHROME2", 8)
    slices.save_as(tmp_path / "slices.dcm", enforce_file_format=True)
    header = ["file", "label", "spacing", "frame", "xmin", "ymin", "xmax", "ymax"]
    write_table(table := tmp_path / "boxes.csv", header, [["slices.dcm", "mass", 0.2, 1, *astuple(box)]])
    found = json.loads(cli("scan", model, table, "--json", "-o", tmp_path / "marks.csv").out)
    assert found["images"][0]["frame"] == 1 and found["froc"]["sensitivity"][-1] == 1
    assert set(read_table(tmp_path / "marks.csv").column("frame")) == {"1"}


def test_the_command_writes_marks_pictures_and_the_froc(cli, trained_model, mammograms, tmp_path):
    save_model(trained_model, model := tmp_path / "model.hip")
    outcome = cli(
        "scan",
        model,
        mammograms.source,
        "-o",
        tmp_path / "marks.csv",
        "--marks",
        3,
        "--json",
        "--figures",
        tmp_path,
    )
    found, marks = json.loads(outcome.out), read_table(tmp_path / "marks.csv")
    assert found["simulated"] and found["froc"]["findings"] == 4 and found["froc"]["sensitivity"][-1] >= 0.75
    assert marks.column("rank") == ["1", "2", "3"] * 3 and "1" in marks.column("on_finding")
    assert marks.numbers("score")[0] == found["images"][0]["marks"][0]["score"]
    assert len(list(tmp_path.glob("marks-*.png"))) == 3 and (tmp_path / "froc.svg").exists()
    single = cli("scan", model, mammograms.rois[0].path)
    assert "Rank" in single.out and "not probabilities" in single.out
    assert "one of the inputs" in cli("scan", model, mammograms.source, "-o", mammograms.source).err
