"""Coding a planned part, and proving that it decodes to the bytes that were read."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from hipviewer.codec.archive.layouts import NATIVE, RLE, Layout
from hipviewer.codec.archive.part import CodedSection, Span, decode_part, join_sections, xz
from hipviewer.codec.archive.plan import PlannedSection
from hipviewer.codec.archive.recipes import DeflateBlocks, jpeg_recipe, runs_recipe, write_jpeg
from hipviewer.codec.archive.samples import MAX_STACK_PIXELS, StackForm, encode_samples
from hipviewer.codec.container import Unreadable
from hipviewer.codec.stack.self_test import check_arithmetic
from hipviewer.errors import FileError, HipviewerError
from hipviewer.io.detect import failures_explained
from hipviewer.io.dicom.file import DicomFile
from hipviewer.progress import Progress

_PROBE_BYTES = 1 << 14


def encode_part(planned: Sequence[PlannedSection], progress: Progress) -> bytes:
    """Where coding pixels fails or does not pay, their files are kept like any others."""
    contents = [[cut.source.read(cut.offset, cut.length) for cut in section.cuts] for section in planned]
    wanted = [content for section in contents for content in section]
    if any(section.cuts[0].source.layout for section in planned):
        check_arithmetic()
    pairs = list(zip(planned, contents, strict=True))
    sections = [_with_pixels_coded(*pair, progress) or _plain(*pair) for pair in pairs]
    part = join_sections(sections, wanted)
    if _decodes_to(part, wanted, progress):
        return part
    for index, (section, content) in enumerate(pairs):
        if not _decodes_to(join_sections([sections[index]], content), content, progress):
            sections[index] = _plain(section, content)
    part = join_sections(sections, wanted)
    if not _decodes_to(part, wanted, progress):
        raise FileError(
            planned[0].cuts[0].source.path,
            "did not come back as it was read, so no archive was written. Test this computer's memory.",
        )
    return part


def _decodes_to(part: bytes, wanted: Sequence[bytes], progress: Progress) -> bool:
    try:
        return b"".join(content for _, content in decode_part(part, progress)) == b"".join(wanted)
    except Unreadable:
        return False


def _plain(planned: PlannedSection, contents: Sequence[bytes]) -> CodedSection:
    section = CodedSection(extents=[cut.extent for cut in planned.cuts])
    for content in contents:
        if len(content) > _PROBE_BYTES and not _is_compressible(content):
            section.spans.append(["stored", len(content)])
            section.stored.append(content)
        else:
            _pack(section, section.spans, content)
    return section


def _is_compressible(content: bytes) -> bool:
    probes = [content[start : start + _PROBE_BYTES] for start in range(0, len(content), 16 * _PROBE_BYTES)]
    return sum(len(zlib.compress(probe, 1)) for probe in probes) < 0.97 * sum(map(len, probes))


def _pack(section: CodedSection, spans: list[Span], content: bytes) -> None:
    if content:
        section.packed.append(content)
        spans.append(["packed", len(content)])


def _with_pixels_coded(
    planned: PlannedSection, contents: Sequence[bytes], progress: Progress
) -> CodedSection | None:
    layout = planned.cuts[0].source.layout
    if layout is None or not (planned.blocks or planned.cuts[0].frames):
        return None
    section = CodedSection(extents=[cut.extent for cut in planned.cuts])
    try:
        if planned.blocks:
            _code_blocks(section, planned.blocks, layout, progress)
        else:
            _code_frames(section, planned, contents, progress)
    except (HipviewerError, np.linalg.LinAlgError):
        return None
    source_size = sum(map(len, contents))
    size = len(section.stored[0]) + len(zlib.compress(b"".join(section.packed), 1))
    # Only tiny, noisy or nearly blank pixels are worth trying in xz.
    if source_size > _PROBE_BYTES and source_size / 16 < size < source_size * 0.9:
        return section
    size = len(section.stored[0]) + len(xz(b"".join(section.packed), 2))
    return section if size < len(xz(b"".join(contents), 2)) else None


def _add_stack(
    section: CodedSection, samples: np.ndarray, form: StackForm, wanted: slice, progress: Progress
) -> None:
    coded = encode_samples(samples, form, wanted, progress)
    section.stack = asdict(form) | {"palette": len(coded.palette), "bytes": len(coded.content)}
    if coded.low_bytes:
        section.stack["low"] = coded.low_bytes
    if coded.is_counted:
        section.stack["counted"] = True
    section.packed.insert(0, coded.palette)
    section.stored.append(coded.content)


def _code_frames(
    section: CodedSection, planned: PlannedSection, contents: Sequence[bytes], progress: Progress
) -> None:
    first = planned.cuts[0].source.layout
    assert first is not None
    form = replace(first.form, frames=sum(len(cut.frames) for cut in planned.cuts))
    samples, index = np.empty((form.frames, form.rows, form.columns * form.channels), form.type), 0
    for cut, content in zip(planned.cuts, contents, strict=True):
        layout, done = cut.source.layout, 0
        assert layout is not None
        # A file that belies its header may raise anything here, and is then kept as it is.
        with failures_explained(cut.source.path, "dicom"):
            dicom = None if layout.packing == NATIVE else DicomFile(cut.source.path)
            for frame in cut.frames:
                offset, length = layout.frame_extent(frame)
                start = offset - cut.offset
                if dicom is None:
                    samples[index].reshape(-1).view(np.uint8)[:] = np.frombuffer(
                        content, np.uint8, length, start
                    )
                    found: list[tuple[int, Span, bytes]] = [
                        (0, ["samples", length, index * form.frame_samples], b"")
                    ]
                else:
                    samples[index] = dicom.decode(frame)
                    find = _rle_spans if layout.packing == RLE else _jpeg_spans
                    found = find(samples[index], index, content[start : start + length])
                for at, span, recipe in found:
                    _pack(section, section.spans, content[done : start + at])
                    section.spans.append(span)
                    section.packed.append(recipe)
                    done = start + at + span[1]
                index += 1
        _pack(section, section.spans, content[done:])
    _add_stack(section, samples, form, slice(None), progress)


def _rle_spans(frame: np.ndarray, index: int, fragment: bytes) -> list[tuple[int, Span, bytes]]:
    """Each span's offset in the fragment, the span, and its recipe. The highest byte comes first (PS3.5 G.2)."""
    starts = struct.unpack_from(f"<{frame.itemsize}I", fragment, 4)
    found = []
    for byte, (start, end) in enumerate(zip(starts, [*starts[1:], len(fragment)], strict=True)):
        recipe, length = runs_recipe(frame, 8 * (frame.itemsize - 1 - byte), fragment[start:end])
        found.append((start, ["rle", length, len(recipe), index], recipe))
    return found


