"""Measuring a model's accuracy on images and on their compressed copies: the AUC of ROIs, the FROC of mammograms."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hipviewer.analyses.compress.auc import (
    LOWEST_SCORE,
    JudgedRois,
    PairedAuc,
    has_both_classes,
    tested,
    truth_of,
)
from hipviewer.analyses.compress.comparison import (
    ImageComparison,
    each_image,
    evenly,
    unmeasured,
    with_standing,
)
from hipviewer.analyses.compress.image import CodecTestImage
from hipviewer.analyses.compress.noninferiority import (
    AUC,
    MIN_PATIENTS,
    SENSITIVITY,
    Accuracy,
    AccuracyChange,
)
from hipviewer.analyses.evaluate.marks import ScannedImage
from hipviewer.analyses.evaluate.scanning import NothingToScan, mammograms, scan_dataset
from hipviewer.codec.benchmark import CodecBenchmark
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.rois import as_described
from hipviewer.detection.scan import Marks, Scan
from hipviewer.errors import FileError
from hipviewer.io.image import Image
from hipviewer.io.read import read_stored
from hipviewer.model.compression import codecs_of
from hipviewer.model.model import Model
from hipviewer.model.scanning import positive_index
from hipviewer.model.training_set import ImageHashes
from hipviewer.progress import Progress
from hipviewer.spelling import counted
from hipviewer.stats.froc import MEAN_RATES, Froc, froc, match, paired_froc_test
from hipviewer.stats.intervals import PairedTest, class_patients
from hipviewer.stats.standing import Standing

Trial = tuple[str, float]
"""A codec and a ratio."""
Accuracies = tuple[list[Accuracy], Standing, list[str]]
"""With notes on what was left out."""
_MIN_OF_EACH_CLASS = 2
_NOTHING = Marks(np.empty((0, 2)), np.empty(0))
_NO_MARKS = Scan(_NOTHING, _NOTHING, np.empty((0, 0)), (0, 0))
"""For a copy in which no breast can be found."""


class _ScoredRoi(NamedTuple):
    """`sizes` and `scores` have one for each trial."""

    original: ImageComparison
    hashes: ImageHashes
    raw_size: float
    sizes: list[float]
    scores: list[float]


def accuracy_on_rois(
    model: Model, dataset: Dataset, trials: Sequence[Trial], limit: int | None, progress: Progress
) -> Accuracies:
    positive = model.classes[positive_index(model)]
    rois = evenly([roi for roi in dataset.included if roi.label], limit)
    refusal = FileError(
        dataset.source,
        f"needs ROIs labelled '{positive}' and others, or mammograms with boxes, to measure accuracy.",
    )
    if not has_both_classes(truth_of([roi.label for roi in rois], positive), _MIN_OF_EACH_CLASS):
        raise refusal
    facts, _ = each_image(model, rois, lambda image, _: image.facts, progress.part(0, 0.02))
    notes = list(model.inputs.check(facts))
    scored, skipped = each_image(model, rois, partial(_score_copies, trials), progress.part(0.02, 1))
    originals = with_standing(model, [each.original for each in scored], [each.hashes for each in scored])
    judged = JudgedRois.among(
        originals, positive, _MIN_OF_EACH_CLASS, synthetic_training=model.record.synthetic
    )
    if judged is None:
        raise refusal
    kept = [scored[index] for index in judged.indices]
    if judged.left_out:
        notes.append(f"Left out as training data: {counted(judged.left_out, 'ROI')}.")
    if lossy := sum(each.original.was_lossy for each in kept):
        notes.append(f"Already lossy before this, which makes more loss look safer: {counted(lossy, 'ROI')}.")
    if skipped:
        notes.append(
            f"Left out as unusable: {len(skipped):,}, such as {skipped[0].file}, which {skipped[0].reason}"
        )
    ratios = sum(each.raw_size for each in kept) / np.sum([each.sizes for each in kept], axis=0)
    reached = [(codec, ratio) for (codec, _), ratio in zip(trials, ratios, strict=True)]
    accuracy = _auc(judged.auc, np.array([each.scores for each in kept]).T, reached, "ROIs")
    return (
        [accuracy],
        replace(judged.standing, simulated=dataset.simulated or judged.standing.simulated),
        notes,
    )


def _score_copies(trials: Sequence[Trial], image: CodecTestImage, progress: Progress) -> _ScoredRoi:
    original, sizes, parts = unmeasured(image), list[float](), list[Image]()
    if math.isnan(original.score):
        raise FileError(image.roi.path, "cannot be scored by this model.")
    for index, (codec, ratio) in enumerate(trials):
        progress.check()
        size, decoded = image.benchmark.near_ratio(codec, ratio, progress.step(index, len(trials)))
        sizes.append(size)
        parts.append(image.scored_part(replace(image.image, pixels=decoded.to_image().pixels)))
    return _ScoredRoi(original, image.hashes, image.benchmark.raw_size, sizes, image.scores(parts))


def accuracy_on_mammograms(
    model: Model, dataset: Dataset, trials: Sequence[Trial], limit: int | None, progress: Progress
) -> Accuracies:
    dataset = replace(dataset, rois=tuple(roi for rois in evenly(mammograms(dataset), limit) for roi in rois))
    unpublished = replace(progress, on_publish=None)
    scans = scan_dataset(model, dataset, unpublished.part(0, 0.3 / len(trials)))
    if not scans.has_findings:
        raise FileError(dataset.source, "has no finding on a mammogram that can be scanned.")
    # A patient's other views stay, judged or not, since they may change the marks.
    judged_patients = {image.patient for image in scans.judged}
    wanted = {(image.file, image.frame) for image in scans.images if image.patient in judged_patients}
    dataset = replace(dataset, rois=tuple(roi for roi in dataset.rois if (roi.file, roi.frame) in wanted))
    patients = np.unique([image.patient for image in scans.judged], return_inverse=True)[1]

    def judge(copies: Sequence[ScannedImage]) -> tuple[Froc, list[float]]:
        found = {copy.name: copy.scan for copy in copies}
        marks, scores = [], []
        for image in scans.judged:
            scan = found.get(image.name, _NO_MARKS)
            marks.append(match(scan.marks.places, scan.marks.scores, image.findings))
            best = float(scan.marks.scores.max(initial=LOWEST_SCORE))
            scores.append(best if scan.probability is None else scan.probability)
        return froc(marks, patients, progress=progress.quiet()), scores

    judged, reached, notes = [judge(scans.images)], [], [*scans.left_out, *scans.notes]
    for index, (codec, ratio) in enumerate(trials):
        sizes: list[tuple[float, float]] = []
        read, title = partial(_read_compressed, model, codec, ratio, sizes.append), f"{codec} at {ratio:g}:1"
        part = _titled(unpublished.part(0.3 / len(trials), 1).step(index, len(trials)), title)
        try:
            copies = scan_dataset(model, dataset, part, read=read).images
        except NothingToScan:
            if not sizes:
                raise
            copies = ()
        if lost := len(wanted) - len(copies):
            notes.append(
                f"With {title}, {counted(lost, 'mammogram')} could not be scanned, and got no marks."
            )
        judged.append(judge(copies))
        reached.append((codec, math.fsum(raw for raw, _ in sizes) / sum(size for _, size in sizes)))

    (original, *curves), scores = zip(*judged, strict=True)
    step = 1 / (original.findings * len(original.at_rates[MEAN_RATES]))
    changes = [
        _change(trial, tested(curve.mean - original.mean, partial(paired_froc_test, curve, original)), step)
        for trial, curve in zip(reached, curves, strict=True)
    ]
    cases = f"{counted(original.findings, 'finding')} on {counted(original.images, 'mammogram')}"
    accuracies = [
        Accuracy(
            measure=SENSITIVITY,
            original=original.mean,
            cases=cases,
            patients=original.patients,
            changes=tuple(changes),
        )
    ]
    truth = np.array([bool(image.findings) for image in scans.judged])
    if min(class_patients(truth, patients)) >= MIN_PATIENTS:
        accuracies.append(_auc(PairedAuc.of(truth, scores[0], patients), scores[1:], reached, "mammograms"))
    return accuracies, scans.standing, notes


def _titled(progress: Progress, title: str) -> Progress:
    """Its messages start with `title`."""
    tell = progress.on_report
    return replace(
        progress, on_report=tell and (lambda done, message: tell(done, message and f"{title}. {message}"))
    )


def _read_compressed(
    model: Model,
    codec: str,
    ratio: float,
    record: Callable[[tuple[float, float]], None],
    row: Roi,
    progress: Progress,
) -> Image:
    benchmark = CodecBenchmark(stored := read_stored(row.path, row.frame), codecs_of(model), threads=1)
    size, decoded = benchmark.near_ratio(codec, ratio, progress)
    record((benchmark.raw_size, size))
    return as_described(row, replace(stored.to_image(), pixels=decoded.to_image().pixels))


def _auc(paired: PairedAuc, scores: Iterable[ArrayLike], reached: Sequence[Trial], noun: str) -> Accuracy:
    """`scores` has a row for each trial."""
    original, people = paired.original, min(class_patients(paired.truth, paired.patients))
    # Classes that lie wholly apart hide any change that is smaller than a whole patient's.
    step = 1 / people if original.auc == 1 else 1 / (original.positive_count * original.negative_count)
    changes = tuple(
        _change(trial, paired.test(row), step) for trial, row in zip(reached, scores, strict=True)
    )
    return Accuracy(
        measure=AUC, original=original.auc, cases=paired.cases(noun), patients=people, changes=changes
    )


def _change(trial: Trial, test: PairedTest, step: float) -> AccuracyChange:
    """`step` is the least change that could have been seen."""
    change, low, high = test.difference, test.interval.low, test.interval.high
    if low == high:
        # A CI of no width would prove any margin. By the rule of three, seeing no event still allows three.
        low, high = change - 3 * step, change + 3 * step
    return AccuracyChange(trial[0], float(trial[1]), change, low, high)
