"""The command lines that give the same labels as a run in the window."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hipviewer.analyses.segment.guides import Guides
from hipviewer.errors import FileError
from hipviewer.io.folder_index import index_folder, list_files
from hipviewer.io.grid import is_detached_header, path_of
from hipviewer.io.volume import Volume
from hipviewer.io.write import volume_suffix

Command = tuple[str, ...]


def segment_commands(
    volume: Volume, guides: Guides, options: Sequence[str], token: str
) -> tuple[Command, ...]:
    """None for a volume that came from no file. `token` tells the run's files from those of other runs."""
    options = ["-o", f"labels-{token}{volume_suffix(volume)}", *options]
    if guides.mask is not None:
        if guides.mask.path is None:
            return ()
        options += ["--mask", str(guides.mask.path)]
    if recipe := guides.phantom:
        file = f"phantom-{token}.nii.gz"
        numbers = ["--sigma", recipe.sigma, "--size", recipe.size, "--seed", recipe.seed]
        axes = ["--axes", *recipe.axes] if recipe.axes else []
        return ("phantom", recipe.shape, "-o", file, *map(str, numbers + axes)), ("segment", file, *options)
    if not (sequences := _sequence_arguments(volume)):
        return ()
    first, *others = sequences
    return (("segment", first[0], *(arguments[0] for arguments in others), *first[1:], *options),)


def measure_commands(labels: Volume, volume: Volume) -> tuple[Command, ...]:
    """None unless both came from files, and the `labels` from one file or a whole folder."""
    path, sequences = path_of(labels), _sequence_arguments(volume)
    if path is None or not sequences or (path.is_dir() and set(list_files(path)[0]) != set(labels.sources)):
        return ()
    return (("measure", str(path), *(word for each in sequences for word in ("--image", *each))),)


def _sequence_arguments(volume: Volume) -> list[list[str]]:
    """Those that name each of its sequences; none, where a command line cannot."""
    sequences = volume.sequence_sources
    arguments = [_arguments_for(files) for files in sequences] if all(sequences) else []
    later_one_needs_series = any(len(each) > 1 for each in arguments[1:])  # --series concerns the first alone
    return [] if later_one_needs_series else arguments


def _arguments_for(files: Sequence[Path]) -> list[str]:
    """It may scan the folder of a series."""
    place = files[0] if is_detached_header(files[0]) else Path(os.path.commonpath(files))
    with suppress(FileError):
        series = index_folder(place).series if place.is_dir() else ()
        for number, each in enumerate(series, 1):
            if len(series) > 1 and set(each.paths) == set(files):
                return [str(place), "--series", str(number)]
    return [str(place)]
