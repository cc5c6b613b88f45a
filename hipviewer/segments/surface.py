"""The marching-cubes surface of a mask (Lorensen and Cline, 1987), measured without building it.

A cell is a cube of eight voxel centres, and its code has bit i + 2j + 4k set where that corner is inside. On a
mask, the triangles of a cell depend on its code alone, so counting the codes gives area and volume.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from hipviewer.io.boxes import Box, enclosing, start_of
from hipviewer.io.region import Region

_Edge = frozenset[int]
_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))


def cell_codes(mask: np.ndarray, axes: int = 3) -> np.ndarray:
    """The code of every cube of a mask, or with two `axes` of every square of its slices. Its rim must be empty."""
    codes = mask.view(np.uint8)
    for axis in range(axes):
        lower, upper = ((slice(None),) * axis + (side,) for side in (slice(-1), slice(1, None)))
        weighted = codes[upper] * np.uint8(1 << (1 << axis))
        codes = np.add(weighted, codes[lower], out=weighted)
    return codes


def surface_cells(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """The cells that the surface crosses: (3, n) their first corners, counted from the region's, and their codes."""
    corners, crossed = [], []
    for box in _boxes_of_cells(region):
        codes = cell_codes(region.mask(box))
        flat = codes.ravel("F")
        places = np.flatnonzero(flat + np.uint8(1) > 1)  # neither 0 nor 255
        offset = start_of(box) - start_of(region.box)
        corners.append(np.unravel_index(places, codes.shape, order="F") + offset[:, None])
        crossed.append(flat[places])
    return np.hstack(corners), np.concatenate(crossed)


def _boxes_of_cells(region: Region) -> Iterator[Box]:
    """A box of voxels for each slab, so that scattered lesions cost no more than they hold. No cell is in two."""
    boxes = [slab.box for slab in region.slabs]
    for below, box, above in zip([None, *boxes], boxes, [*boxes[1:], None], strict=False):
        across, rows, _ = enclosing(below, box) if below and below[2].stop == box[2].start else box
        end = box[2].stop if above and above[2].start == box[2].stop else box[2].stop + 1
        yield (
            slice(across.start - 1, across.stop + 1),
            slice(rows.start - 1, rows.stop + 1),
            slice(box[2].start - 1, end),
        )


def cell_areas(axes: np.ndarray) -> np.ndarray:
    """(256,): the area in a cell of each code. The columns of `axes` are the steps between voxels."""
    return _cell_areas(tuple(axes.ravel().tolist()))


def enclosed_voxels(corners: np.ndarray, codes: np.ndarray) -> float:
    """The volume inside the surface, in voxels: by the divergence theorem, the sum of i over its shadow along i."""
    shadows, moments = _shadows()
    return abs(float(shadows[codes] @ corners[0] + np.bincount(codes, minlength=256) @ moments))


def outline_segments(mask: np.ndarray) -> np.ndarray:
    """(n, 2 ends, 2): the marching-squares outline of a slice with an empty rim, in its indices."""
    codes = cell_codes(mask, 2)
    cells = np.argwhere((codes != 0) & (codes != 15))
    segments = (cells[:, None, None] + _square_cuts()[codes[tuple(cells.T)]]).reshape(-1, 2, 2)
    return segments[~np.isnan(segments[:, 0, 0])]


@cache
def _square_cuts() -> np.ndarray:
    """(16 codes, 2 lines, 2 ends, 2), with NaN for the lines that a square does not have."""
    table = np.full((16, 2, 2, 2), np.nan)
    for code in range(16):
        for line, cut in enumerate(_cuts(code, [0, 1, 3, 2])):
            table[code, line] = [_middle(edge)[:2] for edge in cut]
    return table


@lru_cache(maxsize=8)
def _cell_areas(axes: tuple[float, ...]) -> np.ndarray:
    codes, triangles = _triangles()
    return np.bincount(codes, np.linalg.norm(_normals(triangles @ np.reshape(axes, (3, 3)).T), axis=1), 256)


@cache
def _shadows() -> tuple[np.ndarray, np.ndarray]:
    """For each code, the signed area of its triangles as seen along i, and that times their place in the cell."""
    codes, triangles = _triangles()
    shadows = _normals(triangles)[:, 0]
    return np.bincount(codes, shadows, 256), np.bincount(codes, shadows * triangles[..., 0].mean(axis=1), 256)


def _normals(triangles: np.ndarray) -> np.ndarray:
    """As long as each triangle's area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


@cache
def _triangles() -> tuple[np.ndarray, np.ndarray]:
    """The triangles of all cells, (n, 3 corners, 3), and first the code that each belongs to."""
    found = [
        (code, triangle)
        for code in range(256)
        for loop in _loops(code)
        for triangle in _triangulated(loop)[1]
    ]
    return np.array([code for code, _ in found]), np.array([triangle for _, triangle in found])


def _loops(code: int) -> Iterator[tuple[tuple[float, ...], ...]]:
    """The closed lines in which the surface meets a cell's faces."""
    following: dict[_Edge, _Edge] = {}
    for axis in range(3):
        for side in (0, 1):
            face = [side << axis | a << (axis + 1) % 3 | b << (axis + 2) % 3 for a, b in _SQUARE]
            following |= dict(_cuts(code, face if side else face[::-1]))
    while following:
        loop = [next(iter(following))]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        yield tuple(map(_middle, loop))


def _cuts(code: int, face: list[int]) -> Iterator[tuple[_Edge, _Edge]]:
    """A line from edge to edge across each run of inside corners, as they are met going round a face."""
    edges = list(pairwise([*face, *face, face[0]]))
    for index, (before, corner) in enumerate(edges[:4]):
        if code >> corner & 1 and not code >> before & 1:
            leaving = next(edge for edge in edges[index + 1 :] if not code >> edge[1] & 1)
            yield frozenset((before, corner)), frozenset(leaving)


def _middle(edge: _Edge) -> tuple[float, ...]:
    first, second = edge
    return tuple(((first >> axis & 1) + (second >> axis & 1)) / 2 for axis in range(3))


@cache
def _triangulated(
    loop: tuple[tuple[float, ...], ...],
) -> tuple[float, tuple[tuple[tuple[float, ...], ...], ...]]:
    """The area and the triangles of the way to span a loop that has most area.

    That way gives the meshes of the usual tables, on which IBSI's reference values rest.
    """
    if len(loop) < 3:
        return 0.0, ()
    ways = []
    for apex in range(1, len(loop) - 1):
        triangle = loop[0], loop[apex], loop[-1]
        (first_area, first), (second_area, second) = (
            _triangulated(loop[: apex + 1]),
            _triangulated(loop[apex:]),
        )
        a, b, c = (math.dist(*pair) ** 2 for pair in pairwise([*triangle, loop[0]]))
        area = math.sqrt(4 * a * b - (a + b - c) ** 2) / 4
        ways.append((round(first_area + second_area + area, 9), (*first, *second, triangle)))
    return max(ways)
