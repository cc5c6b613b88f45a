import os
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from hipviewer.codec.archive import plan, sections
from hipviewer.codec.archive.recipes import read_deflate, runs_recipe, write_deflate, write_runs
from hipviewer.codec.archive.restoring import check_archive, list_archive, restore_archive
from hipviewer.codec.archive.writing import archive_folder
from tests.codec.archive.folders import (
    dicom,
    gzipped,
    nifti,
    read_folder,
    series,
    span_kinds,
    tissue,
    write_folder,
)

SIGNED = tissue().astype(np.int16) - 1000
REALS = tissue() * np.random.default_rng(0).normal(1, 0.001, SIGNED.shape)
CODED = {
    "implicit": (lambda: series(1, uid.ImplicitVRLittleEndian), "samples"),
    "big-endian": (lambda: series(1, uid.ExplicitVRBigEndian), "samples"),
    "signed, with a trailer": (lambda: {"a": dicom(SIGNED) + b"\xfc\xff\xfc\xffOB\0\0\2\0\0\0zz"}, "samples"),
    "8 bits, padded": (lambda: {"a": dicom(tissue((3, 61, 63), top=255).astype(np.uint8))}, "samples"),
    "colour": (lambda: {"a": dicom(tissue((3, 64, 64), top=255).T.astype(np.uint8), samples=3)}, "samples"),
    "RLE": (lambda: series(1, uid.RLELossless), "rle"),
    "RLE, signed frames": (lambda: {"a": dicom(SIGNED, uid.RLELossless)}, "rle"),
    **{
        f"lossless JPEG {number}": (
            lambda number=number: {"a": dicom(tissue(), uid.JPEGLossless, predictor=number)},
            "jpeg",
        )
        for number in range(1, 8)
    },
    "NIfTI, big-endian": (lambda: {"a.nii": nifti(SIGNED, ">")}, "samples"),
    "NIfTI, float": (
        lambda: {"a.nii": nifti(np.where(SIGNED > 900, np.nan, SIGNED // 8 / 3).astype("f4"))},
        "samples",
    ),
    "NIfTI, reals": (lambda: {"a.nii": nifti(REALS.astype("f4"), ">")}, "samples"),
    "NIfTI, doubles": (lambda: {"a.nii.gz": gzipped(nifti(REALS))}, "deflate"),
    "NIfTI, a pair": (
        lambda: {"a.hdr": nifti(SIGNED)[:108] + bytes(240), "a.img": SIGNED.tobytes()},
        "samples",
    ),
    "NIfTI, 32 bits": (lambda: {"a.nii.gz": gzipped(nifti(SIGNED.astype("i4") // 8 * 70_000))}, "deflate"),
    "gzip, two members": (lambda: {"a.nii.gz": gzipped(nifti(SIGNED), 1) + gzipped(b"more")}, "deflate"),
    "gzip, by libdeflate": (lambda: {"a.nii.gz": imagecodecs.gzip_encode(nifti(SIGNED))}, "deflate"),
}


def round_trip(tmp_path, files):
    report = archive_folder(write_folder(tmp_path / "in", files), tmp_path / "a.hipa")
    assert not restore_archive(tmp_path / "a.hipa", tmp_path / "out").problems
    assert read_folder(tmp_path / "out") == files
    assert (report.files, report.size) == (len(files), sum(map(len, files.values())))
    return span_kinds(tmp_path / "a.hipa")


@pytest.mark.parametrize("name", CODED)
def test_pixels_are_coded_and_the_file_comes_back(tmp_path, name):
    make, kind = CODED[name]
    assert kind in round_trip(tmp_path, make())


def test_whatever_cannot_be_coded_is_kept_as_it_is(tmp_path):
    whole, volume = dicom(tissue()), gzipped(nifti(tissue()))
    files = {
        "empty": b"",
        "ü ∂/noise.bin": np.random.default_rng(0).bytes(40_000),
        "jpeg-ls.dcm": dicom(tissue(), uid.JPEGLSLossless),
        "deflated.dcm": dicom(tissue(), uid.DeflatedExplicitVRLittleEndian),
        "cut.dcm": whole[:-999],
        "garbled.dcm": dicom(tissue(), uid.RLELossless)[:-3000] + bytes(3000),
        "cut.nii.gz": volume[:900],
        "noise.nii": nifti(np.random.default_rng(0).integers(0, 1 << 31, (4, 20, 20), np.int32)),
    }
    assert round_trip(tmp_path, files) == {"packed", "stored"}


def test_files_larger_than_a_part_are_cut(tmp_path, monkeypatch):
    for name in "PART_BYTES", "_STACK_PIXELS", "_DEEP_STACK_PIXELS", "_SMALL_PART_BYTES":
        monkeypatch.setattr(plan, name, 70_000)
    values = tissue((40, 50, 60))
    files = {"a.nii.gz": gzipped(nifti(values)), "b.dcm": dicom(values), "c.txt": b"text " * 40_000}
    assert round_trip(tmp_path, files) >= {"deflate", "samples"}
    assert [entry.name for entry in list_archive(tmp_path / "a.hipa")] == ["c.txt", "a.nii.gz", "b.dcm"]
    assert check_archive(tmp_path / "a.hipa").files == 3


def test_a_fault_in_the_coder_costs_size_and_never_content(tmp_path, monkeypatch):
    encode = sections.encode_samples
    monkeypatch.setattr(sections, "encode_samples", lambda samples, *rest: encode(samples ^ 1, *rest))
    assert "samples" not in round_trip(tmp_path, series(1))


def test_empty_folders_dates_and_privacy_come_back(tmp_path):
    folder = write_folder(tmp_path / "in", {"a.txt": b"a"})
    (folder / "x" / "y").mkdir(parents=True)
    (folder / "a.txt").chmod(0o400)
    os.utime(folder / "a.txt", (1e9, 1e9))
    archive_folder(folder, folder / "self.hipa")
    archive_folder(folder, folder / "self.hipa", overwrite=True)
    restore_archive(folder / "self.hipa", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").rglob("*")) == ["a.txt", "x", "y"]
    status = (tmp_path / "out" / "a.txt").stat()
    assert (status.st_mtime, status.st_mode) == (1e9, (folder / "a.txt").stat().st_mode)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 9), st.integers(0, 4), st.sampled_from([1, 3, 40, 256]), st.integers(1, 90_000))
def test_any_deflate_stream_is_written_again(level, strategy, symbols, size):
    content = np.random.default_rng(size).integers(0, symbols, size, np.uint8).tobytes()
    stream, written, held = gzipped(content, level, strategy), b"", b""
    for blocks in read_deflate(BytesIO(stream), 10, 50_000):
        written += write_deflate(blocks.content.tobytes(), blocks.recipe(), len(blocks.stream))
        held += blocks.content[blocks.window :].tobytes()
    assert held == content
    assert stream[10:].startswith(written)
    assert len(stream) - 10 - len(written) in (8, 9)


@pytest.mark.parametrize("level", [1, 6, 9])
def test_zlib_is_predicted_almost_without_a_miss(level):
    if "ng" in zlib.ZLIB_RUNTIME_VERSION:
        pytest.skip("This Python has zlib-ng.")
    stream = zlib.compress(tissue((20, 60, 60), top=300).tobytes(), level, wbits=-15)
    assert len(next(read_deflate(BytesIO(stream), 0, 1 << 20)).recipe()) < len(stream) / 80


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 128), st.integers(0, 2), st.booleans()), min_size=1, max_size=12))
def test_any_choice_of_runs_is_written_again(packets):
    segment, pixels = b"", b""
    for length, value, is_run in packets:
        literal = bytes(index * value // 3 % 2 for index in range(length))
        is_run = is_run and length > 1
        segment += bytes([257 - length, value]) if is_run else bytes([length - 1]) + literal
        pixels += bytes([value]) * length if is_run else literal
    frame = np.frombuffer(pixels + b"\7\7", np.uint8)[None]
    assert write_runs(frame, *runs_recipe(frame, 0, segment)) == segment
