"""Many ranges of whole numbers at once, with no loop."""

import numpy as np


def flat_ranges(starts: np.ndarray | int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of `counts` numbers from `starts`, end to end: which range each number is of, and the number.

    The starts 5, 0, 9 and the counts 2, 0, 1 give the ranges 0, 0, 2 and the numbers 5, 6, 9.
    """
    owners = np.repeat(np.arange(len(counts)), counts)
    places_of_starts = np.cumsum(counts) - counts
    return owners, np.arange(len(owners)) + (starts - places_of_starts)[owners]
