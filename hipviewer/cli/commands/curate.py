from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.evaluation import Json, print_results
from hipviewer.cli.options import Force
from hipviewer.cli.training import RoiPixelSize
from hipviewer.errors import HipviewerError
from hipviewer.files import check_outputs
from hipviewer.spelling import counted


def run(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of ROIs, or a table of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="TABLE.csv", help="The table to write.")],
    model: Annotated[
        Path | None, typer.Option(metavar="MODEL.hip", help="Add its score, novelty and error as columns.")
    ] = None,
    where: Annotated[
        str,
        typer.Option(
            metavar="FILTER", help='Choose ROIs as the Data page does, as in "split=train novelty>2".'
        ),
    ] = "",
    file: Annotated[
        list[str] | None, typer.Option("--file", metavar="FILE", help="Choose this ROI; repeat as needed.")
    ] = None,
    sort: Annotated[str | None, typer.Option(metavar="COLUMN", help="Order the rows by this column.")] = None,
    descending: Annotated[bool, typer.Option("--descending", help="From the highest.")] = False,
    exclude: Annotated[
        bool, typer.Option("--exclude", help="Exclude the chosen ROIs, and write all.")
    ] = False,
    relabel: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Give the chosen ROIs this label, and write all.")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why they are excluded or relabelled.")] = "",
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Write a data set's table with a model's scores: filtered and sorted, or with ROIs excluded or relabelled."""
    from hipviewer.analyses.data.roi_table import TRAINED_ON, RoiTable
    from hipviewer.analyses.data.similar import index_of
    from hipviewer.datasets import edits
    from hipviewer.study.state import dataset_item, model_item

    is_edit = exclude or relabel is not None
    if is_edit and not (where.strip() or file):
        raise HipviewerError("Choose the ROIs to exclude or relabel, with --where or --file.")
    item = dataset_item(opening.open(dataset))
    check_outputs([output])
    findings, notes = [], list[str]()
    if model is not None:
        from hipviewer.analyses.data.scores import score_for_curation
        from hipviewer.model.file import load_model

        trained = model_item(load_model(model).with_pixel_size(roi_pixel_size), model.stem)
        with progress_bar("Scoring") as progress:
            findings.append(score_for_curation(item, trained, progress).result.details)
        notes += findings[0].notes
    table, every = RoiTable.of(item, findings), range(len(item.value.rois))
    named = dict.fromkeys(index_of(item.value, name) for name in file) if file else every
    chosen = table.matching(named, where, complete=True)
    if is_edit:
        if findings and (tested := sum(table.text(TRAINED_ON, index) == "no" for index in chosen)):
            notes.append(
                f"The model was not trained on {tested:,} of them. Editing a test by its scores flatters it."
            )
        edited = edits.excluded(item.value, chosen, reason) if exclude else item.value
        edited = edited if relabel is None else edits.relabelled(edited, chosen, relabel, reason)
        table = RoiTable.of(replace(item, value=edited), findings)
    rows = list(every) if is_edit else chosen
    if not rows:
        raise HipviewerError("No ROI matches the filter, so nothing was written.")
    table.write(output, table.sorted(rows, table.title_for(sort), descending=descending) if sort else rows)
    record = {"written": len(rows), "edited": len(chosen) if is_edit else 0, "notes": notes}
    changes = f", of which {len(chosen):,} were {'excluded' if exclude else 'relabelled'}" if is_edit else ""
    print_results(record, json, f"Wrote {counted(len(rows), 'ROI')} to {output}{changes}", [])
