import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from hipviewer.datasets.dataset import Box, Dataset, Origin, Roi
from hipviewer.errors import Cancelled, FileError
from hipviewer.figures.plot import Axis, Guide, Line, Picture, Plot, Table
from hipviewer.io.channels import read_channels
from hipviewer.io.read import read_volume
from hipviewer.io.skipped import Skipped
from hipviewer.io.volume import Volume
from hipviewer.io.write import write_png, write_volume
from hipviewer.model.file import model_bytes
from hipviewer.progress import SILENT, Progress
from hipviewer.schema import stored_as
from hipviewer.serialization import from_tree
from hipviewer.study.result import Result
from hipviewer.study.state import Selection, Split, Study, fingerprints
from hipviewer.study.storage import container
from hipviewer.study.storage.study_file import (
    SavedElsewhere,
    SourceFileIndex,
    StudyFile,
    read_study,
    save_study,
)
from hipviewer.study.storage.writer import _encoded
from tests.io.dicom_files import write_slice


@stored_as("Details", "labels names by_level where box")
@dataclass(frozen=True)
class Details:
    labels: np.ndarray
    names: tuple[str, ...]
    by_level: dict[int, float]
    where: Path
    box: tuple[float, ...] | None = None


def load_study(path, look_in=()):
    """As `hipviewer.load_study`, but for results of any kind, whose details stay trees."""
    return read_study(path, SILENT, look_in, lambda result, _: result)


def pixels(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8)


def make_study(folder):
    images = folder / "données é" / "my rois"
    rois = []
    for index, label in enumerate(["mass", "mass", "normal", "normal"]):
        file = f"{label}/{index}.png"
        write_png(images / file, pixels(index))
        rois.append(Roi(file, images / file, label, f"00{index}", columns={"kind": "<b>"}))
    drawn = Box(1, 2.5, 5, 7)
    rois[1] = replace(rois[1], label="=1+1", box=drawn, excluded=True, spacing=0.2, split="test")
    rois[2] = replace(rois[2], mask=rois[3].path, origin=Origin(rois[0].path, drawn, 3), frame=2)
    study = Study()
    data = study.add_dataset(
        Dataset("rois", images, tuple(rois), (Skipped("a.txt", "is text"),), ("a note",))
    )
    source = images.parent / "head.nii.gz"
    voxels = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    write_volume(source, voxels, Volume(voxels, np.diag([1.0, 2, 3, 1])))
    head = study.add_volume(read_volume(source))
    study.add_volume(Volume(voxels.T * 0.5, np.eye(4), "phantom", simulated=True), make_current=False)
    plot = Plot(
        "ROC", Axis("x", (0, 1)), Axis("y"), [Line("a", [0, np.nan], np.arange(2.0)), Guide("t", np.inf)]
    )
    figures = [plot, Table("t", ["a", "b"], [["x", 1], [None, np.float32(0.5)]]), Picture("p", pixels(9))]
    details = Details(np.asfortranarray(voxels), ("a", "é"), {2: 0.5}, rois[0].path, (1, 2.5))
    study.add_result(
        Result(
            "evaluate/roc",
            "ROC",
            fingerprints(data),
            {"seed": 3},
            "So.",
            [["roc"]],
            figures,
            details,
            id="evaluate/roc",
        )
    )
    study.add_result(Result("segment/run", "Run", fingerprints(head), id="segment/run"))
    study.select(Selection(data.id, 2))
    return study


@pytest.fixture
def saved(tmp_path):
    study, path = make_study(tmp_path / "work"), tmp_path / "work" / "étude #1?.hipstudy"
    save_study(study, path)
    return study, path


def stale(study):
    return sorted(key for key, result in study.results.items() if study.staleness(result))


def renamed_and_saved(opened, name):
    opened.study.rename(opened.study.dataset.id, name)
    opened.file.save(opened.study, opened.sources)


def test_everything_comes_back(saved):
    study, path = saved
    opened = load_study(path)
    again = opened.study
    assert not opened.notes and not stale(again)
    assert again.dataset.value.rois == study.dataset.value.rois
    assert again.dataset.value.skipped == study.dataset.value.skipped
    assert (again.selection, again.current_ids) == (study.selection, study.current_ids)
    for item in study.of_kind("volume"):
        assert np.array_equal(again.items[item.id].value.voxels, item.value.voxels)
        assert np.array_equal(again.items[item.id].value.affine, item.value.affine)
    result, original = again.results["evaluate/roc"], study.results["evaluate/roc"].details
    details = from_tree(Details, result.details)
    assert np.array_equal(details.labels, original.labels)
    assert replace(details, labels=None) == replace(original, labels=None)
    plot, table, picture = result.figures
    assert (
        plot.x == Axis("x", (0, 1)) and plot.layers[1] == Guide("t", np.inf) and np.isnan(plot.layers[0].x[1])
    )
    assert table.rows == (("x", 1), (None, 0.5)) and np.array_equal(picture.pixels, pixels(9))