def _jpeg_spans(frame: np.ndarray, index: int, fragment: bytes) -> list[tuple[int, Span, bytes]]:
    recipe, start = jpeg_recipe(fragment)
    scan = write_jpeg(frame, recipe, len(fragment) - start)
    if not fragment.startswith(scan, start):
        raise Unreadable
    return [(start, ["jpeg", len(scan), len(recipe), index], recipe)]


def _code_blocks(section: CodedSection, blocks: DeflateBlocks, layout: Layout, progress: Progress) -> None:
    """Blocks begin and end anywhere, so the first and last slice of their stack are only partly wanted."""
    form, size = layout.form, np.dtype(layout.form.type).itemsize
    first = max(-((layout.offset - blocks.position) // size), 0)
    last = min(
        (blocks.position + len(blocks.content) - layout.offset) // size, form.frames * form.frame_samples
    )
    skipped, count = first % form.frame_samples, last - first
    form = replace(form, frames=-(-(skipped + count) // form.frame_samples))
    if count <= 0 or form.frames * form.frame_samples > MAX_STACK_PIXELS:
        raise Unreadable
    start = layout.offset + first * size - blocks.position
    held = blocks.content[start : start + count * size].view(form.type)
    samples = np.full(form.frames * form.frame_samples, np.fmin.reduce(held), form.type)
    samples[skipped : skipped + count] = held
    _add_stack(section, samples, form, slice(skipped, skipped + count), progress)
    recipe = blocks.recipe()
    section.packed.append(recipe)
    inner: list[Span] = []
    _pack(section, inner, blocks.content[:start].tobytes())
    inner.append(["samples", count * size, skipped])
    _pack(section, inner, blocks.content[start + count * size :].tobytes())
    section.spans.append(["deflate", len(blocks.stream), len(recipe), inner])
