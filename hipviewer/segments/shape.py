"""The size and shape of a region, by IBSI's definitions (Zwanenburg et al., 2020), whose codes are given."""

from dataclasses import dataclass

import numpy as np
import scipy

from hipviewer.io.ranges import flat_ranges
from hipviewer.io.region import Region
from hipviewer.schema import stored_as
from hipviewer.segments.surface import cell_areas, enclosed_voxels, outline_segments, surface_cells

_MAX_WITHOUT_HULL = 300
_BLOCK = 512
_ANGLES = np.arange(16) * np.pi / 16
_FIRST_FACES = np.array([0b01010101, 0b00110011, 0b00001111], np.uint8)
"""For each axis, the corners of a cell that lie in the first of its two slices."""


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


def measure_shape(region: Region, affine: np.ndarray, *, calibrated: bool = True) -> ShapeMeasures:
    """`region` must hold a voxel."""
    axes = affine[:3, :3].astype(float)
    cells, codes = surface_cells(region)
    area = float(np.bincount(codes, minlength=256) @ cell_areas(axes))
    volume = enclosed_voxels(cells, codes) * abs(float(np.linalg.det(axes)))
    sphericity = (36 * np.pi * volume**2) ** (1 / 3) / area
    if not calibrated:
        return ShapeMeasures(np.nan, np.nan, sphericity, np.nan, np.nan, np.nan)
    diameter = np.linalg.norm(_longest_chord(_lone_corners(cells, codes), axes))
    # The slices whose normal is nearest to the patient's long axis.
    normals = np.linalg.inv(axes)
    through = int(np.abs(normals[:, 2] / np.linalg.norm(normals, axis=1)).argmax())
    in_plane = np.linalg.qr(np.delete(axes, through, axis=1)).R
    axial = _axial_diameters(region, _lone_corners(cells, codes & _FIRST_FACES[through]), through, in_plane)
    return ShapeMeasures(area, volume / 1000, sphericity, float(diameter), *axial)


def _lone_corners(cells: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(n, 3): the voxels that are alone in a cell. Only such a voxel can be the farthest in any direction."""
    alone = np.flatnonzero(np.bitwise_count(codes) == 1)
    corners = np.bitwise_count(codes[alone] - np.uint8(1))
    return np.column_stack([index[alone] + (corners >> axis & 1) for axis, index in enumerate(cells)])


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


def _axial_diameters(
    region: Region, voxels: np.ndarray, through: int, axes: np.ndarray
) -> tuple[float, float]:
    """Of the slices across the axis `through`, in which `voxels` are alone in a square and `axes` are the steps."""
    voxels = voxels[np.argsort(voxels[:, through], kind="stable")]
    slices, starts = np.unique(voxels[:, through], return_index=True)
    corners = np.delete(voxels, through, axis=1)
    # Widths in a few directions bound each slice's diameter, so that only the widest need measuring.
    directions = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    shadows = (directions.T @ axes) @ corners.T
    widths = np.maximum.reduceat(shadows, starts, axis=1) - np.minimum.reduceat(shadows, starts, axis=1)
    bounds = (widths.T + np.abs(axes.T @ directions).max(axis=0)).max(axis=1) / np.cos(_ANGLES[1] / 2)
    ends = [*starts[1:], len(corners)]
    longest = 0.0
    ties: list[tuple[int, np.ndarray]] = []
    for index in np.argsort(-bounds):
        if bounds[index] < longest:
            break
        chord = _longest_chord(corners[starts[index] : ends[index]], axes)
        length = round(float(np.linalg.norm(chord)), 9)
        if length >= longest:
            ties = [*(ties if length == longest else []), (slices[index], chord / length)]
            longest = length
    return longest, max(_perpendicular(_outline(region, through, at) @ axes.T, along) for at, along in ties)


def _outline(region: Region, through: int, index: int) -> np.ndarray:
    """The `outline_segments` of a slice, which is counted from the region's first."""
    box = [slice(side.start - 1, side.stop + 1) for side in region.box]
    first = region.box[through].start + int(index)
    box[through] = slice(first, first + 1)
    return outline_segments(region.mask(tuple(box)).squeeze(through))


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
