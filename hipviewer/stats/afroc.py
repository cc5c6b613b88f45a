"""The weighted alternative FROC (Chakraborty and Zhai, 2016).

Its area is the chance that a finding outscores the worst false mark of a normal image. That is a two-sample
statistic like the AUC, so DeLong's variance by patient applies to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hipviewer.stats.froc import MatchedMarks
from hipviewer.stats.intervals import NO_VARIANCE, Interval, PairedTest, area_interval, placement_variance
from hipviewer.stats.roc import Undefined


@dataclass(frozen=True, eq=False)
class Afroc:
    """The curve, from (0, 0) to (1, 1), and its area.

    Attributes
    ----------
    has_normals
        Where no image is normal, every image's worst false mark is used, which is known as wAFROC1.
    placements, is_positive, patients
        For each image with findings, and then each that gives a false mark's score.
    """

    false_fraction: np.ndarray
    sensitivity: np.ndarray
    area: float
    has_normals: bool
    placements: np.ndarray
    is_positive: np.ndarray
    patients: np.ndarray

    @property
    def name(self) -> str:
        return "wAFROC" if self.has_normals else "wAFROC1"

    def interval(self) -> Interval:
        variance = placement_variance(self.placements - self.area, self.is_positive, self.patients)
        if variance < NO_VARIANCE:
            raise Undefined("There is no interval: every image is ranked alike.")
        return area_interval(self.area, variance, self.is_positive, self.patients)


def wafroc(
    images: Sequence[MatchedMarks], patients: np.ndarray, weights: Sequence[Sequence[float]] | None = None
) -> Afroc:
    """`weights` are those of each image's findings, which sum to 1. By default they are equal."""
    counts = np.array([image.found.size for image in images])
    if not counts.any():
        raise Undefined("There is no wAFROC curve: these images have no findings.")
    diseased, has_normals = np.flatnonzero(counts), bool((counts == 0).any())
    negatives = np.flatnonzero(counts == 0) if has_normals else diseased
    worst = np.array([images[index].false.max(initial=-np.inf) for index in negatives.tolist()])
    found = np.concatenate([image.found for image in images])
    shares = np.repeat(1 / counts.clip(1), counts) if weights is None else np.concatenate(list(weights))

    scores, ranks = np.unique(np.r_[found, worst], return_inverse=True)
    of_found, of_worst = np.split(len(scores) - 1 - ranks, [len(found)])
    sensitivity = np.r_[0, np.cumsum(np.bincount(of_found, shares, len(scores)))] / len(diseased)
    false_fraction = np.r_[0, np.cumsum(np.bincount(of_worst, minlength=len(scores)))] / len(worst)
    beaten = 1 - (false_fraction[of_found] + false_fraction[of_found + 1]) / 2
    of_images = np.bincount(np.repeat(np.arange(len(diseased)), counts[diseased]), shares * beaten)
    of_negatives = (sensitivity[of_worst] + sensitivity[of_worst + 1]) / 2
    return Afroc(
        false_fraction,
        sensitivity,
        float(of_images.mean()),
        has_normals,
        np.r_[of_images, of_negatives],
        np.arange(len(diseased) + len(negatives)) < len(diseased),
        patients[np.r_[diseased, negatives]],
    )


def paired_afroc_test(first: Afroc, second: Afroc) -> PairedTest:
    difference = first.area - second.area
    deviations = first.placements - second.placements - difference
    variance = placement_variance(deviations, first.is_positive, first.patients)
    return PairedTest.by_z(difference, variance, "DeLong by patient")
