from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_skipped
from hipviewer.cli.evaluation import Json, print_results, write_figures
from hipviewer.cli.options import OUTPUT, Cluster, Force
from hipviewer.cli.training import ModelFile, Positive, RoiPixelSize, Split
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import check_outputs


def run(
    model: ModelFile,
    mammograms: Annotated[
        Path,
        typer.Argument(help="A mammogram, a folder of them, or a table of their findings for a FROC curve."),
    ],
    figure_settings: FigureSettings,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MARKS.csv", help="Write the ranked marks; as COCO if it ends in .json."
        ),
    ] = None,
    marks: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most marks to give for a mammogram.")
    ] = 10,
    outlines: Annotated[
        bool, typer.Option("--outlines", help="Outline and measure each mark that is written.")
    ] = False,
    figures: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the FROC curve, and each mammogram with its marks."),
        OUTPUT,
    ] = None,
    split: Split = None,
    positive: Positive = None,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    cluster: Cluster = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Search whole mammograms, and rank the places that look most like the positive class."""
    from hipviewer.analyses.evaluate.figures.scan import marks_table, scan_picture
    from hipviewer.analyses.evaluate.mammograms.exports import export_marks
    from hipviewer.analyses.evaluate.marks import scans_record
    from hipviewer.analyses.evaluate.scan import ScanRequest, read_mammogram, run_scan
    from hipviewer.analyses.evaluate.scan_storage import resumable_to_the_end
    from hipviewer.figures.export import export_figure
    from hipviewer.model.file import load_model
    from hipviewer.spelling import counted
    from hipviewer.study.state import dataset_item, model_item

    trained = load_model(model)
    if positive is not None:
        trained = replace(trained, positive=trained.class_named(positive))
    opened = opening.open(mammograms)
    opened = opened if split is None else opened.only_split(split)
    keys = dict.fromkeys((roi.file, roi.frame) for roi in opened.included)
    names = {key: f"marks-{number:03}-{Path(key[0]).stem}.png" for number, key in enumerate(keys, 1)}
    pictures = {key: figures / name for key, name in names.items()} if figures else {}
    check_outputs(filter(None, [output, *pictures.values()]))
    request = ScanRequest(
        model=model_item(trained, model.stem),
        dataset=dataset_item(opened),
        roi_pixel_size=roi_pixel_size,
        picture=False,
        cluster=cluster,
    )
    with resumable_to_the_end():
        with progress_bar("Scanning") as progress:
            result = run_scan(request, progress)
        scans, froc = result.details, result.figures
        if output is not None:
            with progress_bar("Writing") as progress:
                export_marks(scans, opened, output, marks, outlines=outlines, progress=progress)

    if scans.reused:
        note(f"Already finished by an earlier run: {counted(scans.reused, 'mammogram')}.")
    note_skipped(scans.skipped)
    heading = scans.standing.title(f"Scanned {counted(len(scans.images), 'mammogram')}")
    tables = froc or [marks_table(image, marks) for image in scans.images if output is None]
    if scans.images[0].scan.probability is None:
        heading += ". Scores rank places, and are not probabilities"
    record = scans_record(scans, marks) if json else {"notes": scans.remarks}  # it holds every mark
    print_results(record, json, f"{heading}.", tables)
    if figures is not None:
        if froc:
            write_figures(figures, {"froc": froc[0], "froc-rates": froc[1]}, figure_settings)
        with progress_bar("Drawing") as progress:
            for image in progress.over(scans.images):
                picture = scan_picture(read_mammogram(opened, image), image, marks)
                export_figure(picture, pictures[image.file, image.frame], settings=figure_settings)
