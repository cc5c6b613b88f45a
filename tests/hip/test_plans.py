from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hipviewer
from hipviewer.hip.em import Stopping
from hipviewer.hip.plans.copula import Copula
from hipviewer.hip.plans.disc import find_disc
from hipviewer.hip.plans.finding import find_plan, lesion_polarity
from hipviewer.hip.plans.plan import ANGLES
from hipviewer.hip.plans.tone import Tone, find_tone
from hipviewer.kernels.plans.strands import ANGLE, BACK_LENGTH, HEIGHT, LENGTH, WIDTH
from hipviewer.model.file import model_bytes
from tests.hip.fitting import fit_planned

Y, X = np.ogrid[-47.5:48, -47.5:48]


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_known_lesion_and_vessel_are_found_and_drawn_again(polarity):
    lesion = polarity / (1 + np.exp((np.hypot((X - 3) / 22, (Y + 2) / 16) - 1) * 25))
    vessel = 0.4 * np.exp(-0.5 * ((Y - 0.2 * X - 32) * np.cos(0.197) / 1.5) ** 2)
    noise = np.random.default_rng(0).normal(0, 0.05, lesion.shape)
    image = (lesion + vessel + noise).astype(np.float32)
    assert lesion_polarity([image]) == polarity and lesion_polarity([noise + X / 50]) == 0
    plan = find_plan(image, polarity, 2)
    np.testing.assert_allclose(plan.lesion.centre, [3, -2], atol=1)
    np.testing.assert_allclose(
        plan.lesion.radii, 1 / np.hypot(np.cos(ANGLES) / 22, np.sin(ANGLES) / 16), atol=1.6
    )
    picture = plan.layers(image.shape).sum(axis=0)
    picture = plan.tone.applied(picture - picture.mean() + plan.brightness)
    assert picture[46, 51] - picture[46, 5] == pytest.approx(polarity, abs=0.12)
    longest = plan.strands[(plan.strands[:, LENGTH] + plan.strands[:, BACK_LENGTH]).argmax()]
    assert longest[LENGTH] + longest[BACK_LENGTH] > 85 and np.tan(longest[ANGLE]) == pytest.approx(
        0.2, abs=0.1
    )
    assert longest[[HEIGHT, WIDTH]] == pytest.approx([0.4, 1.5], rel=0.25)
    assert (image - picture).std() < 0.09


def test_a_curved_rim_is_found():
    across, along = (0.8 * X + 0.6 * Y) / 48, (0.8 * Y - 0.6 * X) / 48
    image = 1 / (1 + np.exp((across - 0.3 + 0.4 * along**2) / 0.04)) + np.random.default_rng(0).normal(
        0, 0.05, (96, 96)
    )
    rim = find_plan(image.astype(np.float32), 0, 2).backdrop.rim
    found = np.cos(rim.angle), np.sin(rim.angle), rim.offset, rim.bend, rim.height
    assert found == pytest.approx((-0.8, -0.6, -0.3, -0.4, 1), abs=0.08) and rim.width < 0.06


def test_a_copula_keeps_distributions_and_conditions_as_a_normal_does():
    random = np.random.default_rng(0)
    scores = random.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000)
    copula = Copula.fit(np.column_stack([np.exp(scores[:, 0]), scores[:, 1]]))
    noise = random.standard_normal((4000, 2))
    assert stats.kstest(copula.draw(noise)[:, 0], stats.lognorm(1).cdf).statistic < 0.03
    drawn = copula.draw(noise, {0: copula.score_of(0, np.e)})
    assert drawn[:, 0] == pytest.approx(np.e, rel=0.01)
    assert (drawn[:, 1].mean(), drawn[:, 1].std()) == pytest.approx((0.8, 0.6), abs=0.05)


def test_a_copula_keeps_two_kinds_of_row_apart():
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 4))
    rows[:, 1] = rows[:, 0] * np.where(rows[:, 2] > 0, 1, -1) + 0.2 * rows[:, 1]
    copula = Copula.fit(rows, mixed_by=4)
    drawn = np.array([copula.draw(random.standard_normal(4), uniform=random.random()) for _ in range(900)])
    assert (
        np.corrcoef(drawn[drawn[:, 2] > 0.5, :2].T)[0, 1]
        > 0.7
        > -0.7
        > np.corrcoef(drawn[drawn[:, 2] < -0.5, :2].T)[0, 1]
    )


