from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.evaluate.settings import LearningCurveSettings
from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions, note_problem
from hipviewer.cli.evaluation import (
    CaseScores,
    Drop,
    FiguresFolder,
    Json,
    Merge,
    print_results,
    write_figures,
)
from hipviewer.cli.options import Force, Without
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import check_outputs
from hipviewer.model.settings import TrainSettings


def run(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A folder of labelled ROIs, or a table of them.")
    ],
    settings: LearningCurveSettings,
    training: Annotated[TrainSettings, Without("search")],
    looks: FigureSettings,
    test: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="The test set, if not the data set's own test split."),
    ] = None,
    merge: Merge = None,
    drop: Drop = None,
    output: CaseScores = None,
    *,
    opening: DatasetOptions,
    figures: FiguresFolder = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Train on ever more patients, drawn several times, and report the AUC on one fixed test set."""
    from hipviewer.analyses.evaluate.experiments.learning_curve import (
        LearningCurveRequest,
        run_learning_curve,
    )
    from hipviewer.figures.export import export_figure
    from hipviewer.study.state import dataset_item

    named = [settings.label] if settings.label else []
    item = dataset_item(opening.open(dataset, also_keep=named))
    other = None
    if test is not None:
        other = dataset_item(replace(opening, images=None).open(test, also_keep=named))
    check_outputs(filter(None, [output, figures and figures / "sizes-table.csv"]))
    settings = replace(settings, merge=tuple(merge or ()), drop=tuple(drop or ()))
    request = LearningCurveRequest(dataset=item, test=other, settings=settings, training=training)
    with progress_bar("Training") as progress:
        result = run_learning_curve(request, replace(progress, on_publish=note_problem))

    curve, (plot, table) = result.details, result.figures
    if output is not None:
        export_figure(curve.case_table((other or item).value), output)
    print_results(curve.record(), json, result.headline, [table])
    if figures is not None:
        write_figures(figures, {"learning-curve": plot, "sizes": table}, looks)