def test_a_model_and_its_split_come_back(saved, trained_model):
    study, path = saved
    split = Split(study.dataset.id, frozenset({"mass/0.png"}), frozenset({"normal/3.png"}))
    study.add_model(trained_model, split=split, inputs=fingerprints(study.dataset))
    save_study(study, path)
    again = load_study(path).study
    assert model_bytes(again.model.value) == model_bytes(trained_model)
    assert again.held_out(again.model) == (again.dataset, [3])


def test_the_chosen_series_of_a_folder_comes_back_and_a_changed_slice_is_noticed(tmp_path):
    def write(number, value):
        write_slice(tmp_path / "ct" / f"{number}", [[value]], [0, 0, number % 3], InstanceNumber=number + 1)

    (tmp_path / "ct").mkdir()
    for number in range(6):
        write(number, number)
    study, path = Study(), tmp_path / "ct.hipstudy"
    study.add_result(
        Result(
            "segment/run",
            "",
            fingerprints(study.add_volume(read_volume(tmp_path / "ct", series=2))),
            id="segment/run",
        )
    )
    save_study(study, path)
    again = load_study(path).study
    assert again.volume.value.voxels.ravel().tolist() == [3, 4, 5] and not stale(again)
    write(4, 40)
    again = load_study(path).study
    assert again.volume.value.voxels.ravel().tolist() == [3, 40, 5] and stale(again)


@pytest.mark.parametrize(
    "name", ["ct-head", "tricky-files/duplicate", "tricky-files/gap", "tricky-files/4d.nii.gz"]
)
def test_real_volumes_come_back_alike(real_data, tmp_path, name):
    study = Study()
    volume = study.add_volume(read_volume(real_data / name)).value
    save_study(study, tmp_path / "real.hipstudy")
    again = load_study(tmp_path / "real.hipstudy").study.volume.value
    assert np.array_equal(again.voxels, volume.voxels) and np.array_equal(again.affine, volume.affine)


def test_a_study_of_the_first_format_opens():
    study = load_study(Path(__file__).with_name("format-1.hipstudy")).study
    assert [roi.label for roi in study.dataset.value.rois] == ["mass", "=1+1", "normal", "normal"]
    assert study.dataset.value.rois[1].box == Box(1, 2.5, 5, 7)
    assert study.results["evaluate/roc"].details["labels"][2, 3, 4] == 59
    assert sorted(item.name for item in (study.items | study.absent).values()) == ["head", "phantom", "rois"]
    assert not study.staleness(study.results["evaluate/roc"])


@pytest.mark.parametrize("move", ["both", "copy of both", "study", "images", "images renamed"])
def test_moved_folders_are_found_again(saved, tmp_path, move):
    _, path = saved
    images = path.parent / "données é"
    if move in ("both", "copy of both"):
        (shutil.move if move == "both" else shutil.copytree)(path.parent, tmp_path / "else")
        path, images = tmp_path / "else" / path.name, tmp_path / "else" / images.name
    elif move == "study":
        path = path.rename(tmp_path / path.name)
    else:
        (path.parent / "archive").mkdir()
        images = images.rename(path.parent / "archive" / (images.name if move == "images" else "other"))
    opened = load_study(path)
    rois = opened.study.dataset.value.rois
    assert not opened.lacks_files and not stale(opened.study)
    assert rois[3].path == rois[2].mask == images / "my rois" / "normal" / "3.png"
    assert rois[2].origin.path == rois[0].path and opened.study.dataset.value.source == images / "my rois"
    assert opened.study.volume.value.sources == (images / "head.nii.gz",)


def test_lost_files_cost_nothing_and_can_be_pointed_to(saved, tmp_path):
    study, path = saved
    far = tmp_path / "a" / "b" / "c" / "d"
    far.mkdir(parents=True)
    (path.parent / "données é").rename(far / "new name")
    opened = load_study(path)
    assert opened.lacks_files and "4 files of “rois” cannot be found" in opened.notes[0]
    assert study.volume.id not in opened.study.items
    renamed_and_saved(opened, "still here")

    found = load_study(path, look_in=[far])
    assert not found.lacks_files and not stale(found.study) and found.study.items.keys() == study.items.keys()


