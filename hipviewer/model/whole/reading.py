"""Reading a mammogram for training: as an example for the networks, and as ROIs for the model's other parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipviewer.datasets.dataset import Roi
from hipviewer.datasets.extraction.mammogram import ResampledGrid, boxes_of
from hipviewer.datasets.extraction.plan import Mammogram
from hipviewer.datasets.rois import read_source
from hipviewer.datasets.views import View
from hipviewer.detection.whole.breast import MAP_STEP, PIXEL_SIZE, WINDOW, Breast
from hipviewer.detection.whole.examples import Example, inside_boxes
from hipviewer.imaging.copies import fingerprint
from hipviewer.io.image import Image
from hipviewer.model.whole.choice import UNNAMED, Chosen, is_lesion
from hipviewer.model.whole.prepared import PreparedMammogram, check_length

_AT_PEAKS, _AT_RANDOM = 2, 1  # ROIs of normal tissue from each mammogram


@dataclass(frozen=True, eq=False)
class CutRoi:
    """A window on the mammogram with this `fingerprint`. `row` gives its label, patient and columns."""

    image: Image
    row: Roi
    fingerprint: bytes


@dataclass(frozen=True, eq=False)
class TrainingMammogram:
    """`rois` are its findings and some ordinary tissue, and `rejected` the normal places that its rows name."""

    plan: Mammogram
    example: Example
    fingerprint: bytes
    rois: list[CutRoi]
    rejected: list[CutRoi]

    def cut(self, places: np.ndarray, labels: Sequence[str]) -> list[CutRoi]:
        """Read it again, for the ROIs about `places` of its breast."""
        breast, row = self.example.breast, self.plan.first
        windows = PreparedMammogram.of(read_source(row), breast).windows(breast.pose.to_image(places))
        return [
            CutRoi(window, _elsewhere(row, label), self.fingerprint)
            for window, label in zip(windows, labels, strict=True)
        ]


def read_for_training(
    plan: Mammogram, view: View, chosen: Chosen, random: np.random.Generator
) -> TrainingMammogram:
    """A finding of another class than the positive is a place not to mark, and one of no class teaches nothing.

    The example's exam and group are left at 0.
    """
    source = read_source(plan.first)
    check_length(source)
    prepared, known_by = PreparedMammogram.of(source), fingerprint(source.pixels)
    grid, pose = ResampledGrid(source, prepared.image, PIXEL_SIZE), prepared.breast.pose

    def boxes(rows: Sequence[Roi]) -> np.ndarray:
        found = [grid.from_source(box) for row in rows for box in boxes_of(row, plan, source.pixels.shape)]
        centres, sides = np.reshape(
            [(box.centre, (box.width, box.height)) for box in found], (-1, 2, 2)
        ).swapaxes(0, 1)
        return np.hstack(
            [pose.to_breast(centres), np.maximum(sides[:, ::-1] if pose.transposed else sides, 1)]
        )

    def cut(rows: Sequence[Roi], places: np.ndarray) -> list[CutRoi]:
        windows = prepared.windows(pose.to_image(places[:, :2]))
        return [CutRoi(window, row, known_by) for window, row in zip(windows, rows, strict=True)]

    taught = [row for row in plan.findings if is_lesion(row) and (row.label or chosen.positive == UNNAMED)]
    lesions = [replace(row, label=row.label or UNNAMED) for row in taught]
    findings = boxes([row for row in lesions if row.label == chosen.positive])
    others = boxes([row for row in lesions if row.label != chosen.positive])
    ignored = boxes([row for row in plan.avoided if is_lesion(row) and not any(row is own for own in taught)])
    normal = boxes([row for row in plan.findings if not is_lesion(row)])
    normal, others = (each[~inside_boxes(each[:, :2], findings).any(axis=1)] for each in (normal, others))
    example = Example(
        prepared.breast, findings, np.vstack([normal, others]), ignored, not plan.no_negatives, view, 0, 0
    )

    ordinary = np.empty((0, 2))
    if example.complete:
        ordinary = _ordinary_places(prepared.breast, np.vstack([findings, others, ignored]), random)
    tissue = _elsewhere(plan.first, chosen.normal)
    rois = cut(lesions, boxes(lesions)) + cut([tissue] * len(ordinary), ordinary)
    return TrainingMammogram(plan, example, known_by, rois, cut([tissue] * len(normal), normal))


def _elsewhere(row: Roi, label: str) -> Roi:
    return replace(row, label=label, columns=row.mammogram_columns)


def _ordinary_places(breast: Breast, lesions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Bright places and random ones, whose windows are clear of every lesion and lie well inside the breast."""
    depths = breast.depths()
    deep = depths >= min(0.6 * WINDOW, 0.7 * depths.max())

    def usable(places: np.ndarray) -> np.ndarray:
        columns, rows = (places // MAP_STEP).astype(int).T
        near = inside_boxes(places, lesions + np.array([0, 0, WINDOW, WINDOW])).any(axis=1)
        return places[deep[rows, columns] & ~near]

    peaks, brightness = breast.bright_peaks()
    anywhere = random.permutation(np.argwhere(deep)[:, ::-1] + 0.5) * MAP_STEP
    return np.vstack(
        [usable(peaks[np.argsort(-brightness, kind="stable")])[:_AT_PEAKS], usable(anywhere)[:_AT_RANDOM]]
    )
