from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.options import OUTPUT
from hipviewer.cli.results import print_result
from hipviewer.cli.training import ModelFile, RoiPixelSize, Split
from hipviewer.errors import HipviewerError, concerning
from hipviewer.model.sample_settings import SampleSettings


def run(
    model: ModelFile,
    settings: SampleSettings,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write one PNG a sample.")
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The class. Without it, each of several gets a sub-folder."),
    ] = None,
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", min=1, help="Samples of each class.")
    ] = 100,
    sheet: Annotated[
        Path | None, typer.Option(metavar="SHEET.png", help="Write a contact sheet."), OUTPUT
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", "--overwrite", help="Replace files that exist, but never an input.")
    ] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Measure samples against these real ROIs.")
    ] = None,
    copies: Annotated[
        Path | None,
        typer.Option(
            metavar="DATASET", help="The training data set: look for copies of its ROIs, and export none."
        ),
    ] = None,
    choices: Annotated[bool, typer.Option("--choices", help="List what can be ordered.")] = False,
    split: Split = None,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
) -> None:
    """Draw synthetic ROIs from a model."""
    from hipviewer.analyses.synthesize.files import check_sheet_output, export_samples, export_sheet
    from hipviewer.analyses.synthesize.request import SynthesisRequest
    from hipviewer.model.file import load_model
    from hipviewer.model.orders import order_choices
    from hipviewer.spelling import counted
    from hipviewer.study.state import dataset_item, model_item

    if output is None and sheet is None and against is None and copies is None and not choices:
        raise HipviewerError(
            "Say what to do with the samples: -o FOLDER, --sheet SHEET.png, --against DATASET or --copies DATASET."
        )
    trained = load_model(model).with_pixel_size(roi_pixel_size)
    with concerning(model):
        classes = () if label is None else (trained.class_named(label),)
    real = opening.open(against) if against else None
    if real and split is not None:
        real = real.only_split(split)
    if sheet is not None:
        check_sheet_output(sheet)
    training = copies and opening.open(copies)
    dataset = dataset_item(training) if training else None
    request = SynthesisRequest(
        model=model_item(trained, name=model.stem), dataset=dataset, settings=settings, classes=classes
    )

    for name in request.class_names if choices else ():
        print(name, *(order_choices(trained, name).lines() or ["nothing to order by"]), sep="\n  ")
    if settings.diameter is not None and trained.inputs.pixel_size is None:
        note(
            "The model knows no pixel size, so the diameter is in pixels. For millimetres, add --roi-pixel-size."
        )
    if training:
        from hipviewer.analyses.synthesize.copies import run_copies

        with progress_bar("Looking for copies") as progress:
            print_result(run_copies(request, progress), as_json=False)
    if output is not None:
        with progress_bar("Synthesizing") as progress:
            exported = export_samples(request, output, count, progress, overwrite=force)
        print(exported.text(output))
    if sheet is not None:
        with progress_bar("Making the sheet") as progress:
            shown = export_sheet(request, sheet, count, progress)
        print(f"Wrote a contact sheet of {counted(shown, 'sample')} per class to {sheet}")
    if real:
        from hipviewer.analyses.synthesize.realism import run_realism
        from hipviewer.figures.plot import Table
        from hipviewer.figures.text import table_text

        with progress_bar("Measuring") as progress:
            figures = run_realism(replace(request, dataset=dataset_item(real)), progress).figures
        print(*(table_text(figure) for figure in figures if isinstance(figure, Table)), sep="\n\n")
    if trained.record.simulated or (real and real.simulated):
        note("The data behind these samples is itself simulated.")
