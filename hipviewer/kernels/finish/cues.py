"""Cues: at each pixel, products of the image's derivatives at one scale and at about twice that.

Derivatives are in units of the image's mean curvature or slope, and no cue grows faster than they do. An
orientation is a pair: the cosine and the sine of twice its angle, times its strength.
"""

import numpy as np

from hipviewer.kernels.elementary import log32
from hipviewer.kernels.finish.filters import blurred
from hipviewer.kernels.jit import kernel

_F = np.float32
CUES, WHOLE_MEASURES = 36, 7
ORIENTATIONS = 4
"""The first measures of a whole image: the mean orientation of its lines, and that of its slopes."""
MIN_SIDE = 8
_SIZE, _DAMPING, _STEEP, _BEND, _LINES, _SLOPES, _GATES = 0, 1, 2, 3, 4, 6, 8
"""The planes of gates. `_LINES` and `_SLOPES` are orientations."""
_FINE = np.array([1, 2, 1], _F) / _F(4)
_BROAD = np.array([1, 3.4, 7.5, 12, 14.1, 12, 7.5, 3.4, 1], _F) / _F(61.9)


@kernel
def _jet(image: np.ndarray, taps: np.ndarray, jet: np.ndarray) -> np.float32:
    """Fill jet (6, pixels): the slope (x, y), the Laplacian, the Hessian's orientation, and the value.

    Returns the mean curvature, which is their unit.
    """
    height, width = image.shape
    smooth = blurred(image, taps, _F(1.0))
    for y in range(height):
        above, here, below, at = smooth[y], smooth[y + 1], smooth[y + 2], y * width
        across, down, bend, axial, oblique, value = (
            jet[0, at:], jet[1, at:], jet[2, at:], jet[3, at:], jet[4, at:], jet[5, at:]
        )  # fmt: skip
        for x in range(width):
            across[x], down[x] = here[x + 2] - here[x], below[x + 1] - above[x + 1]
        for x in range(width):
            bend[x] = here[x] + here[x + 2] + above[x + 1] + below[x + 1] - _F(4.0) * here[x + 1]
        for x in range(width):
            axial[x], value[x] = here[x] + here[x + 2] - above[x + 1] - below[x + 1], here[x + 1]
        for x in range(width):
            oblique[x] = _F(0.5) * (above[x] + below[x + 2] - above[x + 2] - below[x])
    slope = curvature = _F(0.0)
    for i in range(jet.shape[1]):
        slope += np.sqrt(jet[0, i] * jet[0, i] + jet[1, i] * jet[1, i])
        curvature += np.sqrt(jet[2, i] * jet[2, i] + jet[3, i] * jet[3, i] + jet[4, i] * jet[4, i])
    slope, curvature = slope / _F(jet.shape[1]) + _F(1e-6), curvature / _F(jet.shape[1]) + _F(1e-6)
    for part in range(5):
        gain, row = _F(1.0) / (slope if part < 2 else curvature), jet[part]
        for i in range(row.shape[0]):
            row[i] *= gain
    return curvature


