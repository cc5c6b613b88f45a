"""Cross-validation by patient: every ROI is scored by a model that never saw its patient."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hipviewer.analyses.evaluate.settings import FOLD_COLUMN, ValidationSettings
from hipviewer.datasets.classes import MAX_CLASSES
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import reference_rois
from hipviewer.datasets.leakage import is_known
from hipviewer.errors import HipviewerError, concerning
from hipviewer.io.skipped import Skipped
from hipviewer.model.detection import log_odds
from hipviewer.model.images import load_audited
from hipviewer.model.runs import RunTrainer, TrainingRun
from hipviewer.model.scoring import Scores
from hipviewer.model.settings import TrainSettings
from hipviewer.model.training import MIN_ROIS
from hipviewer.model.training_set import NO_PATIENT
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import counted
from hipviewer.stats.classes import listed, positive_class
from hipviewer.stats.roc import Roc, roc_curve
from hipviewer.stats.splits import folds_by_patient
from hipviewer.stats.summary import explained


@dataclass(frozen=True)
class FoldDone:
    """Published as each fold, from 1, is scored."""

    fold: int
    roc: Roc | None


def cross_validate(
    dataset: Dataset, settings: TrainSettings, folds: int = 5, progress: Progress = SILENT
) -> Scores:
    """Score each labelled ROI with a model of the other folds' patients. Publishes each `FoldDone`.

    Parameters
    ----------
    dataset, settings
        As for `train`. A fold fits only what the score needs, so it gives no novelty or log-likelihood.
    folds
        How many.

    Returns
    -------
    Scores
        The column "fold" of its `rois` says which fold held each out, from 1.

    Examples
    --------
    >>> len(hipviewer.cross_validate(dataset, hipviewer.TrainSettings(), folds=2).score)
    120
    """
    with concerning(dataset.source):
        count = ValidationSettings(folds=folds).folds
        return _cross_validate(reference_rois(dataset), settings, count, progress)


def _cross_validate(dataset: Dataset, settings: TrainSettings, count: int, progress: Progress) -> Scores:
    listed_rois = [roi for roi in dataset.included if roi.label]
    classes = Counter(roi.label for roi in listed_rois)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise HipviewerError(
            f"Cross-validation needs 2 to {MAX_CLASSES} classes, and the labels are: {listed(classes)}."
        )
    positive = positive_class(classes, settings.positive)
    images, failures = load_audited(dataset, listed_rois, progress.part(0, 0.2))
    rois = [roi for index, roi in enumerate(listed_rois) if index not in failures]
    labels, patients = np.array([roi.label for roi in rois]), np.array([roi.patient for roi in rois])
    groups = [f"{group:09}" for group in images.leakage_groups(patients.tolist())]
    folds = folds_by_patient(labels, groups, count, settings.seed)
    for fold in range(count):
        if absent := set(classes) - set(labels[folds == fold].tolist()):
            raise HipviewerError(
                f"Fold {fold + 1} has no {listed(sorted(absent))}. Use fewer folds, or add patients."
            )
        rarest, size = Counter(labels[folds != fold].tolist()).most_common()[-1]
        if size < MIN_ROIS:
            raise HipviewerError(
                f"Fold {fold + 1} leaves {counted(size, 'ROI')} of '{rarest}' to train on, and "
                f"{MIN_ROIS} are needed. Add more."
            )
    evidence = np.empty((len(rois), len(classes)))
    names = tuple(sorted(classes))
    # Each half of the folds is the basis of the other half's models.
    is_early = folds < count // 2
    bases = [np.flatnonzero(~is_early), np.flatnonzero(is_early)]
    trainer = RunTrainer(images, labels.tolist(), patients.tolist(), settings, bases)
    runs = [
        TrainingRun(
            np.flatnonzero(folds != fold), np.flatnonzero(folds == fold), basis=int(fold >= count // 2)
        )
        for fold in range(count)
    ]
    for fold, found in enumerate(trainer.each(trainer.evidence, runs, progress.part(0.2, 1))):
        held = runs[fold].test
        evidence[held], scores = found, log_odds(found, names.index(positive))
        progress.publish(FoldDone(fold + 1, explained(partial(roc_curve, labels[held] == positive, scores))))
    unlabelled = len(dataset.included) - len(listed_rois)
    left_out = [f"Left out for having no label: {counted(unlabelled, 'ROI')}."] if unlabelled else []
    return Scores(
        names,
        positive,
        evidence,
        calibrated=settings.preset != "paper",
        log_likelihood=np.full(evidence.shape, np.nan),
        pixel_counts=np.prod(images.shapes, axis=1),
        novelty=np.full(len(rois), np.nan),
        trained_on=np.zeros(len(rois), bool),
        # One ROI of no patient may be any held-out patient's.
        unverified=np.full(len(rois), "" if all(map(is_known, patients)) else NO_PATIENT, object),
        notes=(*images.notes, *left_out),
        simulated=dataset.simulated or images.simulated,
        rois=tuple(map(_in_fold, rois, folds.tolist())),
        skipped=tuple(Skipped(listed_rois[index].file, reason) for index, reason in failures.items()),
    )


def _in_fold(roi: Roi, fold: int) -> Roi:
    return replace(roi, columns={**roi.columns, FOLD_COLUMN: str(fold + 1)})
