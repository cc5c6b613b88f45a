"""The part of a page that starts jobs. Widgets inside a page use it too."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtWidgets import QWidget

from hipviewer.gui import dialogs
from hipviewer.gui.jobs import Job, Mode
from hipviewer.gui.shell import Shell
from hipviewer.gui.widgets.messages import Banner
from hipviewer.progress import Progress

T = TypeVar("T")


class JobOwner(QWidget):
    """Its jobs are cancelled with it, and their refusals go to its `banner`."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.shell, self.study, self.jobs = shell, shell.study, shell.jobs
        self.banner = Banner()
        self._requests: dict[Hashable, object] = {}

    def run(
        self,
        title: str,
        work: Callable[[Progress], T],
        done: Callable[[T], object] | None = None,
        *,
        interim: Callable[[Any], object] | None = None,
        failed: Callable[[BaseException], object] | None = None,
        ended: Callable[[], object] | None = None,
        key: Hashable = None,
        disable: Sequence[QWidget] = (),
        kernels: str | None = None,
    ) -> Job:
        """Start a job that shows in the status bar. `work` must not touch widgets or the study.

        A refusal goes to the banner unless `failed` is given. The widgets of `disable` are off meanwhile.
        `kernels` names those that it waits for, where they are not the page's; empty for none.
        """

        def end() -> None:
            for widget in disable:
                widget.setEnabled(True)
            if ended is not None:
                ended()

        self.banner.clear_error()
        work = self._once_compiled(work, kernels)
        job = self._start(Job(title, work, done, interim, failed, end, key), "listed")
        for widget in disable:
            widget.setEnabled(not job.active)
        return job

    def export(self, path: Path, work: Callable[[Progress], object], *, kernels: str | None = None) -> Job:
        """Start a job that writes `path`, and say so when it has."""
        return self.run("Exporting", work, lambda _: self.shell.tell(f"Wrote {path}"), kernels=kernels)

    def offer_to_replace(self, again: Callable[[], object]) -> Callable[[BaseException], None]:
        return dialogs.replace_or_refuse(self, again, self.banner.error)

    def load(
        self,
        key: Hashable,
        request: object,
        work: Callable[[Progress], T],
        show: Callable[[T], object],
        *,
        failed: Callable[[BaseException], object] | None = None,
    ) -> bool:
        """Show what `work` gives, but only if `request` is by then still the last one of its `key`.

        It does nothing if the last request was equal, so `refresh` may call it every time. It returns whether
        work was started, so that the caller can clear what no longer applies.
        """
        if key in self._requests and self._requests[key] == request:
            return False
        self._requests[key] = request

        def if_wanted(deliver: Callable[[Any], object]) -> Callable[[Any], object]:
            return lambda outcome: (
                key in self._requests and self._requests[key] == request and deliver(outcome)
            )

        on_failure = if_wanted(failed or self.banner.error)
        self.run_latest(key, self._once_compiled(work), if_wanted(show), failed=on_failure)
        return True

    def unload(self, key: Hashable) -> None:
        """Withdraw the last request of `key`: nothing of it is shown, and an equal one is worked out again."""
        self._requests.pop(key, None)

    def run_latest(
        self,
        key: Hashable,
        work: Callable[[Progress], T],
        done: Callable[[T], object],
        *,
        failed: Callable[[BaseException], object] | None = None,
    ) -> Job:
        """Start unlisted work for a slider or selection. Of the requests that pile up, the last is done."""
        return self._start(Job("", work, done, failed=failed, key=key), "latest")

    def run_background(self, work: Callable[[Progress], T], done: Callable[[T], object]) -> Job:
        """Queue unlisted work, such as thumbnails."""
        return self._start(Job("", work, done), "background")

    def _once_compiled(
        self, work: Callable[[Progress], T], kernels: str | None = None
    ) -> Callable[[Progress], T]:
        compiler, needed = self.shell.compiler, self._kernels() if kernels is None else kernels

        def wait_and_work(progress: Progress) -> T:
            compiler.wait_for(needed, progress)
            return work(progress)

        return wait_and_work

    def _kernels(self) -> str:
        """The group of kernels that its jobs may need."""
        return ""

    def _start(self, job: Job, mode: Mode) -> Job:
        job.mode, job.owner, job.failed = mode, self, job.failed or self.banner.error
        return self.jobs.start(job)
