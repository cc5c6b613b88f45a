"""What is under review, and what stands on each mammogram. It holds no widget."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np

from hipviewer.analyses.evaluate.figures.scan import FINDING_COLOUR, MARK_COLOUR
from hipviewer.analyses.evaluate.mammograms.detector_marks import DetectorMarks, ImageKey, image_key
from hipviewer.analyses.evaluate.mammograms.reference import rows_by_image
from hipviewer.analyses.evaluate.mammograms.review import (
    MarkQueue,
    Place,
    decided_place,
    decision_at,
    decision_text,
    holds,
    is_known_finding,
)
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.decisions import REJECTED, decision_of
from hipviewer.datasets.rois import locate
from hipviewer.detection.outlines.outline import Outline
from hipviewer.detection.outlines.surroundings import pixel_steps
from hipviewer.errors import FileError
from hipviewer.figures.plot import GREY, PALETTE
from hipviewer.gui.widgets.image.annotations import Mark
from hipviewer.io.image import Image
from hipviewer.study.state import Item, roi_key

_ACCEPTED_COLOUR = PALETTE[0]
_OTHER_COLOURS = {"Pink": PALETTE[3], "Violet": PALETTE[7], "Yellow": PALETTE[6]}
_RING_MILLIMETRES = 16


@dataclass(frozen=True)
class Target:
    """What is pointed at: a mark at its `position` in the queue, a known `finding` by its key, or a decision.

    With no `place`, it is only a mammogram.
    """

    key: ImageKey
    place: Place | None = None
    position: int | None = None
    finding: str = ""


@dataclass(frozen=True, eq=False)
class ReviewSession:
    """`marks` are under review, and those of the `others` are only shown beside them."""

    item: Item[Dataset]
    marks: DetectorMarks
    queue: MarkQueue
    others: Sequence[DetectorMarks]
    count: int

    @cached_property
    def rows(self) -> dict[ImageKey, list[Roi]]:
        return rows_by_image(self.item.value.rois)

    @cached_property
    def mammograms(self) -> list[Roi]:
        """A row of each, in the data set's order."""
        return [rows[0] for rows in self.rows.values()]

    @cached_property
    def decided(self) -> int:
        reviewed = {image_key(roi) for roi in self.item.value.rois if decision_of(roi)}
        positions = (position for key in reviewed for position in self.queue.positions_on(key))
        return sum(self.decision(self.target_at(position)) is not None for position in positions)

    @cached_property
    def is_judged(self) -> bool:
        """Whether findings of patients that the detector has not seen give it a FROC."""
        unseen = (self.rows.get(image_key(image), ()) for image in self.marks.images if not image.trained_on)
        return any(is_known_finding(roi) for rows in unseen for roi in rows)

    @property
    def legend(self) -> str:
        """Whose the other marks are."""
        return " ".join(
            f"{colour}: {other.name}." for other, colour in zip(self.others, cycle(_OTHER_COLOURS))
        )

    def score_text(self, position: int) -> str:
        """A probability is never given as none or all, since no detector is sure."""
        mark = self.queue[position]
        if mark.image.probabilities is None:
            return f"{mark.image.scores[mark.rank]:.3g}"
        probability = mark.image.probabilities[mark.rank]
        return (
            "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"
        )

    @property
    def score_name(self) -> str:
        return "Probability" if len(self.queue) and self.queue[0].image.probabilities is not None else "Score"

    def may_be_test(self, key: ImageKey) -> bool:
        """Whether nothing but its use says if this is a test patient."""
        positions = self.queue.positions_on(key)
        is_trained_on = bool(positions) and self.queue[positions[0]].image.trained_on
        return self.is_judged and not is_trained_on and self.rows[key][0].split != "train"

    def target_at(self, position: int) -> Target:
        mark = self.queue[position]
        return Target(image_key(mark.image), mark.place, position)

    def best_on(self, keys: Sequence[ImageKey]) -> Target:
        positions = [position for key in keys for position in self.queue.positions_on(key)]
        return self.target_at(min(positions)) if positions else Target(keys[0])

    def next_undecided(self, start: int) -> int | None:
        positions = range(start, len(self.queue))
        return next((at for at in positions if self.decision(self.target_at(at)) is None), None)

    def decision(self, target: Target) -> Roi | None:
        if target.place is None or target.finding:
            return None
        return decision_at(self.rows.get(target.key, ()), target.place)

    def row(self, target: Target) -> Roi | None:
        """The known finding or the decision."""
        known = (roi for roi in self.rows.get(target.key, ()) if roi_key(roi) == target.finding)
        return next(known, None) or self.decision(target)

    def target_near(self, key: ImageKey, place: Place, image: Image) -> Target | None:
        """What a click means. A mark wins over the box that it lies in."""
        marks = [self.target_at(position) for position in self.queue.positions_on(key)]
        distances = [np.hypot(*np.subtract(mark.place or 0, place) * pixel_steps(image)) for mark in marks]
        if marks and min(distances) < _RING_MILLIMETRES / 2:
            return marks[int(np.argmin(distances))]
        for roi in self.rows[key]:
            if roi.box and decision_of(roi) and holds(roi.box, place):
                return Target(key, decided_place(roi))
        for roi, box in self._known_boxes(key, image):
            if holds(box, place):
                return Target(key, box.centre, finding=roi_key(roi))
        return None

    def drawn(
        self, key: ImageKey, image: Image, target: Target | None, outline: Outline | None, *, with_known: bool
    ) -> list[Mark]:
        """What to draw on a mammogram. `outline` is that of the target."""
        ring, is_here = _RING_MILLIMETRES / pixel_steps(image), target is not None and target.key == key
        chosen = self.row(target) if target and is_here else None
        drawn = [
            Mark(box, FINDING_COLOUR, dashed=True) for _, box in self._known_boxes(key, image) if with_known
        ]
        for other, colour in zip(self.others, cycle(_OTHER_COLOURS.values())):
            drawn += _others_marks(other, key, self.count, ring, colour)
        for position in self.queue.positions_on(key):
            mark = self.target_at(position)
            if mark != target and mark.place and self.decision(mark) is None:
                drawn.append(Mark(Box.around(*mark.place, *ring), MARK_COLOUR, round=True))
        for roi in self.rows.get(key, ()):
            if roi.box and decision_of(roi) and roi is not chosen:
                drawn.append(
                    Mark(roi.box, _colour_of(roi), dashed=decision_of(roi) == REJECTED, outline=roi.outline)
                )
        if is_here and outline is not None:
            text = decision_text(chosen) or (chosen.label if chosen else "this mark")
            drawn.append(Mark(outline.box, _colour_of(chosen), text, selected=True, outline=outline.flat()))
        return drawn

    def _known_boxes(self, key: ImageKey, image: Image) -> list[tuple[Roi, Box]]:
        boxes = []
        for roi in filter(is_known_finding, self.rows.get(key, ())):
            try:
                box = locate(roi, image.pixels.shape)
            except FileError:  # the Data page's checks tell of it
                continue
            boxes += [(roi, box)] if box else []
        return boxes


def _colour_of(row: Roi | None) -> str:
    if row is None:
        return MARK_COLOUR
    return {"": FINDING_COLOUR, REJECTED: GREY}.get(decision_of(row), _ACCEPTED_COLOUR)


def _others_marks(
    detector: DetectorMarks, key: ImageKey, count: int, ring: np.ndarray, colour: str
) -> list[Mark]:
    marks = detector.by_image.get(key)
    if marks is None:
        return []
    if marks.boxes is not None:
        return [Mark(Box(*edges), colour) for edges in marks.boxes[:count].tolist()]
    return [Mark(Box.around(x, y, *0.7 * ring), colour, round=True) for x, y in marks.places[:count].tolist()]
