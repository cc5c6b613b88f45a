"""Tracing and drawing thin bright strands.

A strand is a row of numbers: two arcs that leave one point in opposite directions, each with its length and
with how far it turns, in radians; and the height and standard deviation of its Gaussian cross-section.
Its step is how much brighter the tissue is on one side than on the other, as at a ligament that bounds a lobule
of fat. A speck is a strand of no length.
"""

import numpy as np

from hipviewer.kernels.elementary import exp32
from hipviewer.kernels.jit import kernel

_F = np.float32
X, Y, ANGLE, HEIGHT, WIDTH, LENGTH, BACK_LENGTH, TURN, BACK_TURN, STEP = range(10)
FIELDS = 10
_STEP_PARTS = ((2.0, 0.5), (5.0, 1.0))
"""The width and the height of each slope of a Gaussian that a step is made of."""
_STEP = 2.0
_SPACING = 1.3
"""Of the spots that a strand is drawn with, in their widths."""
_SPOT_SHARE = _SPACING / np.sqrt(2 * np.pi)
_ANGLES, _ANGLE_STEP = 2, 0.12
_CURVATURES = (0.0, 0.005, -0.005, 0.012, -0.012, 0.024, -0.024)
_MAX_RESPONSE, _COST, _GIVE_UP = _F(3.5), _F(0.85), _F(5.0)
"""In standard deviations of the response. A step must earn its cost, and a walk ends so far below its best."""


@kernel
def ridge_planes(smooth: np.ndarray, planes: np.ndarray) -> None:
    """planes (H, W, 3): m, p and q, such that a ridge along the angle t responds with m + p cos 2t + q sin 2t."""
    for y in range(1, smooth.shape[0] - 1):
        for x in range(1, smooth.shape[1] - 1):
            xx = smooth[y, x - 1] + smooth[y, x + 1] - _F(2.0) * smooth[y, x]
            yy = smooth[y - 1, x] + smooth[y + 1, x] - _F(2.0) * smooth[y, x]
            xy = smooth[y - 1, x - 1] + smooth[y + 1, x + 1] - smooth[y - 1, x + 1] - smooth[y + 1, x - 1]
            planes[y, x, 0] = _F(-0.5) * (xx + yy)
            planes[y, x, 1] = _F(0.5) * (xx - yy)
            planes[y, x, 2] = _F(0.25) * xy


@kernel
def peaks(planes: np.ndarray, sign: np.float32, least: np.float32, found: np.ndarray) -> int:
    """Fill rows (x, y, response) where the stronger curvature peaks, or with `sign` -1 the weaker."""
    height, width, _ = planes.shape
    response, count = np.empty((height, width), _F), 0
    for y in range(height):
        for x in range(width):
            p, q = planes[y, x, 1], planes[y, x, 2]
            response[y, x] = planes[y, x, 0] + sign * np.sqrt(p * p + q * q)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            value = response[y, x]
            if value > least and count < found.shape[0]:
                highest = True
                for row in range(y - 2, y + 3):
                    for column in range(x - 2, x + 3):
                        highest &= response[row, column] <= value
                if highest:
                    found[count, 0], found[count, 1], found[count, 2] = x, y, value
                    count += 1
    return count


@kernel
def _walk(
    planes: np.ndarray, x: float, y: float, angle: float, curvature: float, steps: int
) -> tuple[float, int, float]:
    """Along an arc: the most evidence that any first steps give, their number, and the sum of all responses.

    It takes exactly `steps`, or with 0 as many as are promising. NaN is unknown, and counts neither way.
    """
    height, width, _ = planes.shape
    across, down = np.cos(angle), np.sin(angle)
    sine = curvature * _STEP
    cosine = 1 - sine * sine / 2
    total, best, best_steps, responses = 0.0, 0.0, 0, 0.0
    for step in range(1, (steps if steps else height + width) + 1):
        x, y = x + _STEP * across, y + _STEP * down
        across, down = across * cosine - down * sine, down * cosine + across * sine
        if not (0.5 <= x < width - 1.5 and 0.5 <= y < height - 1.5) or abs(sine) * step > 1.2:
            break
        row, column = int(y + 0.5), int(x + 0.5)
        response = planes[row, column, 0] + planes[row, column, 1] * (across * across - down * down)
        response += planes[row, column, 2] * 2 * across * down
        if response == response:
            responses += response
            total += float(min(response, _MAX_RESPONSE) - _COST)
        if total > best:
            best, best_steps = total, step
        elif total < best - _GIVE_UP and not steps:
            break
    return best, best_steps, responses


