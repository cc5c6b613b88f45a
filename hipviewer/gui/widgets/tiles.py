"""The pictures of a thumbnail grid: read in the background, kept within a budget, shown at one window."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from hipviewer.datasets.dataset import Roi
from hipviewer.datasets.thumbnail import roi_picture, thumbnail
from hipviewer.errors import HipviewerError
from hipviewer.gui.jobs import Job
from hipviewer.gui.widgets.job_owner import JobOwner
from hipviewer.io.image import Image
from hipviewer.io.window import Window
from hipviewer.progress import Progress

BUDGET_BYTES = 48 * 2**20
_BATCH_SECONDS = 0.04


@dataclass(frozen=True)
class Tile:
    """One cell of a grid. `load` runs on a worker, once for each `key`. `colour` marks the caption.

    With a `roi`, it can be excluded or relabelled from there. Until it is read, the last picture of its `slot`
    stands in, so that a grid which follows a slider does not flicker.
    """

    key: Hashable
    load: Callable[[], Image]
    caption: str = ""
    colour: str = ""
    tip: str = ""
    dimmed: bool = False
    roi: Roi | None = None
    slot: Hashable = None


def roi_tile(roi: Roi, caption: str | None = None, colour: str = "") -> Tile:
    exclusion = f"excluded: {roi.exclusion_reason}".removesuffix(": ") if roi.excluded else ""
    tip = "\n".join(filter(None, [roi.file, roi.label, roi.patient, exclusion]))
    key = roi.path, roi.frame, roi.box, roi.mask, roi.bit_depth
    return Tile(
        key,
        partial(roi_picture, roi),
        roi.label if caption is None else caption,
        colour,
        tip,
        roi.excluded,
        roi,
    )


class TilePictures:
    """Each tile's thumbnail, or the reason why it has none.

    `windows` holds the one window for the images of each depth. It starts as in `defaults`, which is set from
    the first that are read.
    """

    def __init__(self, page: JobOwner, arrived: Callable[[], None]) -> None:
        self.windows: dict[int | None, Window] = {}
        self.defaults: dict[int | None, Window] = {}
        self.auto_contrast = False
        self.on_new_default: Callable[[], None] = lambda: None
        self._page, self._arrived = page, arrived
        self._kept: OrderedDict[Hashable, Image | str] = OrderedDict()
        self._latest: dict[Hashable, Hashable] = {}
        self._bytes = self._in_sight = 0
        self._job: Job | None = None

    def get(self, key: Hashable) -> Image | str | None:
        if key in self._kept:
            self._kept.move_to_end(key)
        return self._kept.get(key)

    def to_show(self, tile: Tile) -> tuple[Hashable, Image | str | None]:
        """Its key and picture, or else those that stand in."""
        if tile.slot and tile.key in self._kept:
            self._latest[tile.slot] = tile.key
        key = self._latest.get(tile.slot, tile.key)
        return key, self.get(key)

    def request(self, tiles: Sequence[Tile]) -> None:
        """Read the first few of `tiles` that are missing. Ask again at each arrival."""
        self._in_sight = len(tiles)
        self._latest = {tile.slot: self._latest[tile.slot] for tile in tiles if tile.slot in self._latest}
        missing = [tile for tile in tiles if tile.key not in self._kept]
        if missing and not (self._job and self._job.active):
            self._job = self._page.run_background(partial(_read_some, missing), partial(self._keep, missing))

    def forget(self) -> None:
        if self._job:
            self._job.cancel()
        self._kept.clear()
        self.windows.clear()
        self.defaults.clear()
        self._bytes = 0

    def window_of(self, picture: Image) -> Window:
        if self.auto_contrast:
            return Window(float(picture.pixels.min()), float(picture.pixels.max()))
        return self.windows.get(picture.scale.bits) or self.defaults[picture.scale.bits]

    def _keep(self, tiles: Sequence[Tile], pictures: dict[Hashable, Image | str]) -> None:
        self._latest |= {tile.slot: tile.key for tile in tiles if tile.slot and tile.key in pictures}
        read = [picture for picture in pictures.values() if isinstance(picture, Image)]
        for bits in {picture.scale.bits for picture in read} - set(self.defaults):
            self.defaults[bits] = _shared_window([picture for picture in read if picture.scale.bits == bits])
            self.on_new_default()
        self._kept.update(pictures)
        self._bytes += sum(map(_cost, pictures.values()))
        while self._bytes > BUDGET_BYTES and len(self._kept) > 2 * self._in_sight:
            self._bytes -= _cost(self._kept.popitem(last=False)[1])
        self._arrived()


def _cost(picture: Image | str) -> int:
    return max(picture.pixels.nbytes if isinstance(picture, Image) else 0, 2**14)


def _read_some(tiles: Sequence[Tile], progress: Progress) -> dict[Hashable, Image | str]:
    pictures: dict[Hashable, Image | str] = {}
    deadline = time.monotonic() + _BATCH_SECONDS
    for tile in tiles:
        progress.check()
        try:
            pictures[tile.key] = thumbnail(tile.load())
        except (HipviewerError, MemoryError) as error:
            pictures[tile.key] = str(error) or "There is not enough memory to read it."
        if time.monotonic() > deadline:
            break
    return pictures


def _shared_window(pictures: Sequence[Image]) -> Window:
    """The file's own window, or all of 8 bits. Deeper images seldom fill theirs, so it is measured."""
    first = pictures[0]
    if first.window is not None:
        return first.window
    if first.scale.bits is not None and first.scale.bits <= 8:
        return Window(first.scale.low, first.scale.high)
    low = min(float(picture.pixels.min()) for picture in pictures)
    high = max(float(picture.pixels.max()) for picture in pictures)
    low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    if first.scale.bits is not None:
        low, high = max(low, first.scale.low), min(high, first.scale.high)
    return Window(low, high if high > low else low + 1)
