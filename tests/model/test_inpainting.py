from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import hipviewer
from hipviewer.errors import HipviewerError
from hipviewer.hip.kriging import Kriging
from hipviewer.io.image import GreyScale, Image
from hipviewer.model.inpainting import Inpainter
from hipviewer.model.sample_settings import SampleSettings
from tests.model.masses import RADIUS, SIDE, fitted, tissue

PLACE = RADIUS < 16


def rois(count):
    return np.rint(tissue(count, seed=5)).astype(np.uint8)


@settings(max_examples=12)
@given(
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(1, 30),
    st.integers(1, 30),
    st.sampled_from(["u1", "f4"]),
)
def test_only_the_region_changes_and_what_was_in_it_is_never_read(top, left, height, width, dtype):
    image, region = rois(1)[0].astype(dtype), np.zeros((SIDE, SIDE), bool)
    region[top : top + height, left : left + width] = True
    drawn = fitted().inpaint(image, region, "normal")
    assert drawn.dtype == image.dtype and np.array_equal(drawn[~region], image[~region])
    assert np.abs(drawn.astype(float) - 100).max() < 30
    np.testing.assert_array_equal(fitted().inpaint(np.where(region, 200, image), region, "normal"), drawn)


def test_redrawn_tissue_has_no_seam_and_the_grain_of_the_rest():
    real = rois(16)
    drawn = np.array([fitted().inpaint(image, PLACE, "normal", seed) for seed, image in enumerate(real)])
    assert np.abs(drawn.astype(float) - real)[:, PLACE].mean() > 2
    bends = [np.abs(ndimage.laplace(own.astype(float), axes=(1, 2))) for own in (real, drawn)]
    for ring in (np.abs(RADIUS - 16) < 1, RADIUS < 14):
        assert bends[1][:, ring].mean() == pytest.approx(bends[0][:, ring].mean(), rel=0.1)
    assert drawn[:, RADIUS < 10].std() == pytest.approx(real[:, RADIUS < 10].std(), rel=0.45)


def test_a_mass_is_put_in_as_ordered_and_taken_out_again():
    model, real = fitted(), rois(6)
    masses = np.array(
        [model.inpaint(image, PLACE, "mass", at, diameter=20, contrast=35) for at, image in enumerate(real)]
    )
    found = [hipviewer.measure_mass(each, hipviewer.outline_mass(each)) for each in masses]
    assert np.median([each.diameter for each in found]) == pytest.approx(20, rel=0.15)
    assert np.median([each.contrast for each in found]) == pytest.approx(35, rel=0.2)
    removed = [model.inpaint(image, PLACE, "normal") for image in masses]
    assert set(model.predict(masses)) == {"mass"} and set(model.predict(removed)) == {"normal"}


def test_a_class_with_look_alikes_puts_none_in():
    model, image = fitted().model_, rois(1)[0]
    assert model.densities["normal"].prior.habits.lookalikes == 1
    inpainter = Inpainter(model, Image(image, GreyScale.of(image)), from_file=False)
    alteration = inpainter.alter(PLACE, "normal", SampleSettings())
    assert (alteration.lesion_box, alteration.diameter, alteration.contrast) == (None, None, None)


def test_a_finer_and_deeper_image_keeps_its_own_scale_and_grain():
    model = fitted().model_.with_pixel_size(0.2)
    fine = ndimage.zoom(tissue(1, seed=3)[0], 3, order=3) * 16 + np.random.default_rng(0).normal(
        0, 25, (144, 144)
    )
    image = hipviewer.Image(
        fine.astype(np.uint16), hipviewer.GreyScale(0, 4095, 12), (0.2 / 3,) * 2, depth_declared=True
    )
    region = PLACE.repeat(3, axis=0).repeat(3, axis=1)
    altered = hipviewer.inpaint(model, image, region, "mass", diameter=4, contrast=30)
    assert altered.simulated and np.array_equal(altered.pixels[~region], image.pixels[~region])
    measures = hipviewer.measure_mass(altered, hipviewer.outline_mass(altered))
    assert (measures.diameter, measures.contrast) == pytest.approx((4, 30 * 16), rel=0.3)
    grain = np.abs(ndimage.laplace(altered.pixels.astype(float)))
    assert grain[region].mean() == pytest.approx(grain[~region].mean(), rel=0.12)


def test_the_skin_line_is_refused_and_a_place_inside_it_is_not():
    y, x = np.ogrid[:300, :200]
    film = np.where(np.hypot(y - 150, x) < 130, tissue(1, (300, 200))[0], 3).astype(np.uint8)
    assert fitted().inpaint(film, np.hypot(y - 150, x - 60) < 16, "mass")[150, 60] > 110
    for left in (125, 175):
        with pytest.raises(HipviewerError, match="skin line"):
            fitted().inpaint(film, np.hypot(y - 150, x - left) < 16, "mass")
    with pytest.raises(HipviewerError, match="skin line"):
        fitted().inpaint(film[126:174, 100:148], PLACE, "normal")
    padded = replace(
        hipviewer.Image(rois(1)[0], hipviewer.GreyScale(0, 255, 8)), padding=np.tri(SIDE, k=-9, dtype=bool)
    )
    with pytest.raises(HipviewerError, match="skin line"):
        hipviewer.inpaint(fitted().model_, padded, PLACE, "normal")


@pytest.mark.parametrize(
    ("region", "label", "order", "words"),
    [
        (PLACE[1:], "mass", {}, "has the shape"),
        (RADIUS < 0, "mass", {}, "marks no pixel"),
        (RADIUS > 0, "normal", {}, "too little"),
        (RADIUS < 4, "mass", {}, "smallest 'mass'"),
        (PLACE, "mass", {"diameter": 29}, "larger place"),
        (PLACE, "cyst", {}, "no class"),
    ],
)
def test_a_place_that_cannot_be_drawn_is_explained(region, label, order, words):
    with pytest.raises(HipviewerError, match=words):
        fitted().inpaint(rois(1)[0], region, label, **order)


def test_kriging_is_the_best_linear_guess():
    hole, values = np.zeros((5, 6), bool), np.random.default_rng(0).normal(size=(5, 6))
    hole[2, 2:4] = True
    points = np.argwhere(np.ones_like(hole))
    covariance = 1e5 - np.linalg.norm(points[:, None] - points, axis=2) + 0.15 * np.eye(30)
    known = ~hole.ravel()
    expected = covariance[~known][:, known] @ np.linalg.solve(covariance[known][:, known], values[~hole])
    np.testing.assert_allclose(Kriging(hole).fill(values)[hole], expected, atol=1e-4)
