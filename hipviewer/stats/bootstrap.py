"""Intervals from drawing whole patients again, with replacement."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hipviewer.progress import SILENT, Progress
from hipviewer.stats.intervals import Interval, class_patients, is_clustered, student_quantile
from hipviewer.stats.roc import ROUNDING, Roc

REPLICATES = 2000
BAND_FPR = np.linspace(0, 1, 101) ** 1.5
"""Where the curve's band is worked out: closest where curves are steepest."""
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class RocBootstrap:
    """`band` is (2, len(BAND_FPR)): the low and high sensitivity at each rate."""

    auc: Interval
    partial_auc: Interval
    specificity: Interval
    band: np.ndarray


def draw_counts(patients: int, cases: int, seed: int, progress: Progress = SILENT) -> Iterator[np.ndarray]:
    """Blocks of (replicates, patients): how often each was drawn. Blocks are sized for `cases` columns."""
    generator = np.random.default_rng(seed)
    size = max(_BLOCK_CELLS // max(cases, patients), 1)
    for start in progress.over(range(0, REPLICATES, size)):
        rows = min(size, REPLICATES - start)
        drawn = generator.integers(patients, size=(rows, patients)) + patients * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * patients).reshape(rows, patients)


def percentile_interval(values: np.ndarray, patients: int, method: str = "bootstrap") -> Interval:
    """`patients` is the number that the statistic rests on, such as those of the smaller class."""
    low, high = _expanded_percentiles(values, patients).tolist()
    return Interval(low, high, method)


def logit_interval(area: float, values: np.ndarray, patients: int, method: str) -> Interval:
    """A t interval on the logit scale, from the spread of the area's replicates.

    Percentiles cover too seldom for an area, whose replicates spread least just where it came out too high.
    """
    return Interval.by_logit(area, _errors_to_reach(patients) * float(values.std()), method)


def bootstrap_name(patients: np.ndarray | None) -> str:
    return "bootstrap by patient" if is_clustered(patients) else "bootstrap"


def bootstrap_roc(
    roc: Roc,
    patients: np.ndarray | None,
    *,
    specificity: float,
    sensitivity: float,
    seed: int = 0,
    progress: Progress = SILENT,
) -> RocBootstrap:
    """For the AUC, its part above `specificity`, and the specificity at `sensitivity`."""
    replicates = replicate_curves(roc, patients, seed, progress)
    measures = np.concatenate([_measure(*curves, 1 - specificity, sensitivity) for curves in replicates])
    method, fewest = bootstrap_name(patients), min(class_patients(roc.truth, patients))
    return RocBootstrap(
        auc=logit_interval(roc.auc, measures[:, 0], fewest, method),
        partial_auc=percentile_interval(measures[:, 1], fewest, method),
        specificity=percentile_interval(measures[:, 2], fewest, method),
        band=_expanded_percentiles(measures[:, 3:], fewest),
    )


def replicate_curves(
    roc: Roc, patients: np.ndarray | None, seed: int, progress: Progress = SILENT
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of `weighted_curves`. A replicate that lacks a class is left out."""
    order = np.lexsort((roc.truth, roc.rank))
    truth = roc.truth[order]
    codes = np.arange(order.size) if patients is None else _renumbered(patients, roc)[order]
    for counts in draw_counts(int(codes.max()) + 1, order.size, seed, progress):
        tpr, fpr = weighted_curves(roc, counts[:, codes[truth]], counts[:, codes[~truth]])
        if len(tpr):
            yield tpr, fpr


def weighted_curves(roc: Roc, positives: np.ndarray, negatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and false positive rates (curves, points), for weights (curves, cases) from the highest score.

    Weights that leave a class empty give no curve.
    """
    hits, alarms = _running(positives)[:, roc.true_positives], _running(negatives)[:, roc.false_positives]
    both = (hits[:, -1] > 0) & (alarms[:, -1] > 0)
    return hits[both] / hits[both, -1:], alarms[both] / alarms[both, -1:]


def _errors_to_reach(patients: int) -> float:
    """How many of the bootstrap's standard errors a 95% CI reaches. It divides by n, where n - 1 is unbiased."""
    return student_quantile(patients) * (patients / (patients - 1)) ** 0.5


def _expanded_percentiles(values: np.ndarray, patients: int) -> np.ndarray:
    """(2, ...): the low and high ends, further out than 2.5% the fewer the patients (Hesterberg 2015)."""
    tail = NormalDist().cdf(-_errors_to_reach(patients))
    return np.quantile(values, [tail, 1 - tail], axis=0)


def _renumbered(patients: np.ndarray, roc: Roc) -> np.ndarray:
    """Patients numbered by their scores, so that neither their names nor the order of rows changes a draw."""
    codes = np.unique(patients, return_inverse=True)[1]
    ranks = roc.rank + 1.0
    traits = [
        np.bincount(codes, (ranks * side) ** power) for side in (roc.truth, ~roc.truth) for power in (1, 2)
    ]
    return np.argsort(np.lexsort(traits))[codes]


def _running(weights: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(weights), weights.shape[1] + 1), np.int64)
    np.cumsum(weights, axis=1, out=sums[:, 1:])
    return sums


def _measure(tpr: np.ndarray, fpr: np.ndarray, width: float, sensitivity: float) -> np.ndarray:
    """(replicates, 3 + band): the statistics of curves given as (replicates, points)."""
    rows = np.arange(len(tpr))
    apart = 2.0 * rows[:, None]  # lays the curves end to end, for one interpolation
    heights = np.interp(np.append(width, BAND_FPR) + apart, (fpr + apart).ravel(), tpr.ravel())
    first = np.s_[:, : int((fpr <= width).sum(axis=1).max()) + 1]
    partial = np.trapezoid(np.minimum(tpr[first], heights[:, :1]), np.minimum(fpr[first], width))
    reached = 1 - fpr[rows, np.argmax(tpr >= sensitivity - ROUNDING, axis=1)]
    return np.column_stack([np.trapezoid(tpr, fpr), partial, reached, heights[:, 1:]])
