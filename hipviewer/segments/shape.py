"""The size and shape of a region, by IBSI's definitions (Zwanenburg et al., 2020), whose codes are given."""

from dataclasses import dataclass

import numpy as np
import scipy

from hipviewer.io.ranges import flat_ranges
from hipviewer.schema import stored_as
from hipviewer.segments.surface import (
    cell_areas,
    cell_codes,
    enclosed_voxels,
    outline_segments,
    surface_cells,
)

_MAX_WITHOUT_HULL = 300
_BLOCK = 512
_ANGLES = np.arange(16) * np.pi / 16


@stored_as("ShapeMeasures", "area mesh_volume sphericity diameter axial_diameter axial_perpendicular")
@dataclass(frozen=True)
class ShapeMeasures:
    """Of the marching-cubes mesh around the voxels. Sizes are NaN where the file gives no voxel size.

    Attributes
    ----------
    area, mesh_volume, sphericity
        In mm² (C0JK), in mL (RNU0), and from 0 to 1 (QCFX).
    diameter
        The greatest distance between two points of the mesh, in mm (L0JK).
    axial_diameter, axial_perpendicular
        The greatest within one axial slice, and the longest chord at right angles to it in that slice, in mm.
    """

    area: float
    mesh_volume: float
    sphericity: float
    diameter: float
    axial_diameter: float
    axial_perpendicular: float


def measure_shape(mask: np.ndarray, affine: np.ndarray, *, calibrated: bool = True) -> ShapeMeasures:
    """`mask` must hold a voxel."""
    axes = affine[:3, :3].astype(float)
    padded = np.zeros(np.add(mask.shape, 2), bool, order="F")
    padded[1:-1, 1:-1, 1:-1] = mask
    places, codes = surface_cells(padded)
    cells = np.subtract(padded.shape, 1)
    area = float(np.bincount(codes, minlength=256) @ cell_areas(axes))
    volume = enclosed_voxels(places, codes, cells[0]) * abs(float(np.linalg.det(axes)))
    sphericity = (36 * np.pi * volume**2) ** (1 / 3) / area
    if not calibrated:
        return ShapeMeasures(np.nan, np.nan, sphericity, np.nan, np.nan, np.nan)
    diameter = np.linalg.norm(_longest_chord(_lone_corners(places, codes, tuple(cells)), axes))
    # The slices whose normal is nearest to the patient's long axis.
    normals = np.linalg.inv(axes)
    through = int(np.abs(normals[:, 2] / np.linalg.norm(normals, axis=1)).argmax())
    in_plane = np.linalg.qr(np.delete(axes, through, axis=1)).R
    axial = _axial_diameters(np.moveaxis(padded, through, 2), in_plane)
    return ShapeMeasures(area, volume / 1000, sphericity, float(diameter), *axial)


def _lone_corners(places: np.ndarray, codes: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    """(n, axes): the voxels that are alone in a cell. Only such a voxel can be the farthest in any direction."""
    alone = codes & (codes - np.uint8(1)) == 0
    corners = np.bitwise_count(codes[alone] - np.uint8(1))
    indices = np.unravel_index(places[alone], cells, order="F")
    return np.column_stack([index + (corners >> axis & 1) for axis, index in enumerate(indices)])


def _longest_chord(voxels: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """From one point of the mesh to the farthest. Those lie half a step from a voxel, along any of the axes."""
    centres = voxels @ axes.T
    centres -= (centres.min(axis=0) + centres.max(axis=0)) / 2
    radii, step = np.linalg.norm(centres, axis=1), np.linalg.norm(axes, axis=0).max()
    known = np.linalg.norm(centres - centres[radii.argmax()], axis=1).max()
    centres = centres[radii + radii.max() + step >= known]
    if len(centres) > _MAX_WITHOUT_HULL:
        hull = scipy.spatial.ConvexHull(centres, qhull_options="QJ")  # QJ allows flat ones
        centres = centres[hull.vertices]
    # A chord is longest with its ends pushed out along one axis, in opposite directions.
    far_ends = (centres + axes.T[:, None]).reshape(-1, len(axes))
    chords = []
    for first in range(0, len(centres), _BLOCK):
        lengths = scipy.spatial.distance.cdist(centres[first : first + _BLOCK], far_ends, "sqeuclidean")
        near, far = np.unravel_index(lengths.argmax(), lengths.shape)
        chords.append(far_ends[far] - centres[first + near])
    return max(chords, key=lambda chord: chord @ chord)


def _axial_diameters(padded: np.ndarray, axes: np.ndarray) -> tuple[float, float]:
    """Of the slices along the last axis, whose steps are the columns of `axes`."""
    codes = cell_codes(padded, 2)
    flat = codes.ravel("F")
    places = np.flatnonzero((flat != 0) & (flat != 15))
    corners = _lone_corners(places, flat[places], codes.shape)
    slices, starts = np.unique(corners[:, 2], return_index=True)
    # Widths in a few directions bound each slice's diameter, so that only the widest need measuring.
    directions = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    shadows = corners[:, :2] @ (axes.T @ directions)
    widths = np.maximum.reduceat(shadows, starts) - np.minimum.reduceat(shadows, starts)
    bounds = (widths + np.abs(axes.T @ directions).max(axis=0)).max(axis=1) / np.cos(_ANGLES[1] / 2)
    ends = [*starts[1:], len(corners)]
    longest = 0.0
    ties: list[tuple[int, np.ndarray]] = []
    for index in np.argsort(-bounds):
        if bounds[index] < longest:
            break
        chord = _longest_chord(corners[starts[index] : ends[index], :2], axes)
        length = round(float(np.linalg.norm(chord)), 9)
        if length >= longest:
            ties = [*(ties if length == longest else []), (slices[index], chord / length)]
            longest = length
    return longest, max(_perpendicular(outline_segments(padded[..., k]) @ axes.T, along) for k, along in ties)


def _perpendicular(segments: np.ndarray, along: np.ndarray) -> float:
    """The greatest distance between two points of an outline that lie on a line at right angles to `along`.

    One of the two is a corner of the outline, so only the lines through corners are tried.
    """
    heights, offsets = np.round(segments @ along, 6), segments @ (along[1], -along[0])
    lines = np.unique(heights)
    first, last = np.searchsorted(lines, np.sort(heights).T)
    crossed, line = flat_ranges(first, last - first + 1)
    (start, end), (start_offset, end_offset) = heights[crossed].T, offsets[crossed].T
    share = (lines[line] - start) / np.where(end == start, 1, end - start)
    crossings = start_offset + share * (end_offset - start_offset)
    lowest, highest = np.full(len(lines), np.inf), np.full(len(lines), -np.inf)
    np.minimum.at(lowest, line, crossings)
    np.maximum.at(highest, line, crossings)
    return float((highest - lowest).max())
