import errno
import json
import os
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from pydicom import uid

from hipviewer.codec.archive import members, restoring, survey
from hipviewer.codec.archive.names import windows_name
from hipviewer.codec.archive.restoring import check_archive, list_archive, restore_archive
from hipviewer.codec.archive.writing import archive_folder
from hipviewer.errors import Cancelled, FileError, OutputExists
from hipviewer.progress import Progress
from tests.codec.archive.folders import read_folder, series, write_folder

FILES = {"notes.txt": b"notes" * 900, **series(1), **series(2), **series(3)}
posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs links, or names that Windows forbids.")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """With a part for the notes and for each series."""
    root = tmp_path_factory.mktemp("archive")
    archive_folder(write_folder(root / "in", FILES), root / "a.hipa")
    return root / "a.hipa"


def offsets(archive):
    with zipfile.ZipFile(archive) as container:
        return {info.filename.partition("@")[0]: info.header_offset for info in container.infolist()}


def damaged(archive, tmp_path, *places):
    content = bytearray(archive.read_bytes())
    for place in places:
        content[place] ^= 0x55
    (tmp_path / "damaged.hipa").write_bytes(content)
    return tmp_path / "damaged.hipa"


def without(prefix):
    return {name: content for name, content in FILES.items() if not name.startswith(prefix)}


def test_it_is_a_zip_that_says_what_it_holds(archive):
    with zipfile.ZipFile(archive) as container:
        assert container.testzip() is None
        assert json.loads(container.read("hipa.json")) == {"format": "hipa", "version": 2}
        assert b"identifies patients" in container.read("README.txt")


@pytest.mark.parametrize(("only", "start"), [("1.2.3.2", "s2/"), ("./s2/", "s2/"), ("s2/1.dcm", "s2/1.dcm")])
def test_one_file_or_series_needs_only_its_part(archive, tmp_path, monkeypatch, only, start):
    decoded, decode = [], restoring.decode_part
    monkeypatch.setattr(restoring, "decode_part", lambda *arguments: decoded.append(1) or decode(*arguments))
    assert not restore_archive(archive, tmp_path, only=[only]).problems
    assert read_folder(tmp_path) == {
        name: content for name, content in FILES.items() if name.startswith(start)
    }
    assert len(decoded) <= 2  # a folder's own entry lies in the first part
    assert "no file, folder or series 's9'" in restore_archive(archive, tmp_path, only=["s9"]).problems[0]


@pytest.mark.parametrize("into", [1, 27, 35, 100, 600, 5000])
def test_damage_costs_only_the_part_that_it_hits(archive, tmp_path, into):
    path = damaged(archive, tmp_path, offsets(archive)["part-000003"] + into)
    report = restore_archive(path, tmp_path / "out")
    assert read_folder(tmp_path / "out") == without("s2/")
    assert sorted(problem.split()[0] for problem in report.problems) == sorted(series(2))
    assert check_archive(path).problems == report.problems


@pytest.mark.parametrize(
    ("member", "into"), [("hipa.json", 0), ("hipa.json", 45), ("part-000002", 19), ("index", 80)]
)
def test_damage_outside_the_parts_costs_no_file(archive, tmp_path, member, into):
    path = damaged(archive, tmp_path, offsets(archive)[member] + into)
    restore_archive(path, tmp_path / "out")
    assert read_folder(tmp_path / "out") == FILES
    assert "damaged outside its files" in check_archive(path).problems[0]


@pytest.mark.parametrize(
    ("member", "into", "lost"), [("part-000004", 900, "s3/"), ("part-000004", 0, "s3/"), ("index", 60, "-")]
)
def test_a_truncated_archive_says_so_and_gives_what_is_left(archive, tmp_path, member, into, lost):
    (tmp_path / "cut.hipa").write_bytes(archive.read_bytes()[: offsets(archive)[member] + into])
    assert "truncated" in " ".join(restore_archive(tmp_path / "cut.hipa", tmp_path / "out").problems)
    assert read_folder(tmp_path / "out") == without(lost)
    with pytest.raises(FileError, match="truncated"):
        list(list_archive(tmp_path / "cut.hipa"))


def test_a_damaged_number_does_not_cost_another_part(archive, tmp_path):
    (tmp_path / "b.hipa").write_bytes(archive.read_bytes().replace(b"part-000003", b"part-000002", 1))
    restore_archive(tmp_path / "b.hipa", tmp_path / "out")
    assert read_folder(tmp_path / "out") == FILES


@pytest.mark.parametrize(("part", "lost"), [(1, "notes"), (3, "s2/"), (4, "s3/")])
def test_a_part_that_is_lost_with_the_index_is_missed(archive, tmp_path, part, lost):
    places = offsets(archive)
    path = damaged(archive, tmp_path, places[f"part-{part:06d}"], places["index"] + 80)
    (problem,) = restore_archive(path, tmp_path / "out").problems
    assert f"lost the files at part {part}" in problem
    assert read_folder(tmp_path / "out") == without(lost)


@pytest.mark.parametrize(
    "syntax", [uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.ImplicitVRLittleEndian]
)
def test_a_series_includes_its_files_whose_pixels_are_not_coded(tmp_path, syntax):
    files = series(1, syntax)
    files["s1/cut.dcm"] = files["s1/0.dcm"][:-999]
    archive_folder(write_folder(tmp_path / "in", files | series(2)), tmp_path / "a.hipa")
    restore_archive(tmp_path / "a.hipa", tmp_path / "out", only=["1.2.3.1"])
    assert read_folder(tmp_path / "out") == files


def test_other_and_newer_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(FileError, match=r"not a \.hipa archive"):
        check_archive(__file__)
    with monkeypatch.context() as patch:
        patch.setattr(members, "VERSION", 3)
        archive_folder(write_folder(tmp_path / "in", {"a": b"a"}), tmp_path / "a.hipa")
    with pytest.raises(FileError, match="newer hipviewer"):
        check_archive(tmp_path / "a.hipa")


def test_nothing_is_written_over(archive, tmp_path):
    write_folder(tmp_path, {"notes.txt": b"other" * 900, "s1/0.dcm": FILES["s1/0.dcm"]})
    report = restore_archive(archive, tmp_path)
    assert read_folder(tmp_path) == FILES | {"notes.txt": b"other" * 900}
    assert [problem.split(",")[0] for problem in report.problems] == [
        "notes.txt exists already with other content"
    ]
    with pytest.raises(OutputExists):
        archive_folder(tmp_path, archive)
    with pytest.raises(FileError, match="one of the inputs"):
        archive_folder(tmp_path, tmp_path / "notes.txt", overwrite=True)


@pytest.mark.parametrize("name", ["../out.txt", "a/../../out.txt", "{}/out.txt"])
def test_no_name_leads_out_of_the_folder(tmp_path, monkeypatch, name):
    listed = survey.Survey.__iter__

    def renamed(self):
        return (replace(each, entry=replace(each.entry, name=name.format(tmp_path))) for each in listed(self))

    monkeypatch.setattr(survey.Survey, "__iter__", renamed)
    archive_folder(write_folder(tmp_path / "in", {"a": b"a"}), tmp_path / "a.hipa")
    assert "lead out" in restore_archive(tmp_path / "a.hipa", tmp_path / "out").problems[0]
    assert sorted(read_folder(tmp_path)) == ["a.hipa", "in/a"]


@posix
def test_links_are_named_and_never_followed(archive, tmp_path):
    elsewhere, folder = (
        write_folder(tmp_path / "elsewhere", {"b": b"b"}),
        write_folder(tmp_path / "in", {"a": b"a"}),
    )
    (folder / "s1").symlink_to(elsewhere)
    (folder / "notes.txt").symlink_to(elsewhere / "missing")
    os.mkfifo(folder / "pipe")
    report = archive_folder(folder, tmp_path / "a.hipa")
    assert (report.files, report.problem_count) == (1, 3)
    assert f"is a link to {elsewhere}," in report.problems[-1]
    assert len(restore_archive(tmp_path / "a.hipa", tmp_path / "out").notes) == 3
    assert len(check_archive(tmp_path / "a.hipa").notes) == 3
    assert "s1 is a link" in " ".join(restore_archive(archive, folder).problems)
    assert read_folder(elsewhere) == {"b": b"b"}


@posix
def test_names_that_windows_forbids(tmp_path, monkeypatch):
    files = {"10:30.txt": b"a", "aux/end.": b"b", "a\\..\\b\n": b"c", "Case": b"d", "case": b"e"}
    notes = archive_folder(write_folder(tmp_path / "in", files), tmp_path / "a.hipa").notes
    assert "Windows forbids 4 names" in notes[1]
    restore_archive(tmp_path / "a.hipa", tmp_path / "here")
    assert read_folder(tmp_path / "here") == read_folder(tmp_path / "in")
    monkeypatch.setattr(restoring, "local_name", windows_name)
    restore_archive(tmp_path / "a.hipa", tmp_path / "there")
    assert read_folder(tmp_path / "there").keys() > {"10%3A30.txt", "%61ux/end%2E", "a%5C..%5Cb%0A"}


def test_a_cancelled_run_or_a_changing_file_leaves_nothing(tmp_path):
    folder = write_folder(tmp_path / "in", series(1))
    progress = Progress(lambda fraction, _: fraction > 0.5 and progress.cancel())
    with pytest.raises(Cancelled):
        archive_folder(folder, tmp_path / "a.hipa", progress)
    touch = Progress(lambda fraction, _: fraction and os.utime(folder / "s1/0.dcm", (1, 1)))
    with pytest.raises(FileError, match=r"0\.dcm: changed while"):
        archive_folder(folder, tmp_path / "a.hipa", touch)
    assert list(tmp_path.iterdir()) == [folder]


def test_what_comes_or_changes_too_late_is_a_problem(tmp_path):
    folder = write_folder(tmp_path / "in", {"a": b"a", "b": b"b"})
    late = Progress(lambda fraction, _: fraction > 0.9 and write_folder(folder, {"a": b"aa", "c": b"c"}))
    changed, added = sorted(archive_folder(folder, folder / "a.hipa", late).problems)
    assert "a changed after it was read" in changed and "c came after" in added


def test_a_file_that_takes_the_name_meanwhile_is_not_replaced(tmp_path):
    rival = Progress(lambda *_: write_folder(tmp_path, {"a.hipa": b"other"}))
    with pytest.raises(OutputExists):
        archive_folder(write_folder(tmp_path / "in", {"a": b"a"}), tmp_path / "a.hipa", rival)
    assert (tmp_path / "a.hipa").read_bytes() == b"other"


def test_a_full_disk_is_named_and_leaves_no_half_file(archive, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(members.ArchiveWriter, "add_part", full)
    with pytest.raises(FileError, match=r"b\.hipa: could not be written .*Free space"):
        archive_folder(archive.parent / "in", tmp_path / "b.hipa")
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(FileError, match="disk that is full"):
        restore_archive(archive, tmp_path)
    assert not read_folder(tmp_path)
