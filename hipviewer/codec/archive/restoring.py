"""Listing, checking and restoring an archive."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from os import PathLike
from pathlib import Path

from hipviewer.codec.archive.batches import map_parts
from hipviewer.codec.archive.entries import FILE, FOLDER, LEFT_OUT, ArchiveEntry, Extent
from hipviewer.codec.archive.members import ArchiveReader
from hipviewer.codec.archive.names import leads_outside, local_name
from hipviewer.codec.archive.part import decode_part, working_size
from hipviewer.codec.archive.report import ArchiveReport
from hipviewer.codec.container import Unreadable
from hipviewer.codec.stack.self_test import check_arithmetic
from hipviewer.errors import FileError
from hipviewer.files import atomic_path, check_output_folder, is_link
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import counted

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT)
Piece = tuple[Extent, memoryview | None]
"""An extent, and its bytes unless they are lost."""


class _NotRestored(Exception):
    """Its text follows the file's name."""


def list_archive(
    path: str | PathLike[str], progress: Progress = SILENT, *, only: Sequence[str] = ()
) -> Iterator[ArchiveEntry]:
    """Go through what an archive holds, series by series, without decoding it.

    Parameters
    ----------
    path
        A .hipa file.
    only
        As for `restore_archive`.

    Returns
    -------
    Iterator of ArchiveEntry
        Of a truncated archive, it gives what is left and then raises `FileError`.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("tables/2026").mkdir(parents=True)
    >>> _ = hipviewer.archive_folder("tables", "tables.hipa")
    >>> [(entry.name, entry.kind) for entry in hipviewer.list_archive("tables.hipa")]
    [('2026', 'folder')]
    """
    reader, report = ArchiveReader(Path(path), progress), ArchiveReport()
    for _, extents in _chosen_parts(reader, only, report):
        progress.check()
        yield from (extent.entry for extent in extents if extent.offset == 0)
    if report.problems:
        raise FileError(path, report.problems[-1].removeprefix(f"{path} "))


def check_archive(
    path: str | PathLike[str], progress: Progress = SILENT, *, only: Sequence[str] = ()
) -> ArchiveReport:
    """Decode an archive and test it against its checksums, and write nothing.

    Parameters
    ----------
    path
        A .hipa file.
    only
        As for `restore_archive`.

    Returns
    -------
    ArchiveReport
        Its `problems` name what is damaged.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("empty").mkdir()
    >>> _ = hipviewer.archive_folder("empty", "empty.hipa")
    >>> hipviewer.check_archive("empty.hipa").problems
    []
    """
    reader = ArchiveReader(Path(path), progress)
    report = ArchiveReport(archive_size=reader.file.size)
    for entry, pieces in _files(reader, only, report, progress.part(0, 0.97)):
        try:
            report.size += sum(map(len, _content(entry, pieces)))
            report.files += entry.kind == FILE
        except _NotRestored as failure:
            report.add_problem(f"{entry.name} {failure}")
    if not only and not report.problems and not reader.is_sound(progress.part(0.97, 1)):
        report.add_problem(
            f"{path} is damaged outside its files, which are all sound. Restore it, and archive again."
        )
    _note_read_error(reader, report)
    report.summarise(f"Found {counted(report.files, 'file')} of {report.size:,} bytes intact in {path}.")
    return report


