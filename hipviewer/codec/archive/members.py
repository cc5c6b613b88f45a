"""The zip around an archive's parts."""

import json
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hipviewer.codec.archive.entries import Extent
from hipviewer.codec.archive.part import MAX_PART_BYTES, VERSION, read_extents
from hipviewer.codec.archive.salvage import INDEX, MANIFEST, README, Member, SalvagedFile, find_members
from hipviewer.codec.container import Unreadable
from hipviewer.errors import FileError, NewerFile
from hipviewer.progress import Progress
from hipviewer.version import __version__

IDENTITY_NOTICE = "The archive holds whatever identifies patients in the folder, and is not encrypted."
_README_TEXT = f"""This is a hipviewer archive of a folder, in version {VERSION} of the .hipa format.
It was written by hipviewer {__version__}, and that release and every later one can restore it.

{IDENTITY_NOTICE}

To get the folder back:    hipviewer restore FILE.hipa -o FOLDER
The format is described in hipviewer's manual, in docs/hipa-format.md.
"""
_END_RECORD_BYTES = 22
_CHUNK, _INDEX_CHUNK = 1 << 20, 1 << 14


class ArchiveWriter:
    def __init__(self, file: IO[bytes], container: zipfile.ZipFile, index: IO[bytes]) -> None:
        self._file, self._container, self._index = file, container, index
        self._parts = 0

    def add_part(self, part: bytes, extents: Sequence[Extent]) -> None:
        self._parts += 1
        self._container.writestr(_member_info(f"part-{self._parts:06d}@{self._file.tell()}"), part)
        self._index.write(
            json.dumps([extent.to_json() for extent in extents], separators=(",", ":")).encode() + b"\n"
        )


@contextmanager
def writing_archive(path: Path) -> Iterator[ArchiveWriter]:
    """The index comes last, and only if the block succeeds. Without it, no file passes for a whole archive."""
    with (
        path.open("wb") as file,
        zipfile.ZipFile(file, "w") as container,
        tempfile.TemporaryFile(dir=path.parent) as index,
    ):
        container.writestr(_member_info("hipa.json"), json.dumps({"format": "hipa", "version": VERSION}))
        container.writestr(_member_info("README.txt"), _README_TEXT)
        with lzma.open(index, "wb", preset=2, check=lzma.CHECK_CRC32) as lines:
            yield ArchiveWriter(file, container, lines)
        index.seek(0)
        with container.open(_member_info(f"index@{file.tell()}"), "w") as member:
            shutil.copyfileobj(index, member)


def _member_info(name: str) -> zipfile.ZipInfo:
    """With no date, so that the same folder gives the same archive."""
    info = zipfile.ZipInfo(name)
    info.external_attr = 0o644 << 16
    return info


class ArchiveReader:
    """Reads what is left of an archive. Threads may share it.

    Attributes
    ----------
    is_complete
        Whether the index was found, which is written last. If not, there may have been more parts.
    is_truncated
        Whether the file lacks the end of a zip.
    """

    def __init__(self, path: Path, progress: Progress) -> None:
        if path.is_dir():
            raise FileError(path, "is a folder. Give a file that `hipviewer archive` wrote.")
        self.path, self.file = path, SalvagedFile(path)
        self._members = {member.number: member for member in find_members(self.file, progress)}
        if not self._members.keys() - {README}:
            if self.file.read_error:
                raise FileError(path, f"could not be read ({self.file.read_error}).")
            raise FileError(
                path,
                "is not a .hipa archive, or nothing is left of it. Give a file that `hipviewer archive` wrote.",
            )
        if self._is_intact(MANIFEST) and json.loads(self.part(MANIFEST))["version"] > VERSION:
            raise NewerFile(path)
        self.is_complete = INDEX in self._members
        self.is_truncated = self.file.read(max(self.file.size - _END_RECORD_BYTES, 0), 4) != b"PK\x05\x06"
        self._has_index = self._is_intact(INDEX)

    @property
    def shows_damage(self) -> bool:
        """Without a part being read. `is_sound` reads everything."""
        return not self._has_index or any(member.shift for member in self._members.values())

    def contents(self) -> Iterator[tuple[int, list[Extent] | None]]:
        """Each part's number and extents, which are None if neither the index nor the part can tell them."""
        return enumerate(self._indexed_extents(), 1) if self._has_index else self._contents_of_parts()

    def _indexed_extents(self) -> Iterator[list[Extent]]:
        unpacker, rest = lzma.LZMADecompressor(), b""
        try:
            for chunk in self._chunks(self._members[INDEX], _INDEX_CHUNK):
                *lines, rest = (rest + unpacker.decompress(chunk)).split(b"\n")
                for line in lines:
                    yield [Extent.from_json(each) for each in json.loads(line)]
            if not unpacker.eof:
                raise Unreadable
        except (lzma.LZMAError, EOFError, ValueError, TypeError, AttributeError, Unreadable) as error:
            raise FileError(self.path, "has an index that cannot be read. Copy it again.") from error

    def _contents_of_parts(self) -> Iterator[tuple[int, list[Extent] | None]]:
        """Where bytes are missing between two members, one number stands for all the parts that are lost there."""
        last_part, end = 0, 0
        for number, member in self._members.items():
            if number > last_part + 1 and member.stated_offset != end:
                yield last_part + 1, None
            if README < number < INDEX:
                extents, last_part = None, number
                with suppress(Unreadable):
                    extents = read_extents(self.part(number))
                yield number, extents
            end = member.stated_end

    def part(self, number: int) -> bytes:
        """Raises `Unreadable` if it is missing. Whether it is sound shows when it is decoded."""
        if (member := self._members.get(number)) is None:
            raise Unreadable
        return self.file.read(member.start, min(member.size, MAX_PART_BYTES))

    def share_through(self, number: int) -> float:
        """Of the file's bytes, those up to the end of a part. It is 0 for one that is missing."""
        member = self._members.get(number)
        return min(member.end / self.file.size, 1) if member else 0

    def is_sound(self, progress: Progress) -> bool:
        """Whether every byte of every member, and the zip's directory, are as they were written."""
        try:
            with zipfile.ZipFile(self.path) as container:
                listed = [(info.header_offset, info.CRC, info.file_size) for info in container.infolist()]
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
            return False
        return (
            not self.shows_damage
            and listed == [(member.offset, member.crc, member.size) for member in self._members.values()]
            and all(map(self._is_intact, progress.over(list(self._members))))
        )

    def _is_intact(self, number: int) -> bool:
        member, crc = self._members.get(number), 0
        if member is None or not 0 < member.size <= self.file.size - member.start:
            return False
        for chunk in self._chunks(member, _CHUNK):
            crc = zlib.crc32(chunk, crc)
        return crc == member.crc

    def _chunks(self, member: Member, size: int) -> Iterator[bytes]:
        for start in range(member.start, member.end, size):
            yield self.file.read(start, min(size, member.end - start))
