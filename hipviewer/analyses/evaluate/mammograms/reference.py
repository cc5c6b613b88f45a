"""A data set's mammograms as a reference standard, known from the table and the files' headers alone."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from hipviewer.analyses.evaluate.mammograms.detector_marks import ImageKey, image_key
from hipviewer.analyses.evaluate.mammograms.settings import SIZE
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.decisions import (
    DECISION_COLUMN,
    HELD_OUT_COLUMN,
    REJECTED,
    decision_of,
    without_decisions,
)
from hipviewer.datasets.rois import header_of, locate, shape_of, spacing_of
from hipviewer.datasets.views import exam_of, view_of
from hipviewer.errors import FileError, HipviewerError, SettingNeeded
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import means_normal, name_key
from hipviewer.stats.cases import first_cases
from hipviewer.stats.classes import class_key, listed
from hipviewer.stats.groups import UNKNOWN, Grouping, subgroups_of, useful_subgroups

_SIZE_LIMITS = (10, 20)  # mm, as between the tumour stages T1b, T1c and T2
_SIZE_NAMES = ("up to 10 mm", "over 10 to 20 mm", "over 20 mm", UNKNOWN)


@dataclass(frozen=True, eq=False)
class ReferenceImage:
    """One mammogram.

    Attributes
    ----------
    findings
        The rows that count, each with its box.
    is_positive
        It has such a finding, whether or not the place is known.
    patient
        A code. A mammogram of no known patient has one of its own.
    breast
        What the views of one breast share, or None where the side is unknown.
    """

    row: Roi
    findings: tuple[Roi, ...]
    is_positive: bool
    patient: int
    breast: Hashable | None
    spacing: tuple[float, float] | None

    @property
    def boxes(self) -> list[Box]:
        return [roi.box for roi in self.findings if roi.box]

    @property
    def is_located(self) -> bool:
        return bool(self.findings) or not self.is_positive


@dataclass(frozen=True, eq=False)
class FindingGroups:
    """The groups of a column. `groups` has a code for each image if it is `of_images`, and else each finding."""

    groups: Grouping
    of_images: bool


def rows_by_image(rois: Iterable[Roi]) -> dict[ImageKey, list[Roi]]:
    rows: dict[ImageKey, list[Roi]] = {}
    for roi in rois:
        rows.setdefault(image_key(roi), []).append(roi)
    return rows


def reference_rows(dataset: Dataset, *, with_accepted: bool = False) -> list[Roi]:
    rows = list(without_decisions(dataset).included)
    if with_accepted:
        images = set(map(image_key, rows))
        accepted = (roi for roi in dataset.included if decision_of(roi) not in ("", REJECTED))
        rows += [roi for roi in accepted if image_key(roi) in images]
    return rows


def counted_labels(rois: Sequence[Roi], usual: str, asked: str | None = None) -> tuple[set[str], list[str]]:
    """The keys of the labels that count as findings, and notes. They are all, unless `usual` is among them."""
    marked = [roi for roi in rois if roi.is_finding and not means_normal(roi.label)]
    labelled = marked or [roi for roi in rois if roi.label and not means_normal(roi.label)]
    labels, positive = {class_key(roi.label) for roi in labelled}, class_key(asked or usual)
    if asked and positive not in labels:
        raise HipviewerError(f"No finding is labelled '{asked}'. Choose one of: {listed(sorted(labels))}.")
    notes = []
    abnormal = {roi.label for roi in rois if roi.label and not means_normal(roi.label)}
    if doubtful := {label for label in abnormal if class_key(label) not in labels}:
        notes.append(
            f"Rows labelled {listed(sorted(doubtful))} have no box, and count as having no finding. If they have "
            "one, give them the label of the other findings."
        )
    if positive not in labels or len(labels) == 1:
        return labels, notes
    return {positive}, [f"Only findings labelled '{positive}' count; a mark on another is false.", *notes]


def reference_images(
    rois: Sequence[Roi], labels: Collection[str], progress: Progress = SILENT
) -> list[ReferenceImage]:
    groups = list(rows_by_image(rois).values())
    patients, images = first_cases([rows[0].patient for rows in groups]).tolist(), []
    for index, rows in enumerate(progress.over(groups, "Reading the reference standard")):
        row, counted = rows[0], [roi for roi in rows if class_key(roi.label) in labels]
        findings = (roi if roi.box else replace(roi, box=locate(roi, shape_of(roi))) for roi in counted)
        placed = tuple(roi for roi in findings if roi.box)
        header = None
        with suppress(FileError):  # the table may say all that is needed
            header = header_of(row)
        patient, side = index if patients[index] < 0 else patients[index], view_of(row, header).side
        breast = (patient, exam_of(row, header), side) if side and patients[index] >= 0 else None
        is_positive = bool(placed) or any(roi.label for roi in counted)
        images.append(ReferenceImage(row, placed, is_positive, patient, breast, spacing_of(row)))
    return images


def column_choices(dataset: Dataset) -> list[str]:
    """The columns that divide the findings into a few groups."""
    rois = [roi for roi in without_decisions(dataset).included if roi.is_finding]
    names = [name for name in dataset.column_names if name not in (DECISION_COLUMN, HELD_OUT_COLUMN)]
    useful = useful_subgroups({name: [_cell(roi, name) for roi in rois] for name in [*names, "label"]})
    return list(dict.fromkeys([SIZE, *useful]))


def finding_groups(images: Sequence[ReferenceImage], column: str) -> FindingGroups:
    """A column describes images if its name says so, or if normal images have it too."""
    findings = [roi for image in images for roi in image.findings]
    names = dict.fromkeys(name for roi in (*findings, *(i.row for i in images)) for name in roi.columns)
    known = {name_key(name): name for name in (SIZE, "label", "split", *names)}
    if name_key(column) not in known:
        raise SettingNeeded(
            "by", f"There is no column '{column}'. Choose one of: {', '.join(known.values())}."
        )
    name = known[name_key(column)]
    if name == SIZE and SIZE not in names:
        return FindingGroups(_sizes(images), of_images=False)
    of_normals = {_cell(image.row, name) for image in images if not image.is_positive} - {""}
    is_constant = all(len({_cell(roi, name) for roi in image.findings}) <= 1 for image in images)
    is_shared = not of_normals.isdisjoint(_cell(roi, name) for roi in findings)
    of_images = is_constant and (is_shared or name == "split" or name in images[0].row.mammogram_columns)
    groups = subgroups_of([_cell(roi, name) for roi in ([i.row for i in images] if of_images else findings)])
    if groups is None:
        raise SettingNeeded("by", f"The column '{name}' has too many values for subgroups. Choose another.")
    return FindingGroups(groups, of_images)


def _cell(roi: Roi, name: str) -> str:
    return roi.columns.get(name, getattr(roi, name) if name in ("label", "split") else "")


def _sizes(images: Sequence[ReferenceImage]) -> Grouping:
    sizes = np.array(
        [
            max(box.height * image.spacing[0], box.width * image.spacing[1]) if image.spacing else np.nan
            for image in images
            for box in image.boxes
        ]
    )
    if np.isnan(sizes).all():
        raise SettingNeeded("pixel_size", "The findings' sizes are unknown. Give the mammograms' pixel size.")
    codes = np.where(np.isnan(sizes), len(_SIZE_NAMES) - 1, np.searchsorted(_SIZE_LIMITS, sizes.round(6)))
    return Grouping(_SIZE_NAMES, codes)
