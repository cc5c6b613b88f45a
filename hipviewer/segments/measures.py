"""The size, shape and values of each segment, and of each of its connected lesions. Padding has no values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hipviewer.io.grid import has_values
from hipviewer.io.region import Region, Voxel
from hipviewer.io.segments import Segment, SegmentSet, as_segments
from hipviewer.io.volume import Volume
from hipviewer.parallel import map_chunks
from hipviewer.progress import SILENT, Progress
from hipviewer.schema import stored_as
from hipviewer.segments.pieces import Pieces
from hipviewer.segments.shape import ShapeMeasures, measure_shape
from hipviewer.segments.values import ValueStatistics, value_statistics

MAX_LESIONS = 1000
"""Of a segment in more pieces than this, only the largest are measured one by one."""
LISTED_LESIONS, MAX_LISTED_VOXELS = 10, 500_000
"""How many of a segment's lesions a result keeps, and up to what size in full. An organ would slow each edit."""


@stored_as("ClassRow", "label voxels millilitres mean shape channels lesions largest_lesions", sd="spread")
@dataclass(frozen=True)
class SegmentMeasures:
    """Of a segment, or of one of its lesions.

    Attributes
    ----------
    label, voxels, millilitres
        The segment's value, and the count and volume of the voxels. That is NaN where the file gives no voxel size.
    mean, sd
        Of the first channel.
    shape
        A `ShapeMeasures`; None if there are no voxels, or until they are measured.
    channels
        The `ValueStatistics` of each channel.
    lesions
        The number of connected pieces.
    largest_lesions
        In a `Run`, the first few `Lesion`s of a segment that has several.
    """

    label: int
    voxels: int
    millilitres: float
    mean: float = np.nan
    sd: float = np.nan
    shape: ShapeMeasures | None = None
    channels: tuple[ValueStatistics, ...] = ()
    lesions: int = 0
    largest_lesions: tuple["Lesion", ...] = ()

    @property
    def is_measured(self) -> bool:
        return self.shape is not None or not self.voxels


@stored_as("MeasuredLesion", "number measures centre voxel")
@dataclass(frozen=True)
class Lesion:
    """A connected piece of a segment. Voxels that touch, even at a corner, are one piece.

    Attributes
    ----------
    number
        From 1 within its segment, the largest first.
    measures
        Its `SegmentMeasures`.
    centre, voxel
        Its centre of mass in millimetres to the right, anterior and superior, and its own voxel nearest to that.
    """

    number: int
    measures: SegmentMeasures
    centre: tuple[float, ...]
    voxel: Voxel


def measure_segments(
    labels: np.ndarray | SegmentSet, volume: Volume, progress: Progress = SILENT
) -> tuple[SegmentMeasures, ...]:
    """Measure the size, shape and values of each segment, by IBSI's definitions.

    Parameters
    ----------
    labels
        Segments, or (i, j, k) whole numbers with 0 for no segment, on the grid of `volume`.
    volume
        Gives the voxel size and the values.

    Returns
    -------
    tuple of SegmentMeasures
        In order of value.

    Examples
    --------
    >>> volume = hipviewer.Volume(np.arange(8).reshape(2, 2, 2), np.diag([5, 5, 5, 1]))
    >>> (cube,) = hipviewer.measure_segments(np.ones((2, 2, 2), int), volume)
    >>> round(cube.millilitres, 3), cube.channels[0].median, round(cube.shape.sphericity, 2)
    (1.0, 3.5, 0.95)
    """
    progress.report(0, "Measuring")
    return tuple(map_chunks(partial(_in_full, volume, 0), as_segments(labels, volume).segments, progress))


