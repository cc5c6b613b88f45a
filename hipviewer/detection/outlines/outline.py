"""A mass's outline, as a closed polygon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hipviewer.datasets.dataset import Box
from hipviewer.io.polygons import fill_polygons
from hipviewer.schema import stored_as

_POINTS = 96


@stored_as("Outline", "points")
@dataclass(frozen=True, eq=False)
class Outline:
    """A closed polygon about a mass.

    Parameters
    ----------
    points
        (n, 2): x and y in pixel edges from the image's top left corner, in order along the margin.

    Examples
    --------
    >>> hipviewer.Outline(np.array([[0, 0], [4, 0], [4, 3], [0, 3]])).area
    12.0
    """

    points: np.ndarray

    @classmethod
    def of(cls, flat: Sequence[float]) -> "Outline":
        """From x1, y1, x2, y2, ..., as a data set's row and COCO hold it."""
        return cls(np.reshape(np.array(flat, float), (-1, 2)))

    @classmethod
    def of_mask(cls, mask: np.ndarray) -> "Outline":
        """About the largest part of a mask, which must mark something."""
        from contourpy import contour_generator

        (top, bottom), (left, right) = (np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0))
        part = np.pad(mask[top : bottom + 1, left : right + 1], 1).astype(float)
        lines = contour_generator(z=part, line_type="Separate").lines(0.5)
        parts = (cls(np.asarray(line)[:-1] + np.array([left, top]) - 0.5) for line in lines)
        largest = max(parts, key=lambda outline: outline.area)
        return largest.evenly_spaced(min(len(largest.points), 4 * _POINTS))

    def flat(self) -> tuple[float, ...]:
        return tuple(self.points.round(1).ravel().tolist())

    @property
    def box(self) -> Box:
        return Box(*self.points.min(axis=0).round(2).tolist(), *self.points.max(axis=0).round(2).tolist())

    @property
    def area(self) -> float:
        """In pixels."""
        return abs(float(self._cross_products().sum())) / 2

    @property
    def centre(self) -> tuple[float, float]:
        """The centroid, as (x, y)."""
        cross = self._cross_products()
        if not cross.sum():
            return self.box.centre
        x, y = cross @ (self.points + np.roll(self.points, -1, axis=0)) / (3 * cross.sum())
        return float(x), float(y)

    def box_holding(self, place: Sequence[float]) -> Box:
        """Its box, enlarged if need be to hold the place (x, y)."""
        return Outline(np.vstack([self.points, np.add(place, [[-0.5], [0.5]])]).clip(0)).box

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """(rows, columns), true at each pixel whose centre is inside."""
        return fill_polygons([self.points - 0.5], (shape[1], shape[0])).T

    def evenly_spaced(self, count: int) -> "Outline":
        """The same outline, with `count` points at equal steps along it."""
        closed = np.vstack([self.points, self.points[:1]])
        along = np.r_[0, np.cumsum(np.hypot(*np.diff(closed, axis=0).T))]
        steps = np.linspace(0, along[-1], count, endpoint=False)
        return Outline(np.column_stack([np.interp(steps, along, values) for values in closed.T]))

    def pulled(self, start: Sequence[float], end: Sequence[float]) -> "Outline":
        """With the margin nearest to `start` dragged to `end`. A longer drag takes more of the margin along."""
        points, shift = self.evenly_spaced(_POINTS).points, np.subtract(end, start)
        steps = (np.arange(_POINTS) - np.hypot(*(points - start).T).argmin()) % _POINTS
        along = np.minimum(steps, _POINTS - steps) / _POINTS
        perimeter = _POINTS * np.hypot(*(points[1] - points[0]))
        reach = np.clip(0.04 + 0.5 * np.hypot(*shift) / max(perimeter, 1), 0, 0.14)
        return Outline(points + np.exp(-((along / reach) ** 2))[:, None] * shift)

    def _cross_products(self) -> np.ndarray:
        (x, y), (next_x, next_y) = self.points.T, np.roll(self.points, -1, axis=0).T
        return x * next_y - next_x * y
