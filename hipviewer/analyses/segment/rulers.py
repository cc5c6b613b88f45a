"""Distances that a user has measured in a volume's slices."""

from dataclasses import dataclass

import numpy as np

from hipviewer.figures.plot import Cell, Table, marked
from hipviewer.io.volume import Volume
from hipviewer.scene.slicing import PLANES, Slicing, Voxel
from hipviewer.schema import stored_as
from hipviewer.study.result import Result
from hipviewer.study.state import Item, Study, fingerprints

RULERS = "segment/rulers"
NO_RULERS = np.empty((0, 2, 3))


@stored_as("Rulers", "ends")
@dataclass(frozen=True, eq=False)
class Rulers:
    """`ends` is (n, 2, 3): the fractional indices of each ruler's two ends, which lie in one slice."""

    ends: np.ndarray


def rulers_of(study: Study, item: Item[Volume]) -> np.ndarray:
    result = study.current_result(RULERS, item)
    return result.details.ends if result else NO_RULERS


def rulers_in_slice(rulers: np.ndarray, axis: int, voxel: Voxel) -> list[int]:
    return np.flatnonzero((rulers[:, :, axis] == voxel[axis]).all(axis=1)).tolist()


def length(ends: np.ndarray, volume: Volume) -> float:
    """In millimetres, or in voxels where the file gives no voxel size."""
    step = ends[1] - ends[0]
    return float(np.linalg.norm(volume.affine[:3, :3] @ step if volume.calibrated else step))


def length_text(ends: np.ndarray, volume: Volume) -> str:
    return f"{length(ends, volume):.1f} {_unit(volume)}"


def slice_text(ends: np.ndarray, volume: Volume) -> str:
    """The slice that a ruler lies in, as its view is titled."""
    for plane in PLANES:
        axis = Slicing.of(plane, volume.voxels.shape, volume.affine).axes[0]
        if ends[0, axis] == ends[1, axis] == round(ends[0, axis]):
            return f"{plane if volume.oriented else f'axis {axis + 1},'} {round(ends[0, axis]) + 1}"
    return ""


def rulers_result(item: Item[Volume], rulers: np.ndarray) -> Result[Rulers]:
    """A volume has one, for all its rulers."""
    volume, column = item.value, f"Length ({_unit(item.value)})"
    rows: list[list[Cell]] = [
        [number, length(ends, volume), slice_text(ends, volume)] for number, ends in enumerate(rulers, 1)
    ]
    return Result(
        RULERS,
        f"Rulers: {item.name}",
        fingerprints(item),
        methods=f"Distances in “{item.name}” were measured by a user, between two points of one slice.",
        figures=[
            Table(marked("Rulers", item.simulated), ["Ruler", column, "Slice"], rows, formats={column: ".1f"})
        ],
        details=Rulers(rulers),
        simulated=item.simulated,
        id=f"segment/{item.id}/rulers",
    )


def _unit(volume: Volume) -> str:
    return "mm" if volume.calibrated else "voxels"
