"""The labels that are likely wrong: those that the other patients' ROIs speak against."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize, special

from hipviewer.analyses.data.embedding import KnownEmbedding, embed
from hipviewer.analyses.data.roi_table import DOUBT, SUGGESTED, RoiTable, pixel_keys
from hipviewer.analyses.data.stored import LABEL_CHECK, LabelCheck
from hipviewer.datasets.classes import MAX_CLASSES
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.leakage import is_known
from hipviewer.detection.classifier import held_out_outputs
from hipviewer.errors import HipviewerError, concerning
from hipviewer.figures.plot import Table, marked
from hipviewer.model.model import Model
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cite
from hipviewer.spelling import counted
from hipviewer.stats.classes import listed
from hipviewer.stats.roc import auc
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import ANY_STATE, Item, roi_key

MIN_PATIENTS = 3
"""Of a class, for the others to speak for any one of them."""
ROWS_SHOWN = 20
_SOLVED_AT_ONCE = 4000
_WEAK_AUC = 0.75
_RIDGE = 1e-3


@dataclass(frozen=True, kw_only=True)
class LabelCheckRequest:
    """What `find_wrong_labels` is to do.

    It checks one `split`; or else the ROIs that `model` was trained on in this study; or else all. `known` makes a
    second check, after relabelling, quick.
    """

    dataset: Item[Dataset]
    split: str | None = None
    model: Item[Model] | None = None
    known: KnownEmbedding = field(default_factory=dict)


def find_wrong_labels(request: LabelCheckRequest, progress: Progress = SILENT) -> Result[LabelCheck]:
    """Rank labels by how far the other patients speak against them, as the Data page and `hipviewer mislabels` do.

    Parameters
    ----------
    request
        The data set, and which of its ROIs.

    Returns
    -------
    Result
        Its figure lists the ROIs whose label is less likely than not, the least likely first.

    Examples
    --------
    >>> request = hipviewer.LabelCheckRequest(dataset=hipviewer.Study().add_dataset(dataset), split="train")
    >>> hipviewer.find_wrong_labels(request).details.probabilities.shape
    (84, 2)
    """
    item, commands = request.dataset, Commands(request.dataset)
    chosen, part, arguments = _chosen(request, commands)
    labelled = [roi for roi in chosen if roi.label]
    with concerning(item.value.source):
        if not 2 <= len(names := {roi.label for roi in labelled}) <= MAX_CLASSES:
            raise HipviewerError(
                f"Checking labels needs 2 to {MAX_CLASSES} classes. They are: {listed(names)}."
            )
        space = embed(item, labelled, progress.part(0, 0.7), request.known)
        rois = [labelled[index] for index in space.readable]
        classes, targets = np.unique([roi.label for roi in rois], return_inverse=True)
        patients = Counter(
            target for target, _ in set(zip(targets.tolist(), space.groups.tolist(), strict=True))
        )
        judged = [target for target, count in patients.items() if count >= MIN_PATIENTS]
        if len(judged) < 2:
            raise HipviewerError(
                f"Checking labels needs two classes of at least {MIN_PATIENTS} patients each."
            )
    probabilities = class_probabilities(space.points, targets, space.groups, progress.part(0.7, 1))
    area = float(np.mean([auc(targets == target, probabilities[:, target]) for target in judged]))
    notes = _notes(rois, np.delete(classes, judged).tolist(), area, len(labelled) - len(rois))
    details = LabelCheck(
        pixel_keys(item, rois), tuple(classes.tolist()), probabilities.astype(np.float32), notes
    )
    table = RoiTable.of(item, [details])
    doubted = table.likely_wrong()
    methods = (
        f"The labels of {counted(len(rois), 'ROI')} of “{item.name}”{part} were screened. Each ROI was scored by a "
        f"classifier on HIP features {cite('Spence et al., 2001')} that was fitted with its patient left out "
        f"(AUC {area:.3f}), and {len(doubted):,} whose label was less likely than not were listed for review."
    )
    return Result(
        kind=LABEL_CHECK,
        title=f"Likely wrong labels: {item.name}",
        inputs={item.id: ANY_STATE},
        methods=" ".join([methods, *notes]),
        commands=commands.lines(["mislabels", *arguments, "-o", output_name("labels", ".csv")]),
        figures=[_doubted_table(table, doubted, simulated=item.simulated or space.simulated)],
        details=details,
        simulated=item.simulated or space.simulated,
    )


def class_probabilities(
    points: np.ndarray, targets: np.ndarray, groups: np.ndarray, progress: Progress
) -> np.ndarray:
    """(ROIs, classes), each from a classifier that saw no label of the ROI's group.

    A patient's tissue raises or lowers all her scores alike. So a ROI is also described by how it differs from her
    others, and its score is weighed against their mean.
    """
    described = np.hstack([points, points - _group_means(points, groups)])
    wanted = np.eye(targets.max() + 1)[targets]
    progress.report(0, "Scoring each patient by the others")
    outputs = held_out_outputs(described, wanted - wanted.mean(axis=0), groups, progress, _SOLVED_AT_ONCE)
    shared = _group_means(outputs, groups)
    return _calibrated(np.stack([outputs - shared, shared], axis=-1), wanted)


def _group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = np.zeros((groups.max() + 1, values.shape[1]), values.dtype)
    np.add.at(sums, groups, values)
    return sums[groups] / np.bincount(groups).astype(values.dtype)[groups, None]


def _calibrated(outputs: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Logistic regression on `outputs` (ROIs, classes, 2). Its offsets hold how common each class is."""

    def log_probabilities(weights: np.ndarray) -> np.ndarray:
        return special.log_softmax(outputs @ weights[:2] + weights[2:], axis=1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_probabilities(weights)
        errors = np.exp(logs) - wanted
        slopes = np.concatenate([np.einsum("nc,nck->k", errors, outputs), errors.sum(axis=0)])
        return -(wanted * logs).sum() + _RIDGE * weights @ weights, slopes + 2 * _RIDGE * weights

    # Leaving a patient out moves her scores away from her own labels, which a negative slope would read.
    bounds = [(0.01, None)] * 2 + [(None, None)] * wanted.shape[1]
    start = np.r_[1.0, 1.0, np.zeros(wanted.shape[1])]
    return np.exp(log_probabilities(optimize.minimize(loss, start, jac=True, bounds=bounds).x))


def _chosen(request: LabelCheckRequest, commands: Commands) -> tuple[list[Roi], str, list[str]]:
    """The ROIs, their name after that of the data set, and the arguments that name them to a command."""
    item, model = request.dataset, request.model
    if request.split is not None:
        rois = list(item.value.only_split(request.split).included)
        return rois, f" (split {request.split})", [commands.dataset(item), "--split", request.split]
    if model and model.split and model.split.dataset == item.id:
        rois = [roi for roi in item.value.included if roi_key(roi) in model.split.train]
        return rois, f" (the training ROIs of “{model.name}”)", commands.trained_on(model)
    return list(item.value.included), "", [commands.dataset(item)]


def _notes(rois: list[Roi], rare_classes: list[str], area: float, unreadable: int) -> tuple[str, ...]:
    notes = []
    if area < _WEAK_AUC:
        notes.append(
            f"The images hardly tell these classes apart (AUC {area:.2f}), so most listed labels are right."
        )
    if rare_classes:
        notes.append(
            f"Too few patients have {listed(rare_classes)} to speak for it, so it is always doubted."
        )
    if not all(is_known(roi.patient) for roi in rois):
        notes.append("Some ROIs have no patient, and were left out by themselves.")
    if any(roi.split == "test" for roi in rois):
        notes.append(
            "Test ROIs are among them. Relabelling those by a classifier's doubts flatters its test."
        )
    if unreadable:
        notes.append(f"Left out as unreadable: {counted(unreadable, 'ROI')}.")
    return tuple(notes)


def _doubted_table(table: RoiTable, doubted: list[int], *, simulated: bool) -> Table:
    header = ["File", "Label", SUGGESTED, DOUBT]
    rows = [[table.columns[title](index) for title in header] for index in doubted[:ROWS_SHOWN]]
    caption = f"The first {len(rows)} of {len(doubted):,}. " if len(doubted) > len(rows) else ""
    caption += "Doubt is the probability that other patients' ROIs give to another label."
    return Table(marked("Likely wrong labels", simulated), header, rows, caption, {DOUBT: ".3f"})
