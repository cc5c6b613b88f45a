from pathlib import Path
from typing import Annotated

import typer

from hipviewer.analyses.synthesize.settings import AugmentationSettings
from hipviewer.cli.console import progress_bar
from hipviewer.cli.dataset import DatasetOptions
from hipviewer.cli.evaluation import FiguresFolder, Json
from hipviewer.cli.options import Force
from hipviewer.cli.results import print_result
from hipviewer.cli.training import Positive
from hipviewer.figures.settings import FigureSettings


def run(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="Labelled real ROIs.")],
    settings: AugmentationSettings,
    figure_settings: FigureSettings,
    positive: Positive = None,
    *,
    opening: DatasetOptions,
    figures: FiguresFolder = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Test whether training with synthetic ROIs helps, at several sizes of training set."""
    from hipviewer.analyses.synthesize.augmentation import AugmentationRequest, run_augmentation
    from hipviewer.study.state import dataset_item

    item = dataset_item(opening.open(dataset))
    with progress_bar("Training with and without synthetic ROIs") as progress:
        result = run_augmentation(
            AugmentationRequest(dataset=item, settings=settings, positive=positive), progress
        )
    print_result(result, as_json, figures, figure_settings)
