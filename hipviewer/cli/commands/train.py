from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli import compiling
from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_problem, note_skipped
from hipviewer.cli.options import Force
from hipviewer.cli.training import Split
from hipviewer.files import check_outputs
from hipviewer.model.settings import TrainSettings
from hipviewer.spelling import counted


def run(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A folder or table of ROIs, or a table of findings.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.hip", help="The model to write.")],
    settings: TrainSettings,
    whole_images: Annotated[
        bool,
        typer.Option(
            "--whole-images",
            help="Train on the whole mammograms of a table of findings. It takes minutes, and scans far better.",
        ),
    ] = False,
    split: Split = None,
    *,
    opening: DatasetOptions,
    force: Force = False,
) -> None:
    """Train a model that scores, flags novelty, synthesizes and compresses."""
    opened = opening.open(dataset)
    check_outputs([output])
    if split is None and len({roi.split for roi in opened.included} - {""}) > 1:
        note("Training on every split, which leaves none to test on. To hold one out, add --split train.")
    if not whole_images and any(roi.is_finding for roi in opened.included):
        note(
            "Training on a window about each finding. For a model that scans mammograms, add --whole-images."
        )

    with compiling.alongside("densities" if settings.preset == "default" else ""):
        from hipviewer.analyses.train.figures import em_outcome, whole_image_text
        from hipviewer.analyses.train.split import SplitRule
        from hipviewer.analyses.train.training import TrainingRequest, run_training
        from hipviewer.io.skipped import Skipped
        from hipviewer.model.file import save_model
        from hipviewer.study.state import dataset_item

        rule = SplitRule("none") if split is None else SplitRule("table", split)
        request = TrainingRequest(
            dataset=dataset_item(opened), settings=settings, split=rule, whole_images=whole_images
        )
        skipped: list[Skipped] = []

        def hear(interim: object) -> None:
            note_problem(interim)
            if isinstance(interim, Skipped):
                skipped.append(interim)

        try:
            with progress_bar("Training") as progress:
                training = run_training(request, replace(progress, on_publish=hear))
        finally:
            note_skipped(tuple(skipped))
    model = training.model.value
    save_model(model, output)

    record = model.record
    note(*record.notes, *training.notes)
    for name, each in record.classes.items():
        role = " (positive)" if name == model.positive else ""
        patients = f" of {counted(each.patients, 'patient')}" if each.patients else ""
        states = ", ".join(map(str, each.labels_per_level))
        ending = f"{em_outcome(each)} after {counted(len(each.curve), 'iteration')}"
        print(f"{name}{role}: {counted(each.rois, 'ROI')}{patients}; hidden states {states}; EM {ending}")
    if model.whole_image is not None:
        print(f"Trained on {whole_image_text(model)}")
    elif record.held_out_auc is not None:
        print(f"AUC within the training data, {record.validation_text}: {record.held_out_auc:.3f}")
    print(f"Wrote {output} ({record.data_text})" if record.data_text else f"Wrote {output}")
