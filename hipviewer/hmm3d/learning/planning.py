"""A first look at the labelled cases, from which the plan is made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from hipviewer.hmm3d.learning import intensities
from hipviewer.hmm3d.learning.placement import StructurePlaces, judge_placement
from hipviewer.hmm3d.learning.plan import Plan, pooling_blocks
from hipviewer.hmm3d.learning.working_case import channel_samples
from hipviewer.hmm3d.learning.working_grid import has_thick_slices, patient_axes
from hipviewer.hmm3d.modality import is_hounsfield
from hipviewer.io.volume import Volume

MAX_CLASS_VOXELS = 400_000_000
"""Classes times the voxels of a case's working grid. Applying a model takes three bytes for each."""
_VOXELS_IN_THICKNESS = 2.0  # of volume over surface, which gives a ball nine voxels to its radius
_SMALL_PATCH, _PATCH = (3, 23_040), (4, 32_768)  # levels and voxels
_SMALL_CASE_VOXELS = 100_000
_VOXELS_FOR_TEXTURE = 3.5
_MIN_CT_WIDTH = 60.0
_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class CaseSummary:
    """One case in a few numbers. Triples run towards the right, anterior and superior.

    Attributes
    ----------
    volumes, areas
        Of each label value, in cubic and square millimetres.
    ct_values
        For each channel in Hounsfield units, the mean and standard deviation in the structures; otherwise None.
    """

    spacing: np.ndarray
    extent: np.ndarray
    normal: np.ndarray
    volumes: dict[int, float]
    areas: dict[int, float]
    placement: StructurePlaces
    ct_values: tuple[tuple[float, float] | None, ...]


def summarise_case(volume: Volume, labels: np.ndarray) -> CaseSummary:
    own_axes, backwards = patient_axes(volume)
    samples = channel_samples(volume)
    voxel = float(volume.spacing.prod())
    marked = np.flatnonzero(labels.T)
    values = labels.T.ravel()[marked]
    counts = np.bincount(values)
    points, volumes, areas = {}, {}, {}
    for value in np.flatnonzero(counts).tolist():
        own = marked[values == value]
        own = own if len(own) < _POINTS else np.random.default_rng(0).choice(own, _POINTS)
        points[value] = np.column_stack(np.unravel_index(own, labels.shape, order="F"))
        volumes[value] = float(counts[value] * voxel)
        areas[value] = volumes[value] * _surface_per_volume(labels, points[value], volume.spacing)
    inside = tuple(np.concatenate(list(points.values())).T) if points else None

    step = max(1, round((labels.size / _POINTS) ** (1 / 3)))
    sparse = volume.channels[0][::step, ::step, ::step]
    body = step * np.argwhere(sparse > intensities.air_level(samples[0]))
    to_patient = np.eye(3)[:, own_axes] * np.where(backwards, -1, 1)

    ct_values = []
    for channel, sample in zip(volume.channels, samples, strict=True):
        own_values = sample if inside is None else channel[inside].astype(float)
        window = float(np.nanmean(own_values)), float(np.nanstd(own_values))
        ct_values.append(window if is_hounsfield(sample) else None)
    return CaseSummary(
        spacing=volume.spacing[own_axes],
        extent=(volume.spacing * labels.shape)[own_axes],
        normal=np.abs(volume.affine[:3, volume.spacing.argmax()]) / volume.spacing.max(),
        volumes=volumes,
        areas=areas,
        placement=StructurePlaces.of(
            {value: own @ to_patient for value, own in points.items()}, body @ to_patient
        ),
        ct_values=tuple(ct_values),
    )


def _surface_per_volume(labels: np.ndarray, voxels: np.ndarray, spacing: np.ndarray) -> float:
    """In 1/mm, from how often some `voxels` (n, 3) of a structure border on another label."""
    ratio = 1e-3 / spacing.max()
    for step in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
        beside = np.clip(voxels + step, 0, np.array(labels.shape) - 1)
        ratio += np.mean(labels[*beside.T] != labels[*voxels.T]) / abs(step @ spacing)
    return float(ratio)


