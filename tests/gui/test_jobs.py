import threading
import time

import pytest
from PySide6.QtWidgets import QWidget

from hipviewer.errors import FileError
from hipviewer.gui.jobs import Job


def held(gate, value=None):
    """Work that goes on until the gate opens or it is cancelled."""

    def work(progress):
        while not gate.wait(0.002):
            progress.report(0.5, "halfway")
        return value

    return work


def test_everything_arrives_in_order_on_the_windows_thread(window, user):
    arrived = []

    def work(progress):
        for step in range(500):
            progress.publish({"step": step})
        return threading.current_thread()

    def keep(value):
        assert threading.current_thread() is threading.main_thread()
        arrived.append(value)

    window.jobs.start(Job("Work", work, keep, keep, ended=lambda: keep("ended")))
    user.settle()
    assert arrived[:-1] == [*({"step": step} for step in range(500)), "ended"]
    assert arrived[-1] is not threading.main_thread()


def test_the_status_bar_shows_a_job_and_cancels_it(window, user, qtbot):
    events = []
    job = Job("<b>Work", held(threading.Event()), events.append, ended=lambda: events.append("ended"))
    window.jobs.start(job)
    qtbot.waitUntil(lambda: job in window.job_bar.rows and window.job_bar.rows[job].bar.value() == 500)
    row = window.job_bar.rows[job]
    assert row.text.text() == "<b>Work: halfway" and "&lt;b&gt;" in row.text.toolTip()
    qtbot.waitUntil(row.cancel.isVisible)
    user.click(row.cancel)
    assert events == ["ended"]
    qtbot.waitUntil(lambda: not window.job_bar.rows)


@pytest.mark.parametrize(("mode", "expected"), [("listed", [9]), ("latest", [0, 9])])
def test_jobs_of_one_key_supersede_each_other(window, user, mode, expected):
    gate, results = threading.Event(), []
    for value in range(10):
        window.jobs.start(Job("Work", held(gate, value), results.append, key="slider", mode=mode))
    gate.set()
    user.settle()
    assert results == expected


def test_background_jobs_hold_up_nothing_else(window, qtbot):
    gate, results = threading.Event(), []
    for _ in range(50):
        window.jobs.start(Job("", held(gate), mode="background"))
    window.jobs.start(Job("Work", lambda progress: 1, results.append))
    qtbot.waitUntil(lambda: results == [1])


def test_a_refusal_that_nobody_handles_reaches_the_banner(window, user):
    def work(progress):
        raise FileError("<i>.png", "is empty.")

    window.jobs.start(Job("Work", work))
    user.settle()
    assert (window.banner.text, window.banner.role) == ("<i>.png: is empty.", "error")


def test_time_left_is_judged_from_the_pace_so_far(monkeypatch):
    job, clock = Job("Work", print), iter([100.0, 110.0])
    monkeypatch.setattr("hipviewer.gui.jobs.monotonic", lambda: next(clock))
    assert job.seconds_left() is None
    job.record(0.1, "")
    job.record(0.4, "")
    assert job.seconds_left() == pytest.approx(20)


def test_work_for_a_selection_starts_once_the_window_is_drawn(window, user, qtbot):
    order = []

    class Drawn(QWidget):
        def paintEvent(self, event):
            time.sleep(0.02)  # long enough for a worker that has started to get ahead
            order.append("drawn")

    qtbot.addWidget(view := Drawn())
    view.show()
    user.settle()
    order.clear()
    window.jobs.start(Job("", lambda _: order.append("work"), mode="latest"))
    view.update()
    user.settle()
    assert order == ["drawn", "work"]
