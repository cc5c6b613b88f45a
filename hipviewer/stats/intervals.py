"""95% confidence intervals and the paired test, for independent cases or for several from each patient.

`patients` is (cases,): a code from 0 for each patient, as `splits.patient_codes` gives; or None.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hipviewer.errors import HipviewerError
from hipviewer.stats.roc import Roc, Undefined

Z = NormalDist().inv_cdf(0.975)
NO_VARIANCE = 1e-24  # what rounding leaves of zero


@dataclass(frozen=True)
class Interval:
    """A 95% confidence interval, which formats as "0.91 to 0.95"."""

    low: float
    high: float
    method: str = ""

    @classmethod
    def around(cls, estimate: float, variance: float, method: str, lowest: float = 0.0) -> "Interval":
        reach = Z * math.sqrt(variance)
        return cls(max(estimate - reach, lowest), min(estimate + reach, 1.0), method)

    @classmethod
    def by_logit(cls, share: float, reach: float, method: str) -> "Interval":
        """For a share strictly between 0 and 1, where plus or minus `reach` would cover too seldom."""
        factor = math.exp(min(reach / (share * (1 - share)), 50))
        odds = share / (1 - share)
        return cls(odds / (odds + factor), odds * factor / (odds * factor + 1), method)

    def __format__(self, spec: str) -> str:
        return f"{self.low:{spec}} to {self.high:{spec}}"


@dataclass(frozen=True)
class PairedTest:
    """The first AUC minus the second, on the same cases. `p` is two-sided."""

    difference: float
    interval: Interval
    z: float
    p: float

    @classmethod
    def by_z(cls, difference: float, variance: float, method: str) -> "PairedTest":
        z = _statistic(difference, variance)
        interval = Interval.around(difference, variance, method, lowest=-1)
        return cls(difference, interval, z, math.erfc(abs(z) / math.sqrt(2)))

    @classmethod
    def by_t(cls, difference: float, variance: float, freedom: float, method: str) -> "PairedTest":
        from scipy import special  # slow to import

        t = _statistic(difference, variance)
        reach = float(special.stdtrit(freedom, 0.975)) * math.sqrt(variance)
        interval = Interval(max(difference - reach, -1), min(difference + reach, 1), method)
        return cls(difference, interval, t, 2 * float(special.stdtr(freedom, -abs(t))))


def _statistic(difference: float, variance: float) -> float:
    if variance >= NO_VARIANCE:
        return difference / math.sqrt(variance)
    if difference**2 >= NO_VARIANCE:
        raise Undefined("There is no test: every case differs alike, so the spread cannot be estimated.")
    return 0.0


def student_quantile(patients: int) -> float:
    """What takes the place of `Z` where a standard error comes from so many patients: t at `patients` - 1.

    It is Abramowitz and Stegun's series 26.7.5, since importing SciPy would add a third to `hipviewer roc`.
    """
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return sum(term / (patients - 1) ** power for power, term in enumerate(terms))


def is_clustered(patients: np.ndarray | None) -> bool:
    """Whether any patient gives several cases."""
    return patients is not None and patients.size > 0 and bool(np.bincount(patients).max() > 1)


def delong_variance(roc: Roc, patients: np.ndarray | None = None) -> float:
    """The variance of the AUC (DeLong et al. 1988), by patient where those are given (Obuchowski 1997)."""
    return placement_variance(roc.placements() - roc.auc, roc.truth, patients)


def delong_interval(roc: Roc, patients: np.ndarray | None = None) -> Interval:
    variance = delong_variance(roc, patients)
    if variance < NO_VARIANCE:
        return _newcombe_interval(roc, patients)
    return area_interval(roc.auc, variance, roc.truth, patients)


def area_interval(area: float, variance: float, truth: np.ndarray, patients: np.ndarray | None) -> Interval:
    """From a `placement_variance`. By patient, the plain interval would cover too seldom in small sets."""
    if not is_clustered(patients):
        return Interval.around(area, variance, "DeLong")
    reach = student_quantile(min(class_patients(truth, patients))) * math.sqrt(variance)
    return Interval.by_logit(area, reach, "DeLong by patient")


def paired_test(first: Roc, second: Roc, patients: np.ndarray | None = None) -> PairedTest:
    """DeLong's test of two AUCs.

    Parameters
    ----------
    first, second
        From `roc_curve`, for the same cases in the same order.
    patients
        (cases,): from `patient_codes`, where patients give several cases.

    Returns
    -------
    PairedTest

    Examples
    --------
    >>> ours, theirs = (hipviewer.roc_curve([0, 0, 1, 1], scores) for scores in ([1, 2, 3, 4], [1, 3, 2, 4]))
    >>> hipviewer.paired_test(ours, theirs).difference
    0.25
    """
    if not np.array_equal(first.truth, second.truth):
        raise HipviewerError("A paired test needs both sets of scores for the same cases, in the same order.")
    difference = first.auc - second.auc
    variance = placement_variance(
        first.placements() - second.placements() - difference, first.truth, patients
    )
    return PairedTest.by_z(difference, variance, "DeLong by patient" if is_clustered(patients) else "DeLong")


def hanley_mcneil_error(roc: Roc, *, exponential: bool = False) -> float:
    """The standard error of Hanley and McNeil (1982): from the counts, or for exponential scores."""
    if exponential:
        q1, q2 = roc.auc / (2 - roc.auc), 2 * roc.auc**2 / (1 + roc.auc)
    else:
        hits, alarms = np.diff(roc.tpr), np.diff(roc.fpr)
        above, below = roc.tpr[:-1], 1 - roc.fpr[1:]
        q1 = alarms @ (above**2 + above * hits + hits**2 / 3)
        q2 = hits @ (below**2 + below * alarms + alarms**2 / 3)
    m, n, area = roc.positive_count, roc.negative_count, roc.auc
    return math.sqrt(
        max(area * (1 - area) + (m - 1) * (q1 - area**2) + (n - 1) * (q2 - area**2), 0) / (m * n)
    )


def proportion_interval(successes: np.ndarray, patients: np.ndarray | None = None) -> Interval:
    """Wilson's interval, on the number of independent cases that these are worth."""
    count = float(successes.size)
    share = np.count_nonzero(successes) / count
    if patients is not None and is_clustered(patients):
        people = np.count_nonzero(np.bincount(patients))
        if people > 1 and 0 < share < 1:
            spread = np.sum(np.bincount(patients, successes - share) ** 2) * people / (people - 1)
            count /= max(spread / (count * share * (1 - share)), 1)
        else:
            count = float(people)
    centre = share + Z**2 / (2 * count)
    reach = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return Interval(max((centre - reach) / scale, 0.0), min((centre + reach) / scale, 1.0), "Wilson")


