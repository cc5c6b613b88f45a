"""The largest shapes of an image: a broad slope, the rim of something large, such as the muscle, and a mound.

Lengths are in half sides of the image, from its centre.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy import special

from hipviewer.hip.pyramid import analyse
from hipviewer.kernels.plans.lesion import draw_ramp

_ANGLES = np.pi * np.arange(24) / 24
_OFFSETS = np.linspace(-1.05, 1.05, 15)
_RAMP_WIDTHS = np.array([0.045, 0.085, 0.16, 0.3])
_MOUND_WIDTHS = np.geomspace(0.12, 0.7, 7)
_SEARCHED_SIDE, _REFINED_SIDE = 16, 32
_RIDGE = 0.03
"""As a share of a usual shape's energy. It keeps one that barely enters the image from being given any height."""
_LIMITS = np.array([(-np.inf, np.inf), (-1.2, 1.2), (np.log(0.02), np.log(0.2)), (-1.0, 1.0)]).T
"""Of a rim's angle, offset, log width and bend."""
_REFINEMENTS, _DAMPING, _CHANCE_RIM = 8, 8.0, 4.0
_FIRST_WIDTH = 0.14
"""A narrow straight start would not feel the far parts of a curved rim."""


@dataclass(frozen=True)
class Ramp:
    """A logistic step that rises by `height` in the direction `angle`, half way at `offset`, along a parabola."""

    angle: float = 0.0
    offset: float = 0.0
    width: float = 1.0
    height: float = 0.0
    bend: float = 0.0

    def rising(self) -> "Ramp":
        """The same but for a constant, with a height that is not negative."""
        if self.height >= 0:
            return self
        return Ramp(self.angle - np.pi, -self.offset, self.width, -self.height, -self.bend)

    def draw(self, layer: np.ndarray) -> None:
        """It adds nothing to the image's centre, so that brightness stays with the tissue."""
        if self.height:
            draw_ramp(self.angle, self.offset, self.width, self.height, self.bend, layer)


@dataclass(frozen=True)
class Backdrop:
    """The mound is a Gaussian."""

    slope: Ramp = field(default_factory=Ramp)
    rim: Ramp = field(default_factory=Ramp)
    mound_width: float = 1.0
    mound_height: float = 0.0

    def draw(self, layer: np.ndarray) -> None:
        self.slope.draw(layer)
        self.rim.draw(layer)
        if self.mound_height:
            rows, columns = (np.exp(-0.5 * (_places(side) / self.mound_width) ** 2) for side in layer.shape)
            layer += np.outer((self.mound_height * rows).astype(np.float32), columns.astype(np.float32))


def find_backdrop(image: np.ndarray, *, with_rim: bool, with_mound: bool, mound_sign: int = 0) -> Backdrop:
    """The rim that explains most of the gradient; then the slope and the mound that explain most of the rest."""
    image, rim = _reduced(image, _REFINED_SIDE), Ramp()
    if with_rim:
        rim = _find_rim(image)
        replace(rim, height=-rim.height).draw(image)
    small = _reduced(image, _SEARCHED_SIDE)
    values, (ramps, _, mounds) = _centred(small), _dictionaries(small.shape)
    mound, mound_height = mounds.best(values, mound_sign) if with_mound else (0, 0.0)
    for _ in range(2 if with_mound else 1):
        ramp, ramp_height = ramps.best(values - mound_height * mounds.rows[mound])
        if with_mound:
            mound, mound_height = mounds.best(values - ramp_height * ramps.rows[ramp], mound_sign)
    return Backdrop(_listed_ramp(ramp, ramp_height).rising(), rim, float(_MOUND_WIDTHS[mound]), mound_height)


