"""Fitting a finish, so that finished samples have the statistics of real images, on average and for each look.

It is damped Gauss-Newton, and keeps no step that makes the match worse. How the statistics answer each weight is
measured once, on a few real images, and then serves every step, every look and every class.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hipviewer.hip.batches import without_padding
from hipviewer.hip.finish import LOOKS, ZONES, Finish, changed, level_count, looks, statistics
from hipviewer.hip.planned import PlannedDensity
from hipviewer.kernels.finish.cues import CUES
from hipviewer.parallel import map_chunks, single_threaded_blas, spans
from hipviewer.progress import Progress

MIN_IMAGES, MAX_PIXELS = 80, 1200 << 14
"""Of the real images that a finish is fitted to."""
_NUDGED_IMAGES, _NUDGED_PIXELS, _NUDGE = 20, 20 << 14, 0.06
_SAMPLES, _SAMPLED_PIXELS, _GROUP_PIXELS = 720, 720 << 14, 16 << 14
_STEPS, _DAMPING = 3, 0.7
_RIDGE, _LOOK_RIDGE, _ENOUGH_IMAGES = 1.0, 3.0, 500
"""With fewer images, the weights of looks are held back more."""
_MIN_VARIANCE = 0.05


def sensitivities(images: Sequence[np.ndarray], progress: Progress) -> np.ndarray:
    """(weights, statistics), by finite differences on a few of the standardised `images`, which have one shape."""
    count = min(_NUDGED_IMAGES, max(2, _NUDGED_PIXELS // images[0].size))
    few = np.array([without_padding(images[index * len(images) // count]) for index in range(count)])
    shape = level_count(few.shape[1:]), ZONES, CUES
    before, nudges = statistics(few).mean(axis=0), _NUDGE * np.eye(math.prod(shape), dtype=np.float32)

    def change(nudge: np.ndarray) -> np.ndarray:
        weights = np.broadcast_to(nudge.reshape(shape), (count, *shape))
        return statistics(changed(few, weights)).mean(axis=0) - before

    return np.array(list(map_chunks(change, nudges, progress))) / _NUDGE


def fit_finish(
    density: PlannedDensity,
    images: Sequence[np.ndarray],
    slopes: np.ndarray,
    step: float,
    seed: int,
    progress: Progress,
) -> Finish:
    """For a `density` that has none yet. `slopes` are `sensitivities`. Samples are rounded to `step`, as in use."""
    whitening, (rows, columns) = density.tissue.filter, images[0].shape
    mean, unit = whitening.grey.astype(np.float32)
    group = max(1, _GROUP_PIXELS // (rows * columns))

    def read(span: slice) -> np.ndarray:
        return whitening.standardise(np.array([without_padding(image) for image in images[span]]))

    def draw(span: slice) -> np.ndarray:
        randoms = [np.random.default_rng([seed, number, 2]) for number in range(span.start, span.stop)]
        plans = [density.prior.draw(random, (rows, columns)) for random in randoms]
        return whitening.standardise(density.draw(plans, randoms, (rows, columns)).images[0])

    real = list(map_chunks(read, spans(len(images), group), progress.quiet()))
    count = min(_SAMPLES, _SAMPLED_PIXELS // (rows * columns), 3 * len(images))
    drawn = list(map_chunks(draw, spans(count, group), progress.part(0, 0.45)))
    darkest, brightest = min(own.min() for own in real), max(own.max() for own in real)

    def as_stored(samples: np.ndarray) -> np.ndarray:
        return whitening.standardise(np.rint((mean + unit * samples) / step) * step).clip(darkest, brightest)

    with single_threaded_blas():
        return _matched(real, drawn, slopes, as_stored, progress.part(0.45, 1))


def _matched(
    real: list[np.ndarray],
    drawn: list[np.ndarray],
    slopes: np.ndarray,
    as_stored: Callable[[np.ndarray], np.ndarray],
    progress: Progress,
) -> Finish:
    """`real` and `drawn` are batches of standardised images."""
    table = np.vstack(list(map_chunks(looks, real, progress.quiet())))
    scoring = _whitener(table, 0.5)
    scoring = np.vstack([scoring, -table.mean(axis=0) @ scoring]).astype(np.float32)
    shape = 1 + LOOKS, level_count(real[0].shape[1:]), ZONES, CUES
    ridges = np.array([_RIDGE, *[_LOOK_RIDGE * max(1, _ENOUGH_IMAGES / len(table))] * LOOKS])[:, None]

    def finish_of(weights: np.ndarray) -> Finish:
        return Finish(weights.reshape(shape).astype(np.float32), scoring)

    def measured(batches: list[np.ndarray], finish: Finish, number: int) -> tuple[np.ndarray, np.ndarray]:
        def measure(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            batch = as_stored(finish.applied(batch)) if batches is drawn else batch
            return finish.scores(batch), statistics(batch)

        scores, tables = zip(*map_chunks(measure, batches, progress.step(number, _STEPS + 2)), strict=True)
        return np.vstack(scores), np.vstack(tables)

    weights = np.zeros((1 + LOOKS, len(slopes)))
    scores, table = measured(real, finish_of(weights), 0)
    # Statistics are decorrelated only half way. Done fully, those that cannot be matched would rule the fit.
    whitener, wanted = _whitener(table, 0.25), _moments(scores, table)
    slopes = slopes @ whitener
    strengths, axes = np.linalg.eigh(slopes @ slopes.T)
    best, least, stride = weights, np.inf, np.zeros_like(weights)
    for number in range(_STEPS + 1):
        weights = best + stride
        errors = (wanted - _moments(*measured(drawn, finish_of(weights), number + 1))) @ whitener
        cost = (errors**2).sum() + (ridges * weights**2).sum()
        if cost < least:
            best, least = weights, cost
            stride = _DAMPING * (errors @ slopes.T - ridges * weights) @ axes / (strengths + ridges) @ axes.T
        else:
            stride /= 3
    return finish_of(best)


def _moments(scores: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(1 + LOOKS, statistics): their means, and their covariance with each look."""
    means = table.mean(axis=0, dtype=float)
    return np.vstack([means, scores[:, 1:].T @ (table - means) / len(table)])


def _whitener(table: np.ndarray, power: float) -> np.ndarray:
    spreads = table.std(axis=0, dtype=float) + 1e-3
    scores = (table - table.mean(axis=0)) / spreads
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    return axes / spreads[:, None] * (np.abs(variances) + _MIN_VARIANCE) ** -power
