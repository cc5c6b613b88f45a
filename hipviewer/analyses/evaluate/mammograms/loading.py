"""Putting another detector's marks on a data set's mammograms."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from hipviewer.analyses.evaluate.mammograms.detector_marks import MARKS, DetectorMarks, ImageKey, ImageMarks
from hipviewer.analyses.evaluate.mammograms.mark_files import ListedMarks, read_mark_file
from hipviewer.analyses.evaluate.mammograms.reference import rows_by_image
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.file_kinds import IMAGE_SUFFIXES
from hipviewer.datasets.readers.finder import path_parts
from hipviewer.datasets.rois import shape_of
from hipviewer.errors import FileError
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import counted, some_of
from hipviewer.stats.classes import class_key, listed
from hipviewer.study.result import Result
from hipviewer.study.state import Item

_OVERHANG = 0.02  # of an image's side


def load_marks(
    path: str | Path,
    dataset: Item[Dataset],
    *,
    columns: Mapping[str, str] | None = None,
    positive: str | None = None,
    progress: Progress = SILENT,
) -> Result[DetectorMarks]:
    """Read any detector's marks or boxes, as a source for `run_froc`.

    Parameters
    ----------
    path
        A table with an image, a point or box, and a score in each row; COCO results; or a folder of YOLO's
        predictions.
    dataset
        The mammograms that were marked.
    columns
        The table's column for each role, such as ``{"score": "p"}``, where the names are unusual.
    positive
        Of several classes of marks, the one to keep. By default, "mass" if there is such a class.

    Returns
    -------
    Result
        With `DetectorMarks` as its details.

    Examples
    --------
    >>> _ = open("theirs.csv", "w").write("file,x,y,score\\nsimulated_00000.png,30,30,0.9")
    >>> hipviewer.load_marks("theirs.csv", hipviewer.Study().add_dataset(dataset)).details.count
    1
    """
    path = Path(path).absolute()
    if not path.exists():
        raise FileError(path, "does not exist. Check the name and the folder.")
    coco_files = [file for file in dataset.value.other_files if file.suffix.lower() == ".json"]
    marks = _on_mammograms(
        path, read_mark_file(path, columns or {}, coco_files), dataset.value, positive, progress
    )
    options = [part for pair in (columns or {}).items() for part in ("--marks-column", "=".join(pair))]
    return Result(
        MARKS,
        f"Marks: {marks.name} on {dataset.name}",
        {dataset.id: dataset.reference_fingerprint},
        commands=[[str(path), *options]],
        details=marks,
        files=[path],
        in_report=False,
    )


def _on_mammograms(
    path: Path, marks: ListedMarks, dataset: Dataset, positive: str | None, progress: Progress
) -> DetectorMarks:
    images = {key: rows[0] for key, rows in rows_by_image(dataset.rois).items()}
    is_kept, notes = _of_one_class(marks, positive)
    is_mark = _check_rows(path, marks) & is_kept
    keys = _image_keys(path, marks, images)
    rows_of: dict[ImageKey, list[int]] = defaultdict(list)
    for index, key in enumerate(keys):
        if key is not None:
            rows_of[key].append(index)
    if strays := len({name for name, key in zip(marks.names, keys, strict=True) if key is None}):
        notes.append(f"Marks on {counted(strays, 'image')} that the data set lacks were passed over.")
    covered = _covered(images, rows_of, notes) if not marks.own_columns else list(rows_of)
    in_fractions = is_mark.any() and marks.places[is_mark].max() <= 1
    if in_fractions and (marks.image_sizes is None or (marks.image_sizes != 1).any()):
        notes.append("Every place lies between 0 and 1, so they are taken as fractions of the image's sides.")
    name = path.parent.name if path.name == "labels" else path.stem
    doubt = f"“{name}” does not say which mammograms it was trained on."
    placed = [
        _image_marks(path, marks, images[key], rows_of.get(key, []), is_mark, bool(in_fractions), doubt)
        for key in progress.over(covered, "Placing the marks")
    ]
    is_synthetic = bool(np.any(marks.own_columns.get("synthetic_training", 0) == 1))
    return DetectorMarks(name, tuple(placed), (*marks.notes, *notes), synthetic_training=is_synthetic)


def _of_one_class(marks: ListedMarks, positive: str | None) -> tuple[np.ndarray, list[str]]:
    keys, wanted = list(map(class_key, marks.labels)), class_key(positive or "mass")
    is_mark = np.isfinite(marks.places).all(axis=1)
    classes = sorted({key for key, marked in zip(keys, is_mark, strict=False) if marked} - {""})
    if len(classes) > 1 and wanted in classes:
        return np.equal(keys, wanted), [f"Only the marks of the class '{wanted}' count."]
    notes = [f"The marks of every class count: {listed(classes)}."] if len(classes) > 1 else []
    return np.ones(len(marks.names), bool), notes


def _check_rows(path: Path, marks: ListedMarks) -> np.ndarray:
    """Which rows hold a mark. Passing over a faulty one would change the detector's score."""
    is_placed = np.isfinite(marks.places)
    is_mark = is_placed.all(axis=1)
    faults = {
        "gives only part of a place": is_placed.any(axis=1) & ~is_mark,
        "has no score": is_mark & ~np.isfinite(marks.scores),
        "names no image": is_mark & np.equal(marks.names, "") if len(is_mark) else is_mark,
    }
    if marks.boxes is not None:
        faults["has a box that holds nothing"] = (marks.boxes[:, 2:] <= marks.boxes[:, :2]).any(axis=1)
    for fault, rows in faults.items():
        if rows.any():
            raise FileError(path, f"{marks.where[rows.argmax()]} {fault}. Correct it, or remove it.")
    if not is_mark.any():
        raise FileError(path, "holds no marks.")
    return is_mark


