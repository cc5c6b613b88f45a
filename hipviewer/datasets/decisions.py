"""A reviewer's decisions on marks. Each is a row of the data set, so it is saved, merged and exported with it.

Decisions teach a detector, but are no reference standard: they were made with its marks in sight.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.edits import known_spelling
from hipviewer.io.patient_codes import patient_key
from hipviewer.spelling import folded, means_normal

DECISION_COLUMN, HELD_OUT_COLUMN = "decision", "held_out"
DECISIONS = ACCEPTED, REJECTED, RELABELLED, ADDED = "accepted", "rejected", "relabelled", "added"
"""`ADDED` is a finding that no mark pointed at. A rejected mark is labelled as normal tissue."""
TEST_SPLITS = ("test", "validation")
ON_KNOWN_FINDING = "Decision on a known finding"


def decision_of(roi: Roi) -> str:
    """One of `DECISIONS`, or an empty string for any other row."""
    cell = roi.columns.get(DECISION_COLUMN)
    return folded(cell) if cell and folded(cell) in DECISIONS and (roi.box or roi.origin) else ""


def without_decisions(dataset: Dataset) -> Dataset:
    """The reference standard. A mammogram that has nothing but decisions stays, as an unlabelled one."""
    if not any(map(decision_of, dataset.rois)):
        return dataset
    rois, listed = [], {roi.path for roi in dataset.rois if not decision_of(roi)}
    for roi in dataset.rois:
        if not decision_of(roi):
            rois.append(roi)
        elif roi.path not in listed:
            listed.add(roi.path)
            rois.append(_on_mammogram_of(roi, "", None))
    return replace(dataset, rois=tuple(rois))


def reference_rois(dataset: Dataset) -> Dataset:
    """The ROIs that may judge a model: no decision, unless the data set holds nothing else to judge it by."""
    kept = tuple(roi for roi in dataset.rois if not decision_of(roi))
    return replace(dataset, rois=kept) if 0 < len(kept) < len(dataset.rois) else dataset


def without_test_decisions(
    rois: Sequence[Roi], everyone: Iterable[Roi] = (), held_out: Iterable[Roi] = ()
) -> tuple[Roi, ...]:
    """`rois` without the decisions on test patients, which are never trained on.

    A test patient has a row in a test or validation split among `rois` or `everyone`, is among `held_out`, or
    was a test patient when a decision was made.
    """
    if not any(map(decision_of, rois)):
        return tuple(rois)
    tested = {_whose(roi) for roi in (*rois, *everyone) if is_held_out(roi)} | set(map(_whose, held_out))
    return tuple(roi for roi in rois if not (decision_of(roi) and _whose(roi) in tested))


def is_held_out(roi: Roi) -> bool:
    is_flagged = roi.columns.get(HELD_OUT_COLUMN, "").lower() in ("1", "1.0", "yes", "true")
    return roi.split in TEST_SPLITS or (is_flagged and bool(decision_of(roi)))


def decision_row(
    dataset: Dataset,
    mammogram: Roi,
    decision: str,
    box: Box,
    label: str = "",
    *,
    outline: tuple[float, ...] = (),
    held_out: bool = False,
) -> Roi:
    """The row for a decision at `box`, in the image of the row `mammogram`."""
    if decision == REJECTED:
        labels = {roi.label for roi in dataset.rois}
        label = min((name for name in labels if means_normal(name) and name != "0"), default="normal")
    row = _on_mammogram_of(mammogram, known_spelling(dataset, label), box)
    flags = {HELD_OUT_COLUMN: "1"} if held_out else {}
    return replace(row, outline=outline, columns={**row.columns, DECISION_COLUMN: decision, **flags})


def _on_mammogram_of(like: Roi, label: str, box: Box | None) -> Roi:
    columns = like.mammogram_columns if like.is_finding else like.columns
    return Roi(
        like.file,
        like.path,
        label,
        like.patient,
        like.split,
        box,
        like.spacing,
        columns=columns,
        frame=like.frame,
        bit_depth=like.bit_depth,
    )


def _whose(roi: Roi) -> object:
    """A mammogram of no known patient stands for its own."""
    return patient_key(roi.patient) or (roi.origin.path if roi.origin else roi.path)
