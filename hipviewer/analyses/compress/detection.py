"""What compression does to the detector, at the rates of a comparison. `safe_loss` tests it against a margin."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hipviewer.analyses.compress.auc import JudgedRois
from hipviewer.analyses.compress.comparison import CodecComparison
from hipviewer.analyses.compress.figures import by_rate, mean_size, size_plot
from hipviewer.codec.benchmark import CODECS, FileMeasure
from hipviewer.figures.plot import Cell, Guide, Plot, Points, Table
from hipviewer.stats.intervals import PairedTest

_MIN_OF_EACH_CLASS = 3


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
    everything, positive = [*comparison.images, *comparison.beyond_sample], comparison.positive or ""
    judged = JudgedRois.among(everything, positive, _MIN_OF_EACH_CLASS, synthetic_training=synthetic_training)
    if judged is None:
        return []
    images, standing, original = (
        [everything[index] for index in judged.indices],
        judged.standing,
        judged.auc.original,
    )
    if comparison.beyond_sample:
        own = next(iter(images[0].lossy))
        images = [replace(image, lossy={own: image.lossy[own]}) for image in images]

    def against_original(files: Sequence[FileMeasure]) -> PairedTest:
        return judged.auc.test([file.score for file in files])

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

    counts = f"{judged.auc.cases('ROIs')}, whose originals give {original.auc:.3f}."
    if judged.left_out:
        counts += f" Left out as training data: {judged.left_out:,}."
    caption = " ".join([counts, *standing.warnings])
    guides = [Guide("Original", original.auc, "y")]
    auc = size_plot(
        images, standing.title("AUC"), "AUC", lambda files: original.auc + against_original(files).difference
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
