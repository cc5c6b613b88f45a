"""The numbers that stand for a plan: a row of traits, and a table of marks for each kind of strand.

They leave out where things are: the bends of an outline and the places of strands are drawn at random.
"""

import math
from enum import IntEnum, auto

import numpy as np

from hipviewer.hip.plans.plan import RAYS
from hipviewer.kernels.plans.texture import ENERGY, MEASURES

VESSELS, SPICULES, SPECKS = KINDS = range(3)
"""Of strands. "Vessels" are all that are neither of the others: ligaments and ducts too."""


class Trait(IntEnum):
    """The first columns of a row. The texture's measures follow, level by level.

    `CONSPICUITY`, the margin's height over the tissue's clutter, follows from others. It is there to be given.
    """

    BRIGHTNESS = 0
    SPREAD, SKEW, DIRECTION, COHERENCE = auto(), auto(), auto(), auto()
    SLOPE_COURSE, SLOPE_OFFSET, SLOPE_WIDTH, SLOPE_HEIGHT = auto(), auto(), auto(), auto()
    RIM_COURSE, RIM_OFFSET, RIM_WIDTH, RIM_HEIGHT = auto(), auto(), auto(), auto()
    RIM_BEND, RIM_SIDE = auto(), auto()
    MOUND_WIDTH, MOUND_HEIGHT = auto(), auto()
    VESSEL_COUNT, SPICULE_COUNT, SPECK_COUNT = auto(), auto(), auto()
    VESSEL_HEIGHT, SPICULE_HEIGHT, SPECK_HEIGHT = auto(), auto(), auto()
    VESSEL_WIDTH, SPICULE_WIDTH, SPECK_WIDTH = auto(), auto(), auto()
    VESSEL_SCATTER, SPICULE_SCATTER, HEIGHT_VARIATION = auto(), auto(), auto()
    DIAMETER, CONTRAST = auto(), auto()
    MARGIN_SHARE, EDGE_SHARE, DOME_SHARE = auto(), auto(), auto()
    EDGE_WIDTH, EDGE_VARIATION, CONSPICUITY = auto(), auto(), auto()
    ELONGATION, LOBULATION, ROUGHNESS, OFFSET, TILT = auto(), auto(), auto(), auto(), auto()
    SPILL, TONE_BEND, TONE_REACH = auto(), auto(), auto()
    DISC_HEIGHT, DISC_RADIUS, DISC_X, DISC_Y = auto(), auto(), auto(), auto()


class Mark(IntEnum):
    """The columns of a table of strands. Heights and widths are logs, less their mean in the image.

    `SCATTER` is the angle from the tissue's direction, as if their mean were 45°. A spicule starts `GAP` outside
    the margin, and runs at `SLANT` to the way out. `STEP` is relative to the height.
    """

    HEIGHT = 0
    WIDTH, LENGTH, BACK_LENGTH, TURN, BACK_TURN = auto(), auto(), auto(), auto(), auto()
    GAP, SLANT, SCATTER, STEP = auto(), auto(), auto(), auto()


HARMONICS = np.arange(RAYS // 2 + 1)
OUTLINE_BANDS = np.array([HARMONICS == 2, (HARMONICS > 2) & (HARMONICS <= 5), HARMONICS > 5])


def trait_count(levels: int) -> int:
    return len(Trait) + levels * MEASURES


def stretched(angles: np.ndarray, middle: float) -> np.ndarray:
    """Angles from 0 to 90°, moved smoothly so that 45° becomes `middle`. Its complement undoes that."""
    factor = math.tan(min(max(middle, 0.03), math.pi / 2 - 0.03))
    return np.arctan2(factor * np.sin(angles), np.cos(angles))


def strand_unit(texture: np.ndarray) -> float:
    """Strands' heights are told relative to the texture that they stand out from."""
    return float(sum(texture[1:3, ENERGY])) / len(texture[1:3]) if len(texture) > 1 else 0.0
