"""A model of how a mammogram was made from its counts: a table, and then a pyramid that weighs each scale.

All is in integers, so that every processor predicts the same.
"""

from dataclasses import dataclass

import numpy as np

from hipviewer.codec.container import MAX_SPAN, Cursor, numbers, signed

SCALES = 3
FINE, UNIT_WEIGHT = 16, 256
"""Tones are in sixteenths of a place, and weights in 256ths."""
MAX_TONE, MAX_WEIGHT = FINE * MAX_SPAN, 2 * UNIT_WEIGHT
GRID = 1 << SCALES
"""The coarsest scale keeps one row and column in so many."""

Origin = tuple[int, int]
"""The rows above an image and the columns to its left, after which every scale keeps the even ones."""


@dataclass(frozen=True, eq=False)
class Processing:
    """`tones` has one for each count. A count of 0 stands for an unknown one, and has the tone 0."""

    tones: np.ndarray
    weights: tuple[int, ...]
    origin: Origin

    def predict(self, counts: np.ndarray) -> np.ndarray:
        """Each pixel's place, but for what the coarser scales add, which is smooth."""
        tones = self.tones[counts]
        scales = coarser_scales(tones, counts > 0, self.origin)
        added = np.zeros_like(scales[-1])
        for weight, scale in zip(self.weights[::-1], scales[::-1], strict=True):
            added = expanded(added + weight * scale // UNIT_WEIGHT)
        tones += cropped(added, self.origin, counts.shape)
        tones += FINE // 2
        tones //= FINE
        return tones

    @property
    def content(self) -> bytes:
        changes = [*self.weights, *np.diff(self.tones).tolist()]
        return numbers(*self.origin, len(self.tones) - 1) + b"".join(map(signed, changes))

    @classmethod
    def read(cls, cursor: Cursor) -> "Processing":
        origin, count = (cursor.number(GRID - 1), cursor.number(GRID - 1)), cursor.number(MAX_SPAN)
        weights = tuple(cursor.signed(MAX_WEIGHT) for _ in range(SCALES))
        tones = np.cumsum([0, *(cursor.signed(MAX_TONE) for _ in range(count))])
        return cls(tones.clip(0, MAX_TONE).astype(np.int32), weights, origin)


def coarser_scales(values: np.ndarray, known: np.ndarray, origin: Origin) -> list[np.ndarray]:
    """Each has the means of 3 x 3 known values of the one before, about its even rows and columns.

    Values that are not `known` must be 0.
    """
    margins = [
        (before, -(before + size - 1) % GRID) for before, size in zip(origin, values.shape, strict=True)
    ]
    values, known = np.pad(values, margins), np.pad(known, margins)
    scales = []
    for _ in range(SCALES):
        count = _box_sums(known.view(np.uint8))
        values, known = _box_sums(values) // np.maximum(count, 1), count > 0
        scales.append(values)
    return scales


def _box_sums(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, 1)
    rows = padded[:-2:2] + padded[1:-1:2] + padded[2::2]
    return rows[:, :-2:2] + rows[:, 1:-1:2] + rows[:, 2::2]


def expanded(values: np.ndarray) -> np.ndarray:
    """With the mean of its neighbours between each two rows, and then between each two columns."""
    fine = np.empty((2 * values.shape[0] - 1, 2 * values.shape[1] - 1), values.dtype)
    fine[::2, ::2] = values
    fine[1::2, ::2] = (values[:-1] + values[1:]) >> 1
    fine[:, 1::2] = (fine[:, :-2:2] + fine[:, 2::2]) >> 1
    return fine


def cropped(padded: np.ndarray, origin: Origin, shape: tuple[int, ...]) -> np.ndarray:
    return padded[origin[0] :, origin[1] :][: shape[0], : shape[1]]
