"""A reviewer's decisions were made with a model's marks in sight, so no analysis takes them for the truth."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import hipviewer
from hipviewer.datasets.dataset import Box
from hipviewer.datasets.decisions import ACCEPTED, decision_row
from hipviewer.model.scoring import write_scores
from hipviewer.study.report.cohorts import partitions

PAPER = hipviewer.TrainSettings("paper", iterations=1)


@pytest.fixture(scope="module")
def plain(simulated_folder):
    return hipviewer.open_dataset(simulated_folder).only_split("test")


@pytest.fixture(scope="module")
def reviewed(plain):
    """A mark was accepted on every normal image."""
    normal = [roi for roi in plain.rois if roi.label == "normal"]
    rows = [decision_row(plain, roi, ACCEPTED, Box(0, 0, 64, 64), "mass") for roi in normal]
    return replace(plain, rois=(*plain.rois, *rows))


def test_a_roc_curve_has_only_the_reference_cases(trained_model, plain, reviewed):
    study = hipviewer.Study()
    request = hipviewer.RocRequest(
        sources=[study.add_model(trained_model)], dataset=study.add_dataset(reviewed)
    )
    assert len(hipviewer.run_roc(request).details.cases) == len(plain.rois)


def test_a_table_of_scores_keeps_decisions_out_of_its_roc_curve(trained_model, plain, reviewed, tmp_path):
    write_scores(tmp_path / "scores.csv", hipviewer.score(trained_model, reviewed))
    cases = hipviewer.load_scores(tmp_path / "scores.csv").details.cases
    assert len(cases) == len(plain.rois) and "decisions of a review" in " ".join(cases.notes)


def test_the_report_counts_decisions_apart_from_the_test_cases(plain, reviewed):
    study = hipviewer.Study()
    item = study.add_dataset(reviewed)
    counts = {
        name: len(rois) for name, rois in partitions(item, SimpleNamespace(of_kind=study.of_kind)).items()
    }
    assert counts == {"test": len(plain.rois), "review decisions": len(reviewed.rois) - len(plain.rois)}


def test_cross_validation_scores_only_the_reference_cases(plain, reviewed):
    assert len(hipviewer.cross_validate(reviewed, PAPER, folds=2).rois) == len(plain.rois)


def test_a_learning_curve_is_tested_only_on_the_reference_cases(simulated_folder, plain, reviewed):
    study = hipviewer.Study()
    request = hipviewer.LearningCurveRequest(
        dataset=study.add_dataset(hipviewer.open_dataset(simulated_folder)),
        test=study.add_dataset(reviewed),
        settings=hipviewer.LearningCurveSettings(patients=(6,), draws=1),
        training=PAPER,
    )
    assert len(hipviewer.run_learning_curve(request).details.draws.cases) == len(plain.rois)


def test_an_accepted_mark_makes_no_case_of_a_reader_study_positive(plain, reviewed, tmp_path):
    settings = hipviewer.ReaderStudySettings(cases=len(plain.rois))
    item = hipviewer.Study().add_dataset(reviewed)
    hipviewer.prepare_reader_study(
        hipviewer.ReaderStudyRequest(dataset=item, folder=tmp_path, settings=settings)
    )
    truths = {trial.case: trial.truth for trial in hipviewer.open_reader_study(tmp_path).plan.trials}
    assert truths == {roi.file: roi.label == "mass" for roi in plain.rois}
