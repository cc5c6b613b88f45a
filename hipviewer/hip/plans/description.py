"""From a plan to its traits and marks."""

from collections.abc import Sequence

import numpy as np

from hipviewer.hip.plans.backdrop import Backdrop
from hipviewer.hip.plans.plan import RAYS, Lesion, Plan
from hipviewer.hip.plans.traits import (
    KINDS,
    OUTLINE_BANDS,
    SPECKS,
    SPICULES,
    VESSELS,
    Mark,
    Trait,
    strand_unit,
    stretched,
    trait_count,
)
from hipviewer.kernels.plans import strands as fields
from hipviewer.kernels.plans.texture import AXIAL, ENERGY, OBLIQUE

_MAX_SPICULE_SLANT = np.radians(25)
_STRAND_SHARE = 0.35


def orientation_gains(plans: Sequence[Plan]) -> np.ndarray:
    """(levels,): how much of the tissue's orientation shows at each level. The rest is mostly the scanner's."""
    textures = np.array([plan.texture for plan in plans])
    by_level = textures[..., AXIAL] + 1j * textures[..., OBLIQUE]
    overall = np.array([_orientation(plan) for plan in plans])
    overall -= overall.mean()
    return (overall.conj() @ by_level).real / ((np.abs(overall) ** 2).sum() + 1e-9)


