"""The cases that a score gets most wrong."""

from collections.abc import Sequence

import numpy as np
import PIL.Image

from hipviewer.datasets.dataset import Roi
from hipviewer.datasets.thumbnail import roi_picture, thumbnail
from hipviewer.errors import HipviewerError
from hipviewer.figures.plot import Picture
from hipviewer.io.window import auto_window
from hipviewer.stats.cases import Cases

SHEET_COLUMNS = 8
_SIDE, _GAP = 128, 4


def worst_first(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the positives from the lowest score, and of the negatives from the highest."""
    order = np.argsort(cases.scores, kind="stable")
    return order[cases.truth[order]], order[~cases.truth[order]][::-1]


def errors_pictures(cases: Cases, rois: Sequence[Roi], places: np.ndarray) -> list[Picture]:
    """`places` holds each case's index in `rois`, or -1. One picture, unless a class has no ROI to show."""
    rows = [
        [_tile(rois[place]) for place in places[side][:SHEET_COLUMNS] if place >= 0]
        for side in worst_first(cases)
    ]
    tiles = [[tile for tile in row if tile is not None] for row in rows]
    if not all(tiles):
        return []
    window = auto_window(np.concatenate([tile.ravel() for row in tiles for tile in row])[None])
    pitch = _SIDE + _GAP
    sheet = np.full((2 * pitch - _GAP, max(map(len, tiles)) * pitch - _GAP), 255, np.uint8)
    for top, row in zip((0, pitch), tiles, strict=True):
        for column, tile in enumerate(row):
            grey = window.to_bytes(tile)
            sheet[top : top + tile.shape[0], column * pitch : column * pitch + tile.shape[1]] = grey
    caption = f"Above: {cases.positive} with the lowest scores. Below: {cases.negative} with the highest."
    return [
        Picture(
            cases.standing.title("Worst errors"), sheet, f"{caption} One window.", simulated=cases.simulated
        )
    ]


def _tile(roi: Roi) -> np.ndarray | None:
    try:
        pixels = thumbnail(roi_picture(roi)).pixels
    except HipviewerError:
        return None
    rows, columns = (max(round(_SIDE * length / max(pixels.shape)), 1) for length in pixels.shape)
    return np.asarray(PIL.Image.fromarray(pixels.astype(np.float32)).resize((columns, rows)))
