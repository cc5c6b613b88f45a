from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.evaluate.mammograms.settings import FrocSettings
from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_skipped
from hipviewer.cli.evaluation import By, FiguresFolder, Json, print_results, write_figures
from hipviewer.cli.options import Force
from hipviewer.cli.training import RoiPixelSize, Split
from hipviewer.figures.settings import FigureSettings


def run(
    findings: Annotated[
        Path, typer.Argument(help="The mammograms with their findings; list normal ones in rows with no box.")
    ],
    marks: Annotated[
        list[Path],
        typer.Argument(
            metavar="MARKS...",
            help="Each detector: a table of marks or boxes, COCO results, YOLO's predictions, or a MODEL.hip to "
            "scan with. The first is tested against the others.",
        ),
    ],
    settings: FrocSettings,
    figure_settings: FigureSettings,
    by: By = None,
    figures: FiguresFolder = None,
    split: Split = None,
    marks_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="As --column, for the tables of marks; with the role score too."
        ),
    ] = None,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Judge any detectors' marks: FROC, wAFROC and ROC curves, and paired tests by patient."""
    from hipviewer.analyses.evaluate.mammograms.froc import FrocRequest, run_froc
    from hipviewer.analyses.evaluate.mammograms.loading import load_marks
    from hipviewer.analyses.evaluate.scan import ScanRequest, run_scan
    from hipviewer.datasets.columns import parse_mapping
    from hipviewer.study.state import dataset_item, model_item

    dataset = dataset_item(opening.open(findings))
    roles, models = (
        parse_mapping(marks_column or ()),
        [path for path in marks if path.suffix.lower() == ".hip"],
    )
    # Files are read first, so that a fault in one shows before a long scan.
    sources: dict = {
        path: load_marks(path, dataset, columns=roles, positive=settings.positive)
        for path in marks
        if path not in models
    }
    for path in models:
        from hipviewer.model.file import load_model

        model = model_item(load_model(path), path.stem)
        scan = ScanRequest(
            model=model, dataset=dataset, split=split, roi_pixel_size=roi_pixel_size, picture=False
        )
        with progress_bar("Scanning") as progress:
            sources[path] = run_scan(scan, progress)
        note_skipped(sources[path].details.skipped)
    settings = replace(settings, by=tuple(by or ()))
    request = FrocRequest(
        sources=[sources[p] for p in marks], dataset=dataset, settings=settings, split=split
    )
    with progress_bar("Analysing") as progress:
        result = run_froc(request, progress)
    heading = f"{result.headline}\nA finding counts as marked when {settings.hit_rule}."
    print_results(result.details.record(), json, heading, result.figures)
    if figures is not None:
        write_figures(
            figures, dict(zip(result.details.figures, result.figures, strict=True)), figure_settings
        )