def restore_archive(
    path: str | PathLike[str],
    folder: str | PathLike[str],
    progress: Progress = SILENT,
    *,
    only: Sequence[str] = (),
) -> ArchiveReport:
    """Write an archive's files into a folder. Nothing is written outside it, or over a file.

    Parameters
    ----------
    path
        A .hipa file. If it is damaged or truncated, all that is left of it is restored.
    folder
        It is made if need be. A file that is already there as in the archive counts as restored.
    only
        Names of files or folders in the archive, or Series Instance UIDs; by default all.

    Returns
    -------
    ArchiveReport
        Its `problems` name the files that were lost or not written.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("letters").mkdir()
    >>> _ = Path("letters/a.txt").write_text("Dear editor")
    >>> _ = hipviewer.archive_folder("letters", "letters.hipa")
    >>> _ = hipviewer.restore_archive("letters.hipa", "letters-again")
    >>> Path("letters-again/a.txt").read_text()
    'Dear editor'
    """
    reader, folder = ArchiveReader(Path(path), progress), Path(folder)
    report = ArchiveReport(archive_size=reader.file.size)
    _prepare_folder(folder)
    for entry, pieces in _files(reader, only, report, progress):
        try:
            _restore_entry(entry, pieces, folder, report)
        except _NotRestored as failure:
            report.add_problem(f"{entry.name} {failure}")
        except (OSError, FileError, UnicodeError) as error:
            cause = error.__cause__ if isinstance(error, FileError) else error
            if isinstance(cause, OSError) and cause.errno in _DISK_IS_FULL:
                raise FileError(
                    folder,
                    f"is on a disk that is full, after {counted(report.files, 'whole file')}. Free space and restore "
                    "again, which keeps those.",
                ) from error
            reason = error.reason if isinstance(error, FileError) and cause is None else _refusal(cause)
            report.add_problem(f"{entry.name} {reason}")
    if reader.shows_damage and not report.problems:
        report.add_note(f"{path} is damaged, which cost none of these files. Replace it with a sound copy.")
    _note_read_error(reader, report)
    report.summarise(f"Restored {counted(report.files, 'file')} of {report.size:,} bytes to {folder}.")
    return report


def _note_read_error(reader: ArchiveReader, report: ArchiveReport) -> None:
    if reason := reader.file.read_error:
        report.add_note(
            f"Some of {reader.path} could not be read ({reason}). The fault may lie with the disk or its connection, "
            "so try again before you give anything up."
        )


def _prepare_folder(folder: Path) -> None:
    """One refusal now, rather than one for each file after hours of decoding."""
    try:
        check_output_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(folder, f"could not be made ({error.strerror}). Choose another folder.") from error
    if not os.access(folder, os.W_OK):
        raise FileError(folder, "is read-only. Choose another folder.")


def _refusal(cause: BaseException | None) -> str:
    if isinstance(cause, OSError) and cause.errno not in (errno.EINVAL, errno.EILSEQ, errno.ENAMETOOLONG):
        return f"could not be written ({cause.strerror})."
    return "has a name that this disk forbids, or that is too long for it. Restore it to another disk."


def _restore_entry(entry: ArchiveEntry, pieces: Iterable[Piece], folder: Path, report: ArchiveReport) -> None:
    if leads_outside(entry.name):
        raise _NotRestored("has a name that could lead out of the folder, and was not written.")
    name = local_name(entry.name)
    target = folder / name
    if entry.kind == FOLDER:
        _make_folders(folder, name.split("/"), entry.mode)
        return
    _make_folders(folder, name.split("/")[:-1])
    _write_file(entry, _content(entry, pieces), target)
    report.files, report.size = report.files + 1, report.size + entry.size
    if name != entry.name:
        report.add_note(f"{entry.name} was restored as {name}, since Windows forbids its name.")


def _make_folders(root: Path, names: Sequence[str], mode: int = 0o777) -> None:
    for depth in range(1, len(names) + 1):
        folder = root.joinpath(*names[:depth])
        with suppress(FileExistsError):
            folder.mkdir(mode & 0o777 | 0o700 if depth == len(names) else 0o777)
        if is_link(folder.lstat()):
            raise _NotRestored(
                f"was not written, since {folder} is a link, which could lead out of the folder."
            )
        if not folder.is_dir():
            raise _NotRestored(f"was not written, since {folder} is a file.")


