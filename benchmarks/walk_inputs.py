"""The files that the random walk opens and drops."""

import numpy as np

from hipviewer.analyses.evaluate.readers.prepare import ReaderStudyRequest, prepare_reader_study
from hipviewer.analyses.evaluate.readers.settings import ReaderStudySettings
from hipviewer.codec.archive.writing import archive_folder
from hipviewer.datasets.simulate import simulate_mammogram, write_simulated_dataset
from hipviewer.hmm3d.phantoms import make_phantom
from hipviewer.io.read import read_volume
from hipviewer.io.tables.write import write_table
from hipviewer.io.write import write_png, write_volume
from hipviewer.model.file import save_model
from hipviewer.model.settings import TrainSettings
from hipviewer.model.training import train
from hipviewer.scene.export import export_labels
from hipviewer.stats.readers.simulate import simulate_ratings
from hipviewer.stats.readers.table import rating_rows
from hipviewer.study.state import dataset_item
from tests.io.dicom_files import write_slice


def write_inputs(folder):
    """Small files of every kind that the window opens, good and bad."""
    rois = write_simulated_dataset(folder / "régions", 32, size=32)
    save_model(train(rois, TrainSettings(iterations=1)), folder / "model.hip")
    _write_volumes(folder)
    _write_series(folder)
    _write_mammograms(folder)
    (folder / "scores.csv").write_text(
        "label,score\n" + "".join(f"{i % 2},{i % 7 + i % 2}\n" for i in range(40))
    )
    write_table(folder / "ratings.csv", *rating_rows(simulate_ratings(readers=2, cases=12)))
    settings = ReaderStudySettings(cases=6, seed=0)
    prepare_reader_study(
        ReaderStudyRequest(dataset=dataset_item(rois), folder=folder / "reading", settings=settings)
    )
    (folder / "empty").mkdir()
    archive_folder(folder / "films", folder / "films.hipa")
    (folder / "cut.hipa").write_bytes((folder / "films.hipa").read_bytes()[:-3000])
    for suffix in ("hip", "hipz", "hipa", "hipstudy", "png", "seg.nrrd", "json"):
        (folder / f"bad.{suffix}").write_text("not what its name says")
    return [*sorted(folder.iterdir()), folder / "films" / "boxes.csv", folder / "absent"]


def _write_volumes(folder):
    phantom = make_phantom("asymmetric", 0.3, size=20)
    volume = phantom.volume
    write_volume(folder / "phantom.nii.gz", volume.voxels, volume)
    for seed, name in enumerate(("other", "third"), 1):
        voxels = make_phantom("asymmetric", 0.3, size=20, seed=seed).volume.voxels
        write_volume(folder / f"{name}.nii.gz", voxels, volume)
    export_labels(folder / "phantom.seg.nrrd", phantom.truth, volume)
    export_labels(folder / "labels.nii.gz", np.roll(phantom.truth, 2, axis=0), volume)
    (folder / "cases.csv").write_text(
        "case,image,truth\none,phantom.nii.gz,labels.nii.gz\ntwo,other.nii.gz,labels.nii.gz\nthree,third.nii.gz,"
    )


def _write_series(folder):
    phantom = make_phantom("sphere", 0.3, size=16)
    for k, pixels in enumerate(np.rint(200 * phantom.volume.voxels.T).astype(np.int16)):
        write_slice(folder / "series" / f"{k}.dcm", pixels, [0, 0, k], PixelSpacing=[1, 1])
    export_labels(folder / "series-labels.nii.gz", phantom.truth, read_volume(folder / "series"))


def _write_mammograms(folder):
    rows = ["file,label,xmin,ymin,xmax,ymax"]
    for seed in range(2):
        image, boxes = simulate_mammogram((500, 400), 1, seed)
        write_png(folder / "films" / f"{seed}.png", image.pixels, spacing=image.spacing, simulated=True)
        rows += [f"{seed}.png,mass,{box.left},{box.top},{box.right},{box.bottom}" for box in boxes]
    (folder / "films" / "boxes.csv").write_text("\n".join(rows))
    (folder / "marks.csv").write_text("file,x,y,score\n0.png,150,250,2\n0.png,90,90,1\n1.png,120,300,3")