@kernel
def _best_strand(planes: np.ndarray, x: int, y: int, guess: float, strand: np.ndarray) -> float:
    """Fill the course of the best strand through a pixel at about the angle `guess`, and return its evidence."""
    most, sides = -1.0, np.zeros((2, 3))
    for trial in range(-_ANGLES, _ANGLES + 1):
        angle = guess + trial * _ANGLE_STEP
        for side in range(2):
            sides[side, 0] = -1
            for curvature in _CURVATURES:
                evidence, steps, _ = _walk(planes, float(x), float(y), angle + side * np.pi, curvature, 0)
                evidence *= 1 - 9 * abs(curvature)  # a bend must pay for the freedom that it takes
                if evidence > sides[side, 0]:
                    sides[side, 0], sides[side, 1], sides[side, 2] = evidence, steps * _STEP, curvature
        if sides[0, 0] + sides[1, 0] > most:
            most = sides[0, 0] + sides[1, 0]
            strand[X], strand[Y], strand[ANGLE] = x, y, angle
            for side in range(2):
                strand[LENGTH + side], strand[TURN + side] = sides[side, 1], sides[side, 1] * sides[side, 2]
    return most


@kernel
def trace_strands(planes: np.ndarray, seeds: np.ndarray, strands: np.ndarray, responses: np.ndarray) -> int:
    """Trace from each seed (x, y, scale, angle, least evidence) in turn, and keep what has that evidence.

    planes (scales, H, W, 3) are wiped where a strand is taken. Fills `strands` but for their heights and
    widths, and each one's mean response at each scale. Returns their number.
    """
    count = 0
    for seed in range(seeds.shape[0]):
        x, y, scale = int(seeds[seed, 0]), int(seeds[seed, 1]), int(seeds[seed, 2])
        if count == strands.shape[0] or planes[scale, y, x, 0] == 0:
            continue
        strand = strands[count]
        if _best_strand(planes[scale], x, y, seeds[seed, 3], strand) < seeds[seed, 4]:
            continue
        steps = (strand[LENGTH] + strand[BACK_LENGTH]) / _STEP
        for side in range(2):
            length, angle = strand[LENGTH + side], strand[ANGLE] + side * np.pi
            curvature = strand[TURN + side] / max(length, 1.0)
            for other in range(planes.shape[0] if length else 0):
                walked = _walk(planes[other], float(x), float(y), angle, curvature, int(length / _STEP))
                responses[count, other] += walked[2] / steps
        for side in range(2):
            _wipe(planes, strand, side)
        count += 1
    return count


@kernel
def _wipe(planes: np.ndarray, strand: np.ndarray, side: int) -> None:
    scales, height, width, _ = planes.shape
    x, y, angle, length = strand[X], strand[Y], strand[ANGLE] + side * np.pi, strand[LENGTH + side]
    for _ in range(int(length / _STEP) + 1):
        for scale in range(scales):
            reach = 1 + scale
            for row in range(max(0, int(y + 0.5) - reach), min(height, int(y + 0.5) + reach + 1)):
                for column in range(max(0, int(x + 0.5) - reach), min(width, int(x + 0.5) + reach + 1)):
                    for part in range(3):
                        planes[scale, row, column, part] *= 0  # NaN stays unknown
        x, y = x + _STEP * np.cos(angle), y + _STEP * np.sin(angle)
        angle += _STEP * strand[TURN + side] / max(length, 1.0)


@kernel
def _spot(x: float, y: float, height: float, width: float, layer: np.ndarray, scratch: np.ndarray) -> None:
    reach, falloff = 3.2 * width, _F(-0.5 / (width * width))
    left, right = max(0, int(x - reach) + 1), min(layer.shape[1], int(x + reach) + 1)
    for column in range(right - left):
        scratch[column] = exp32(falloff * _F(left + column - x) ** 2)
    for row in range(max(0, int(y - reach) + 1), min(layer.shape[0], int(y + reach) + 1)):
        weight = _F(height) * exp32(falloff * _F(row - y) ** 2)
        for column in range(right - left):
            layer[row, left + column] += weight * scratch[column]


