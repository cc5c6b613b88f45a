"""The pixels inside closed outlines."""

from collections.abc import Sequence

import numpy as np

from hipviewer.io.ranges import flat_ranges


def fill_polygons(polygons: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """A mask of `shape`, true at the pixels whose centres lie inside an odd number of the polygons.

    Each polygon is (n, 2) indices along the mask's two axes, which need not be whole or within it. A centre on
    an edge belongs to the side of higher indices, so that polygons that touch share no pixel.
    """
    starts = np.concatenate(polygons).astype(float)
    ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    first, end = np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0)).clip(0, shape[1]).astype(int)
    edges, rows = flat_ranges(first, end - first)
    start, step = starts[edges], (ends - starts)[edges]
    # Rounded, so that the two sides of a keyhole's channel cancel.
    crossings = np.round(start[:, 0] + (rows - start[:, 1]) * step[:, 0] / step[:, 1], 6)
    mask = np.zeros((shape[1], shape[0]), bool)
    if len(rows):
        flips = np.zeros((np.ptp(rows) + 1, shape[0] + 1), bool)
        np.logical_xor.at(flips, (rows - rows.min(), np.ceil(crossings).clip(0, shape[0]).astype(int)), True)
        mask[rows.min() : rows.max() + 1] = np.logical_xor.accumulate(flips[:, :-1], axis=1)
    return mask.T


def fill_traced(polygons: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """As `fill_polygons`, for outlines that run through the centres of a mask's outermost pixels, which count."""
    polygons = [np.rint(polygon) for polygon in polygons]
    mask, starts = fill_polygons(polygons, shape), np.concatenate(polygons)
    steps = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons]) - starts
    lengths = np.abs(steps).max(axis=1).clip(1, max(shape)).astype(int)
    edges, along = flat_ranges(0, lengths)
    shares = along / lengths[edges]
    pixels = np.rint(starts[edges] + shares[:, None] * steps[edges]).astype(int)
    mask[tuple(pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)].T)] = True
    return mask
