from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.evaluation import Json, print_results
from hipviewer.cli.options import Force
from hipviewer.files import check_outputs


def run(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of ROIs, or a table of them.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="One of its ROIs, as its table names it.")],
    count: Annotated[int, typer.Option("--count", "-n", min=1, metavar="N", help="How many to list.")] = 20,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="TABLE.csv", help="Also write them as a table.")
    ] = None,
    *,
    opening: DatasetOptions,
    json: Json = False,
    force: Force = False,
) -> None:
    """List the ROIs that are most like one."""
    from hipviewer.analyses.data.roi_table import RoiTable
    from hipviewer.analyses.data.similar import SimilarRequest, find_similar, index_of, nearest
    from hipviewer.study.state import dataset_item

    item = dataset_item(opening.open(dataset))
    check_outputs([output] if output else [])
    roi = index_of(item.value, file)
    with progress_bar("Comparing") as progress:
        result = find_similar(SimilarRequest(dataset=item, roi=roi, count=count), progress)
    table = RoiTable.of(item, [result.details])
    found = nearest(table, roi, count)
    record = {"file": result.details.file, "similar": list(map(table.record, found))}
    print_results(record | {"simulated": result.simulated, "notes": []}, json, item.name, result.figures)
    if output is not None:
        table.write(output, found)
        note(f"Wrote {output}")
