"""The finish of a sample: a small, fixed change that gives its tissue the local shapes of real tissue.

At each of a few levels it adds a weighted sum of `kernels.finish.cues`: filters that sharpen a ridge, say, or
smooth along the way that the tissue runs. It draws no noise. Images are (n, H, W), and standardised.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from hipviewer.hip.pyramid import analyse
from hipviewer.kernels.finish import levels as kernels
from hipviewer.kernels.finish.cues import CUES, MIN_SIDE, ORIENTATIONS

MAX_LEVELS, ZONES = 4, 4
"""Levels start at half size. Zones are overlapping rings about the centre, each with weights of its own."""
LOOKS = 7
_MAX_SCORE = 2.5
_ZONE_SPACING, _PROBES = 0.37, 32


def level_count(shape: tuple[int, ...]) -> int:
    return min(MAX_LEVELS, (min(shape) // (2 * MIN_SIDE)).bit_length())


@dataclass(frozen=True, eq=False)
class Finish:
    """`weights` (1 + LOOKS, levels, ZONES, CUES), from fine to coarse: the usual ones, and what each look adds.

    `scoring` (LOOKS + 1, LOOKS) turns `looks`, and a last 1, into scores that are uncorrelated in training.
    """

    weights: np.ndarray = field(default_factory=lambda: np.zeros((1 + LOOKS, 0, ZONES, CUES), np.float32))
    scoring: np.ndarray = field(default_factory=lambda: np.zeros((LOOKS + 1, LOOKS), np.float32))

    def scores(self, images: np.ndarray) -> np.ndarray:
        """(n, 1 + LOOKS), of which the first is 1."""
        scores = np.ones((len(images), 1 + LOOKS), np.float32)
        scores[:, 1:] = (looks(images) @ self.scoring[:-1] + self.scoring[-1]).clip(-_MAX_SCORE, _MAX_SCORE)
        return scores

    def applied(self, images: np.ndarray) -> np.ndarray:
        if not self.weights.size or not level_count(images.shape[1:]):
            return images
        return changed(images, np.tensordot(self.scores(images), self.weights, 1))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}weights": self.weights, f"{prefix}scoring": self.scoring}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Finish":
        """Raises ValueError or KeyError if the arrays are no finish: the kernels check no bounds."""
        weights, scoring = (arrays[prefix + name].astype(np.float32) for name in ("weights", "scoring"))
        if (
            (*weights.shape[:1], *weights.shape[2:]) != (1 + LOOKS, ZONES, CUES)
            or scoring.shape != (LOOKS + 1, LOOKS)
            or not (np.isfinite(weights).all() and np.isfinite(scoring).all())
        ):
            raise ValueError("a finish's parameters do not fit together")
        return cls(weights, scoring)


def looks(images: np.ndarray) -> np.ndarray:
    """(n, LOOKS): what sets kinds of ROI apart, such as a fatty one from one at the edge of a dense region."""
    fine = analyse(analyse(images).coarse)
    middle = analyse(fine.coarse)
    values = middle.coarse.reshape(len(images), -1)
    brightness, spread = values.mean(axis=1), values.std(axis=1) + 1e-3
    values = (values - brightness[:, None]) / spread[:, None]
    zones = _places(*middle.coarse.shape[1:])[4:6].sum(axis=0)
    sizes = [np.abs(band.details).mean(axis=(2, 3)) + 1e-4 for band in (fine, middle)]
    columns = [
        brightness,
        np.log(spread),
        np.arcsinh((values * values * values).mean(axis=1)),
        values @ zones / zones.sum(),
        np.log(sizes[0][:, 2]),
        np.log(sizes[1].sum(axis=1)),
        np.log(sizes[1][:, 0] / sizes[1][:, 1]),
    ]
    return np.stack(columns, axis=1)


def changed(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With each image's own `weights` (n, levels, ZONES, CUES)."""
    result, changes = np.array(images, np.float32), None
    for level, small, places, orientations in _levels(result, weights.shape[1]):
        own = np.zeros_like(small)
        if changes is not None:
            kernels.add_all_enlarged(changes, own)
        if weights[:, : level + 1].any():
            kernels.add_changes(small, places, orientations, weights[:, level].astype(np.float32, "C"), own)
        changes = own
    if changes is not None:
        kernels.add_all_enlarged(changes, result)
    return result


def statistics(images: np.ndarray) -> np.ndarray:
    """(n, S): what a finish is fitted to."""
    tables = [looks(images)]
    for _, small, places, orientations in _levels(images, MAX_LEVELS):
        table = np.empty((len(images), kernels.OVERALL + _PROBES + ZONES * CUES), np.float32)
        kernels.measure(small, places, orientations, _probes(), table)
        tables += [table, table[:, :ORIENTATIONS] ** 2]
    return np.hstack(tables)


def _levels(images: np.ndarray, count: int) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """From coarse to fine: each level's number, and the first arguments of its kernels."""
    pyramid, orientations = [images], np.zeros((len(images), ORIENTATIONS), np.float32)
    for _ in range(min(count, level_count(images.shape[1:]))):
        pyramid.append(analyse(pyramid[-1]).coarse)
    for level, small in reversed(list(enumerate(pyramid[1:]))):
        yield level, small, _places(*small.shape[1:]), orientations


@lru_cache(maxsize=2 * MAX_LEVELS)
def _places(rows: int, columns: int) -> np.ndarray:
    y, x = np.meshgrid(*((2 * np.arange(side) + 1) / side - 1 for side in (rows, columns)), indexing="ij")
    radius = np.hypot(y, x)
    way = (x + 1j * y) / np.hypot(radius, 0.05)
    ring = np.minimum(radius / _ZONE_SPACING, ZONES - 1)
    zones = [np.maximum(1 - np.abs(ring - zone), 0) for zone in range(ZONES)]
    planes = [way.real, way.imag, (way * way).real, (way * way).imag, *zones]
    return np.array(planes, np.float32).reshape(len(planes), -1)


@cache
def _probes() -> np.ndarray:
    """Random mixtures of cues. Rectified, they tell of the cues' spreads, and of which go together."""
    return np.random.default_rng(0).standard_normal((_PROBES, CUES), np.float32)
