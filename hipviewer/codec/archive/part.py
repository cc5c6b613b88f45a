"""A part: some extents of files, coded apart from all others. This module reads one, and lays one out as bytes.

Its content is the extents' bytes, one after another. Spans say where each run of those bytes comes from.
"""

import hashlib
import json
import lzma
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hipviewer.codec.archive.entries import Extent, joined
from hipviewer.codec.archive.recipes import write_deflate, write_jpeg, write_runs
from hipviewer.codec.archive.samples import CodedSamples, StackForm, decode_samples
from hipviewer.codec.container import Cursor, Unreadable, sized
from hipviewer.parallel import map_chunks
from hipviewer.progress import Progress

VERSION = 2
MAX_PART_BYTES = 256 << 20
Span = list[Any]
"""Its kind, how many bytes it gives, and then what the kind needs. docs/hipa-format.md lists the kinds."""


@dataclass(kw_only=True)
class CodedSection:
    """Extents that share a stack, or have none. `packed` goes through xz with the part's other headers."""

    extents: Sequence[Extent]
    spans: list[Span] = field(default_factory=list)
    packed: list[bytes] = field(default_factory=list)
    stored: list[bytes] = field(default_factory=list)
    stack: dict[str, Any] | None = None


def xz(content: bytes, preset: int = 6) -> bytes:
    """With a window no larger than is useful, which bounds the memory."""
    window = min(max(len(content), 1 << 12), 1 << 21)
    return lzma.compress(
        content,
        check=lzma.CHECK_CRC32,
        filters=[{"id": lzma.FILTER_LZMA2, "preset": preset, "dict_size": window}],
    )


def join_sections(sections: Sequence[CodedSection], content: Sequence[bytes]) -> bytes:
    """A part. `content` is its extents' bytes."""
    table = {
        "version": VERSION,
        "files": [
            extent.to_json() for extent in joined(each for section in sections for each in section.extents)
        ],
        "sections": [
            {"stack": section.stack, "spans": section.spans} for section in sections if section.spans
        ],
        "sha256": _digest(content),
    }
    packed = b"".join(piece for section in sections for piece in section.packed)
    stored = [piece for section in sections for piece in section.stored]
    blocks = (
        xz(json.dumps(table, separators=(",", ":")).encode()),
        xz(packed, 6 if len(packed) < 1 << 20 else 2),
    )
    return b"".join([*map(sized, blocks), *stored])


def read_extents(part: bytes) -> list[Extent]:
    """Without decoding anything else."""
    with _malformed_as_unreadable():
        return [Extent.from_json(each) for each in _read_table(Cursor(part))["files"]]


def working_size(part: bytes) -> int:
    """The bytes of its content, or of its pixels if those are more."""
    with _malformed_as_unreadable():
        sections = _read_table(Cursor(part))["sections"]
        stacks = [section["stack"] for section in sections if section["stack"]]
        pixels = sum(each["frames"] * each["rows"] * each["columns"] * each["channels"] for each in stacks)
        return int(max(2 * pixels, sum(span[1] for section in sections for span in section["spans"])))


def decode_part(part: bytes, progress: Progress) -> list[tuple[Extent, memoryview]]:
    """Each extent with its bytes. Raises `Unreadable` unless they have the SHA-256 that the part states."""
    with _malformed_as_unreadable():
        stored = Cursor(part)
        table = _read_table(stored)
        packed, extents = Cursor(_unxz(stored.sized())), [Extent.from_json(each) for each in table["files"]]
        size = sum(span[1] for section in table["sections"] for span in section["spans"])
        if size > MAX_PART_BYTES or size != sum(extent.length for extent in extents):
            raise Unreadable
        pieces: list[bytes] = []
        for section in table["sections"]:
            samples = np.empty((0, 0, 0), np.uint8)
            if stack := section["stack"]:
                palette, content = packed.take(stack.pop("palette")), stored.take(stack.pop("bytes"))
                coded = CodedSamples(palette, content, stack.pop("low", 0), stack.pop("counted", False))
                samples = decode_samples(coded, StackForm(**stack), progress)
            writers = [_writer(span, samples, packed, stored) for span in section["spans"]]
            pieces += map_chunks(lambda write: write(), writers)
    if _digest(pieces) != table.get("sha256"):
        raise Unreadable
    whole, ends = memoryview(b"".join(pieces)), np.cumsum([extent.length for extent in extents]).tolist()
    return [(extent, whole[end - extent.length : end]) for extent, end in zip(extents, ends, strict=True)]


def _writer(span: Span, samples: np.ndarray, packed: Cursor, stored: Cursor) -> Callable[[], Any]:
    """Take what a span needs from the part's bytes, and return the work of making its own, for any thread to do."""
    if not 0 <= span[1] <= MAX_PART_BYTES:
        raise Unreadable
    match span:
        case ["packed" | "stored" as kind, length]:
            return partial(bytes, (packed if kind == "packed" else stored).take(length))
        case ["samples", length, start]:
            return lambda: samples.reshape(-1)[start:].view(np.uint8)[:length].data
        case ["rle" | "jpeg" as kind, length, recipe_bytes, frame]:
            write = write_runs if kind == "rle" else write_jpeg
            return partial(write, samples[frame], packed.take(recipe_bytes), length)
        case ["deflate", length, recipe_bytes, spans] if sum(span[1] for span in spans) <= MAX_PART_BYTES:
            recipe = packed.take(recipe_bytes)
            content = b"".join(_writer(span, samples, packed, stored)() for span in spans)
            return partial(write_deflate, content, recipe, length)
    raise Unreadable


def _read_table(cursor: Cursor) -> dict[str, Any]:
    table = json.loads(_unxz(cursor.sized()))
    if table["version"] > VERSION:
        raise Unreadable
    return table


def _unxz(content: bytes) -> bytes:
    unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=MAX_PART_BYTES)
    unpacked = unpacker.decompress(content, MAX_PART_BYTES)
    if not unpacker.eof:
        raise Unreadable
    return unpacked


def _digest(pieces: Sequence[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


@contextmanager
def _malformed_as_unreadable() -> Iterator[None]:
    try:
        yield
    except (lzma.LZMAError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Unreadable from error
