"""Bringing the voxels of one grid onto another, by their positions in the patient."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from hipviewer.errors import FileError, HipviewerError
from hipviewer.io.volume import Volume

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""From DICOM's and ITK's coordinates to ours, and back."""
SAME_PLACE = 0.05  # voxels: headers round their affines
_NEGLIGIBLE_SHEAR = 0.25  # voxels, at the corners


def refusal(volume: Volume, reason: str) -> HipviewerError:
    """An error that names the volume's file, or the folder of its series. `reason` follows the name."""
    path = path_of(volume)
    return FileError(path, reason) if path else HipviewerError(f"{volume.name or 'The volume'} {reason}")


def path_of(volume: Volume) -> Path | None:
    """The file that a volume was read from, or the folder of its slices."""
    files = volume.sequence_sources[0]
    if not files:
        return None
    return files[0].parent if len(files) > 1 and not is_detached_header(files[0]) else files[0]


def is_detached_header(path: Path) -> bool:
    """Whether it stands for a volume whose voxels lie in a file beside it."""
    return path.name.lower().endswith((".nhdr", ".mhd", ".hdr", ".hdr.gz"))


def bare_grid(volume: Volume) -> Volume:
    """The volume without its voxels: all are 0, and take no memory."""
    return replace(volume, voxels=np.broadcast_to(np.uint8(0), volume.voxels.shape[:3]), padding=None)


def has_values(volume: Volume) -> bool:
    """False for a `bare_grid`."""
    return any(volume.voxels.strides)


def same_grid(other: Volume, like: Volume) -> bool:
    """Whether the two match voxel for voxel. Without positions in both, an equal shape is taken to say so."""
    shape = like.voxels.shape[:3]
    if other.voxels.shape[:3] != shape:
        return False
    if not (other.oriented and like.oriented):
        return True
    moved = index_map(other.affine, like) @ corners(shape) - corners(shape)
    return bool(np.abs(moved).max() < SAME_PLACE)


def are_crops_of_one(first: Volume, second: Volume) -> bool:
    """Whether their voxels are alike, and lie a whole number of steps apart."""
    matrix = index_map(first.affine, second)
    offset, is_alike = matrix[:3, 3], np.allclose(matrix[:3, :3], np.eye(3), atol=1e-3)
    return bool(is_alike and np.abs(offset - np.rint(offset)).max() < SAME_PLACE)


def check_comparable(other: Volume, like: Volume) -> None:
    """Refuse `other`, which lies on another grid, unless its positions mean what those of `like` do."""
    name = like.name or "the volume"
    if not (other.oriented and like.oriented):
        raise refusal(
            other,
            f"has shape {other.voxels.shape[:3]} and {name} {like.voxels.shape[:3]}, and one of them records "
            "no position. Save both on one grid.",
        )
    if len({other.frame_of_reference, like.frame_of_reference} - {""}) > 1:
        raise refusal(
            other,
            f"has another DICOM frame of reference than {name}, so it is of another patient or examination, "
            "and their positions cannot be compared. Register it first, and save it as NIfTI or NRRD.",
        )


def index_map(affine: np.ndarray, like: Volume) -> np.ndarray:
    """(4, 4): from an index into `like` to an index into the grid of `affine`."""
    return np.linalg.solve(affine, like.affine)


def corners(shape: tuple[int, ...]) -> np.ndarray:
    """(4, 8): the homogeneous indices of the corner voxels."""
    return np.array(list(product(*((0, length - 1) for length in shape[:3]), (1,)))).T


def square_affine(volume: Volume) -> np.ndarray | None:
    """The affine with its axes at right angles; None if that would move voxels, as under a tilted gantry."""
    left, _, right = np.linalg.svd(volume.affine[:3, :3] / volume.spacing)
    affine, points = volume.affine.copy(), corners(volume.voxels.shape)
    affine[:3, :3] = left @ right * volume.spacing
    affine[:, 3] += (volume.affine - affine) @ points.mean(axis=1)  # the centre stays where it is
    return affine if np.abs(index_map(affine, volume) @ points - points).max() < _NEGLIGIBLE_SHEAR else None


def resample_labels(labels: np.ndarray, affine: np.ndarray, like: Volume) -> np.ndarray:
    """`labels`, which lie on the grid of `affine`, on that of `like`: the nearest, or 0 where there is none."""
    return nearest_values(labels, index_map(affine, like), like.voxels.shape[:3])


def nearest_values(values: np.ndarray, to_source: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For each index of `shape`, the value nearest to where the homogeneous matrix `to_source` leads, or 0."""
    count = len(shape)
    linear, offset = to_source[:count, :count], to_source[:count, count] + 1e-4  # ties all fall one way
    source_axes = np.abs(linear).argmax(axis=0)
    steps = linear[source_axes, range(count)]
    drift = (np.abs(linear).sum(axis=0) - np.abs(steps)) @ np.subtract(shape, 1)
    if drift > SAME_PLACE or len(set(source_axes)) < count:
        from scipy import ndimage

        return ndimage.affine_transform(values, linear, offset, shape, order=0, mode="grid-constant")

    # Flips, crops and other voxel sizes are the usual case, and indexing is many times quicker.
    values = values.transpose(source_axes)
    picked, inside = [], []
    for axis, length in enumerate(shape):
        index = np.rint(offset[source_axes[axis]] + steps[axis] * np.arange(length)).astype(int)
        valid = np.flatnonzero((index >= 0) & (index < values.shape[axis]))
        picked.append(index[valid])
        inside.append(slice(valid[0], valid[-1] + 1) if valid.size else slice(0))
    result = np.zeros(shape, values.dtype, order="F")
    for axis in sorted(range(count), key=lambda axis: len(picked[axis]) / values.shape[axis]):
        index = picked[axis]
        if index.size and (np.diff(index) == 1).all():  # a view will do
            values = values[(slice(None),) * axis + (slice(index[0], index[-1] + 1),)]
        else:
            values = values.T.take(index, axis=count - 1 - axis).T
    result[tuple(inside)] = values
    return result


def bounding_box(values: np.ndarray) -> tuple[slice, ...]:
    """The smallest box around all that is not 0 in a volume. Empty where all is."""
    plane = np.asarray(values.any(axis=0))
    if not plane.any():
        return ()
    used = map(np.flatnonzero, (values.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)))
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in used)


def with_channel_axis(volume: Volume) -> np.ndarray:
    """(i, j, k, channels): the voxels of a volume that is to be segmented."""
    voxels = volume.voxels[..., None] if volume.voxels.ndim == 3 else volume.voxels
    if voxels.ndim != 4 or voxels.size == 0 or voxels.dtype.kind not in "biuf":
        raise refusal(volume, f"is {voxels.dtype} of shape {voxels.shape}. Give real numbers on three axes.")
    return voxels
