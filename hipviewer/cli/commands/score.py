from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_skipped
from hipviewer.cli.options import Force
from hipviewer.cli.training import ModelFile, Positive, RoiPixelSize, Split
from hipviewer.files import check_outputs
from hipviewer.spelling import counted


def run(
    model: ModelFile,
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A folder of ROIs, or a table of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="SCORES.csv", help="The table to write.")],
    split: Split = None,
    positive: Positive = None,
    prevalence: Annotated[
        float, typer.Option(min=1e-6, max=1 - 1e-6, help="The share of positives that probabilities assume.")
    ] = 0.5,
    *,
    opening: DatasetOptions,
    roi_pixel_size: RoiPixelSize = None,
    force: Force = False,
) -> None:
    """Give each ROI a score and a novelty."""
    from hipviewer.model.file import load_model
    from hipviewer.model.scoring import score, write_scores
    from hipviewer.stats.classes import positive_class

    trained = load_model(model).with_pixel_size(roi_pixel_size)
    if len(trained.classes) > 1:
        trained = replace(trained, positive=positive_class(trained.classes, positive or trained.positive))
    opened = opening.open(dataset)
    check_outputs([output])
    with progress_bar("Scoring") as progress:
        scores = score(trained, opened if split is None else opened.only_split(split), progress)
    write_scores(output, scores, prevalence=prevalence)

    note_skipped(scores.skipped)
    note(*scores.notes)
    if len(trained.classes) == 1:
        note("The model has one class, so the column 'score' is empty. The column 'novelty' is filled.")
    if seen := int(scores.trained_on.sum()):
        note(
            f"The model was trained on {seen:,} of these ROIs, their copies or their patients: see 'trained_on'."
        )
    for reason in filter(None, dict.fromkeys(scores.unverified)):
        note(f"Not verified as a test: {counted(int((scores.unverified == reason).sum()), 'ROI')}. {reason}")
    remark = "simulated data" if scores.simulated else trained.record.data_text
    print(f"Wrote {counted(len(scores.rois), 'score')} to {output}" + (f" ({remark})" if remark else ""))
