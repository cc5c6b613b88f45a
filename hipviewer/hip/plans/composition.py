"""From traits, marks and chance to a plan."""

import math
from dataclasses import dataclass

import numpy as np

from hipviewer.hip.observations import Shape
from hipviewer.hip.plans.backdrop import Backdrop, Ramp
from hipviewer.hip.plans.disc import Disc
from hipviewer.hip.plans.layout import Layout, lay_out
from hipviewer.hip.plans.plan import RAYS, Lesion, Plan, low_pass, profile_contrasts
from hipviewer.hip.plans.tone import Tone
from hipviewer.hip.plans.traits import (
    HARMONICS,
    KINDS,
    OUTLINE_BANDS,
    SPECKS,
    VESSELS,
    Mark,
    Trait,
    strand_unit,
    stretched,
)
from hipviewer.kernels.plans import strands as fields
from hipviewer.kernels.plans.texture import AXIAL, ENERGY, MEASURES, OBLIQUE

MAX_COUNTS = (36, 24, 8)
_OUTLINE_SPECTRUM = np.exp(-0.5 * (HARMONICS / 11) ** 2) / np.maximum(HARMONICS, 1) ** 1.3
_EDGE_NOISE = low_pass(2.8) - 1 / RAYS
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class Habits:
    """What all of a class's plans share.

    `polarity` is 1 for bright lesions, -1 for dark ones and 0 for none. A class with none may have `lookalikes` of
    either sign: patches of tissue with a lesion's shape. `gains` are `orientation_gains`.
    """

    polarity: int
    lookalikes: int
    gains: np.ndarray
    layout: Layout


@dataclass(frozen=True, eq=False)
class Chance:
    """The random numbers that place the parts of one plan. As many are drawn whatever its traits are."""

    outline: np.ndarray
    edges: np.ndarray
    signs: list[np.ndarray]
    places: list[np.ndarray]
    offset_angle: float
    tilt_side: float
    slope_side: float

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Chance":
        places, signs = [random.uniform(-1, 1, (count, 2)) for count in MAX_COUNTS], []
        # Strands that were found do not lie on one another, so these are spread evenly across the tissue.
        across = places[VESSELS][0, 1] / 2 + _GOLDEN_RATIO * np.arange(MAX_COUNTS[VESSELS])
        places[VESSELS][:, 1] = 2 * (across % 1) - 1
        for own in places:
            signs.append(np.sign(random.standard_normal((len(own), 2))))
        # Neighbours mostly lean the same way, as the tissue fans or bends.
        flow = random.standard_normal(2)
        signs[VESSELS][:, 0] = np.sign(
            places[VESSELS] @ flow / np.hypot(*flow) + 0.3 * random.standard_normal(len(across))
        )
        return cls(
            np.fft.rfft(random.standard_normal(RAYS)) * _OUTLINE_SPECTRUM,
            _EDGE_NOISE @ random.standard_normal(RAYS),
            signs,
            places,
            *random.uniform(-np.pi, np.pi, 3).tolist(),
        )


def compose(
    traits: np.ndarray, marks: list[np.ndarray], chance: Chance, shape: Shape, habits: Habits
) -> Plan:
    """A plan with these traits. `marks` has `MAX_COUNTS` rows of each kind, of which the first are used."""
    texture = traits[len(Trait) :].reshape(-1, MEASURES).copy()
    orientation = traits[Trait.COHERENCE] * np.exp(2j * traits[Trait.DIRECTION])
    texture[:, [AXIAL, OBLIQUE]] += np.outer(habits.gains, [orientation.real, orientation.imag])
    texture[:, ENERGY] = texture[:, ENERGY].cumsum()
    sign = habits.polarity or habits.lookalikes
    lesion = _compose_lesion(traits, chance, sign) if sign else None

    by_kind = [_compose_strands(kind, traits, marks[kind], chance, texture) for kind in KINDS]
    by_kind[SPECKS][:, :2] *= np.divide(shape[::-1], 2)
    strands = lay_out(
        by_kind,
        marks,
        float(traits[Trait.DIRECTION]),
        lesion if habits.polarity else None,
        shape,
        habits.layout,
    )

    brightness, spread, skew = traits[: Trait.DIRECTION].tolist()
    height, radius, x, y = traits[Trait.DISC_HEIGHT : Trait.DISC_Y + 1].tolist()
    tone, disc = tone_of(traits), Disc(x, y, radius, height)
    return Plan(
        _compose_backdrop(traits, chance), lesion, strands, texture, brightness, spread, skew, tone, disc
    )


