"""The free-response ROC: the share of findings that are marked, against false positives per image."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from hipviewer.datasets.dataset import Box
from hipviewer.progress import SILENT, Progress
from hipviewer.stats.bootstrap import draw_counts, percentile_interval
from hipviewer.stats.intervals import Interval, PairedTest, proportion_interval
from hipviewer.stats.roc import Undefined

FALSE_POSITIVE_RATES = (0.25, 0.5, 1, 2, 4, 8)
MEAN_RATES = slice(0, 5)
"""Those over which sensitivity is averaged."""
AT_ONE = slice(2, 3)
MIN_PAIRED_PATIENTS = 5


@dataclass(frozen=True, eq=False)
class MatchedMarks:
    """One image: the best score of a mark on each finding (-inf for none), and the scores of false marks."""

    found: np.ndarray
    false: np.ndarray

    @classmethod
    def of(cls, is_hit: np.ndarray, scores: np.ndarray) -> "MatchedMarks":
        """`is_hit` is (marks, findings). Further marks on a finding count neither for nor against."""
        found = np.where(is_hit, scores[:, None], -np.inf).max(axis=0, initial=-np.inf)
        return cls(found, scores[~is_hit.any(axis=1)])


@dataclass(frozen=True, eq=False)
class Froc:
    """The curve's points, and its sensitivity at each of `FALSE_POSITIVE_RATES`, with intervals by patient.

    `replicates` is (draws, rates), from a bootstrap of which `patients` have a finding.
    """

    false_positives: np.ndarray
    sensitivity: np.ndarray
    at_rates: tuple[float, ...]
    intervals: tuple[Interval, ...]
    images: int
    findings: int
    patients: int
    replicates: np.ndarray

    @property
    def mean(self) -> float:
        return float(np.mean(self.at_rates[MEAN_RATES]))

    @property
    def mean_interval(self) -> Interval | None:
        if not self.intervals:
            return None
        drawn = percentile_interval(self.replicates[:, MEAN_RATES].mean(axis=1), self.patients)
        return self.intervals[0] if self.mean in (0, 1) else drawn


def hits(places: np.ndarray, findings: Sequence[Box]) -> np.ndarray:
    """(marks, findings): whether each place (x, y) lies in each box."""
    left, top, right, bottom = _edges(findings).T
    x, y = places[:, :1], places[:, 1:]
    return (x >= left) & (x <= right) & (y >= top) & (y <= bottom)


def overlaps(boxes: np.ndarray, findings: Sequence[Box]) -> np.ndarray:
    """(marks, findings): intersection over union. `boxes` is (marks, 4): left, top, right and bottom."""
    first, second = boxes[:, None], _edges(findings)
    sides = np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])
    shared = sides.clip(0).prod(axis=-1)
    first_area, second_area = ((each[..., 2:] - each[..., :2]).prod(axis=-1) for each in (first, second))
    return shared / (first_area + second_area - shared)


def match(places: np.ndarray, scores: np.ndarray, findings: Sequence[Box]) -> MatchedMarks:
    """By the usual rule: a mark hits a finding if its centre lies in the box."""
    return MatchedMarks.of(hits(places, findings), scores)


def by_case(images: Sequence[MatchedMarks], cases: Sequence[Hashable]) -> list[MatchedMarks]:
    """With one finding for each case, which is marked once any of its findings is, in any image."""
    best: dict[Hashable, float] = {}
    for image, case in zip(images, cases, strict=True):
        if image.found.size:
            best[case] = max(best.get(case, -np.inf), image.found.max())
    return [
        MatchedMarks(np.array([best.pop(case)] if case in best else []), image.false)
        for image, case in zip(images, cases, strict=True)
    ]


def froc(
    images: Sequence[MatchedMarks],
    patients: np.ndarray | None = None,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Froc:
    """`patients` is a code from 0 for each image. There are no intervals for a single patient.

    Any detector's marks on the same findings get the same draws of patients, and so can be paired.
    """
    from scipy import sparse  # slow to import

    findings = np.array([image.found.size for image in images], int)
    if not findings.any():
        raise Undefined(
            "There is no FROC curve: these images have no findings. Give a table of boxes or masks."
        )
    owners = np.arange(len(images)) if patients is None else patients
    people, holders = int(owners.max()) + 1, np.repeat(owners, findings)
    found = np.concatenate([image.found for image in images])
    false = np.concatenate([image.false for image in images])
    # Sensitivity changes only at a finding's score, so no other threshold need be tried.
    thresholds = np.unique(found[np.isfinite(found)])[::-1]

    def tally(scores: np.ndarray, whose: np.ndarray) -> sparse.csr_array:
        """(thresholds, patients): how many of the scores each threshold is the first to pass."""
        first = np.searchsorted(-thresholds, -scores)
        counts = sparse.csr_array((np.ones(len(scores)), (first, whose)), (len(thresholds) + 1, people))
        return counts[:-1]

    hits_of, false_of = tally(found, holders), tally(false, np.repeat(owners, [i.false.size for i in images]))
    images_of, findings_of = (np.bincount(each, minlength=people) for each in (owners, holders))

    def at_rates(counts: np.ndarray) -> np.ndarray:
        """(draws, rates), from how often each patient is drawn. A draw with no finding is left out."""
        weights = counts[counts @ findings_of > 0].T
        rates = np.cumsum(false_of @ weights, axis=0) / (images_of @ weights)
        marked = np.cumsum(hits_of @ weights, axis=0) / (findings_of @ weights)
        # Both rise as the threshold falls, so the last threshold within a rate is the best.
        passed = np.array([np.count_nonzero(rates <= rate, axis=0) for rate in FALSE_POSITIVE_RATES])
        return np.take_along_axis(np.pad(marked, ((1, 0), (0, 0))), passed, axis=0).T

    reached, replicates = at_rates(np.ones((1, people), int))[0], np.empty((0, len(FALSE_POSITIVE_RATES)))
    intervals: tuple[Interval, ...] = ()
    if (diseased := int(np.count_nonzero(findings_of))) > 1:
        replicates = np.concatenate(list(map(at_rates, draw_counts(people, len(found), seed, progress))))
        intervals = tuple(
            _interval(percentile_interval(drawn, diseased), sensitivity, holders)
            for drawn, sensitivity in zip(replicates.T, reached, strict=True)
        )
    every = np.unique(np.r_[thresholds, false])[::-1]
    return Froc(
        np.r_[0, _count_at_least(false, every) / len(images)],
        np.r_[0, _count_at_least(found, every) / len(found)],
        tuple(reached.tolist()),
        intervals,
        len(images),
        len(found),
        diseased,
        replicates,
    )


def paired_froc_test(first: Froc, second: Froc, rates: slice = MEAN_RATES) -> PairedTest:
    """A t test of the difference in mean sensitivity over `rates`, with the paired bootstrap's standard error."""
    if first.patients < MIN_PAIRED_PATIENTS:
        raise Undefined(f"There is no paired test: it needs findings in {MIN_PAIRED_PATIENTS} patients.")
    difference = float(np.mean(np.subtract(first.at_rates, second.at_rates)[rates]))
    variance = float((first.replicates - second.replicates)[:, rates].mean(axis=1).var(ddof=1))
    return PairedTest.by_t(difference, variance, first.patients - 1, "bootstrap by patient")


def _edges(boxes: Sequence[Box]) -> np.ndarray:
    return np.array([box.edges for box in boxes]).reshape(-1, 4)


def _count_at_least(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def _interval(drawn: Interval, sensitivity: float, holders: np.ndarray) -> Interval:
    """The bootstrap's, widened to Wilson's: alone, it has no width where few findings are all marked."""
    marked = np.arange(len(holders)) < round(sensitivity * len(holders))
    wilson = proportion_interval(marked, holders if sensitivity in (0, 1) else None)
    return Interval(min(drawn.low, wilson.low), max(drawn.high, wilson.high), drawn.method)
