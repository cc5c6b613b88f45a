"""Learning a model from labelled cases, and measuring it on patients that are left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from hipviewer.errors import HipviewerError
from hipviewer.hmm3d.learning.emissions import class_probabilities
from hipviewer.hmm3d.learning.model import LearnedModel, LearningRecord, UsualCase
from hipviewer.hmm3d.learning.network import Weights
from hipviewer.hmm3d.learning.plan import Plan
from hipviewer.hmm3d.learning.planning import CaseSummary, make_plan
from hipviewer.hmm3d.learning.prior import SpatialPrior, count_pieces, count_transitions
from hipviewer.hmm3d.learning.settings import LearnSettings
from hipviewer.hmm3d.learning.training import Trainer, TrainingCase
from hipviewer.hmm3d.learning.working_case import UNLABELLED, WorkingCase, excluded_voxels, to_working_case
from hipviewer.hmm3d.learning.working_grid import WorkingGrid
from hipviewer.io.volume import Volume
from hipviewer.kernels.learning.prior import CERTAIN
from hipviewer.parallel import single_threaded_blas
from hipviewer.progress import Progress
from hipviewer.stats.overlap import dice

MAX_STRUCTURES = 120
USUALLY_DRAWN = 0.75
"""A case that lacks a structure that this share of them have may just not have had it drawn."""
_TRAINING_BYTES = 1_500_000_000
_LEFT_OUT_SHARE, _MAX_LEFT_OUT_PATIENTS, _MAX_LEFT_OUT_CASES = 0.2, 8, 16
_STEPS_WITHOUT_THEM = 0.6
_MIN_STEPS, _MIN_STEP_VOXELS = 5, 16_000  # a step on tiny patches takes little less time
# The more voxels all cases have together, the more of them the network sees, between these limits.
_CASE_VOXELS, _VOXELS = (700_000, 2_800_000), (16e6, 64e6)
_CLASSES, _LONGER = (4, 30), (1, 3)  # many structures take longer to tell apart
_STRENGTHS, _BACKGROUND_ODDS = (0.05, 0.0, 0.2), (1.0, 0.5, 2.0)
"""The first of each holds unless it is clearly beaten."""
_PASSES = 4
_TRIAL_VOXELS = 1_000_000
_CLEAR_GAIN = 0.003


@dataclass(frozen=True, eq=False)
class LabelledCase:
    """`read` gives the volume, and on its grid the labels and perhaps a mask. Only one is held at a time.

    Cases of one `patient` are left out together.
    """

    read: Callable[[], tuple[Volume, np.ndarray, np.ndarray | None]]
    summary: CaseSummary
    patient: int


@dataclass(frozen=True, eq=False)
class LeftOutCase:
    """`dice` and the two numbers of voxels are by label value; Dice is NaN where neither side has a structure."""

    index: int
    dice: dict[int, float]
    found: dict[int, int]
    true: dict[int, int]


def learn_model(
    cases: Sequence[LabelledCase], settings: LearnSettings, progress: Progress
) -> tuple[LearnedModel, list[LeftOutCase]]:
    """The network first learns without some patients and is measured on them, and then goes on with all."""
    summaries = [case.summary for case in cases]
    values = {value for summary in summaries for value in summary.volumes}
    if not values:
        raise HipviewerError("No label map marks any voxel, so there is nothing to learn.")
    if len(values) > MAX_STRUCTURES:
        raise HipviewerError(
            f"The label maps have {len(values)} different values, and at most {MAX_STRUCTURES} can be learned. "
            "Give each kind of structure one value."
        )
    plan = make_plan(summaries, [case.patient for case in cases])
    random = np.random.default_rng(settings.seed)
    with single_threaded_blas():
        training, prior, usual = _prepare(plan, cases, random, progress.part(0, 0.08))
        steps = max(
            _MIN_STEPS,
            round(
                settings.effort
                * _voxels_to_see(plan, summaries)
                / (2 * max(int(np.prod(plan.patch)), _MIN_STEP_VOXELS))
            ),
        )
        trainer, left_out = Trainer(plan, steps, settings.seed), _choose_left_out(cases, random)
        scores: list[LeftOutCase] = []
        if left_out:
            first = round(_STEPS_WITHOUT_THEM * steps)
            others = [case for index, case in enumerate(training) if index not in left_out]
            trainer.train(others, first, progress.part(0.08, 0.6), "Learning")
            measured = {index: cases[index] for index in left_out[:_MAX_LEFT_OUT_CASES]}
            prior, scores = _measure(plan, trainer.weights, prior, measured, progress.part(0.6, 0.65))
            # They have some catching up to do.
            training, steps = training + [training[index] for index in left_out], steps - first
        trainer.train(
            training, steps, progress.part(0.65 if left_out else 0.08, 1), "Learning from all cases"
        )
    by_value = {
        value: [own.dice[value] for own in scores if not np.isnan(own.dice[value])] for value in values
    }
    means = {value: float(np.mean(own)) for value, own in sorted(by_value.items()) if own}
    record = LearningRecord(len(cases), len({case.patient for case in cases}), means, len(scores))
    names = {value: f"Label {value}" for value in plan.values[1:]}
    return LearnedModel(plan, trainer.weights, prior, usual, record, names), scores


def _voxels_to_see(plan: Plan, summaries: Sequence[CaseSummary]) -> float:
    voxels = sum(np.prod(summary.extent / summary.spacing) for summary in summaries)
    return float(np.interp(voxels, _CASE_VOXELS, _VOXELS) * np.interp(plan.classes, _CLASSES, _LONGER))


def _working_case(plan: Plan, case: LabelledCase) -> tuple[WorkingCase, WorkingGrid, Volume, np.ndarray]:
    """Also the case's grid, its volume, and its classes on that."""
    volume, labels, mask = case.read()
    lookup = np.zeros(plan.values[-1] + 1, np.uint8)
    lookup[list(plan.values)] = range(plan.classes)
    classes = labels if labels.dtype == np.uint8 and len(lookup) == plan.classes else lookup[labels.T].T
    grid = WorkingGrid(volume, plan.axes, plan.spacing)
    excluded = excluded_voxels(volume, mask)
    working = to_working_case(plan, grid, volume, excluded, classes)
    return working, grid, volume, classes if excluded is None else classes * ~excluded


