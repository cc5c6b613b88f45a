import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hipviewer
from hipviewer import ReadersRequest, ReaderStudyRequest, ReaderStudySettings, ReadingSession
from hipviewer.analyses.evaluate.readers.prepare import with_reader
from hipviewer.io.tables.write import write_table
from hipviewer.stats.readers.table import rating_rows
from hipviewer.study.state import dataset_item, model_item
from tests.simulated_findings import write_simulated_mammograms


@pytest.fixture
def prepare(simulated_folder, trained_model, tmp_path):
    def prepared(dataset=None, **settings):
        request = ReaderStudyRequest(
            dataset=dataset_item(dataset or hipviewer.open_dataset(simulated_folder)),
            model=model_item(trained_model),
            folder=tmp_path / "reading",
            settings=ReaderStudySettings(**{"cases": 12, "seed": 1} | settings),
        )
        return hipviewer.open_reader_study(hipviewer.prepare_reader_study(request).details.folder)

    return prepared


def read_all(study, rate):
    for reader in study.plan.orders:
        session = ReadingSession(study, reader)
        while not session.is_finished:
            session.answer(rate(session.trial_at(session.place), reader), 1.5)


def analysed(study, **more):
    return hipviewer.analyse_readers(
        hipviewer.run_readers(ReadersRequest(source=study.folder, **more)).details.ratings
    )


def test_all_read_the_same_cases_in_orders_of_their_own_with_a_cases_two_readings_far_apart(prepare):
    study = with_reader(prepare(conditions="compressed", bpp=1), "Late")
    plan, firsts = study.plan, []
    assert len(set(hipviewer.open_reader_study(study.folder).plan.orders.values())) == 4
    for order in plan.orders.values():
        cases = [plan.trials[index].case for index in order]
        assert sorted(order) == list(range(24))
        assert min(cases.index(case, 12) - cases.index(case) for case in cases[:12]) > 6
        firsts.append(
            {plan.trials[index].case for index in order[:12] if plan.trials[index].treatment == "Original"}
        )
    assert len(firsts[0]) == 6 and firsts[0].isdisjoint(firsts[1])
    assert sum(trial.truth for trial in plan.trials) == 12


@pytest.mark.parametrize("conditions", ["synthetic", "compressed"])
def test_nothing_but_the_pixels_tells_the_conditions_apart(prepare, conditions):
    study = prepare(conditions=conditions)
    images = [study.image(index) for index in range(24)]
    outsides = {
        (each.pixels.shape, each.pixels.dtype, *{**vars(each), "pixels": 0}.values()) for each in images
    }
    assert len(outsides) == len({path.stat().st_size for path in study.folder.glob("images/*")}) == 1
    assert len({each.pixels.tobytes() for each in images}) == 24


def test_each_answer_is_on_disk_at_once_and_a_reader_goes_on_in_a_moved_folder(prepare, tmp_path):
    session = ReadingSession(prepare(), "Reader 2")
    session.answer(5, 2.0)
    session.answer(None)
    session.go_back()
    session.go_back()
    session.answer(1, 3.0)
    moved = hipviewer.open_reader_study(shutil.move(session.study.folder, tmp_path / "moved"))
    again = ReadingSession(moved, "Reader 2")
    assert [(each.position, each.rating, each.seconds) for each in again.log] == [
        (1, 5, 2),
        (2, None, 0),
        (1, 1, 3),
    ]
    assert (again.place, again.answers[0].rating, again.log[0].time[:2]) == (2, 1, "20")
    with pytest.raises(hipviewer.HipviewerError, match="from 1 to 5"):
        again.answer(6)


@pytest.mark.parametrize(
    "design", [{"conditions": "marks"}, {"conditions": "compressed", "task": "condition"}]
)
def test_a_forced_choice_is_analysed_as_the_proportion_correct(prepare, design):
    study = prepare(answer="pair", **design)
    wrong = study.plan.trials[0].case
    read_all(study, lambda trial, reader: 1 + (trial.truth ^ (trial.case == wrong and reader == "Reader 1")))
    analysis = analysed(study)
    assert analysis.ratings.measure == "proportion correct"
    assert analysis.aucs[0].tolist() == pytest.approx([1 - 1 / len(analysis.ratings.cases), 1, 1])


def test_the_model_is_scored_on_what_the_readers_saw_but_not_on_its_training_cases(
    prepare, trained_model, simulated_folder
):
    dataset = hipviewer.open_dataset(simulated_folder)
    study = prepare(
        replace(dataset, rois=tuple(replace(roi, split="all") for roi in dataset.rois)), split="all", cases=60
    )
    random = np.random.default_rng(0)
    read_all(study, lambda trial, _: int(random.integers(1, 5)) + trial.truth)
    (found,) = analysed(study, model=model_item(trained_model)).against_model
    read = {trial.case for trial in study.plan.trials}
    tested = dataset.subset(
        at for at, roi in enumerate(dataset.rois) if roi.file in read and roi.split == "test"
    )
    expected = hipviewer.auc(
        [roi.label == "mass" for roi in tested.rois], hipviewer.score(trained_model, tested).score
    )
    assert (found.cases, found.model.value) == (len(tested.rois), pytest.approx(expected))

    table = study.folder.parent / "ratings.csv"
    write_table(table, *rating_rows(analysed(study).ratings))
    request = ReadersRequest(source=table, model=model_item(trained_model), dataset=dataset_item(dataset))
    (again,) = hipviewer.analyse_readers(hipviewer.run_readers(request).details.ratings).against_model
    assert again.difference.p == pytest.approx(found.difference.p)


def test_mammograms_are_shown_whole_with_the_models_marks_and_never_the_reference(prepare, tmp_path):
    study = prepare(
        write_simulated_mammograms(tmp_path / "films", 4, (260, 200)), conditions="marks", marks=3
    )
    without, marked = (
        [trial.shown[0] for trial in half] for half in (study.plan.trials[:4], study.plan.trials[4:])
    )
    assert [each.marks for each in without] == [None] * 4 and [len(each.marks) for each in marked] == [3] * 4
    assert [each.image for each in without] == [each.image for each in marked] == [0, 1, 2, 3]


def test_the_commands_set_up_analyse_and_never_replace_answers(cli, simulated_folder, tmp_path):
    folder = tmp_path / "reading"
    assert (
        cli(
            "blind", simulated_folder, "-o", folder, "--readers", "AB, CD", "--answer", "percent", "--seed", 1
        ).status
        == 0
    )
    assert "No case has been rated" in cli("readers", folder).err
    random = np.random.default_rng(0)
    read_all(
        hipviewer.open_reader_study(folder), lambda trial, _: int(random.integers(70)) + 30 * trial.truth
    )
    direct = json.loads(cli("readers", folder, "--json", "-o", tmp_path / "r.csv").out)
    assert json.loads(cli("readers", tmp_path / "r.csv", "--json").out)["treatments"] == direct["treatments"]
    assert direct["p"] is None and direct["simulated"] and direct["treatments"][0]["auc"] > 0.6
    assert "is not empty" in cli("blind", simulated_folder, "-o", folder).err
    assert (
        "never overwritten"
        in cli("readers", folder, "-o", folder / "answers" / "reader-1.csv", "--force").err
    )


def test_a_reader_study_of_version_1_opens_with_its_answers():
    study = hipviewer.open_reader_study(Path(__file__).parent / "format-1")
    assert study.image(0).pixels.shape == (16, 16)
    assert analysed(study).aucs.tolist() == [[1.0, 0.5], [1.0, 0.5]]
