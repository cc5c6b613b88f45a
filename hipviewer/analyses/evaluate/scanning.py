"""Scanning whole mammograms with a model, exam by exam."""

import hashlib
from collections.abc import Callable, Sequence, Set
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hipviewer.analyses.batches import Batch, run_batch
from hipviewer.analyses.evaluate.mammograms.reference import counted_labels
from hipviewer.analyses.evaluate.marks import ScannedImage, Scans
from hipviewer.analyses.evaluate.scan_storage import ScanJournal, ScanShelf
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.decisions import without_decisions
from hipviewer.datasets.rois import locate, read_source
from hipviewer.datasets.views import exam_of, view_of
from hipviewer.detection.scan import Scan
from hipviewer.errors import FileError, HipviewerError, SettingNeeded, concerning, reason_of
from hipviewer.io.coded_paths import revealed
from hipviewer.io.image import Image
from hipviewer.io.skipped import Skipped
from hipviewer.model.file import model_fingerprint
from hipviewer.model.inputs import WrongIntent
from hipviewer.model.model import Model
from hipviewer.model.scanning import positive_index, scan_image, with_other_views
from hipviewer.model.training_set import ImageHashes
from hipviewer.progress import SILENT, Progress
from hipviewer.schema import stored_as
from hipviewer.stats.cases import first_cases
from hipviewer.stats.classes import class_key
from hipviewer.version import __version__

Exam = Sequence[Sequence[Roi]]
"""The rows of each of its mammograms."""
Reader = Callable[[Roi, Progress], Image]


class NothingToScan(FileError):
    """No mammogram of a data set could be used."""


@stored_as("ScanOutcome", "scan findings notes simulated hashes")
@dataclass(frozen=True)
class _ScanOutcome:
    """What became of one mammogram. `hashes` are in hexadecimal."""

    scan: Scan
    findings: tuple[Box, ...]
    notes: tuple[str, ...]
    simulated: bool
    hashes: tuple[str, str]


def scan_dataset(
    model: Model,
    dataset: Dataset,
    progress: Progress = SILENT,
    *,
    roi_pixel_size: float | None = None,
    cluster: str | None = None,
    read: Reader | None = None,
) -> Scans:
    """Scan each mammogram once, and publish it as a `ScannedImage`. One that cannot be read costs only itself.

    A scan that was interrupted goes on where it stopped. Beyond the first 200, scans are kept on disk.

    Parameters
    ----------
    model, roi_pixel_size
        As for `scan_image`.
    dataset
        Whole mammograms. Their boxes or masks are the reference standard.
    cluster
        The address of a Dask scheduler whose workers are to do the work, such as "tcp://head:8786".
    read
        Given a row and a progress, returns the image to scan in place of its file's. Such a scan does not resume.

    Returns
    -------
    Scans
        Its `curves()` are the FROC.

    Examples
    --------
    >>> hipviewer.write_png("film.png", hipviewer.simulate_mammogram((260, 200))[0].pixels, spacing=(0.2, 0.2))
    >>> len(hipviewer.scan_dataset(model, hipviewer.open_dataset("film.png")).images)
    1
    """
    dataset = without_decisions(dataset)
    model, groups = model.with_pixel_size(roi_pixel_size), mammograms(dataset)
    wanted, on_labels = counted_labels(dataset.included, model.classes[positive_index(model)])
    notes = dict.fromkeys(on_labels)
    patients, exams = first_cases([rois[0].patient for rois in groups]), _exams(groups, progress)
    items = [[list(map(_with_real_paths, groups[index])) for index in exam] for exam in exams]
    journal = None if read else ScanJournal(f"{__version__} {model_fingerprint(model)} {sorted(wanted)}")
    keys = [_key_of(exam) for exam in progress.quiet().over(items)]
    batch = Batch[Exam, Sequence[_ScanOutcome | str]](
        verb="Scanning exam" if len(exams) < len(groups) else "Scanning",
        work=partial(_scan_exam, model, wanted, read),
        files=_files_of,
        failure=lambda exam, reason: [reason] * len(exam),
        side_by_side=True,
    )

    def earlier(number: int) -> Sequence[_ScanOutcome] | None:
        return journal.read(keys[number], Sequence[_ScanOutcome]) if journal else None

    images, skipped = dict[int, ScannedImage](), dict[int, Skipped]()
    shelf, simulated, reused = ScanShelf(), dataset.simulated, 0
    with closing(run_batch(batch, items, earlier, progress, cluster)) as finished:
        for number, outcomes, is_new in finished:
            if journal and is_new and all(isinstance(outcome, _ScanOutcome) for outcome in outcomes):
                journal.write(keys[number], outcomes)
            reused += 0 if is_new else len(outcomes)
            for index, outcome in zip(exams[number], outcomes, strict=True):
                if isinstance(outcome, str):
                    skipped[index] = Skipped(groups[index][0].file, outcome)
                    continue
                notes |= dict.fromkeys(outcome.notes)
                simulated |= outcome.simulated
                patient = index if patients[index] < 0 else int(patients[index])
                kept = replace(outcome, scan=shelf.add(outcome.scan))
                images[index] = _scanned_image(model, groups[index], wanted, patient, kept)
                progress.publish(images[index])
    if journal:
        journal.finish(keys)
    if not images:
        reason = f"{skipped[0].file} {skipped[0].reason}" if skipped else "every image is excluded."
        raise NothingToScan(dataset.source, f"has no mammogram to scan: {reason}")
    # One film that was trained on gives away its patient's others.
    seen = {image.patient for image in images.values() if image.trained_on}
    ordered = (images[index] for index in sorted(images))
    return Scans(
        tuple(replace(i, trained_on=True, unverified="") if i.patient in seen else i for i in ordered),
        tuple(skipped[index] for index in sorted(skipped)),
        tuple(notes),
        simulated=simulated,
        synthetic_training=model.record.synthetic,
        patients_known=bool((patients >= 0).any()),
        reused=reused,
    )


