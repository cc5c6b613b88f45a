"""Outlining and measuring every finding of a data set, as an analysis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from hipviewer.analyses.evaluate.mammograms.detector_marks import OUTLINES, ImageMarks
from hipviewer.analyses.evaluate.mammograms.reference import rows_by_image
from hipviewer.datasets.dataset import MAX_ROI_SIDE, Box, Dataset, Roi
from hipviewer.datasets.rois import locate, read_source, reason_for, shape_of
from hipviewer.detection.outlines.measures import MassMeasures, measure_mass
from hipviewer.detection.outlines.outline import Outline
from hipviewer.detection.outlines.tracing import outline_mass
from hipviewer.errors import HipviewerError
from hipviewer.figures.plot import Axis, Cell, Figure, Histogram, Plot, Table, marked
from hipviewer.io.image import Image
from hipviewer.io.mask import read_mask
from hipviewer.io.skipped import Skipped
from hipviewer.parallel import map_chunks
from hipviewer.progress import SILENT, Progress
from hipviewer.schema import stored_as
from hipviewer.spelling import counted, means_normal
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item, fingerprints, roi_key

MEASURES = {
    "diameter": ("Diameter", ".1f"),
    "longest_diameter": ("Longest", ".1f"),
    "area": ("Area", ".0f"),
    "contrast": ("Contrast", ".4g"),
    "contrast_to_noise": ("CNR", ".1f"),
    "margin_sharpness": ("Sharpness", ".2f"),
    "spiculation": ("Spiculation", ".2f"),
    "circularity": ("Circularity", ".2f"),
}
"""The title and format of each attribute of `MassMeasures`."""
_MIDDLE_OF_MARK = 0.6  # of its box
_POWERS = {"diameter": "", "longest_diameter": "", "area": "2"}
_HISTOGRAM_BINS = 20


@stored_as("OutlinedFinding", "key file label outline measures")
@dataclass(frozen=True, eq=False)
class OutlinedFinding:
    """`key` tells its row from the data set's others."""

    key: str
    file: str
    label: str
    outline: Outline
    measures: MassMeasures


@stored_as("OutlinedFindings", "findings skipped")
@dataclass(frozen=True, eq=False)
class OutlinedFindings:
    """The details of `run_outlines`: each finding's `outline` and `measures`, and what was `skipped`."""

    findings: tuple[OutlinedFinding, ...]
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True, kw_only=True)
class OutlineRequest:
    """What `run_outlines` is to do. `dataset` holds findings in mammograms, or ROIs with a mass at the centre."""

    dataset: Item[Dataset]


def run_outlines(request: OutlineRequest, progress: Progress = SILENT) -> Result[OutlinedFindings]:
    """Outline and measure every finding. An outline that was drawn or corrected is kept as it is.

    Parameters
    ----------
    request
        The data set. What is excluded or labelled as normal is passed over.

    Returns
    -------
    Result
        With `OutlinedFindings` as its details.

    Examples
    --------
    >>> masses = hipviewer.Study().add_dataset(dataset.subset(range(4)))
    >>> outlined = hipviewer.run_outlines(hipviewer.OutlineRequest(dataset=masses)).details
    >>> [each.measures.unit for each in outlined.findings]
    ['mm', 'mm']
    """
    item = request.dataset
    details = outline_findings(item.value, progress)
    if not details.findings:
        reason = f" {details.skipped[0].file} {details.skipped[0].reason}" if details.skipped else ""
        raise HipviewerError(f"“{item.name}” has no finding to outline. Open or draw their boxes.{reason}")
    names = Commands(item)
    unit = "mm" if any(each.measures.unit == "mm" for each in details.findings) else "pixels"
    sized = [each.measures for each in details.findings if each.measures.unit == unit]
    low, middle, high = np.percentile([each.diameter for each in sized], [25, 50, 75])
    headline = f"The finding in “{item.name}” had a diameter of {middle:.1f} {unit}."
    if len(sized) > 1:
        headline = (
            f"The median diameter of {len(sized):,} outlined findings in “{item.name}” was {middle:.1f} {unit} "
            f"(quartiles {low:.1f} to {high:.1f})."
        )
    left_out = len(details.findings) - len(sized)
    notes = (
        [f"The summary leaves out {counted(left_out, 'finding')} of unknown pixel size."] if left_out else []
    )
    if details.skipped:
        notes.append(f"Not outlined, as unusable: {counted(len(details.skipped), 'finding')}.")
    methods = (
        f"In “{item.name}”, {counted(len(details.findings), 'finding')} were outlined within their boxes by dynamic "
        "programming over rays from the centre, unless an outline had been drawn or corrected. Diameter is that of "
        "a circle of the same area, and contrast is against the tissue 1 to 5 mm outside."
    )
    return Result(
        OUTLINES,
        f"Masses of {item.name}",
        fingerprints(item),
        methods=" ".join([methods, *notes]),
        commands=names.lines(["outline", names.dataset(item), "-o", output_name("findings", ".csv")]),
        figures=_figures(sized, " ".join(notes), simulated=item.simulated),
        details=details,
        simulated=item.simulated,
        headline=headline,
    )


