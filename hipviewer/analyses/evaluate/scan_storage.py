"""Scans on disk: so that an interrupted scan resumes, and so that a long one does not fill the memory."""

import hashlib
import json
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hipviewer.detection.scan import Scan
from hipviewer.errors import FileError
from hipviewer.files import home, write_bytes
from hipviewer.io.zipped_arrays import read_zipped, zipped_bytes
from hipviewer.schema import SCHEMAS
from hipviewer.serialization import from_tree, to_tree

SCANS_IN_MEMORY = 200
_MAX_RECORD_BYTES = 1 << 32
_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_ARRAY = "$array"
_clean_ups: ContextVar[ExitStack | None] = ContextVar("clean_ups", default=None)


def _folder() -> Path:
    return home() / "unfinished-scans"


def _packed(value: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def refer(array: Any) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {_ARRAY: name}

    tree = json.dumps(to_tree(value, refer))
    return zipped_bytes(arrays, {"tree": tree.encode()}, compress=True)


def _unpacked(kind: Any, source: Path | bytes) -> Any:
    arrays, others = read_zipped(source, _MAX_RECORD_BYTES)
    tree = json.loads(
        others["tree"], object_hook=lambda each: arrays[each[_ARRAY]] if _ARRAY in each else each
    )
    return from_tree(kind, tree)


class ScanJournal:
    """A file for each finished exam, until the whole scan is done. They hold marks, and no names.

    `method` says all that the marks depend on besides the exam.
    """

    def __init__(self, method: str) -> None:
        self._path = _folder() / hashlib.sha256(method.encode()).hexdigest()[:24]
        with suppress(OSError):
            for other in _folder().iterdir():
                if other != self._path and time.time() > other.stat().st_mtime + _MAX_UNUSED_SECONDS:
                    shutil.rmtree(other, ignore_errors=True)

    def read(self, key: str, kind: Any) -> Any:
        """None if it is missing, or was cut short by a crash."""
        with suppress(FileError, ValueError, KeyError):
            return _unpacked(kind, self._path / key[:2] / key)
        return None

    def write(self, key: str, value: Any) -> None:
        with suppress(FileError):  # a home folder that is full or read-only costs only the resuming
            write_bytes(self._path / key[:2] / key, _packed(value), sync=False, overwrite=True)

    def finish(self, keys: Iterable[str]) -> None:
        """Delete these records, at once or at the end of `resumable_to_the_end`."""
        if (later := _clean_ups.get()) is None:
            self._delete(keys)
        else:
            later.callback(self._delete, keys)

    def _delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(OSError):
                (self._path / key[:2] / key).unlink()
                (self._path / key[:2]).rmdir()
                self._path.rmdir()


@contextmanager
def resumable_to_the_end() -> Iterator[None]:
    """Keep the journals of scans in the block until it succeeds, so that a failure to write them up loses nothing."""
    later = ExitStack()
    token = _clean_ups.set(later)
    try:
        yield
    finally:
        _clean_ups.reset(token)
    later.close()


class ScanShelf:
    """Holds the first scans as they are, and the others in a temporary file, which lasts as long as any of them."""

    def __init__(self) -> None:
        self._count, self._lock = 0, threading.Lock()
        self._file: Any = None
        self.load = lru_cache(maxsize=8)(self._load)

    def add(self, scan: Scan) -> Scan:
        self._count += 1
        if self._count <= SCANS_IN_MEMORY:
            return scan
        content = _packed(scan)
        try:
            with self._lock:
                if self._file is None:
                    # The system's temporary folder may be memory.
                    _folder().mkdir(parents=True, exist_ok=True)
                    self._file = tempfile.TemporaryFile(dir=_folder())  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                offset = self._file.seek(0, 2)
                self._file.write(content)
                self._file.flush()
        except OSError as error:
            reason = f"could not hold the scans ({error.strerror}). Free space there, or set HIPVIEWER_HOME."
            raise FileError(_folder(), reason) from error
        shelved = object.__new__(_ShelvedScan)
        vars(shelved).update(
            probability=scan.probability, window=scan.window, place=(self, offset, len(content))
        )
        return shelved

    def _load(self, offset: int, size: int) -> Scan:
        with self._lock:
            self._file.seek(offset)
            content = self._file.read(size)
        return _unpacked(Scan, content)


class _ShelvedScan(Scan):
    """Reads its arrays whenever they are asked for."""

    def __getattr__(self, name: str) -> Any:
        if name not in ("marks", "candidates", "score_map"):
            raise AttributeError(name)
        shelf, offset, size = self.place
        return getattr(shelf.load(offset, size), name)


SCHEMAS[_ShelvedScan] = SCHEMAS[Scan]
