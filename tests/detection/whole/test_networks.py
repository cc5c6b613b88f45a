import numpy as np
import pytest
from scipy import ndimage

from hipviewer.datasets.simulate import simulate_mammogram
from hipviewer.detection.whole import polar, proposer
from hipviewer.detection.whole.breast import UNIT, find_breast
from hipviewer.detection.whole.warps import lattice, random_matrices, warped, warps_about


def test_warping_matches_scipy():
    random = np.random.default_rng(0)
    image = random.integers(-100, 100, (40, 30, 2), np.int8)
    points, warps = (
        lattice((8, 6), 1),
        warps_about(np.array([[30.0, 40.0]]), 2 * random_matrices(1, 3, random)),
    )
    x, y = (points @ warps[0, :, :2].T + warps[0, :, 2]).transpose(2, 0, 1) / 2 - 0.5
    expected = ndimage.map_coordinates(image[..., 1] / UNIT, [y, x], order=1)
    assert np.allclose(warped([image], 2, points, warps)[:, 0, :, 1], expected, atol=1e-3)
    assert not warped([image], 2, points + 500, warps).any()


@pytest.mark.parametrize("network", [proposer, polar])
def test_gradients_match_finite_differences(network):
    random, breast = np.random.default_rng(0), find_breast(simulate_mammogram((300, 240))[0])
    warps = warps_about(np.array([[80.0, 150], [100, 120]]), random_matrices(2, 3, random))

    def run(weights):
        if network is polar:
            forward = polar.PolarPass(weights, polar.rays_of([breast] * 2, warps))
            return forward, forward.log_odds
        forward = proposer.ProposerPass(weights, [breast] * 2, proposer.ReadingPoints((64, 32)), warps)
        return forward, forward.outputs

    weights = network.initial_weights(random)
    forward, outputs = run(weights)
    slopes = random.normal(size=outputs.shape).astype(np.float32)
    gradients = forward.gradients(slopes)
    assert gradients.keys() == weights.keys()
    for name, gradient in gradients.items():
        step = 2e-3 * gradient / np.linalg.norm(gradient)
        higher, lower = (run(weights | {name: weights[name] + sign * step})[1] for sign in (1, -1))
        assert ((higher - lower) * slopes).sum() / 2 == pytest.approx((gradient * step).sum(), rel=0.05), name
