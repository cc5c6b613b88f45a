"""Where scores come from: models, tables and cross-validations. And how cases lead back to their ROIs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hipviewer.analyses.evaluate.evaluation import (
    COMPARISON,
    FIRST,
    LEARNING_CURVE,
    ROC,
    SCORES,
    VALIDATION,
    Evaluation,
)
from hipviewer.analyses.evaluate.settings import EVERYTHING, UNSEEN, ClassChoice
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import reference_rois
from hipviewer.errors import HipviewerError
from hipviewer.stats.cases import Cases
from hipviewer.stats.classes import class_key
from hipviewer.stats.options import ScoreColumns
from hipviewer.stats.pairing import file_matches
from hipviewer.stats.score_table import read_cases
from hipviewer.study.commands import output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item, Study, roi_key

Source = Item[Any] | Result[Any]
"""A model, or a result that holds scores."""


_SCORED_KINDS = ROC, SCORES, VALIDATION, COMPARISON, LEARNING_CURVE


def load_scores(path: str | Path, columns: ScoreColumns | None = None) -> Result[Evaluation]:
    """Read a table of scores from `hipviewer score` or any other tool. Nothing personal in it is kept.

    Parameters
    ----------
    path, columns
        The table, and what its columns hold if their names do not say.

    Returns
    -------
    Result
        A source for a `RocRequest`.

    Examples
    --------
    >>> np.savetxt("cnn.csv", [[0, 0.2], [1, 0.7]], delimiter=",", header="label,score", comments="")
    >>> len(hipviewer.load_scores("cnn.csv").details.cases)
    2
    """
    path, columns = Path(path), columns or ScoreColumns()
    return table_source(path, columns, read_cases(path, columns, hide_names=True))


def table_source(path: Path, columns: ScoreColumns, cases: Cases) -> Result[Evaluation]:
    against = (word for column in columns.against for word in ("--against", column))
    details = Evaluation(cases, [["roc", str(path), *columns.options(), *against]])
    return Result(SCORES, path.name, details=details, simulated=cases.simulated, files=[path], listed=False)


def available_sources(study: Study) -> dict[str, Source]:
    """By their ids."""
    sources: list[Source] = [
        *study.of_kind("model"),
        *study.results_of(VALIDATION),
        *study.results_of(SCORES),
    ]
    return {source.id: source for source in sources}


def source_name(source: Source) -> str:
    return source.name if isinstance(source, Item) else source.title


def source_classes(source: Source) -> tuple[str, ...]:
    return source.value.classes if isinstance(source, Item) else source.details.cases.series[0].classes


def is_held_out(model: Item[Any], dataset: Item[Dataset], choice: str) -> bool:
    """Whether a choice of ROIs means those that were held out when the model was trained in this study."""
    return choice == UNSEEN and bool(model.split and model.split.dataset == dataset.id and model.split.test)


def chosen_rois(model: Item[Any], dataset: Item[Dataset], choice: str) -> Dataset:
    """Those that are worth scoring. Copies of training images are known only once they have been read."""
    rois = reference_rois(dataset.value)
    if choice != UNSEEN:
        return rois if choice == EVERYTHING else rois.only_split(choice)
    if model.split and is_held_out(model, dataset, choice):
        return rois.subset(index for index, roi in enumerate(rois.rois) if roi_key(roi) in model.split.test)
    seen = model.value.training_set.has_patients([roi.patient for roi in rois.rois])
    unseen = rois.subset(np.flatnonzero(~seen).tolist())
    return unseen if unseen.included else rois


def rois_of(cases: Cases, dataset: Dataset) -> Dataset:
    indices = roi_indices(cases, dataset)
    if not (indices >= 0).any():
        raise HipviewerError(
            f"'{cases.series[0].name}' names no file of '{dataset.name}', so no model can be compared with "
            "it. Choose the data set that it scored."
        )
    return dataset.subset(np.unique(indices[indices >= 0]).tolist())


def roi_indices(cases: Cases, dataset: Dataset) -> np.ndarray:
    """(cases,): the index of each case's ROI in the data set, or -1."""
    if not cases.files:
        return np.full(len(cases), -1)
    if not cases.keys:
        return file_matches(cases.files, [roi.file for roi in dataset.rois])
    index = {roi_key(roi): place for place, roi in enumerate(dataset.rois)}
    return np.array([index.get(key, -1) for key in cases.keys], np.intp)


def roi_columns(rois: Sequence[Roi]) -> dict[str, list[str]]:
    """Whatever might divide them into subgroups."""
    names = dict.fromkeys(name for roi in rois for name in roi.columns)
    columns = {name: [roi.columns.get(name, "") for roi in rois] for name in names}
    columns["split"] = [roi.split for roi in rois]
    if len({roi.label for roi in rois} - {""}) > 2:
        columns["label"] = [roi.label for roi in rois]
    return columns


def table_commands(source: Result[Any]) -> tuple[list[Sequence[str]], list[str]]:
    """The commands that write a source's table, if any do; and the table with the options that `roc` needs."""
    *scoring, (_, *table) = source.details.commands
    if scoring:  # its own result's command writes that file
        written, table[0] = table[0], output_name("scores", ".csv")
        scoring = [[table[0] if word == written else word for word in line] for line in scoring]
    return scoring, table


def compared_with_first(
    cases: Cases,
    earlier: Iterable[Result[Any]],
    dataset: Dataset | None,
    dataset_id: str = "",
    classes: ClassChoice | None = None,
    tested: Dataset | None = None,
) -> Cases:
    """With the first of the `earlier` results whose test cases have been edited since, in the data set or table.

    `tested` is the part of the data set that is the test set now, with its excluded ROIs.
    """
    scored = [each.details for each in earlier if each.kind.removesuffix(FIRST) in _SCORED_KINDS]
    firsts = [
        first for details in scored for first in details.scored_of(dataset_id, classes or ClassChoice())
    ]
    if not firsts:
        return cases
    if dataset is None:
        return cases.compared_with_first(firsts, dict(zip(cases.files, cases.truth.tolist(), strict=False)))
    positive = {label: class_key(label) == class_key(cases.positive) for label in dataset.label_counts()}
    now = {roi_key(roi): positive[roi.label] for roi in dataset.included if roi.label}
    untested = set(map(roi_key, dataset.rois)) - set(map(roi_key, (tested or dataset).rois))
    return cases.compared_with_first(firsts, now, untested)
