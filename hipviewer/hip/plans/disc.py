"""A small, sharp and very bright disc: a coarse calcification, or a marker on the skin. Few images have one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hipviewer.hip.pyramid import analyse

_RADII = np.geomspace(1.8, 9, 12)
_EDGE_WIDTH = 1.6
_SEARCH_SCALE, _MIN_RESPONSE, _MIN_EXPLAINED = 1.2, 7.0, 0.6
"""A disc bends the image so many times as much as is usual, and explains this share of the variance about it."""
_REACH = 13


@dataclass(frozen=True)
class Disc:
    """Its place is in pixels from the image's centre."""

    x: float = 0.0
    y: float = 0.0
    radius: float = 1.0
    height: float = 0.0

    def draw(self, layer: np.ndarray) -> None:
        if self.height:
            x, y = self.x + (layer.shape[1] - 1) / 2, self.y + (layer.shape[0] - 1) / 2
            window, distances = _distances(x, y, layer.shape)
            layer[window] += self.height * _profile(distances, self.radius)


def find_disc(image: np.ndarray) -> Disc:
    """The one that stands out most, or one of no height."""
    bends = -ndimage.gaussian_laplace(analyse(image[None]).coarse[0], _SEARCH_SCALE, truncate=3)
    row, column = np.unravel_index(bends.argmax(), bends.shape)
    if bends[row, column] <= _MIN_RESPONSE * np.abs(bends).mean():
        return Disc()
    x, y = 2 * column + 0.5, 2 * row + 0.5
    window, distances = _distances(x, y, image.shape)
    values = image[window] - np.median(image[window])
    # The peak of a wide disc's response lies at its edge, so the centre is that of the bright patch.
    patches, _ = ndimage.label(values > values[distances < 2].max() / 2)
    own = patches == patches[distances < 2].max()
    down, across = ndimage.center_of_mass(own)
    x, y = window[1].start + across, window[0].start + down
    radius = float(np.sqrt(own.sum() / np.pi))
    window, distances = _distances(x, y, image.shape)
    near = distances < radius + 4
    shape, values = _profile(distances[near], radius), image[window][near]
    if not _RADII[0] <= radius <= _RADII[-1] or np.corrcoef(shape, values)[0, 1] ** 2 < _MIN_EXPLAINED:
        return Disc()
    height = float(np.polyfit(shape, values, 1)[0])
    return Disc(x - (image.shape[1] - 1) / 2, y - (image.shape[0] - 1) / 2, radius, max(height, 0.0))


def _distances(x: float, y: float, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], np.ndarray]:
    rows, columns = (
        slice(max(round(middle) - _REACH, 0), min(round(middle) + _REACH + 1, side))
        for middle, side in zip((y, x), shape, strict=True)
    )
    down, across = np.ogrid[rows, columns]
    return (rows, columns), np.hypot(down - y, across - x)


def _profile(distances: np.ndarray, radius: float) -> np.ndarray:
    return 0.5 - 0.5 * np.tanh(1.75 * (distances - radius) / _EDGE_WIDTH)
