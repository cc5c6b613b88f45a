"""Finding the lesion of a plan.

It is a layer to subtract, found for every training ROI in about a millisecond, and no measurement: the outline
that users see and correct is `detection.outlines`.
"""

from functools import cache

import numpy as np
from scipy import ndimage, optimize

from hipviewer.hip.plans.plan import (
    ANGLES,
    RAYS,
    Lesion,
    centre_of,
    low_pass,
    profiles,
    slants,
)
from hipviewer.kernels.plans import lesion as lesion_kernels

_STEPS, _STIFFNESS, _RECENTRINGS = 96, 0.07, 1
_SMALL_RADIUS, _SMALL_COST = 0.2, 0.25
"""Below this share of the side an outline pays, or it would settle on any bright knot within a mass."""
_CHANCE_STEP, _SPILL = 0.45, 0.6
_EDGE_WIDTHS = np.array([1.5, 2.1, 3.0, 4.2, 6.0, 8.5])
_SMOOTH_OUTLINE, _SMOOTH_EDGES = low_pass(11), low_pass(3.5)
_RAY_DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])
_PROFILE_RADII, _PROFILE_RIDGE = np.linspace(0.1, 1.8, 24), 0.12


def find_lesion(image: np.ndarray, polarity: int) -> Lesion:
    """The closed edge about the centre that stands out most, with the profile that fits it."""
    signed = image * np.float32(polarity)
    smooth, middle = ndimage.gaussian_filter(signed, 1.0, truncate=2.5), centre_of(image.shape)
    centre, radii = middle, _outline(smooth, middle)
    for _ in range(_RECENTRINGS):
        centroid = 2 / 3 * (_RAY_DIRECTIONS @ radii**3) / (radii**2).sum()
        centre = middle + np.clip(centre + centroid - middle, -middle / 3, middle / 3)
        radii = _outline(smooth, centre)
    edges, edge_width = _edges(signed, centre, radii)

    # The other parts are fitted to what the edge leaves of the mean profile.
    diameter = 2 * float(np.sqrt(np.mean(radii**2)))
    profile = _rays(smooth, centre, radii[:, None] * _PROFILE_RADII).mean(axis=0)
    shapes = profiles(_PROFILE_RADII * diameter / 2, diameter, edge_width)
    shapes -= shapes.mean(axis=1, keepdims=True)
    rest = profile - profile.mean() - edges.mean() * shapes[0]
    heights, _ = optimize.nnls(
        np.vstack([shapes[1:].T, _PROFILE_RIDGE * np.eye(3)]), np.append(rest, np.zeros(3))
    )
    return Lesion(centre - middle, radii, polarity * edges, edge_width, polarity * heights, _SPILL)


def _rays(image: np.ndarray, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    values = np.empty(radii.shape, np.float32)
    lesion_kernels.sample_rays(image, float(centre[0]), float(centre[1]), radii, values)
    return values


@cache
def _edge_filters(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Radii at equal ratios (RAYS, steps), and the matrix that gives the fall in brightness at each."""
    radii = np.geomspace(max(2.5, side / 40), 0.56 * side, _STEPS)
    offsets, filters = radii[:, None] - radii, np.zeros((_STEPS, _STEPS))
    for widths in (np.maximum(1.3, 0.035 * radii), 1.5 + 0.12 * radii):
        weights = np.exp(-0.5 * (offsets / widths) ** 2) * radii[:, None] * np.abs(offsets)
        inner, outer = weights * (offsets < 0), weights * (offsets > 0)
        whole = inner.any(axis=0) & outer.any(axis=0)
        falls = inner / (inner.sum(axis=0) + 1e-30) - outer / (outer.sum(axis=0) + 1e-30)
        filters += whole * falls / widths**0.6
    return np.tile(radii, (RAYS, 1)), filters.astype(np.float32)


def _outline(smooth: np.ndarray, centre: np.ndarray) -> np.ndarray:
    radii, filters = _edge_filters(min(smooth.shape))
    falls = _rays(smooth, centre, radii) @ filters
    falls /= np.abs(falls).mean() + np.float32(1e-12)
    # One strong edge, such as the muscle's, must not outweigh a fainter one that goes all the way round.
    evidence, path = np.arcsinh(falls), np.empty(RAYS, np.int64)
    evidence -= _SMALL_COST * np.log(_SMALL_RADIUS * min(smooth.shape) / radii[0]).clip(0)
    lesion_kernels.closed_path(evidence, np.float32(_STIFFNESS), path)
    return np.exp(_SMOOTH_OUTLINE @ np.log(radii[0, path]))


def _edges(image: np.ndarray, centre: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, float]:
    """The height of the step on each ray, over and above an even slope, and the width that fits best."""
    offsets = np.linspace(-1, 1, 21) * np.clip(0.8 * radii.mean(), 4, 12)
    across = _rays(image, centre, radii[:, None] + offsets / slants(radii)[:, None])
    steps = 0.5 - 1 / (1 + np.exp(-lesion_kernels.STEEPNESS * offsets[:, None] / _EDGE_WIDTHS))
    steps -= np.outer(offsets, offsets @ steps / (offsets @ offsets))
    # A wide step is much like the slope, and would be given any height.
    norms = (steps * steps).sum(axis=0)
    raw = across @ steps / (norms + 0.1)
    heights = np.maximum(_SMOOTH_EDGES @ raw, 0)
    explained = (heights * heights).sum(axis=0) * (norms + 0.1)
    weights = (explained / (explained.max() + 1e-30)) ** 12 + 1e-12
    weights /= weights.sum()
    # An outline that is free to bend finds some step in any tissue. Drawn cleanly, that would be a false margin.
    by_chance = _CHANCE_STEP * np.std((raw - heights) @ weights)
    return np.maximum(heights @ weights - by_chance, 0), float(np.exp(weights @ np.log(_EDGE_WIDTHS)))
