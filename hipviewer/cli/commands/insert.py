from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.synthesize.settings import InsertionSettings
from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.evaluation import FiguresFolder, Json
from hipviewer.cli.options import Force, Without
from hipviewer.cli.results import print_result
from hipviewer.cli.training import ModelFile, RoiPixelSize, Split
from hipviewer.figures.settings import FigureSettings
from hipviewer.model.sample_settings import SampleSettings


def run(
    model: ModelFile,
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="Normal ROIs, or mammograms.")],
    settings: InsertionSettings,
    drawing: Annotated[SampleSettings, Without("temperature", "diameter", "contrast")],
    figure_settings: FigureSettings,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="A new folder for the altered images and their table."
        ),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The lesions' class, if not the positive one.")
    ] = None,
    split: Split = None,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    figures: FiguresFolder = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Put lesions of known size and contrast into real images, and see how many are detected."""
    from hipviewer.analyses.synthesize.insertion import InsertionRequest, run_insertion
    from hipviewer.cli.console import note
    from hipviewer.model.file import load_model
    from hipviewer.study.state import dataset_item, model_item

    item = model_item(load_model(model).with_pixel_size(roi_pixel_size), name=model.stem)
    real = opening.open(dataset)
    hosts = dataset_item(real if split is None else real.only_split(split))
    request = InsertionRequest(
        model=item, dataset=hosts, settings=settings, drawing=drawing, label=label, folder=output
    )
    with progress_bar("Putting lesions in") as progress:
        result = run_insertion(request, progress)
    if output is not None:
        note(f"Wrote the altered images and labels.csv to {output}")
    print_result(result, as_json, figures, figure_settings)
