"""Scoring one test set with models of ever more training patients, drawn several times."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipviewer.analyses.evaluate.experiments.draw_scores import DrawScores
from hipviewer.analyses.evaluate.model_cases import cases_of
from hipviewer.datasets.classes import MAX_CLASSES
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import reference_rois
from hipviewer.errors import HipviewerError, SettingNeeded, concerning
from hipviewer.io.image import Image
from hipviewer.model.detection import log_odds
from hipviewer.model.images import ModelImages, load_arrays, load_audited, load_rois
from hipviewer.model.runs import ExtraRois, RunTrainer, TrainingRun
from hipviewer.model.scoring import Scores
from hipviewer.model.settings import TrainSettings
from hipviewer.model.training import MIN_ROIS
from hipviewer.model.training_set import TrainingSetHashes
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import counted
from hipviewer.stats.classes import class_key, listed, positive_class
from hipviewer.stats.splits import drawing_order

_WIDEST_RANGE = 32
"""How many times as many patients the largest size has as the smallest, unless the sizes are given."""
_AMPLE_BASIS = 64
"""ROIs. A basis of this many serves all the larger sizes of its draw."""


@dataclass(frozen=True, eq=False)
class Draw:
    """One run's training ROIs: those of the first `size` patients in the draw `number`, from 0."""

    size: int
    number: int
    seed: int
    images: ModelImages
    labels: Sequence[str]
    patients: Sequence[str]


ExtraMaker = Callable[[Draw, Progress], tuple[Sequence[np.ndarray | Image], Sequence[str]]]
"""Gives further images for a run to train on, with their labels."""


def score_draws(
    training: Dataset,
    test: Dataset,
    settings: TrainSettings,
    sizes: Sequence[int] | int,
    draws: int,
    progress: Progress = SILENT,
    extra: ExtraMaker | None = None,
) -> DrawScores:
    """`sizes` are numbers of patients, or how many sizes to choose. Within a draw, each holds the smaller ones.

    Training patients who are in the test set too, or who have a copy of an image there, are left out of training.
    """
    sides = _load(training, reference_rois(test), settings, progress.part(0, 0.12))
    images, labels, patients = sides.images, sides.labels, sides.patients
    ranks = [_ranks(sides, np.random.default_rng([settings.seed, number])) for number in range(draws)]
    with concerning(training.source):
        sizes = _sizes(sizes, ranks, labels[: len(ranks[0])])
    tested, bases = np.arange(len(ranks[0]), len(images)), list[np.ndarray]()
    places: dict[TrainingRun, tuple[int, int]] = {}
    for number, rank in enumerate(ranks):
        for size in sizes:
            members = np.flatnonzero(rank < size)
            if size == sizes[0] or len(bases[-1]) < min(_AMPLE_BASIS, len(members) / 2):
                bases.append(members)
            places[TrainingRun(members, tested, len(bases) - 1)] = size, number
    trainer, runs = RunTrainer(images, labels, patients, settings, bases), list(places)

    def evidence(run: TrainingRun, part: Progress) -> list[np.ndarray]:
        if extra is None:
            return [trainer.evidence(run, part)]
        members = run.training.tolist()
        own = [labels[index] for index in members], [patients[index] for index in members]
        seed = int(np.random.default_rng([settings.seed, *places[run]]).integers(2**31))
        made, made_labels = extra(Draw(*places[run], seed, images.subset(members), *own), part.part(0, 0.6))
        added = ExtraRois(load_arrays(made, images.spec, part.quiet(), check=False), made_labels)
        return [trainer.evidence(run, part.part(0.6, 0.8)), trainer.evidence(run, part.part(0.8, 1), added)]

    found = list(trainer.each(evidence, runs, progress.part(0.12, 1)))
    positive = sides.scores.classes.index(sides.scores.positive)
    scores = np.array([[log_odds(each, positive) for each in pair] for pair in found], np.float32)
    plain, *with_extra = scores.reshape(draws, len(sizes), -1, len(tested)).transpose(2, 1, 0, 3)
    cases = cases_of(replace(sides.scores, evidence=found[len(sizes) - 1][0]), f"{settings.preset} preset")
    roi_counts = np.reshape([len(run.training) for run in runs], (draws, -1)).T
    return DrawScores(cases, tuple(sizes), roi_counts, plain, *with_extra)


@dataclass(frozen=True, eq=False)
class _Sides:
    """The training ROIs and then the test ROIs. `groups` are of the former; `scores`, but for evidence, the latter."""

    images: ModelImages
    labels: list[str]
    patients: list[str]
    groups: np.ndarray
    scores: Scores


