"""Correcting a segmentation near new strokes, and nowhere else."""

from dataclasses import dataclass, replace

import numpy as np

from hipviewer.errors import HipviewerError, SettingNeeded
from hipviewer.hmm3d.interactive.claims import Claim, granted, probability_of
from hipviewer.hmm3d.interactive.conflicts import describe_conflicts, usable_strokes
from hipviewer.hmm3d.interactive.drawing import claim_piece
from hipviewer.hmm3d.interactive.inputs import as_volume, label_map, painted_voxels, stroked_volume
from hipviewer.hmm3d.interactive.islands import islands_near, labels_near
from hipviewer.hmm3d.interactive.painting import Painted, Seeds, nearest_by_direction, separate_strokes
from hipviewer.hmm3d.interactive.pieces import find_pieces
from hipviewer.hmm3d.interactive.result import FULL, StrokeSegmentation
from hipviewer.hmm3d.interactive.revision import ROOM, Site, revise
from hipviewer.hmm3d.interactive.volume import StrokedVolume
from hipviewer.io.boxes import (
    Box,
    box_around,
    contains,
    shape_of,
    start_of,
    widened,
)
from hipviewer.io.volume import Volume
from hipviewer.parallel import single_threaded_blas
from hipviewer.progress import SILENT, Progress

_LONG = 0.35  # of an island's box
_BARELY_FENCED, _FENCED = 4, 17  # directions of 26 in which other strokes lie; three whole loops cover 18


def correct_with_strokes(
    volume: Volume | np.ndarray,
    strokes: Volume | np.ndarray | Painted,
    previous: StrokeSegmentation | Volume | np.ndarray,
    *,
    background: int | None = None,
    mask: Volume | np.ndarray | None = None,
    progress: Progress = SILENT,
) -> StrokeSegmentation:
    """Correct a segmentation near the strokes that it does not yet obey, and leave the rest as it is.

    Parameters
    ----------
    volume, mask
        As for `segment_from_strokes`.
    strokes
        All the strokes so far. Those that were added, painted over or erased since `previous` are found here.
    previous
        A result from strokes, or any label map, such as a model's. It is not changed.
    background
        For a label map: the value of the strokes that take voxels away from the structures.

    Returns
    -------
    StrokeSegmentation
        Its `changed` is the box in which it differs from `previous`.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(0, 0.2, (30, 30, 30))
    >>> image[8:22, 8:22, 8:22] += 1
    >>> labels = np.zeros(image.shape, np.uint8)
    >>> labels[8:22, 8:22, 8:18] = 1  # misses the top of the cube
    >>> strokes = np.zeros(image.shape, np.uint8)
    >>> strokes[11:19, 15, 20] = 1
    >>> int(hipviewer.correct_with_strokes(image, strokes, labels, background=9).labels[15, 12, 20])
    1
    """
    progress.report(0, "Correcting near the strokes")
    volume = as_volume(volume)
    stroked, painted = stroked_volume(volume, mask), painted_voxels(strokes, volume)
    if not isinstance(previous, StrokeSegmentation):
        if background is None:
            raise SettingNeeded("background", "Say which value of the strokes marks the background.")
        previous = StrokeSegmentation.from_labels(label_map(previous, volume), background)
    if previous.shape != stroked.shape:
        raise HipviewerError("The segmentation to correct belongs to a volume of another shape.")
    usable = usable_strokes(stroked, painted, previous.background)
    new, erased = usable.absent_from(previous.painted), previous.painted.bare_in(painted)
    state = replace(previous, painted=painted, changed=None, excluded=stroked.excluded)
    gaining = set(new.labels.tolist()) - {previous.background}
    losing = labels_near(previous, np.concatenate([new.points, erased.points]), stroked.spacing) - gaining
    labels = [*sorted(losing), *sorted(gaining)]  # so that those which gain find the voxels free
    with single_threaded_blas():
        for index, label in enumerate(labels):
            site = Site(new.points[new.labels == label], new.points[new.labels != label], erased.points)
            correction = _Correction(stroked, previous, label, Seeds.of(usable, label))
            state = correction.apply(state, site, progress.step(index, len(labels)))
    progress.report(1)
    return replace(_stamped(state, new), notes=describe_conflicts(stroked, painted, previous.background))


