"""Segmenting a case with a learned model."""

from dataclasses import dataclass

import numpy as np

from hipviewer.hmm3d.learning.emissions import class_probabilities
from hipviewer.hmm3d.learning.model import LearnedModel
from hipviewer.hmm3d.learning.planning import MAX_CLASS_VOXELS
from hipviewer.hmm3d.learning.working_case import (
    UNLABELLED,
    WorkingCase,
    channel_samples,
    excluded_voxels,
    to_working_case,
)
from hipviewer.hmm3d.learning.working_grid import WorkingGrid
from hipviewer.hmm3d.modality import is_hounsfield
from hipviewer.io.grid import refusal
from hipviewer.io.volume import Volume
from hipviewer.kernels.learning.prior import CERTAIN
from hipviewer.parallel import single_threaded_blas
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import counted, some_of

_PASSES = 16
_OTHER_FIELD_OF_VIEW, _OTHER_KIND_OF_VIEW = 1.5, 3.0  # times the training cases' range
_OTHER_VOXEL_SIZE = 2.0
_UNLIKE = 3.0  # standard deviations of the training cases' appearance
_MIN_APPEARANCE_SPREAD = 0.06
_USUAL_VOLUMES = 1.5  # times the training cases' range
_NOTABLE_STRAYS = 0.2


@dataclass(frozen=True, eq=False)
class LearnedSegmentation:
    """What a learned model finds in one case.

    Attributes
    ----------
    labels
        (i, j, k), numbered as the training cases were, with 0 for the background.
    uncertainty
        (i, j, k) uint8: the probability that a label is wrong, from 0 to 255.
    case_uncertainty
        From 0 to 1, to sort cases by: about 1 less the Dice that the model expects of itself.
    notes
        What the user should be told, such as that the case is unlike the training cases.
    """

    labels: np.ndarray
    uncertainty: np.ndarray
    case_uncertainty: float
    notes: tuple[str, ...] = ()


def apply_model(
    model: LearnedModel, volume: Volume, mask: np.ndarray | None = None, progress: Progress = SILENT
) -> LearnedSegmentation:
    """Segment one case with a model that was learned from labelled cases.

    Parameters
    ----------
    model
        From `run_learning` or `load_any_model`.
    volume
        With the sequences of the training cases, in their order. Its grid, orientation and scale may differ.
    mask
        (i, j, k): where this is 0, all is background.

    Returns
    -------
    LearnedSegmentation
        On the volume's own grid.

    Examples
    --------
    >>> found = hipviewer.apply_model(learned_model, hipviewer.make_phantom("sphere", size=16).volume)
    >>> found.labels.shape
    (16, 16, 16)
    """
    plan = model.plan
    progress.report(0, "Segmenting")
    grid = WorkingGrid(volume, plan.axes, plan.spacing)
    stretch = _stretch(np.multiply(grid.shape, plan.spacing), *model.usual.extents)
    _check_kind(model, volume, grid, stretch)
    excluded = excluded_voxels(volume, mask)
    with single_threaded_blas():
        case = to_working_case(plan, grid, volume, excluded)
    with_place = plan.uses_place and bool(np.abs(stretch).max() < np.log(_OTHER_FIELD_OF_VIEW))
    emissions = class_probabilities(plan, model.weights, case, with_place, _PASSES, progress.part(0.05, 0.9))
    beliefs = model.prior.beliefs(emissions)
    strays = model.prior.drop_strays(beliefs, case.classes == UNLABELLED)
    progress.report(0.95)
    classes, certainty = _likeliest_classes(beliefs, emissions)
    case_uncertainty, notes = _case_uncertainty(model, case, emissions, classes, strays)
    if plan.uses_place and not with_place:
        notes.append(
            "Its field of view is unlike the training cases'. Check that it is the same kind of image."
        )
    coarseness = _stretch(np.cbrt(volume.spacing.prod()), *model.usual.voxel_sizes)
    if abs(coarseness) > np.log(_OTHER_VOXEL_SIZE):
        notes.append(
            f"Its voxels are much {'larger' if coarseness > 0 else 'smaller'} than the training cases'. Check "
            "that it is the same kind of image."
        )
    own = grid.own_classes(beliefs, CERTAIN)
    uncertainty = grid.own_nearest(CERTAIN - certainty)
    if excluded is not None:
        own[excluded] = uncertainty[excluded] = 0
    values = np.array(plan.values, np.min_scalar_type(plan.values[-1]))
    labels = own if plan.values[-1] == plan.classes - 1 else values[own.T].T
    return LearnedSegmentation(labels, uncertainty, case_uncertainty, tuple(notes))


