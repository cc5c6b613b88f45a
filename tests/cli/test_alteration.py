import json

import numpy as np
import PIL.Image
import pytest

import hipviewer


@pytest.fixture
def model(trained_model, tmp_path):
    hipviewer.save_model(trained_model, tmp_path / "model.hip")
    return tmp_path / "model.hip"


def test_inpaint_writes_an_image_that_says_it_is_altered(cli, model, simulated_folder, tmp_path):
    pixels = hipviewer.read_image(next(simulated_folder.glob("normal/*.png"))).pixels
    hipviewer.write_png(source := tmp_path / "real.png", pixels, spacing=(0.2, 0.2))
    line = ["inpaint", model, source, "--label", "mass", "--json", "-o"]
    record = json.loads(cli(*line, tmp_path / "a.png", "--at", "32,32", "--width", 10, "--diameter", 4).out)
    assert record["score_after"] > record["score_before"] and record["diameter"] == pytest.approx(4, rel=0.05)
    assert hipviewer.read_image(tmp_path / "a.png").simulated and not hipviewer.read_image(source).simulated
    with PIL.Image.open(tmp_path / "a.png") as picture:
        assert "as mass" in picture.text["Altered"]

    mask = np.hypot(*np.ogrid[-31.5:32, -31.5:32]) < 25
    hipviewer.write_png(tmp_path / "mask.png", 255 * mask.astype(np.uint8))
    cli(*line, tmp_path / "b.png", "--region", tmp_path / "mask.png", "--diameter", 4)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
    assert "image's edge" in cli(*line, tmp_path / "c.png", "--at", "5,32", "--width", 10).err
    assert cli(*line, source, "--at", "32,32", "--width", 10, "--force").status != 0


def test_insert_makes_a_test_set_that_never_counts_as_real(cli, model, simulated_folder, tmp_path):
    line = [
        "insert",
        model,
        simulated_folder,
        "--cases",
        12,
        "--diameters",
        "4",
        "--json",
        "-o",
        tmp_path / "set",
    ]
    rows = json.loads(cli(*line).out)["rows"]
    assert sum(row["Lesions"] for row in rows) == 12 and rows[-1]["Median score"] > rows[0]["Median score"]
    made = hipviewer.open_dataset(tmp_path / "set")
    assert made.simulated and made.label_counts() == {"mass": 12, "normal": 12}
    assert {roi.columns.get("lesion_size") for roi in made.rois if roi.label == "mass"} == {"4"}
    assert all(hipviewer.read_image(roi.path).simulated and roi.patient for roi in made.rois)
    assert "not empty" in cli(*line, "--force").err


def test_augment_gives_each_generator_only_its_own_runs_rois(cli, simulated_folder, monkeypatch):
    from hipviewer.analyses.synthesize import augmentation

    seen, generate = [], augmentation.samples_for_training
    monkeypatch.setattr(augmentation, "MIN_SAMPLES", 8)
    monkeypatch.setattr(augmentation, "MAX_SAMPLES", 8)
    monkeypatch.setattr(
        augmentation,
        "samples_for_training",
        lambda images, *rest: seen.append(len(images)) or generate(images, *rest),
    )
    record = json.loads(cli("augment", simulated_folder, "--sizes", 2, "--draws", 1, "--json").out)
    assert sorted(seen) == [row["Real ROIs"] for row in record["rows"]]
    for row in record["rows"]:
        assert row["Difference"] == pytest.approx(row["With synthetic"] - row["AUC, real only"])
    assert record["simulated"] and "synthetic training ROIs" in record["headline"]


def test_a_place_needs_no_width_and_a_controls_box_gives_nothing_away(cli, model, tmp_path):
    film, _ = hipviewer.simulate_mammogram((500, 400), 0)
    hipviewer.write_png(source := tmp_path / "films" / "1.png", film.pixels, spacing=film.spacing)
    line = [
        "inpaint",
        model,
        source,
        "--label",
        "mass",
        "--json",
        "-o",
        tmp_path / "a.png",
        "--at",
        "150,250",
    ]
    assert "above 0" in cli(*line, "--width", -1).err
    assert json.loads(cli(*line, "--diameter", 5).out)["diameter"] == pytest.approx(5, rel=0.05)

    cli("insert", model, source.parent, "--cases", 2, "--diameters", 5, "-o", tmp_path / "set")
    rois = hipviewer.open_dataset(tmp_path / "set").rois
    masses, controls = ([roi.box.width for roi in rois if roi.label == name] for name in ("mass", "normal"))
    assert len(masses) == 2 and controls == pytest.approx(masses, abs=0.2)
