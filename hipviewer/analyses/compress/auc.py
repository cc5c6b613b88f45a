"""The AUC of compressed copies against that of their originals, for `compare` and `safe-loss` alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hipviewer.analyses.compress.comparison import ImageComparison
from hipviewer.stats.classes import class_key
from hipviewer.stats.intervals import Interval, PairedTest, paired_test
from hipviewer.stats.roc import Roc, Undefined, roc_curve
from hipviewer.stats.splits import patient_codes
from hipviewer.stats.standing import Standing

LOWEST_SCORE = -1e9
"""For a copy that cannot be scored."""


@dataclass(frozen=True, eq=False)
class PairedAuc:
    """The originals' classes, patients and curve."""

    truth: np.ndarray
    patients: np.ndarray | None
    original: Roc

    @classmethod
    def of(cls, truth: np.ndarray, scores: ArrayLike, patients: np.ndarray | None) -> "PairedAuc":
        return cls(truth, patients, roc_curve(truth, scores))

    def test(self, scores: ArrayLike) -> PairedTest:
        """The change of AUC with the copies' scores, by DeLong's test."""
        scores = np.nan_to_num(scores, nan=LOWEST_SCORE)
        if scores.min() == scores.max():  # so little is left of the images that they all look alike
            return _untested(0.5 - self.original.auc)
        curve = roc_curve(self.truth, scores)
        return tested(curve.auc - self.original.auc, lambda: paired_test(curve, self.original, self.patients))

    def cases(self, noun: str) -> str:
        return f"{self.truth.sum():,} positive and {(~self.truth).sum():,} other {noun}"


def tested(change: float, test: Callable[[], PairedTest]) -> PairedTest:
    """With NaN for the CI and p where the test is undefined."""
    try:
        return test()
    except Undefined:
        return _untested(change)


def _untested(change: float) -> PairedTest:
    return PairedTest(change, Interval(math.nan, math.nan), math.nan, math.nan)


@dataclass(frozen=True, eq=False)
class JudgedRois:
    """The ROIs that give the AUC: those that the model was not trained on if they are enough, and otherwise all.

    `indices` are their places among those offered. `left_out` counts the training data that were passed over.
    """

    indices: list[int]
    auc: PairedAuc
    standing: Standing
    left_out: int

    @classmethod
    def among(
        cls, images: Sequence[ImageComparison], positive: str, fewest: int, *, synthetic_training: bool
    ) -> "JudgedRois | None":
        """None without the `fewest` labelled and scored ROIs of each class."""
        scored = [index for index, image in enumerate(images) if image.label and math.isfinite(image.score)]
        for indices in [index for index in scored if not images[index].trained_on], scored:
            used = [images[index] for index in indices]
            truth = truth_of([image.label for image in used], positive)
            if has_both_classes(truth, fewest):
                break
        else:
            return None
        standing = Standing(
            total=len(used),
            trained_on=sum(image.trained_on for image in used),
            unverified=tuple(dict.fromkeys(image.unverified for image in used if image.unverified)),
            noun="ROI",
            simulated=any(image.simulated for image in used),
            synthetic_training=synthetic_training,
        )
        patients = patient_codes([image.patient for image in used])
        auc = PairedAuc.of(truth, [image.score for image in used], patients)
        return cls(indices, auc, standing, len(scored) - len(used))


def truth_of(labels: Sequence[str], positive: str) -> np.ndarray:
    return np.array([class_key(label) == class_key(positive) for label in labels], bool)


def has_both_classes(truth: np.ndarray, fewest: int) -> bool:
    return bool(min(truth.sum(), (~truth).sum()) >= fewest)
