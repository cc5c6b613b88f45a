"""Fitting one level's predictor: by least squares for its linear part, and then by Adam for the whole."""

from dataclasses import dataclass

import numpy as np

from hipviewer.hip.examples import Examples
from hipviewer.hip.guides import Guide
from hipviewer.hip.predictor import (
    Predictor,
    context_size,
    filled_planes,
    neighbour_count,
    orientation_signals,
)
from hipviewer.hip.pyramid import Subband
from hipviewer.hip.sampling import free_details
from hipviewer.hip.steering import steered
from hipviewer.kernels.synthesis import network, sweeps
from hipviewer.parallel import spans
from hipviewer.progress import Progress

_F = np.float32
_TABLE_NODES = 1 << 17
_MIN_IMAGES = 128
"""In a table, where there are so many. Rows of nodes are left out to make room for them."""
_VARIED_SHARE = 0.9
"""Of the steps. The last see the images only as they are, so that a lopsided class stays lopsided."""
_EPOCHS_AND_MAX_NODES = (
    (2, 1_400_000),
    (7, 3_000_000),
    (32, 3_500_000),
    (48, 1_800_000),
    (40, 600_000),
    (32, 200_000),
)
"""For each level: the epochs, and the most nodes that are shown in all."""
_EPOCHS_OVER_FEW, _FEW_NODES = 8, 200_000
_LEARNING_RATE = 6e-3
_RIDGE_NODES, _PROBED_NODES = 30, 8192
_MIN_STEERED_NODES, _STEERING_TABLES = 30_000, 3


@dataclass(frozen=True)
class NetworkSize:
    """The size of a level's network, and how many nodes it is shown, `batch` at a time."""

    reach: tuple[int, int]
    hidden: int
    gates: int
    shown: int
    batch: int
    decay: float


def size_for(level: int, nodes: int, effort: float) -> NetworkSize:
    """The finest level, mostly grain, gets the smallest network. Strands arise in the next three."""
    decay = float(np.clip(30 / np.sqrt(nodes + 1), 0.06, 0.5))
    epochs, max_nodes = _EPOCHS_AND_MAX_NODES[min(level, len(_EPOCHS_AND_MAX_NODES) - 1)]
    shown = max(int(effort * min(epochs * nodes, max_nodes)), min(_EPOCHS_OVER_FEW * nodes, _FEW_NODES))
    if level == 0:
        return NetworkSize((5, 4), 16, 16, shown, 512, decay)
    hidden, gates, batch = (60, 44, 512) if nodes >= 8000 else (32, 32, 128) if nodes >= 1000 else (8, 8, 64)
    return NetworkSize((8, 5), hidden, gates, shown, batch, decay)