def _write_file(entry: ArchiveEntry, content: Iterator[memoryview], target: Path) -> None:
    taken = _NotRestored(
        "exists already with other content, and was not replaced. Restore it to another folder."
    )
    if os.path.lexists(target):
        if is_link(target.lstat()) or not target.is_file() or target.stat().st_size != entry.size:
            raise taken
        with target.open("rb") as file:
            if any(file.read(len(piece)) != piece.tobytes() for piece in content):
                raise taken
        return
    with atomic_path(target, sync=False, overwrite=False) as draft:
        draft.touch(entry.mode & 0o777 | 0o600, exist_ok=False)
        with draft.open("wb") as file:
            file.writelines(content)
        with suppress(OSError, OverflowError):  # some disks keep no such date
            os.utime(draft, (entry.modified, entry.modified))
        if not entry.mode & stat.S_IWUSR:
            with suppress(OSError):  # nor permissions
                draft.chmod(draft.stat().st_mode & 0o555)
        if os.path.lexists(target):
            raise taken


def _content(entry: ArchiveEntry, pieces: Iterable[Piece]) -> Iterator[memoryview]:
    done = 0
    for extent, content in pieces:
        if extent.offset != done or (content is None and extent.length):
            break
        done += extent.length
        yield content or memoryview(b"")
    if done != entry.size:
        raise _NotRestored(
            "is lost: its part of the archive is damaged or missing. Get it from another copy."
        )


@dataclass(frozen=True)
class _ReadPart:
    extents: list[Extent]
    part: bytes | None
    size: int
    end: float


def _files(
    reader: ArchiveReader, only: Sequence[str], report: ArchiveReport, progress: Progress
) -> Iterator[tuple[ArchiveEntry, Iterator[Piece]]]:
    """Each chosen file and folder, with its pieces as they are decoded."""

    def jobs() -> Iterator[_ReadPart]:
        done = 0.0
        for number, extents in _chosen_parts(reader, only, report):
            part, size = None, 0
            with suppress(Unreadable):
                content = reader.part(number)
                part, size = content, working_size(content)
            done = max(done, reader.share_through(number))
            yield _ReadPart(extents, part, size, done)

    def decode(job: _ReadPart) -> tuple[list[Piece], float]:
        decoded: dict[Extent, memoryview] = {}
        try:
            decoded = dict(decode_part(job.part, progress.quiet())) if job.part else {}
        except Unreadable:
            check_arithmetic()  # nobody must be told that a sound archive is damaged
        return [(extent, decoded.get(extent)) for extent in job.extents], job.end

    def pieces() -> Iterator[Piece]:
        for decoded, fraction in map_parts(decode, jobs(), lambda job: job.size):
            for extent, content in decoded:
                entry = extent.entry
                if entry.kind == LEFT_OUT:
                    report.add_note(f"{entry.name} is not in the archive: it {entry.description}.")
                else:
                    yield extent, content
            progress.report(fraction)

    return groupby(pieces(), lambda piece: piece[0].entry)


def _chosen_parts(
    reader: ArchiveReader, only: Sequence[str], report: ArchiveReport
) -> Iterator[tuple[int, list[Extent]]]:
    """Each part that holds something chosen, with those extents. What cannot be known goes into the report."""
    wanted = {name.replace(os.sep, "/").removeprefix("./").rstrip("/") for name in only}
    unmatched = set(wanted)
    for number, extents in reader.contents():
        if extents is None:
            report.add_problem(
                f"{reader.path} has lost the files at part {number}, and the index that would name them."
            )
            continue
        chosen = []
        for extent in extents:
            steps = extent.entry.name.split("/")
            keys = {
                extent.entry.series or extent.entry.name,
                *("/".join(steps[:end]) for end in range(1, len(steps) + 1)),
            }
            unmatched -= keys
            if not wanted or keys & wanted:
                chosen.append(extent)
        if chosen:
            yield number, chosen
    if not reader.is_complete:
        report.add_problem(
            f"{reader.path} is truncated, or damaged at its end, so files may be missing. Copy it again."
        )
    elif reader.is_truncated:
        report.add_problem(
            f"{reader.path} is truncated or altered, though only after its last file. Copy it again."
        )
    for name in sorted(unmatched):
        report.add_problem(f"{reader.path} holds no file, folder or series '{name}'.")