def _prepare(
    plan: Plan, cases: Sequence[LabelledCase], random: np.random.Generator, progress: Progress
) -> tuple[list[TrainingCase], SpatialPrior, UsualCase]:
    volumes = (
        np.array([[case.summary.volumes.get(value, np.nan) for value in plan.values] for case in cases])
        / 1000
    )
    volumes[:, 0] = 0
    shares = np.isfinite(volumes).mean(axis=0)
    max_voxels = _TRAINING_BYTES // (len(cases) * (2 * plan.inputs + 1))
    training, pieces, extents, appearances, modalities = [], [], [], [], set()
    transitions = np.zeros((3, plan.classes, plan.classes))
    for index, case in enumerate(progress.over(cases, "Preparing the cases")):
        working, grid, volume, _ = _working_case(plan, case)
        undrawn = np.flatnonzero(np.isnan(volumes[index]) & (shares >= USUALLY_DRAWN)).tolist()
        training.append(TrainingCase.of(working, plan.classes, undrawn, max_voxels, random))
        transitions += count_transitions(training[-1].case.classes, plan.classes)
        pieces.append(count_pieces(working.classes, plan.classes))
        extents.append(np.multiply(grid.shape, plan.spacing))
        appearances.append(working.appearance)
        modalities.add(volume.modality)
    usual = UsualCase(
        modalities=() if "" in modalities else tuple(sorted(modalities)),
        extents=np.array([np.min(extents, axis=0), np.max(extents, axis=0)]),
        voxel_sizes=np.percentile([np.cbrt(case.summary.spacing.prod()) for case in cases], [0, 100]),
        volumes=np.array([np.nanmin(volumes, axis=0), np.nanmax(volumes, axis=0)]),
        shares=shares,
        appearance=np.array([np.mean(appearances, axis=0), np.std(appearances, axis=0)]),
    )
    return training, SpatialPrior.from_counts(transitions, np.array(pieces)), usual


