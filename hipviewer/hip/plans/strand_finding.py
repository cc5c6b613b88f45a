"""Finding the vessels, spicules and specks of a plan."""

import numpy as np
from scipy import ndimage

from hipviewer.hip.plans.plan import (
    Lesion,
    centre_of,
)
from hipviewer.kernels.plans import strands as strand_kernels
from hipviewer.kernels.plans.strands import FIELDS, HEIGHT, WIDTH

MAX_STRANDS, MAX_SPECKS = 48, 12
_STRAND_SCALES = np.array([1.1, 2.3])
_MIN_EVIDENCE = np.array([7.5, 13.0])
_SPICULE_ANGLES, _SPICULE_GAPS = 2 * np.pi * np.arange(240) / 240, np.arange(1.0, 16, 2)
_BEFORE_SPICULES, _MIN_SPICULE_SEED, _MIN_SPICULE_EVIDENCE = 6, 0.7, 4.0
"""A spicule is sought in far fewer places than other strands are, so less evidence will do."""
_MIN_SEED, _MAX_SEEDS, _MIN_SPECK = 1.7, 110, 4.0


def find_strands(image: np.ndarray, unknown: np.ndarray, lesion: Lesion | None = None) -> np.ndarray:
    """Specks, and then strands, strongest first. A strand may cross what is `unknown`."""
    planes, spreads = _ridge_planes(image, unknown)
    found = np.empty((image.size // 8, 3), np.float32)

    def peaks(scale: int, sign: int, least: float) -> np.ndarray:
        return found[: strand_kernels.peaks(planes[scale], np.float32(sign), np.float32(least), found)].copy()

    spots = peaks(0, -1, _MIN_SPECK)
    columns, rows = spots[np.argsort(-spots[:, 2])[:MAX_SPECKS], :2].T.astype(int)
    specks = np.zeros((len(rows), FIELDS))
    specks[:, 0], specks[:, 1] = columns, rows
    _fit_sections(specks, np.nan_to_num(planes[:, rows, columns, 0].T) * spreads, dimensions=2)
    for row, column in zip(rows, columns, strict=True):
        planes[:, max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] *= 0

    by_scale = [peaks(scale, 1, _MIN_SEED) for scale in range(len(planes))]
    spots = np.concatenate([np.insert(own, 2, scale, axis=1) for scale, own in enumerate(by_scale)])
    columns, rows, scales = spots[np.argsort(-spots[:, 3])[:_MAX_SEEDS], :3].T.astype(int)
    angles = np.arctan2(planes[scales, rows, columns, 2], planes[scales, rows, columns, 1]) / 2
    seeds = np.column_stack([columns, rows, scales, angles, _MIN_EVIDENCE[scales]])
    if lesion is not None:
        seeds = np.vstack(
            [seeds[:_BEFORE_SPICULES], _spicule_seeds(planes[0], lesion), seeds[_BEFORE_SPICULES:]]
        )
    strands, responses = np.zeros((MAX_STRANDS, FIELDS)), np.zeros((MAX_STRANDS, len(planes)))
    count = strand_kernels.trace_strands(planes, seeds, strands, responses)
    _fit_sections(strands[:count], responses[:count] * spreads, dimensions=1)
    strand_kernels.fit_steps(strands[:count], 0.0, 0.0, image.astype(np.float32))
    both = np.concatenate([specks, strands[:count]])
    both[:, :2] -= centre_of(image.shape)
    return both


def _spicule_seeds(planes: np.ndarray, lesion: Lesion) -> np.ndarray:
    """On the rays along which a ridge leaves the margin, strongest first."""
    angles, (height, width, _) = _SPICULE_ANGLES, planes.shape
    distances, (x, y) = (
        lesion.radius_at(angles)[:, None] + _SPICULE_GAPS,
        lesion.centre + centre_of(planes.shape),
    )
    columns = np.rint(x + distances * np.cos(angles)[:, None]).astype(int).clip(0, width - 1)
    rows = np.rint(y + distances * np.sin(angles)[:, None]).astype(int).clip(0, height - 1)
    outwards = np.stack([np.ones_like(angles), np.cos(2 * angles), np.sin(2 * angles)], axis=1)
    responses = np.nan_to_num(np.einsum("agp,ap->ag", planes[rows, columns], outwards))
    means = responses.mean(axis=1)
    rays = np.flatnonzero(
        (means > _MIN_SPICULE_SEED) & (means >= np.roll(means, 1)) & (means > np.roll(means, -1))
    )
    rays = rays[np.argsort(-means[rays])]
    best, least = responses[rays].argmax(axis=1), np.full(len(rays), _MIN_SPICULE_EVIDENCE)
    return np.column_stack([columns[rays, best], rows[rays, best], np.zeros(len(rays)), angles[rays], least])


def _ridge_planes(image: np.ndarray, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(scales, H, W, 3) in units of each scale's usual response, and those units."""
    planes, spreads = np.zeros((len(_STRAND_SCALES), *image.shape, 3), np.float32), []
    doubtful = ndimage.maximum_filter(unknown, 5) if unknown.any() else None
    for own, scale in zip(planes, _STRAND_SCALES, strict=True):
        strand_kernels.ridge_planes(ndimage.gaussian_filter(image, scale, mode="nearest", truncate=3.5), own)
        if doubtful is not None:
            own[doubtful] = np.nan
        sizes = np.abs(own[1:-1:2, 1:-1:2])
        known = sizes[sizes == sizes]
        spreads.append(1.85 * float(known.sum()) / max(known.size, 1) + 1e-7)
        own *= np.float32(1 / spreads[-1])
    return planes, np.array(spreads)


def _fit_sections(strands: np.ndarray, responses: np.ndarray, dimensions: int) -> None:
    """Fill in the heights and widths of Gaussian sections that would respond so at the two scales."""
    power, (fine, coarse) = 1 + dimensions / 2, _STRAND_SCALES**2
    responses = np.maximum(responses, 1e-12)
    ratio = np.maximum(responses[:, 0] / responses[:, 1], 1.001) ** (1 / power)
    variance = np.clip((coarse - ratio * fine) / (ratio - 1), 0.75**2, 3.0**2)
    gains = variance[:, None] ** (dimensions / 2) / (variance[:, None] + [fine, coarse]) ** power
    strands[:, HEIGHT], strands[:, WIDTH] = (responses / gains).mean(axis=1), np.sqrt(variance)
