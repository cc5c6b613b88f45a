"""A lesion as a radius for each of a number of equal angles. Places are (x, y), at pixel centres."""

import numpy as np

from hipviewer.kernels.elementary import exp32
from hipviewer.kernels.jit import kernel

_F = np.float32
_MAX_JUMP = 5
STEEPNESS = 3.5
"""Of a logistic step that rises from 15% to 85% in a length of 1."""
SKIRT_FALLOFF, SKIRT_REACH = 0.7, 2.6
"""In radii. The skirt, a Gaussian bump, is nothing beyond."""


@kernel
def sample_rays(image: np.ndarray, x: float, y: float, radii: np.ndarray, values: np.ndarray) -> None:
    """values (angles, steps): the image at `radii` of the same shape. Beyond it, the nearest pixel's."""
    height, width = image.shape
    for ray in range(radii.shape[0]):
        angle = 2 * np.pi * ray / radii.shape[0]
        across, down = np.cos(angle), np.sin(angle)
        for step in range(radii.shape[1]):
            u = min(max(x + radii[ray, step] * across, 0.0), width - 1.001)
            v = min(max(y + radii[ray, step] * down, 0.0), height - 1.001)
            column, row = int(u), int(v)
            u, v = u - column, v - row
            upper = image[row, column] * (1 - u) + image[row, column + 1] * u
            lower = image[row + 1, column] * (1 - u) + image[row + 1, column + 1] * u
            values[ray, step] = upper * (1 - v) + lower * v