@kernel
def draw_strands(strands: np.ndarray, x_origin: float, y_origin: float, layer: np.ndarray) -> None:
    """Add strands to `layer`, as spots that lie close enough to merge. Each fades out at its ends."""
    scratch = np.empty(layer.shape[1], _F)
    for index in range(strands.shape[0]):
        strand = strands[index]
        width, half = strand[WIDTH], (strand[LENGTH] + strand[BACK_LENGTH]) / 2
        if half == 0:
            _spot(strand[X] + x_origin, strand[Y] + y_origin, strand[HEIGHT], width, layer, scratch)
            continue
        for x, y, _, _, share in _course(strand, x_origin, y_origin, _SPACING * width):
            _spot(x, y, strand[HEIGHT] * share * _SPOT_SHARE, width, layer, scratch)
        _draw_step(strand, x_origin, y_origin, strand[STEP], layer)


@kernel
def _course(strand: np.ndarray, x_origin: float, y_origin: float, step: float) -> np.ndarray:
    """Rows of points `step` apart: the place, the direction to the strand's right, and how far it has faded in."""
    fade = 2 + 0.15 * (strand[LENGTH] + strand[BACK_LENGTH])
    points, count = np.empty((int((strand[LENGTH] + strand[BACK_LENGTH] + 2 * fade) / step) + 2, 5)), 0
    for side in range(2):
        length, angle = strand[LENGTH + side], strand[ANGLE] + side * np.pi
        bend = step * strand[TURN + side] / max(length, 1.0)
        across, down = np.cos(angle), np.sin(angle)
        x, y = strand[X] + x_origin + step / 2 * across, strand[Y] + y_origin + step / 2 * down
        cosine, sine, way = np.cos(bend), np.sin(bend), 1 - 2 * side
        for spot in range(int((length + fade) / step + 0.5)):
            along = (spot + 0.5) * step
            to_end = min(length - along, strand[BACK_LENGTH - side] + along)
            share = min(max(0.5 + to_end / (2 * fade), 0.0), 1.0)
            point = points[count]
            point[0], point[1], point[2], point[3] = x, y, -way * down, way * across
            point[4] = share * share * (3 - 2 * share)
            across, down = across * cosine - down * sine, down * cosine + across * sine
            x, y, count = x + step * across, y + step * down, count + 1
    return points[:count]


@kernel
def _draw_step(
    strand: np.ndarray, x_origin: float, y_origin: float, height: float, layer: np.ndarray
) -> None:
    """Brighten the strand's right side and darken its left."""
    even, odd = np.empty(layer.shape[1], _F), np.empty(layer.shape[1], _F)
    for width, part in _STEP_PARTS:
        if height == 0:
            break
        reach, falloff = 3.4 * width, _F(-0.5 / (width * width))
        for x, y, across, down, share in _course(strand, x_origin, y_origin, _SPACING * width):
            left, right = max(0, int(x - reach) + 1), min(layer.shape[1], int(x + reach) + 1)
            gain = height * part * share * _SPOT_SHARE / width
            for column in range(right - left):
                offset = _F(left + column - x)
                even[column] = exp32(falloff * offset * offset)
                odd[column] = _F(across) * offset * even[column]
            for row in range(max(0, int(y - reach) + 1), min(layer.shape[0], int(y + reach) + 1)):
                weight, pixels = _F(gain) * exp32(falloff * _F(row - y) ** 2), layer[row, left:]
                lean = _F(down * (row - y))
                for column in range(right - left):
                    pixels[column] += weight * (odd[column] + lean * even[column])


@kernel
def fit_steps(strands: np.ndarray, x_origin: float, y_origin: float, image: np.ndarray) -> None:
    """Fill each strand's step, over and above an even slope, and take it off `image` before the next is fitted."""
    offsets = np.arange(1.5, 12.5, 1.5)
    profile = np.zeros(offsets.shape[0])
    for width, part in _STEP_PARTS:
        profile += part * offsets / width * np.exp(-0.5 * (offsets / width) ** 2)
    profile -= 0.7 * offsets * (profile * offsets).sum() / (offsets * offsets).sum()
    height, columns = image.shape
    for strand in strands:
        product, squares = 0.0, 1.0
        for x, y, across, down, share in _course(strand, x_origin, y_origin, 2.0):
            for index, offset in enumerate(offsets):
                u, v = offset * across, offset * down
                if abs(u) <= x <= columns - 1 - abs(u) and abs(v) <= y <= height - 1 - abs(v):
                    rise = (
                        image[int(y + v + 0.5), int(x + u + 0.5)] - image[int(y - v + 0.5), int(x - u + 0.5)]
                    )
                    product += share * profile[index] * rise / 2
                    squares += (share * profile[index]) ** 2
        strand[STEP] = 0.7 * product / squares
        _draw_step(strand, x_origin, y_origin, -strand[STEP], image)
