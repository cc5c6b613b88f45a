"""Precision against recall, at any prevalence. Both follow from the points of a ROC curve."""

import numpy as np

from hipviewer.progress import SILENT, Progress
from hipviewer.stats.bootstrap import bootstrap_name, logit_interval, replicate_curves
from hipviewer.stats.intervals import Interval, class_patients
from hipviewer.stats.roc import Roc
from hipviewer.stats.summary import MAX_BOOTSTRAP_CASES


def precisions(tpr: np.ndarray, fpr: np.ndarray, prevalence: float) -> np.ndarray:
    """The positive predictive value at each point of curves (..., points). It is 1 where no case is called."""
    hits = prevalence * tpr
    called = hits + (1 - prevalence) * fpr
    return np.divide(hits, called, out=np.ones_like(hits), where=called > 0)


def average_precision(roc: Roc, prevalence: float | None = None) -> float:
    """The mean of the precision at each positive case's score, with no interpolation.

    Parameters
    ----------
    roc
        From `roc_curve`.
    prevalence
        The share of positives that precision assumes, if not that of the cases.

    Returns
    -------
    float

    Examples
    --------
    >>> round(hipviewer.average_precision(hipviewer.roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])), 3)
    0.833
    """
    return float(_areas(roc.tpr, roc.fpr, prevalence or float(roc.truth.mean())))


def average_precision_interval(
    roc: Roc, patients: np.ndarray | None, prevalence: float, seed: int = 0, progress: Progress = SILENT
) -> Interval | None:
    """From the bootstrap, at a fixed prevalence. None where it has no width or takes too long."""
    fewest = min(class_patients(roc.truth, patients))
    if fewest < 2 or roc.truth.size > MAX_BOOTSTRAP_CASES or roc.auc == 1:
        return None
    areas = [_areas(*curves, prevalence) for curves in replicate_curves(roc, patients, seed, progress)]
    area = average_precision(roc, prevalence)
    return logit_interval(area, np.concatenate(areas), fewest, bootstrap_name(patients))


def _areas(tpr: np.ndarray, fpr: np.ndarray, prevalence: float) -> np.ndarray:
    return (np.diff(tpr) * precisions(tpr, fpr, prevalence)[..., 1:]).sum(axis=-1)
