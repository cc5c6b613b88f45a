"""Cutting a folder's files into sections, and gathering sections into parts of a size that memory can hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from hipviewer.codec.archive.entries import Extent
from hipviewer.codec.archive.layouts import GZIP, Layout
from hipviewer.codec.archive.recipes import DeflateBlocks, read_deflate
from hipviewer.codec.archive.survey import SourceFile, reading
from hipviewer.parallel import spans

PART_BYTES = 8 << 20
_STACK_PIXELS = 4 << 20
_DEEP_STACK_PIXELS, _DEEP_STACK_FRAMES = 20 << 20, 4
"""So that the large frames of one file, as in tomosynthesis, can look back too."""
_SMALL_PART_BYTES = 256 << 10
_MAX_PART_FILES = 1000


@dataclass(frozen=True)
class FileCut:
    """An extent of a file, and the frames that lie in it."""

    source: SourceFile
    offset: int
    length: int
    frames: range = range(0)

    @property
    def extent(self) -> Extent:
        return Extent(self.source.entry, self.offset, self.length)


@dataclass(frozen=True)
class PlannedSection:
    """Cuts whose frames make one stack; or one cut of deflate `blocks`; or one cut of no pixels."""

    cuts: list[FileCut]
    blocks: DeflateBlocks | None = None

    @property
    def is_of_series(self) -> bool:
        layout = self.cuts[0].source.layout
        return layout is not None and len(self.cuts) * layout.form.frames > 2

    @property
    def size(self) -> int:
        """The bytes of its cuts, or of their pixels if those are more. Deflate's tokens take memory too."""
        if self.blocks is not None:
            return max(len(self.blocks.content), len(self.blocks.stream)) + len(self.blocks.tokens)
        frame_bytes = layout.form.frame_bytes if (layout := self.cuts[0].source.layout) else 0
        return sum(max(cut.length, len(cut.frames) * frame_bytes) for cut in self.cuts)


def plan_parts(sources: Iterable[SourceFile]) -> Iterator[list[PlannedSection]]:
    """Each series has parts of its own, so that damage spares the others. Small files share one."""
    part: list[PlannedSection] = []
    size = files = parts = 0
    for key, stack in groupby(sources, lambda source: source.stack_key):
        for index, section in enumerate(_stack_sections(stack) if key else _plain_sections(stack)):
            # The zip's directory is held in memory, so a folder of very many small parts gets larger ones.
            enough = _SMALL_PART_BYTES * parts / 2000
            if part and not (section.is_of_series or part[-1].is_of_series):
                enough += _SMALL_PART_BYTES
            may_end = (index == 0 or not key) and size >= enough
            is_full = size + section.size > PART_BYTES and size >= _SMALL_PART_BYTES
            if part and (may_end or is_full or files >= _MAX_PART_FILES):
                yield part
                part, size, files, parts = [], 0, 0, parts + 1
            part.append(section)
            size, files = size + section.size, files + len(section.cuts)
    if part:
        yield part


def _plain_sections(sources: Iterable[SourceFile], start: int = 0) -> Iterator[PlannedSection]:
    for source in sources:
        for offset in range(start, max(source.entry.size, 1), PART_BYTES):
            yield PlannedSection([FileCut(source, offset, min(PART_BYTES, source.entry.size - offset))])


def _stack_sections(sources: Iterable[SourceFile]) -> Iterator[PlannedSection]:
    cuts: list[FileCut] = []
    frames = size = 0
    for source in sources:
        layout = source.layout
        assert layout is not None
        if layout.packing == GZIP:
            yield from _gzip_sections(source)
            continue
        most = _frames_at_once(layout)
        for cut in _frame_cuts(source, layout, most):
            if cuts and (
                frames + len(cut.frames) > most or size > PART_BYTES or len(cuts) == _MAX_PART_FILES
            ):
                yield PlannedSection(cuts)
                cuts, frames, size = [], 0, 0
            cuts.append(cut)
            frames, size = frames + len(cut.frames), size + cut.length
    if cuts:
        yield PlannedSection(cuts)


def _frames_at_once(layout: Layout) -> int:
    pixels = max(layout.form.frame_samples, layout.form.frame_bytes // 2)
    deep = min(_DEEP_STACK_FRAMES, layout.form.frames, _DEEP_STACK_PIXELS // pixels)
    return max(_STACK_PIXELS // pixels, deep, 1)


def _frame_cuts(source: SourceFile, layout: Layout, most: int) -> Iterator[FileCut]:
    """The first takes the header too, and the last whatever follows the pixels."""
    count = layout.form.frames
    for span in spans(count, most):
        start = layout.frame_extent(span.start)[0] if span.start else 0
        end = layout.frame_extent(span.stop)[0] if span.stop < count else source.entry.size
        yield FileCut(source, start, end - start, range(span.start, span.stop))


def _gzip_sections(source: SourceFile) -> Iterator[PlannedSection]:
    """The header, the blocks of the first member, and the rest as it is."""
    done = _gzip_header_size(source.read(0, min(source.entry.size, 1 << 17)))
    yield PlannedSection([FileCut(source, 0, done)])
    with reading(source.path), source.path.open("rb") as file:
        for blocks in read_deflate(file, done, PART_BYTES):
            yield PlannedSection([FileCut(source, blocks.offset, len(blocks.stream))], blocks)
            done = blocks.offset + len(blocks.stream)
    yield from _plain_sections([source], done)


def _gzip_header_size(start: bytes) -> int:
    """RFC 1952, section 2.3."""
    flags, size = start[3], 10
    if flags & 4:
        size += 2 + int.from_bytes(start[10:12], "little")
    for text_flag in 8, 16:
        if flags & text_flag:
            size = max(start.find(0, size) + 1, size)
    return min(size + (flags & 2), len(start))
