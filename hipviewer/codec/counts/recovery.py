"""Finding the counts behind a processed mammogram. Only writing asks: a wrong answer costs size, and never content.

With the pyramid roughly undone, neighbours differ by whole steps of one count, whose size drifts with the exposure.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy import fft, ndimage

from hipviewer.codec.counts.processing import FINE, Origin, coarser_scales, cropped, expanded
from hipviewer.parallel import map_chunks, spans
from hipviewer.progress import Progress

_TILE = 32
_TILES_AT_ONCE = 128
_STEPS = 4.0, 40.0
"""The least and the greatest step that is looked for, in places."""
_USUAL_CURVE = 4600
"""A step grows by a factor of e over this many places, since tones are the counts' logarithms."""
_MAX_WIDTH = 8
_CLEAR_COMB = 10
_MIN_COHERENCE = 0.35

Corner = tuple[int, int]
"""A tile's row and column among the tiles."""


def places_of(tally: np.ndarray) -> np.ndarray:
    """Where each grey level lay before the display curve, from how often it occurs.

    Where the curve is flat it merges two places or more, and their level is that many times as common.
    """
    widths = np.ones(len(tally), np.int64)
    usual = np.minimum(tally, _MAX_WIDTH * np.median(tally))
    middle = int(np.searchsorted(np.cumsum(usual), 0.6 * usual.sum()))
    for outwards in range(middle, len(tally)), range(middle, -1, -1):
        density = np.percentile(tally[max(middle - 20, 0) : middle + 20], 25)
        for level in outwards:
            widths[level] = min(max(round(tally[level] / density), 1), _MAX_WIDTH)
            density += 0.4 * (min(max(tally[level] / widths[level], 0.7 * density), 1.4 * density) - density)
    return np.cumsum(widths) - widths // 2


def finest_origin(image: np.ndarray) -> Origin | None:
    """Which rows and columns the pyramid kept, if any did.

    What it added is straight between them. So there, and only there, second differences are whole steps.
    """
    origin = []
    for lines in image[:, ::4].T, image[::4]:
        bends = np.diff(lines.astype(np.int32), 2)
        even, odd = (_comb_strength(bends[:, first::2]) for first in (0, 1))
        if abs(even - odd) < _CLEAR_COMB:
            return None
        origin.append(int(odd > even))
    return origin[0], origin[1]


def _comb_strength(differences: np.ndarray) -> float:
    """By how many standard errors they crowd about 0 and shun half a step. Those of blank areas are left out."""
    near = np.arange(-10, 11)
    hat = (1 - (near / 2.2) ** 2) * np.exp(-((near / 2.2) ** 2) / 2)
    histogram = np.bincount(np.rint(differences[np.abs(differences) <= 10]).astype(int) + 10, minlength=21)
    histogram[10] = (histogram[9] + histogram[11]) // 2
    return float(histogram @ hat / np.sqrt(histogram @ hat**2 + 1))


def recover_counts(places: np.ndarray, origin: Origin, progress: Progress) -> np.ndarray:
    """The counts plus a constant, rising with the places; and 0 where they cannot be told."""
    size = _TILE + 1  # tiles share their edges, by which they are matched
    tiles = np.lib.stride_tricks.sliding_window_view(_unsharpened(places, origin), (size, size))[
        ::_TILE, ::_TILE
    ]
    corners = np.argwhere(np.median(np.abs(np.diff(tiles[:, :, ::8])), axis=(2, 3)) > _STEPS[0])

    def count(span: slice) -> dict[Corner, np.ndarray]:
        counts, coherences = _count_tiles(tiles[tuple(corners[span].T)])
        is_clear = coherences > _MIN_COHERENCE
        return dict(zip(map(tuple, corners[span][is_clear].tolist()), counts[is_clear], strict=True))

    found: dict[Corner, np.ndarray] = {}
    for some in map_chunks(count, spans(len(corners), _TILES_AT_ONCE), progress):
        found |= some
    joined = _largest_patch(found)
    lowest = min((tile.min() for tile in joined.values()), default=0)
    counts = np.zeros(places.shape, np.uint16)
    for (row, column), tile in joined.items():
        counts[row * _TILE :, column * _TILE :][:size, :size] = tile - lowest + 1
    return counts


def _unsharpened(places: np.ndarray, origin: Origin) -> np.ndarray:
    """Less what the usual pyramid adds at half the resolution, at the strength that leaves the clearest steps."""
    half = coarser_scales(places * np.int32(FINE), np.ones(places.shape, bool), origin)[0].astype(np.float32)
    added = 0.4 * half - 0.17 * ndimage.gaussian_filter(half, 2) - 0.028 * ndimage.laplace(half)
    added = cropped(expanded(added.astype(np.int32)), origin, places.shape).astype(np.float32) / FINE
    rises: np.ndarray = np.diff(places[::16].astype(np.int32))
    added_rises = np.diff(added[::16])
    strength = max(np.arange(0, 1.6, 0.04), key=lambda each: _comb_strength(rises - each * added_rises))
    added *= -strength
    added += places
    return added


