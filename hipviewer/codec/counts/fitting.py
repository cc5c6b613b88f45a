"""Fitting the model of processing to a mammogram and its counts."""

from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from hipviewer.codec.counts.processing import (
    FINE,
    GRID,
    MAX_TONE,
    MAX_WEIGHT,
    SCALES,
    UNIT_WEIGHT,
    Origin,
    Processing,
    coarser_scales,
    cropped,
    expanded,
)

_SAMPLE_SIDE = 48 * GRID
_MAX_BENDS = 300_000
_ROUGH_MISS = 3.0
"""In places. A fit weighs a greater miss less, since a wrong count is to blame."""


def fit_processing(places: np.ndarray, counts: np.ndarray, origin: Origin) -> Processing:
    """`origin` is right for the finest scale. That of each further one is found by trial."""
    tones = _fit_tones(places, counts, origin)
    centre = ndimage.center_of_mass(counts[::GRID, ::GRID] > 0)
    top, left = (max(GRID * int(each) - _SAMPLE_SIDE // 2, 0) for each in centre)
    sample = np.s_[top : top + _SAMPLE_SIDE, left : left + _SAMPLE_SIDE]
    for scale in range(1, SCALES):
        origins = product((origin[0], origin[0] + 2**scale), (origin[1], origin[1] + 2**scale))
        fits = {each: _fit_weights(places[sample], counts[sample], tones, each) for each in origins}
        origin = min(fits, key=lambda each: fits[each][1])
    weights = np.rint(UNIT_WEIGHT * fits[origin][0]).clip(-MAX_WEIGHT, MAX_WEIGHT).astype(int)
    return Processing(tones, tuple(weights.tolist()), origin)


def _fit_tones(places: np.ndarray, counts: np.ndarray, origin: Origin) -> np.ndarray:
    """From the second differences between the columns that the pyramid kept, to which it adds nothing."""
    rows = slice(None, None, np.count_nonzero(counts) // (2 * _MAX_BENDS) + 1)
    triples, wanted = (
        np.lib.stride_tricks.sliding_window_view(each[rows, origin[1] % 2 :], 3, axis=1)[:, ::2]
        for each in (counts, places)
    )
    is_known, bend, size = triples.all(axis=2), np.array([1.0, -2.0, 1.0]), int(counts.max())
    triples, wanted = triples[is_known] - 1, wanted[is_known] @ bend
    design = sparse.csr_array(
        (np.tile(bend, len(wanted)), triples.ravel(), np.arange(0, triples.size + 1, 3)), (len(wanted), size)
    )
    # Rare counts follow their neighbours, and the faint identity settles the constant.
    smoothness = sparse.diags_array(bend, offsets=(0, 1, 2), shape=(size - 2, size))
    prior = 4 * smoothness.T @ smoothness + 1e-9 * sparse.eye_array(size)
    trust = np.ones(len(wanted))
    for _ in range(3):
        weighted = design.T * trust
        tones = spsolve(sparse.csc_array(weighted @ design + prior), weighted @ wanted)
        trust = _trust(design @ tones - wanted)
    return np.append(0, np.rint(FINE * (tones - tones.min())).clip(0, MAX_TONE)).astype(np.int32)


def _fit_weights(
    places: np.ndarray, counts: np.ndarray, table: np.ndarray, origin: Origin
) -> tuple[np.ndarray, float]:
    """The weights, and their mean miss. Only fine detail counts, since what is smooth costs little."""
    tones, inside = table[counts], ndimage.binary_erosion(counts > 0, iterations=2)
    features = []
    for scale, values in enumerate(coarser_scales(tones, counts > 0, origin)):
        for _ in range(scale + 1):
            values = expanded(values)
        features.append(ndimage.laplace(cropped(values, origin, counts.shape))[inside] / FINE)
    design, wanted = np.stack(features, axis=1), ndimage.laplace(places - tones / FINE)[inside]
    misses = np.zeros(len(wanted))
    for _ in range(3):
        weighted = design.T * _trust(misses)
        weights = np.linalg.solve(weighted @ design + np.eye(SCALES), weighted @ wanted)
        misses = design @ weights - wanted
    return weights, float(np.abs(misses).sum())


def _trust(misses: np.ndarray) -> np.ndarray:
    return 1 / (1 + (misses / _ROUGH_MISS) ** 2)
