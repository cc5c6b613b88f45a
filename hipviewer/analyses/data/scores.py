"""A model's scores of every ROI of a data set, as columns to curate by."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hipviewer.analyses.data.roi_table import pixel_keys
from hipviewer.analyses.data.stored import ROI_SCORES, RoiScores
from hipviewer.analyses.evaluate.evaluation import ROC, Evaluation, as_first
from hipviewer.analyses.evaluate.model_cases import cases_of
from hipviewer.datasets.dataset import Dataset
from hipviewer.errors import HipviewerError
from hipviewer.model.model import Model
from hipviewer.model.scoring import score
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import counted
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item, Study, fingerprints


@dataclass(frozen=True, eq=False)
class Scoring:
    """`first` holds the test cases as they were when their scores came into sight.

    A later ROC analysis counts the exclusions and relabellings since, as it does those since an earlier one.
    """

    result: Result[RoiScores]
    first: Result[Any] | None

    def add_to(self, study: Study) -> None:
        """It takes the place of earlier scores of its data set."""
        if not self.result.inputs.keys() <= study.items.keys():
            return
        dataset = next(item for item in study.of_kind("dataset") if item.id in self.result.inputs)
        for earlier in study.results_of(ROI_SCORES, dataset):
            study.remove_result(earlier.id)
        if self.first is not None and not study.results_of(self.first.kind, dataset):
            study.add_result(self.first)
        study.add_result(self.result)


def score_for_curation(dataset: Item[Dataset], model: Item[Model], progress: Progress = SILENT) -> Scoring:
    scores, commands = score(model.value, dataset.value, progress), Commands(dataset, model)
    unreadable = [f"Unreadable: {counted(len(scores.skipped), 'ROI')}."] if scores.skipped else []
    details = RoiScores(
        pixel_keys(dataset, scores.rois),
        model.name,
        scores.classes,
        scores.positive if len(scores.classes) > 1 else None,
        scores.evidence.astype(np.float32),
        scores.novelty.astype(np.float32),
        scores.trained_on,
        (*scores.notes, *unreadable),
    )
    line = [
        "curate",
        commands.dataset(dataset),
        "--model",
        commands.model(model),
        "-o",
        output_name("rois", ".csv"),
    ]
    result = Result(
        kind=ROI_SCORES,
        title=f"Scores: {model.name} on {dataset.name}",
        inputs=fingerprints(dataset, model),
        commands=commands.lines(line),
        details=details,
        simulated=scores.simulated,
        listed=False,
        in_report=False,
    )
    first = None
    # With no test case, or no positive class, there is no ROC curve to flatter.
    with suppress(HipviewerError):
        cases = cases_of(scores, model.name).unseen()
        if not cases.missing_class and not scores.trained_on.all():
            first = as_first(replace(result, kind=ROC, details=Evaluation(cases, [])), dataset.id)  # type: ignore[arg-type]
    return Scoring(result, first)