def _count_tiles(tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's counts plus a constant of its own; and how well they fit, from 0 for chance to 1."""
    tiles = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    straight = _USUAL_CURVE * -np.expm1(-tiles / _USUAL_CURVE)
    steps = _commonest_steps(straight)
    for _ in range(3):
        counts = _integrated(*(_whole(np.diff(straight, axis=axis) / steps) for axis in (1, 2)))
        # How the steps vary over a tile shows better in its counts than in what is left of the pyramid.
        curve = steps / _USUAL_CURVE
        straight = tiles + _USUAL_CURVE * np.log(np.maximum(1 - counts * curve, 0.1)) + counts * steps
        rises, counted = np.diff(straight, 2), np.rint(np.diff(counts, 2))
        steps = (_means(rises * counted) / (_means(counted**2) + 1e-3)).clip(*_STEPS)
    phasor = _means(np.cos(2 * np.pi * counts)) + 1j * _means(np.sin(2 * np.pi * counts))
    return np.rint(counts - np.angle(phasor) / (2 * np.pi)).astype(np.int32), np.abs(phasor).ravel()


def _commonest_steps(tiles: np.ndarray) -> np.ndarray:
    """The period of the comb in the histogram of each tile's differences."""
    bins, powers = 2048, []
    for axis in 1, 2:
        slots = np.rint(np.diff(tiles, axis=axis)).astype(np.int64) % bins
        slots += bins * np.arange(len(tiles))[:, None, None]
        histograms = np.bincount(slots.ravel(), minlength=bins * len(tiles)).reshape(-1, bins)
        powers.append(np.abs(fft.rfft(histograms.astype(np.float32))) ** 2)
    power = powers[0] + powers[1]
    first, last = int(bins / _STEPS[1]), int(bins / _STEPS[0])
    return (bins / (first + np.argmax(power[:, first:last], axis=1))).astype(np.float32)[:, None, None]


def _whole(rises: np.ndarray) -> np.ndarray:
    """Rounded, less the slope that the coarser scales add, which nearby rises share."""
    angles = 2 * np.pi * rises
    sines, cosines = (ndimage.uniform_filter(wave(angles), (1, 7, 7)) for wave in (np.sin, np.cos))
    return np.rint(rises - np.arctan2(sines, cosines) / (2 * np.pi))


def _integrated(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The tiles whose differences are nearest to these, by least squares, so that a wrong one does no harm."""
    zero = np.float32(0)
    divergence = np.diff(down, axis=1, prepend=zero, append=zero) + np.diff(across, prepend=zero, append=zero)
    waves = 2 * np.cos(np.pi * np.arange(_TILE + 1, dtype=np.float32) / (_TILE + 1)) - 2
    eigenvalues = np.add.outer(waves, waves)
    eigenvalues[0, 0] = np.inf
    return fft.idctn(fft.dctn(divergence, axes=(1, 2)) / eigenvalues, axes=(1, 2))


def _means(tiles: np.ndarray) -> np.ndarray:
    return tiles.mean(axis=(1, 2), keepdims=True)


def _largest_patch(tiles: dict[Corner, np.ndarray]) -> dict[Corner, np.ndarray]:
    """The most tiles that join up, each plus the constant that makes it agree with the others.

    Tiles join only in squares of four that agree all round, since one with a wrong slope still fits on two sides.
    """
    gaps: dict[Corner, dict[Corner, float]] = defaultdict(dict)
    for row, column in tiles:
        square = [(row, column), (row, column + 1), (row + 1, column + 1), (row + 1, column)]
        if not all(corner in tiles for corner in square):
            continue
        first, right, far, below = (tiles[corner] for corner in square)
        edges = (
            (first[:, -1], right[:, 0]),
            (right[-1], far[0]),
            (far[:, 0], below[:, -1]),
            (below[0], first[-1]),
        )
        around = [_usual_gap(*edge) for edge in edges]
        if sum(around) == 0:
            for (one, other), gap in zip(pairwise([*square, square[0]]), around, strict=True):
                gaps[one][other], gaps[other][one] = gap, -gap
    largest: dict[Corner, float] = {}
    while gaps:
        constants = {next(iter(gaps)): 0.0}
        for corner in (waiting := list(constants)):
            for other, gap in gaps.pop(corner).items():
                if other not in constants:
                    constants[other] = constants[corner] + gap
                    waiting.append(other)
        largest = max(largest, constants, key=len)
    return {corner: tiles[corner] + int(constant) for corner, constant in largest.items()}


def _usual_gap(edge: np.ndarray, other: np.ndarray) -> float:
    """NaN unless most of their pixels agree on it."""
    gaps = np.sort(edge - other)
    median = gaps[len(gaps) // 2]
    return float(median) if np.count_nonzero(gaps == median) > len(gaps) / 2 else np.nan
