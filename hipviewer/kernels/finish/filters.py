"""Blurring and enlarging one image."""

import numpy as np

from hipviewer.kernels.jit import kernel

_F = np.float32


@kernel
def blurred(image: np.ndarray, taps: np.ndarray, slopes: np.float32) -> np.ndarray:
    """With a margin of one pixel. Beyond its edges the image is mirrored, or with `slopes` 1 its slopes go on."""
    height, width = image.shape
    reach = taps.shape[0] // 2 + 1
    stride, sign = width + 2 * reach, _F(1.0) - _F(2.0) * slopes
    padded = np.zeros((height + 2 * reach + 1, stride), _F)
    for y in range(height):
        source, row = image[y], padded[y + reach]
        inside = row[reach:]
        for x in range(width):
            inside[x] = source[x]
        for step in range(1, reach + 1):
            row[reach - step] = (1 - sign) * source[0] + sign * source[step]
            inside[width - 1 + step] = (1 - sign) * source[width - 1] + sign * source[width - 1 - step]
    for step in range(1, reach + 1):
        for edge, way in ((reach, 1), (reach + height - 1, -1)):
            outer, middle, inner = padded[edge - way * step], padded[edge], padded[edge + way * step]
            for x in range(stride):
                outer[x] = (1 - sign) * middle[x] + sign * inner[x]
    # The rows are filtered as one long line, which keeps the loops long enough to vectorise.
    values = padded.reshape(-1)
    for step, rows in ((stride, height + 3), (1, height + 2)):
        filtered = np.zeros(rows * stride, _F)
        for tap in range(taps.shape[0]):
            shifted, weight = values[tap * step :], taps[tap]
            for i in range(filtered.shape[0]):
                filtered[i] += weight * shifted[i]
        values = filtered
    return values.reshape(height + 2, stride)


@kernel
def add_enlarged(small: np.ndarray, out: np.ndarray) -> None:
    """Add `small` to `out`, which is twice as large or a pixel less, by linear interpolation."""
    height, width = small.shape
    line = np.empty(width + 2, _F)
    for y in range(out.shape[0]):
        near, far = small[y // 2], small[min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)]
        inside, row = line[1:], out[y]
        for x in range(width):
            inside[x] = _F(0.75) * near[x] + _F(0.25) * far[x]
        line[0], line[width + 1] = line[1], line[width]
        for x in range(out.shape[1] // 2):
            row[2 * x] += _F(0.75) * line[x + 1] + _F(0.25) * line[x]
            row[2 * x + 1] += _F(0.75) * line[x + 1] + _F(0.25) * line[x + 2]
        if out.shape[1] % 2:
            row[2 * width - 2] += _F(0.75) * line[width] + _F(0.25) * line[width - 1]
