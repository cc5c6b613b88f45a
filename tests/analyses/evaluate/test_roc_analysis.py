"""ROC analyses as a study keeps them: their edits, what they store, and those of format 1."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import hipviewer
from hipviewer import RocRequest, RocSettings, run_roc
from hipviewer.analyses.evaluate.roc import with_novelty
from hipviewer.analyses.evaluate.stored import from_format_1
from hipviewer.datasets.edits import changed
from hipviewer.io.tables.write import write_table
from hipviewer.serialization import to_tree
from hipviewer.stats.groups import Grouping
from tests.report_page import report_page
from tests.simulated_findings import write_simulated_mammograms


@pytest.fixture
def study(simulated_folder, trained_model):
    study = hipviewer.Study()
    study.add_dataset(hipviewer.open_dataset(simulated_folder))
    study.add_model(trained_model, "Ours")
    return study


def evaluate(study, *sources, **choices):
    earlier, sources = list(study.results.values()), sources or [study.model]
    request = RocRequest(
        sources=sources, dataset=study.dataset, earlier=earlier, **{"novelty": False} | choices
    )
    return study.add_result(run_roc(request))


def edit(study, files, **fields):
    dataset = study.dataset.value
    indices = [index for index, roi in enumerate(dataset.rois) if roi.file in files]
    study.update(study.dataset.id, changed(dataset, indices, **fields))


def test_the_first_result_stays_beside_every_edit_of_test_cases(study, tmp_path):
    first = evaluate(study).details
    negatives = [file for file, mass in zip(first.cases.files, first.cases.truth, strict=True) if not mass]
    edit(study, negatives[:2], excluded=True)
    evaluate(study)
    edit(study, negatives[2:3], label="mass")
    for result in list(study.results):
        if not study.results[result].details.cases.edits:
            study.remove_result(result)
    last = evaluate(study)
    hipviewer.save_study(study, tmp_path / "study.hipstudy")
    again = hipviewer.load_study(tmp_path / "study.hipstudy").study.results[last.id]
    edits = again.details.cases.edits
    assert (edits.excluded, edits.relabelled) == (
        2,
        1,
    ) and "2 cases excluded and 1 relabelled" in again.methods
    assert again.details.analysis().first.roc.auc == first.summary.roc.auc != again.details.summary.roc.auc
    assert f"had an AUC of {first.summary.roc.auc:.3f}" in again.methods
    assert all("edited after scoring" in figure.title for figure in again.figures)


def test_undone_edits_and_those_of_training_rois_do_not_count(study):
    dataset, files = study.dataset.value, evaluate(study, rois="*").details.cases.files
    edit(study, files, excluded=True)
    study.update(study.dataset.id, dataset)
    edit(study, [dataset.only_split("train").rois[0].file], excluded=True)
    assert evaluate(study).details.cases.first is None


def test_edits_count_in_cross_validation_and_in_the_froc(study, tmp_path):
    def validate():
        settings, training = (
            hipviewer.ValidationSettings("test", folds=2),
            hipviewer.TrainSettings("paper", (1,), iterations=1),
        )
        request = hipviewer.ValidationRequest(
            dataset=study.dataset, settings=settings, training=training, earlier=list(study.results.values())
        )
        return study.add_result(hipviewer.run_validation(request))

    def scan():
        request = hipviewer.ScanRequest(
            model=study.model, dataset=study.dataset, earlier=list(study.results.values())
        )
        return study.add_result(hipviewer.run_scan(request))

    first = validate().details
    edit(study, first.cases.files[:1], excluded=True)
    name, *_, auc, _ = validate().figures[1].rows[-1]
    assert (name, auc) == ("As first evaluated", first.summary.roc.auc)

    films = study.add_dataset(write_simulated_mammograms(tmp_path, 2, (260, 200))).value
    sensitivity = scan().details.curves()[0].at_rates
    study.update(study.dataset.id, changed(films, [2], excluded=True))
    edited = scan()
    assert tuple(row[-1] for row in edited.figures[1].rows) == sensitivity
    assert "0 mammograms excluded and 1 relabelled" in edited.methods


def test_a_table_that_is_loaded_again_with_fewer_rows_is_edited(study, tmp_path):
    rows = [[f"{index}.png", index % 2, index % 7] for index in range(30)]
    for kept in (rows, rows[3:]):
        write_table(tmp_path / "cnn.csv", ["file", "label", "score"], kept)
        result = evaluate(study, hipviewer.load_scores(tmp_path / "cnn.csv"))
    assert result.details.cases.edits.excluded == 3 and tmp_path / "cnn.csv" in study.input_files()


def test_novelty_that_follows_the_curve_is_the_same(study):
    quick, whole = evaluate(study), evaluate(study, novelty=True)
    later = with_novelty(quick, study.model, study.dataset.value)
    assert quick.details.awaits_novelty and not later.details.awaits_novelty
    assert later.details.cases.measures["novelty"] == pytest.approx(whole.details.cases.measures["novelty"])
    assert [each.title for each in later.figures] == [each.title for each in whole.figures]
    outputs = [
        command[-1] for result in (quick, whole) for command in result.commands if command[0] != "export"
    ]
    assert len(set(outputs)) == 4


def test_each_chosen_column_gives_subgroups_and_no_other(study):
    assert not any("kind" in figure.title for figure in evaluate(study).figures)
    result = evaluate(study, rois="*", settings=RocSettings(by=("Kind", "split")))
    assert sum(figure.title.startswith("Subgroups by") for figure in result.figures) == 2


def test_a_test_set_of_masses_only_names_the_class_that_is_missing(study):
    edit(study, [roi.file for roi in study.dataset.value.rois if roi.label != "mass"], excluded=True)
    with pytest.raises(hipviewer.HipviewerError, match=r"no negative case \('normal'\)"):
        evaluate(study).details.analysis()


SURNAMES = ["Abernathy", "Okonkwo", "Lindqvist", "Takahashi", "Featherstone", "Villanueva"]


@pytest.mark.parametrize("identifier", ["{}", "Jane {}", "{}^Jane.png", "scans/{}/1.png"])
def test_nothing_personal_in_a_table_reaches_the_study_or_the_report(tmp_path, identifier):
    rows = [
        [
            identifier.format(name),
            index % 2,
            index % 7,
            name,
            f"19{60 + index % 6}-01-02",
            "AB"[index % 6 // 3],
        ]
        for index, name in enumerate(SURNAMES * 6)
    ]
    write_table(tmp_path / "cnn.csv", ["id", "label", "score", "Nachname", "seen", "site"], rows)
    study = hipviewer.Study()
    result = evaluate(study, study.add_result(hipviewer.load_scores(tmp_path / "cnn.csv")))
    assert list(result.details.cases.groups) == ["site"]
    stored = json.dumps([to_tree(each, repr) for each in study.results.values()])
    assert not any(word in stored for word in [*SURNAMES, "1961-01"])


def test_format_1_keeps_its_numbers_and_claims_no_more_than_is_known(released_studies):
    study = hipviewer.load_study(released_studies / "mammograms.hipstudy").study
    roc, validation, scan = (study.results[f"evaluate/{kind}"] for kind in ("roc", "validation", "scan"))
    cases = roc.details.cases
    assert roc.details.summary.roc.auc == pytest.approx(roc_auc_score(cases.truth, cases.scores))
    assert len(cases.series) == 3 and roc.details.settings.prevalence == 0.1
    assert cases.standing.is_test is None, "its table did not say what was trained on"
    assert not any("kind" in figure.title for figure in roc.figures), "nobody chose that column"
    assert validation.details.cases.standing.is_test and len(validation.details.folds) == 2
    assert scan.details.is_test and scan.details.curves()[0].findings == 3
    assert [path.name for path in roc.files] == ["other-tool.csv"]


def test_format_1_loses_its_personal_subgroups(study):
    result = evaluate(study)
    names = Grouping.of(np.resize([f"{name}, Jane" for name in SURNAMES], len(result.details.cases)).tolist())
    tree = {
        "request": {"sources": [study.model.id], "dataset": study.dataset.id},
        "cases": to_tree(replace(result.details.cases, groups={"who": names})),
        "choices": {"options": {}, "group": "who"},
        "commands": [["roc", "scores.csv"]],
    }
    study.revise_result(result.id, from_format_1(replace(result, details=tree), study))
    assert "Okonkwo" not in report_page(study)
