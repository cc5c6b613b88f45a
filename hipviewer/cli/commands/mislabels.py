from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.evaluation import Json, print_results
from hipviewer.cli.options import Force
from hipviewer.cli.training import Split
from hipviewer.files import check_outputs


def run(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of ROIs, or a table of them.")],
    split: Split = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="TABLE.csv", help="Write every ROI checked, the most doubted first."
        ),
    ] = None,
    *,
    opening: DatasetOptions,
    json: Json = False,
    force: Force = False,
) -> None:
    """List the training labels that are likely wrong, from scores with each patient left out."""
    from hipviewer.analyses.data.roi_table import DOUBT, RoiTable
    from hipviewer.analyses.data.wrong_labels import LabelCheckRequest, find_wrong_labels
    from hipviewer.study.state import dataset_item

    item = dataset_item(opening.open(dataset))
    check_outputs([output] if output else [])
    with progress_bar("Checking the labels") as progress:
        result = find_wrong_labels(LabelCheckRequest(dataset=item, split=split), progress)
    table = RoiTable.of(item, [result.details])
    checked = [index for index in range(len(item.value.rois)) if table.text(DOUBT, index)]
    doubted = table.likely_wrong()
    record = {"checked": len(checked), "likely_wrong": list(map(table.record, doubted))}
    record |= {"simulated": result.simulated, "notes": result.details.notes}
    print_results(record, json, f"{len(doubted):,} of {len(checked):,} labels are doubted", result.figures)
    if output is not None:
        table.write(output, table.sorted(checked, DOUBT, descending=True))
        note(f"Wrote {output}")
