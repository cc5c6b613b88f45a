"""Version 3 of .hipstudy, as first written, with reader studies' folders. Every later release must open them."""

import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import hipviewer
from hipviewer.analyses.evaluate.evaluation import FIRST
from hipviewer.analyses.segment.rulers import rulers_of
from hipviewer.study.report.manuscript import manuscript_of
from hipviewer.study.result import PAGES

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Beside the studies of earlier formats, whose simulated images they share."""
    parent = tmp_path_factory.mktemp("released")
    for source in HERE.glob("format-*"):
        if source.is_dir():
            shutil.copytree(source, parent / source.name)
    return parent / "format-3"


@pytest.fixture(scope="module")
def opened(folder):
    return {path.stem: hipviewer.load_study(path) for path in folder.glob("*.hipstudy")}


@pytest.mark.parametrize(("name", "items", "results"), [("mammograms", 6, 26), ("volumes", 1, 3)])
def test_studies_open_whole_and_give_a_report(opened, tmp_path, name, items, results):
    study = opened[name].study
    assert (len(study.items), len(study.results), list(opened[name].notes)) == (items, results, [])
    assert not any(map(study.staleness, [*study.results.values(), *study.items.values()]))
    for result in study.results.values():
        drawn = [figure for figure in result.figures if not isinstance(figure, hipviewer.Table)]
        assert all(figure.simulated == result.simulated for figure in drawn)
    hipviewer.write_report(study, tmp_path / "report.html")
    assert "simulated" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_every_kind_of_result_is_in_a_stored_study(folder, opened):
    """Before a new kind is released, store a study that holds it. Never write an older study again."""
    others = [
        path
        for path in folder.parent.glob("*/*.hipstudy")
        if path.parent.name not in ("format-1", folder.name)
    ]
    studies = [each.study for each in (*opened.values(), *map(hipviewer.load_study, others))]
    stored = {result.kind for study in studies for result in study.results.values()}
    known = {kind for page in PAGES for kind in import_module(f"hipviewer.analyses.{page}.stored").DETAILS}
    assert {kind.removesuffix(FIRST) for kind in known} - stored == set()


def test_reasons_decisions_outlines_and_the_manuscript_come_back(opened):
    study = opened["mammograms"].study
    rois, films, _ = (item.value.rois for item in study.of_kind("dataset"))
    assert [roi.exclusion_reason for roi in rois if roi.excluded] == ["Blurred"]
    assert [(roi.label != roi.original_label, roi.relabel_reason) for roi in rois if roi.original_label] == [
        (True, "Second look")
    ]
    assert [(roi.columns["decision"], len(roi.outline)) for roi in films[3:]] == [
        ("rejected", 128),
        ("accepted", 128),
    ]
    assert manuscript_of(study).ethics == "No patients took part."


def test_a_result_after_an_exclusion_still_knows_the_first(opened):
    cases = opened["mammograms"].study.results_of("evaluate/roc")[-1].details.scored
    assert len(cases.first) == len(cases) + 1


def test_marks_give_the_same_accuracy_again(opened):
    study = opened["mammograms"].study
    (stored,) = study.results_of("evaluate/froc")
    sources, films = [study.results[each] for each in stored.details.sources], study.of_kind("dataset")[1]
    again = hipviewer.run_froc(hipviewer.FrocRequest(sources=sources, dataset=films))
    assert [each.wafroc.value for each in again.details.detectors] == pytest.approx(
        [each.wafroc.value for each in stored.details.detectors], nan_ok=True
    )


def test_a_reader_studys_folder_still_gives_its_images_marks_and_answers(folder, opened):
    study = opened["mammograms"].study
    read, prompted = (result.details.folder for result in study.results_of("evaluate/reader-study"))
    assert (read, prompted) == (folder / "reading", folder / "prompted")
    (stored,) = study.results_of("evaluate/readers")
    again = hipviewer.run_readers(hipviewer.ReadersRequest(source=read))
    assert np.array_equal(again.details.ratings.values, stored.details.ratings.values)
    unread = hipviewer.open_reader_study(prompted)
    assert unread.image(0).pixels.shape == (32, 32)
    assert any(showing.marks for trial in unread.plan.trials for showing in trial.shown)


def test_overlapping_segments_keep_their_voxels_edit_and_look(opened):
    study = opened["volumes"].study
    (result,) = study.results_of("segment/run")
    segments = result.details.segments.segments
    assert [(each.value, each.name, each.region.count, each.locked) for each in segments] == [
        (1, "Organ", 10**3 - 2**3, False),
        (5, "Lesion", 6**3, True),
    ]
    assert result.details.drawn.count == 2**3
    assert rulers_of(study, study.volume).tolist() == [[[2, 3, 10], [5, 7, 10]]]
