"""Where the strands of a drawn plan lie."""

from typing import NamedTuple

import numpy as np

from hipviewer.hip.observations import Shape
from hipviewer.hip.plans.plan import Lesion
from hipviewer.hip.plans.traits import SPICULES, Mark
from hipviewer.kernels.plans import strands as fields
from hipviewer.kernels.plans.layout import lay_spicules, lay_vessels, make_room


class Layout(NamedTuple):
    """Chosen so that drawn strands cover an image as found ones do. A model keeps its own, and so its samples.

    Vessels' middles reach `along` and `across` the tissue's direction by these shares of the image, and keep `clear`
    of this share of a lesion's width. `push` and `turn` are for `make_room`.
    """

    along: float = 0.47
    across: float = 0.53
    clear: float = 0.7
    push: float = 14.0
    turn: float = 0.2


def lay_out(
    by_kind: list[np.ndarray],
    marks: list[np.ndarray],
    direction: float,
    lesion: Lesion | None,
    shape: Shape,
    layout: Layout,
) -> np.ndarray:
    """All strands in one table. The vessels come with their middles from -1 to 1, along `direction` and across."""
    vessels, spicules, specks = by_kind
    # Few vessels show within a mass, and those that leave it count as spicules.
    centre, clearing = (
        (np.zeros(2), 0.0) if lesion is None else (lesion.centre, layout.clear * lesion.diameter / 2)
    )
    lay_vessels(vessels, direction, shape, (layout.along, layout.across), centre, clearing)
    if lesion is None:
        make_room(vessels, layout.push, layout.turn)
        return np.concatenate([vessels, specks])
    gaps, slants = marks[SPICULES][: len(spicules), Mark.GAP : Mark.SCATTER].T.copy()
    strands = np.concatenate(by_kind)
    spicules, angles = strands[len(vessels) :][: len(spicules)], spicules[:, fields.ANGLE] - slants
    lay_spicules(spicules, angles, lesion.radius_at(angles), gaps, centre)
    make_room(strands[: len(strands) - len(specks)], layout.push, layout.turn)
    # A spicule may move round the margin, but must still leave it.
    angles = np.arctan2(spicules[:, fields.Y] - centre[1], spicules[:, fields.X] - centre[0])
    lay_spicules(spicules, angles, lesion.radius_at(angles), gaps, centre)
    spicules[:, fields.ANGLE] = angles + slants
    return strands
