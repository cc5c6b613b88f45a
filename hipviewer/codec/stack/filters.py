"""The stack coder's linear filters: which neighbours they read, how they are stored, and how they are fitted."""

from dataclasses import dataclass

import numpy as np

from hipviewer.codec.container import Cursor, Unreadable, numbers
from hipviewer.kernels.codec.stack_band import REACH, SKEW
from hipviewer.kernels.codec.stack_step import MAX_FILTERS, MAX_TAPS

_BLOCK = 8
_MAX_BLOCKS = 1200
_RIDGE = 1e-4


def _nearest_first(reach: int) -> list[tuple[int, int]]:
    around = [(down, right) for down in range(-reach, reach + 1) for right in range(-reach, reach + 1)]
    return sorted(around, key=lambda offset: (offset[0] ** 2 + offset[1] ** 2, offset))


_OWN = [(down, right) for down, right in _nearest_first(REACH) if down <= 0 and right + SKEW * down < 0]
_UNDER = _nearest_first(REACH - 1)

TapCounts = tuple[int, int, int]
"""How many neighbours are read in this slice, in the one before, and in the one before that."""


def taps_of(counts: TapCounts) -> np.ndarray:
    """(taps, 3): each neighbour's slices back, rows down and columns to the right."""
    offsets = _OWN[: counts[0]], _UNDER[: counts[1]], _UNDER[: counts[2]]
    return np.array([(back, *offset) for back in range(3) for offset in offsets[back]])


@dataclass(frozen=True, eq=False)
class Filters:
    """`prediction` is (taps,) float32, and `directions` is (3, 7, 11 or 15, taps) float16."""

    counts: TapCounts
    prediction: np.ndarray
    directions: np.ndarray

    @property
    def content(self) -> bytes:
        weights = self.prediction.astype("<f4").tobytes() + self.directions.astype("<f2").tobytes()
        return numbers(*self.counts, len(self.directions)) + weights

    @classmethod
    def read(cls, cursor: Cursor) -> "Filters":
        counts = cursor.number(len(_OWN)), cursor.number(len(_UNDER)), cursor.number(len(_UNDER))
        taps, directions = sum(counts), cursor.number(MAX_FILTERS - 1)
        if not 0 < taps <= MAX_TAPS or directions % 4 != 3:
            raise Unreadable
        prediction = np.frombuffer(cursor.take(4 * taps), "<f4")
        return cls(
            counts, prediction, np.frombuffer(cursor.take(2 * directions * taps), "<f2").reshape(-1, taps)
        )


@dataclass(frozen=True, eq=False)
class BlockSample:
    """Blocks of 8 x 8 coded pixels to fit filters to. `levels` gives each value's place on the coder's scale."""

    values: np.ndarray
    levels: np.ndarray
    corners: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, coded: np.ndarray, levels: np.ndarray) -> "BlockSample":
        """From the second slice on, if there is one, so that filters with and without it can be compared."""
        slices, rows, columns = values.shape
        grid = (
            np.arange(min(1, slices - 1), slices),
            np.arange(REACH, rows - _BLOCK - REACH + 1, _BLOCK),
            np.arange(REACH, columns - _BLOCK - REACH + 1, _BLOCK),
        )
        is_inside = np.ones([len(axis) for axis in grid], bool)
        for down, right in np.ndindex(2, 2):
            is_inside &= coded[
                np.ix_(grid[0], grid[1] - 2 + down * (_BLOCK + 1), grid[2] - 2 + right * (_BLOCK + 3))
            ]
        corners = np.stack(
            [axis[found] for axis, found in zip(grid, np.nonzero(is_inside), strict=True)], axis=1
        )
        return cls(values, levels, np.random.default_rng(0).permutation(corners)[:_MAX_BLOCKS])

    def fit(self, counts: TapCounts, directions: int) -> tuple[Filters, float]:
        """The filters, and the mean log2 of the blocks' errors, which is their cost in bits but for a constant."""
        taps = taps_of(counts)
        if len(self.corners) == 0:
            return Filters(counts, np.zeros(len(taps)), np.zeros((directions, len(taps)))), 0.0
        base = 0.4 * self._at(0, 0, -1) + 0.4 * self._at(0, -1, 0) + 0.2 * self._at(0, -1, 1)
        features, wanted = (
            np.stack([self._at(*tap) - base for tap in taps], axis=-1),
            self._at(0, 0, 0) - base,
        )
        errors = wanted
        for _ in range(3):
            # Bits follow the logarithm of the error, so quiet blocks count for as much as busy ones.
            weights = 1 / (np.abs(errors).mean(axis=1, keepdims=True) + 0.3)
            weights = weights / np.sqrt(1 + (errors * weights) ** 2 / 8)
            weighted = (features * weights[..., None]).reshape(-1, len(taps)).astype(np.float64)
            moments = weighted.T @ weighted / len(weighted) + (_RIDGE + 8 / len(weighted)) * np.eye(len(taps))
            prediction = np.linalg.solve(moments, weighted.T @ (wanted * weights).ravel() / len(weighted))
            errors = wanted - features @ prediction.astype(np.float32)
        gradients = (
            (weighted * (errors * weights).reshape(-1, 1)).reshape(len(errors), 2, -1, len(taps)).mean(axis=2)
        )
        cost = float(np.log2(np.abs(errors).mean(axis=1) + 0.3).mean())
        return Filters(counts, prediction, _directions(moments, gradients, directions)), cost

    def _at(self, back: int, down: int, right: int) -> np.ndarray:
        """(blocks, 64): one neighbour of every pixel."""
        _, rows, columns = self.values.shape
        slices, tops, lefts = self.corners.T
        starts = (np.maximum(slices - back, 0) * rows + tops + down) * columns + lefts + right
        within_block = (np.arange(_BLOCK)[:, None] * columns + np.arange(_BLOCK)).ravel()
        return self.levels.take(self.values.take(starts[:, None] + within_block))


def _directions(moments: np.ndarray, gradients: np.ndarray, count: int) -> np.ndarray:
    """The directions in which the best filter differs most from block to block.

    `gradients` is (blocks, 2, taps), for each block's halves. What the halves share is not noise.
    """
    variances, axes = np.linalg.eigh(moments)
    # Rounding can leave a variance below 0, and NaN differs by processor.
    whitening = axes / np.sqrt(variances.clip(_RIDGE))
    upper, lower = gradients[:, 0] @ whitening, gradients[:, 1] @ whitening
    shared, directions = np.linalg.eigh(upper.T @ lower + lower.T @ upper)
    strengths = (shared[::-1][:count] / max(shared[-1], 1e-12)).clip(1e-3, 1)
    return (whitening @ directions[:, ::-1][:, :count] * strengths**0.25).T