def _stretch(values: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The logarithm of the factor by which each lies outside its range."""
    return np.log(values / np.clip(values, least, most))


def _check_kind(model: LearnedModel, volume: Volume, grid: WorkingGrid, stretch: np.ndarray) -> None:
    plan, samples = model.plan, channel_samples(volume)
    remedy = "Choose a model that was learned from such images."
    if len(samples) != plan.channels:
        wanted = f" ({', '.join(model.sequences)})" if len(model.sequences) > 1 else ""
        raise refusal(
            volume,
            f"has {counted(len(samples), 'sequence')}, and the model was learned from {plan.channels}{wanted}. "
            "Give the same sequences, in the same order.",
        )
    if volume.modality and model.usual.modalities and volume.modality not in model.usual.modalities:
        learned = " and ".join(model.usual.modalities)
        raise refusal(volume, f"is {volume.modality}, and the model was learned from {learned}. {remedy}")
    for window, sample in zip(plan.hounsfield, samples, strict=True):
        if window is None and is_hounsfield(sample) and sample.min() < -900:
            raise refusal(volume, f"has the values of CT, and the model was not learned from CT. {remedy}")
        if window is not None and not is_hounsfield(sample) and (sample.min() >= 0 or sample.max() < 50):
            raise refusal(volume, f"is not in Hounsfield units, and the model was learned from CT. {remedy}")
    too_many = plan.classes * np.prod(grid.shape, dtype=float) > 2 * MAX_CLASS_VOXELS
    if too_many or abs(stretch.mean()) > np.log(_OTHER_KIND_OF_VIEW):
        own = " × ".join(f"{length:.0f}" for length in np.multiply(grid.shape, plan.spacing))
        usual = " × ".join(f"{length:.0f}" for length in model.usual.extents.mean(axis=0))
        raise refusal(
            volume,
            f"spans {own} mm, and the model's training cases about {usual} mm, so it is another kind of image or "
            "its voxel size is wrong. Crop it as they were, or learn from cases like it.",
        )


def _likeliest_classes(beliefs: np.ndarray, emissions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's class, and its emission, which unlike a mean field's belief is not overconfident."""
    classes, best, certainty = np.zeros_like(beliefs[0]), beliefs[0].copy(), emissions[0].copy()
    for index in range(1, len(beliefs)):
        better = beliefs[index] > best
        np.putmask(classes, better, index)
        np.copyto(best, beliefs[index], where=better)
        np.copyto(certainty, emissions[index], where=better)
    return classes, certainty


def _case_uncertainty(
    model: LearnedModel, case: WorkingCase, emissions: np.ndarray, classes: np.ndarray, strays: np.ndarray
) -> tuple[float, list[str]]:
    usual, notes, expected, missing = model.usual, [], [], []
    small: list[str] = []
    large: list[str] = []
    for index, name in enumerate((model.names[value] for value in model.plan.values[1:]), start=1):
        region = classes == index
        count, mass = np.count_nonzero(region), emissions[index].sum() / CERTAIN
        if not count:
            expected.append(1 - usual.shares[index])
            if usual.shares[index] > 0.5:
                missing.append(name)
            continue
        millilitres = count * np.prod(model.plan.spacing) / 1000
        least, most = usual.volumes[:, index]
        excess = abs(_stretch(millilitres, least / _USUAL_VOLUMES, most * _USUAL_VOLUMES))
        expected.append(2 * emissions[index][region].sum() / CERTAIN / (count + mass) * np.exp(-excess / 2))
        if excess:
            (small if millilitres < least else large).append(name)
        if strays[index] > _NOTABLE_STRAYS * count:
            notes.append(
                f"Separate pieces of {name}, {strays[index] / count:.0%} of its size, were left out, "
                f"since the training cases had it in {counted(model.prior.pieces[index], 'piece')}."
            )
    remarks = {
        "Not found": missing,
        "Much smaller than in any training case": small,
        "Much larger than in any training case": large,
    }
    notes += [f"{remark}: {some_of(names)}." for remark, names in remarks.items() if names]
    unlikeness = _unlikeness(model, case.appearance)
    if unlikeness > _UNLIKE:
        notes.insert(
            0,
            "Its values are unlike those of the training cases, so this result may be far off. Check that it "
            "shows the same anatomy in the same sequences, in their order.",
        )
    return float(1 - np.mean(expected) * min(1, _UNLIKE / max(unlikeness, 1e-9)) ** 2), notes


def _unlikeness(model: LearnedModel, appearance: np.ndarray) -> float:
    """The root mean square of how many standard deviations a case lies from the training cases."""
    mean, spread = model.usual.appearance
    allowed = np.hypot(spread, _MIN_APPEARANCE_SPREAD * np.sqrt(1 + 6 / model.record.cases))
    return float(np.sqrt(np.mean(((appearance - mean) / allowed) ** 2)))
