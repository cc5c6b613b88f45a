"""A plan, and its picture. Places are (x, y) in pixels from the image's centre; heights are standardised greys."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from hipviewer.hip.observations import Shape
from hipviewer.hip.plans.backdrop import Backdrop
from hipviewer.hip.plans.disc import Disc
from hipviewer.hip.plans.tone import Tone
from hipviewer.kernels.plans import lesion as lesion_kernels
from hipviewer.kernels.plans import strands as strand_kernels

RAYS = 64
ANGLES = 2 * np.pi * np.arange(RAYS) / RAYS
_CLOSED_ANGLES = np.append(ANGLES, 2 * np.pi)
_AREA_SHARES = (np.arange(16) + 0.5) / 16
_INSIDE_LESS_OUTSIDE = np.repeat([1 / 16, -1 / 16], 16)
SURROUND = (5, 25)
"""A contrast is the mean inside an outline, less that between so many pixels outside it."""


def shoulder_width(diameter: float) -> float:
    return 2 + diameter / 7


def profiles(distances: np.ndarray, diameter: float, edge_width: float) -> np.ndarray:
    """(4, distances): an edge, a shoulder, a dome and a skirt of height 1, at `distances` from the centre."""
    outside, relative = distances - diameter / 2, 2 * distances / diameter
    steps = special.expit(-lesion_kernels.STEEPNESS * outside / [[edge_width], [shoulder_width(diameter)]])
    return np.vstack(
        [steps, np.maximum(1 - relative**2, 0), np.exp(-lesion_kernels.SKIRT_FALLOFF * relative**2)]
    )


def profile_contrasts(diameter: float, edge_width: float) -> np.ndarray:
    """The contrast of each of the `profiles`."""
    inside = diameter / 2 * np.sqrt(_AREA_SHARES)
    near, far = ((diameter / 2 + gap) ** 2 for gap in SURROUND)
    values = profiles(
        np.concatenate([inside, np.sqrt(near + (far - near) * _AREA_SHARES)]), diameter, edge_width
    )
    return values @ _INSIDE_LESS_OUTSIDE


def low_pass(harmonic: float) -> np.ndarray:
    """The matrix that smooths a value for each ray, so that this harmonic keeps 60% of its size."""
    gains = np.exp(-0.5 * (np.arange(RAYS // 2 + 1) / harmonic) ** 2)
    return np.fft.irfft(np.fft.rfft(np.eye(RAYS)) * gains, RAYS)


_OVERALL_SHAPE = low_pass(2.5)


@dataclass(frozen=True, eq=False)
class Lesion:
    """An outline with a sharp step along it and a gentler shoulder, a dome inside it, and a soft skirt under all.

    Attributes
    ----------
    radii, edges
        (RAYS,): the distance to the outline at each of `ANGLES`, and the height of the step there.
    edge_width
        The pixels in which the step rises from 15% to 85%.
    heights
        Of the shoulder, the dome and the skirt.
    spill
        How far a faint stretch of the margin is due to bright tissue outside it, and not to a darker inside.
    """

    centre: np.ndarray
    radii: np.ndarray
    edges: np.ndarray
    edge_width: float
    heights: np.ndarray
    spill: float = 0.0

    @cached_property
    def diameter(self) -> float:
        """Of the circle of the same area."""
        return 2 * math.sqrt(self.radii @ self.radii / RAYS)

    @property
    def contrasts(self) -> np.ndarray:
        """What the edge, the shoulder, the dome and the skirt each give to its contrast."""
        return profile_contrasts(self.diameter, self.edge_width) * [self.edges.mean(), *self.heights]

    def times(self, gain: float) -> "Lesion":
        return replace(self, edges=self.edges * gain, heights=self.heights * gain)

    def outline(self, shape: tuple[int, ...]) -> np.ndarray:
        """(RAYS, 2): x and y in pixel edges from the top left corner of an image of `shape`."""
        ways = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
        return self.centre + centre_of(shape) + 0.5 + ways * self.radii[:, None]

    def radius_at(self, angles: np.ndarray) -> np.ndarray:
        return np.interp(angles % (2 * np.pi), _CLOSED_ANGLES, np.append(self.radii, self.radii[0]))

    def draw(self, layer: np.ndarray) -> None:
        rays = np.stack([self.radii, _OVERALL_SHAPE @ self.radii, self.edges, slants(self.radii)])
        closed = np.concatenate([rays, rays[:, :1]], axis=1).astype(np.float32)
        x, y = (self.centre + centre_of(layer.shape)).tolist()
        widths = self.edge_width, shoulder_width(self.diameter)
        lesion_kernels.draw_lesion(x, y, closed, widths, self.heights, self.spill, layer)


@dataclass(frozen=True, eq=False)
class Plan:
    """What is settled about an image before its tissue is drawn.

    Attributes
    ----------
    strands
        (n, FIELDS), as `kernels.plans.strands` describes them: vessels, ligaments, spicules and specks.
    texture
        (levels, MEASURES), as `kernels.plans.texture` lists them: of the tissue, at the finest levels.
    brightness
        The whole image's mean, before its `tone` curve, whose pivot it is.
    spread, skew
        The log standard deviation and the skewness of the tissue's brightness, from place to place.
    """

    backdrop: Backdrop
    lesion: Lesion | None
    strands: np.ndarray
    texture: np.ndarray
    brightness: float
    spread: float
    skew: float
    tone: Tone = field(default_factory=Tone)
    disc: Disc = field(default_factory=Disc)

    @cached_property
    def overall_facts(self) -> np.ndarray:
        """Those that follow the measures in `kernels.plans.texture`, at the finest level."""
        place = (0, 0, 0) if self.lesion is None else (*self.lesion.centre, self.lesion.diameter / 2)
        return np.array([self.spread + 1, self.skew, *place, 1])

    def layers(self, shape: Shape) -> np.ndarray:
        """(2, H, W): the lesion on its backdrop, and the strands. An image is their sum and its tissue, toned."""
        layers = np.zeros((2, *shape), np.float32)
        self.backdrop.draw(layers[0])
        if self.lesion is not None:
            self.lesion.draw(layers[0])
        draw_strands(self.strands, layers[1])
        self.disc.draw(layers[1])
        return layers


def draw_strands(strands: np.ndarray, layer: np.ndarray) -> None:
    x, y = centre_of(layer.shape).tolist()
    strand_kernels.draw_strands(np.ascontiguousarray(strands, float), x, y, layer)


def centre_of(shape: tuple[int, ...]) -> np.ndarray:
    """(x, y) of the middle of an image, counted in pixel centres."""
    return np.array([shape[1] - 1, shape[0] - 1]) / 2


def slants(radii: np.ndarray) -> np.ndarray:
    """The cosine between each ray and the outline's normal."""
    closed = np.concatenate([radii[-1:], radii, radii[:1]])
    return radii / np.hypot(radii, (closed[2:] - closed[:-2]) / (2 * ANGLES[1]))