def make_plan(summaries: Sequence[CaseSummary], patients: Sequence[int]) -> Plan:
    """`patients` numbers the patient of each case."""
    values = sorted({value for summary in summaries for value in summary.volumes})
    native, extent = _usual_grid(summaries)
    thickness = [
        np.median([each.volumes[value] / each.areas[value] for each in summaries if value in each.volumes])
        for value in values
    ]
    spacing = np.maximum(native, np.quantile(thickness, 0.25, method="lower") / _VOXELS_IN_THICKNESS)
    spacing = np.where(spacing < 1.2 * native, native, spacing)
    largest = max(summary.extent.prod() for summary in summaries)
    while (len(values) + 1) * largest / spacing.prod() > MAX_CLASS_VOXELS:
        spacing = np.maximum(spacing, 1.1 * spacing.min())

    # Slices come last; axes of about one spacing keep the patient's order.
    axes = np.argsort(
        np.where(extent < 1.5 * spacing, 9, np.rint(np.log2(spacing / spacing.min()))), kind="stable"
    )
    uses_place, mirrors = judge_placement([summary.placement for summary in summaries], patients)
    own_spacing = tuple(spacing[axes].tolist())
    shape = extent[axes] / spacing[axes]
    # Many small patches teach more than a few that hold a whole case.
    is_small = shape.prod() < _SMALL_CASE_VOXELS
    levels, limit = _SMALL_PATCH if is_small else _PATCH
    return Plan(
        values=(0, *values),
        axes=tuple(axes.tolist()),
        spacing=own_spacing,
        levels=levels,
        patch=_patch_size(own_spacing, levels, shape, limit),
        mirrors=tuple(mirrors[axes].tolist()),
        uses_place=uses_place,
        uses_texture=bool(np.prod(spacing / native) > _VOXELS_FOR_TEXTURE),
        hounsfield=tuple(map(_ct_window, zip(*(summary.ct_values for summary in summaries), strict=True))),
    )


def _usual_grid(summaries: Sequence[CaseSummary]) -> tuple[np.ndarray, np.ndarray]:
    """The median voxel size and extent. Oblique thick slices count as lying along one axis."""
    grids = np.array([(summary.spacing, summary.extent) for summary in summaries])
    thick = [index for index, summary in enumerate(summaries) if has_thick_slices(summary.spacing)]
    if thick:
        usual = stats.mode([summaries[index].spacing.argmax() for index in thick]).mode
        for index in thick:
            own = summaries[index].spacing.argmax()
            if summaries[index].normal[usual] > 0.3:
                grids[index][:, [own, usual]] = grids[index][:, [usual, own]]
    spacing, extent = np.median(grids, axis=0)
    return spacing, extent


def _patch_size(
    spacing: tuple[float, ...], levels: int, shape: np.ndarray, limit: int
) -> tuple[int, int, int]:
    """As near a cube as the cases allow, in multiples that suit pooling and the convolutions' groups of planes."""
    steps = np.maximum(np.prod(pooling_blocks(spacing, levels), axis=0), (8, 1, 1))
    size = steps.copy()
    while True:
        fitting = [
            axis
            for axis in range(3)
            if size[axis] + steps[axis] / 2 < shape[axis]
            and size.prod() * (1 + steps[axis] / size[axis]) <= limit
        ]
        if not fitting:
            return tuple(size.tolist())
        shortest = min(fitting, key=lambda axis: (round(size[axis] * spacing[axis]), -shape[axis]))
        size[shortest] += steps[shortest]


def _ct_window(cases: Sequence[tuple[float, float] | None]) -> tuple[float, float] | None:
    """Hounsfield units mean the same in every case, so one window around the structures serves them all."""
    known = [case for case in cases if case is not None]
    if 2 * len(known) <= len(cases):
        return None
    centre, width = np.median(known, axis=0).tolist()
    return centre, max(width, _MIN_CT_WIDTH)
