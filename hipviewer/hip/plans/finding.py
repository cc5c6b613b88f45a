"""Finding the plan of a real image, with nobody's marks. Images are standardised, and NaN where unknown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hipviewer.hip.batches import without_padding
from hipviewer.hip.plans.backdrop import Backdrop, find_backdrop
from hipviewer.hip.plans.disc import Disc, find_disc
from hipviewer.hip.plans.lesion_finding import find_lesion
from hipviewer.hip.plans.plan import (
    Lesion,
    Plan,
    draw_strands,
)
from hipviewer.hip.plans.strand_finding import find_strands
from hipviewer.hip.plans.tone import Tone, find_tone
from hipviewer.hip.pyramid import analyse
from hipviewer.kernels.plans import texture as texture_kernels
from hipviewer.kernels.plans.strands import FIELDS

MIN_SIDE, MAX_SIDE = 32, 640
"""Outside these, a plan has neither lesion nor strands."""
_MIN_CENTRE_CONTRAST, _MIN_LESION_SHARE = 0.3, 0.85
"""A centre stands out by so many standard deviations, in such a share of a class's images."""
_MIN_MEASURED_SIDE, _MAX_MEASURED_LEVELS, _MIN_MEASURED_PIXELS = 16, 5, 16
_LOOKALIKE_EDGE = 0.45
_MIN_PATTERN_IMAGES, _PATTERN_ERRORS = 20, 8


def measured_levels(shape: tuple[int, ...]) -> int:
    """How many of the finest levels have pixels enough to measure their texture."""
    return min(_MAX_MEASURED_LEVELS, (min(shape) // _MIN_MEASURED_SIDE).bit_length())


def lesion_polarity(images: Sequence[np.ndarray]) -> int:
    """1 if nearly all of a class's centres are brighter than their surroundings, -1 if darker, and otherwise 0."""
    contrasts = []
    for image in images:
        if min(image.shape) >= MIN_SIDE and max(image.shape) <= MAX_SIDE:
            y, x = (np.linspace(-1, 1, side) for side in image.shape)
            radius, filled = np.hypot(y[:, None], x), without_padding(image)
            contrasts.append(
                (filled[radius < 0.2].mean() - filled[radius > 0.7].mean()) / (filled.std() + 1e-9)
            )
    brighter, darker = (
        np.sum(sign * np.array(contrasts) > _MIN_CENTRE_CONTRAST) / len(images) for sign in (1, -1)
    )
    return 1 if brighter > _MIN_LESION_SHARE else -1 if darker > _MIN_LESION_SHARE else 0


def fixed_pattern(images: Sequence[np.ndarray]) -> np.ndarray:
    """What a class's images of the commonest shape surely have in one place, and not in its mirror images.

    A plan's parts are drawn at any angle, so this is left to the tissue, whose predictors know their place.
    """
    shape = Counter(image.shape for image in images).most_common(1)[0][0]
    alike = np.array([without_padding(image) for image in images if image.shape == shape])
    alike -= alike.mean(axis=(1, 2), keepdims=True)
    mean, error = alike.mean(axis=0), alike.std(axis=0) / np.sqrt(len(alike))
    lopsided = mean - np.median([mean, mean[::-1], mean[:, ::-1], mean[::-1, ::-1]], axis=0)
    if len(alike) < _MIN_PATTERN_IMAGES or not (np.abs(lopsided) > _PATTERN_ERRORS * error).any():
        return np.zeros(shape, np.float32)
    return lopsided


def find_plan(
    image: np.ndarray, polarity: int, levels: int, pattern: np.ndarray | None = None, lookalikes: int = 0
) -> Plan:
    """`polarity` and `lookalikes` are as in the class's prior, and `pattern` is its `fixed_pattern`."""
    filled, layer = np.asarray(without_padding(image), np.float32), np.zeros(image.shape, np.float32)
    backdrop, lesion, strands, unknown = Backdrop(), None, np.empty((0, FIELDS)), np.isnan(image)
    tone, disc = Tone(), Disc()
    if min(image.shape) >= MIN_SIDE and max(image.shape) <= MAX_SIDE:
        tone = find_tone(filled)
        filled = tone.undone(filled)
        free = filled - pattern if pattern is not None and pattern.shape == image.shape else filled
        disc = find_disc(free)
        disc.draw(layer)
        if polarity or lookalikes:
            lesion = find_lesion(free - layer, polarity) if polarity else _lookalike(free - layer, lookalikes)
            lesion.draw(layer)
        backdrop = find_backdrop(
            free - layer, with_rim=True, with_mound=True, mound_sign=polarity or lookalikes
        )
        backdrop.draw(layer)
        strands = find_strands(free - layer, unknown, lesion if polarity else None)
        draw_strands(strands, layer)
    return Plan(
        backdrop, lesion, strands, *measure_tissue(filled, layer, unknown, lesion, levels), tone, disc
    )


def _lookalike(image: np.ndarray, polarity: int) -> Lesion:
    """What looks most like a lesion where there is none. It fades unless it stands out from the rest."""
    lesion, layer = find_lesion(image, polarity), np.zeros(image.shape, np.float32)
    lesion.draw(layer)
    ratio = polarity * lesion.contrasts.sum() / ((image - layer).std() + 1e-9)
    # Drawn cleanly, its edge would make a mass of it.
    heights = lesion.heights + np.array([(1 - _LOOKALIKE_EDGE) * lesion.edges.mean(), 0, 0])
    soft = replace(lesion, edges=_LOOKALIKE_EDGE * lesion.edges, heights=heights)
    return soft.times(float(np.clip(ratio - 0.5, 0.02, 1)))


def measure_tissue(
    image: np.ndarray, picture: np.ndarray, unknown: np.ndarray, lesion: Lesion | None, levels: int
) -> tuple[np.ndarray, float, float, float]:
    """A plan's texture, brightness, spread and skew, for an image whose plan has this `picture`."""
    tissue = image - picture
    centred = tissue.ravel() - tissue.mean()
    spread = float(np.sqrt(centred @ centred / centred.size)) + 1e-3
    skew = float((centred * centred) @ centred / centred.size) / spread**3
    tissue[unknown] = np.nan
    return (
        measure_texture(tissue, lesion, levels),
        float(image.mean()),
        float(np.log(spread)),
        float(np.arcsinh(skew)),
    )


def measure_texture(tissue: np.ndarray, lesion: Lesion | None, levels: int) -> np.ndarray:
    texture = np.zeros((levels, texture_kernels.MEASURES))
    place = np.zeros(3) if lesion is None else np.array([*lesion.centre, lesion.diameter / 2])
    for level, measures in enumerate(texture):
        x, y, radius = (place / 2**level).tolist()
        if texture_kernels.measure_texture(tissue, x, y, radius, measures) < _MIN_MEASURED_PIXELS and level:
            measures[:] = texture[level - 1]
        tissue = analyse(tissue[None]).coarse[0]
    return texture
