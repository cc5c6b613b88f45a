"""Putting every case's values on one scale, and telling when a case is another kind of image."""

import numpy as np

UNIT = 1024
"""A standard deviation, in the 16-bit values that are kept of a case."""
_SAMPLE = 200_000
_AIR_SHARE = 0.1  # of the range of values; what is darker is taken for air around the body
_LINEAR_UP_TO = 3.0  # standard deviations, beyond which values are compressed, as PET and bone need
_PERCENTILES = (5, 15, 30, 50, 70, 85, 95)


def sample_of(values: np.ndarray, outside: np.ndarray | None = None) -> np.ndarray:
    """Finite values from all over a volume, as float32."""
    step = max(1, round((values.size / _SAMPLE) ** (1 / 3)))
    lattice = (slice(None, None, step),) * 3
    sample = values[lattice].astype(np.float32)
    return sample[np.isfinite(sample) if outside is None else np.isfinite(sample) & ~outside[lattice]]


def air_level(sample: np.ndarray) -> float:
    low, high = np.percentile(sample, [0.5, 99.5])
    return float(low + _AIR_SHARE * (high - low))


def own_window(sample: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation of the body, which depend little on how much air surrounds it."""
    body = sample[(sample > air_level(sample)) & (sample <= np.percentile(sample, 99.5))]
    if body.size < 2 or body.std() < 0.01 * sample.std():
        body = sample
    return float(body.mean(dtype=float)), float(body.std(dtype=float)) or 1.0


def scaled(values: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    """float32 `values` in standard deviations from the centre. They are changed in place."""
    values -= np.float32(window[0])
    values *= np.float32(1 / (window[1] * _LINEAR_UP_TO))
    np.arcsinh(values, out=values)
    values *= np.float32(_LINEAR_UP_TO)
    return np.clip(values, -30, 30, out=values)


def texture(variances: np.ndarray, is_body: np.ndarray) -> np.ndarray:
    """How much more the values vary within each voxel than they usually do, as a logarithm."""
    usual = np.median(variances[is_body]) if is_body.any() else 0
    if usual <= 0:
        return np.zeros_like(variances)
    return np.minimum(0.5 * np.log(np.maximum(variances, 0) / usual + 0.01), 4)


def appearance(image: np.ndarray, body: np.ndarray) -> np.ndarray:
    """A few numbers that the cases of one kind share: the body's histograms, and how its channels correlate.

    `image` is (i, j, k, channels) in units of `UNIT`.
    """
    values = image[body].T / UNIT
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
    correlations = (centred @ centred.T)[np.triu_indices(len(values), 1)]
    return np.concatenate([np.percentile(values, _PERCENTILES, axis=1).T.ravel(), correlations])
