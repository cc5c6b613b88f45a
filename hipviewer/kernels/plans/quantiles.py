"""From normal scores to values."""

import numpy as np

from hipviewer.kernels.jit import kernel


@kernel
def look_up(quantiles: np.ndarray, limit: float, scores: np.ndarray) -> None:
    """Replace `scores` (n, variables), given each variable's `quantiles` at even steps from -`limit` to `limit`."""
    last = quantiles.shape[1] - 1
    for row in scores:
        for variable in range(row.shape[0]):
            place = (row[variable] + limit) * last / (2 * limit)
            place = min(place, last - 1e-6) if place > 0 else 0.0
            low, high = quantiles[variable, int(place)], quantiles[variable, int(place) + 1]
            row[variable] = low + (place - int(place)) * (high - low)