def test_samples_follow_the_density_given_their_plan():
    """Over samples of p, q / p averages 1 for any density q. Without the filter's determinant it would be 0.9."""
    random = np.random.default_rng(0)
    images = random.normal(100, 3, (20, 32, 32)) + 30 * (np.hypot(X, Y)[32:64, 32:64] < 8)
    density = fit_planned(images, (2, 2), stopping=Stopping(3, None))[0]
    plans = [replace(density.prior.draw(random, (3, 4)), tone=Tone())] * 6000
    assert plans[0].lesion is not None
    p = replace(density, response=np.linspace(1, 0.5, 256).reshape(16, 16))
    q = replace(density, response=p.response**1.03)
    samples = p.draw(plans, [random] * 6000, (3, 4)).images[0]
    ratios = np.exp(q.log_density_given(samples, plans) - p.log_density_given(samples, plans))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(6000) < 0.05

    # A tone curve moves probability, and makes none: the same noise gives an image whose density differs by the
    # volume that the curve gives to each pixel.
    flat = replace(density, response=np.ones((16, 16)))
    both = plans[0], replace(plans[0], tone=Tone(0.6, 0.2, plans[0].brightness - 0.3))
    plain, toned = (flat.draw([plan], [np.random.default_rng(1)], (3, 4)).images[0] for plan in both)
    widths = flat.before_tone(toned + 0.25, both[1:]) - flat.before_tone(toned - 0.25, both[1:])
    change = flat.log_density_given(toned, both[1:]) - flat.log_density_given(plain, both[:1])
    assert change == pytest.approx(np.log(widths / 0.5).sum(), abs=0.05) and abs(change) > 1


@given(st.floats(-0.8, 0.8), st.floats(0.01, 3), st.floats(-2, 2))
def test_a_tone_curve_is_undone_and_has_the_slopes_that_it_claims(bend, reach, pivot):
    tone, values = Tone(bend, reach, pivot), np.linspace(-5, 5, 41)
    np.testing.assert_allclose(tone.undone(tone.applied(values)), values, atol=1e-9)
    differences = (tone.applied(values + 1e-6) - tone.applied(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(tone.slopes(values), differences, atol=1e-5)
    assert tone.applied(pivot + tone.step_before(0.7)) == pytest.approx(pivot + 0.7)


@pytest.mark.parametrize("bend", [-0.5, 0, 0.5])
def test_a_tone_curve_is_found_with_a_part_unknown(bend):
    plain = X / 28 + np.random.default_rng(0).normal(0, 0.05, (96, 96))
    image = Tone(bend, 1.2).applied(plain).astype(np.float32)
    image[40:60, 30:50] = np.nan
    assert find_tone(image).bend == pytest.approx(bend, abs=0.12)
    assert find_tone(np.full((40, 40), np.nan, np.float32)) == Tone()


def test_a_bright_disc_is_found_and_noise_has_none():
    image = np.random.default_rng(0).normal(0, 0.05, (96, 96)).astype(np.float32)
    assert find_disc(image).height == 0
    found = find_disc(image + np.float32(2) * (np.hypot(X - 10, Y + 20) < 4))
    assert (found.x, found.y, found.radius, found.height) == pytest.approx((10, -20, 4, 2), abs=0.4)


def test_variables_that_are_added_to_a_copula_change_no_draw():
    random = np.random.default_rng(0)
    copula, noise = Copula.fit(random.normal(size=(300, 4)) @ random.normal(size=(4, 4)), 4), np.ones(4)
    drawn = copula.draw(noise, {2: 0.5}, 0.7)
    np.testing.assert_allclose(
        copula.with_zeros(1, 2).draw(noise, {4: 0.5}, 0.7), np.insert(drawn, [1, 1], 0)
    )


@pytest.mark.parametrize("version", ["planned-1", "planned-2"])
def test_a_stored_model_gives_the_samples_and_the_fingerprint_that_it_always_gave(request, version):
    folder = request.path.parent / version
    assert model_bytes(hipviewer.load_model(folder / "model.hip")) == (folder / "model.hip").read_bytes()
    model, expected = hipviewer.HipModel.load(folder / "model.hip"), np.load(folder / "expected.npz")
    ordered = model.sample(2, "mass", seed=1, diameter=12, columns={"kind": "a"})
    np.testing.assert_allclose(np.vstack([model.sample(4), ordered]), expected["samples"], atol=1)
    np.testing.assert_allclose(model.score_samples(expected["samples"]), expected["log_density"], rtol=1e-4)
