"""The default preset's density: a plan is drawn first, and then the tissue, which is added to the plan's picture.

Given its plan, an image has the density of its tissue under `AutoregressiveDensity`, with predictors that also
read the plan. With no plan the same networks give a density for an image alone, which is what scoring reports.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import fft

from hipviewer.hip.autoregressive import AutoregressiveDensity
from hipviewer.hip.density import log_normal
from hipviewer.hip.finish import Finish
from hipviewer.hip.guides import Guide, guides_of
from hipviewer.hip.observations import Observations, Shape
from hipviewer.hip.plans.plan import Plan
from hipviewer.hip.plans.prior import PlanPrior, from_version_1
from hipviewer.hip.plans.tone import Tone
from hipviewer.hip.pyramid import Subband
from hipviewer.hip.sampling import Growth, grow
from hipviewer.hip.tree import Inference, Tree
from hipviewer.kernels.plans.texture import GUIDES

RESPONSE_SHAPE = (16, 16)
_TOP_SPREAD = 0.03
"""Of the last pixel about its plan's brightness, as a share of its spread over all images."""


@dataclass(frozen=True, eq=False)
class PlannedDensity:
    """The density of the `tissue` given a plan, the `prior` of plans, a filter's `response`, and a `finish`.

    The response is a gain for each of `RESPONSE_SHAPE` bands of the cosine transform. A density that was read in
    version 1 is written again as it was, from `arrays_of_version_1`, so that its model keeps its fingerprint.
    """

    VERSION: ClassVar[int] = 2

    tissue: AutoregressiveDensity
    prior: PlanPrior
    response: np.ndarray
    finish: Finish
    arrays_of_version_1: Mapping[str, np.ndarray] | None = None

    @cached_property
    def unplanned(self) -> AutoregressiveDensity:
        predictors = tuple(
            predictor.with_fixed_guides(np.zeros(GUIDES)) for predictor in self.tissue.filter.predictors
        )
        return replace(self.tissue, filter=replace(self.tissue.filter, predictors=predictors))

    @property
    def tree(self) -> Tree:
        return self.tissue.tree

    @property
    def grey_unit(self) -> float:
        """The grey levels that a plan's heights are measured in."""
        return float(self.tissue.filter.grey[1])

    def given(self, plans: Sequence[Plan], shape: Shape) -> "GivenPlans":
        return GivenPlans.of(self.tissue, plans, np.array([plan.layers(shape) for plan in plans]))

    def draw(
        self,
        plans: Sequence[Plan],
        randoms: Sequence[np.random.Generator],
        shape: Shape,
        temperature: float = 1.0,
    ) -> Growth:
        """An image for each plan. Its coarser levels are as they were drawn, before the filter and the finish."""
        growth = self.unfiltered(plans, randoms, shape, temperature)
        return replace(growth, images=[self.finished(self.filtered(growth.images[0])), *growth.images[1:]])

    def unfiltered(
        self,
        plans: Sequence[Plan],
        randoms: Sequence[np.random.Generator],
        shape: Shape,
        temperature: float = 1.0,
    ) -> Growth:
        growth = grow(self.given(plans, shape), randoms, shape, temperature)
        tones = self._tones(plans)
        return replace(growth, images=[tones.applied(images) for images in growth.images])

    def before_tone(self, images: np.ndarray, plans: Sequence[Plan]) -> np.ndarray:
        return self._tones(plans).undone(images)

    def filtered(self, images: np.ndarray) -> np.ndarray:
        return _filtered(images, self._gains((images.shape[1], images.shape[2])))

    def finished(self, images: np.ndarray) -> np.ndarray:
        mean, unit = self.tissue.filter.grey.astype(np.float32)
        return mean + unit * self.finish.applied(self.tissue.filter.standardise(images))

    def log_density_given(self, images: np.ndarray, plans: Sequence[Plan]) -> np.ndarray:
        """(n,): log Pr(I | plan) in nats, of images before their finish. That is what `draw` draws from."""
        shape, tones = (images.shape[1], images.shape[2]), self._tones(plans)
        gains = self._gains(shape)
        plain = tones.undone(_filtered(images, 1 / gains))
        log_jacobian = np.log(gains).sum() + np.log(tones.slopes(plain)).sum(axis=(1, 2))
        return self.given(plans, shape).log_density(plain) - log_jacobian

    def _tones(self, plans: Sequence[Plan]) -> Tone:
        """Those of a batch, in grey levels."""
        mean, unit = self.tissue.filter.grey.astype(np.float32)
        table = np.array([(plan.tone.bend, plan.tone.reach, plan.tone.pivot) for plan in plans], np.float32)
        bend, reach, pivot = table.T[:, :, None, None]
        return Tone(bend, unit * reach, mean + unit * pivot)

    def _gains(self, shape: Shape) -> np.ndarray:
        """For each term of an image's cosine transform."""
        bands = (
            np.arange(side) * count / side - 0.5 for side, count in zip(shape, RESPONSE_SHAPE, strict=True)
        )
        down, across = (_interpolation(own, count) for own, count in zip(bands, RESPONSE_SHAPE, strict=True))
        return (down @ self.response @ across.T).astype(np.float32)

    def log_density(self, images: np.ndarray) -> np.ndarray:
        """(n,): of images with no plan."""
        return self.unplanned.log_density(images)

    def infer(self, images: np.ndarray) -> Inference:
        return self.unplanned.infer(images)

    def state_maps(self, image: np.ndarray) -> list[np.ndarray]:
        return self.unplanned.state_maps(image)

    def to_arrays(self) -> dict[str, np.ndarray]:
        if self.arrays_of_version_1 is not None:
            return dict(self.arrays_of_version_1)
        arrays = self.tissue.to_arrays() | self.prior.to_arrays("plans/") | self.finish.to_arrays("finish/")
        return arrays | {"response": self.response}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "PlannedDensity":
        as_read = None if any(key.startswith(("finish/", "plans/layout")) for key in arrays) else arrays
        if as_read is not None:
            arrays = {**arrays, **from_version_1(arrays, "plans/"), **Finish().to_arrays("finish/")}
        tissue, response = AutoregressiveDensity.from_arrays(arrays, GUIDES), arrays["response"]
        if response.shape != RESPONSE_SHAPE or not (np.isfinite(response).all() and response.min() > 0):
            raise ValueError("a density's last filter cannot be undone")
        prior, finish = PlanPrior.from_arrays(arrays, "plans/"), Finish.from_arrays(arrays, "finish/")
        return cls(tissue, prior, response, finish, as_read)


