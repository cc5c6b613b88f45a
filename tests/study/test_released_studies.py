"""Studies that release 0.1.0 saved open whole, and stay whole once this release has saved them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hipviewer
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.progress import SILENT
from hipviewer.study.state import Study
from hipviewer.study.storage import container
from hipviewer.study.storage.format_1 import upgrade_items
from tests.report_page import report_page


@pytest.mark.parametrize(("name", "items", "results"), [("mammograms", 5, 15), ("volumes", 2, 10)])
def test_every_item_and_result_opens_and_survives_a_save(released_studies, name, items, results):
    path = released_studies / f"{name}.hipstudy"
    opened = hipviewer.load_study(path)
    study = opened.study
    assert (len(study.items), len(study.results), list(opened.notes)) == (items, results, [])
    assert not any(study.staleness(each) for each in [*study.items.values(), *study.results.values()])
    assert not any(isinstance(result.details, dict) for result in study.results.values())
    opened.file.save(study, opened.sources)
    with container.transaction(path, SILENT) as file:
        assert file.version == container.VERSION
    again = hipviewer.load_study(path).study
    for before, after in zip(study.results.values(), again.results.values(), strict=True):
        assert (before.id, before.kind, before.methods) == (after.id, after.kind, after.methods)
        assert type(before.details) is type(after.details) and len(before.figures) == len(after.figures)


def test_a_released_model_goes_stale_with_its_training_rois_alone(released_studies):
    study = hipviewer.load_study(released_studies / "mammograms.hipstudy").study
    model = study.model
    data, held_out = study.held_out(model)

    def exclude(index):
        rois = [replace(roi, excluded=place == index) for place, roi in enumerate(data.value.rois)]
        study.update(data.id, replace(data.value, rois=tuple(rois)))

    exclude(held_out[0])
    assert not study.staleness(model) and study.staleness(study.results["evaluate/roc"])
    exclude(next(index for index in range(48) if index not in held_out))
    assert study.staleness(model)


def test_a_changed_test_image_leaves_the_model_current(released_studies):
    path = released_studies / "mammograms.hipstudy"
    study = hipviewer.load_study(path).study
    data, held_out = study.held_out(study.model)
    first, second = (data.value.rois[index].path for index in held_out[:2])
    first.write_bytes(second.read_bytes())
    study = hipviewer.load_study(path).study
    assert not study.staleness(study.model) and study.staleness(study.results["evaluate/roc"])


@pytest.mark.parametrize("part", ["result", "details", "figure", "item", "roi"])
def test_a_stored_field_that_is_not_understood_is_an_error(released_studies, part):
    path = released_studies / "mammograms.hipstudy"
    with container.transaction(path, SILENT, write=True) as file:
        manifest = json.loads(file.get(file.head()[0]))
        item = manifest["items"][0]
        result, data = (
            json.loads(file.get(each)) for each in (manifest["results"]["evaluate/roc"], item["content"])
        )
        parts = {"result": result, "details": result["details"], "figure": result["figures"][0]}
        (parts | {"item": item, "roi": data["rois"]})[part]["mirrored"] = True
        manifest["results"]["evaluate/roc"], item["content"] = (
            file.put(json.dumps(each).encode()) for each in (result, data)
        )
        file.set_head(file.put(json.dumps(manifest).encode()), "{}")
    opened = hipviewer.load_study(path)
    assert opened.file is None and "'mirrored' is not understood" in opened.notes[-1]


def test_personal_columns_of_format_1_are_set_aside_and_can_be_restored(tmp_path):
    rois = [
        Roi(f"{n}.png", Path(f"{n}.png"), "mass", f"{n}", columns={"surname": f"Roe{'abcd'[n]}", "site": "A"})
        for n in range(4)
    ]
    study = Study()
    study.add_dataset(Dataset("rois", Path("rois"), tuple(rois)))
    upgrade_items(study)
    assert study.dataset.value.column_names == ["site"] and "Roea" not in report_page(study)
    hipviewer.save_study(study, tmp_path / "again.hipstudy")
    study = hipviewer.load_study(tmp_path / "again.hipstudy").study
    study.restore_column(study.dataset.id, "surname")
    assert [roi.columns for roi in study.dataset.value.rois] == [roi.columns for roi in rois]


def test_a_box_drawn_in_format_1_follows_its_image_upright(tmp_path):
    upside_down = Image.Exif()
    upside_down[0x0112] = 3
    Image.fromarray(np.zeros((40, 30), np.uint8)).save(tmp_path / "a.jpg", exif=upside_down)
    (tmp_path / "boxes.csv").write_text("file,label,xmin,ymin,xmax,ymax\na.jpg,mass,1,2,11,12")
    study = Study()
    item = study.add_dataset(hipviewer.open_dataset(tmp_path / "boxes.csv"))
    (from_table,) = item.value.rois
    study.update(item.id, replace(item.value, rois=(from_table, replace(from_table, box=Box(0, 0, 10, 20)))))
    assert "orientation is now applied" in upgrade_items(study)[0]
    assert [roi.box for roi in study.dataset.value.rois] == [Box(1, 2, 11, 12), Box(20, 20, 30, 40)]
