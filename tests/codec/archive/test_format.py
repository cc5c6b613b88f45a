import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hipviewer.codec.archive.restoring import check_archive
from hipviewer.codec.archive.writing import archive_folder
from hipviewer.codec.stack import coding, self_test, stripe
from hipviewer.codec.stack.coding import decode_stack
from tests.codec.archive.folders import read_folder, series, span_kinds, tissue, write_folder
from tests.codec.archive.reference_archive import read_archive
from tests.codec.archive.reference_slices import decode_slices

KEPT = [Path(__file__).parent / f"format-{version}" / "simulated.hipa" for version in (1, 2)]
RESTORE = """
import sys, hipviewer
from hipviewer.codec.stack.self_test import check_arithmetic
check_arithmetic()
for number, archive in enumerate(sys.argv[2:]):
    assert not hipviewer.restore_archive(archive, f"{sys.argv[1]}/{number}").problems
"""


def assert_are_the_kept_files(files, archive):
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert digests == json.loads(archive.with_name("sha256.json").read_text())


@pytest.mark.parametrize(
    "processor", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["this", "with no vectors or FMA"]
)
def test_an_archive_of_each_format_gives_the_same_files_on_any_processor(tmp_path, processor):
    assert span_kinds(KEPT[0]) == {"packed", "stored", "samples", "rle", "jpeg", "deflate"}
    command = [sys.executable, "-c", RESTORE, tmp_path, *KEPT]
    subprocess.run(command, env=os.environ | processor, check=True, capture_output=True)
    for number, archive in enumerate(KEPT):
        assert_are_the_kept_files(read_folder(tmp_path / str(number)), archive)


@pytest.mark.parametrize("archive", KEPT, ids=["1", "2"])
def test_the_description_gives_the_same_files_from_their_slices(archive):
    """The reference would take a minute over these slices, so the next test has fewer."""
    assert_are_the_kept_files(read_archive(archive, decode_stack), archive)


def test_the_description_gives_the_same_slices(monkeypatch):
    def looking_back(sample, _):
        alone, back = (sample.fit(taps, count)[0] for taps, count in (((12, 0, 0), 3), ((30, 21, 5), 7)))
        return [stripe.StackModel(hidden_units=32, learning_interval=2, alone=alone, looking_back=back)]

    monkeypatch.setattr(coding, "_models_to_try", looking_back)
    monkeypatch.setattr(
        coding.Widths, "of", lambda counts: coding.Widths(np.arange(len(counts)) ** 2 % 7 - 3)
    )
    values = (tissue((3, 21, 40), top=200) ** 1.2).astype(np.uint16)
    assert np.array_equal(decode_slices(coding.encode_stack(values), values.shape), values)


def test_an_installation_that_rounds_otherwise_writes_nothing_and_blames_no_archive(tmp_path, monkeypatch):
    new_network = stripe._new_network

    def rounded_otherwise(*sizes):
        network = new_network(*sizes)
        network["weights"] *= 1 + 2**-23
        return network

    monkeypatch.setattr(stripe, "_new_network", rounded_otherwise)
    self_test.check_arithmetic.cache_clear()
    with pytest.raises(self_test.NonstandardArithmetic):
        archive_folder(write_folder(tmp_path / "in", series(1)), tmp_path / "a.hipa")
    assert not (tmp_path / "a.hipa").exists()
    with pytest.raises(self_test.NonstandardArithmetic):
        check_archive(KEPT[0])