def _find_rim(image: np.ndarray) -> Ramp:
    """From the best straight one, by damped Gauss-Newton steps. What chance would give is taken off its height."""
    small = _reduced(image, _SEARCHED_SIDE)
    start = _listed_ramp(*_dictionaries(small.shape)[1].best(_gradients(small)))
    y, x = np.meshgrid(*map(_places, image.shape), indexing="ij")
    target = _gradients(image)
    noise = float(target @ target) / len(target) + 1e-12
    course = np.clip([start.angle, start.offset, np.log(max(start.width, _FIRST_WIDTH)), 0.0], *_LIMITS)
    for step in range(_REFINEMENTS + 1):
        angle, offset, log_width, bend = course.tolist()
        width = np.exp(log_width)
        across, along = np.cos(angle) * x + np.sin(angle) * y, np.cos(angle) * y - np.sin(angle) * x
        argument = (across - offset + bend * along * along) / width
        value = special.expit(argument)
        shape = _gradients(value)
        energy = float(shape @ shape) + _RIDGE
        height = float(shape @ target) / energy
        if step < _REFINEMENTS:
            changes = [along * (1 - 2 * bend * across), -np.ones_like(x), -argument * width, along * along]
            slopes = _gradients(np.array(changes) * (height * value * (1 - value) / width))
            if step < _REFINEMENTS // 2:
                slopes[2] = 0  # it narrows only once it has found its course
            slopes -= np.outer(slopes @ shape / energy, shape)
            curvature = slopes @ slopes.T
            curvature += np.diag(0.02 * curvature.diagonal() + _DAMPING * noise)
            course = np.clip(
                course + np.linalg.solve(curvature, slopes @ (target - height * shape)), *_LIMITS
            )
    by_chance = _CHANCE_RIM**2 * noise / (height * height * energy + 1e-30)
    return Ramp(angle, offset, float(width), height * max(1 - by_chance, 0), bend).rising()


class _Dictionary:
    """Shapes, as `rows` of whatever `view` makes of a thumbnail."""

    def __init__(self, images: np.ndarray, view: Callable[[np.ndarray], np.ndarray]) -> None:
        self.rows = view(images).astype(np.float32)
        squares = (self.rows**2).sum(axis=1)
        self._squares = squares + np.float32(_RIDGE * np.median(squares) + 1e-9)

    def best(self, values: np.ndarray, sign: int = 0) -> tuple[int, float]:
        """The shape that fits best by least squares, and its height, which is never against `sign`."""
        products = self.rows @ values
        products[sign * products < 0] = 0
        index = int((products * products / self._squares).argmax())
        return index, float(products[index] / self._squares[index])


@cache
def _dictionaries(shape: tuple[int, ...]) -> tuple[_Dictionary, _Dictionary, _Dictionary]:
    """Straight ramps, their gradients, and mounds."""
    y, x = np.meshgrid(*map(_places, shape), indexing="ij")
    across = np.multiply.outer(np.cos(_ANGLES), x) + np.multiply.outer(np.sin(_ANGLES), y)
    arguments = (across[:, None, None] - _OFFSETS[:, None, None, None]) / _RAMP_WIDTHS[:, None, None]
    ramps = special.expit(arguments).reshape(-1, *shape)
    mounds = np.exp(-0.5 * (x * x + y * y) / _MOUND_WIDTHS[:, None, None] ** 2)
    return _Dictionary(ramps, _centred), _Dictionary(ramps, _gradients), _Dictionary(mounds, _centred)


def _listed_ramp(index: int, height: float) -> Ramp:
    angle, offset, width = np.unravel_index(index, (len(_ANGLES), len(_OFFSETS), len(_RAMP_WIDTHS)))
    return Ramp(float(_ANGLES[angle]), float(_OFFSETS[offset]), float(_RAMP_WIDTHS[width]), height)


def _centred(images: np.ndarray) -> np.ndarray:
    flat = images.reshape(*images.shape[:-2], -1)
    return flat - flat.mean(axis=-1, keepdims=True)


def _gradients(images: np.ndarray) -> np.ndarray:
    steps = images[..., 1:, :] - images[..., :-1, :], images[..., 1:] - images[..., :-1]
    return np.concatenate([own.reshape(*images.shape[:-2], -1) for own in steps], axis=-1)


def _reduced(image: np.ndarray, side: int) -> np.ndarray:
    """Always a copy."""
    while max(image.shape) > side:
        image = analyse(image[None]).coarse[0]
    return image.astype(np.float32)


def _places(side: int) -> np.ndarray:
    return (2 * np.arange(side) + 1) / side - 1