def test_other_images_of_the_same_names_are_not_taken_for_the_lost_ones(saved):
    _, path = saved
    other = (path.parent / "données é" / "my rois").rename(path.parent / "other patients")
    for index, file in enumerate(sorted(other.rglob("*.png"))):
        write_png(file, pixels(100 + index))
    assert load_study(path).lacks_files


def test_a_changed_image_makes_results_stale_and_a_touched_one_does_not(saved):
    study, path = saved
    first, last = (study.dataset.value.rois[index].path for index in (0, 3))
    os.utime(first, (1, 1))
    assert not load_study(path).notes
    before = last.stat()
    last.write_bytes(last.read_bytes()[::-1])
    os.utime(last, ns=(before.st_atime_ns, before.st_mtime_ns))
    opened = load_study(path)
    assert "1 file of “rois” changed: 3.png" in opened.notes[0] and stale(opened.study) == ["evaluate/roc"]
    opened.file.save(opened.study, opened.sources)
    again = load_study(path)
    assert not again.notes and stale(again.study) == ["evaluate/roc"]


def test_hashing_that_runs_out_of_time_goes_on_later(saved):
    study, _ = saved
    sources = SourceFileIndex()
    assert not sources.record(study, seconds=0)
    assert sources.record(study) and all(stamp.digest for stamp in sources.stamps[study.dataset.id].values())


def test_the_second_of_two_writers_is_refused(saved):
    _, path = saved
    first, second = load_study(path), load_study(path)
    second.file.save_layout(second.study, {"page": "train"})
    renamed_and_saved(first, "first")
    with pytest.raises(SavedElsewhere):
        renamed_and_saved(second, "second")
    assert load_study(path).study.dataset.name == "first"


KILLED_IN_MID_SAVE = """
import os, sys, numpy as np
from hipviewer.study.storage import container
from hipviewer.progress import SILENT
from pathlib import Path
from hipviewer.study.storage.study_file import read_study
from hipviewer.study.result import Result
opened = read_study(Path(sys.argv[1]), SILENT, (), lambda result, _: result)
opened.study.results.clear()
opened.study.add_result(Result("x/noise", "", details=np.random.default_rng(0).random(750_000), id="x/noise"))
container.Container.set_head = lambda *_: os._exit(9)
opened.file.save(opened.study, opened.sources)
"""


def test_a_kill_in_the_middle_of_a_save_leaves_the_last_whole_state(saved):
    study, path = saved
    size = path.stat().st_size
    assert subprocess.run([sys.executable, "-c", KILLED_IN_MID_SAVE, path]).returncode == 9
    assert path.stat().st_size > size + 1_000_000, "the save had not begun to change the file"
    opened = load_study(path)
    assert opened.study.results.keys() == study.results.keys() and not opened.notes


def test_a_full_disk_or_a_cancel_leaves_the_file_whole_and_a_later_save_works(saved, monkeypatch):
    _, path = saved
    opened, connect = load_study(path), sqlite3.connect
    opened.study.add_result(
        Result("x/noise", "", details=np.random.default_rng(0).random(100_000), id="x/noise")
    )

    def cramped(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 40")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        for file in (opened.file, StudyFile(path)):
            with pytest.raises(FileError, match="the disk is full"):
                file.save(opened.study, opened.sources)
    cancelled = Progress()
    cancelled.cancel()
    with pytest.raises(Cancelled):
        opened.file.save(opened.study, opened.sources, progress=cancelled)
    assert "x/noise" not in load_study(path).study.results
    assert sorted(file.name for file in path.parent.iterdir()) == ["données é", path.name]
    opened.file.save(opened.study, opened.sources)
    assert load_study(path).study.results["x/noise"].details.size == 100_000


def test_what_is_removed_frees_its_room(saved):
    _, path = saved
    opened, size = load_study(path), path.stat().st_size
    opened.study.add_result(
        Result("x/noise", "", details=np.random.default_rng(0).random(100_000), id="x/noise")
    )
    opened.file.save(opened.study, opened.sources)
    opened.study.remove_result("x/noise")
    opened.file.save(opened.study, opened.sources)
    assert path.stat().st_size < size + 20_000


def test_a_study_never_replaces_one_of_its_images(saved):
    study, _ = saved
    with pytest.raises(FileError, match="one of the inputs"):
        save_study(study, study.dataset.value.rois[0].path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "newer hipviewer"),
        ("PRAGMA application_id = 1", "not a hipviewer study"),
        ("CREATE VIEW endless AS SELECT 1", "not a hipviewer study"),
    ],
)
def test_foreign_files_are_refused(saved, change, message):
    with closing(sqlite3.connect(saved[1], isolation_level=None)) as connection:
        connection.execute(change)
    with pytest.raises(FileError, match=message):
        load_study(saved[1])


