"""Runs long work on worker threads, and brings its results back to the window's thread."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal

from PySide6.QtCore import QObject, Qt, Signal

from hipviewer.errors import Cancelled, HipviewerError
from hipviewer.gui.runtime import OnceDrawn
from hipviewer.progress import Progress

Mode = Literal["listed", "latest", "background"]


def explain_error(error: BaseException) -> str:
    """What to tell the user about an exception."""
    if isinstance(error, HipviewerError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Close other programs or use less data."
    return f"hipviewer met a fault of its own ({type(error).__name__}: {error}). Your study is unharmed."


def is_fault(error: BaseException) -> bool:
    """Whether an exception shows a fault in the program, rather than in its input or surroundings."""
    return not isinstance(error, HipviewerError | OSError | MemoryError)


@dataclass(eq=False)
class Job:
    """One piece of work. `work` runs on a worker, and every other callback on the window's thread.

    Attributes
    ----------
    ended
        Called exactly once: before `done` or `failed`, or at the moment of cancelling. After a job is
        cancelled, nothing else of it arrives.
    stopped
        Called once the worker has returned, which after a cancel is later than `ended`.
    key
        Jobs of one key and owner supersede each other.
    mode
        A "listed" job shows in the status bar, and cancels the one that it supersedes. A "latest" job, as for
        a slider, waits for the running one, and is dropped if a newer one comes first. A "background" job
        queues for threads of its own, so that hundreds of thumbnails hold nothing else up.
    """

    title: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], object] | None = None
    interim: Callable[[Any], object] | None = None
    failed: Callable[[BaseException], object] | None = None
    ended: Callable[[], object] | None = None
    key: Hashable = None
    mode: Mode = "listed"
    owner: object = None
    stopped: Callable[[], object] | None = None
    fraction: float = field(default=0.0, init=False)
    message: str = field(default="", init=False)
    active: bool = field(default=True, init=False)
    progress: Progress = field(default_factory=Progress, init=False)
    _first_report: tuple[float, float] | None = field(default=None, init=False)

    def cancel(self) -> None:
        self.progress.cancel()
        self.end()

    def end(self) -> None:
        if self.active:
            self.active = False
            if self.ended is not None:
                self.ended()

    def record(self, fraction: float, message: str) -> None:
        """Keep a report for the status bar to poll, so that frequent reports cost the window nothing."""
        if self._first_report is None and fraction > 0:
            self._first_report = monotonic(), fraction
        self.fraction, self.message = fraction, message or self.message

    def seconds_left(self) -> float | None:
        """None until the job has run long enough to tell."""
        if self._first_report is None:
            return None
        elapsed, gained = monotonic() - self._first_report[0], self.fraction - self._first_report[1]
        return elapsed * (1 - self.fraction) / gained if elapsed > 1 and gained > 0.01 else None


class Jobs(QObject):
    """The one long-lived object through which all results arrive."""

    changed = Signal()
    faulted = Signal(object)
    _arrived = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._foreground = ThreadPoolExecutor(12, "job")
        self._background = ThreadPoolExecutor(2, "background")
        self._running: dict[Job, None] = {}
        self._waiting: dict[tuple[int, Hashable], Job] = {}
        self._closed = False
        self._arrived.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        """True once every worker has stopped, those of cancelled jobs included."""
        return not self._running and not self._waiting

    @property
    def winding_down(self) -> bool:
        """Whether a cancelled job's worker is still running."""
        return not all(job.active for job in self._running)

    def active(self, owner: object = None) -> list[Job]:
        """The jobs whose results are still awaited: all, or those of `owner`."""
        jobs = [*self._running, *self._waiting.values()]
        return [job for job in jobs if job.active and (owner is None or job.owner is owner)]

    def start(self, job: Job) -> Job:
        job.progress = Progress(job.record, lambda interim: self._arrived.emit((job, "interim", interim)))
        if self._closed:
            job.cancel()
            return job
        rivals = [] if job.key is None else [r for r in self.active(job.owner) if r.key == job.key]
        for rival in rivals:
            if job.mode != "latest" or rival not in self._running:
                rival.cancel()
        if any(rival.active for rival in rivals):
            self._waiting[id(job.owner), job.key] = job
        else:
            self._submit(job)
        return job

    def cancel_all(self, owner: object = None) -> None:
        for job in self.active(owner):
            job.cancel()

    def close(self) -> None:
        """Cancel everything, and wait for the workers: exiting while one runs would crash."""
        self._closed = True
        self.cancel_all()
        self._foreground.shutdown()
        self._background.shutdown()
        self._running.clear()
        self._waiting.clear()

    def _submit(self, job: Job) -> None:
        self._running[job] = None
        if job.mode == "background":
            self._background.submit(self._work, job)
        elif job.mode == "latest":
            OnceDrawn(self, lambda: self._closed or self._foreground.submit(self._work, job))
        else:
            self._foreground.submit(self._work, job)
            self.changed.emit()

    def _work(self, job: Job) -> None:
        try:
            job.progress.check()
            self._arrived.emit((job, "done", job.work(job.progress)))
        except Cancelled:
            self._arrived.emit((job, "cancelled", None))
        except BaseException as error:
            self._arrived.emit((job, "failed", error))

    def _deliver(self, arrival: tuple[Job, str, Any]) -> None:
        job, event, value = arrival
        wanted = job.active
        if event == "interim":
            if wanted and job.interim is not None:
                job.interim(value)
            return
        self._running.pop(job, None)
        follower = self._waiting.pop((id(job.owner), job.key), None)
        if follower is not None and follower.active:
            self.start(follower)
        try:
            job.end()
            if wanted and event == "done" and job.done is not None:
                job.done(value)
            elif wanted and event == "failed":
                if is_fault(value) or job.failed is None:
                    self.faulted.emit(value)
                if job.failed is not None:
                    job.failed(value)
        finally:
            if job.stopped is not None:
                job.stopped()
            # These refer back to the job, and the cycle would hold large arrays until the next collection.
            job.progress = job.progress.quiet()
            job.work = _nothing
            job.done = job.interim = job.failed = job.ended = job.stopped = None
            if job.mode == "listed":
                self.changed.emit()


def _nothing(progress: Progress) -> None:
    pass
