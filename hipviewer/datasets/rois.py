"""Reading a ROI's pixels."""

import math
import threading
from collections import OrderedDict
from concurrent.futures import Future
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from hipviewer.datasets.dataset import Box, Roi
from hipviewer.errors import FileError, HipviewerError
from hipviewer.io.coded_paths import revealed
from hipviewer.io.header import Header
from hipviewer.io.image import GreyScale, Image
from hipviewer.io.mask import lines_the_edges, read_mask
from hipviewer.io.read import read_header, read_image

KEPT_MAMMOGRAMS = 3
MAX_MAMMOGRAMS_AT_ONCE = 4
"""How many threads of one job may each hold a mammogram, however many cores there are."""
_KEPT_HEADERS = 25_000  # of about 1 kB each
_MAX_HOT_SHARE = 0.01
_MIN_GAP_SHARE = 0.08
_INTENTS = {
    "processing": "FOR PROCESSING",
    "raw": "FOR PROCESSING",
    "presentation": "FOR PRESENTATION",
    "processed": "FOR PRESENTATION",
}
_SMALL_BYTES = 2**20


def read_roi(roi: Roi) -> Image:
    """The ROI's own pixels, at its own spacing: the whole file, or what lies in its box."""
    image = read_source(roi)
    return crop(image, locate(roi, image.pixels.shape))


def crop(image: Image, box: Box | None) -> Image:
    if box is None:
        return image
    padding = None if image.padding is None else image.padding[box.slices].copy()
    return replace(image, pixels=image.pixels[box.slices].copy(), padding=padding)


def read_source(roi: Roi) -> Image:
    """The whole image that holds the ROI."""
    return as_described(roi, read_mammogram(roi.path, roi.frame, keep_small=roi.is_finding))


def header_of(roi: Roi) -> Header:
    """It is remembered while the file stays as it is, since each detector and each analysis asks for it."""
    path = revealed(roi.path)
    try:
        status = path.stat()
    except OSError:
        return read_header(path)  # which says what is wrong
    return _kept_header(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=_KEPT_HEADERS)
def _kept_header(path: Path, version: tuple[int, ...]) -> Header:
    return read_header(path)


def shape_of(roi: Roi) -> tuple[int, int]:
    """That of the whole image, from its header."""
    return header_of(roi).shape


def spacing_of(roi: Roi) -> tuple[float, float] | None:
    return (roi.spacing, roi.spacing) if roi.spacing else header_of(roi).spacing


def as_described(roi: Roi, image: Image) -> Image:
    """The image with the spacing, intent and bit depth that the table or the user gives it."""
    if roi.spacing is not None:
        image = replace(image, spacing=(roi.spacing, roi.spacing))
    if not image.intent and (
        intent := _INTENTS.get(roi.columns.get("intent", "").lower().removeprefix("for "))
    ):
        image = replace(image, intent=intent)
    return image if roi.bit_depth is None else _at_bit_depth(image, roi.bit_depth, roi.path)


def _at_bit_depth(image: Image, bits: int, path: Path) -> Image:
    """A few hot pixels are clipped. More than that, and the depth is wrong."""
    if image.depth_declared and image.scale.bits == bits:  # the file also knows its sign and slope
        return image
    pixels, top = image.pixels, 2**bits - 1
    if pixels.max() > top:
        if np.count_nonzero(pixels > top) > _MAX_HOT_SHARE * pixels.size:
            raise FileError(
                path, f"has values up to {pixels.max():g}, too high for {bits} bits. Correct the bit depth."
            )
        pixels = np.minimum(pixels, top)
    elif pixels.dtype.kind in "iu" and top > np.iinfo(pixels.dtype).max:
        return image  # an 8-bit file among deeper ones cannot have been meant
    return replace(image, pixels=pixels, scale=GreyScale(0.0, float(top), bits), depth_declared=True)


def locate(roi: Roi, shape: tuple[int, ...]) -> Box | None:
    """The finding's box within its image of `shape`, or None for a whole file."""
    if roi.box is None:
        return None if roi.mask is None else _mask_box(roi.mask, roi.frame, shape)
    box = roi.box.within(shape)
    if box is None:
        raise FileError(roi.path, outside_reason(roi.box, shape))
    return box


def reason_for(roi: Roi, fault: HipviewerError) -> str:
    """Why a ROI is skipped. It names the file only where that is another, such as the mask."""
    return fault.reason if isinstance(fault, FileError) and fault.path == roi.path else str(fault)


def outside_reason(box: Box, shape: tuple[int, ...]) -> str:
    return (
        f"has a box at x {box.left:g} to {box.right:g}, y {box.top:g} to {box.bottom:g}, which is outside "
        f"its {shape[1]} × {shape[0]} pixels. Correct the coordinates."
    )


def proportional(mask_shape: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether a mask could be its image's at another magnification."""
    return math.isclose(mask_shape[0] / shape[0], mask_shape[1] / shape[1], rel_tol=0.01)


def misfit_reason(mask_shape: tuple[int, ...], shape: tuple[int, ...]) -> str:
    return (
        f"has a mask of {mask_shape[1]} × {mask_shape[0]} pixels, which does not fit its "
        f"{shape[1]} × {shape[0]}. Save the mask at the image's size."
    )


def _mask_box(path: Path, frame: int, shape: tuple[int, ...]) -> Box:
    marked = read_mask(path, frame)
    if not proportional(marked.shape, shape):
        raise FileError(path, f"is a mask whose image {misfit_reason(marked.shape, shape)}")
    if not marked.any():
        raise FileError(path, "is a mask that marks nothing. Mark the finding, or remove its row.")
    if lines_the_edges(marked):
        raise FileError(path, "is a mask that marks all its edges. Mark the finding white on black.")
    rows, columns = np.count_nonzero(marked, axis=1), np.count_nonzero(marked, axis=0)
    if _has_far_parts(rows) or _has_far_parts(columns):
        raise FileError(path, "is a mask of findings that lie far apart. Give each its own mask or box.")
    (top, bottom), (left, right) = (np.flatnonzero(counts)[[0, -1]].tolist() for counts in (rows, columns))
    down, across = shape[0] / marked.shape[0], shape[1] / marked.shape[1]
    return Box(left * across, top * down, (right + 1) * across, (bottom + 1) * down)


def _has_far_parts(counts: np.ndarray) -> bool:
    """Whether a gap along one axis is wider than all that is marked: one box would be centred on nothing."""
    marked = np.flatnonzero(counts)
    gap = np.diff(marked).max(initial=0)
    return bool(gap > max(marked[-1] - marked[0] - gap, _MIN_GAP_SHARE * len(counts)))


_recent: OrderedDict[tuple[Path, int, int, int], Future[Image]] = OrderedDict()
_lock = threading.Lock()


def read_mammogram(path: Path, frame: int = 0, *, keep_small: bool = True) -> Image:
    """Like `read_image`, but the last few are kept: one mammogram's findings are read one after another."""
    try:
        status = path.stat()
    except OSError:
        return read_image(revealed(path), frame)  # which says what is wrong, if a code does not explain it
    if status.st_size < _SMALL_BYTES and not keep_small:
        return read_image(path, frame)
    key = path, frame, status.st_mtime_ns, status.st_size
    with _lock:
        first = key not in _recent
        decoded = _recent.setdefault(key, Future())
        _recent.move_to_end(key)
        while len(_recent) > KEPT_MAMMOGRAMS:
            _recent.popitem(last=False)
    if first:
        try:
            decoded.set_result(read_image(path, frame))
        except BaseException as error:
            with _lock:
                _recent.pop(key, None)
            decoded.set_exception(error)
    return decoded.result()
