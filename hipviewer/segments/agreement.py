"""How two segmentations of one volume agree, segment by segment. Segments may overlap in either."""

import math
import re
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy

from hipviewer.errors import SettingNeeded
from hipviewer.io.boxes import enclosing, shape_of, start_of, widened
from hipviewer.io.region import Region
from hipviewer.io.segments import SegmentSet, as_segments
from hipviewer.io.volume import Volume
from hipviewer.parallel import map_chunks
from hipviewer.progress import SILENT, Progress
from hipviewer.segments.pieces import Pieces
from hipviewer.segments.shaping import dilated
from hipviewer.segments.surface import cell_areas, cell_codes, surface_cells
from hipviewer.spelling import some_of
from hipviewer.stats.overlap import ClassOverlap, Confusion, compare_segment

DEFAULT_TOLERANCE = 2.0
"""Millimetres within which two surfaces agree, for the surface Dice."""
_MAX_DILATION = 24  # voxels, beyond which a search is quicker
_SCATTERED = 0.01  # it is quicker too for segments that fill less of their box
_DEFAULT_NAME = re.compile(r"(structure|class|segment|label)\d*")

_known: weakref.WeakKeyDictionary[Region, tuple[object, ClassOverlap]]
_known = weakref.WeakKeyDictionary()
"""Each region's last comparison, so that an edit costs only the segments that it changed."""


@dataclass(frozen=True)
class SegmentComparison:
    """One segmentation against another, the truth.

    Attributes
    ----------
    classes
        A `ClassOverlap` for each segment.
    missing
        The values of the truth's segments that have no partner.
    notes
        What a reader of the figures must know of the pairing.
    """

    classes: tuple[ClassOverlap, ...]
    missing: tuple[int, ...]
    notes: tuple[str, ...]


def compare_segments(
    labels: np.ndarray | SegmentSet,
    truth: np.ndarray | SegmentSet,
    volume: Volume,
    progress: Progress = SILENT,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    pairing: Mapping[int, int] | None = None,
    by_value: bool = True,
) -> SegmentComparison:
    """Compare two segmentations: Dice, surface Dice, distances, volumes, and lesions found and missed.

    Segments are paired by name where names match, and otherwise by value. Only where no values can correspond,
    as with 1 and 255, are they paired by overlap.

    Parameters
    ----------
    labels, truth
        Segments, or (i, j, k) whole numbers with 0 for no segment, on the grid of `volume`.
    tolerance
        Of the surface Dice, in millimetres.
    pairing
        The truth's value for each segment, in place of the rule above.
    by_value
        False where the values only count the segments. Those whose names do not match are then paired by overlap.

    Returns
    -------
    SegmentComparison

    Examples
    --------
    >>> labels, truth = np.array([[[1, 1, 0, 0, 0]]]), np.array([[[1, 1, 0, 1, 0]]])
    >>> (found,) = hipviewer.compare_segments(labels, truth, hipviewer.Volume(labels, np.eye(4))).classes
    >>> found.dice, found.lesions_found, found.lesions_missed
    (0.8, 1, 1)
    """
    segments, true_segments = as_segments(labels, volume), as_segments(truth, volume)
    progress.report(0, "Comparing")
    counts = confusion_of(segments, true_segments)
    notes: list[str] = []
    is_absent = False
    if pairing is None:
        pairing, notes, is_absent = _default_pairing(segments, true_segments, counts, by_value)
    counts.check(pairing)

    def compare(value: int) -> ClassOverlap:
        if not pairing.get(value) and not is_absent:
            return ClassOverlap(value)
        true = true_segments.by_value[pairing[value]].region if pairing.get(value) else Region()
        figures = _compare_regions(segments.by_value[value].region, true, volume, tolerance)
        return replace(figures, label=value, true_value=pairing.get(value))

    classes = tuple(map_chunks(compare, segments.by_value, progress))
    missing = [each for each in true_segments.segments if each.region and each.value not in pairing.values()]
    if missing:
        notes.append(f"No segment is compared with the truth's {some_of(each.name for each in missing)}.")
    return SegmentComparison(classes, tuple(each.value for each in missing), tuple(notes))


def confusion_of(segments: SegmentSet, truth: SegmentSet) -> Confusion:
    shared = [
        [each.region.count_shared(true.region) for true in truth.segments] for each in segments.segments
    ]
    sizes, true_sizes = ([each.region.count for each in side.segments] for side in (segments, truth))
    counts = np.array(shared, int).reshape(len(sizes), len(true_sizes))
    return Confusion(
        list(segments.by_value), list(truth.by_value), counts, np.array(sizes), np.array(true_sizes)
    )


def pairing_by_name(segments: SegmentSet, truth: SegmentSet) -> dict[int, int]:
    """Letter case, punctuation and the order of words do not count: "Left kidney" is "kidney_left"."""
    mine, theirs = _by_name(segments), _by_name(truth)
    return {value: theirs[name] for name, value in mine.items() if name in theirs}


