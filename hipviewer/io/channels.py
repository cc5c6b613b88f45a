"""Several sequences of one case, from separate files, as the channels of one volume."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from hipviewer.errors import FileError, HipviewerError
from hipviewer.io.grid import check_comparable, index_map, nearest_values, refusal, same_grid
from hipviewer.io.limits import MAX_VOXELS
from hipviewer.io.read import read_volume
from hipviewer.io.series import SeveralSeries, one_series_needed
from hipviewer.io.volume import Volume
from hipviewer.parallel import run_chunks, spans
from hipviewer.progress import SILENT, Progress

_MIN_OVERLAP = 0.2  # of the smaller of the two; crossing slabs of one examination share more
_SLICES_AT_ONCE = 8


def read_channels(
    paths: Sequence[str | PathLike[str]], progress: Progress = SILENT, *, series: int | None = None
) -> Volume:
    """Read the sequences of one case, and align them by position on the grid of the first.

    Parameters
    ----------
    paths
        A file or a folder of DICOM slices for each sequence.
    series
        Which to read, counted from 1, where the first path holds several.

    Returns
    -------
    Volume
        With voxels of (i, j, k, channels); from one path, as `read_volume` gives it. Where any sequence has no
        data is padding.

    Examples
    --------
    >>> np.save("t1.npy", np.zeros((8, 8, 5)))
    >>> np.save("t2.npy", np.ones((8, 8, 5)))
    >>> case = hipviewer.read_channels(["t1.npy", "t2.npy"])
    >>> case.voxels.shape, case.channel_names
    ((8, 8, 5, 2), ('t1', 't2'))
    """
    reading = progress.part(0, 0.6) if len(paths) > 1 else progress
    volumes = [read_volume(paths[0], reading.step(0, len(paths)), series=series)]
    for index, path in enumerate(paths[1:], 1):
        try:
            volumes.append(read_volume(path, reading.step(index, len(paths))))
        except SeveralSeries as several:
            raise FileError(path, one_series_needed(several.series)) from several
    return stack_channels(volumes, progress.part(0.6, 1))


def stack_channels(volumes: Sequence[Volume], progress: Progress = SILENT) -> Volume:
    """The volumes as the channels of one, on the grid of the first. Nothing is registered."""
    if len(volumes) == 1:
        return volumes[0]
    name = volumes[0].name
    first, *others = volumes = _named_apart(volumes)
    shape = first.voxels.shape[:3]
    names = [name for volume in volumes for name in _channel_names(volume)]
    if np.prod(shape) * len(names) > MAX_VOXELS:
        raise HipviewerError(
            f"The {len(names)} channels would hold over {MAX_VOXELS:,} values. Crop the first, or leave some out."
        )
    aligned = [first] + [
        _on_grid_of(first, other, progress.step(index, len(others))) for index, other in enumerate(others)
    ]
    dtype = np.result_type(*(volume.voxels.dtype for volume in aligned))
    voxels = np.empty((*shape, len(names)), dtype if dtype.itemsize <= 2 else np.float32, order="F")
    np.concatenate([volume.voxels.reshape(*shape, -1) for volume in aligned], axis=3, out=voxels)
    paddings = [volume.padding for volume in aligned if volume.padding is not None]
    padding = np.logical_or.reduce(paddings) if paddings else None
    if padding is not None and padding.all():
        raise refusal(others[-1], "shares no voxel with all the other sequences. Leave one of them out.")
    return replace(
        first,
        name=name,
        voxels=voxels,
        padding=padding,
        sources=tuple(dict.fromkeys(path for volume in volumes for path in volume.sources)),
        notes=tuple(f"{volume.name}: {note}" for volume in aligned for note in volume.notes),
        simulated=any(volume.simulated for volume in volumes),
        modality="\\".join(volume.modality for volume in volumes).rstrip("\\"),
        channel_names=tuple(names),
        channel_sources=tuple(files for each in volumes for files in each.sequence_sources),
    )


def _named_apart(volumes: Sequence[Volume]) -> list[Volume]:
    """Namesakes, as in CT/image and PET/image, take their modality, or else their number."""
    for names in ([each.name for each in volumes], [each.modality for each in volumes]):
        if len(set(names) - {""}) == len(volumes):
            break
    else:
        names = [f"{each.name or 'sequence'} {number}" for number, each in enumerate(volumes, 1)]
    return [replace(volume, name=name) for volume, name in zip(volumes, names, strict=True)]


def _channel_names(volume: Volume) -> Sequence[str]:
    if volume.voxels.ndim == 3:
        return [volume.name]
    return volume.channel_names or [f"{volume.name} {at + 1}" for at in range(volume.voxels.shape[3])]


def _on_grid_of(first: Volume, other: Volume, progress: Progress) -> Volume:
    if same_grid(other, first):
        return other
    check_comparable(other, first)
    shape, to_other = first.voxels.shape[:3], index_map(other.affine, first)
    has_data = np.ones(other.voxels.shape[:3], bool) if other.padding is None else ~other.padding
    covered = nearest_values(has_data.view(np.uint8), to_other, shape).view(bool)
    size_of_other = np.count_nonzero(has_data) / abs(np.linalg.det(to_other))  # in voxels of the first
    overlap = np.count_nonzero(covered) / max(1, min(covered.size, size_of_other))
    if overlap < _MIN_OVERLAP:
        raise refusal(
            other,
            f"does not lie where {first.name or 'the first sequence'} does: they overlap by {overlap:.0%}. "
            "Check that both are of one examination, or register them first.",
        )
    channels = other.voxels.reshape(*has_data.shape, -1)
    voxels = np.stack(
        [
            _interpolate(channel, other.padding, to_other, shape, progress.step(index, channels.shape[3]))
            for index, channel in enumerate(np.moveaxis(channels, 3, 0))
        ],
        axis=3,
    )
    note = f"It was brought onto the grid of {first.name or 'the first sequence'} by position."
    if not covered.all():
        note += f" It has no data in {1 - covered.mean():.1%} of that grid, which is left out."
    return replace(
        other, voxels=voxels, padding=None if covered.all() else ~covered, notes=(*other.notes, note)
    )


def _interpolate(
    values: np.ndarray,
    padding: np.ndarray | None,
    to_source: np.ndarray,
    shape: tuple[int, ...],
    progress: Progress,
) -> np.ndarray:
    """Linear interpolation, after averaging where several voxels fall into one. Padding takes no part."""
    from scipy import ndimage

    linear, offset = to_source[:3, :3], to_source[:3, 3]
    if np.abs(to_source - np.rint(to_source)).sum(axis=0) @ (*shape, 1) < 0.01 and np.abs(linear).sum() < 3.5:
        return nearest_values(values, to_source, shape)  # the same voxels, in another order
    if padding is not None:
        weights = _interpolate(np.float32(1) - padding, None, to_source, shape, progress.part(0, 0.5))
        sums = _interpolate(np.where(padding, 0, values), None, to_source, shape, progress.part(0.5, 1))
        return sums / np.maximum(weights, 1e-6)
    steps = np.linalg.norm(linear, axis=1)
    if steps.max() > 1.5:
        sigmas = np.sqrt(np.maximum(steps**2 - 1, 0) / 12)  # as wide as a box of one step
        values = ndimage.gaussian_filter(values, sigmas, output=np.float32, mode="nearest")
    result = np.empty(shape, np.float32, order="F")

    def fill(slices: slice) -> None:
        # Transposed, so that the result is written in the order of its memory.
        start, output = offset + linear[:, 2] * slices.start, result[..., slices].T
        ndimage.affine_transform(
            values, linear[:, ::-1], start, output.shape, output, order=1, mode="nearest"
        )

    run_chunks(fill, spans(shape[2], _SLICES_AT_ONCE), progress)
    return result
