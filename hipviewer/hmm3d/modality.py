"""Telling calibrated images from MR, in files that do not say which they are."""

import numpy as np

from hipviewer.io.volume import Volume
from hipviewer.io.window import Window, auto_window

_SAMPLE_SIDE, _WINDOW_SAMPLE_SIDE = 40, 48
_MIN_IMAGE_LEVELS = 32
_PADDING_GAP = 0.1  # of the span of the other values
_AIR, _FAT_EDGE = (-3100, -850), -60  # HU; scanners pad with values below air's
_MIN_SHARE = 0.01
_SOFT_TISSUE_WINDOW = Window(-160, 240)


def is_hounsfield(sample: np.ndarray) -> bool:
    """Whether finite values are those of a body on CT: much fat or air below 0, and much soft tissue just above.

    Stored models were planned by this test and check their inputs by it, so its answers must not change.
    """
    if not sample.size:
        return False
    low, high = np.percentile(sample, [1, 99])
    above_air = sample[sample > -500]
    soft_tissue = np.count_nonzero((above_air > -150) & (above_air < 250) & (above_air != 0))
    return bool(-3100 < low < _FAT_EDGE and high > -150 and soft_tissue > 0.4 * above_air.size)


def is_ct(values: np.ndarray) -> bool:
    """`is_hounsfield` of (i, j, k) values, but for any padding far below air."""
    sample = _sample(values, _SAMPLE_SIDE)
    return is_hounsfield(sample[np.isfinite(sample) & (sample > _AIR[0])])


def is_calibrated(volume: Volume) -> bool:
    """Whether a volume is CT or PET, whose values have no bias field. Air tells the CT of a bone or a phantom."""
    if modalities := set(volume.modality.split("\\")) - {""}:
        return bool(modalities & {"CT", "PT"})
    return any(is_ct(channel) or _holds_air(channel) for channel in volume.channels)


def _holds_air(values: np.ndarray) -> bool:
    sample = _sample(values, _SAMPLE_SIDE)
    return bool(np.mean((sample > _AIR[0]) & (sample < _AIR[1])) > _MIN_SHARE)


def default_window(volume: Volume, channel: int = 0) -> Window:
    """What the file asks for. Without that, CT would span air to bone, and hide every organ."""
    values = volume.channels[channel]
    if volume.window is not None and (channel == 0 or not volume.channel_sources):
        return volume.window
    fitted = data_window(values, volume.padding)
    return _SOFT_TISSUE_WINDOW if is_ct(values) and fitted.low < _FAT_EDGE else fitted


def data_window(values: np.ndarray, padding: np.ndarray | None = None) -> Window:
    """A window over (i, j, k) values, but for padding: also the kind that no header declares.

    That is one value at either end that lies far from all others, as a resampling or a mask leaves it.
    """
    sample = _sample(values, _WINDOW_SAMPLE_SIDE)
    kept = np.isfinite(sample)
    if padding is not None:
        kept &= ~_sample(padding, _WINDOW_SAMPLE_SIDE)
    levels = np.unique(sample[kept]).astype(float)
    if len(levels) > _MIN_IMAGE_LEVELS:
        gap = _PADDING_GAP * (levels[-2] - levels[1])
        for end, neighbour in (levels[:2], levels[:-3:-1]):
            if abs(end - neighbour) > gap:
                kept &= sample != end
    return auto_window(sample[kept])


def _sample(values: np.ndarray, side: int) -> np.ndarray:
    return values[tuple(slice(None, None, 1 + length // side) for length in values.shape)]
