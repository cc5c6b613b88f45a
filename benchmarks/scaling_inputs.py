"""Simulated inputs for `benchmarks.scaling`. Each is written once."""

import os
import tempfile
from functools import wraps
from pathlib import Path

import numpy as np

import hipviewer
from hipviewer.io.tables.write import write_table
from hipviewer.stats.readers.simulate import simulate_ratings
from hipviewer.stats.readers.table import rating_rows
from tests.io.dicom_files import write_slice

ROI_SIDE, FILM_SHAPE, MARKS_EACH = 32, (400, 320), 10
_DIFFERENT_FILMS = 12
_SCRATCH = tempfile.TemporaryDirectory()
_FOLDER = Path(os.environ.get("HIPVIEWER_INPUTS") or _SCRATCH.name).absolute()


def kept(write):
    """`write(folder, *sizes)` becomes a function of the sizes that gives the folder."""

    @wraps(write)
    def folder_of(*sizes):
        folder = _FOLDER / "-".join([write.__name__, *map(str, sizes)])
        if not folder.exists():
            folder.mkdir(parents=True)
            write(folder, *sizes)
        return folder

    return folder_of


@kept
def rois(folder, count):
    hipviewer.write_simulated_dataset(folder, count, size=ROI_SIDE)


@kept
def models(folder):
    """Two, of the first patients of any set of `rois`."""
    training = hipviewer.open_dataset(rois(200)).only_split("train")
    for seed, name in enumerate("ab"):
        model = hipviewer.train(training, hipviewer.TrainSettings(iterations=2, seed=seed))
        hipviewer.save_model(model, folder / f"{name}.hip")


@kept
def films(folder, count):
    """Four views a patient, half with a mass, and two detectors' marks. The images are links to a few."""
    random, boxes, findings = np.random.default_rng(0), [], []
    marks = {"ours": [], "theirs": []}
    for number in range(count):
        patient, side, view = f"P{number // 4}", "LR"[number % 2], ("CC", "MLO")[number // 2 % 2]
        file = f"{number}.png"
        if number < _DIFFERENT_FILMS:
            image, found = hipviewer.simulate_mammogram(FILM_SHAPE, masses=number % 2, seed=number)
            hipviewer.write_png(folder / file, image.pixels, spacing=image.spacing, simulated=True)
            boxes.append(found[0] if found else None)
        else:
            os.link(folder / f"{number % _DIFFERENT_FILMS}.png", folder / file)
        box = boxes[number % _DIFFERENT_FILMS]
        label, edges = ("mass", box.edges) if box else ("normal", [None] * 4)
        findings.append([file, label, patient, side, view, 1 + number // 4 % 4, *edges])
        for rows in marks.values():
            places = random.uniform(40, min(FILM_SHAPE) - 40, (MARKS_EACH, 2))
            scores = random.normal(size=MARKS_EACH)
            if box:
                places[0], scores[0] = box.centre, scores[0] + 2
            rows += [[file, x, y, score] for (x, y), score in zip(places.round(1), scores, strict=True)]
    header = ["file", "label", "patient", "side", "view", "density", "xmin", "ymin", "xmax", "ymax"]
    write_table(folder / "findings.csv", header, findings)
    for name, rows in marks.items():
        write_table(folder / f"{name}.csv", ["file", "x", "y", "score"], rows)


@kept
def ratings(folder, readers, cases):
    write_table(folder / "ratings.csv", *rating_rows(simulate_ratings(readers=readers, cases=cases)))


@kept
def ct(folder, slices, segments):
    """A series of 256 x 256 slices, its labels, and a truth beside them. Every tenth segment is 100 lesions."""
    random, labels = np.random.default_rng(0), np.zeros((256, 256, slices), np.uint8, order="F")
    for value in range(1, segments + 1):
        for radius in [19] if value % 10 else [3] * 100:
            corner = random.integers(0, np.subtract(labels.shape, 2 * radius))
            i, j, k = np.ogrid[(slice(-radius, radius),) * 3]
            box = tuple(slice(start, start + 2 * radius) for start in corner)
            labels[box][i**2 + j**2 + k**2 < radius**2] = value
    for k in range(slices):
        pixels = random.integers(0, 200, (256, 256), np.int16) + labels[..., k].T
        write_slice(folder / "series" / f"{k}.dcm", pixels, [0, 0, k], PixelSpacing=[1, 1])
    volume = hipviewer.read_volume(folder / "series")
    hipviewer.export_labels(folder / "labels.nii.gz", labels, volume)
    hipviewer.export_labels(folder / "truth.nii.gz", np.roll(labels, 2, axis=0), volume)
