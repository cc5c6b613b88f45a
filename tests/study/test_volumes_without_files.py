"""A volume may join sequences from files with ones that were made in memory, such as a phantom."""

import numpy as np
import pytest

import hipviewer
from hipviewer.io.channels import stack_channels
from hipviewer.study.storage.volume_record import VolumeFiles


@pytest.fixture(params=[1, -1], ids=["file first", "phantom first"])
def joined(request, tmp_path):
    phantom = hipviewer.make_phantom("sphere", size=12).volume
    hipviewer.write_volume(tmp_path / "t1.nii", phantom.voxels * 2, phantom)
    return stack_channels([hipviewer.read_volume(tmp_path / "t1.nii"), phantom][:: request.param])


def reopened(volume, path):
    study = hipviewer.Study()
    study.add_volume(volume)
    hipviewer.save_study(study, path)
    return hipviewer.load_study(path)


def test_it_comes_back_whole(joined, tmp_path):
    opened = reopened(joined, tmp_path / "study.hipstudy")
    assert not opened.notes
    np.testing.assert_array_equal(opened.study.volume.value.voxels, joined.voxels)


def test_a_study_that_kept_only_its_files_still_opens(joined, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "hipviewer.study.storage.writer.StudyWriter._volume",
        lambda self, volume: self._tree(VolumeFiles.of(volume)),
    )
    assert "a sequence of no file" in " ".join(reopened(joined, tmp_path / "study.hipstudy").notes)