def test_a_damaged_part_costs_only_itself_and_the_file_is_left_alone(saved):
    study, path = saved
    with container.transaction(path, SILENT) as file:
        digest = json.loads(file.get(file.head()[0]))["results"]["evaluate/roc"]
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("UPDATE blobs SET data = x'00' WHERE digest = ?", (digest,))
    opened = load_study(path)
    assert opened.file is None and "a result" in opened.notes[0]
    assert opened.study.items.keys() == study.items.keys()


def test_damaged_bytes_never_give_a_wrong_study(saved):
    study, path = saved
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    used = np.flatnonzero(np.frombuffer(whole, np.uint8))
    for trial in range(200):
        content = bytearray(whole[: random.integers(len(whole))] if trial % 5 == 0 else whole)
        for place in random.choice(used, 2) if trial % 5 else ():
            content[place] ^= 1 << random.integers(8)
        path.write_bytes(content)
        try:
            opened = load_study(path)
        except FileError:
            refused += 1
            continue
        if opened.study.dataset is not None:
            assert opened.study.dataset.value.rois == study.dataset.value.rois
        assert opened.file is None or opened.study.results.keys() == study.results.keys()
    assert 20 < refused < 200


def test_well_formed_nonsense_is_refused_or_left_out(saved):
    _, path = saved
    whole, random = path.read_bytes(), np.random.default_rng(1)
    nonsense = [None, -1, 1e300, "", "\0", [], {}, [[]], True, "../..", {"$path": 3}, 10**30]

    def spoil(tree, file):
        key = list(tree)[random.integers(len(tree))] if isinstance(tree, dict) else random.integers(len(tree))
        value = tree[key]
        if isinstance(value, str) and len(value) == 64 and key not in ("$array", 3) and random.random() < 0.9:
            tree[key] = file.put(json.dumps(spoil(json.loads(file.get(value)), file)).encode())
        elif isinstance(value, dict | list) and value and random.random() < 0.9:
            spoil(value, file)
        else:
            tree[key] = nonsense[random.integers(len(nonsense))]
        return tree

    outcomes = set()
    for _ in range(150):
        path.write_bytes(whole)
        with container.transaction(path, SILENT, write=True) as file:
            manifest = spoil(json.loads(file.get(file.head()[0])), file)
            file.set_head(file.put(json.dumps(manifest).encode()), "[]")
        try:
            opened = load_study(path)
        except FileError:
            outcomes.add("refused")
        else:
            stale(opened.study)
            outcomes.add("whole" if opened.file else "in part")
    assert outcomes == {"refused", "whole", "in part"}


def test_a_volume_of_several_sequences_comes_back(tmp_path):
    for number in (1, 2):
        voxels = np.full((4, 4, 4), number, np.int16)
        write_volume(tmp_path / f"t{number}.nii", voxels, Volume(voxels, np.eye(4)))
    study = Study()
    case = study.add_volume(read_channels([tmp_path / "t1.nii", tmp_path / "t2.nii"])).value
    save_study(study, tmp_path / "case.hipstudy")
    opened = load_study(tmp_path / "case.hipstudy")
    assert not opened.notes and opened.study.volume.value.channel_names == ("t1", "t2")
    assert np.array_equal(opened.study.volume.value.voxels, case.voxels)


def test_results_of_a_volume_that_was_misread_are_stale(saved):
    study, path = saved
    study.amend(study.volume.id, value=replace(study.volume.value, affine=np.eye(4)))
    save_study(study, path)
    opened = load_study(path)
    assert "was misread" in opened.notes[0] and stale(opened.study) == ["segment/run"]


def test_json_that_is_written_in_pieces_is_that_of_the_library():
    tree = {
        "rows": [[1.5, None]] * 4001,
        "empty": [{}, []],
        "inner": {"many": {f"é{n}": (n,) for n in range(4000)}},
    }
    assert _encoded(tree) == json.dumps(tree, separators=(",", ":"))