def describe(
    plan: Plan, gains: np.ndarray, *, with_spicules: bool = True
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The traits, NaN where a plan lacks the part, and the marks of each kind of strand."""
    traits, texture = np.full(trait_count(len(plan.texture)), np.nan), plan.texture.copy()
    traits[: Trait.DIRECTION] = plan.brightness, plan.spread, plan.skew
    traits[Trait.TONE_BEND], traits[Trait.TONE_REACH] = plan.tone.bend, plan.tone.reach
    traits[Trait.DISC_HEIGHT] = plan.disc.height
    if plan.disc.height:
        traits[Trait.DISC_RADIUS : Trait.DISC_Y + 1] = plan.disc.radius, plan.disc.x, plan.disc.y
    orientation = _orientation(plan)
    direction = float(np.angle(orientation)) / 2
    traits[Trait.DIRECTION], traits[Trait.COHERENCE] = direction, abs(orientation)
    texture[:, [AXIAL, OBLIQUE]] -= np.outer(gains, [orientation.real, orientation.imag])
    texture[1:, ENERGY] = np.diff(texture[:, ENERGY])
    traits[len(Trait) :] = texture.ravel()
    if plan.lesion is not None:
        _describe_lesion(plan.lesion, direction, traits)
        edge = traits[Trait.CONTRAST] * traits[Trait.MARGIN_SHARE]
        traits[Trait.CONSPICUITY] = np.log(edge + 0.02) - strand_unit(plan.texture[1:])

    _describe_backdrop(plan.backdrop, traits)

    marks, kinds = _marks(plan.strands, plan.lesion if with_spicules else None)
    marks[:, Mark.SCATTER] = _between(plan.strands[:, fields.ANGLE], direction)
    for kind in KINDS:
        own = kinds == kind
        traits[Trait.VESSEL_COUNT + kind] = own.sum()
        if own.any():
            height, width = means = marks[own, :2].mean(axis=0)
            marks[own, :2] -= means
            traits[Trait.VESSEL_HEIGHT + kind] = height - strand_unit(plan.texture)
            traits[Trait.VESSEL_WIDTH + kind] = width
            if kind != SPECKS:
                scatter = traits[Trait.VESSEL_SCATTER + kind] = marks[own, Mark.SCATTER].mean()
                marks[own, Mark.SCATTER] = stretched(marks[own, Mark.SCATTER], np.pi / 2 - scatter)
    if (long := kinds != SPECKS).sum() > 2:
        variation = traits[Trait.HEIGHT_VARIATION] = marks[long, Mark.HEIGHT].std() + 1e-3
        marks[long, Mark.HEIGHT] /= variation
    return traits, [marks[kinds == kind] for kind in KINDS]


def _orientation(plan: Plan) -> complex:
    """Of the strands and of the coarsest levels of tissue that were measured, at twice its angle."""
    strands = plan.strands
    weights = strands[:, fields.HEIGHT] * strands[:, fields.LENGTH : fields.TURN].sum(axis=1)
    of_strands = weights @ np.exp(2j * strands[:, fields.ANGLE]) / (weights.sum() + 1e-9)
    return complex(*plan.texture[-2:, [AXIAL, OBLIQUE]].sum(axis=0) / 2) + _STRAND_SHARE * of_strands


def _between(angles: np.ndarray | float, direction: float) -> np.ndarray:
    """The angles between lines, from 0 to a right angle."""
    return np.abs((np.asarray(angles) - direction + np.pi / 2) % np.pi - np.pi / 2)


def _describe_backdrop(backdrop: Backdrop, traits: np.ndarray) -> None:
    """A ramp's course is the angle of the line that it runs along. The rim rises on the slope's side, or not."""
    side = abs(np.cos(backdrop.rim.angle - backdrop.slope.angle))
    for ramp, first in ((backdrop.slope, Trait.SLOPE_COURSE), (backdrop.rim, Trait.RIM_COURSE)):
        traits[first : first + 4] = ramp.angle % np.pi - np.pi / 2, ramp.offset, ramp.width, ramp.height
        side *= 1 if ramp.angle % (2 * np.pi) < np.pi else -1
    traits[Trait.RIM_BEND], traits[Trait.RIM_SIDE] = backdrop.rim.bend, side
    traits[Trait.MOUND_WIDTH], traits[Trait.MOUND_HEIGHT] = backdrop.mound_width, backdrop.mound_height


def _describe_lesion(lesion: Lesion, direction: float, traits: np.ndarray) -> None:
    edge, shoulder, dome, skirt = np.abs(lesion.contrasts) + 1e-6
    harmonics = np.fft.rfft(np.log(lesion.radii)) / RAYS
    traits[Trait.DIAMETER], traits[Trait.CONTRAST] = lesion.diameter, edge + shoulder + dome + skirt
    traits[Trait.MARGIN_SHARE] = (edge + shoulder) / traits[Trait.CONTRAST]
    traits[Trait.EDGE_SHARE], traits[Trait.DOME_SHARE] = edge / (edge + shoulder), dome / (dome + skirt)
    traits[Trait.EDGE_WIDTH], traits[Trait.EDGE_VARIATION] = lesion.edge_width, lesion.edges.std() / edge
    traits[Trait.ELONGATION : Trait.OFFSET] = np.sqrt(OUTLINE_BANDS @ np.abs(harmonics) ** 2)
    traits[Trait.OFFSET], traits[Trait.SPILL] = np.hypot(*lesion.centre), lesion.spill
    traits[Trait.TILT] = abs(np.angle(harmonics[2] * np.exp(2j * direction)))


def _marks(strands: np.ndarray, lesion: Lesion | None) -> tuple[np.ndarray, np.ndarray]:
    """Each strand's marks and kind. A spicule runs outwards from near the margin, and is told in that direction."""
    marks = np.zeros((len(strands), len(Mark)))
    marks[:, :2] = np.log(strands[:, fields.HEIGHT : fields.LENGTH])
    marks[:, Mark.LENGTH : Mark.GAP] = strands[:, fields.LENGTH : fields.STEP]
    marks[:, Mark.STEP] = np.abs(strands[:, fields.STEP]) / strands[:, fields.HEIGHT]
    kinds = np.where(strands[:, fields.LENGTH : fields.TURN].any(axis=1), VESSELS, SPECKS)
    if lesion is None:
        return marks, kinds
    places = (strands[:, :2] - lesion.centre) @ [1, 1j]
    slants = np.angle(np.exp(1j * strands[:, fields.ANGLE]) * places.conj())
    inwards = np.abs(slants) > np.pi / 2
    slants[inwards] -= np.copysign(np.pi, slants[inwards])
    swapped = [Mark.BACK_LENGTH, Mark.LENGTH, Mark.BACK_TURN, Mark.TURN]
    marks[inwards, Mark.LENGTH : Mark.GAP] = marks[inwards][:, swapped]
    gaps = np.abs(places) - lesion.radius_at(np.angle(places))
    touches = (gaps - marks[:, Mark.BACK_LENGTH] < 0.2 * lesion.diameter) & (gaps + marks[:, Mark.LENGTH] > 4)
    kinds[(kinds == VESSELS) & touches & (np.abs(slants) < _MAX_SPICULE_SLANT)] = SPICULES
    marks[:, Mark.GAP], marks[:, Mark.SLANT] = gaps, slants
    return marks, kinds