def fit_predictor(
    examples: Examples,
    level: int,
    floor: float,
    effort: float,
    random: np.random.Generator,
    progress: Progress,
) -> Predictor:
    """Fit to the details of the tissue of `examples`. `floor` is the least variance."""
    nodes = sum(rows * columns for rows, columns in examples.shapes) // 4
    size = size_for(level, nodes, effort)
    tables = _Tables(examples, np.array(size.reach, _F), floor, random)
    contexts, targets = tables.draw(varied=False, nodes=_TABLE_NODES // 4)
    whitener = _whitener(contexts)
    optimiser = _Adam(size, whitener, _linear_fit(contexts @ whitener.T, targets), random)
    steps = size.shown // size.batch if len(contexts) >= size.batch else 0
    varied_steps = int(_VARIED_SHARE * steps)
    while optimiser.step < steps:
        progress.check()
        table = tables.draw(varied=optimiser.step < varied_steps, nodes=_TABLE_NODES)
        # Padding can leave a table short of a batch.
        contexts, targets = table if len(table[0]) >= size.batch else (contexts, targets)
        left = (varied_steps if optimiser.step < varied_steps else steps) - optimiser.step
        for batch in spans(min(len(contexts) // size.batch, left) * size.batch, size.batch):
            progress.check()
            optimiser.learn(contexts[batch], targets[batch], _F(floor), steps)
    matrices = optimiser.matrices()
    if level and nodes >= _MIN_STEERED_NODES:
        signals, neighbours = orientation_signals(tables.reach, len(whitener)), neighbour_count(tables.reach)
        drawn = (tables.draw(varied=True, nodes=_TABLE_NODES) for _ in progress.over(range(_STEERING_TABLES)))
        gated = np.zeros((neighbours, len(whitener)), _F)
        gated[:, :neighbours] = _whitener(contexts[:_PROBED_NODES, [*range(neighbours), -1]])[:-1, :-1]
        matrices = steered(matrices, signals, gated, drawn, floor)
    constants = tables.constants
    if len(contexts):
        contexts = np.resize(
            contexts[:_PROBED_NODES], (min(_PROBED_NODES, -(-len(contexts) // 32) * 32), len(whitener))
        )
        # A log spread that real nodes hardly ever reach is not allowed to synthetic ones.
        constants[3] = np.log(np.quantile(_outputs(matrices, contexts)[3:6], 0.999))
    return Predictor(tables.reach, constants, *matrices)


class _Tables:
    """Draws shuffled tables of nodes: their contexts, and their residuals and scale."""

    def __init__(
        self, examples: Examples, reach: np.ndarray, floor: float, random: np.random.Generator
    ) -> None:
        self._examples, self._sides, self._random = examples, np.array(examples.shapes), random
        self.reach = reach
        # The scale is calibrated so that a typical residual is about 1.
        bands, _ = self._bands(False, _TABLE_NODES // 8)
        typical = _mean_size(np.concatenate([band.details.ravel() for band, _ in bands]))
        # A few coarse pixels tell little of the scale, and a few nodes cannot teach the network to undo that.
        sides = self._sides
        uncertainty = 1 / 4 + 8000 / sides.prod(axis=1).sum()
        if np.median(sides.min(axis=1)) <= 4:
            uncertainty += 50
        base = uncertainty * typical**2 + floor
        self.constants = np.array([base, 1, floor, 0], _F)
        _, targets = self.draw(varied=False, nodes=_TABLE_NODES // 8)
        self.constants[1] = max(_mean_size(targets[:, :3] / targets[:, 3:]), np.sqrt(floor / base) / 10)

    def draw(self, *, varied: bool, nodes: int) -> tuple[np.ndarray, np.ndarray]:
        bands, share = self._bands(varied, nodes)
        details = [free_details(band.details, band.shape) for band, _ in bands]
        kept = [np.isfinite(free).any(axis=1) & self._chosen(free[:, 2].shape, share) for free in details]
        order = self._random.permutation(sum(int(mask.sum()) for mask in kept))
        contexts, targets = (
            np.empty((len(order), context_size(self.reach) + bands[0][1].plane_count), _F),
            np.empty((len(order), 4), _F),
        )
        for (band, guide), free, mask in zip(bands, details, kept, strict=True):
            rows = np.full(mask.shape, -1)
            rows[mask], order = np.split(order, [mask.sum()])
            for span, stacks, layout in filled_planes(band, free, self.reach, self.constants, guide):
                sweeps.tabulate(free[span], stacks, layout, rows[span], contexts, targets)
        return contexts, targets

    def _chosen(self, shape: tuple[int, ...], share: float) -> np.ndarray:
        """Whole rows at random, and always the edges, which are few and have contexts of their own."""
        chosen = np.repeat(self._random.random((*shape[:2], 1)) < share, shape[2], axis=2)
        chosen[:, 0] = chosen[:, -1] = chosen[:, :, 0] = chosen[:, :, -1] = True
        return chosen

    def _bands(self, varied: bool, nodes: int) -> tuple[list[tuple[Subband, Guide]], float]:
        """Bands of images taken at random, and the share of their nodes that makes about `nodes`."""
        order = self._examples.shuffled(self._random)
        totals = np.cumsum(self._sides[order].prod(axis=1) / 4)
        enough, too_many = np.searchsorted(totals, [nodes, 4 * nodes]) + 1
        chosen = order[: max(enough, min(too_many, _MIN_IMAGES))]
        return list(self._examples.batches(chosen, self._random, varied=varied)), nodes / totals[
            len(chosen) - 1
        ]


def _mean_size(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.abs(known).sum(dtype=float) / max(known.size, 1))


def _whitener(contexts: np.ndarray) -> np.ndarray:
    """The map that centres and decorrelates contexts, which Adam needs. It drops entries that never vary."""
    whitener = np.eye(contexts.shape[1])
    whitener[:-1] = 0
    if len(contexts):
        mean = contexts[:, :-1].mean(axis=0, dtype=float)
        centred = contexts[:, :-1] - mean.astype(_F)
        covariance = (centred.T @ centred).astype(float) / len(contexts)
        spread = np.sqrt(covariance.diagonal())
        inverse = np.where(spread > 1e-3, 1 / (np.minimum(spread, 1) + 0.1), 0)
        variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
        whitener[:-1, :-1] = (axes / np.sqrt(np.abs(variances) + 0.05)) @ axes.T * inverse
        whitener[:-1, -1] = -whitener[:-1, :-1] @ mean
    return whitener.astype(_F)


def _linear_fit(contexts: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ridge regression of residuals on whitened contexts, and the log spread that it leaves."""
    weights, log_spreads = np.zeros((3, contexts.shape[1]), _F), np.zeros(3)
    for part, residuals in enumerate(np.clip(targets[:, :3] / targets[:, 3:], -10, 10).T):
        inputs, known = contexts[residuals == residuals], residuals[residuals == residuals]
        ridge = _RIDGE_NODES * np.eye(contexts.shape[1])
        weights[part] = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ known)
        squares = ((known - inputs @ weights[part]) ** 2).sum(dtype=float)
        log_spreads[part] = np.log((squares + 1e-3) / (len(known) + 1e-3)) / 2
    return weights, log_spreads


def _outputs(matrices: network.Matrices, contexts: np.ndarray) -> np.ndarray:
    """At a scale of 1, for a multiple of 32 contexts."""
    ones, activity = np.ones(len(contexts), _F), network.new_activity(matrices, len(contexts))
    return network.predict(matrices, contexts.T.copy(), ones, _F(1e-12), _F(10), activity)


class _Adam:
    """Adam with weight decay, on one vector of which the matrices are views. `_m` and `_v` are its moments."""

    def __init__(
        self,
        size: NetworkSize,
        whitener: np.ndarray,
        linear: tuple[np.ndarray, np.ndarray],
        random: np.random.Generator,
    ) -> None:
        self.step = 0
        self._whitener = whitener
        units = size.hidden + size.gates // 2 + 3
        self._shapes = (units, len(whitener)), (size.gates, size.hidden), (network.OUTPUTS, size.gates)
        vectors = np.zeros((6, sum(rows * columns for rows, columns in self._shapes)), _F)
        self._values, self._gradients, self._m, self._v, self._rates, self._decays = vectors
        self._value_views, self._gradient_views = self._views(self._values), self._views(self._gradients)
        first, second, third = self._value_views
        for matrix in (first, second):
            matrix[:] = random.normal(0, 0.8 / np.sqrt(matrix.shape[1]), matrix.shape)
        first[-3:], third[3:6, 0] = linear
        self._rates[:], self._decays[:] = 1, size.decay
        rates, decays = self._views(self._rates), self._views(self._decays)
        rates[0][-3:] = rates[2][:] = 0.45
        decays[0][-3:] = decays[2][:, 0] = 0

    def _views(self, vector: np.ndarray) -> network.Matrices:
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        first, second, third = map(np.reshape, np.split(vector, ends[:-1]), self._shapes)
        return first, second, third

    def matrices(self) -> network.Matrices:
        """With the whitener taken into the first."""
        first, second, third = self._value_views
        return first @ self._whitener, second, third

    def learn(self, contexts: np.ndarray, targets: np.ndarray, floor: np.float32, steps: int) -> None:
        self.step += 1
        gradients = self._gradient_views
        network.gradient(self.matrices(), contexts, np.ascontiguousarray(targets.T), floor, gradients)
        gradients[0][:] = gradients[0] @ self._whitener.T
        self._m += 0.1 * (self._gradients - self._m)
        self._v += 0.01 * (self._gradients**2 + 1e-16 - self._v)
        change = self._m / np.sqrt(self._v / (1 - 0.99**self.step))
        rate = _LEARNING_RATE * min(self.step / 30, 1, 1.5 * (1 - self.step / steps) + 0.01)
        self._values -= rate * (self._rates * change + self._decays * self._values)
