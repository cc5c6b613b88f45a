import gc
import shutil
import sqlite3
import threading
import weakref
from dataclasses import replace

import pytest
import shiboken6
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QDialog

from hipviewer.analyses.saved_study import load_study
from hipviewer.datasets.simulate import write_simulated_dataset
from hipviewer.gui import dialogs, recent
from hipviewer.study.result import Result
from hipviewer.study.state import fingerprints
from hipviewer.study.storage.study_file import SourceFileIndex


@pytest.fixture(autouse=True)
def prompt_autosave(monkeypatch):
    monkeypatch.setattr("hipviewer.gui.autosaver.AUTOSAVE_MS", 10)


@pytest.fixture
def data(window, tmp_path):
    item = window.study.add_dataset(write_simulated_dataset(tmp_path / "mes données" / "rois", 8, size=32))
    window.study.add_result(Result("segment/screenshot", "A result", fingerprints(item)))
    return item


@pytest.fixture
def path(window, user, data, answers, tmp_path):
    """Where the window's study has been saved."""
    answers.append(tmp_path / "mes données" / "étude")
    window.controller.save()
    user.settle()
    return tmp_path / "mes données" / "étude.hipstudy"


@pytest.fixture
def autosaved(qtbot):
    return lambda window: qtbot.waitUntil(
        lambda: window.controller.autosaver.kept and window.jobs.idle, timeout=60_000
    )


@pytest.fixture
def reopen(make_window, user):
    def open_in_another_window(path=None):
        other = make_window()
        other.controller.recover(at_once=True) if path is None else other.open_paths([path])
        user.settle(other)
        return other

    return open_in_another_window


def relabel(window, label):
    item = window.study.dataset
    window.study.update(
        item.id, replace(item.value, rois=tuple(replace(r, label=label) for r in item.value.rois))
    )


def labels(study):
    return list(study.dataset.value.label_counts())


def test_a_named_study_is_saved_as_it_changes_and_closes_without_a_question(
    window, user, path, autosaved, qtbot
):
    assert window.windowTitle().startswith("étude") and recent.paths() == [path]
    relabel(window, "first")
    assert window.isWindowModified()
    autosaved(window)
    assert labels(load_study(path).study) == ["first"] and not window.isWindowModified()
    window.go("train")
    relabel(window, "last")
    with qtbot.waitSignal(window.closed, timeout=60_000):
        window.close()
    opened = load_study(path)
    assert labels(opened.study) == ["last"] and opened.layout["page"] == "train"


def test_unsaved_work_is_never_let_go_unasked(window, user, data, answers, tmp_path, private_home, autosaved):
    autosaved(window)
    for backing_out in ([None], ["Save as…", None]):
        for leave in (window.close, window.controller.new, window.start_demo):
            answers.extend(backing_out)
            leave()
            user.settle()
            assert not answers and window.isVisible() and window.study.dataset is data
    answers.extend(["Save as…", tmp_path / "kept.hipstudy"])
    window.controller.new()
    user.settle()
    assert not window.study.items and load_study(tmp_path / "kept.hipstudy").study.dataset.id == data.id
    assert not list((private_home / "unsaved").iterdir())


@pytest.mark.parametrize("named", [False, True])
def test_the_work_of_a_window_that_died_comes_back(window, data, request, autosaved, reopen, named):
    path = request.getfixturevalue("path") if named else None
    relabel(window, "precious")
    autosaved(window)
    assert not reopen().study.items, "a living window's work was taken"
    window.controller.autosaver.stop()
    window.controller.autosaver.session.release()
    other = reopen()
    assert labels(other.study) == ["precious"] and "Recovered" in other.banner.text
    assert other.controller.autosaver.path == path and other.controller.autosaver.unsaved != named


def test_two_windows_on_one_study_lose_nothing(window, path, reopen, autosaved):
    other = reopen(path)
    relabel(window, "first")
    autosaved(window)
    relabel(other, "second")
    autosaved(other)
    assert "changed by another window" in other.banner.text and other.controller.autosaver.path is None
    assert labels(load_study(path).study) == ["first"]
    assert labels(load_study(other.controller.autosaver.session.recovery_file).study) == ["second"]


