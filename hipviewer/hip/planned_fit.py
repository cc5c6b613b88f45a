"""Fitting the default densities. One network a level serves every class, and is told which it is shown."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hipviewer.hip import finish_fit
from hipviewer.hip.autoregressive import AutoregressiveDensity, WhiteningFilter, standardise
from hipviewer.hip.batches import batch_indices, shapes_of, stack
from hipviewer.hip.calibration import MAX_PIXELS, calibrated
from hipviewer.hip.density import fit_states, top_pixel
from hipviewer.hip.em import EmTrainer, Fit, Stopping
from hipviewer.hip.examples import examples_by_level
from hipviewer.hip.finish import Finish, changed, statistics
from hipviewer.hip.observations import Observations
from hipviewer.hip.planned import RESPONSE_SHAPE, PlannedDensity
from hipviewer.hip.plans.finding import MIN_SIDE, find_plan, fixed_pattern, lesion_polarity, measured_levels
from hipviewer.hip.plans.plan import Plan
from hipviewer.hip.plans.prior import PlanPrior
from hipviewer.hip.predictor import Predictor
from hipviewer.hip.predictor_fit import fit_predictor
from hipviewer.hip.pyramid import full_depth
from hipviewer.hip.quantisation import grey_step, haar_floors
from hipviewer.hip.tree import Tree
from hipviewer.parallel import map_chunks, single_threaded_blas, spans
from hipviewer.progress import SILENT, Progress

PLANNED_STOPPING = Stopping(30, 1e-4)
_FINEST_STATES, _STATES, _NODES_PER_STATE = 4, 6, 150
_TREE_PIXELS = 320 << 14
"""The tree has few parameters, and is fitted on no more than this."""
_MIN_FLOOR = 1e-12
"""A smaller variance would be lost in the rounding of float32."""
_MAX_INNOVATION = 7
_MIN_INNOVATION = 0.02
"""A variance. The predictors' own floor is that of the quantisation."""
_SURVEYED_PIXELS = 400 << 14


@dataclass(frozen=True, eq=False)
class SharedFit:
    """What the classes share, and what was found of each image. `classes` (n,) numbers them from 0."""

    images: Sequence[np.ndarray]
    classes: np.ndarray
    plans: list[Plan]
    polarities: list[int]
    filter: WhiteningFilter
    step: float
    seed: int
    _sensitivities: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict)

    def density(
        self,
        number: int,
        rows: Sequence[Mapping[str, str]] | None = None,
        states: Sequence[int] = (),
        *,
        search: bool = False,
        stopping: Stopping = PLANNED_STOPPING,
        progress: Progress = SILENT,
    ) -> tuple[PlannedDensity, Fit]:
        """Finish one class: its prior, its tree and its finish.

        `rows` are the table's cells, for the images of all classes. The rest is as
        for `fit_paper_density`, but `states` may be left empty.
        """
        members, all_shapes = np.flatnonzero(self.classes == number).tolist(), shapes_of(self.images)
        cells = [{} if rows is None else rows[index] for index in members]
        with single_threaded_blas():
            prior = PlanPrior.fit(
                [self.plans[index] for index in members],
                cells,
                self.polarities[number],
                _lookalikes(self.polarities, number),
                progress.quiet(),
            )
        own = np.eye(len(self.polarities))[number]
        predictors = tuple(predictor.with_fixed_guides(own) for predictor in self.filter.predictors)
        depth = len(predictors)
        chosen = [
            members[at] for at in sample_of_pixels([all_shapes[i] for i in members], _TREE_PIXELS, self.seed)
        ]
        top = top_pixel(
            [self.images[i] for i in chosen], haar_floors(self.step, 1)[0], progress.part(0, 0.01)
        )
        whitening, shapes = replace(self.filter, predictors=predictors), [all_shapes[i] for i in chosen]
        density = PlannedDensity(
            AutoregressiveDensity(whitening, Tree(()), top), prior, np.ones(RESPONSE_SHAPE), Finish()
        )

        def observe(batch: list[int]) -> Observations:
            indices = [chosen[at] for at in batch]
            images = stack(self.images, indices)
            plans = [self.plans[index] for index in indices]
            given = density.given(plans, images.shape[1:])
            return _without_outliers(given.observations(density.before_tone(images, plans)))

        batches = list(map_chunks(observe, batch_indices(shapes, 16 << 14), progress.part(0.01, 0.08)))
        trainer = EmTrainer(batches, [_MIN_INNOVATION] * depth, progress.part(0.08, 0.1))
        states, searched = states or _usual_states(shapes, depth), len(chosen) if search else 0
        fit = fit_states(trainer, states, depth, searched, stopping, self.seed, progress.part(0.1, 0.3))
        density = replace(density, tissue=replace(density.tissue, tree=fit.tree))
        usual = Counter(shapes).most_common(1)[0][0]
        alike = [index for index in chosen if all_shapes[index] == usual]
        alike = [alike[at] for at in sample_of_pixels([usual] * len(alike), MAX_PIXELS, self.seed)]
        real, plans = [self.images[index] for index in alike], [self.plans[index] for index in alike]
        density = calibrated(density, real, plans, self.step, self.seed, progress.part(0.3, 0.35))
        alike = [index for index in members if all_shapes[index] == usual]
        return self._with_finish(density, alike, progress.part(0.35, 1)), fit

    def _with_finish(self, density: PlannedDensity, alike: list[int], progress: Progress) -> PlannedDensity:
        """If the images `alike`, which have one shape, are enough to fit one."""
        shapes = shapes_of(self.images)
        shape = shapes[alike[0]]
        alike = [alike[at] for at in sample_of_pixels([shape] * len(alike), finish_fit.MAX_PIXELS, self.seed)]
        if len(alike) < finish_fit.MIN_IMAGES or min(shape) < MIN_SIDE:
            return density
        if shape not in self._sensitivities:
            of_any_class = [index for index, own in enumerate(shapes) if own == shape]
            standard = _Standardised(self.images, self.filter.grey, of_any_class)
            self._sensitivities[shape] = finish_fit.sensitivities(standard, progress.part(0, 0.5))
            progress = progress.part(0.5, 1)
        real, slopes = [self.images[index] for index in alike], self._sensitivities[shape]
        return replace(
            density, finish=finish_fit.fit_finish(density, real, slopes, self.step, self.seed, progress)
        )