@kernel
def _product(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        out[i] = first[i] * second[i]


@kernel
def _dot(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Of two pairs (2, pixels)."""
    a, b, c, d = first[0], first[1], second[0], second[1]
    for i in range(out.shape[0]):
        out[i] = a[i] * c[i] + b[i] * d[i]


@kernel
def _fill_gates(jet: np.ndarray, gates: np.ndarray) -> None:
    """What a jet's derivatives are multiplied by. All but its size are bounded."""
    across, down, bend, axial, oblique = jet[0], jet[1], jet[2], jet[3], jet[4]
    size, damping, steep = gates[_SIZE], gates[_DAMPING], gates[_STEEP]
    for i in range(jet.shape[1]):
        size[i] = np.sqrt(bend[i] * bend[i] + axial[i] * axial[i] + oblique[i] * oblique[i])
    for i in range(jet.shape[1]):
        damping[i] = _F(1.0) / np.sqrt(_F(1.0) + _F(0.5) * size[i] * size[i])
    for part in range(3):
        _product(jet[2 + part], damping, gates[_BEND + part])
    for i in range(jet.shape[1]):
        steep[i] = _F(1.0) / (_F(1.0) + across[i] * across[i] + down[i] * down[i])
    cosine, sine = gates[_SLOPES], gates[_SLOPES + 1]
    for i in range(jet.shape[1]):
        cosine[i] = (across[i] * across[i] - down[i] * down[i]) * steep[i]
    for i in range(jet.shape[1]):
        sine[i] = _F(2.0) * across[i] * down[i] * steep[i]
    for i in range(jet.shape[1]):
        steep[i] = _F(0.6) - steep[i]


@kernel
def _centred(values: np.ndarray) -> np.float32:
    mean = _F(0.0)
    for i in range(values.shape[0]):
        mean += values[i]
    mean /= _F(values.shape[0])
    for i in range(values.shape[0]):
        values[i] -= mean
    return mean


@kernel
def _fill_nearby(own: np.ndarray, values: np.ndarray, height: int, width: int, nearby: np.ndarray) -> None:
    """nearby (4, pixels): over each pixel's neighbourhood, the orientation of lines, roughness and brightness."""
    for part in range(2):
        _product(own[_LINES + part], own[_BEND], nearby[part])
    roughness, brightness, size = nearby[2], nearby[3], own[_SIZE]
    for i in range(size.shape[0]):
        roughness[i] = size[i]
    for part in range(3):
        row = nearby[part]
        smooth = blurred(row.reshape(height, width), _BROAD, _F(0.0))
        for y in range(height):
            source, target = smooth[y + 1, 1:], row[y * width :]
            for x in range(width):
                target[x] = _F(3.0) * source[x]
    for i in range(size.shape[0]):
        roughness[i] = log32(roughness[i] * _F(1 / 3) + _F(0.05))
    _centred(values)
    variance = _F(1e-12)
    for i in range(size.shape[0]):
        variance += values[i] * values[i] / _F(size.shape[0])
    for i in range(size.shape[0]):
        brightness[i] = values[i] / np.sqrt(values[i] * values[i] + variance)


@kernel
def _scaled(values: np.ndarray, gain: np.float32, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        out[i] = gain * values[i]


@kernel
def _fill_extremes(fine: np.ndarray, size: np.ndarray, cues: np.ndarray) -> None:
    """cues (5, pixels) that act only where the image bends or slopes far more than it usually does."""
    across, down, bend, axial = fine[0], fine[1], fine[2], fine[3]
    at_peaks, at_edges, at_upright_edges, at_level_edges, unsigned = (
        cues[0],
        cues[1],
        cues[2],
        cues[3],
        cues[4],
    )
    for i in range(size.shape[0]):
        at_peaks[i] = bend[i] * size[i] * size[i] / (size[i] * size[i] + _F(16.0))
    for i in range(size.shape[0]):
        steep = across[i] * across[i] + down[i] * down[i]
        at_edges[i] = bend[i] * steep / (steep + _F(9.0))
    for i in range(size.shape[0]):
        steep = across[i] * across[i]
        at_upright_edges[i] = (bend[i] + axial[i]) * steep / (steep + _F(9.0))
    for i in range(size.shape[0]):
        steep = down[i] * down[i]
        at_level_edges[i] = (bend[i] - axial[i]) * steep / (steep + _F(9.0))
    for i in range(size.shape[0]):
        unsigned[i] = abs(at_peaks[i])


@kernel
def _overall_orientation(across: np.ndarray, down: np.ndarray) -> tuple[np.float32, np.float32]:
    """Of the slopes, by the structure tensor."""
    axial, oblique, energy = _F(0.0), _F(0.0), _F(1e-9)
    for i in range(across.shape[0]):
        axial += across[i] * across[i] - down[i] * down[i]
        oblique += _F(2.0) * across[i] * down[i]
        energy += across[i] * across[i] + down[i] * down[i]
    return axial / energy, oblique / energy


@kernel
def _tails(values: np.ndarray) -> np.float32:
    """The log of the log of the kurtosis, so that one marker does not decide a class's mean."""
    squares, fourths = _F(1e-9), _F(1e-9)
    for i in range(values.shape[0]):
        squares += values[i] * values[i]
        fourths += (values[i] * values[i]) * (values[i] * values[i])
    return log32(log32(fourths * _F(values.shape[0]) / (squares * squares) + _F(2.0)))


@kernel
def fill_cues(
    image: np.ndarray, outwards: np.ndarray, coarser: np.ndarray, cues: np.ndarray, whole: np.ndarray
) -> np.float32:
    """Fill cues (CUES, pixels) and the `whole` image's measures, and return the cues' unit.

    outwards (4, pixels) is the way from the centre, and its orientation. `coarser` are the `ORIENTATIONS` of the
    next coarser level. A stored finish has a weight for each cue, so their order is part of the model file.
    """
    height, width = image.shape
    planes = np.empty((16 + 2 * _GATES, height * width), _F)
    fine, broad, nearby = planes[:6], planes[6:12], planes[12:16]
    own, wider = planes[16 : 16 + _GATES], planes[16 + _GATES :]
    unit = _jet(image, _FINE, fine)
    _jet(image, _BROAD, broad)
    _fill_gates(fine, own)
    _fill_gates(broad, wider)
    _fill_nearby(own, broad[5], height, width, nearby)
    whole[0], whole[1] = _centred(nearby[0]), _centred(nearby[1])
    bend, oriented = fine[2], fine[3:5]
    lines, slopes = own[_LINES : _LINES + 2], own[_SLOPES : _SLOPES + 2]

    # Brightness, and linear filters whose gain is the same all over the image.
    _scaled(nearby[3], _F(1.0), cues[0])
    coherence = coarser[0] * coarser[0] + coarser[1] * coarser[1]
    for index, gain in enumerate((_F(1.0), log32(unit) + _F(3.0))):
        _scaled(bend, gain, cues[1 + index])
    for index, gain in enumerate((_F(1.0), coarser[0], coarser[2])):
        _scaled(fine[3], gain, cues[3 + index])
    for index, gain in enumerate((coarser[1], coarser[3])):
        _scaled(fine[4], gain, cues[6 + index])
    for i in range(height * width):
        cues[8, i] = (cues[4, i] + cues[6, i]) * coherence

    # Sharpening or smoothing, by the kind of place.
    gates = own[_DAMPING], own[_BEND], own[_STEEP], wider[_STEEP], wider[_BEND], nearby[2], nearby[3]
    for index, gate in enumerate(gates):
        _product(bend, gate, cues[9 + index])

    # The same, along an orientation rather than across it.
    ways = lines, nearby[:2], slopes, wider[_SLOPES:], wider[_LINES:_SLOPES], outwards[2:]
    for index, way in enumerate(ways):
        _dot(oriented, way, cues[16 + index])
    for index, (cue, gate) in enumerate(
        ((16, own[_BEND]), (17, wider[_BEND]), (18, own[_BEND]), (19, wider[_BEND]), (21, own[_BEND]))
    ):
        _product(cues[cue], gate, cues[22 + index])

    # Slopes: whether they lead to the centre, and how they go with the image's bends.
    _dot(slopes, outwards[2:], cues[27])
    _dot(fine[:2], outwards[:2], cues[28])
    _product(own[_STEEP], own[_DAMPING], cues[29])
    _product(own[_STEEP], wider[_BEND], cues[30])
    _fill_extremes(fine, own[_SIZE], cues[31:])
    whole[2], whole[3] = _overall_orientation(fine[0], fine[1])
    for part in range(3):
        whole[ORIENTATIONS + part] = _tails(fine[part])
    return unit