def test_a_study_that_cannot_be_written_is_kept_elsewhere_until_it_can(
    window, path, autosaved, monkeypatch, answers, user
):
    connect = sqlite3.connect

    def read_only(address, *arguments, **options):
        locked = str(address).startswith(path.as_uri())
        return connect(address.replace("mode=rw", "mode=ro") if locked else address, *arguments, **options)

    spare = window.controller.autosaver.session.recovery_file
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", read_only)
        relabel(window, "precious")
        autosaved(window)
        assert "read-only" in window.banner.text and labels(load_study(spare).study) == ["precious"]
        answers.append(None)
        window.close()
        user.settle()
        assert window.isVisible() and not answers
    window.controller.save()
    user.settle()
    assert labels(load_study(path).study) == ["precious"] and not spare.exists() and not window.banner.text


def test_a_folder_that_moved_far_is_asked_for(window, user, path, reopen, answers, tmp_path):
    far = shutil.move(path.parent / "rois", tmp_path / "a" / "b" / "c" / "renamed")
    other = reopen(path)
    assert "8 files of “rois” cannot be found" in other.banner.text
    answers.append(far)
    user.click(other.banner.button)
    user.settle(other)
    assert all(roi.path.is_relative_to(far) for roi in other.study.dataset.value.rois)
    assert (
        not other.study.staleness(other.study.current_result("segment/screenshot"))
        and other.controller.autosaver.path == path
    )


def test_an_image_that_changes_while_the_study_is_open_is_noticed(window, user, data, path, monkeypatch):
    shutil.copy(data.value.rois[1].path, data.value.rois[0].path)
    monkeypatch.setattr("hipviewer.gui.study_controller.SECONDS_BETWEEN_CHECKS", 0)
    window.controller.check_files()
    user.settle()
    assert data.value.rois[0].path.name in window.banner.text
    assert window.study.staleness(window.study.current_result("segment/screenshot"))


def test_a_bad_study_file_leaves_the_open_one_alone(window, user, data, tmp_path):
    (tmp_path / "bad.hipstudy").write_text("not a study")
    window.open_paths([tmp_path / "bad.hipstudy"])
    user.settle()
    assert "is not a hipviewer study" in window.banner.text and window.study.dataset is data


def test_work_that_cannot_be_recovered_is_set_aside_and_tried_only_once(reopen, private_home):
    (private_home / "unsaved").mkdir()
    (private_home / "unsaved" / "0123.hipstudy").write_text("damaged")
    assert "could not be recovered" in reopen().banner.text and not reopen().banner.text
    assert (private_home / "unrecovered-0123.hipstudy").read_text() == "damaged"


def test_a_study_that_loads_behind_a_dialog_waits_for_it(window, user, path, answers, tmp_path):
    other, study = shutil.copy(path, tmp_path / "other.hipstudy"), window.study
    window.open_paths([other])
    answers.append(lambda dialog: user.settle() or window.study is study)
    assert dialogs.show(QDialog(window))
    user.qtbot.waitUntil(lambda: window.controller.autosaver.path == other)


def test_a_save_waits_for_the_worker_of_one_that_was_cancelled(window, user, path, qtbot, monkeypatch):
    record, go_on, workers = SourceFileIndex.record, threading.Event(), []

    def slow_record(*arguments):
        workers.append(threading.current_thread())
        go_on.wait(60)
        return record(*arguments)

    monkeypatch.setattr(SourceFileIndex, "record", slow_record)
    relabel(window, "edited")
    window.controller.save()
    qtbot.waitUntil(lambda: len(workers) == 1)
    window.jobs.cancel_all()
    window.controller.save()
    qtbot.wait(100)
    assert len(workers) == 1
    go_on.set()
    user.settle()
    assert load_study(path).study.dataset.value.rois[0].label == "edited"


def test_a_save_may_outlive_its_autosaver(window, user, data, qtbot, monkeypatch):
    started, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(SourceFileIndex, "record", lambda *_: started.set() or go_on.wait(60))
    autosaver = window.controller.autosaver
    autosaver.save()
    qtbot.waitUntil(started.is_set)
    autosaver.regard_as_saved()
    window.controller.new()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    go_on.set()
    user.settle()
    assert window.controller.autosaver is not autosaver and not window.study.items


def test_a_closed_study_is_freed_even_if_it_was_frozen(window, user, path, monkeypatch):
    monkeypatch.setattr("hipviewer.gui.window._TIDY_DELAY_MS", 3_600_000)
    user.go("data")
    former = weakref.ref(window.study)
    gc.freeze()
    window.controller.new()
    user.settle()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as the event loop would
    window._free(former)
    gc.unfreeze()
    assert former() is None


def test_a_study_that_changes_after_its_window_has_closed_calls_no_page(window, user, trained_model):
    page, study = user.go("train"), window.study
    window.shut_down(discard=True)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not shiboken6.isValid(page)
    assert study.add_model(trained_model) is study.model
