"""Cases that were finished or corrected in the window, kept as files to learn from."""

import glob
import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from hipviewer.analyses.segment.cohort.batch import CohortRun, save_results_table
from hipviewer.analyses.segment.cohort.case_table import file_name_for, read_case_table
from hipviewer.analyses.segment.cohort.cases import Cohort, CohortCase
from hipviewer.analyses.segment.cohort.figures import cohort_figures
from hipviewer.analyses.segment.cohort.opening import CASES_TABLE
from hipviewer.analyses.segment.cohort.outcome import measured, voxel_counts
from hipviewer.analyses.segment.cohort.results_folder import ADDED_FOLDER, ResultsFolder
from hipviewer.errors import FileError
from hipviewer.io.dataset_json import write_description
from hipviewer.io.tables.write import write_table
from hipviewer.io.volume import Volume
from hipviewer.io.write import volume_suffix, write_volume
from hipviewer.spelling import counted
from hipviewer.study.result import Result


def added_cases(folder: Path) -> Cohort | None:
    """Those that were added under `folder`."""
    table = folder / ADDED_FOLDER / CASES_TABLE
    return read_case_table(table) if table.is_file() else None


def case_of(volume: Volume, cohort: Cohort | None) -> CohortCase | None:
    """The cohort's case that a volume was read from."""
    first = volume.sources[0].resolve() if volume.sources else None
    places = {first, *first.parents} if first else set()
    return next((case for case in (cohort.cases if cohort else ()) if case.first_image in places), None)


def add_case(
    folder: Path, cohort: Cohort | None, volume: Volume, labels: np.ndarray, names: Mapping[int, str]
) -> Cohort:
    """Write a volume's labels under `folder`, and list it among the added cases, in place of its earlier self.

    No label map is replaced. A volume that no single files hold, such as a DICOM series, is copied too.
    """
    own_folder, earlier = folder.absolute() / ADDED_FOLDER, added_cases(folder)
    case = case_of(volume, cohort)
    sequences = cohort.sequences if cohort and case else ("",) * len(volume.sequence_sources)
    if case is None:
        files = volume.sequence_sources
        images = tuple(own[0].absolute() for own in files) if all(len(own) == 1 for own in files) else ()
        case = CohortCase(name=file_name_for(volume.name or "case"), images=images)
    others = [own for own in (earlier.cases if earlier else ()) if own.first_image != case.first_image]
    if others and len(others[0].images) != len(sequences):
        raise FileError(
            own_folder / CASES_TABLE,
            f"lists cases of {counted(len(others[0].images), 'sequence')}, and this one has {len(sequences)}. "
            "Open it with the same sequences, or choose another folder for the results.",
        )
    suffix = volume_suffix(volume)
    stems = (case.label if number == 1 else f"{case.label}-{number}" for number in count(1))
    stem = next(own for own in stems if not any(own_folder.glob(f"{glob.escape(own)}_labels.*")))
    if not case.images:
        parts = [volume.voxels] if len(sequences) == 1 else volume.channels
        case = replace(case, images=tuple(own_folder / f"{stem}_{at:04}{suffix}" for at in range(len(parts))))
        for path, voxels in zip(case.images, parts, strict=True):
            write_volume(str(path), voxels, volume)
    truth = own_folder / f"{stem}_labels{suffix}"
    write_volume(truth, labels, volume)
    if earlier and others and not any(sequences):
        sequences = earlier.sequences
    columns = (
        [f"image_{own or at + 1}" for at, own in enumerate(sequences)] if sequences != ("",) else ["image"]
    )
    rows = [
        [own.name, own.patient, *(_relative(path, own_folder) for path in (*own.images, own.truth, own.mask))]
        for own in (*others, replace(case, name=stem, truth=truth))
    ]
    write_description(own_folder, {**(earlier.names if earlier else {}), **names})
    write_table(own_folder / CASES_TABLE, ["case", "patient", *columns, "truth", "mask"], rows)
    return read_case_table(own_folder / CASES_TABLE)


def _relative(path: Path | None, folder: Path) -> str:
    """So that the folders can be moved together."""
    if path is None:
        return ""
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def with_correction(
    result: Result[CohortRun], cohort: Cohort, index: int, volume: Volume, labels: np.ndarray
) -> Result[CohortRun]:
    """The result with one case's corrected volumes beside the model's own, whose Dice stays as it was."""
    run, counts, voxel = result.details, voxel_counts(labels), volume.voxel_millilitres
    outcomes = list(run.outcomes)
    segments = (
        replace(own, corrected_millilitres=measured(counts[own.value] * voxel))
        for own in outcomes[index].segments
    )
    outcomes[index] = replace(outcomes[index], segments=tuple(segments), is_corrected=True)
    run = replace(run, outcomes=tuple(outcomes))
    if ResultsFolder(run.folder, run.method).may_replace_table(case.label for case in outcomes):
        save_results_table(run, cohort)
    return replace(
        result, details=run, figures=cohort_figures(outcomes, run.names, simulated=result.simulated)
    )