def fit_shared(
    images: Sequence[np.ndarray],
    classes: np.ndarray,
    *,
    without_lesions: Collection[int] = (),
    min_depth: int = 1,
    step: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = SILENT,
) -> SharedFit:
    """Find each image's plan, and fit the predictors. `effort` multiplies the most that they are shown."""
    shapes, class_count = shapes_of(images), int(classes.max()) + 1
    depth, step = max(min_depth, *map(full_depth, shapes), 1), step or grey_step(images)
    floors = haar_floors(step, depth)
    grey = _grey(images, floors[0], progress.part(0, 0.01))
    standard = _Standardised(images, grey, range(len(images)))
    polarities, patterns = [], []
    for number in range(class_count):
        members = np.flatnonzero(classes == number)
        looked_at = sample_of_pixels([shapes[index] for index in members.tolist()], _SURVEYED_PIXELS, seed)
        own = [standard[index] for index in members[looked_at].tolist()]
        polarities.append(0 if number in without_lesions else lesion_polarity(own))
        patterns.append(fixed_pattern(own))
    levels = measured_levels(np.median(shapes, axis=0).astype(int).tolist())

    def find(span: slice) -> list[Plan]:
        return [
            find_plan(
                standard[i],
                polarities[classes[i]],
                levels,
                patterns[classes[i]],
                _lookalikes(polarities, classes[i]),
            )
            for i in range(span.start, span.stop)
        ]

    plans = [
        plan for own in map_chunks(find, spans(len(images), 16), progress.part(0.01, 0.15)) for plan in own
    ]
    indicators = np.eye(class_count, dtype=np.float32)[classes]
    examples = examples_by_level(standard, plans, indicators, depth, progress)

    def fit(level: int) -> Predictor:
        floor, random = max(floors[level] / grey[1] ** 2, _MIN_FLOOR), np.random.default_rng([seed, level])
        return fit_predictor(examples[level], level, floor, effort, random, progress.quiet())

    predictors = tuple(map_chunks(fit, range(depth), progress.part(0.17, 1)))
    return SharedFit(images, classes, plans, polarities, WhiteningFilter(predictors, grey), step, seed)


def warm_up() -> None:
    """Compile or load the kernels of plans, of the predictors and of sampling."""
    y, x = np.ogrid[-16:16, -16:16]
    images = np.random.default_rng(0).standard_normal((3, 32, 32)) + 9 * np.exp(-(y * y + x * x) / 40)
    density, _ = fit_shared(images, np.zeros(3, int)).density(0, stopping=Stopping(1, None))
    random = np.random.default_rng(0)
    drawn = density.draw([density.prior.draw(random, (32, 32))], [random], (32, 32)).images[0]
    statistics(changed(drawn, np.ones((1, 2, *Finish().weights.shape[2:]))))


def sample_of_pixels(shapes: Sequence[tuple[int, ...]], pixels: int, seed: int) -> list[int]:
    """The indices of images taken at random until they hold `pixels`, or of all."""
    order = np.random.default_rng(seed).permutation(len(shapes))
    enough = np.searchsorted(np.prod(shapes, axis=1)[order].cumsum(), pixels) + 1
    return sorted(order[:enough].tolist())


def _lookalikes(polarities: Sequence[int], number: int) -> int:
    """A class with no lesion has look-alikes of the others', or a detector would learn that any outline is one."""
    return 0 if polarities[number] else max(polarities, key=abs)


def _without_outliers(observations: Observations) -> Observations:
    """Else the edge of a black background gets a wild state, which sampling scatters over the tissue."""
    for values in observations.values:
        values *= np.abs(values).max(axis=1, keepdims=True) < _MAX_INNOVATION
    return observations


def _usual_states(shapes: Sequence[tuple[int, ...]], depth: int) -> list[int]:
    """Fewer where there are few nodes, so that no state comes to stand for one image."""
    nodes = [int(np.prod(np.array(shapes) >> level + 1, axis=1).sum()) for level in range(depth)]
    limits = [_FINEST_STATES, *[_STATES] * (depth - 1)]
    return [max(1, min(limit, count // _NODES_PER_STATE)) for limit, count in zip(limits, nodes, strict=True)]


def _grey(images: Sequence[np.ndarray], floor: float, progress: Progress) -> np.ndarray:
    """The mean and the spread that images are standardised by."""
    looked_at = [
        images[index] for index in np.unique(np.linspace(0, len(images) - 1, 128).astype(int)).tolist()
    ]
    mean, between = top_pixel(looked_at, floor, progress)
    return np.array(
        [mean, np.sqrt(between + np.mean([np.nanvar(image, dtype=float) for image in looked_at]))]
    )


@dataclass(frozen=True, eq=False)
class _Standardised(Sequence[np.ndarray]):
    """Spares a float32 copy of each of the images at `indices`."""

    images: Sequence[np.ndarray]
    grey: np.ndarray
    indices: Sequence[int]

    @property
    def shapes(self) -> Sequence[tuple[int, ...]]:
        shapes = shapes_of(self.images)
        return [shapes[index] for index in self.indices]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return standardise(self.images[self.indices[index]], self.grey)
