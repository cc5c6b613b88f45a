"""The options and opening that every command with a data set shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.options import OptionGroup
from hipviewer.errors import HipviewerError
from hipviewer.files import protect_inputs

if TYPE_CHECKING:
    from hipviewer.datasets.dataset import Dataset
    from hipviewer.io.skipped import Skipped

SKIPPED_SHOWN = 10

PixelSize = Annotated[
    float | None,
    typer.Option(
        "--pixel-size", metavar="MM", help="Millimetres per pixel in the images; overrides the files'."
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="The table's column for a role, such as label=Diagnosis; repeat as needed. Roles: file, label, "
        "patient, split, spacing, bit_depth, frame, mask, left, top, right, bottom, width, height, x, y, radius, "
        "diameter, image_width, image_height, excluded.",
    ),
]
Images = Annotated[
    Path | None,
    typer.Option("--images", metavar="FOLDER", help="Where the table's images are, if not beside it."),
]
BitDepth = Annotated[
    int | None,
    typer.Option(
        "--bit-depth",
        metavar="BITS",
        help="The bits per pixel that the images use, such as 12; overrides the files'.",
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        "--keep", metavar="COLUMN", help="Keep a column that may identify a patient; repeat as needed."
    ),
]


@dataclass(frozen=True)
class DatasetOptions(OptionGroup):
    pixel_size: PixelSize = None
    bit_depth: BitDepth = None
    column: Columns = None
    keep: Keep = None
    images: Images = None

    def open(self, path: Path, also_keep: Sequence[str] = ()) -> "Dataset":
        keep = [*(self.keep or ()), *also_keep]
        return load_dataset(
            path, self.pixel_size, self.column, self.images, bit_depth=self.bit_depth, keep=keep
        )


def load_dataset(
    path: Path,
    pixel_size: float | None = None,
    columns: list[str] | None = None,
    images: Path | None = None,
    *,
    bit_depth: int | None = None,
    keep: Sequence[str] | None = None,
) -> "Dataset":
    """Open a data set, and tell the user what was assumed or skipped."""
    from hipviewer.datasets.columns import ColumnsNeeded, parse_mapping
    from hipviewer.datasets.open import open_dataset

    try:
        with progress_bar("Opening") as progress:
            dataset = open_dataset(
                path,
                pixel_size=pixel_size,
                columns=parse_mapping(columns or ()),
                images=images,
                bit_depth=bit_depth,
                keep=keep or (),
                progress=progress,
            )
    except ColumnsNeeded as need:
        role = "ROLE" if "file" in need.guess else "file"
        option = "--keep NAME" if need.setting == "keep" else f"--column {role}=NAME"
        raise HipviewerError(f"{need} The option is {option}.") from need
    protect_inputs(dataset.files)
    note(*dataset.notes)
    note_skipped(dataset.skipped)
    return dataset


def note_problem(interim: object) -> None:
    """Tell what the audit found as soon as training publishes it, before the long work."""
    from hipviewer.datasets.checks.audit import Problem

    if isinstance(interim, Problem):
        note(interim.message)


def note_skipped(skipped: "tuple[Skipped, ...]") -> None:
    for item in skipped[:SKIPPED_SHOWN]:
        note(f"Skipped {item.file}: {item.reason}")
    if len(skipped) > SKIPPED_SHOWN:
        note(f"Skipped {len(skipped) - SKIPPED_SHOWN:,} more; `hipviewer inspect` lists them all.")
