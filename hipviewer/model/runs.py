"""Training on many subsets of one set of ROIs, for cross-validation and learning curves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from hipviewer.detection.shared_fit import Basis, fit_bases
from hipviewer.model.detection import calibration_groups, patches_of
from hipviewer.model.images import ModelImages
from hipviewer.model.scoring import evidence_of
from hipviewer.model.settings import TrainSettings
from hipviewer.model.training import train_images
from hipviewer.parallel import map_chunks
from hipviewer.progress import Progress

T = TypeVar("T")
MAX_SHARED_ROWS = 150_000
"""ROIs times bases, at 4 kB each. Beyond it each run is trained by itself, which holds far less."""


@dataclass(frozen=True, eq=False)
class TrainingRun:
    """The indices of the ROIs to train on and to score, and which of the bases lies within `training`."""

    training: np.ndarray
    test: np.ndarray
    basis: int


@dataclass(frozen=True, eq=False)
class ExtraRois:
    """Further ROIs for one run to train on, such as synthetic ones."""

    images: ModelImages
    labels: Sequence[str]


class RunTrainer:
    """Trains only what a score needs. Runs share the label-free work on their basis: see `detection.shared_fit`.

    Every run must train on every class. `labels` of ROIs that are only scored are never read.
    """

    def __init__(
        self,
        images: ModelImages,
        labels: Sequence[str],
        patients: Sequence[str],
        settings: TrainSettings,
        bases: Sequence[np.ndarray],
    ) -> None:
        self._images, self._settings, self._basis_indices = images, settings, bases
        self._labels, self._patients = np.array(labels), np.array(patients)
        self._bases: list[Basis] = []
        self._test_rows = np.arange(len(images))

    def each(
        self, work: Callable[[TrainingRun, Progress], T], runs: Sequence[TrainingRun], progress: Progress
    ) -> Iterator[T]:
        """Yield `work` of each run, in order. It may call `evidence`, and runs on any thread."""
        if self._settings.preset == "paper" or len(self._images) * len(self._basis_indices) > MAX_SHARED_ROWS:
            for number, run in enumerate(runs):
                yield work(run, _titled(progress.step(number, len(runs)), f"Run {number + 1} of {len(runs)}"))
            return
        self._fit_bases(progress.part(0, 0.7))
        progress.report(0.7, "Fitting the classifiers")
        yield from map_chunks(lambda run: work(run, progress.quiet()), runs, progress.part(0.7, 1))

    def evidence(self, run: TrainingRun, progress: Progress, extra: ExtraRois | None = None) -> np.ndarray:
        """(test, classes): as `Scores.evidence`, with the classes in the order of their names."""
        images = self._images.subset(run.training.tolist())
        labels, patients = self._labels[run.training].tolist(), self._patients[run.training].tolist()
        if extra is not None:
            images = replace(images, entries=[*images.entries, *extra.images.entries])
            labels, patients = [*labels, *extra.labels], [*patients, *[""] * len(extra.labels)]
        if not self._bases:
            fitting = progress.part(0, 0.9)
            model = train_images(images, labels, patients, self._settings, fitting, detector_only=True)
            return evidence_of(model, self._images.subset(run.test.tolist()), progress.part(0.9, 1))
        targets = np.unique(labels, return_inverse=True)[1]
        groups, _ = calibration_groups(images, targets, patients)
        patches = list(patches_of(replace(extra.images, for_training=True), images.spec)) if extra else []
        basis, seed = self._bases[run.basis], self._settings.seed
        return basis.evidence(
            run.training, targets, groups, self._test_rows[run.test], seed, progress, patches
        )

    def _fit_bases(self, progress: Progress) -> None:
        """Training leaves out stray pixels and scoring does not, so a ROI that has some gets a second row."""
        images, count = self._images, len(self._images)
        with_strays = [index for index, entry in enumerate(images.entries) if entry.facts.grey.has_strays]
        self._test_rows[with_strays] = count + np.arange(len(with_strays))
        for_training = replace(images, for_training=True)

        def patch_of(row: int) -> np.ndarray:
            pixels = for_training[int(row)] if row < count else images[with_strays[row - count]]
            return patches_of([pixels], images.spec)[0]

        rows = count + len(with_strays)
        self._bases = fit_bases(patch_of, rows, self._basis_indices, self._settings.seed, progress)


def _titled(progress: Progress, title: str) -> Progress:
    """Says `title`, in place of what training would say and publish."""
    tell = progress.on_report
    report = None if tell is None else lambda fraction, _: tell(fraction, title)
    return replace(progress, on_report=report, on_publish=None)
