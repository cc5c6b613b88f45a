"""Writing a data set as a table that opens again as the same data set."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.file_kinds import is_plain
from hipviewer.datasets.privacy.paths import hidden_like, may_hold_names
from hipviewer.io.coded_paths import CODED_PART
from hipviewer.io.tables.write import write_table

ORIGIN_COLUMNS = ("source_file", "source_frame", "source_left", "source_top", "source_right", "source_bottom")
FINGERPRINT_COLUMN = "source_fingerprint"
SIMULATED_COLUMN = "simulated"
OUTLINE_COLUMN = "outline"
CURATION_COLUMNS = ("exclusion_reason", "original_label", "relabel_reason")
"""Each is named as the attribute of a `Roi`."""


def write_labels(path: Path, dataset: Dataset, always: Sequence[str] = ()) -> None:
    """Write one row a ROI, with paths relative to the table. Of empty columns it has only those of `always`."""
    header, rows = label_rows(path, dataset, always)
    write_table(path, header, ([row.get(name) for name in header] for row in rows))


def label_rows(
    path: Path, dataset: Dataset, always: Sequence[str] = ()
) -> tuple[list[str], list[dict[str, object]]]:
    """The header, and each row's cells by their headings, for a table at `path`."""
    relative = relative_names_from(path, dataset)
    rows = [_cells(roi, partial(relative, file=roi.file), dataset.simulated) for roi in dataset.rois]
    filled = {name for row in rows for name, value in row.items() if value not in ("", None)}
    names = dict.fromkeys(name for row in rows for name in row)
    if "original_label" in filled:  # the pair tells our column from another tool's
        filled.add("relabel_reason")
        names["relabel_reason"] = None
    return [name for name in names if name in filled or name in ("file", "label", *always)], rows


def outline_text(outline: Sequence[float]) -> str:
    return " ".join(f"{value:.1f}" for value in outline)


def relative_names_from(path: Path, dataset: Dataset) -> Callable[..., str]:
    """A function that gives the way from the table `path` to an image, and takes its row's `file` too."""
    home = path.parent.resolve()

    @cache
    def way_to(folder: Path) -> str:
        try:
            way = Path(os.path.relpath(folder.resolve(), home))
        except ValueError:  # on another drive
            way = folder.resolve()
        return f"{way.as_posix()}/" if way.parts else ""

    has_codes = CODED_PART.search("/".join(roi.file for roi in dataset.rois)) is not None
    has_names = has_codes or may_hold_names(str(roi.path) for roi in dataset.rois)

    def relative(path: Path, file: str) -> str:
        text = way_to(path.parent) + path.name
        return hidden_like(text, file) if has_names else text

    return relative


def _cells(roi: Roi, relative: Callable[[Path], str], simulated: bool) -> dict[str, object]:
    cells: dict[str, object] = {"file": relative(roi.path), "label": roi.label}
    cells |= {"patient": roi.patient, "split": roi.split, "spacing": roi.spacing}
    # An empty cell would not say that a finding is on the first frame.
    cells["frame"] = None if is_plain(roi.path.name) else roi.frame
    cells["bit_depth"] = roi.bit_depth
    if box := roi.box:
        cells |= {"xmin": box.left, "ymin": box.top, "xmax": box.right, "ymax": box.bottom}
    elif roi.mask:
        cells["mask"] = relative(roi.mask)
    cells |= {"excluded": roi.excluded or None, SIMULATED_COLUMN: simulated or None}
    cells |= {name: getattr(roi, name) for name in CURATION_COLUMNS if getattr(roi, name)}
    cells |= {name: value for name, value in roi.columns.items() if name not in cells}
    if origin := roi.origin:
        values = relative(origin.path), origin.frame or None, *(round(edge, 2) for edge in origin.box.edges)
        cells.update(zip(ORIGIN_COLUMNS, values, strict=True))
        cells[FINGERPRINT_COLUMN] = origin.fingerprint
    if roi.outline:
        cells[OUTLINE_COLUMN] = outline_text(roi.outline)
    return cells
