from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.evaluate.settings import ValidationSettings
from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_problem, note_skipped
from hipviewer.cli.evaluation import By, Drop, FiguresFolder, Json, Merge, print_results, write_figures
from hipviewer.cli.options import Force, Without
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import check_outputs
from hipviewer.model.settings import TrainSettings


def run(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A folder of labelled ROIs, or a table of them.")
    ],
    settings: ValidationSettings,
    training: Annotated[TrainSettings, Without("search")],
    looks: FigureSettings,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="SCORES.csv", help="Write each ROI's held-out score."),
    ] = None,
    merge: Merge = None,
    drop: Drop = None,
    by: By = None,
    *,
    opening: DatasetOptions,
    figures: FiguresFolder = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Cross-validate by patient: train a model for each fold, and report the ROC of the held-out scores."""
    from hipviewer.analyses.evaluate.figures.catalogue import draw
    from hipviewer.analyses.evaluate.figures.groups import fold_spread
    from hipviewer.analyses.evaluate.records import roc_record
    from hipviewer.analyses.evaluate.validation import ValidationRequest, run_validation
    from hipviewer.model.scoring import Scores, write_scores
    from hipviewer.study.state import dataset_item

    def receive(interim: object) -> None:
        note_problem(interim)
        if isinstance(interim, Scores):
            note_skipped(interim.skipped)
            if output is not None:
                write_scores(output, interim)

    named = [*(by or ()), *filter(None, [settings.label])]
    item = dataset_item(opening.open(dataset, also_keep=named))
    check_outputs(filter(None, [output, figures and figures / "folds-table.csv"]))
    settings = replace(settings, merge=tuple(merge or ()), drop=tuple(drop or ()))
    request = ValidationRequest(dataset=item, settings=settings, training=training, by=tuple(by or ()))
    with progress_bar("Cross-validating") as progress:
        result = run_validation(request, replace(progress, on_publish=receive))

    details, (plot, table) = result.details, result.figures
    mean, deviation = fold_spread(details.folds) or (None, None)
    aucs = [fold.roc.auc if fold.roc else None for fold in details.folds]
    record = roc_record(details) | {"fold_aucs": aucs, "fold_mean": mean, "fold_sd": deviation}
    heading = details.cases.standing.title(details.cases.count_text())
    print_results(
        record, json, heading, [table, *draw(details, ["statistics", "classes", "subgroups"]).values()]
    )
    if figures is not None:
        write_figures(figures, {**draw(details), "folds": table, "fold-curves": plot}, looks)
