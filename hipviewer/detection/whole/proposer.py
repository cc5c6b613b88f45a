"""The first stage: a small U-Net that looks at a whole breast once, and proposes places with a size for each."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hipviewer.detection.whole.breast import DETAIL_STEP, MAP_STEP, MAPS, Breast
from hipviewer.detection.whole.warps import MIRROR, lattice, warped, warps_about
from hipviewer.networks.layers import (
    Weights,
    by_voxel,
    channel_sums,
    convolve,
    first_filters,
    merge_blocks,
    split_blocks,
    with_bias,
)
from hipviewer.networks.residual import (
    PLANAR_BLOCK,
    PLANAR_WINDOW,
    Layer,
    ResidualPass,
    random_filters,
    random_layers,
)

ZOOM = 2.4
"""The breast's pixels in one of the network's."""
CELL = 8
"""The network's pixels in one cell of its result."""
OFFSET_UNIT, USUAL_SIZE = 16, 36
"""In the network's pixels: what an offset of 1 stands for, and the side of a box whose size is given as 0."""
MAX_CANDIDATES = 12
_FIRST, _STRIDE = 8, 4
_WIDTHS = (32, 48, 64)
_LAYERS = (
    Layer("encode1", convolve, PLANAR_WINDOW, (32, 32)),
    Layer("down2", merge_blocks, PLANAR_BLOCK, (32, 48)),
    Layer("encode2_0", convolve, PLANAR_WINDOW, (48, 48)),
    Layer("encode2_1", convolve, PLANAR_WINDOW, (48, 48)),
    Layer("down3", merge_blocks, PLANAR_BLOCK, (48, 64)),
    Layer("encode3", convolve, PLANAR_WINDOW, (64, 64)),
    Layer("up2", split_blocks, PLANAR_BLOCK, (48, 64)),
    Layer("decode2", convolve, PLANAR_WINDOW, (48, 48)),
)
_OUTPUTS = ("log odds", "x offset", "y offset", "log area")
_PRIOR_LOG_ODDS = -4
_MIN_SEPARATION, _SEPARATION_IN_SIZES = 50, 0.6
_SIZES = (10, 500)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Places (n, 2) in a breast, best first, with the network's log odds and the side of each one's box."""

    places: np.ndarray
    log_odds: np.ndarray
    sizes: np.ndarray


@dataclass(frozen=True, eq=False)
class CellMap:
    """The network's `outputs` (rows, columns, 4) for the cells whose centres are at `places` in the breast."""

    outputs: np.ndarray
    places: np.ndarray

    def log_odds_at(self, places: np.ndarray) -> np.ndarray:
        cells = (places - self.places[0, 0]) / (CELL * ZOOM)
        return ndimage.map_coordinates(self.outputs[..., 0], cells.T[::-1], order=1, mode="nearest")


def initial_weights(random: np.random.Generator) -> Weights:
    taps, (first, second, _) = _FIRST * _FIRST, _WIDTHS
    weights = random_filters("first", (taps, 1, first), 2, taps, first, random) | random_layers(
        _LAYERS, random
    )
    weights |= random_filters("maps", (1, len(MAPS), first), 0.3, len(MAPS), 0, random)
    weights |= random_filters("head", (1, second, len(_OUTPUTS)), 0.1, second, len(_OUTPUTS), random)
    weights["head_bias"][0] = _PRIOR_LOG_ODDS
    return weights


class ReadingPoints:
    """The points at which the network reads an area of `shape`, in its own pixels, and those of its `cells`."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.pixels = lattice(shape, 1, (_FIRST - _STRIDE) // 2)
        self.maps, self.cells = lattice(shape, _STRIDE), lattice(shape, CELL)


class ProposerPass:
    """The network on a `window` of each breast. `outputs` is (rows, breasts, columns, 4)."""

    def __init__(
        self,
        weights: Weights,
        breasts: list[Breast],
        window: ReadingPoints,
        warps: np.ndarray,
        gains: np.ndarray | None = None,
    ) -> None:
        detail = warped([breast.detail for breast in breasts], DETAIL_STEP, window.pixels, warps, gains)
        maps = warped([breast.maps for breast in breasts], MAP_STEP, window.maps, warps)
        self._weights, self._maps = weights, by_voxel(maps)
        state = with_bias(self._maps @ weights["maps"][0], maps.shape[:3], weights["first_bias"])
        self._first = first_filters(
            detail, weights["first"], (_FIRST, 1, _FIRST), state, (_STRIDE, 1, _STRIDE)
        )
        self._body = ResidualPass(_LAYERS, weights, state, {})
        outputs = by_voxel(self._body.features) @ weights["head"][0] + weights["head_bias"]
        self.outputs = outputs.reshape(*self._body.features.shape[:3], len(_OUTPUTS))

    def gradients(self, by_output: np.ndarray) -> Weights:
        slopes = by_voxel(by_output)
        found, by_state, _ = self._body.gradients(slopes @ self._weights["head"][0].T)
        return found | {
            "head": (by_voxel(self._body.features).T @ slopes)[None],
            "head_bias": slopes.sum(axis=0),
            "first": self._first(by_state),
            "first_bias": channel_sums(by_state),
            "maps": (self._maps.T @ by_voxel(by_state))[None],
        }


def map_breast(weights: Weights, breast: Breast, *, both_ways: bool = True) -> CellMap:
    """With `both_ways`, the mean of what the network makes of the breast and of its mirror image."""
    extent = np.array(breast.inside.shape) * MAP_STEP
    # Rows come in fours at the coarsest level, which the quick convolution needs.
    multiples = np.array([8 * CELL, 2 * CELL])
    rows, columns = (np.ceil((extent / ZOOM + CELL) / multiples).astype(int) * multiples).tolist()
    window, centre = ReadingPoints((rows, columns)), extent[None, ::-1] / 2

    def outputs(matrix: np.ndarray) -> np.ndarray:
        return ProposerPass(weights, [breast], window, warps_about(centre, ZOOM * matrix[None])).outputs[:, 0]

    found = outputs(np.eye(2))
    if both_ways:
        found = (found + outputs(MIRROR)[::-1] * np.array([1, 1, -1, 1], np.float32)) / 2
    return CellMap(found, window.cells * ZOOM + centre)


def candidates_in(cells: CellMap, breast: Breast) -> Candidates:
    """The best peaks in the breast or just beyond its skin, of which none lies within a better one."""
    log_odds = np.where(breast.is_searched(cells.places), cells.outputs[..., 0], -np.inf)
    is_peak = np.isfinite(log_odds) & (log_odds == ndimage.maximum_filter(log_odds, 3))
    peaks = cells.outputs[is_peak].astype(float)
    extent = np.array(breast.inside.shape[::-1]) * MAP_STEP
    places = (cells.places[is_peak] + peaks[:, 1:3] * OFFSET_UNIT * ZOOM).clip(0.5, extent - 0.5)
    sizes = np.clip(USUAL_SIZE * ZOOM * np.exp(peaks[:, 3] / 2), *_SIZES)
    kept: list[int] = []
    for index in np.argsort(-peaks[:, 0], kind="stable").tolist():
        reaches = np.maximum(_SEPARATION_IN_SIZES * sizes[kept], _MIN_SEPARATION)
        if np.all(np.hypot(*(places[kept] - places[index]).T) > reaches):
            kept.append(index)
        if len(kept) == MAX_CANDIDATES:
            break
    return Candidates(places[kept], peaks[kept, 0], sizes[kept])
