"""One level of a batch of images (n, h, w): what a finish adds to it, and the statistics that it is fitted to.

`places` (4 + zones, pixels) hold the way outwards, its orientation, and each zone's share in each pixel.
`orientations` (n, ORIENTATIONS) are those of the coarser level, and are replaced by this one's.
"""

import numpy as np

from hipviewer.kernels.elementary import log32
from hipviewer.kernels.finish.cues import CUES, ORIENTATIONS, WHOLE_MEASURES, fill_cues
from hipviewer.kernels.finish.filters import add_enlarged
from hipviewer.kernels.jit import kernel

_F = np.float32
OVERALL = WHOLE_MEASURES + 1
"""The statistics of a whole image end with the log of its roughness."""
_PROBED_PIXELS = 1300


@kernel
def add_changes(
    images: np.ndarray, places: np.ndarray, orientations: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` the sum of each image's cues, with its `weights` (n, zones, CUES)."""
    cues, whole = np.empty((CUES, places.shape[1]), _F), np.empty(WHOLE_MEASURES, _F)
    for index in range(images.shape[0]):
        unit = fill_cues(images[index], places[:4], orientations[index], cues, whole)
        for part in range(ORIENTATIONS):
            orientations[index, part] = whole[part]
        # A zone's brightness is what this cue measures, and an even lift is what changes that.
        cues[0] = 1
        by_zone, pixels = np.dot(weights[index], cues), out[index].reshape(-1)
        for zone in range(by_zone.shape[0]):
            shares, own = places[4 + zone], by_zone[zone]
            for i in range(pixels.shape[0]):
                pixels[i] += unit * shares[i] * own[i]


@kernel
def add_all_enlarged(small: np.ndarray, out: np.ndarray) -> None:
    for index in range(small.shape[0]):
        add_enlarged(small[index], out[index])


@kernel
def measure(
    images: np.ndarray, places: np.ndarray, orientations: np.ndarray, probes: np.ndarray, out: np.ndarray
) -> None:
    """Fill each row of `out`: the `OVERALL` statistics, the mean of each rectified mixture of cues that `probes`
    (P, CUES) give, and the cues' sums in each zone, over all pixels."""
    zones, count = places[4:], places.shape[1]
    cues, sums = np.empty((CUES, count), _F), np.empty((zones.shape[0], CUES), _F)
    step, values = 1 + (count - 1) // _PROBED_PIXELS | 1, cues.reshape(-1)
    some = np.empty((CUES, (count - 1) // step + 1), _F)
    for index in range(images.shape[0]):
        row = out[index]
        row[OVERALL - 1] = log32(fill_cues(images[index], places[:4], orientations[index], cues, row))
        for part in range(ORIENTATIONS):
            orientations[index, part] = row[part]
        # Squashed, so that no few pixels decide.
        for i in range(values.shape[0]):
            values[i] /= _F(1.0) + _F(0.15) * abs(values[i])
        for cue in range(CUES):
            source, target = cues[cue], some[cue]
            for i in range(target.shape[0]):
                target[i] = source[i * step]
        mixtures = np.dot(probes, some)
        for probe in range(mixtures.shape[0]):
            total, mixture = _F(0.0), mixtures[probe]
            for i in range(mixture.shape[0]):
                total += max(mixture[i], _F(0.0))
            row[OVERALL + probe] = total / _F(mixture.shape[0])
        np.dot(zones, cues.T, sums)
        for i, total in enumerate(sums.reshape(-1)):
            row[OVERALL + probes.shape[0] + i] = total / _F(count)
