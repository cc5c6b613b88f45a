"""Finding an archive's members, whatever has befallen the file.

They are found from their own headers, and not from the zip's directory, which is the first thing that a truncated
file loses. Each states its number and the offset at which it was written.
"""

import math
import os
import re
import struct
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from hipviewer.errors import FileError
from hipviewer.progress import Progress

MANIFEST, README, INDEX = -1, 0, sys.maxsize
"""The numbers of the members that are no parts. Parts count from 1."""
_NUMBERS = {b"hipa.json": MANIFEST, b"README.txt": README, b"index": INDEX}
_FIXED_OFFSETS = {b"hipa.json": 0, b"README.txt": 71}
_NAME = re.compile(rb"hipa\.json|README\.txt|(?P<key>index|part-(?P<number>\d+))@(?P<offset>\d+)")
_LOCAL_HEADER = struct.Struct("<4s10xII4xHH")
_SIGNATURE = b"PK\x03\x04"
_MAX_NAME_BYTES = 64
_SEARCH_BYTES = 1 << 20
_SECTOR = 4096


class SalvagedFile:
    """A file whose bad sectors read as zeros. It is opened for each read, so threads may share it.

    `read_error` is the system's reason, once a read has failed.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.read_error = path, ""
        try:
            with path.open("rb") as file:
                self.size = file.seek(0, os.SEEK_END)
        except FileNotFoundError as error:
            raise FileError(path, "does not exist. Check the name and the folder.") from error
        except OSError as error:
            raise FileError(path, f"could not be read ({error.strerror}).") from error

    def read(self, start: int, length: int) -> bytes:
        end = min(start + length, self.size)
        if (content := self._attempt(start, end)) is not None:
            return content
        borders = [start, *range(start - start % _SECTOR + _SECTOR, end, _SECTOR), end]
        return b"".join(
            self._attempt(first, last) or bytes(last - first) for first, last in pairwise(borders)
        )

    def _attempt(self, start: int, end: int) -> bytes | None:
        """Unbuffered, since reading ahead could meet a bad sector that is not wanted."""
        try:
            file = self.path.open("rb", buffering=0)
        except OSError as error:
            raise FileError(self.path, f"could no longer be read ({error.strerror}).") from error
        content = b""
        with file:
            try:
                file.seek(start)
                while start + len(content) < end and (more := file.read(end - start - len(content))):
                    content += more
            except OSError as error:
                self.read_error = error.strerror or str(error)
                return None
        return content


@dataclass(frozen=True, slots=True)
class Member:
    """Its header is at `offset`, and was written at `stated_offset`. Its `size` bytes are at `start`."""

    number: int
    offset: int
    stated_offset: int
    start: int
    size: int
    crc: int

    @property
    def shift(self) -> int:
        """The bytes that have been put in before it, less those that have been dropped."""
        return self.offset - self.stated_offset

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def stated_end(self) -> int:
        return self.end - self.shift

    def may_precede(self, other: "Member") -> bool:
        """Whether one archive can have been written with both, in this order."""
        if self.number >= other.number:
            return False
        if self.shift == other.shift:
            return True
        if self.number + 1 == other.number:
            return self.stated_end == other.stated_offset
        return self.stated_end <= other.stated_offset


def find_members(file: SalvagedFile, progress: Progress) -> list[Member]:
    """In order, and each number at most once."""
    return _outermost(_walk(file, progress))


def _outermost(found: Iterable[Member]) -> list[Member]:
    """Without those of any archive that is stored inside this one, which a search after damage also meets.

    Those have a greater shift than the part that holds them. So of two members that contradict each other, the one
    with the greater shift goes, unless it lies where it was written.
    """

    def doubt(member: Member) -> float:
        return member.shift or -math.inf

    members: list[Member] = []
    inner_shift = None
    for member in found:
        if member.number == MANIFEST and members and member.shift != members[-1].shift:
            inner_shift = member.shift
        if member.shift == inner_shift:
            continue
        inner_shift = None
        while members and doubt(members[-1]) > doubt(member) and not members[-1].may_precede(member):
            if (gone := members.pop()).number == INDEX:
                members = [each for each in members if each.shift != gone.shift]
        if not members or members[-1].may_precede(member):
            members.append(member)
    return members


def _walk(file: SalvagedFile, progress: Progress) -> Iterator[Member]:
    """Go from header to header. Where the next is not in its place, search from the last one on."""
    member = _member_at(file, 0) or _search(file, 0, progress)
    while member is not None:
        progress.check()
        yield member
        member = _successor(file, member) or _search(file, member.offset + 1, progress)


def _successor(file: SalvagedFile, member: Member) -> Member | None:
    """Either its number or its offset vouches for it, so that a damaged digit costs nothing."""
    found = _member_at(file, member.end)
    if found is None or member.number == INDEX:
        return None
    if found.number == member.number + 1:
        return replace(found, stated_offset=member.stated_end)
    if found.stated_offset == member.stated_end:
        return found if found.number == INDEX else replace(found, number=member.number + 1)
    return None


def _search(file: SalvagedFile, start: int, progress: Progress) -> Member | None:
    for offset in range(start, file.size, _SEARCH_BYTES):
        progress.check()
        for signature in re.finditer(_SIGNATURE, file.read(offset, _SEARCH_BYTES + len(_SIGNATURE) - 1)):
            if member := _member_at(file, offset + signature.start()):
                return member
    return None


def _member_at(file: SalvagedFile, offset: int) -> Member | None:
    header = file.read(offset, _LOCAL_HEADER.size + _MAX_NAME_BYTES).ljust(_LOCAL_HEADER.size, b"\0")
    signature, crc, size, name_length, extra_length = _LOCAL_HEADER.unpack_from(header)
    name = _NAME.fullmatch(header[_LOCAL_HEADER.size :][:name_length])
    if signature != _SIGNATURE or name is None:
        return None
    return Member(
        number=int(name["number"] or _NUMBERS[name["key"] or name[0]]),
        offset=offset,
        stated_offset=int(name["offset"] or _FIXED_OFFSETS[name[0]]),
        start=offset + _LOCAL_HEADER.size + name_length + extra_length,
        size=size,
        crc=crc,
    )