def measure_lesions(
    labels: np.ndarray | SegmentSet, volume: Volume, progress: Progress = SILENT
) -> list[Lesion]:
    """Measure each connected piece of each segment: up to the 1,000 largest of any one.

    Parameters
    ----------
    labels, volume
        As for `measure_segments`.

    Returns
    -------
    list of Lesion
        Segment by segment, the largest first.

    Examples
    --------
    >>> labels = np.array([[[1, 0, 1, 1]]])
    >>> [each.measures.voxels for each in hipviewer.measure_lesions(labels, hipviewer.Volume(labels, np.eye(4)))]
    [2, 1]
    """
    progress.report(0, "Measuring lesions")
    work = partial(_lesions, volume, progress.quiet())
    return [
        each for found in map_chunks(work, as_segments(labels, volume).segments, progress) for each in found
    ]


def measure_with_lesions(
    segments: SegmentSet, volume: Volume, progress: Progress
) -> tuple[SegmentMeasures, ...]:
    """As `measure_segments`, with `largest_lesions`."""
    progress.report(0, "Measuring")
    return tuple(map_chunks(partial(_in_full, volume, LISTED_LESIONS), segments.segments, progress))


def size_only(volume: Volume, segment: Segment) -> SegmentMeasures:
    """It takes no time."""
    return SegmentMeasures(
        segment.value, segment.region.count, segment.region.count * volume.voxel_millilitres
    )


def size_and_mean(volume: Volume, segment: Segment) -> SegmentMeasures:
    """It takes little time."""
    row = size_only(volume, segment)
    for values in _values_in(volume, segment.region):
        return replace(row, mean=float(values.mean(dtype=float)), sd=float(values.std(dtype=float)))
    return row


def _in_full(volume: Volume, listed: int, segment: Segment) -> SegmentMeasures:
    region = segment.region
    if not region:
        return size_only(volume, segment)
    pieces = Pieces(region)
    row = _measured(volume, segment.value, region, len(pieces))
    indices = range(min(listed, len(pieces)) if len(pieces) > 1 else 0)
    lesions = (_lesion(volume, row.label, pieces, at, MAX_LISTED_VOXELS) for at in indices)
    return replace(row, largest_lesions=tuple(lesions))


def _lesions(volume: Volume, progress: Progress, segment: Segment) -> list[Lesion]:
    pieces = Pieces(segment.region)
    indices = progress.over(range(min(len(pieces), MAX_LESIONS)))
    return [_lesion(volume, segment.value, pieces, index) for index in indices]


def _lesion(volume: Volume, label: int, pieces: Pieces, index: int, max_voxels: float = np.inf) -> Lesion:
    """One of over `max_voxels` gets only its size."""
    count, (centre, voxel) = int(pieces.sizes[index]), pieces.centre(index)
    if count > max_voxels:
        measures = SegmentMeasures(label, count, count * volume.voxel_millilitres)
    else:
        measures = _measured(volume, label, pieces.region(index), 1)
    return Lesion(index + 1, measures, tuple((volume.affine @ [*centre, 1])[:3].tolist()), voxel)


def _measured(volume: Volume, label: int, region: Region, lesions: int) -> SegmentMeasures:
    statistics = tuple(map(value_statistics, _values_in(volume, region)))
    mean, sd = (statistics[0].mean, statistics[0].sd) if statistics else (np.nan, np.nan)
    shape, count = measure_shape(region, volume.affine, calibrated=volume.calibrated), region.count
    return SegmentMeasures(
        label, count, count * volume.voxel_millilitres, mean, sd, shape, statistics, lesions
    )


def _values_in(volume: Volume, region: Region) -> Iterator[np.ndarray]:
    """Of each channel in turn; of none, if there are no values."""
    parts = [(slab.box, slab.mask(slab.box)) for slab in region.slabs]
    if volume.padding is not None:
        parts = [(box, mask & ~volume.padding[box]) for box, mask in parts]
    if has_values(volume) and any(mask.any() for _, mask in parts):
        for channel in volume.channels:
            yield np.concatenate([channel[box].T[mask.T] for box, mask in parts])  # in the order of memory
