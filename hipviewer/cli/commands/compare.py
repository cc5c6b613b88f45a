from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.compress.settings import RATES, CompareSettings
from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_skipped
from hipviewer.cli.evaluation import FiguresFolder, print_tables, write_figures
from hipviewer.cli.options import Force
from hipviewer.cli.training import ModelFile, RoiPixelSize, Split
from hipviewer.errors import FileError
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import check_outputs


def run(
    model: ModelFile,
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A folder of images, a table of them, or one image.")
    ],
    settings: CompareSettings,
    figure_settings: FigureSettings,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="TABLE.csv", help="A row for every file that is made."),
    ] = None,
    folder: FiguresFolder = None,
    bpp: Annotated[
        list[float] | None, typer.Option(metavar="RATE", help="A rate to compare at; repeat as needed.")
    ] = None,
    codec: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Compare only with this codec, such as jpeg2000; repeat as needed."
        ),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Leave out the patients whom the model was trained on.")
    ] = False,
    only: Annotated[str | None, typer.Option(metavar="FILE", help="Use only the rows of this file.")] = None,
    split: Split = None,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    force: Force = False,
) -> None:
    """Compare HIP with the standard codecs, without loss and at matched file sizes."""
    from hipviewer.analyses.compress.compare import CompareRequest, run_compare
    from hipviewer.figures.export import export_figure
    from hipviewer.figures.plot import Table
    from hipviewer.io.skipped import Skipped
    from hipviewer.model.file import load_model
    from hipviewer.spelling import words_of
    from hipviewer.study.state import dataset_item, model_item

    settings = replace(settings, rates=tuple(bpp or RATES), codecs=tuple(codec) if codec else None)
    trained = load_model(model).with_pixel_size(roi_pixel_size)
    opened = opening.open(dataset)
    if split is not None:
        opened = opened.only_split(split)
    if only is not None:
        opened = replace(opened, rois=tuple(roi for roi in opened.rois if roi.file == only))
        if not opened.rois:
            raise FileError(dataset, f"has no row for the file '{only}'. Spell it as the data set does.")
    first_figure = folder and folder / "rmse.svg"
    check_outputs(filter(None, [output, first_figure]))
    request = CompareRequest(
        model=model_item(trained),
        dataset=dataset_item(opened),
        settings=settings,
        held_out=held_out,
        list_files=output is not None,
    )
    with progress_bar("Comparing") as progress:
        details = run_compare(request, progress).details

    note_skipped(tuple(Skipped(*each) for each in details.skipped))
    detection_tables = [figure for figure in details.detection if isinstance(figure, Table)]
    print_tables(f"Compared on {details.subject}.", [*details.tables, *detection_tables])
    if detection_tables:
        note("To find the highest ratio that is safe within a margin, run `hipviewer safe-loss`.")
    if output is not None and details.files is not None:
        export_figure(details.files, output)
        note(f"Wrote {output}")
    if folder is not None:
        figures = [*details.curves, *details.detection]
        named = {"-".join(words_of(figure.title.partition(" (")[0].lower())): figure for figure in figures}
        write_figures(
            folder, {**named, "lossless": details.tables[0], "savings": details.tables[1]}, figure_settings
        )
