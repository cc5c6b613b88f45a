"""Matching the spectrum of a density's samples to that of the training images.

A predictor is fitted on real contexts and then runs on its own output, so that its small errors feed on each other.
It is also fitted to rounded pixels, and its samples are rounded again. A gain on the middle levels' innovations,
and a last invertible filter, mend both. To find them, images are drawn for the plans of training images, and
compared with those images.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from hipviewer.hip.batches import without_padding
from hipviewer.hip.planned import RESPONSE_SHAPE, PlannedDensity
from hipviewer.hip.plans.plan import Plan
from hipviewer.hip.tree import Tree
from hipviewer.parallel import map_chunks, spans
from hipviewer.progress import Progress

MAX_PIXELS = 96 << 14
_MIN_PIXELS, _GROUP_PIXELS, _MIN_SIDE = 2 << 14, 16 << 14, 32
_SEAM_LEVELS, _SEAM_GAINS = (1, 2, 3), (0.85, 1.1)
_GAINS = np.geomspace(0.1, 1.3, 100)


def calibrated(
    density: PlannedDensity,
    images: Sequence[np.ndarray],
    plans: Sequence[Plan],
    step: float,
    seed: int,
    progress: Progress,
) -> PlannedDensity:
    """`images` are of one shape, and have `plans`. Samples are rounded to `step`, as they are in use."""
    rows, columns = images[0].shape
    if len(images) * rows * columns < _MIN_PIXELS or min(rows, columns) < _MIN_SIDE:
        return density

    real = np.array([without_padding(image) for image in images], np.float32)
    density, drawn = _with_response(density, real, plans, step, seed, progress.part(0, 0.5))
    # Too much innovation at a level shows as steps between its nodes. The filter makes up for what is taken off.
    gain = float(np.clip(_seams(real) / _seams(np.rint(drawn / step) * step), *_SEAM_GAINS))
    levels = [
        replace(level, weights=level.weights * gain, covariance=level.covariance * gain**2)
        if number in _SEAM_LEVELS
        else level
        for number, level in enumerate(density.tree.levels)
    ]
    density = replace(density, tissue=replace(density.tissue, tree=Tree(tuple(levels))))
    return _with_response(density, real, plans, step, seed, progress.part(0.5, 1))[0]


def _with_response(
    density: PlannedDensity,
    real: np.ndarray,
    plans: Sequence[Plan],
    step: float,
    seed: int,
    progress: Progress,
) -> tuple[PlannedDensity, np.ndarray]:
    """With the last filter that gives samples the spectrum of `real`; and those samples."""
    _, rows, columns = real.shape

    def draw(span: slice) -> np.ndarray:
        randoms = [np.random.default_rng([seed, number, 1]) for number in range(span.start, span.stop)]
        return density.unfiltered(plans[span], randoms, (rows, columns)).images[0]

    groups = spans(len(plans), max(1, _GROUP_PIXELS // (rows * columns)))
    drawn = np.concatenate(list(map_chunks(draw, groups, progress)))
    # Amplitudes, not powers, so that the noisiest few images do not decide.
    wanted, present = np.sqrt(_powers(real)).mean(axis=0), _powers(drawn)
    errors = [np.abs(np.sqrt(gain**2 * present + step**2 / 12).mean(axis=0) - wanted) for gain in _GAINS]
    response = np.log(_GAINS[np.argmin(errors, axis=0)])
    # The largest shapes are the plan's, and a few images tell too little of them.
    response[0, 0] = 0
    response = ndimage.gaussian_filter(response, 0.5, mode="nearest")
    response[0, 0] = 0
    density = replace(density, response=np.exp(response))
    return density, density.filtered(drawn)


def _seams(images: np.ndarray) -> float:
    """The mean step across 8-pixel boundaries, over that within the finest nodes."""
    steps = [np.abs(np.diff(own, axis=1)).mean(axis=(0, 2)) + 1e-30 for own in (images, images.mT)]
    return float(sum(own[7::8].mean() for own in steps) / sum(own[::2].mean() for own in steps))


def _powers(images: np.ndarray) -> np.ndarray:
    """(n, *RESPONSE_SHAPE): the mean square of the cosine transform, in equal bands down and across."""
    powers = fft.dctn(images.astype(np.float32), axes=(1, 2), norm="ortho") ** 2
    for axis, bands in enumerate(RESPONSE_SHAPE, 1):
        starts = np.arange(bands) * powers.shape[axis] // bands
        sizes = np.diff(starts, append=powers.shape[axis])
        powers = np.add.reduceat(powers, starts, axis) / np.expand_dims(sizes, 2 - axis)
    return powers
