"""The figures of a segmentation's segments and lesions: each column once, for tables and for JSON."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from hipviewer.figures.plot import Cell, Table, marked
from hipviewer.io.volume import Volume
from hipviewer.segments.measures import LISTED_LESIONS, MAX_LISTED_VOXELS, Lesion, SegmentMeasures
from hipviewer.stats.overlap import ClassOverlap

PAIRING_COLUMN = "Truth label"


class MeasureColumn(NamedTuple):
    """`key` names it in JSON. With no `format`, it has as many decimals as the values need."""

    title: str
    key: str
    attribute: str
    format: str = ""


SIZE = (
    MeasureColumn("Voxels", "voxels", "voxels", ",d"),
    MeasureColumn("Volume (mL)", "volume_ml", "millilitres", ",.3f"),
)
SHAPE = (
    MeasureColumn("Surface area (mm²)", "surface_area_mm2", "area", ",.0f"),
    MeasureColumn("Sphericity", "sphericity", "sphericity", ".3f"),
    MeasureColumn("Longest diameter (mm)", "longest_diameter_mm", "diameter", ".1f"),
    MeasureColumn("Axial diameter (mm)", "axial_diameter_mm", "axial_diameter", ".1f"),
    MeasureColumn("Perpendicular (mm)", "axial_perpendicular_mm", "axial_perpendicular", ".1f"),
    MeasureColumn("Mesh volume (mL)", "mesh_volume_ml", "mesh_volume", ",.3f"),
)
PIECES = (MeasureColumn("Lesions", "lesion_count", "lesions", ",d"),)
MEAN = (MeasureColumn("Mean", "mean", "mean"), MeasureColumn("SD", "sd", "sd"))
VALUES = (
    *MEAN,
    MeasureColumn("Minimum", "minimum", "minimum"),
    MeasureColumn("P10", "p10", "p10"),
    MeasureColumn("Median", "median", "median"),
    MeasureColumn("P90", "p90", "p90"),
    MeasureColumn("Maximum", "maximum", "maximum"),
    MeasureColumn("IQR", "iqr", "iqr"),
    MeasureColumn("Skewness", "skewness", "skewness", ".2f"),
    MeasureColumn("Excess kurtosis", "excess_kurtosis", "kurtosis", ".2f"),
)
OVERLAP = (
    MeasureColumn("Dice", "dice", "dice", ".4f"),
    MeasureColumn("Mean distance (mm)", "mean_distance_mm", "mean_distance", ".2f"),
    MeasureColumn("HD95 (mm)", "hd95_mm", "hausdorff95", ".2f"),
    MeasureColumn("Hausdorff (mm)", "hausdorff_mm", "hausdorff", ".2f"),
    MeasureColumn(PAIRING_COLUMN, "truth_value", "true_value", "d"),
)
DETECTION = (
    MeasureColumn("Surface Dice", "surface_dice", "surface_dice", ".4f"),
    MeasureColumn("Volume difference (mL)", "volume_difference_ml", "volume_difference", "+,.3f"),
    MeasureColumn("Volume difference (%)", "volume_difference_percent", "relative_difference", "+.1f"),
    MeasureColumn("Lesions found", "lesions_found", "lesions_found", "d"),
    MeasureColumn("Lesions missed", "lesions_missed", "lesions_missed", "d"),
    MeasureColumn("False lesions", "false_lesions", "false_lesions", "d"),
)


class TableBuilder:
    """Puts groups of columns side by side. A row is a segment, or a lesion."""

    def __init__(
        self, volume: Volume, rows: Sequence[SegmentMeasures], names: Mapping[int, str], noun: str = "Segment"
    ) -> None:
        self._volume, self._rows = volume, rows
        self._columns: dict[str, list[Cell]] = {
            "Label": [row.label for row in rows],
            noun: [names[row.label] for row in rows],
        }
        self._formats = {"Label": "d"}

    def add(
        self, columns: Sequence[MeasureColumn], sources: Sequence[Any] | None = None, suffix: str = ""
    ) -> "TableBuilder":
        """`sources` has, for each row, what holds the columns' attributes, or None."""
        sources = self._rows if sources is None else sources
        cells: dict[MeasureColumn, list[Any]] = {
            each: [source and attrgetter(each.attribute)(source) for source in sources] for each in columns
        }
        of_means = _format_for([cell for each in columns if each in MEAN for cell in cells[each]])
        of_ranks = _format_for([cell for each in columns if not each.format for cell in cells[each]])
        for column in columns:
            title = column.title + suffix
            if column in OVERLAP and not self._volume.calibrated:
                title = title.replace("(mm)", "(voxels)")
            self.add_cells(title, cells[column], column.format or (of_means if column in MEAN else of_ranks))
        return self

    def add_shape(self, columns: Sequence[MeasureColumn] = SHAPE) -> "TableBuilder":
        return self.add(columns, [row.shape for row in self._rows])

    def add_values(
        self, columns: Sequence[MeasureColumn] = VALUES, channel: int | None = None
    ) -> "TableBuilder":
        """Of one channel, or of all, whose names then follow the titles."""
        names = channel_names(self._volume)
        for at in range(len(names)) if channel is None else [channel]:
            suffix = f", {names[at]}" if channel is None and len(names) > 1 else ""
            self.add(
                columns, [row.channels[at] if at < len(row.channels) else None for row in self._rows], suffix
            )
        return self

    def add_agreement(
        self, columns: Sequence[MeasureColumn], overlaps: Sequence[ClassOverlap]
    ) -> "TableBuilder":
        by_label = {overlap.label: overlap for overlap in overlaps}
        return self.add(columns, [by_label.get(row.label) for row in self._rows])

    def add_cells(self, title: str, cells: Sequence[Cell], format: str) -> "TableBuilder":
        self._columns[title], self._formats[title] = list(cells), format
        return self

    def table(self, title: str, caption: str = "") -> Table:
        rows = [list(row) for row in zip(*self._columns.values(), strict=True)]
        return Table(marked(title, self._volume.simulated), list(self._columns), rows, caption, self._formats)


