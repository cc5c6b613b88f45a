from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.compress.settings import SafeLossSettings
from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.evaluation import FiguresFolder, Json, print_results, write_figures
from hipviewer.cli.options import Force
from hipviewer.cli.training import ModelFile, RoiPixelSize, Split
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import check_outputs


def run(
    model: ModelFile,
    dataset: Annotated[
        Path,
        typer.Argument(metavar="DATASET", help="Labelled ROIs, or a table of whole mammograms' findings."),
    ],
    settings: SafeLossSettings,
    figure_settings: FigureSettings,
    codec: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A codec to test besides HIP; repeat as needed. Usually jpeg and jpeg2000."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="TABLE.csv", help="A row for each codec and ratio."),
    ] = None,
    folder: FiguresFolder = None,
    held_out: Annotated[
        bool, typer.Option("--held-out/--all", help="Leave out the patients whom the model was trained on.")
    ] = True,
    split: Split = None,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Find the highest compression ratio at which a model's AUC or FROC is not inferior, for each codec."""
    from hipviewer.analyses.compress.safe_loss import SafeLossRequest, run_safe_loss
    from hipviewer.analyses.compress.safe_loss_figures import safe_loss_figures, safe_loss_record
    from hipviewer.figures.export import export_figure
    from hipviewer.model.file import load_model
    from hipviewer.study.state import dataset_item, model_item

    trained = load_model(model).with_pixel_size(roi_pixel_size)
    opened = opening.open(dataset)
    check_outputs(filter(None, [output, folder and folder / "changes-table.csv"]))
    request = SafeLossRequest(
        model=model_item(trained, model.stem),
        dataset=dataset_item(opened if split is None else opened.only_split(split)),
        settings=replace(settings, codecs=tuple(codec)) if codec else settings,
        held_out=held_out,
    )
    with progress_bar("Compressing and scoring") as progress:
        result = run_safe_loss(request, progress)

    figures = safe_loss_figures(result.details)
    print_results(safe_loss_record(result.details), json, result.headline, figures.values())
    if output is not None:
        export_figure(figures["changes"], output)
    if folder is not None:
        write_figures(folder, figures, figure_settings)