def tone_of(traits: np.ndarray) -> Tone:
    bend, reach, brightness = traits[[Trait.TONE_BEND, Trait.TONE_REACH, Trait.BRIGHTNESS]].tolist()
    return Tone(bend, max(reach, 1e-3), brightness)


def _compose_strands(
    kind: int, traits: np.ndarray, marks: np.ndarray, chance: Chance, texture: np.ndarray
) -> np.ndarray:
    """Their places are still from -1 to 1."""
    count = min(max(float(traits[Trait.VESSEL_COUNT + kind]), 0), len(marks))
    strands = np.zeros((math.ceil(count), fields.FIELDS))
    if not count:
        return strands
    marks, strands[:, :2] = marks[: len(strands)], chance.places[kind][: len(strands)]
    height = traits[Trait.VESSEL_HEIGHT + kind] + strand_unit(texture)
    variation = 1 if kind == SPECKS else traits[Trait.HEIGHT_VARIATION]
    strands[:, fields.HEIGHT] = np.exp(variation * marks[:, Mark.HEIGHT] + height)
    # The last strand fades in as the count rises, so that no change of a trait makes a jump.
    strands[-1, fields.HEIGHT] *= count + 1 - len(strands)
    strands[:, fields.WIDTH] = np.exp(marks[:, Mark.WIDTH] + traits[Trait.VESSEL_WIDTH + kind]).clip(0.7, 3.2)
    strands[:, fields.LENGTH : fields.STEP] = marks[:, Mark.LENGTH : Mark.GAP]
    if kind != SPECKS:
        sides, ways = chance.signs[kind][: len(strands)].T
        scatter = stretched(marks[:, Mark.SCATTER], traits[Trait.VESSEL_SCATTER + kind])
        strands[:, fields.ANGLE] = traits[Trait.DIRECTION] + sides * scatter + np.pi * (ways > 0)
        strands[:, fields.STEP] = np.copysign(strands[:, fields.HEIGHT] * marks[:, Mark.STEP], strands[:, 0])
    return strands


def _compose_backdrop(traits: np.ndarray, chance: Chance) -> Backdrop:
    slope_course, *slope = traits[Trait.SLOPE_COURSE : Trait.RIM_COURSE].tolist()
    rim_course, offset, width, height, bend, side = traits[Trait.RIM_COURSE : Trait.MOUND_WIDTH].tolist()
    turn = float(np.copysign(np.pi / 2, chance.slope_side))
    # The rim fades as it changes sides, so that no change of a trait makes a jump.
    rim = Ramp(
        rim_course + (turn if side > 0 else -turn), offset, width, height * min(abs(side) / 0.1, 1), bend
    )
    return Backdrop(
        Ramp(slope_course + turn, *slope), rim, *traits[Trait.MOUND_WIDTH : Trait.VESSEL_COUNT].tolist()
    )


def _compose_lesion(traits: np.ndarray, chance: Chance, polarity: int) -> Lesion:
    sizes = np.sqrt(OUTLINE_BANDS @ np.abs(chance.outline) ** 2)
    harmonics = chance.outline * (traits[Trait.ELONGATION : Trait.OFFSET] / sizes @ OUTLINE_BANDS)
    tilt = np.copysign(traits[Trait.TILT], chance.tilt_side)
    harmonics[2] = traits[Trait.ELONGATION] * np.exp(1j * (tilt - 2 * traits[Trait.DIRECTION]))
    radii = np.exp(RAYS * np.fft.irfft(harmonics, RAYS))
    radii *= max(traits[Trait.DIAMETER], 1) / 2 / np.sqrt(radii @ radii / RAYS)

    margin, sharp, domed = traits[Trait.MARGIN_SHARE : Trait.EDGE_WIDTH]
    shares = np.array(
        [margin * sharp, margin * (1 - sharp), (1 - margin) * domed, (1 - margin) * (1 - domed)]
    )
    edge_width = max(float(traits[Trait.EDGE_WIDTH]), 1.0)
    heights = (
        polarity
        * traits[Trait.CONTRAST]
        * shares
        / profile_contrasts(max(traits[Trait.DIAMETER], 1), edge_width)
    )
    variation = chance.edges * np.sqrt(RAYS / (chance.edges @ chance.edges))
    edges = np.maximum(1 + traits[Trait.EDGE_VARIATION] * variation, 0)
    centre = traits[Trait.OFFSET] * np.array([np.cos(chance.offset_angle), np.sin(chance.offset_angle)])
    edges *= heights[0] * RAYS / edges.sum()
    return Lesion(centre, radii, edges, edge_width, heights[1:], float(traits[Trait.SPILL]))
