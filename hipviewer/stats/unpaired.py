"""Comparing AUCs of different cases, as between two sites, and correcting p values for their number."""

import math
from collections.abc import Sequence

import numpy as np

from hipviewer.errors import HipviewerError
from hipviewer.stats.intervals import PairedTest, delong_variance, is_clustered
from hipviewer.stats.options import CORRECTIONS
from hipviewer.stats.roc import Roc, Undefined


def unpaired_test(
    first: Roc,
    second: Roc,
    first_patients: np.ndarray | None = None,
    second_patients: np.ndarray | None = None,
) -> PairedTest:
    """The first AUC minus the second, with DeLong's variances and Welch's degrees of freedom.

    Parameters
    ----------
    first, second
        From `roc_curve`, for different cases.
    first_patients, second_patients
        From one call of `patient_codes` for both, so that a patient who is in both is allowed for.

    Returns
    -------
    PairedTest
        Its `z` is Welch's t.

    Examples
    --------
    >>> here, there = (hipviewer.roc_curve([0, 0, 1, 1], scores) for scores in ([1, 2, 3, 4], [1, 3, 2, 4]))
    >>> round(hipviewer.unpaired_test(here, there).p, 2)
    0.53
    """
    sides = (first, first_patients), (second, second_patients)
    variances = np.array([delong_variance(*side) for side in sides])
    sizes = np.array([len(roc.truth) if codes is None else len(np.unique(codes)) for roc, codes in sides])
    variance, difference = float(variances.sum()), first.auc - second.auc
    if first_patients is not None and second_patients is not None:
        count = int(max(first_patients.max(), second_patients.max())) + 1
        one, other = _influences(first, first_patients, count), _influences(second, second_patients, count)
        correlation = one @ other / (math.sqrt((one @ one) * (other @ other)) or 1)
        variance -= 2 * correlation * math.sqrt(variances.prod())
    if variance < 1e-15:
        raise Undefined(
            "There is no test: the spread of the difference cannot be estimated from these cases."
        )
    freedom = variances.sum() ** 2 / np.sum(variances**2 / (sizes - 1))
    is_by_patient = is_clustered(first_patients) or is_clustered(second_patients)
    return PairedTest.by_t(difference, variance, freedom, "DeLong by patient" if is_by_patient else "DeLong")


def corrected_p(p: Sequence[float], method: str = "holm") -> list[float]:
    """Correct p values for multiple comparisons.

    Parameters
    ----------
    p
        Of every test in the family.
    method
        "holm" or "bonferroni" for the chance of any false finding, "fdr" for their share, or "none".

    Returns
    -------
    list of float

    Examples
    --------
    >>> hipviewer.corrected_p([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    if method not in CORRECTIONS:
        raise HipviewerError(f"There is no correction '{method}'. Choose one of: {', '.join(CORRECTIONS)}.")
    order, count = np.argsort(p), len(p)
    values, ranks = np.asarray(p, float)[order], np.arange(count)
    if method == "bonferroni":
        values = values * count
    elif method == "holm":
        values = np.maximum.accumulate(values * (count - ranks))
    elif method == "fdr":
        values = np.minimum.accumulate((values * count / (ranks + 1))[::-1])[::-1]
    return np.minimum(values, 1)[np.argsort(order)].tolist()


def _influences(roc: Roc, patients: np.ndarray, count: int) -> np.ndarray:
    """(count,): how far each patient pulls the AUC."""
    return np.bincount(patients, roc.influences(), count)