@dataclass(frozen=True, eq=False)
class GivenPlans:
    """The density of a batch of images before the tone curve, each given its plan.

    `pictures` (n, H, W) and `brightness` (n,) are those of the plans, in grey levels.
    """

    tissue: AutoregressiveDensity
    guides: list[Guide]
    pictures: np.ndarray
    brightness: np.ndarray

    @classmethod
    def of(cls, tissue: AutoregressiveDensity, plans: Sequence[Plan], layers: np.ndarray) -> "GivenPlans":
        """`layers` (n, 2, H, W) are the plans'."""
        mean, unit = tissue.filter.grey.astype(np.float32)
        brightness = mean + unit * np.array([plan.brightness for plan in plans], np.float32)
        guides = guides_of(plans, layers, len(tissue.filter.predictors))
        return cls(tissue, guides, unit * (layers[:, 0] + layers[:, 1]), brightness)

    @property
    def tree(self) -> Tree:
        return self.tissue.tree

    @property
    def top(self) -> np.ndarray:
        return self.tissue.top

    def observations(self, images: np.ndarray) -> Observations:
        return self.tissue.filter(images - self.pictures, self.guides)[0]

    def log_density(self, images: np.ndarray) -> np.ndarray:
        """(n,): log Pr(I | plan), in nats. Taking off a plan's picture changes no volume."""
        observations, rest, coarsest = self.tissue.filter(images - self.pictures, self.guides)
        pictures = self.guides[-1].coarse.sum(axis=1).reshape(coarsest.shape) * self.tissue.filter.grey[1]
        top = log_normal(coarsest + pictures - self.brightness[:, None], 0.0, _TOP_SPREAD**2 * self.top[1])
        return self.tree.log_likelihood(observations) + rest + top

    def draw_top(self, noise: np.ndarray) -> np.ndarray:
        return self.brightness[:, None, None] + np.float32(_TOP_SPREAD * np.sqrt(self.top[1])) * noise

    def draw_band(
        self, level: int, coarse: np.ndarray, states: np.ndarray, noise: np.ndarray, shape: Shape
    ) -> Subband:
        guide, unit = self.guides[level], np.float32(self.tissue.filter.grey[1])
        tissue = coarse - unit * (guide.coarse[:, 0] + guide.coarse[:, 1])
        details = self.tissue.draw_band(level, tissue, states, noise, shape, guide).details
        return Subband(coarse, details + unit * (guide.details[:, 0] + guide.details[:, 1]), shape)


def _filtered(images: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return fft.idctn(fft.dctn(images.astype(np.float32), axes=(1, 2)) * gains, axes=(1, 2), overwrite_x=True)


def _interpolation(places: np.ndarray, count: int) -> np.ndarray:
    """(places, count): the weights of linear interpolation."""
    return np.maximum(1 - np.abs(places.clip(0, count - 1)[:, None] - np.arange(count)), 0)
