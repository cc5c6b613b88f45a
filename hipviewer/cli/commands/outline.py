from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_skipped
from hipviewer.cli.evaluation import Json, print_results
from hipviewer.cli.options import OUTPUT, Force
from hipviewer.cli.training import Split
from hipviewer.errors import HipviewerError
from hipviewer.files import check_outputs

if TYPE_CHECKING:
    from hipviewer.datasets.dataset import Dataset

_MAX_LISTED = 20


def run(
    findings: Annotated[
        Path, typer.Argument(help="A table of findings, a folder of ROIs, or one image with --at.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the findings: a table, or COCO if it is .json."
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y",
            help="A point in a mass of the one image, or a box as LEFT,TOP,RIGHT,BOTTOM; repeat as needed.",
        ),
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each outline as a mask, in PNG."), OUTPUT
    ] = None,
    split: Split = None,
    *,
    opening: DatasetOptions,
    json: Json = False,
    force: Force = False,
) -> None:
    """Outline masses, and measure their size, contrast, margin and spiculation."""
    from hipviewer.analyses.evaluate.mammograms.exports import export_findings, export_masks
    from hipviewer.analyses.evaluate.mammograms.outlines import (
        OutlineRequest,
        findings_table,
        measure_cells,
        run_outlines,
    )
    from hipviewer.study.state import dataset_item

    dataset = opening.open(findings)
    dataset = dataset if split is None else dataset.only_split(split)
    dataset = _with_places(dataset, at) if at else dataset
    check_outputs(filter(None, [output]))
    with progress_bar("Outlining") as progress:
        result = run_outlines(OutlineRequest(dataset=dataset_item(dataset)), progress.part(0, 0.8))
        if masks is not None:
            export_masks(dataset, result.details, masks, progress.part(0.8, 1), overwrite=force)
    if output is not None:
        export_findings(dataset, output, outlined=result.details)
    outlined = result.details.findings
    note_skipped(result.details.skipped)
    records = [
        {
            "file": each.file,
            "label": each.label,
            **measure_cells(each.measures),
            "box": each.outline.box.edges,
            "outline": each.outline.points.round(1).tolist(),
        }
        for each in outlined
    ]
    is_sized = all(each.measures.unit == "mm" for each in outlined)
    notes = (
        []
        if is_sized
        else ["Where the pixel size is unknown, sizes are in pixels. The option is --pixel-size."]
    )
    tables = [findings_table(outlined)] if len(outlined) <= _MAX_LISTED else result.figures
    print_results(
        {"findings": records, "simulated": result.simulated, "notes": notes}, json, result.headline, tables
    )


def _with_places(dataset: "Dataset", places: list[str]) -> "Dataset":
    from hipviewer.datasets.dataset import Box
    from hipviewer.datasets.rois import read_source
    from hipviewer.detection.outlines.tracing import outline_mass

    if len({roi.path for roi in dataset.rois}) > 1:
        raise HipviewerError("--at needs one image. For several, give a table of boxes.")
    row, rois = dataset.rois[0], []
    image = read_source(row)
    for place in places:
        try:
            numbers = [float(part) for part in place.split(",")]
        except ValueError:
            numbers = []
        if len(numbers) not in (2, 4):
            raise HipviewerError(
                f"'{place}' is no place. Give --at X,Y or --at LEFT,TOP,RIGHT,BOTTOM, in pixels."
            )
        outline = outline_mass(image, Box(*numbers) if len(numbers) == 4 else (numbers[0], numbers[1]))
        rois.append(replace(row, label="mass", box=outline.box, outline=outline.flat()))
    return replace(dataset, rois=tuple(rois))
