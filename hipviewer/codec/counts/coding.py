"""An image as bytes and back: its counts, what processing them misses, and the pixels that have no counts."""

import numpy as np

from hipviewer.codec.container import MAX_SPAN, Cursor, Unreadable, numbers, sized
from hipviewer.codec.counts.processing import GRID, Processing
from hipviewer.codec.level_packing import NO_LEVELS, LevelHistogram, LevelTable
from hipviewer.codec.stack.coding import decode_stack, encode_stack
from hipviewer.progress import Progress

_MIN_PIXELS, _MAX_PIXELS = 1 << 20, 14 << 20
"""The largest mammograms have 4096 x 3328. More would take too much memory."""
_MIN_LEVELS, _MAX_LEVELS = 512, MAX_SPAN // 8
_MIN_COUNTED_SHARE, _MIN_COUNTS = 0.01, 8
_NO_MISS = 1 << 15
"""Places and misses are added and subtracted modulo 65,536."""


def encode_counted(values: np.ndarray, progress: Progress) -> bytes | None:
    """Code (rows, columns) uint16 values, or return None if they show no trace of counts."""
    from hipviewer.codec.counts.fitting import fit_processing  # SciPy, which restoring does without
    from hipviewer.codec.counts.recovery import finest_origin, places_of, recover_counts

    if not _MIN_PIXELS <= values.size <= _MAX_PIXELS:
        return None
    histogram = LevelHistogram.of(values)
    if not _MIN_LEVELS <= len(histogram.levels) <= _MAX_LEVELS:
        return None
    level_places, place_of_value = places_of(histogram.counts), np.zeros(MAX_SPAN + 1, np.uint16)
    place_of_value[histogram.levels] = level_places
    places = place_of_value[values]
    if (origin := finest_origin(places)) is None:
        return None
    counts = recover_counts(places, origin, progress)
    if np.count_nonzero(counts) < _MIN_COUNTED_SHARE * counts.size or counts.max() < _MIN_COUNTS:
        return None

    # The area starts on the pyramid's grid, so that it has the image's origin.
    rows, columns = (np.flatnonzero(counts.any(axis=axis)) for axis in (1, 0))
    top, left = int(rows[0]) // GRID * GRID, int(columns[0]) // GRID * GRID
    area = np.s_[top : rows[-1] + 1, left : columns[-1] + 1]
    counts, places, rest = counts[area], places[area], values.copy()
    processing = fit_processing(places, counts, origin)
    misses = np.where(counts > 0, places - processing.predict(counts).astype(np.uint16) + _NO_MISS, 0)
    rest[area][counts > 0] = histogram.levels[0]
    tables = (LevelTable(each, NO_LEVELS).content for each in (histogram.levels, level_places))
    stacks = (sized(encode_stack(each[None], progress=progress)) for each in (counts, misses, rest))
    return b"".join([numbers(top, left, *counts.shape), *tables, processing.content, *stacks])


def decode_counted(content: bytes, shape: tuple[int, int], progress: Progress) -> np.ndarray:
    """Any bytes give some values or raise `Unreadable`, so the caller checks what comes back."""
    cursor = Cursor(content)
    top, left = cursor.number(shape[0]), cursor.number(shape[1])
    rows, columns = cursor.number(shape[0] - top), cursor.number(shape[1] - left)
    levels, level_places = (LevelTable.read(cursor, NO_LEVELS).levels for _ in range(2))
    if rows * columns == 0 or len(levels) != len(level_places):
        raise Unreadable
    value_of_place = np.zeros(MAX_SPAN + 1, np.uint16)
    value_of_place[level_places] = levels
    processing = Processing.read(cursor)
    counts, misses, values = (
        decode_stack(cursor.sized(), (1, *each), progress)[0]
        for each in ((rows, columns), (rows, columns), shape)
    )
    if counts.max() >= len(processing.tones):
        raise Unreadable
    places = processing.predict(counts).astype(np.uint16) + misses - _NO_MISS
    np.copyto(values[top : top + rows, left : left + columns], value_of_place[places], where=counts > 0)
    return values