def _format_for(cells: Sequence[float | None]) -> str:
    """It gives the largest four figures."""
    values = np.array(cells, float)
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return f",.{next((places for places in range(12) if largest * 10**places >= 1000), 0)}f"


def lesion_builder(volume: Volume, lesions: Sequence[Lesion], names: Mapping[int, str]) -> TableBuilder:
    builder = TableBuilder(volume, [lesion.measures for lesion in lesions], names)
    return builder.add_cells("Lesion", [lesion.number for lesion in lesions], "d").add(SIZE)


def lesion_table(volume: Volume, lesions: Sequence[Lesion], names: Mapping[int, str]) -> Table:
    builder = lesion_builder(volume, lesions, names).add_shape().add_values()
    for axis, letter in enumerate("RAS" if volume.oriented and volume.calibrated else ""):
        builder.add_cells(f"Centre {letter} (mm)", [lesion.centre[axis] for lesion in lesions], ".1f")
    return builder.table("Lesions")


def largest_lesions_table(volume: Volume, lesions: Sequence[Lesion], names: Mapping[int, str]) -> Table:
    builder = lesion_builder(volume, lesions, names).add_shape(SHAPE[1:-1]).add_values(MEAN[:1], 0)
    caption = (
        f"Up to the {LISTED_LESIONS} largest of each segment that is in several pieces. One of over "
        f"{MAX_LISTED_VOXELS:,} voxels has only its size here; the exported table of lesions has all."
    )
    return builder.table("Largest lesions", caption)


def measures_record(row: SegmentMeasures, volume: Volume) -> dict[str, Any]:
    """For JSON, in which what is unknown is null."""
    statistics = zip(channel_names(volume), row.channels, strict=False)
    channels = [{"name": name} | record(VALUES, values) for name, values in statistics]
    return record(SIZE, row) | record(SHAPE, row.shape) | {"channels": channels}


def record(columns: Sequence[MeasureColumn], source: Any) -> dict[str, Any]:
    cells = {column.key: source and getattr(source, column.attribute) for column in columns}
    return {key: None if cell != cell else cell for key, cell in cells.items()}


def channel_names(volume: Volume) -> list[str]:
    """Each differs from the others."""
    count, names = len(volume.channels), list(volume.channel_names)
    if len(set(names)) == count:
        return names
    return [volume.name] if count == 1 else [f"channel {at}" for at in range(1, count + 1)]
