"""The bend of an image's tone curve. Film loses contrast towards white, and processed digital images towards both ends.

Lesions, strands and tissue add up before the curve, so it flattens or steepens them all alike.
"""

from dataclasses import dataclass

import numpy as np

from hipviewer.hip.pyramid import analyse

_MAX_BEND = 0.8
_REACH = 1.2
"""In standard deviations of the image."""
_CELLS, _RIDGE = 16, 0.01
_EMPHASIS = 1.2
"""Grain is partly added after the curve, so fine detail shows only some of its bend."""


@dataclass(frozen=True)
class Tone:
    """A curve whose slope is 1 at its `pivot`, and tends to 1 + `bend` above it and 1 - `bend` below, over `reach`.

    For a batch of images, each attribute is (n, 1, 1).
    """

    bend: float | np.ndarray = 0.0
    reach: float | np.ndarray = 1.0
    pivot: float | np.ndarray = 0.0

    def applied(self, values: np.ndarray) -> np.ndarray:
        above = values - self.pivot
        return values + self.bend * (np.sqrt(above * above + self.reach**2) - self.reach)

    def undone(self, values: np.ndarray) -> np.ndarray:
        shifted, room = values - self.pivot + self.bend * self.reach, 1 - self.bend**2
        return self.pivot + (shifted - self.bend * np.sqrt(shifted * shifted + room * self.reach**2)) / room

    def step_before(self, step: float) -> float:
        """The step from the pivot that the curve turns into this one."""
        return float(self.undone(np.asarray(self.pivot + step)) - self.pivot)

    def slopes(self, values: np.ndarray) -> np.ndarray:
        above = values - self.pivot
        return 1 + self.bend * above / np.sqrt(above * above + self.reach**2)


def find_tone(image: np.ndarray) -> Tone:
    """The curve that evens out the contrast of fine detail from dark to bright. Its pivot is the mean before it.

    The image is NaN where unknown.
    """
    small = analyse(image[None]).coarse[0]
    bends = np.abs(np.diff(small, 2, axis=0))[:, 1:-1] + np.abs(np.diff(small, 2, axis=1))[1:-1]
    cells = np.stack([small[1:-1, 1:-1], bends])
    while min(cells.shape[1:]) > _CELLS:
        cells = analyse(cells).coarse
    cells, small = cells[:, np.isfinite(cells[1])], small[np.isfinite(small)]
    if not cells.size:
        return Tone()
    brightness, roughness = cells[0], np.log(cells[1] + 0.1 * cells[1].mean() + 1e-12)
    pivot, reach = float(small.mean()), _REACH * float(small.std()) + 1e-3
    places = Tone(1.0, reach, pivot).slopes(brightness)
    places -= places.mean()
    slope = float(places @ roughness / (places @ places + _RIDGE * len(places)))
    bend = _MAX_BEND * float(np.tanh(_EMPHASIS * slope / _MAX_BEND))
    for _ in range(3):
        pivot = float(Tone(bend, reach, pivot).undone(small).mean())
    return Tone(bend, reach, pivot)