def outline_findings(dataset: Dataset, progress: Progress = SILENT) -> OutlinedFindings:
    masses = (
        roi for roi in dataset.included if (roi.is_finding or roi.label) and not means_normal(roi.label)
    )
    chunks = map_chunks(_outline_image, rows_by_image(masses).values(), progress)
    outcomes = [outcome for chunk in chunks for outcome in chunk]
    return OutlinedFindings(
        tuple(each for each in outcomes if isinstance(each, OutlinedFinding)),
        tuple(each for each in outcomes if isinstance(each, Skipped)),
    )


def outline_of(roi: Roi, image: Image) -> Outline:
    """The row's own outline or that of its mask, or else the one that its box gives."""
    if roi.outline:
        return Outline.of(roi.outline)
    box = locate(roi, image.pixels.shape)
    if roi.mask and not roi.box:
        mask = read_mask(roi.mask, roi.frame)
        return Outline(Outline.of_mask(mask).points * np.divide(image.pixels.shape, mask.shape)[::-1])
    return outline_mass(image, box)


def outline_mark(image: Image, marks: ImageMarks, rank: int) -> Outline:
    """Of the mark of this rank, from 0. Its box, if it has one, is a guide and no limit."""
    (x, y), boxes = marks.places[rank].clip(0, image.pixels.shape[::-1]).tolist(), marks.boxes
    return outline_mass(
        image, (x, y), size=None if boxes is None else np.mean(boxes[rank, 2:] - boxes[rank, :2])
    )


def outline_click(image: Image, at: tuple[float, float] | Box, marks: ImageMarks | None) -> Outline:
    """A click near the middle of a mark takes its size from it, which finds the margin of a large mass."""
    if not isinstance(at, Box) and marks is not None and marks.boxes is not None:
        sides = marks.boxes[:, 2:] - marks.boxes[:, :2]
        is_near = (np.abs(marks.places - at) <= _MIDDLE_OF_MARK * sides / 2).all(axis=1)
        if is_near.any():
            return outline_mass(image, at, size=sides[is_near.argmax()].mean())
    return outline_mass(image, at)


def measure_cells(measures: MassMeasures) -> dict[str, float | None]:
    """By the headings of an exported table, which give the unit."""
    cells = {}
    for name in MEASURES:
        heading = (
            f"{name}_{'mm' if measures.unit == 'mm' else 'px'}{_POWERS[name]}" if name in _POWERS else name
        )
        value = getattr(measures, name)
        cells[heading] = round(value, 3) if math.isfinite(value) else None
    return cells


def measure_titles(unit: str) -> dict[str, str]:
    units = {name: f" ({unit}{'²' if power and unit == 'mm' else ''})" for name, power in _POWERS.items()}
    return {name: title + units.get(name, "") for name, (title, _) in MEASURES.items()}


def with_measures(dataset: Dataset, outlined: OutlinedFindings) -> Dataset:
    """With each finding's outline, and its measures as columns."""
    by_key = {each.key: each for each in outlined.findings}
    rois = []
    for roi in dataset.rois:
        if found := by_key.get(roi_key(roi)):
            cells = {
                n: "" if value is None else str(value) for n, value in measure_cells(found.measures).items()
            }
            roi = replace(roi, outline=found.outline.flat(), columns={**roi.columns, **cells})
        rois.append(roi)
    return replace(dataset, rois=tuple(rois))


def findings_table(findings: Sequence[OutlinedFinding]) -> Table:
    units = {each.measures.unit for each in findings}
    titles = measure_titles(min(units) if len(units) == 1 else "mm or pixels")
    rows = [
        [PurePath(each.file).name, each.label, *(getattr(each.measures, name) for name in MEASURES)]
        for each in findings
    ]
    return Table("Each finding", ["File", "Label", *titles.values()], rows, formats=_formats(titles))


def _outline_image(rows: Sequence[Roi]) -> list[OutlinedFinding | Skipped]:
    outcomes: list[OutlinedFinding | Skipped] = []
    for roi in rows:
        try:
            if not roi.is_finding and max(shape_of(roi)) > MAX_ROI_SIDE:
                raise HipviewerError("has a finding whose place is not known. Draw that finding.")
            image = read_source(roi)
            outline = outline_of(roi, image)
            outcomes.append(
                OutlinedFinding(roi_key(roi), roi.file, roi.label, outline, measure_mass(image, outline))
            )
        except HipviewerError as fault:
            outcomes.append(Skipped(roi.file, reason_for(roi, fault)))
    return outcomes


def _formats(titles: Mapping[str, str]) -> dict[str, str]:
    return {title: MEASURES[name][1] for name, title in titles.items()}


def _figures(measures: Sequence[MassMeasures], caption: str, *, simulated: bool) -> list[Figure]:
    titles, rows = measure_titles(measures[0].unit), list[list[Cell]]()
    for name, title in titles.items():
        values = np.array([getattr(each, name) for each in measures])
        if (known := values[np.isfinite(values)]).size:
            low, middle, high = (format(v, MEASURES[name][1]) for v in np.percentile(known, [25, 50, 75]))
            rows.append([title, middle, f"{low} to {high}"])
    counts, edges = np.histogram([each.diameter for each in measures], _HISTOGRAM_BINS)
    bars = [Histogram("", edges, counts)]
    return [
        Table(marked("Measures of the masses", simulated), ["Measure", "Median", "Quartiles"], rows, caption),
        Plot(
            marked("Sizes of the masses", simulated),
            Axis(titles["diameter"]),
            Axis("Findings", integer=True),
            bars,
        ),
    ]