def _image_keys(path: Path, marks: ListedMarks, images: Mapping[ImageKey, Roi]) -> list[ImageKey | None]:
    if not images:
        raise FileError(path, "has no mammograms to lie on: the data set is empty. Choose another.")
    files = _files_named(path, dict.fromkeys(marks.names), images.values())
    if not files:
        raise FileError(
            path,
            f"names no image of the data set. It has such as '{marks.names[0]}', and the data set such as "
            f"'{next(iter(images))[0]}'. Name the images by their files.",
        )
    frames_of = defaultdict(list)
    for file, frame in images:
        frames_of[file].append(frame)
    keys: list[ImageKey | None] = []
    for index, name in enumerate(marks.names):
        file, given = files.get(name, ""), math.nan if marks.frames is None else marks.frames[index]
        frames = frames_of[file]
        if len(frames) > 1 and math.isnan(given):
            raise FileError(path, f"{marks.where[index]} names no frame of {file}. Add a column 'frame'.")
        meant = frames[0] if frames and math.isnan(given) else given
        keys.append((file, int(meant)) if meant in frames else None)
    return keys


def _files_named(path: Path, names: Iterable[str], images: Iterable[Roi]) -> dict[str, str]:
    """The image that each name means, by the longest end of its path. Folders and suffixes may differ."""
    index = defaultdict(set)
    for roi in images:
        for end in (*_ends(roi.file), *_ends(str(roi.path))):
            index[end].add(roi.file)
    exact = {file for files in index.values() for file in files}
    claims: dict[str, list[tuple[float, list[str], str]]] = defaultdict(list)
    for name in names:
        ends = _ends(name)
        end = next((end for end in ends if end in index), "")
        if name in exact:
            claims[name].append((math.inf, ends, name))
        elif end and len(index[end]) == 1:
            claims[min(index[end])].append((len(end), ends, name))
        elif end and end == ends[0]:
            raise FileError(
                path, f"names '{name}', which could be {some_of(sorted(index[end]))}. Give its folder."
            )
    files = {}
    for file, claimants in claims.items():
        length, best, name = max(claimants)
        for other_length, ends, other in claimants:
            # A name under another folder is another image, unless it is only a longer or shorter form.
            if ends[0] in best or best[0] in ends:
                files[other] = file
            elif other_length == length:
                raise FileError(path, f"names '{name}' and '{other}', either of which could be {file}.")
    return files


def _ends(name: str) -> list[str]:
    """The path without its suffix, and then without more and more of its folders."""
    parts = path_parts(name)
    if parts and parts[-1].endswith(IMAGE_SUFFIXES):
        parts[-1] = parts[-1].rpartition(".")[0]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _covered(
    images: Mapping[ImageKey, Roi], named: Mapping[ImageKey, object], notes: list[str]
) -> list[ImageKey]:
    """Detectors list no image that they leave unmarked. But a split with no mark at all was not run."""
    splits = {images[key].split for key in named}
    covered = [key for key, roi in images.items() if roi.split in splits]
    if unrun := sorted({roi.split or "none" for roi in images.values() if roi.split not in splits}):
        notes.append(f"No image of the split {listed(unrun)} is named, so the detector was not run on it.")
    if unnamed := len(covered) - len(named):
        notes.append(
            f"Not named, and so counted as unmarked: {unnamed:,} of {counted(len(covered), 'image')}."
        )
    return covered


def _image_marks(
    path: Path,
    marks: ListedMarks,
    image: Roi,
    rows: Sequence[int],
    is_mark: np.ndarray,
    in_fractions: bool,
    doubt: str,
) -> ImageMarks:
    kept = np.array([row for row in rows if is_mark[row]], int)
    kept = kept[np.argsort(-marks.scores[kept], kind="stable")]
    scale = np.ones((len(kept), 2))
    if len(kept):
        size = np.array(shape_of(image)[::-1], float)
        given = np.nan if marks.image_sizes is None else marks.image_sizes[kept]
        scale *= size if in_fractions else np.where(np.greater(given, 0), size / np.maximum(given, 1), 1)
        shares = marks.places[kept] * scale / size
        if (outside := (np.abs(shares - 0.5) > 0.5 + _OVERHANG).any(axis=1)).any():
            raise FileError(
                path,
                f"{marks.where[kept[outside.argmax()]]} lies outside {image.file}, which is {size[0]:g} × "
                f"{size[1]:g} pixels. Give places in its pixels, or add the columns image_width and image_height.",
            )
    own = {
        name: values for name, values in marks.own_columns.items() if np.isfinite(values[list(rows)]).all()
    }
    return ImageMarks(
        image.file,
        image.frame,
        marks.places[kept] * scale,
        marks.scores[kept],
        None if marks.boxes is None else marks.boxes[kept] * np.tile(scale, 2),
        own["probability"][kept] if "probability" in own else None,
        float(own["image_probability"][rows[0]]) if "image_probability" in own else None,
        "trained_on" in own and bool(own["trained_on"][rows[0]]),
        (marks.unverified[rows[0]] if marks.unverified else "") if "trained_on" in own else doubt,
    )