def _load(training: Dataset, test: Dataset, settings: TrainSettings, progress: Progress) -> _Sides:
    with concerning(training.source):
        rois = [roi for roi in training.included if roi.label]
        classes = tuple(sorted({roi.label for roi in rois}))
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise HipviewerError(
                f"A learning curve needs 2 to {MAX_CLASSES} classes, and the labels are: {listed(classes)}."
            )
        positive = positive_class(classes, settings.positive)
    with concerning(test.source):
        test_rois, notes = _of_classes(test, classes, positive)
    with concerning(training.source):
        images, failures = load_audited(training, rois, progress.part(0, 0.7))
    with concerning(test.source):
        test_images, test_failures = load_rois(test_rois, images.spec, progress.part(0.7, 1))
    rois = [roi for index, roi in enumerate(rois) if index not in failures]
    test_rois = [roi for index, roi in enumerate(test_rois) if index not in test_failures]
    if unreadable := len(failures) + len(test_failures):
        notes.append(f"Left out as unreadable: {counted(unreadable, 'ROI')}.")

    both = replace(images, entries=[*images.entries, *test_images.entries])
    groups = both.leakage_groups([roi.patient for roi in (*rois, *test_rois)])
    shared = np.isin(groups[: len(rois)], groups[len(rois) :])
    shared |= _trained_on(test_rois, test_images, rois, images)
    if shared.all():
        raise HipviewerError(
            "Every training patient is in the test set too. Choose a test set of other patients."
        )
    if shared.any():
        notes.append(
            f"Left out of training, as their patients are in the test set: {counted(shared.sum(), 'ROI')}."
        )
    kept = np.flatnonzero(~shared).tolist()
    rois, images = [rois[index] for index in kept], images.subset(kept)
    patients, test_patients = ([roi.patient for roi in side] for side in (rois, test_rois))
    if not all(patients):
        notes.append("A training ROI that has no patient counts as a patient of its own.")
    overlap = TrainingSetHashes.of(patients, images.hashes).overlap(test_patients, test_images.hashes)
    nothing = np.full((len(test_rois), len(classes)), np.nan)
    scores = Scores(
        classes,
        positive,
        nothing,
        calibrated=settings.preset != "paper",
        log_likelihood=nothing,
        pixel_counts=np.prod(test_images.shapes, axis=1),
        novelty=nothing[:, 0],
        trained_on=overlap.trained_on,
        unverified=overlap.unverified,
        notes=(*images.notes, *test_images.notes, *notes),
        simulated=test.simulated or test_images.simulated,
        rois=tuple(test_rois),
        synthetic_training=training.simulated or images.simulated,
    )
    return _Sides(
        replace(images, entries=[*images.entries, *test_images.entries]),
        [roi.label for roi in (*rois, *test_rois)],
        [*patients, *test_patients],
        np.unique(groups[kept], return_inverse=True)[1],
        scores,
    )


def _trained_on(
    known: Sequence[Roi], known_images: ModelImages, rois: Sequence[Roi], images: ModelImages
) -> np.ndarray:
    """Which `rois` a model of the `known` ones would know again, as under another code of the same patient."""
    hashes = TrainingSetHashes.of([roi.patient for roi in known], known_images.hashes)
    return hashes.overlap([roi.patient for roi in rois], images.hashes).trained_on


def _of_classes(test: Dataset, classes: Sequence[str], positive: str) -> tuple[list[Roi], list[str]]:
    """The test ROIs of the training classes, spelt as those are, and a note of any others."""
    spelt = {class_key(name): name for name in classes}
    names = {label: spelt.get(class_key(label)) for label in test.label_counts() if label}
    rois = [replace(roi, label=name) for roi in test.included if (name := names.get(roi.label))]
    present = Counter(roi.label for roi in rois)
    if positive not in present or len(present) < 2:
        raise HipviewerError(
            f"The test set needs ROIs of '{positive}' and of another training class ({listed(classes)}), and its "
            f"labels are: {listed(names)}. Merge or rename classes so that they agree."
        )
    others = [label for label, name in names.items() if name is None]
    count = counted(sum(roi.label in others for roi in test.included), "ROI")
    note = f"Left out of the test set, being of no training class ({listed(others)}): {count}."
    return rois, [note] if others else []


def _ranks(sides: _Sides, random: np.random.Generator) -> np.ndarray:
    """(training ROIs,): the place of each one's patient in a draw."""
    order = drawing_order(sides.labels[: len(sides.groups)], sides.groups, random)
    return np.argsort(order)[sides.groups]


def _sizes(asked: Sequence[int] | int, ranks: Sequence[np.ndarray], labels: Sequence[str]) -> list[int]:
    available, fewest, names = int(ranks[0].max()) + 1, 2, np.array(labels)
    for name, count in Counter(labels).items():
        if count < MIN_ROIS:
            raise HipviewerError(
                f"The class '{name}' has {counted(count, 'ROI')} to train on, and {MIN_ROIS} are needed. Add "
                "more, or drop or merge that class."
            )
        fewest = max(fewest, *(int(np.sort(rank[names == name])[MIN_ROIS - 1]) + 1 for rank in ranks))
    if isinstance(asked, int):
        smallest = min(max(fewest, available / _WIDEST_RANGE), available)
        return sorted({round(size) for size in np.geomspace(available, smallest, asked).tolist()})
    if not fewest <= min(asked) <= max(asked) <= available:
        raise SettingNeeded(
            "patients",
            f"There are {available:,} training patients, and it takes {fewest:,} to give every draw {MIN_ROIS} "
            "ROIs of each class. Choose sizes in that range.",
        )
    return sorted(set(asked))