def with_surfaces_and_lesions(
    overlap: ClassOverlap, found: Region, true: Region, volume: Volume, tolerance: float
) -> ClassOverlap:
    """A lesion is found if the two share any voxel of it, and false if the truth has none of it."""
    if not 0 <= tolerance < np.inf:
        raise SettingNeeded("tolerance", "Give a tolerance of 0 mm or more.")
    pieces, true_pieces = Pieces(found), Pieces(true)
    hits = true_pieces.count_touching(found)
    return replace(
        overlap,
        surface_dice=_surface_dice(found, true, volume, tolerance),
        volume_difference=(found.count - true.count) * volume.voxel_millilitres,
        relative_difference=100 * (found.count - true.count) / true.count if true else np.nan,
        lesions_found=hits,
        lesions_missed=len(true_pieces) - hits,
        false_lesions=len(pieces) - pieces.count_touching(true),
    )


def _default_pairing(
    segments: SegmentSet, truth: SegmentSet, counts: Confusion, values_match: bool
) -> tuple[dict[int, int], list[str], bool]:
    """With notes, and whether a segment with no partner is known to be absent from the truth."""
    mine, theirs = segments.by_value.keys(), truth.by_value.keys()
    by_value = {value: value for value in mine if value in theirs}
    if named := pairing_by_name(segments, truth):
        rest = (
            by_value
            if values_match and named.items() <= by_value.items()
            else counts.by_overlap(touching=True)
        )
        rest = {
            value: true for value, true in rest.items() if value not in named and true not in named.values()
        }
        notes = [] if (named | rest).items() <= by_value.items() else ["Segments are paired by name."]
        return named | rest, notes, len(named) > 1
    touches = any(counts.shared_by(value, value) for value in by_value)
    if values_match and by_value and (touches or mine == theirs or min(len(mine), len(theirs)) > 1):
        return by_value, counts.doubts(by_value), len(theirs) > 1 or touches
    pairing = counts.by_overlap(touching=len(mine) > 1 or len(theirs) > 1) or by_value
    is_obvious = len(mine) == len(theirs) == 1 or (bool(pairing) and pairing.items() <= by_value.items())
    return (
        pairing,
        [] if is_obvious else ["The values do not correspond, so segments are paired by overlap."],
        not theirs or (not values_match and len(theirs) > 1),
    )


def _by_name(segments: SegmentSet) -> dict[tuple[str, ...], int]:
    """Names that tell nothing, or that two segments share, are left out."""
    words = {value: re.findall(r"[^\W_]+", name.casefold()) for value, name in segments.names.items()}
    keys = {
        value: tuple(sorted(each))
        for value, each in words.items()
        if not _DEFAULT_NAME.fullmatch("".join(each))
    }
    return {key: value for value, key in keys.items() if key and list(keys.values()).count(key) == 1}


def _compare_regions(found: Region, true: Region, volume: Volume, tolerance: float) -> ClassOverlap:
    question = weakref.ref(true), weakref.ref(volume), tolerance
    if (known := _known.get(found)) and known[0] == question:
        return known[1]
    if not (found or true):
        return ClassOverlap(0)
    box = widened(enclosing(*(each.box for each in (found, true) if each)), 1, volume.voxels.shape)
    overlap = compare_segment(0, found.mask(box), true.mask(box), volume.spacing)
    overlap = with_surfaces_and_lesions(overlap, found, true, volume, tolerance)
    _known[found] = question, overlap
    return overlap


def _surface_dice(first: Region, second: Region, volume: Volume, tolerance: float) -> float:
    """The share of both surfaces' area that lies within `tolerance` of the other (Nikolov et al., 2021)."""
    if not (first and second):
        return 0.0 if first or second else np.nan
    box = tuple(slice(side.start - 1, side.stop + 1) for side in enclosing(first.box, second.box))
    areas, reach = cell_areas(volume.affine[:3, :3]), tolerance / volume.spacing + 1e-3
    is_scattered = first.count + second.count < _SCATTERED * math.prod(shape_of(box))
    if is_scattered or reach.max() > _MAX_DILATION:
        codes, is_near = _near_by_search(first, second, reach)
    else:
        codes, is_near = _near_by_dilation(first.mask(box), second.mask(box), reach)
    return float(areas[codes[is_near]].sum() / areas[codes].sum())


def _near_by_dilation(
    first: np.ndarray, second: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The codes of both surfaces' cells, and whether each is within `reach` of the other surface."""
    codes = [cell_codes(mask) for mask in (first, second)]
    surfaces = [each + np.uint8(1) > 1 for each in codes]
    return (
        np.concatenate([each.T[own.T] for each, own in zip(codes, surfaces, strict=True)]),
        np.concatenate([dilated(other, reach).T[own.T] for own, other in (surfaces, surfaces[::-1])]),
    )


def _near_by_search(first: Region, second: Region, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same, at a cost that follows the surfaces and not the box about them."""
    corners, codes = zip(surface_cells(first), surface_cells(second), strict=True)
    points = [
        (own.T + start_of(each.box)) / reach for own, each in zip(corners, (first, second), strict=True)
    ]
    distances = [
        scipy.spatial.KDTree(other, balanced_tree=False).query(own, distance_upper_bound=2)[0]
        for own, other in (points, points[::-1])
    ]
    return np.concatenate(codes), np.concatenate(distances) <= 1
