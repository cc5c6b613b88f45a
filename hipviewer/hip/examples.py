"""Training images split into tissue and plan, and the varied batches in which a predictor is shown them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hipviewer.hip.batches import batch_indices, shapes_of, stack
from hipviewer.hip.guides import Guide, level_facts
from hipviewer.hip.plans.plan import Plan
from hipviewer.hip.pyramid import Subband, analyse
from hipviewer.kernels.plans.texture import AXIAL, CENTRE_X, CENTRE_Y, OBLIQUE
from hipviewer.parallel import map_chunks
from hipviewer.progress import Progress

_UNPLANNED_SHARE = 1 / 8
"""So many are shown whole and with no plan, so that the networks also give a density for an image alone."""
_MIN_TRIMMED = 16


@dataclass(frozen=True, eq=False)
class Examples:
    """Of one level. Each of `layers` is (3, H, W): the tissue, the lesion and the strands.

    `classes` (n, classes) is 1 for each example's own.
    """

    layers: Sequence[np.ndarray]
    shapes: Sequence[tuple[int, ...]]
    facts: np.ndarray
    classes: np.ndarray

    def shuffled(self, random: np.random.Generator) -> np.ndarray:
        """An order in which those of a small class tend to come earlier."""
        class_sizes = self.classes @ self.classes.sum(axis=0)
        return np.argsort(random.exponential(np.sqrt(class_sizes)))

    def batches(
        self, chosen: np.ndarray, random: np.random.Generator, *, varied: bool
    ) -> Iterator[tuple[Subband, Guide]]:
        """The tissue's band and its guide. If `varied`, images are mirrored, turned and trimmed at random."""
        for batch in batch_indices([self.shapes[index] for index in chosen], 1 << 18):
            indices = chosen[batch]
            layers, facts = stack(self.layers, indices.tolist()), self.facts[indices]
            unplanned = random.random(len(layers)) < _UNPLANNED_SHARE
            layers[unplanned, 0] = layers[unplanned].sum(axis=1)
            layers[unplanned, 1:] = facts[unplanned] = 0
            if varied:
                _mirror_and_turn(layers, facts, random)
            # Trimming a pixel makes other pixels pair up.
            trimmed = varied and min(layers.shape[2:]) >= _MIN_TRIMMED
            trims = random.permutation([(0, 0), (0, 1), (1, 0), (1, 1)]) if trimmed else [(0, 0)]
            for part, (y, x) in zip(np.array_split(np.arange(len(layers)), len(trims)), trims, strict=True):
                if len(part):
                    own = layers[part[0] : part[-1] + 1, :, y : layers.shape[2] - y, x : layers.shape[3] - x]
                    yield analyse(own[:, 0]), Guide.of(own[:, 1:], facts[part], self.classes[indices[part]])


def examples_by_level(
    images: Sequence[np.ndarray], plans: Sequence[Plan], classes: np.ndarray, depth: int, progress: Progress
) -> list[Examples]:
    """From fine to coarse, for standardised `images`. The finest layers are drawn again whenever they are needed."""
    shapes = shapes_of(images)
    levels: list[Sequence[np.ndarray]] = [_SplitImages(images, plans)]
    examples = [Examples(levels[0], shapes, level_facts(plans, 0), classes)]
    for level in range(1, depth):
        batches = batch_indices(shapes)

        def reduced(batch: list[int]) -> np.ndarray:
            layers = stack(levels[-1], batch)
            coarse = analyse(layers.reshape(-1, *layers.shape[2:])).coarse
            return coarse.reshape(len(batch), 3, *coarse.shape[1:])

        by_index: dict[int, np.ndarray] = {}
        for batch, coarse in zip(batches, map_chunks(reduced, batches, progress.quiet()), strict=True):
            by_index.update(zip(batch, coarse, strict=True))
        levels.append([by_index[index] for index in range(len(plans))])
        shapes = [layers.shape[1:] for layers in levels[-1]]
        examples.append(Examples(levels[-1], shapes, level_facts(plans, level), classes))
    return examples


@dataclass(frozen=True, eq=False)
class _SplitImages(Sequence[np.ndarray]):
    images: Sequence[np.ndarray]
    plans: Sequence[Plan]

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        image = self.plans[index].tone.undone(self.images[index])
        lesion, strands = self.plans[index].layers((image.shape[0], image.shape[1]))
        return np.stack([image - lesion - strands, lesion, strands])


def _mirror_and_turn(layers: np.ndarray, facts: np.ndarray, random: np.random.Generator) -> None:
    is_square = layers.shape[2] == layers.shape[3]
    for own, row, (down, across, turned) in zip(
        layers, facts, random.random((len(layers), 3)) < 0.5, strict=True
    ):
        view = own
        if down:
            view = view[:, ::-1]
            row[[CENTRE_Y, OBLIQUE]] *= -1
        if across:
            view = view[:, :, ::-1]
            row[[CENTRE_X, OBLIQUE]] *= -1
        if turned and is_square:
            view = view.mT
            row[[CENTRE_X, CENTRE_Y, AXIAL]] = row[CENTRE_Y], row[CENTRE_X], -row[AXIAL]
        own[:] = view
