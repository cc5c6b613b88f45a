"""What every tab of the page looks at, and what the tabs have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import partial
from typing import Any, TypeVar

import numpy as np
from PySide6.QtCore import Signal

from hipviewer.analyses.synthesize.real_rois import RealRois, as_image
from hipviewer.analyses.synthesize.request import SynthesisRequest
from hipviewer.gui.page import Page
from hipviewer.gui.widgets.image.links import Contrast
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.gui.widgets.tabs import LazyTab
from hipviewer.io.image import Image
from hipviewer.progress import Progress
from hipviewer.study.result import Result
from hipviewer.study.state import Selection

T = TypeVar("T")
SYNTHETIC = "Synthetic"


class Part(Flag):
    """Of the panel. A tab has only those that change what it does."""

    NONE = 0
    SEED, TEMPERATURE, SIZES, COLUMNS = auto(), auto(), auto(), auto()
    CLASSES, DISPLAY, OUTPUT = auto(), auto(), auto()
    LESIONS, TRAINING_SETS = auto(), auto()
    SAMPLES = SEED | TEMPERATURE | SIZES | COLUMNS


@dataclass(frozen=True, eq=False)
class SynthesisState:
    """The choices in the panel, and the real ROIs that go with them. `count` is 0 for no end."""

    request: SynthesisRequest
    real: RealRois | None
    count: int = 0

    def image(self, pixels: np.ndarray, level: int = 0) -> Image:
        return as_image(self.request.model.value, pixels, level)

    def real_indices(self, class_name: str) -> list[int]:
        return self.real.indices[class_name] if self.real else []

    def selection(self, index: int) -> Selection | None:
        return Selection(self.request.dataset.id, index) if self.request.dataset else None


class SynthesisTab(LazyTab):
    """`analysis` makes a result of `request`, which is what the tab shows, for a tab that keeps none itself.

    `action` names the page's main button, which calls `start`.
    """

    action, parts = "", Part.SAMPLES
    analysis: Callable[[SynthesisRequest, Progress], Result[Any]] | None = None
    state: SynthesisState
    actions_changed = Signal()

    def __init__(self, page: Page, contrast: Contrast) -> None:
        super().__init__()
        self.page, self.contrast = page, contrast
        self.request: SynthesisRequest | None = None

    def show_state(self, state: SynthesisState) -> None:
        self.state = state
        self.refresh()

    def refresh(self) -> None:
        """Called only while in sight. It must be cheap if nothing that it shows has changed."""
        raise NotImplementedError

    def start(self) -> None:
        raise NotImplementedError

    @property
    def can_start(self) -> bool:
        return True

    def report_work(self) -> Callable[[Progress], Result[Any]] | None:
        """What "Add to the report" runs, if anything."""
        if self.analysis is None or self.request is None:
            return None
        return partial(self.analysis, replace(self.request, window=self.contrast.window))

    def load(
        self, key: str, request: object, work: Callable[[Progress], T], show: Callable[[T | None], object]
    ) -> None:
        """`Page.load`, where None is shown after a refusal."""

        def failed(error: BaseException) -> None:
            self.page.unload(key)  # so that the refusal is given again whenever the tab is
            if self.isVisible():
                self.page.banner.error(error)
            show(None)

        if self.page.load(key, request, work, show, failed=failed):
            self.page.banner.clear_error()

    def ask_for_real_rois(self, text: str) -> None:
        self.request = None
        self.show_empty("No real ROIs", text, {"Open folder…": self.page.shell.ask_open_folder})

    def selected_index(self) -> int | None:
        selected = self.page.study.selection
        return selected.index if selected and selected == self.state.selection(selected.index) else None

    def view(self, **links: Any) -> ImageView:
        """An image view under the page's one window."""
        return ImageView(contrast=self.contrast, **links)


def put(view: ImageView, image: Image | None, title: str = "", note: str = "") -> None:
    view.set_image(image)
    view.set_title(title, note if image else "")


def size_text(image: Image) -> str:
    return "{1} × {0}".format(*image.pixels.shape)
