"""A set of ROIs: where each is and what is known of it. Pixels are read when they are needed."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hipviewer.errors import FileError
from hipviewer.io.coded_paths import revealed
from hipviewer.io.skipped import Skipped
from hipviewer.schema import stored_as
from hipviewer.spelling import name_key, split_name

MAX_ROI_SIDE = 512
"""A larger image is taken for a mammogram."""
MAX_ROIS = 1_000_000
PIXEL_SIZES = (0.001, 10.0)
"""The millimetres per pixel that are believed; a larger number is likely to be in micrometres."""
BIT_DEPTHS = range(1, 33)
LABELS_PATTERN = "[Ll][Aa][Bb][Ee][Ll][Ss].*"
_OF_THE_MAMMOGRAM = re.compile(
    r".*(density|laterality|view|tissue|scanner|intent).*|leftorrightbreast|side|site|age|dataset"
)


@stored_as("Box", "left top right bottom")
@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle of pixel edges, from the top left corner: it holds `pixels[top:bottom, left:right]`."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        """(x, y)."""
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns of every pixel that it touches."""
        return slice(math.floor(self.top), math.ceil(self.bottom)), slice(
            math.floor(self.left), math.ceil(self.right)
        )

    @property
    def edges(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    def scaled(self, across: float, down: float) -> "Box":
        """To a hundredth of a pixel, so that a fraction with few digits still gives a whole pixel's edge."""
        edges = self.left * across, self.top * down, self.right * across, self.bottom * down
        return Box(*(round(edge, 2) for edge in edges))

    def within(self, shape: tuple[int, ...]) -> "Box | None":
        """The part that lies in an image of `shape` (rows, columns), or None if there is none."""
        part = Box(max(self.left, 0), max(self.top, 0), min(self.right, shape[1]), min(self.bottom, shape[0]))
        return part if part.width > 0 and part.height > 0 else None


@dataclass(frozen=True, slots=True)
class Origin:
    """The mammogram that a ROI was cut from, and its place there in that mammogram's pixels.

    By the `fingerprint` of its pixels, a model that is trained on the ROI knows the mammogram again.
    A patient's name in `path` is a code: see `coded_paths.revealed`.
    """

    path: Path
    box: Box
    frame: int = 0
    fingerprint: str = ""


@dataclass(frozen=True, slots=True)
class Roi:
    """A whole file, or a box in one.

    Attributes
    ----------
    file
        The name as the table gives it, or relative to the folder.
    label, patient, split
        Empty where unknown.
    spacing
        Millimetres per pixel, where the table or the user gives it; it overrides the file's.
    columns
        The table's other columns, kept for grouping.
    frame
        The slice of a tomosynthesis file, from 0.
    mask
        An image whose marked pixels are the finding. It gives the box where `box` is None.
    bit_depth
        The bits of each pixel that are used, where the table or the user gives it; it overrides the file's.
    exclusion_reason
        Why it is `excluded`, where someone has said.
    original_label, relabel_reason
        Of a ROI that the user has relabelled: the label that it was opened with, and why it was changed.
    outline
        A finding's margin as x1, y1, x2, y2, ..., where it has been drawn, corrected or accepted.
    fingerprint_row
        Where a study keeps the text that it hashes for this row. A changed copy starts without it.
    """

    file: str
    path: Path
    label: str = ""
    patient: str = ""
    split: str = ""
    box: Box | None = None
    spacing: float | None = None
    excluded: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    frame: int = 0
    mask: Path | None = None
    origin: Origin | None = None
    bit_depth: int | None = None
    exclusion_reason: str = ""
    original_label: str = ""
    relabel_reason: str = ""
    outline: tuple[float, ...] = ()
    fingerprint_row: str = field(default="", init=False, repr=False, compare=False)

    @property
    def is_finding(self) -> bool:
        """Whether this is a place in a larger image, rather than a whole file."""
        return self.box is not None or self.mask is not None

    @property
    def mammogram_columns(self) -> dict[str, str]:
        """The columns that describe the whole mammogram, and so hold for any other place in it."""
        return {
            name: value for name, value in self.columns.items() if _OF_THE_MAMMOGRAM.fullmatch(name_key(name))
        }


@dataclass(frozen=True, eq=False)
class Dataset:
    """The ROIs of one folder or table (`source`), with what was skipped and what the user should be told.

    `other_files` are those that were read to open it, and that no ROI names: tables, lists and annotations.
    """

    name: str
    source: Path
    rois: tuple[Roi, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    simulated: bool = False
    other_files: tuple[Path, ...] = ()

    @cached_property
    def included(self) -> tuple[Roi, ...]:
        return tuple(roi for roi in self.rois if not roi.excluded)

    @cached_property
    def has_findings(self) -> bool:
        """Whether any row has a box or a mask."""
        return any(roi.is_finding for roi in self.rois)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every input: the tables, images and masks. No output may replace one."""
        of_rois = (path for roi in self.rois for path in (roi.path, roi.mask) if path is not None)
        of_skipped = (item.path for item in self.skipped if item.path is not None)
        mammograms = map(revealed, {roi.origin.path for roi in self.rois if roi.origin})
        tables = self.source, *self.source.glob(LABELS_PATTERN), *self.other_files
        return tuple(dict.fromkeys((*tables, *of_rois, *of_skipped, *mammograms)))

    @property
    def column_names(self) -> list[str]:
        """The names of the ROIs' other columns."""
        layouts = dict.fromkeys(tuple(roi.columns) for roi in self.rois)
        return list(dict.fromkeys(name for layout in layouts for name in layout))

    def label_counts(self) -> dict[str, int]:
        """The number of included ROIs of each label, in order of name."""
        return dict(sorted(Counter(roi.label for roi in self.included).items()))

    def counts_text(self) -> str:
        """Such as "48 mass, 160 normal"."""
        return ", ".join(f"{count:,} {label or 'unlabelled'}" for label, count in self.label_counts().items())

    def patient_count(self) -> int:
        return len({roi.patient for roi in self.included} - {""})

    def subset(self, indices: Iterable[int]) -> "Dataset":
        return replace(self, rois=tuple(self.rois[index] for index in indices))

    def only_split(self, name: str) -> "Dataset":
        """The ROIs of one split, however its name is spelt."""
        wanted = split_name(name)
        chosen = tuple(roi for roi in self.rois if roi.split == wanted)
        if not chosen:
            present = ", ".join(sorted({roi.split for roi in self.rois} - {""}))
            remedy = f"Choose one of: {present}." if present else "Add a 'split' column, or name no split."
            raise FileError(self.source, f"has no ROIs in the split '{name}'. {remedy}")
        return replace(self, rois=chosen)
