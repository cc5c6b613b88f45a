"""The mean AUC of several models on one test set, such as those of a learning curve's draws.

Both the test patients and the models count as random. That is Obuchowski and Rockette's model (1995) with the
models as readers, DeLong's covariances by patient, and Hillis's degrees of freedom (2007).
"""

import math

import numpy as np

from hipviewer.stats.intervals import NO_VARIANCE, Interval, PairedTest, delong_interval, placement_variance
from hipviewer.stats.roc import roc_curve

_METHOD = "Obuchowski-Rockette"


def mean_auc(truth: np.ndarray, scores: np.ndarray, patients: np.ndarray | None) -> tuple[float, Interval]:
    """Of `scores` (models, cases). Raises `Undefined` where a class has one patient."""
    from scipy import special

    mean, variance, freedom = _mean_of(_placements(truth, scores), truth, patients)
    if not (0 < mean < 1 and variance > NO_VARIANCE):  # the classes do not overlap
        return mean, delong_interval(roc_curve(truth, scores[0]), patients)
    reach = float(special.stdtrit(freedom, 0.975)) * math.sqrt(variance)
    return mean, Interval.by_logit(mean, reach, _METHOD)


def mean_auc_test(
    truth: np.ndarray, first: np.ndarray, second: np.ndarray, patients: np.ndarray | None
) -> PairedTest:
    """The first mean AUC minus the second, where both are (models, cases) and pair row by row. Its `z` is a t."""
    differences = _placements(truth, first) - _placements(truth, second)
    return PairedTest.by_t(*_mean_of(differences, truth, patients), _METHOD)


def _placements(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.array([roc_curve(truth, row).placements() for row in scores])


def _mean_of(
    placements: np.ndarray, truth: np.ndarray, patients: np.ndarray | None
) -> tuple[float, float, float]:
    """The mean, its variance and their degrees of freedom."""
    areas, count = placements[:, truth].mean(axis=1), len(placements)
    deviations = placements - areas[:, None]
    of_the_mean = placement_variance(deviations.mean(axis=0), truth, patients)
    if count == 1:
        return float(areas[0]), of_the_mean, math.inf
    of_each = np.mean([placement_variance(row, truth, patients) for row in deviations])
    covariance = max((count * of_the_mean - of_each) / (count - 1), 0)
    between = areas.var(ddof=1) / count
    freedom = (count - 1) * (1 + covariance / between) ** 2 if between > NO_VARIANCE else math.inf
    return float(areas.mean()), float(between + covariance), float(freedom)
