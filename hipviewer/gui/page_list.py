"""The window's pages, in the order of the work. Each is imported and built when it is first needed."""

import threading
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from hipviewer.study import result

_import_lock = threading.Lock()  # two threads that import one library can each find it half loaded


@dataclass(frozen=True)
class PageInfo:
    name: str
    icon: str
    purpose: str

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def load(self) -> Any:
        """Import the page's class, such as `TrainPage` of `pages/train/page.py`. Slow, and safe on a worker."""
        with _import_lock:
            return getattr(import_module(f"hipviewer.gui.pages.{self.name}.page"), f"{self.title}Page")


_ICONS_AND_PURPOSES = {
    "data": ("image-multiple-outline", "Open, check, label and cut images"),
    "train": ("chart-timeline-variant", "Fit image models to a data set"),
    "evaluate": ("chart-bell-curve-cumulative", "Study detection and novelty"),
    "synthesize": ("creation", "See what a model has learned"),
    "compress": ("arrow-collapse-all", "Compare HIP with the standard codecs"),
    "segment": ("cube-outline", "Segment a volume and explore it in 3-D"),
}
PAGES = {name: PageInfo(name, *_ICONS_AND_PURPOSES[name]) for name in result.PAGES}