def mammograms(dataset: Dataset) -> list[list[Roi]]:
    """The included ROIs, grouped by the image that holds them."""
    groups: dict[tuple[Path, int], list[Roi]] = {}
    for roi in dataset.included:
        groups.setdefault((roi.path, roi.frame), []).append(roi)
    return list(groups.values())


def _exams(groups: Sequence[Sequence[Roi]], progress: Progress) -> list[list[int]]:
    """The places in `groups` of each exam's mammograms."""
    exams: dict[object, list[int]] = {}
    for index, rois in enumerate(progress.part(0, 0).over(groups, "Reading headers")):
        exams.setdefault(exam_of(rois[0]) or index, []).append(index)
    return list(exams.values())


def _with_real_paths(roi: Roi) -> Roi:
    """A worker has another working folder, and no key to the codes that stand for patients' names."""
    path, mask = revealed(roi.path).absolute(), roi.mask and revealed(roi.mask).absolute()
    return roi if (path, mask) == (roi.path, roi.mask) else replace(roi, path=path, mask=mask)


def _files_of(exam: Exam) -> list[Path]:
    return list(dict.fromkeys(path for rois in exam for roi in rois for path in (roi.path, roi.mask) if path))


def _key_of(exam: Exam) -> str:
    """It changes with any of the exam's rows or files."""
    digest = hashlib.sha256(ascii(exam).encode())
    for path in _files_of(exam):
        with suppress(OSError):
            status = path.stat()
            digest.update(f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return digest.hexdigest()[:32]


def _scan_exam(
    model: Model, wanted: Set[str], read: Reader | None, exam: Exam, progress: Progress
) -> list[_ScanOutcome | str]:
    """For a mammogram that cannot be used, the reason."""
    outcomes: list[_ScanOutcome | str] = []
    views = [view_of(rois[0]) for rois in exam]
    for index, (rois, view) in enumerate(zip(exam, views, strict=True)):
        row, part = rois[0], progress.step(index, len(exam))
        try:
            with concerning(row.file):
                image = read(row, part.quiet()) if read else read_source(row)
                boxes = (locate(roi, image.pixels.shape) for roi in rois if class_key(roi.label) in wanted)
                findings = tuple(filter(None, boxes))
                scan, notes = scan_image(model, image, part, depth_given=row.bit_depth is not None, view=view)
        except SettingNeeded:
            raise
        except HipviewerError as refusal:
            if isinstance(refusal.__cause__, WrongIntent):
                raise
            outcomes.append(reason_of(refusal))
            continue
        hashes = ImageHashes.of(image.pixels)
        outcomes.append(
            _ScanOutcome(
                scan, findings, notes, image.simulated, (hashes.digest.hex(), hashes.fingerprint.hex())
            )
        )
    scanned = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, _ScanOutcome)}
    if scanned:
        scans = with_other_views(
            model, [each.scan for each in scanned.values()], [views[index] for index in scanned]
        )
        for index, scan in zip(scanned, scans, strict=True):
            outcomes[index] = replace(scanned[index], scan=scan)
    return outcomes


def _scanned_image(
    model: Model, rois: Sequence[Roi], wanted: Set[str], patient: int, outcome: _ScanOutcome
) -> ScannedImage:
    row = rois[0]
    overlap = model.training_set.overlap_of(row, ImageHashes(*map(bytes.fromhex, outcome.hashes)))
    return ScannedImage(
        row.file,
        row.frame,
        patient=patient,
        trained_on=bool(overlap.trained_on[0]),
        findings=outcome.findings,
        scan=outcome.scan,
        unverified=overlap.unverified[0],
        unlocated=not outcome.findings and any(roi.label for roi in rois if class_key(roi.label) in wanted),
    )
