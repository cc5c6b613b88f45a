"""Scoring ROIs with a model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import decision_of
from hipviewer.errors import concerning
from hipviewer.hip.batches import batch_indices, stack
from hipviewer.io.image import Image
from hipviewer.io.skipped import Skipped
from hipviewer.io.tables.write import write_table
from hipviewer.model.detection import log_odds, patches_of
from hipviewer.model.images import ModelImages, load_arrays, load_rois
from hipviewer.model.model import Model
from hipviewer.parallel import map_chunks, spans
from hipviewer.progress import SILENT, Progress
from hipviewer.stats.calibration import probabilities
from hipviewer.stats.classes import positive_class

_BATCH_PIXELS = 1 << 19
_BATCH_ROIS = 32


@dataclass(frozen=True, eq=False)
class Scores:
    """What a model makes of n images.

    Attributes
    ----------
    evidence
        (n, classes): the log-likelihood of each class, up to a constant for each image.
    calibrated
        Whether `evidence` was calibrated on held-out ROIs. The paper's likelihood ratio is far too sure.
    log_likelihood
        (n, classes): under each class density, in nats for each of its `pixel_counts` pixels.
    novelty
        (n,): higher means less like the training data.
    trained_on, unverified
        (n,): whether the image, a copy of it, its mammogram or its patient was among the training data; and
        where that cannot be ruled out, a sentence on what would verify it. Those with neither are a test.
    simulated, synthetic_training
        Whether any of these images, and any of the training ROIs, was made by a program.
    rois, skipped
        For a data set: the ROI of each row, and those that could not be read.
    """

    classes: tuple[str, ...]
    positive: str | None
    evidence: np.ndarray
    calibrated: bool
    log_likelihood: np.ndarray
    pixel_counts: np.ndarray
    novelty: np.ndarray
    trained_on: np.ndarray
    unverified: np.ndarray
    notes: tuple[str, ...] = ()
    simulated: bool = False
    rois: tuple[Roi, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    synthetic_training: bool = False

    @property
    def score(self) -> np.ndarray:
        """(n,): the log odds of the positive class against the rest at a prevalence of one half.

        It is NaN for a model of one class, and refused where the positive class is not known.
        """
        if len(self.classes) == 1:
            return np.full(len(self.evidence), np.nan)
        return log_odds(self.evidence, self.classes.index(positive_class(self.classes, self.positive)))

    @property
    def class_scores(self) -> dict[str, np.ndarray]:
        """Where there are over two classes, the `score` of each as the positive one."""
        if len(self.classes) < 3:
            return {}
        return {name: log_odds(self.evidence, index) for index, name in enumerate(self.classes)}

    def probability(self, prevalence: float = 0.5) -> np.ndarray:
        """(n,): of the positive class, where `prevalence` of all ROIs belong to it."""
        return probabilities(self.score, prevalence)


def score(
    model: Model, dataset: Dataset, progress: Progress = SILENT, *, evidence_only: bool = False
) -> Scores:
    """Score every ROI that is not excluded. One that cannot be read costs only itself.

    Parameters
    ----------
    model, dataset
        Raises `SettingNeeded` where the images' pixel size or bit depth cannot be matched to the model's.
    evidence_only
        Leave the likelihoods and the novelty NaN, which is quicker. An unfinished model always does.

    Returns
    -------
    Scores

    Examples
    --------
    >>> scores = hipviewer.score(model, dataset.only_split("test"))
    >>> scores.score.shape, bool(scores.trained_on.any())
    ((36,), False)
    """
    rois = dataset.included
    with concerning(dataset.source):
        images, failures = load_rois(rois, model.inputs, progress.part(0, 0.2))
    read = tuple(roi for index, roi in enumerate(rois) if index not in failures)
    patients = [roi.patient for roi in read]
    scores = score_loaded(model, images, progress.part(0.2, 1), patients, evidence_only=evidence_only)
    return replace(
        scores,
        simulated=scores.simulated or dataset.simulated,
        rois=read,
        skipped=tuple(Skipped(rois[index].file, reason) for index, reason in failures.items()),
    )


def score_images(
    model: Model,
    images: Iterable[np.ndarray | Image],
    progress: Progress = SILENT,
    *,
    bit_depth: int | None = None,
) -> Scores:
    """Score images in memory.

    Parameters
    ----------
    model, images
        Bare arrays (rows, columns) are taken to have the model's pixel size.
    bit_depth
        How many bits the images use, where neither their type nor the model tells.

    Returns
    -------
    Scores

    Examples
    --------
    >>> images, labels, patients = hipviewer.simulate_rois(4, 64, seed=1)
    >>> hipviewer.score_images(model, images).novelty.shape
    (4,)
    """
    loaded = load_arrays(images, model.inputs, progress.part(0, 0.05), bit_depth=bit_depth)
    return score_loaded(model, loaded, progress.part(0.05, 1))


def score_loaded(
    model: Model,
    images: ModelImages,
    progress: Progress = SILENT,
    patients: Sequence[str] = (),
    *,
    evidence_only: bool = False,
) -> Scores:
    evidence, log_likelihood, pixel_counts, novelty = in_batches(
        lambda pixels: _score_batch(model, pixels, evidence_only), images, progress
    )
    overlap = model.training_set.overlap(patients or [""] * len(images), images.hashes)
    return Scores(
        model.classes,
        model.positive,
        evidence,
        calibrated=model.detector is not None,
        log_likelihood=log_likelihood,
        pixel_counts=pixel_counts,
        novelty=novelty,
        trained_on=overlap.trained_on,
        unverified=overlap.unverified,
        notes=images.notes,
        simulated=images.simulated,
        synthetic_training=model.record.synthetic,
    )


def in_batches(
    work: Callable[[np.ndarray], Sequence[np.ndarray]], images: ModelImages, progress: Progress = SILENT
) -> list[np.ndarray]:
    """The arrays that `work` gives for stacks (n, H, W) of like shape, joined in the order of `images`."""
    batches = [
        batch[span]
        for batch in batch_indices(images.shapes, _BATCH_PIXELS)
        for span in spans(len(batch), _BATCH_ROIS)
    ]
    progress.report(0, "Scoring")
    results = map_chunks(lambda batch: work(stack(images, batch)), batches, progress)
    order = np.argsort(np.concatenate(batches))
    return [np.concatenate(part)[order] for part in zip(*results, strict=True)]


def evidence_of(model: Model, images: ModelImages, progress: Progress = SILENT) -> np.ndarray:
    """`Scores.evidence`, with nothing else computed."""
    return in_batches(lambda pixels: [class_evidence(model, pixels)], images, progress)[0]


def class_evidence(model: Model, pixels: np.ndarray) -> np.ndarray:
    """`Scores.evidence` alone, on this thread, for pixels (n, H, W) that are already as the model expects."""
    if model.detector is None:
        return _log_densities(model, pixels)
    return model.detector.evidence(patches_of(pixels, model.inputs))


def novelty_of(model: Model, pixels: np.ndarray) -> np.ndarray:
    """`Scores.novelty` alone, as `class_evidence`."""
    if model.novelty is None:
        return _score_batch(model, pixels, evidence_only=False)[-1]
    return model.novelty.score(pixels)


def _log_densities(model: Model, pixels: np.ndarray) -> np.ndarray:
    return np.stack([density.log_density(pixels) for density in model.densities.values()], axis=1)


def _score_batch(model: Model, pixels: np.ndarray, evidence_only: bool) -> tuple[np.ndarray, ...]:
    pixel_counts = np.maximum(np.isfinite(pixels).sum(axis=(1, 2)), 1)
    if model.detector is not None and (evidence_only or not model.finished):
        evidence = class_evidence(model, pixels)
        return evidence, np.full(evidence.shape, np.nan), pixel_counts, np.full(len(pixels), np.nan)
    log_densities = _log_densities(model, pixels)
    per_pixel = log_densities / pixel_counts[:, None]
    evidence = log_densities if model.detector is None else class_evidence(model, pixels)
    novelty = -per_pixel.max(axis=1) if model.novelty is None else model.novelty.score(pixels)
    return evidence, per_pixel, pixel_counts, novelty


def write_scores(path: Path, scores: Scores, *, prevalence: float = 0.5) -> None:
    """Write SCORES.csv for the scores of a data set, with its table's other columns for grouping."""
    rois = scores.rois
    columns: dict[str, Sequence[object] | np.ndarray] = {
        "file": [roi.file for roi in rois],
        "label": [roi.label for roi in rois],
        "patient": [roi.patient for roi in rois],
        "score": scores.score,
        "novelty": scores.novelty,
    }
    if len(scores.classes) > 1:
        columns["positive_class"] = [scores.positive] * len(rois)
    if scores.calibrated:
        columns |= {"probability": scores.probability(prevalence), "prevalence": [prevalence] * len(rois)}
    columns |= {
        f"log_likelihood_{name}": scores.log_likelihood[:, i] for i, name in enumerate(scores.classes)
    }
    columns |= {f"score_{name}": values for name, values in scores.class_scores.items()}
    columns |= {"trained_on": scores.trained_on.astype(int), "split": [roi.split for roi in rois]}
    columns["unverified"] = scores.unverified
    if scores.simulated:
        columns["simulated"] = [1] * len(rois)
    if scores.synthetic_training:
        columns["synthetic_training"] = [1] * len(rois)
    if any(decided := [int(bool(decision_of(roi))) for roi in rois]):
        columns["from_review"] = decided
    for name in dict.fromkeys(name for roi in rois for name in roi.columns):
        heading = f"table_{name}" if name.casefold() in columns else name
        columns[heading] = [roi.columns.get(name, "") for roi in rois]
    write_table(path, list(columns), zip(*columns.values(), strict=True))