def _choose_left_out(cases: Sequence[LabelledCase], random: np.random.Generator) -> list[int]:
    """The cases of some patients, such that each structure is left to learn from."""
    patients = sorted({case.patient for case in cases})
    wanted = np.clip(round(_LEFT_OUT_SHARE * len(patients)), 1, _MAX_LEFT_OUT_PATIENTS)
    remaining = Counter(value for case in cases for value in case.summary.volumes)
    chosen: list[list[int]] = []
    for patient in random.permutation(patients):
        own = [index for index, case in enumerate(cases) if case.patient == patient]
        taken = Counter(value for index in own for value in cases[index].summary.volumes)
        if len(chosen) < wanted and taken and all(remaining[value] > count for value, count in taken.items()):
            remaining -= taken
            chosen.append(own)
    return [index for own in chosen for index in own]


def _measure(
    plan: Plan, weights: Weights, prior: SpatialPrior, cases: dict[int, LabelledCase], progress: Progress
) -> tuple[SpatialPrior, list[LeftOutCase]]:
    """The prior that serves these cases best; and each one's scores, with the prior that the patients before chose."""
    candidates = [
        replace(prior, strength=strength, background_odds=odds)
        for strength, odds in product(_STRENGTHS, _BACKGROUND_ODDS)
    ]
    trials: dict[int, list[float]] = {}
    scores = []
    for step, (index, case) in enumerate(cases.items()):
        progress.report(step / len(cases), "Measuring on the patients left out")
        working, grid, _, truth = _working_case(plan, case)
        emissions = class_probabilities(plan, weights, working, plan.uses_place, _PASSES, progress.quiet())
        chosen = candidates[
            _clear_winner([own for at, own in trials.items() if cases[at].patient != case.patient])
        ]
        beliefs = chosen.beliefs(emissions)
        chosen.drop_strays(beliefs, working.classes == UNLABELLED)
        scores.append(_score(plan, index, grid.own_classes(beliefs, CERTAIN), truth))
        trials[index] = _try_priors(plan, candidates, emissions, working.classes)
    return candidates[_clear_winner(list(trials.values()))], scores


def _try_priors(
    plan: Plan, priors: list[SpatialPrior], emissions: np.ndarray, truth: np.ndarray
) -> list[float]:
    """The mean Dice of each, on the slab that is richest in structures if the case is large."""
    planes = max(1, _TRIAL_VOXELS // truth[0].size)
    richness = np.count_nonzero((truth > 0) & (truth != UNLABELLED), axis=(1, 2))
    start = int(np.convolve(richness, np.ones(min(planes, len(truth))), "valid").argmax())
    emissions, truth = emissions[:, start : start + planes].copy(), truth[start : start + planes]
    scores = (_score(plan, 0, prior.beliefs(emissions).argmax(axis=0), truth) for prior in priors)
    return [float(np.nan_to_num(list(own.dice.values()), nan=1).mean()) for own in scores]


def _score(plan: Plan, index: int, classes: np.ndarray, truth: np.ndarray) -> LeftOutCase:
    score = LeftOutCase(index, {}, {}, {})
    for own, value in enumerate(plan.values[1:], start=1):
        found, true = classes == own, truth == own
        score.dice[value] = dice(found, true)
        score.found[value], score.true[value] = int(np.count_nonzero(found)), int(np.count_nonzero(true))
    return score


def _clear_winner(scores: list[list[float]]) -> int:
    """Of `scores` (cases, candidates): the first, unless another beats it by more than chance would."""
    if len(scores) < 2:
        return 0
    gains = np.array(scores) - np.array(scores)[:, :1]
    assured = gains.mean(axis=0) - 2 * gains.std(axis=0, ddof=1) / np.sqrt(len(gains)) - _CLEAR_GAIN
    return int(assured.argmax()) if assured.max() > 0 else 0