def class_patients(truth: np.ndarray, patients: np.ndarray | None) -> tuple[int, int]:
    """How many patients give positive cases, and how many give negative ones."""
    if patients is None:
        return int(truth.sum()), int((~truth).sum())
    positives, negatives = (np.count_nonzero(np.bincount(patients[side])) for side in (truth, ~truth))
    return int(positives), int(negatives)


def placement_variance(deviations: np.ndarray, truth: np.ndarray, patients: np.ndarray | None) -> float:
    """From each case's placement less the mean. With one case a patient, this is DeLong's variance."""
    counts = class_patients(truth, patients)
    if min(counts) < 2:
        raise Undefined("There is no interval or test: each class needs cases from at least two patients.")
    shares = [deviations[side] / side.sum() for side in (truth, ~truth)]
    covariance = 0.0
    if patients is not None:
        sizes = np.bincount(patients)
        shares = [
            np.bincount(patients[s], share, len(sizes))
            for s, share in zip((truth, ~truth), shares, strict=True)
        ]
        people = np.count_nonzero(sizes)
        covariance = people / (people - 1) * np.sum(shares[0] * shares[1])
    within = sum(count / (count - 1) * np.sum(share**2) for count, share in zip(counts, shares, strict=True))
    return max(float(within + 2 * covariance), 0.0)


def _newcombe_interval(roc: Roc, patients: np.ndarray | None) -> Interval:
    """A score interval (Newcombe 2006), for where DeLong's has no width, as at an AUC of 1."""
    m, n = class_patients(roc.truth, patients)
    area = np.linspace(0, 1, 100_001)
    shape = (1 - area) / (2 - area) + area / (1 + area)
    variance = area * (1 - area) * (1 + ((m + n) / 2 - 1) * shape) / (m * n)
    plausible = np.append(area[(area - roc.auc) ** 2 <= Z**2 * variance], roc.auc)
    return Interval(float(plausible.min()), float(plausible.max()), "Newcombe")
