"""Reviewing marks: their order, the views that hang together, and what a decision does to the data set."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipviewer.analyses.evaluate.mammograms.detector_marks import (
    DetectorMarks,
    ImageKey,
    ImageMarks,
    image_key,
)
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.decisions import (
    ACCEPTED,
    DECISIONS,
    ON_KNOWN_FINDING,
    REJECTED,
    RELABELLED,
    decision_of,
    decision_row,
    is_held_out,
)
from hipviewer.datasets.rois import locate, read_source, shape_of, spacing_of
from hipviewer.datasets.views import View, exam_of, name_without_view, view_of
from hipviewer.detection.outlines.outline import Outline
from hipviewer.detection.outlines.tracing import outline_mass
from hipviewer.errors import HipviewerError
from hipviewer.io.patient_codes import patient_key
from hipviewer.spelling import means_normal
from hipviewer.stats.classes import class_key
from hipviewer.study.state import Item, Study, roi_key

Place = tuple[float, float]
_PLACE_COLUMNS = ("mark_x", "mark_y")
_RADIUS_COLUMN = "mark_radius"
_SAME_PLACE_MM, _SAME_PLACE_PIXELS = 5, 12
"""How far a decision reaches, and in pixels where their size is unknown. It does not grow with the outline, which
can span several marks: a decision must never settle or replace one that nobody saw."""
_PROJECTION_ORDER = {"CC": 0, "MLO": 1}
_SIDE_ORDER = {"R": 0, "L": 1}


@dataclass(frozen=True)
class QueuedMark:
    """`rank` counts from 0 within its mammogram."""

    image: ImageMarks
    rank: int

    @property
    def place(self) -> Place:
        x, y = self.image.places[self.rank].tolist()
        return x, y


class MarkQueue:
    """The best `count` marks of each mammogram, from the highest score in the whole data set."""

    def __init__(self, marks: DetectorMarks, count: int) -> None:
        self._images = marks.images
        scores = [image.scores[:count] for image in marks.images]
        sizes = np.array(list(map(len, scores)), int)
        self._starts = np.cumsum(sizes) - sizes
        self._order = np.argsort(-np.concatenate([*scores, []]), kind="stable")
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._positions = np.argsort(self._order)
        self._numbers = {image_key(image): number for number, image in enumerate(marks.images)}
        self._sizes = sizes

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, position: int) -> QueuedMark:
        flat = self._order[position]
        return QueuedMark(self._images[self._owners[flat]], int(flat - self._starts[self._owners[flat]]))

    def positions_on(self, key: ImageKey) -> list[int]:
        """Where the marks of one mammogram stand in the queue, best first."""
        if key not in self._numbers:
            return []
        start = self._starts[self._numbers[key]]
        return self._positions[start : start + self._sizes[self._numbers[key]]].tolist()


def hanging_order(mammogram: Roi, others: Iterable[Roi]) -> list[tuple[Roi, View]]:
    """The views of one examination: CC and then MLO, each with the right breast first. `others` has a row of each."""
    visit_of = exam_of if mammogram.patient else name_without_view
    visit = visit_of(mammogram)
    same_patient = (roi for roi in others if roi.patient == mammogram.patient and roi.path != mammogram.path)
    rows = [mammogram, *(roi for roi in same_patient if visit and visit_of(roi) == visit)]

    def place(pair: tuple[Roi, View]) -> tuple[object, ...]:
        roi, view = pair
        projection = _PROJECTION_ORDER.get(view.projection, len(_PROJECTION_ORDER)), view.projection
        return *projection, view.special, _SIDE_ORDER.get(view.side, len(_SIDE_ORDER)), roi.file

    return sorted(((roi, view_of(roi)) for roi in rows), key=place)


def decision_at(rows: Iterable[Roi], place: Place) -> Roi | None:
    """The decision among a mammogram's rows that was made at this place or close by, on any detector's mark."""
    near = {}
    for roi in rows:
        if roi.box and decision_of(roi):
            distance = math.dist(place, decided_place(roi))
            if distance <= _radius_of(roi) and holds(roi.box, place):
                near[distance] = roi
    return near[min(near)] if near else None


def decided_place(decision: Roi) -> Place:
    """Where the mark was. A row that was written by hand may not say."""
    try:
        x, y = (float(decision.columns[name]) for name in _PLACE_COLUMNS)
    except (KeyError, ValueError):
        assert decision.box is not None
        return decision.box.centre
    return x, y


def _radius_of(decision: Roi) -> float:
    try:
        return float(decision.columns[_RADIUS_COLUMN])
    except (KeyError, ValueError):
        return _SAME_PLACE_PIXELS


def decision_text(row: Roi | None) -> str:
    """The decision, or for a mark that was relabelled, its label."""
    decision = decision_of(row) if row else ""
    return row.label if row and decision == RELABELLED else decision


def is_test_patient(study: Study, dataset: Item[Dataset], mammogram: Roi) -> bool:
    """Whether any data set of the study has the patient in a test split, or any model held the patient out."""
    patient = patient_key(mammogram.patient)

    def is_hers(roi: Roi) -> bool:
        return roi.path == mammogram.path or (
            bool(patient and roi.patient) and patient_key(roi.patient) == patient
        )

    for item in {dataset.id: dataset, **{each.id: each for each in study.of_kind("dataset")}}.values():
        held_out = [m.split.test for m in study.of_kind("model") if m.split and m.split.dataset == item.id]
        for roi in filter(is_hers, item.value.rois):
            if is_held_out(roi) or any(roi_key(roi) in keys for keys in held_out):
                return True
    return False


def decide(
    dataset: Dataset,
    file: str,
    place: tuple[float, float],
    decision: str,
    label: str = "mass",
    *,
    frame: int = 0,
    outline: Outline | None = None,
    held_out: bool = False,
) -> Dataset:
    """Record a reviewer's decision on a mark, for training to take in. It replaces any earlier one there.

    Parameters
    ----------
    dataset, file, frame, place
        The mammograms, the one that is marked, and the mark's x and y.
    decision, label
        "accepted", "relabelled" or "added", with the finding's label; or "rejected".
    outline
        By default, the one that the place gives.
    held_out
        Whether this is a test patient, though in no test split. Decisions on those are never trained on.

    Returns
    -------
    Dataset
        With a row for the decision at its end.

    Examples
    --------
    >>> hipviewer.decide(dataset, dataset.rois[1].file, (30, 30), "rejected").rois[-1].columns["decision"]
    'rejected'
    """
    if decision not in DECISIONS:
        raise HipviewerError(f"'{decision}' is not a decision. Choose one of: {', '.join(DECISIONS)}.")
    rows = [roi for roi in dataset.rois if image_key(roi) == (file, frame)]
    if not rows:
        raise HipviewerError(f"The data set has no image '{file}'.")
    if means_normal(label):
        decision = REJECTED
    outline = outline or outline_mass(read_source(rows[0]), place)
    box = outline.box_holding(place)
    row = decision_row(dataset, rows[0], decision, box, label, outline=outline.flat(), held_out=held_out)
    marked_at = {name: f"{value:.1f}" for name, value in zip(_PLACE_COLUMNS, place, strict=True)}
    if spacing := spacing_of(rows[0]):
        marked_at[_RADIUS_COLUMN] = f"{_SAME_PLACE_MM / max(spacing):.1f}"
    row = replace(row, columns={**row.columns, **marked_at})
    if _is_on_known_finding(rows, place):
        row = replace(row, excluded=True, exclusion_reason=ON_KNOWN_FINDING)
    earlier = decision_at(rows, place)
    return replace(dataset, rois=(*(roi for roi in dataset.rois if roi is not earlier), row))


def verdict_for(label: str, positive: str) -> str:
    """The decision that giving a mark this label amounts to."""
    return ACCEPTED if class_key(label) == class_key(positive) else RELABELLED


def _is_on_known_finding(rows: Sequence[Roi], place: Place) -> bool:
    """Training has that finding already, and follows the reference standard."""
    boxes = (roi.box or locate(roi, shape_of(roi)) for roi in filter(is_known_finding, rows))
    return any(box and holds(box, place) for box in boxes)


def is_known_finding(roi: Roi) -> bool:
    return roi.is_finding and not (roi.excluded or decision_of(roi) or means_normal(roi.label))


def holds(box: Box, place: Place) -> bool:
    return box.left <= place[0] <= box.right and box.top <= place[1] <= box.bottom