@kernel
def closed_path(evidence: np.ndarray, stiffness: np.float32, path: np.ndarray) -> None:
    """path (angles,): the steps with the most evidence (angles, steps), less `stiffness` times squared jumps.

    It goes round twice and keeps the middle turn, whose ends then meet.
    """
    angles, steps = evidence.shape
    totals = np.full((2 * angles + 1, steps + 2 * _MAX_JUMP), _F(-1e30), _F)
    for step in range(steps):
        totals[0, _MAX_JUMP + step] = 0
    for turn in range(2 * angles):
        after = totals[turn + 1, _MAX_JUMP:]
        for jump in range(-_MAX_JUMP, _MAX_JUMP + 1):
            before, cost = totals[turn, _MAX_JUMP + jump :], stiffness * _F(jump * jump)
            for step in range(steps):
                after[step] = max(after[step], before[step] - cost)
        for step in range(steps):
            after[step] += evidence[turn % angles, step]
    at = 0
    for step in range(totals.shape[1]):
        at = step if totals[2 * angles, step] > totals[2 * angles, at] else at
    for turn in range(2 * angles - 1, angles // 2 - 1, -1):
        path[turn % angles] = at - _MAX_JUMP
        best, origin = _F(-np.inf), at
        for jump in range(-_MAX_JUMP, _MAX_JUMP + 1):
            total = totals[turn, at + jump] - stiffness * _F(jump * jump)
            if total > best:
                best, origin = total, at + jump
        at = origin


@kernel
def draw_lesion(
    x: float,
    y: float,
    rays: np.ndarray,
    widths: tuple[float, float],
    heights: np.ndarray,
    spill: float,
    layer: np.ndarray,
) -> None:
    """Add a lesion to `layer`. rays (4, angles + 1), closed: radius, smoothed radius, edge height and slant.

    The slant is the cosine between a ray and the outline's normal. `widths` are of the edge and the shoulder, and
    `heights` of the shoulder, the dome and the skirt. For `spill`, see `Lesion`.
    """
    height, width = layer.shape
    angles, mean_edge, reach = rays.shape[1] - 1, _F(0.0), 0.0
    for ray in range(angles):
        mean_edge += rays[2, ray] / _F(angles)
        reach = max(
            reach, SKIRT_REACH * rays[1, ray], rays[0, ray] + 4 * widths[0], rays[0, ray] + 2 * widths[1]
        )
    steepness, gentleness = _F(STEEPNESS / widths[0]), _F(STEEPNESS / widths[1])
    shoulder, dome, skirt = _F(heights[0]), _F(heights[1]), _F(heights[2])
    skirt_end = exp32(_F(-SKIRT_FALLOFF * SKIRT_REACH**2))
    left, right = max(0, int(x - reach)), min(width, int(x + reach) + 2)
    count, scratch = max(right - left, 0), np.empty((6, width), _F)
    distances, positions, radius, smooth = scratch[0], scratch[1], scratch[2], scratch[3]
    edge, slant = scratch[4], scratch[5]
    # Three loops, so that the first and the last, which look nothing up, are vectorised.
    for row in range(max(0, int(y - reach)), min(height, int(y + reach) + 2)):
        down, first, pixels = _F(row - y), _F(left - x), layer[row, left:]
        for i in range(count):
            across = first + _F(i)
            distances[i], positions[i] = (
                np.sqrt(across * across + down * down),
                _turns(across, down) * _F(angles),
            )
        for i in range(count):
            ray = min(int(positions[i]), angles - 1)
            late = positions[i] - _F(ray)
            for part in range(4):
                scratch[2 + part, i] = rays[part, ray] + late * (rays[part, ray + 1] - rays[part, ray])
        for i in range(count):
            beyond, relative = (distances[i] - radius[i]) * slant[i], distances[i] / smooth[i]
            inside = _F(1.0) / (_F(1.0) + exp32(beyond * steepness))
            within = _F(1.0) / (_F(1.0) + exp32(beyond * gentleness))
            # Towards the centre the rays must agree, or they would show as spokes.
            outwards = min(distances[i] / radius[i], _F(1.0))
            blended = outwards * outwards * outwards + (_F(1.0) - outwards) * relative * relative
            body = mean_edge + (edge[i] - mean_edge) * outwards * outwards + dome * (_F(1.0) - blended)
            bump = max(exp32(_F(-SKIRT_FALLOFF) * relative * relative) - skirt_end, _F(0.0))
            near = min(outwards, radius[i] / (distances[i] + _F(1e-6)))
            fading = near * near * (near if beyond > 0 else _F(1.0)) * min(bump * _F(8.0), _F(1.0))
            spilled = _F(spill) * (edge[i] - mean_edge) * fading
            pixels[i] += inside * body + shoulder * within + skirt * bump - spilled


@kernel
def _turns(across: np.float32, down: np.float32) -> np.float32:
    """The angle as a share of a turn, from 0 to 1, to within 0.0003. libm's arctangent took most of the time."""
    small, large = min(abs(across), abs(down)), max(abs(across), abs(down))
    ratio = small / (large + _F(1e-12))
    turns = ratio * (_F(0.125) + (_F(1.0) - ratio) * (_F(0.03895) + _F(0.01055) * ratio))
    turns = _F(0.25) - turns if abs(down) > abs(across) else turns
    turns = _F(0.5) - turns if across < 0 else turns
    return _F(1.0) - turns if down < 0 else turns


@kernel
def draw_ramp(
    angle: float, offset: float, width: float, height: float, bend: float, layer: np.ndarray
) -> None:
    """Add a logistic step along a parabola to `layer`, less its value at the centre. Lengths are in half sides."""
    rows, columns = layer.shape
    cosine, sine, at_centre = _F(np.cos(angle)), _F(np.sin(angle)), _F(1 / (1 + np.exp(offset / width)))
    for row in range(rows):
        y, pixels = _F((2 * row + 1) / rows - 1), layer[row]
        for column in range(columns):
            x = _F(2 * column + 1) / _F(columns) - _F(1.0)
            along = cosine * y - sine * x
            argument = (cosine * x + sine * y - _F(offset) + _F(bend) * along * along) / _F(width)
            pixels[column] += _F(height) * (_F(1.0) / (_F(1.0) + exp32(-argument)) - at_centre)
