"""Fills the window from simulated data."""

from collections import deque
from collections.abc import Callable
from typing import Protocol, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from hipviewer.datasets.dataset import Dataset
from hipviewer.files import home
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.page_list import PAGES
from hipviewer.gui.page_stack import PageStack
from hipviewer.gui.shell import Shell
from hipviewer.gui.unfinished import finishing_job
from hipviewer.gui.widgets.messages import Banner
from hipviewer.progress import Progress

T = TypeVar("T")
ROI_COUNT = 240
_SHOWN_IN_TURN = ("data", "train", "evaluate")
_POLL_MS = 50


class DemoHost(Shell, Protocol):
    pages: PageStack
    banner: Banner


class Demo(QObject):
    """Asks each page in turn to fill itself, and leads the way to the ROC unless the user goes elsewhere."""

    finished = Signal()

    def __init__(self, window: DemoHost) -> None:
        super().__init__(window.pages)
        self._window = window
        self._upcoming: deque[str] = deque()
        self._filling: Page | None = None
        self._led_to = ""
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.running = False

    def start(self) -> None:
        window = self._window
        self.running, self._upcoming, self._led_to = True, deque(PAGES), "data"
        window.go("data")
        self._start("Simulating ROIs", _simulate, self._add)

    def stop(self) -> None:
        self.running, self._filling = False, None
        self._timer.stop()

    def _add(self, dataset: Dataset) -> None:
        """At a first start, the ROIs stay in sight while the detector's kernels compile."""
        window = self._window
        window.study.add_dataset(dataset)
        window.tell("The demo's images are simulated.")
        self._start("Preparing the demo", self._prepare, lambda _: self._next())

    def _prepare(self, progress: Progress) -> None:
        for name in _SHOWN_IN_TURN:
            PAGES[name].load()
        self._window.compiler.wait_for("detector", progress)

    def _start(self, title: str, work: Callable[[Progress], T], done: Callable[[T], object]) -> None:
        def go_on(outcome: T) -> None:
            self.running = True  # the job's end has stopped the demo, as cancelling it would
            done(outcome)

        window = self._window
        window.jobs.start(Job(title, work, go_on, failed=window.banner.error, ended=self.stop, owner=self))

    def _next(self) -> None:
        window, self._filling = self._window, None
        self._timer.stop()
        if not self._upcoming:
            self.stop()
            self.finished.emit()
            return
        name = self._upcoming.popleft()
        if name in _SHOWN_IN_TURN and window.pages.current_name == self._led_to:
            self._led_to = name
            window.go(name)
        self._timer.start()
        window.pages.with_page(name, self._fill)

    def _fill(self, page: Page) -> None:
        if self.running:
            self._filling = page
            page.fill_demo()

    def _poll(self) -> None:
        window, page = self._window, self._filling
        if page is None:
            if not window.jobs.active(window.pages):
                self._next()  # it could not be built
            return
        model = window.study.model
        finishing = finishing_job(window.jobs, model)
        if any(job is not finishing for job in window.jobs.active(page)):
            return
        # The ROC needs only the detector. The pages after it wait for the whole model.
        if page.name == "evaluate" and finishing:
            return
        if page.name == "data" or (model and (model.value.finished or finishing)):
            self._next()
        else:
            self.stop()  # the training was cancelled or refused


def _simulate(progress: Progress) -> Dataset:
    from hipviewer.datasets.simulate import write_simulated_dataset
    from hipviewer.version import __version__

    # Saved studies may refer to these images, so another version's simulation must not replace them.
    return write_simulated_dataset(
        home() / "demo" / __version__ / "simulated-rois", ROI_COUNT, progress=progress
    )