@dataclass(frozen=True, eq=False)
class _Correction:
    """The correction of one structure, given all the strokes for and against it."""

    volume: StrokedVolume
    previous: StrokeSegmentation
    label: int
    seeds: Seeds

    def apply(self, state: StrokeSegmentation, site: Site, progress: Progress) -> StrokeSegmentation:
        strokes = separate_strokes(site.added)
        undrawn = [site.added[:0]]
        for box in progress.over(islands_near(state, self.label, site.points, self.volume.spacing)):
            around = widened(box, ROOM * np.array(shape_of(box)), state.shape)
            added = np.concatenate(
                [site.added[:0], *(each for each in strokes if contains(around, each).any())]
            )
            strokes = [each for each in strokes if not contains(around, each).any()]
            here = Site(
                added, site.taken[contains(around, site.taken)], site.erased[contains(around, site.erased)]
            )
            box = here.box(box, state.shape)
            own = self.seeds.own[contains(box, self.seeds.own)]
            if state.from_strokes and len(here.points) and self._is_still_being_drawn(own, here, box):
                state = granted(
                    state, Claim(self.label, box, np.zeros(shape_of(box), np.uint8, "F")), self.previous
                )
                undrawn.append(own)
            elif contains(box, here.points).any():
                old = Claim(self.label, box, probability_of(state, self.label, box))
                revised = revise(self.volume, old, self.seeds, here, from_strokes=state.from_strokes)
                state = granted(state, revised, self.previous)
        return self._drawn(state, np.concatenate(undrawn + strokes), progress)

    def _is_still_being_drawn(self, own: np.ndarray, site: Site, box: Box) -> bool:
        """Whether the site outlines a piece more than it corrects one, so that it is better found afresh."""
        if len(site.erased) or not len(own):
            return True
        spacing = self.volume.spacing
        fence = Seeds.of(self.previous.painted, self.label).others
        fence = fence[contains(widened(box, np.array(shape_of(box)) / 2, self.volume.shape), fence)]
        directions = len(nearest_by_direction((fence - own.mean(axis=0)) * spacing))
        length = np.linalg.norm(np.ptp(site.points * spacing, axis=0))
        is_long = length > _LONG * np.prod(shape_of(box) * spacing) ** (1 / 3)
        return directions < (_FENCED if is_long else _BARELY_FENCED)

    def _drawn(self, state: StrokeSegmentation, own: np.ndarray, progress: Progress) -> StrokeSegmentation:
        """`state` with the pieces that these strokes mark, found from nothing."""
        for piece in find_pieces(Seeds(own, self.seeds.others), self.volume) if len(own) else []:
            claim = claim_piece(self.volume, self.label, piece, progress.quiet())
            structures, errors = state.part(claim.box)
            held = (FULL - errors) * (structures == self.label)
            state = granted(
                state, replace(claim, probability=np.maximum(claim.probability, held)), self.previous
            )
        return state


def _stamped(state: StrokeSegmentation, new: Painted) -> StrokeSegmentation:
    """`state` with every new stroke's own voxels as painted, however sure another structure is."""
    wanted = np.where(new.labels == state.background, 0, new.labels)
    wrong = state.structures_at(new.points) != wanted
    if not wrong.any():
        return state
    box = box_around(new.points[wrong], 0, state.shape)
    structures, errors = state.part(box)
    index = tuple((new.points[wrong] - start_of(box)).T)
    structures[index], errors[index] = wanted[wrong], 0
    return state.with_part(box, structures, errors)
