"""Damage of any kind costs only the parts that it hits."""

import errno
import io
import os
import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from hipviewer.codec.archive import plan
from hipviewer.codec.archive.restoring import check_archive, restore_archive
from hipviewer.codec.archive.writing import archive_folder
from hipviewer.errors import FileError
from tests.codec.archive.folders import read_folder, write_folder

KEPT = Path(__file__).parent / "format-1" / "simulated.hipa"
SECTOR = 4096


def noise_files(names, seed):
    random = np.random.default_rng(seed)
    return {name: random.bytes(17_000) for name in names}


@pytest.fixture(scope="module", params=["a", "c", "e"], ids=["first", "middle", "last"])
def sample(request, tmp_path_factory):
    """An archive with a part for each file, one of which is itself an archive of more parts than that."""
    root = tmp_path_factory.mktemp("damage")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_SMALL_PART_BYTES", 1000)
        archive_folder(write_folder(root / "inner", noise_files("abcdefg", 0)), root / "inner.hipa")
        files = noise_files("abcde", 1) | {request.param: (root / "inner.hipa").read_bytes()}
        archive_folder(write_folder(root / "in", files), root / "a.hipa")
    with zipfile.ZipFile(root / "a.hipa") as container:
        headers = [info.header_offset for info in container.infolist()]
    parts = dict(zip(files, pairwise(headers[2:]), strict=True))
    return (root / "a.hipa").read_bytes(), files, headers, parts


def some_range(random, size, headers):
    """Half of them start at a header, since little of a file is one."""
    start = int(random.choice([random.integers(size), random.choice(headers) + random.integers(-2, 60)]))
    start = min(max(start, 0), size - 1)
    return start, min(start + int(2 ** random.uniform(0, 15.5)), size)


def spared(parts, ranges):
    return {name for name, (low, high) in parts.items() if all(b <= low or high <= a for a, b in ranges)}


def assert_only_those_are_lost(path, files, must_come_back, folder):
    report = restore_archive(path, folder)
    restored = read_folder(folder)
    assert restored.items() <= files.items()
    assert restored.keys() >= must_come_back
    assert report.problems or restored == files


DAMAGES = {
    "overwritten": lambda content, a, b, random: (content[:a] + random.bytes(b - a) + content[b:], (a, b)),
    "dropped": lambda content, a, b, _: (content[:a] + content[b:], (a, b)),
    "put in": lambda content, a, b, random: (content[:a] + random.bytes(b - a) + content[a:], (a, a)),
    "repeated": lambda content, a, b, _: (content[:b] + content[a:], (b, b)),
    "cut off": lambda content, a, b, _: (content[:a], (a, len(content))),
}


@pytest.mark.parametrize("kind", DAMAGES)
def test_changed_bytes_cost_only_their_parts(sample, tmp_path, kind):
    content, files, headers, parts = sample
    random = np.random.default_rng(1)
    for trial in range(12):
        damaged, hit = DAMAGES[kind](content, *some_range(random, len(content), headers[1:]), random)
        if len(damaged) < headers[2]:
            continue
        (path := tmp_path / "a.hipa").write_bytes(damaged)
        assert_only_those_are_lost(path, files, spared(parts, [hit]), tmp_path / str(trial))


def test_a_truncated_archive_with_a_gap_gives_what_is_left(sample, tmp_path):
    content, files, _, parts = sample
    gap, end = (parts["b"][0] - 50, parts["b"][0] + 50), parts["e"][1] - 9
    (path := tmp_path / "a.hipa").write_bytes(content[: gap[0]] + content[gap[1] : end])
    assert_only_those_are_lost(path, files, {"c", "d"}, tmp_path / "out")


def with_bad_sectors(patch, path, start, end):
    class Failing(io.FileIO):
        def read(self, size):
            if self.tell() < end and start < self.tell() + size:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return super().read(size)

    usual = Path.open
    patch.setattr(Path, "open", lambda self, *a, **k: Failing(self) if self == path else usual(self, *a, **k))


def test_bad_sectors_cost_only_their_parts(sample, tmp_path):
    content, files, headers, parts = sample
    (path := tmp_path / "a.hipa").write_bytes(content)
    for header in [*headers[1:], len(content) - 1]:
        sector = header - header % SECTOR, header - header % SECTOR + SECTOR
        with pytest.MonkeyPatch.context() as patch:
            with_bad_sectors(patch, path, *sector)
            assert_only_those_are_lost(path, files, spared(parts, [sector]), tmp_path / str(header))
            assert os.strerror(errno.EIO) in check_archive(path).notes[0]


def test_a_disk_that_gives_nothing_is_named_as_the_cause(monkeypatch):
    with_bad_sectors(monkeypatch, KEPT, 0, KEPT.stat().st_size)
    with pytest.raises(FileError, match=f"could not be read .{os.strerror(errno.EIO)}"):
        check_archive(KEPT)


def test_a_kept_archive_that_has_shifted_comes_back_and_is_not_called_sound(tmp_path):
    (path := tmp_path / "a.hipa").write_bytes(bytes(7) + KEPT.read_bytes())
    report = restore_archive(path, tmp_path / "out")
    assert (report.files, report.problems) == (check_archive(KEPT).files, [])
    assert "is damaged" in report.notes[-1]
    assert "damaged outside its files" in check_archive(path).problems[0]
