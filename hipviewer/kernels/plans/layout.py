"""Giving drawn strands their places. A lesion's `centre` is (x, y)."""

import numpy as np

from hipviewer.kernels.elementary import exp32
from hipviewer.kernels.jit import kernel
from hipviewer.kernels.plans.strands import ANGLE, BACK_LENGTH, HEIGHT, LENGTH, X, Y

_F = np.float32
_BEYOND_THE_EDGE = 1.2
_ROUNDS, _POINTS, _REACH = 4, 4, 7.0


@kernel
def lay_vessels(
    strands: np.ndarray,
    direction: float,
    shape: tuple[int, int],
    reach: tuple[float, float],
    centre: np.ndarray,
    clearing: float,
) -> None:
    """They come with their middles from -1 to 1, along `direction` and across it, and leave `clearing` free."""
    cosine, sine = np.cos(direction), np.sin(direction)
    length, width = cosine**2 * shape[1] + sine**2 * shape[0], sine**2 * shape[1] + cosine**2 * shape[0]
    for strand in strands:
        along, across = strand[X] * length * reach[0], strand[Y] * width * reach[1]
        x, y = along * cosine - across * sine - centre[0], along * sine + across * cosine - centre[1]
        square = x * x + y * y + 1e-6
        outwards = np.sqrt(1 + clearing**2 * max(1 - 3 * square / (length * width), 0.0) / square)
        # Their lengths were measured inside the image, which is about to cut them short again.
        strand[LENGTH] *= _BEYOND_THE_EDGE
        strand[BACK_LENGTH] *= _BEYOND_THE_EDGE
        ahead = (strand[LENGTH] - strand[BACK_LENGTH]) / 2
        strand[X] = centre[0] + x * outwards - ahead * np.cos(strand[ANGLE])
        strand[Y] = centre[1] + y * outwards - ahead * np.sin(strand[ANGLE])


@kernel
def lay_spicules(
    strands: np.ndarray, angles: np.ndarray, radii: np.ndarray, gaps: np.ndarray, centre: np.ndarray
) -> None:
    """At `angles` about the centre, where the margin is `radii` away, and `gaps` outside it."""
    for index, strand in enumerate(strands):
        distance = max(radii[index] + gaps[index], radii[index] / 2)
        strand[X] = centre[0] + distance * np.cos(angles[index])
        strand[Y] = centre[1] + distance * np.sin(angles[index])
        strand[BACK_LENGTH] = min(strand[BACK_LENGTH], distance - radii[index] / 3)


@kernel
def make_room(strands: np.ndarray, push: float, turn: float) -> None:
    """Move strands sideways off their neighbours, and turn them along those. The fainter of two gives way more.

    The steps are few and smooth, so that the result changes continuously with the strands.
    """
    count = strands.shape[0]
    table = np.zeros((8, -(-count // 16) * 16), _F)
    xs, ys, cosines, sines, fronts, backs, heights, shares = (
        table[0], table[1], table[2], table[3], table[4], table[5], table[6], table[7]
    )  # fmt: skip
    for _ in range(_ROUNDS):
        for index, strand in enumerate(strands):
            xs[index], ys[index], heights[index] = strand[X] / _REACH, strand[Y] / _REACH, strand[HEIGHT]
            fronts[index], backs[index] = strand[LENGTH] / _REACH, -strand[BACK_LENGTH] / _REACH
            cosines[index], sines[index] = np.cos(strand[ANGLE]), np.sin(strand[ANGLE])
        for index, strand in enumerate(strands):
            cosine, sine, sideways, torque = cosines[index], sines[index], _F(0.0), _F(0.0)
            for other in range(shares.shape[0]):
                shares[other] = heights[other] / (heights[other] + heights[index] + _F(1e-12)) / _F(_POINTS)
            for point in range(_POINTS):
                along = backs[index] + _F((point + 0.5) / _POINTS) * (fronts[index] - backs[index])
                here_x, here_y = xs[index] + along * cosine, ys[index] + along * sine
                for other in range(shares.shape[0]):
                    x, y = here_x - xs[other], here_y - ys[other]
                    nearest = min(max(x * cosines[other] + y * sines[other], backs[other]), fronts[other])
                    x, y = x - nearest * cosines[other], y - nearest * sines[other]
                    weight = shares[other] * exp32(max(_F(-0.5) * (x * x + y * y), _F(-20.0)))
                    alike = cosines[other] * cosine + sines[other] * sine
                    sideways += weight * (y * cosine - x * sine)
                    torque += weight * alike * (sines[other] * cosine - cosines[other] * sine)
            strand[X] -= push * sideways * sine
            strand[Y] += push * sideways * cosine
            strand[ANGLE] += turn * torque
