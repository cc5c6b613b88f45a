"""Filling a hole from its rim, as the best linear guess for a field whose power falls as the cube of frequency."""

import numpy as np
from scipy import linalg, ndimage, signal

_RIM = 2
"""Pixels further from the hole than this are screened by the nearer ones."""
_MAX_POINTS = 700
_NUGGET = 0.15
"""The noise of a pixel, as the distance over which the field changes as much."""


class Kriging:
    """For one `hole` (H, W), which must leave some pixels known."""

    def __init__(self, hole: np.ndarray) -> None:
        self._hole = hole
        points = np.argwhere(ndimage.maximum_filter(hole, 2 * _RIM + 1) & ~hole)
        if len(points) > _MAX_POINTS:
            points = np.argwhere(ndimage.maximum_filter(hole, 3) & ~hole)
            points = points[np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]]
        self._rows, self._columns = rows, columns = points.T
        system = np.ones((len(points) + 1,) * 2)
        system[:-1, :-1] = -np.sqrt((rows[:, None] - rows) ** 2.0 + (columns[:, None] - columns) ** 2.0)
        system[np.diag_indices(len(points))], system[-1, -1] = _NUGGET, 0
        self._factors = linalg.lu_factor(system, overwrite_a=True, check_finite=False)

    def fill(self, values: np.ndarray) -> np.ndarray:
        """A copy of `values` (H, W), with the hole guessed from its rim."""
        weights = linalg.lu_solve(
            self._factors, np.append(values[self._rows, self._columns], 0), check_finite=False
        )
        spikes = np.zeros(values.shape)
        spikes[self._rows, self._columns] = weights[:-1]
        y, x = (np.arange(1.0 - side, side) for side in values.shape)
        guesses = weights[-1] - signal.fftconvolve(np.sqrt(y[:, None] ** 2 + x**2), spikes, "valid")
        return np.where(self._hole, guesses, values).astype(np.float32)
