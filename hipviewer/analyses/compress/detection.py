"""What compression does to the detector, at the rates of a comparison. `safe_loss` tests it against a margin."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hipviewer.analyses.compress.comparison import CodecComparison, ImageComparison
from hipviewer.analyses.compress.figures import by_rate, mean_size, size_plot
from hipviewer.codec.benchmark import CODECS, FileMeasure
from hipviewer.figures.plot import Cell, Guide, Plot, Points, Table
from hipviewer.stats.classes import class_key
from hipviewer.stats.intervals import Interval, PairedTest, paired_test
from hipviewer.stats.roc import Undefined, roc_curve
from hipviewer.stats.splits import patient_codes
from hipviewer.stats.standing import Standing

_MIN_OF_EACH_CLASS = 3
_NO_TEST = PairedTest(math.nan, Interval(math.nan, math.nan), math.nan, math.nan)


def detection_figures(
    comparison: CodecComparison, synthetic_training: bool, *, with_auc: bool
) -> list[Plot | Table]:
    """How the score moves with the rate: itself for one image; for several, the AUC and the mean change."""
    images = comparison.images
    is_novelty = comparison.positive is None
    what = "Novelty" if is_novelty else "Detection score"
    note = comparison.unscored and f"No scores: {comparison.unscored}"
    if not note and any(image.is_mammogram for image in images):
        note = "Scored at the most suspicious peak of the original."
    originals = np.array([image.score for image in images])
    if len(images) == 1:
        guides = [Guide("Original", originals[0], "y")] if np.isfinite(originals[0]) else []
        axis = what if is_novelty else f"{what} (log-likelihood ratio)"
        return [size_plot(images, what, axis, lambda files: files[0].score, note, guides)]

    def mean_change(files: Sequence[FileMeasure]) -> float:
        return float(np.mean(np.abs([file.score for file in files] - originals)))

    change = size_plot(images, f"Change of {what.lower()}", "Mean absolute change", mean_change, note)
    return [*_auc_figures(comparison, synthetic_training), change] if with_auc else [change]


def _auc_figures(comparison: CodecComparison, synthetic_training: bool) -> list[Plot | Table]:
    """Of the ROIs that the model was not trained on, if they are enough."""

    def truth_of(images: Sequence[ImageComparison]) -> np.ndarray:
        return np.array(
            [class_key(image.label) == class_key(comparison.positive or "") for image in images], bool
        )

    everything = [*comparison.images, *comparison.beyond_sample]
    scored = [image for image in everything if image.label and math.isfinite(image.score)]
    for images in ([image for image in scored if not image.trained_on], scored):
        truth = truth_of(images)
        if min(truth.sum(), (~truth).sum()) >= _MIN_OF_EACH_CLASS:
            break
    else:
        return []
    standing = Standing(
        total=len(images),
        trained_on=sum(image.trained_on for image in images),
        unverified=tuple(dict.fromkeys(image.unverified for image in images if image.unverified)),
        noun="ROI",
        simulated=any(image.simulated for image in images),
        synthetic_training=synthetic_training,
    )
    if comparison.beyond_sample:
        own = next(iter(images[0].lossy))
        images = [replace(image, lossy={own: image.lossy[own]}) for image in images]
    original = roc_curve(truth, [image.score for image in images])
    patients = patient_codes([image.patient for image in images])

    def against_original(files: Sequence[FileMeasure]) -> PairedTest:
        roc = roc_curve(truth, [file.score for file in files])
        try:
            return paired_test(roc, original, patients)
        except Undefined:
            return replace(_NO_TEST, difference=roc.auc - original.auc)

    rows: list[list[Cell]] = []
    intervals = []
    pixels = np.mean([image.pixels for image in images])
    for name in images[0].lossy:
        rounds = by_rate(images, name)
        sizes, tests = list(map(mean_size, rounds)), list(map(against_original, rounds))
        changes, lows, highs = np.array([(t.difference, t.interval.low, t.interval.high) for t in tests]).T
        intervals.append(Points(name, sizes, changes, CODECS[name].colour, low=lows, high=highs))
        for size, test in zip(sizes, tests, strict=True):
            ends = test.interval.low, test.interval.high
            rows.append(
                [name, 8 * size / pixels, original.auc + test.difference, test.difference, *ends, test.p]
            )

    counts = f"{truth.sum():,} positive and {(~truth).sum():,} other ROIs, whose originals give {original.auc:.3f}."
    if len(images) < len(scored):
        counts += f" Left out as training data: {len(scored) - len(images):,}."
    caption = " ".join([counts, *standing.warnings])
    guides = [Guide("Original", original.auc, "y")]
    auc = size_plot(
        images, standing.title("AUC"), "AUC", lambda files: roc_curve(truth, [f.score for f in files]).auc
    )
    auc = replace(auc, layers=[*auc.layers, *guides], caption=counts)
    change = Plot(
        standing.title("Change of AUC"),
        auc.x,
        replace(auc.y, title="Change"),
        [Guide("", 0, "y"), *intervals],
        "Paired 95% CIs, by patient. One that excludes 0 shows a change.",
        simulated=standing.simulated,
    )
    header = ["Codec", "Bits per pixel", "AUC", "Change", "95% CI from", "to", "p"]
    formats = dict(zip(header[1:], (".3f", ".3f", "+.4f", "+.4f", "+.4f", ".2g"), strict=True))
    caption += " DeLong's paired test, by patient; p is not corrected for the number of rows."
    return [change, auc, Table(standing.title("AUC after compression"), header, rows, caption, formats)]
