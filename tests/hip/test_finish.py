from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage, stats

from hipviewer.hip.em import Stopping
from hipviewer.hip.finish import Finish
from hipviewer.hip.finish_fit import MIN_IMAGES
from hipviewer.hip.planned import PlannedDensity
from tests.hip.fitting import draw_planned, fit_planned


def ridges(count):
    """A net of bright lines, which no Gaussian field has."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(count, 48, 48)), (0, 3, 3))
    return 100 + 20 * np.exp(-((field / 0.04) ** 2)) + np.random.default_rng(1).normal(size=field.shape)


@cache
def fitted(count=160):
    return fit_planned(ridges(count), stopping=Stopping(3, None))[0]


def shapes_of_bands(images):
    """The log spread and the skewness of three bands, in SciPy's terms and not the finish's own."""
    bands = [ndimage.gaussian_laplace(images.astype(float), width, axes=(1, 2)) for width in (1.5, 2.5, 4)]
    return np.array([(np.log(band.std()), stats.skew(band, None)) for band in bands])


def test_a_finish_brings_samples_nearer_to_the_real_images():
    real = shapes_of_bands(ridges(160))
    without, finished = (
        np.abs(shapes_of_bands(draw_planned(density, 200, (48, 48))) - real).sum()
        for density in (replace(fitted(), finish=Finish()), fitted())
    )
    assert finished < 0.8 * without


def test_too_few_images_get_no_finish():
    assert fitted().finish.weights.any() and not fitted(MIN_IMAGES // 4).finish.weights.size


@pytest.mark.parametrize("shape", [(1, 1), (15, 70), (17, 33), (130, 47)])
def test_a_finish_takes_any_shape_and_leaves_an_image_alone_with_its_own(shape):
    images = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
    images[2] = 0
    finished = fitted().finish.applied(images)
    assert finished.shape == images.shape and np.isfinite(finished).all()
    np.testing.assert_allclose(fitted().finish.applied(images[1:2])[0], finished[1], atol=1e-4)
    assert np.abs(finished[2]).max() < 1e-3


@pytest.mark.parametrize("name", ["finish/weights", "finish/scoring", "plans/layout"])
@pytest.mark.parametrize("damage", [lambda array: array[..., :-1], lambda array: array * np.nan])
def test_damaged_arrays_are_refused(name, damage):
    arrays = fitted().to_arrays()
    with pytest.raises(ValueError, match="do not fit together"):
        PlannedDensity.from_arrays(arrays | {name: damage(arrays[name])})
