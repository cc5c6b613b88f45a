import json
import math
from dataclasses import replace

import numpy as np
import pytest

import hipviewer
from hipviewer.analyses.compress.accuracy import _auc
from hipviewer.analyses.compress.auc import PairedAuc
from hipviewer.analyses.compress.noninferiority import AUC, Accuracy, AccuracyChange
from hipviewer.codec.benchmark import CodecBenchmark
from hipviewer.codec.coding import compress_and_decode
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.io.read import read_stored
from hipviewer.model.compression import codecs_of


@pytest.fixture(scope="module")
def dataset(simulated_folder):
    return hipviewer.open_dataset(simulated_folder)


def safe_loss_of(model, dataset, **settings):
    study, settings = (
        hipviewer.Study(),
        hipviewer.SafeLossSettings(**{"ratios": (100,), "codecs": ()} | settings),
    )
    items = {"model": study.add_model(model), "dataset": study.add_dataset(dataset)}
    return hipviewer.run_safe_loss(hipviewer.SafeLossRequest(**items, settings=settings))


@pytest.mark.parametrize("codec", ["HIP", "HIP, paper's scheme", "JPEG 2000", "JPEG XL"])
def test_each_file_is_near_its_ratio(trained_model, dataset, codec):
    benchmark = CodecBenchmark(hipviewer.read_image(dataset.rois[0].path).pixels, codecs_of(trained_model))
    for ratio in 8, 16:
        assert benchmark.near_ratio(codec, ratio)[0] == pytest.approx(benchmark.raw_size / ratio, rel=0.1)


def test_what_is_scored_is_what_the_file_decodes_to(trained_model, dataset):
    codec, stored = codecs_of(trained_model)["HIP"], read_stored(dataset.rois[0].path)
    content, values = compress_and_decode(codec, stored, 300, hipviewer.Progress(), 0.2)
    assert np.array_equal(hipviewer.decompress(trained_model, content), values)


def test_the_auc_is_of_every_held_out_roi_with_a_paired_interval_by_patient(trained_model, dataset):
    found, test = safe_loss_of(trained_model, dataset).details, dataset.only_split("test").rois
    stored = [read_stored(roi.path) for roi in test]
    originals = [each.values for each in stored]
    copies = [
        CodecBenchmark(each, codecs_of(trained_model)).near_ratio("HIP", 100)[1].values for each in stored
    ]
    truth = [roi.label == "mass" for roi in test]
    curves = [
        hipviewer.roc_curve(truth, hipviewer.score_images(trained_model, each).score)
        for each in (copies, originals)
    ]
    expected = hipviewer.paired_test(*curves, hipviewer.patient_codes([roi.patient for roi in test]))
    (change,) = found.accuracies[0].changes
    assert "test data" in found.standing and expected.difference != 0
    assert (change.change, change.low, change.high) == pytest.approx(
        (expected.difference, expected.interval.low, expected.interval.high)
    )


def test_held_out_is_said_only_when_it_is_known(trained_model, dataset):
    for split, words in ("test", "not verified"), ("train", "training data"):
        rois = tuple(replace(roi, patient="") for roi in dataset.only_split(split).rois[:10])
        result = safe_loss_of(trained_model, replace(dataset, rois=rois))
        assert words in result.headline and words in result.figures[0].title


@pytest.mark.parametrize(
    ("lows", "patients", "safe"),
    [
        ((-0.001, -0.009, -0.03), 50, [4, 8]),
        ((-0.001, -0.011, -0.002), 50, [4]),
        ((math.nan, 0, 0), 50, []),
        ((0, 0, 0), 9, []),
    ],
)
def test_a_ratio_is_safe_only_if_it_and_every_lower_one_are_not_inferior(lows, patients, safe):
    changes = tuple(
        AccuracyChange("HIP", ratio, 0, low, 0.1) for ratio, low in zip((4, 8, 16), lows, strict=True)
    )
    accuracy = Accuracy(measure=AUC, original=0.9, cases="", patients=patients, changes=changes)
    assert [change.ratio for change in accuracy.safe("HIP", 0.01)] == safe


def test_no_change_is_safe_unless_the_classes_lie_wholly_apart():
    truth = np.arange(60) % 2 == 1
    for scores, low in (np.arange(60.0), -3 / 900), (truth * 1.0, -3 / 30):
        accuracy = _auc(PairedAuc.of(truth, scores, None), [scores], [("HIP", 8)], "ROIs")
        assert accuracy.changes[0].low == pytest.approx(low)


def test_mammograms_give_the_froc_of_their_compressed_copies(trained_model, tmp_path):
    rois = []
    for seed in range(5):
        image, boxes = hipviewer.simulate_mammogram((260, 200), 1, seed)
        hipviewer.write_png(tmp_path / f"{seed}.png", image.pixels, spacing=image.spacing)
        rois += [Roi(f"{seed}.png", tmp_path / f"{seed}.png", "mass", f"p{seed}", box=box) for box in boxes]
    films = Dataset("films", tmp_path, tuple(rois))
    found = safe_loss_of(trained_model, films, ratios=(600, 5000)).details
    (accuracy,) = found.accuracies
    assert accuracy.original == hipviewer.scan_dataset(trained_model, films).curves()[0].mean
    assert accuracy.changes[1].change == -accuracy.original < 0 and "got no marks" in found.notes[-1]
    for roi in rois:
        _, copy = CodecBenchmark(read_stored(roi.path), codecs_of(trained_model)).near_ratio("HIP", 600)
        hipviewer.write_png(roi.path, copy.values, spacing=image.spacing)
    after = hipviewer.scan_dataset(trained_model, films).curves()[0].mean
    assert accuracy.changes[0].change == pytest.approx(after - accuracy.original) != 0


def test_rois_of_one_class_are_refused(trained_model, dataset):
    with pytest.raises(hipviewer.FileError, match="labelled 'mass' and others"):
        safe_loss_of(
            trained_model, replace(dataset, rois=tuple(replace(roi, label="") for roi in dataset.rois))
        )


def test_the_command(cli, trained_model, simulated_folder, tmp_path):
    hipviewer.save_model(trained_model, tmp_path / "model.hip")
    options = (
        "--ratios",
        "8",
        "--codec",
        "jpeg",
        "--margin",
        0.3,
        "--limit",
        12,
        "-o",
        tmp_path / "t.csv",
        "--json",
    )
    record = json.loads(cli("safe-loss", tmp_path / "model.hip", simulated_folder, *options).out)
    assert list(record["safe_ratios"]) == ["HIP", "JPEG"] and record["measures"][0]["margin"] == 0.3
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 3


def test_a_fall_that_is_the_same_for_everyone_is_not_called_safe():
    truth = np.arange(2000) % 2 == 0
    scores = np.array([truth, np.zeros(2000), ~truth], float)
    found = _auc(PairedAuc.of(truth, scores[0], None), scores[1:], [("HIP", 64), ("JPEG", 64)], "ROIs")
    assert [each.change for each in found.changes] == [-0.5, -1]
    assert not found.safe("HIP", 0.01) and not found.safe("JPEG", 0.01)
