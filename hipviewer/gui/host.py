"""What the window offers to the parts that work on the whole study, which do not import it."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from hipviewer.gui.jobs import Job
from hipviewer.gui.page_stack import PageStack
from hipviewer.gui.shell import Shell
from hipviewer.gui.widgets.messages import Banner
from hipviewer.progress import Progress
from hipviewer.study.state import Study


class Host(Shell, Protocol):
    banner: Banner
    pages: PageStack

    def set_study(self, study: Study, layout: Mapping[str, Any]) -> None: ...

    def layout_record(self) -> dict[str, Any]: ...

    def show_title(self) -> None: ...

    def stop_work(self) -> None: ...


def run_for_window(
    window: Host,
    title: str,
    work: Callable[[Progress], Any],
    done: Callable[[Any], object],
    failed: Callable[[BaseException], object] | None = None,
) -> None:
    """Start a job that belongs to no page. A refusal goes to the window's banner unless `failed` is given."""
    window.jobs.start(Job(title, work, done, failed=failed or window.banner.error, owner=window))
