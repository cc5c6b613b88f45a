"""The connected pieces of a region. Voxels that touch, even at a corner, are one piece, as in IBSI."""

from functools import cached_property

import numpy as np
import scipy

from hipviewer.io.boxes import Box, shape_of, start_of
from hipviewer.io.ranges import flat_ranges
from hipviewer.io.region import Region, Slab, Voxel


class Pieces:
    """Numbered from 0, the largest first. It joins runs of voxels, of which there are far fewer than voxels.

    Attributes
    ----------
    sizes
        The voxels of each piece.
    """

    def __init__(self, region: Region) -> None:
        self._region = region
        # With an empty rim, no run reaches the end of its row, and no row's neighbour wraps around.
        self._box = tuple(slice(side.start - 1, side.stop + 1) for side in region.box)
        changes = np.concatenate([np.zeros(0, int), *map(self._changes_in, region.slabs)])
        self._starts, self._ends = changes[::2], changes[1::2]
        width, rows, _ = shape_of(self._box)
        steps = [width * later for later in (1, rows - 1, rows, rows + 1)]  # to the rows that touch a row
        groups = _join_runs(self._starts, self._ends, steps, corners=True)
        sizes = np.bincount(groups, self._ends - self._starts).astype(np.int64)
        order = np.argsort(-sizes, kind="stable")
        self.sizes = sizes[order]
        self._piece_of_run = np.argsort(order)[groups]

    def __len__(self) -> int:
        return len(self.sizes)

    def at(self, voxel: Voxel) -> int | None:
        if voxel not in self._region:
            return None
        place = np.ravel_multi_index(tuple(voxel - start_of(self._box)), shape_of(self._box), order="F")
        return int(self._piece_of_run[np.searchsorted(self._starts, place, "right") - 1])

    def region(self, first: int, end: int | None = None) -> Region:
        """The piece `first`, or all from it up to `end`."""
        end = first + 1 if end is None else end
        if end <= first:
            return Region()
        return self._region if end - first == len(self) else Region.of(*self.mask(first, end))

    def mask(self, first: int, end: int) -> tuple[np.ndarray, Box]:
        """The pieces from `first` up to `end`, and the least box around them, which the mask covers."""
        places, lengths = self._runs(first, end)
        low, high = places.min(axis=1), places.max(axis=1) + 1
        high[0] = (places[0] + lengths).max()
        i, j, k = places - low[:, None]
        flips = np.zeros((high - low + (1, 0, 0))[::-1], bool)
        flips[k, j, i] = flips[k, j, i + lengths] = True
        box = tuple(map(slice, low.tolist(), high.tolist()))
        return np.logical_xor.accumulate(flips[..., :-1], axis=2).T, box

    def centre(self, number: int) -> tuple[np.ndarray, Voxel]:
        """A piece's centre of mass as an index, and of the middles of its runs the one nearest to that."""
        places, lengths = self._runs(number, number + 1)
        middles = places + np.outer([0.5, 0, 0], lengths - 1)
        centre = np.average(middles, axis=1, weights=lengths)
        i, j, k = middles[:, np.linalg.norm(middles.T - centre, axis=1).argmin()].astype(int).tolist()
        return centre, (i, j, k)

    def count_touching(self, other: Region) -> int:
        """How many pieces share a voxel with `other`."""
        if len(self) < 2:
            return int(self._region.count_shared(other) > 0)
        shared = np.flatnonzero((self._region & other).mask(self._box).ravel("F"))
        runs = np.diff(np.searchsorted(shared, [self._starts, self._ends]), axis=0)[0] > 0
        return len(np.unique(self._piece_of_run[runs]))

    def _changes_in(self, slab: Slab) -> np.ndarray:
        """Where its runs start and end, as places in the whole box. Only the slab's own box is searched."""
        box = slice(slab.box[0].start - 1, slab.box[0].stop + 1), *slab.box[1:]
        flat = Region((slab,)).mask(box).ravel("F")
        changes = np.unravel_index(np.flatnonzero(flat[1:] != flat[:-1]) + 1, shape_of(box), order="F")
        offset = start_of(box) - start_of(self._box)
        return np.ravel_multi_index(changes + offset[:, None], shape_of(self._box), order="F")

    def _runs(self, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the pieces from `first` up to `end`: (3, n) the first voxel of each run, and its length."""
        order, bounds = self._runs_by_piece
        runs = order[bounds[first] : bounds[end]]
        places = np.unravel_index(self._starts[runs], shape_of(self._box), order="F")
        return places + start_of(self._box)[:, None], self._ends[runs] - self._starts[runs]

    @cached_property
    def _runs_by_piece(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self._piece_of_run, kind="stable")
        return order, np.searchsorted(self._piece_of_run[order], np.arange(len(self) + 1))


def with_holes_filled(mask: np.ndarray, *, in_slices: bool = False) -> np.ndarray:
    """With all that no path across faces joins to the outside; `in_slices`, no path within a slice of the last axis."""
    width, rows, slices = shape = tuple(side + 2 for side in mask.shape)
    padded = np.zeros(shape, bool, order="F")
    padded[1:-1, 1:-1, 1:-1] = mask
    flat = padded.ravel("F")
    # The runs of background. One that passes the end of its row holds some of the rim, as the first does.
    edges = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [width * rows * slices]])
    groups = _join_runs(
        edges[::2], edges[1::2], [width] if in_slices else [width, width * rows], corners=False
    )
    is_filled = np.ones(len(edges) - 1, bool)
    is_filled[::2] = groups != groups[0]
    return np.repeat(is_filled, np.diff(edges)).reshape(shape, order="F")[1:-1, 1:-1, 1:-1]


def _join_runs(starts: np.ndarray, ends: np.ndarray, steps: list[int], *, corners: bool) -> np.ndarray:
    """A number for each run of a flat array, which it shares with those that it touches in the rows `steps` on."""
    count, slack = len(starts), int(corners)
    if not count:
        return np.zeros(0, int)
    links = []
    for step in steps:
        first = np.searchsorted(ends, starts + step - slack, "right")
        end = np.searchsorted(starts, ends + step + slack)
        links.append(np.array(flat_ranges(first, end - first)))
    pairs = np.hstack(links)
    graph = scipy.sparse.coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
