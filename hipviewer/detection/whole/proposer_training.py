"""Training the proposer on distorted windows: half about findings, and half about places that could mislead it."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from hipviewer.detection.whole.descent import descend
from hipviewer.detection.whole.examples import Example, inside_boxes, sizes_of
from hipviewer.detection.whole.proposer import (
    CELL,
    OFFSET_UNIT,
    USUAL_SIZE,
    ZOOM,
    ProposerPass,
    ReadingPoints,
    initial_weights,
)
from hipviewer.detection.whole.warps import random_gains, random_matrices, warps_about
from hipviewer.networks.layers import Weights
from hipviewer.networks.optimiser import Optimiser
from hipviewer.progress import Progress

_SIDE = 96
_OF_EACH_KIND = 3  # windows in a chunk
_MAX_TURN, _MAX_SHIFT = 0.5, 0.3 * _SIDE
_FINDING_WEIGHT, _BOX_WEIGHT = 6.0, 3.0  # against one cell of normal tissue
_CENTRE_SPREAD = 0.15  # of a finding's size
_DOUBTFUL_RADII = (0.7, 1.2)
"""Of a finding: from where cells start to count as normal, to where they do in full."""

Places = tuple[np.ndarray, np.ndarray]
"""Places (n, 2) in a breast, and how much each is worth looking at."""


class ProposerTrainer:
    def __init__(self, steps: int, random: np.random.Generator) -> None:
        self._random, self._window = random, ReadingPoints((_SIDE, _SIDE))
        self._optimiser = Optimiser(
            initial_weights(random), steps, rate=0.005, weight_decay=0.3, by_adam=("maps", "head")
        )

    def train(
        self, examples: Sequence[Example], misleading: Sequence[Places], steps: int, progress: Progress
    ) -> Weights:
        findings = [(example, box[:2]) for example in examples for box in example.findings]
        others = [
            (example, place)
            for example, (places, _) in zip(examples, misleading, strict=True)
            for place in places
        ]
        shares = np.cumsum(np.concatenate([worth / (worth.sum() or 1) for _, worth in misleading]))

        def gradients(random: np.random.Generator) -> Weights:
            chosen = [findings[index] for index in random.integers(len(findings), size=_OF_EACH_KIND)]
            if others:
                chosen += [
                    others[index] for index in shares.searchsorted(shares[-1] * random.random(_OF_EACH_KIND))
                ]
            return self._gradients(
                [each for each, _ in chosen], np.array([place for _, place in chosen]), random
            )

        return descend(self._optimiser, gradients, steps, self._random, progress)

    def _gradients(self, examples: list[Example], places: np.ndarray, random: np.random.Generator) -> Weights:
        """Of the cross-entropy of each cell, and Huber's loss of the boxes."""
        matrices = ZOOM * random_matrices(len(examples), _MAX_TURN, random)
        shifts = matrices @ random.uniform(-_MAX_SHIFT, _MAX_SHIFT, (len(examples), 2, 1))
        warps, breasts = (
            warps_about(places + shifts[:, :, 0], matrices),
            [example.breast for example in examples],
        )
        forward = ProposerPass(
            self._optimiser.weights, breasts, self._window, warps, random_gains(len(warps), random)
        )
        targets = (
            _targets(example, self._window.cells, warp) for example, warp in zip(examples, warps, strict=True)
        )
        normal, central, boxes = (np.stack(parts, axis=1) for parts in zip(*targets, strict=True))
        probabilities = special.expit(forward.outputs[..., 0])
        slopes = np.empty_like(forward.outputs)
        slopes[..., 0] = normal * probabilities + _FINDING_WEIGHT * central * (probabilities - 1)
        slopes[..., 1:] = (
            _BOX_WEIGHT * central[..., None] * (forward.outputs[..., 1:] - boxes).clip(-0.5, 0.5)
        )
        return forward.gradients(slopes)


def _targets(
    example: Example, cells: np.ndarray, warp: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell: its weight as normal tissue, its weight as a finding's centre, and that finding's box."""
    (rows, columns, _), matrix = cells.shape, warp[:, :2]
    places = cells.reshape(-1, 2) @ matrix.T + warp[:, 2]
    normal = np.ones(len(places))
    if not example.complete:
        normal *= inside_boxes(places, example.rejected).any(axis=1)
    for box in (*example.findings, *example.ignored):
        radii = 2 * np.hypot(*((places - box[:2]) / box[2:]).T)
        normal *= np.interp(radii, _DOUBTFUL_RADII, (0, 1))
    central, boxes = np.zeros(len(places)), np.zeros((len(places), 3))
    zoom = np.hypot(*matrix[0])
    for box, size in zip(example.findings, sizes_of(example.findings) / zoom, strict=True):
        offsets = (box[:2] - places) @ matrix / zoom**2
        spread = max(_CENTRE_SPREAD * size, CELL / 2)
        weights = np.exp(-0.5 * (offsets**2).sum(axis=1) / spread**2) * CELL**2 / (2 * np.pi * spread**2)
        nearest = weights > central
        central[nearest] = weights[nearest]
        boxes[nearest, :2], boxes[nearest, 2] = offsets[nearest] / OFFSET_UNIT, 2 * np.log(size / USUAL_SIZE)
    return normal.reshape(rows, columns), central.reshape(rows, columns), boxes.reshape(rows, columns, 3)
