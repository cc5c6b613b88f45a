import json
from dataclasses import replace

import numpy as np
import pytest

import hipviewer
from hipviewer.analyses.data.roi_table import ERROR, SCORE, RoiTable
from hipviewer.analyses.data.scores import score_for_curation
from hipviewer.analyses.data.wrong_labels import class_probabilities
from hipviewer.datasets import edits
from hipviewer.datasets.labels import write_labels
from hipviewer.progress import SILENT


@pytest.fixture
def study(simulated_folder, trained_model):
    study = hipviewer.Study()
    study.add_dataset(hipviewer.open_dataset(simulated_folder))
    study.add_model(trained_model)
    return study


def test_columns_hold_the_models_scores_and_errors_follow_the_labels(study, trained_model):
    scores, found = (
        hipviewer.score(trained_model, study.dataset.value),
        score_for_curation(study.dataset, study.model),
    )
    table, every = RoiTable.of(study.dataset, [found.result.details]), range(120)
    is_mass = np.array([roi.label == "mass" for roi in scores.rois])
    assert table.sorted(every, SCORE, descending=True) == np.argsort(-scores.score).tolist()
    assert table.matching(every, "error=false") == np.flatnonzero((scores.score > 0) != is_mass).tolist()
    chosen = (scores.novelty > 1) & (scores.score <= 0.5) & ~scores.trained_on
    assert (
        table.matching(every, "Novelty > 1 score<=0,5 trained=no label=")
        == np.flatnonzero(chosen).tolist()
        != []
    )
    with pytest.raises(hipviewer.HipviewerError, match="no column 'scor3'"):
        table.matching(every, "scor3>1")

    best = int(scores.score.argmax())
    study.update(
        study.dataset.id,
        edits.changed(edits.relabelled(study.dataset.value, [best], "normal"), [1], spacing=1),
    )
    table = RoiTable.of(study.dataset, [found.result.details])
    assert (table.text(ERROR, best), table.text(SCORE, 1), table.sorted(every, SCORE)[-1]) == (
        "false positive",
        "",
        1,
    )


def test_a_test_that_was_edited_by_its_scores_on_the_data_page_says_so(study):
    score_for_curation(study.dataset, study.model).add_to(study)
    tested = next(index for index, roi in enumerate(study.dataset.value.rois) if roi.split == "test")
    study.update(study.dataset.id, edits.excluded(study.dataset.value, [tested]))
    earlier = list(study.results.values())
    request = hipviewer.RocRequest(
        sources=[study.model], dataset=study.dataset, earlier=earlier, figures=False
    )
    assert hipviewer.run_roc(request).details.cases.edits.excluded == 1


def test_flipped_labels_lead_the_list_among_three_classes_and_a_patient_cannot_vouch_for_herself():
    random, targets, groups = np.random.default_rng(0), np.arange(240) % 3, np.arange(240) // 6
    points = (np.eye(3, 12)[targets] * 3 + random.normal(size=(240, 12)) / 2).astype(np.float32)
    points[:6], given = points[0], targets.copy()
    given[:6], given[[50, 100]] = 1, (targets[[50, 100]] + 1) % 3
    probabilities = class_probabilities(points, given, groups, SILENT)
    assert set(np.argsort(probabilities[np.arange(240), given])[:8]) == {0, 1, 2, 3, 4, 5, 50, 100}


def test_the_commands_find_a_flipped_label_a_mirrored_copy_and_edit_with_a_reason(
    cli, study, trained_model, tmp_path
):
    dataset = study.dataset.value
    clearest = int(hipviewer.score(trained_model, dataset).score.argmax())
    flipped = dataset.rois[clearest].file.rpartition("/")[2]
    hipviewer.write_png(
        tmp_path / "copy.png",
        hipviewer.read_image(dataset.rois[7].path).pixels[:, ::-1].copy(),
        spacing=(0.2, 0.2),
    )
    rois = (
        *edits.changed(dataset, [clearest], label="normal").rois,
        replace(dataset.rois[7], path=tmp_path / "copy.png"),
    )
    write_labels(table := tmp_path / "rois.csv", replace(dataset, rois=rois))

    listed = json.loads(cli("mislabels", table, "--json", "-o", tmp_path / "doubts.csv").out)["likely_wrong"]
    assert (listed[0]["file"].endswith(flipped), listed[0]["suggested_label"]) == (True, "mass")
    assert len(hipviewer.open_dataset(tmp_path / "doubts.csv").rois) == 121
    assert (
        json.loads(cli("similar", table, dataset.rois[7].file, "--json").out)["similar"][0]["file"]
        == "copy.png"
    )

    cli(
        "curate",
        table,
        "--file",
        flipped,
        "--relabel",
        "Mass",
        "--reason",
        "Review",
        "-o",
        tmp_path / "one.csv",
    )
    cli(
        "curate",
        tmp_path / "one.csv",
        "--where",
        "copy",
        "--exclude",
        "--reason",
        "Copy",
        "-o",
        tmp_path / "two.csv",
    )
    rois = hipviewer.open_dataset(tmp_path / "two.csv").rois
    assert (rois[clearest].label, rois[clearest].relabel_reason, rois[-1].exclusion_reason) == (
        "mass",
        "Review",
        "Copy",
    )
    assert "--where or --file" in cli("curate", table, "--exclude", "-o", tmp_path / "all.csv").err


def test_a_models_columns_are_written_even_where_no_chosen_roi_fills_them(
    trained_model, simulated_folder, cli, tmp_path
):
    hipviewer.save_model(trained_model, tmp_path / "model.hip")
    right = "--where", 'error=""'
    cli("curate", simulated_folder, "--model", tmp_path / "model.hip", *right, "-o", tmp_path / "right.csv")
    assert "model_error" in (tmp_path / "right.csv").read_text(encoding="utf-8").splitlines()[0].split(",")
