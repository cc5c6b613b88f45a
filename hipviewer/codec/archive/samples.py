"""Samples of any type as the stack coder's 16-bit values, and back."""

from dataclasses import dataclass

import numpy as np

from hipviewer.codec.container import Cursor, Unreadable, numbers
from hipviewer.codec.counts.coding import decode_counted, encode_counted
from hipviewer.codec.stack.coding import decode_stack, encode_stack
from hipviewer.progress import Progress

MAX_STACK_PIXELS = 48 << 20
MAX_COLUMNS = 1 << 15
_MAX_LEVELS = 1 << 16
TYPES = {np.dtype(order + kind).str for order in "<>" for kind in "BbHhIiQqfd"}


@dataclass(frozen=True, kw_only=True)
class StackForm:
    """Frames of samples. `channels` samples lie side by side for each pixel, and are coded as slices of their own."""

    type: str
    frames: int
    rows: int
    columns: int
    channels: int = 1

    @property
    def frame_samples(self) -> int:
        return self.rows * self.columns * self.channels

    @property
    def frame_bytes(self) -> int:
        return self.frame_samples * np.dtype(self.type).itemsize


@dataclass(frozen=True)
class CodedSamples:
    """Samples of over 16 bits have a `palette`, which ends with their `low_bytes` lowest bytes as they are.

    `is_counted` says that `content` is a counted image, and no stack.
    """

    palette: bytes
    content: bytes
    low_bytes: int = 0
    is_counted: bool = False


def encode_samples(samples: np.ndarray, form: StackForm, wanted: slice, progress: Progress) -> CodedSamples:
    keys, palette, low_bytes = _keys(samples.reshape(-1)), b"", 0
    if keys.itemsize > 2:
        keys, palette, low_bytes = _ranked(keys)
    by_channel = keys.reshape(form.frames, form.rows, form.columns, form.channels).transpose(0, 3, 1, 2)
    slices = by_channel.reshape(-1, form.rows, form.columns)
    content = encode_stack(slices, wanted, progress)
    counted = encode_counted(slices[0], progress) if len(slices) == 1 else None
    if counted and len(counted) < len(content):
        return CodedSamples(palette, counted, low_bytes, is_counted=True)
    return CodedSamples(palette, content, low_bytes)


def decode_samples(coded: CodedSamples, form: StackForm, progress: Progress) -> np.ndarray:
    """(frames, rows, columns * channels), in the form's type."""
    sizes = form.frames, form.rows, form.columns, form.channels
    if form.type not in TYPES or min(sizes) < 1 or form.columns > MAX_COLUMNS:
        raise Unreadable
    if form.frames * form.frame_samples > MAX_STACK_PIXELS:
        raise Unreadable
    if coded.is_counted:
        values = decode_counted(coded.content, (form.rows, form.columns), progress)
    else:
        values = decode_stack(coded.content, (form.frames * form.channels, form.rows, form.columns), progress)
    values = values.reshape(form.frames, form.channels, form.rows, form.columns).transpose(0, 2, 3, 1)
    dtype = np.dtype(form.type)
    if dtype.itemsize > 2:
        keys = _unranked(values.reshape(-1), coded, np.dtype(f"<u{dtype.itemsize}"))
    else:
        keys = values.astype(f"u{dtype.itemsize}", order="C", copy=False)
    return _from_keys(keys, dtype).reshape(form.frames, form.rows, -1)


def _ranked(keys: np.ndarray) -> tuple[np.ndarray, bytes, int]:
    """Wide keys as uint16 ranks; their palette; and how many of their lowest bytes were too varied to rank."""
    some = keys[:: keys.size // (4 * _MAX_LEVELS) + 1]
    for low_bytes in range(keys.itemsize - 1):
        shift, is_last = 8 * low_bytes, low_bytes == keys.itemsize - 2
        if is_last or len(np.unique(some >> shift)) <= min(_MAX_LEVELS, some.size // 4):
            levels = np.unique(keys >> shift)
            if len(levels) <= _MAX_LEVELS:
                break
    gaps = np.diff(levels, prepend=levels.dtype.type(0)).tolist()
    lowest = (
        keys.astype(f"<u{keys.itemsize}", copy=False).view(np.uint8).reshape(len(keys), -1)[:, :low_bytes]
    )
    ranks = np.searchsorted(levels, keys >> shift).astype(np.uint16)
    return ranks, numbers(len(levels), *gaps) + lowest.T.tobytes(), low_bytes


def _unranked(ranks: np.ndarray, coded: CodedSamples, key_type: np.dtype) -> np.ndarray:
    if not 0 <= coded.low_bytes < key_type.itemsize:
        raise Unreadable
    cursor = Cursor(coded.palette)
    gaps = [cursor.number(np.iinfo(key_type).max) for _ in range(cursor.number(_MAX_LEVELS))]
    levels = np.cumsum(np.array(gaps, key_type), dtype=key_type) << 8 * coded.low_bytes
    keys = levels.astype(key_type).take(ranks, mode="clip")
    for byte in range(coded.low_bytes):
        keys.view(np.uint8)[byte :: key_type.itemsize] = np.frombuffer(cursor.take(len(keys)), np.uint8)
    return keys


def _keys(samples: np.ndarray) -> np.ndarray:
    """Unsigned integers in the order of the samples, with every bit kept: NaNs and -0 too."""
    bits = samples.view(f"{samples.dtype.str[0]}u{samples.itemsize}").astype(
        f"u{samples.itemsize}", copy=False
    )
    sign = bits.dtype.type(1 << 8 * bits.itemsize - 1)
    if samples.dtype.kind == "f":
        return np.where(bits >= sign, ~bits, bits ^ sign)
    return bits ^ sign if samples.dtype.kind == "i" else bits


def _from_keys(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    sign = keys.dtype.type(1 << 8 * keys.itemsize - 1)
    if dtype.kind == "f":
        keys = np.where(keys >= sign, keys ^ sign, ~keys)
    elif dtype.kind == "i":
        keys = keys ^ sign
    return keys.astype(f"{dtype.str[0]}u{dtype.itemsize}", copy=False).view(dtype)
