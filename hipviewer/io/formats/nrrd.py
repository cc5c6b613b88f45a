"""NRRD, with its data attached or in a file beside the header."""

import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote_from_bytes, unquote

import nrrd
import numpy as np
from isal.igzip import IGzipFile

from hipviewer.errors import FileError
from hipviewer.io.formats.stack import (
    UNKNOWN_DIRECTIONS,
    UNKNOWN_SPACING,
    checked_affine,
    millimetres_in,
    native,
    read_voxels,
    spatial_shape,
    volume_name,
)
from hipviewer.io.grid import LPS_TO_RAS
from hipviewer.io.header import Header
from hipviewer.io.limits import MAX_LABEL, check_segment_count, check_volume_size
from hipviewer.io.region import Region
from hipviewer.io.segments import Segment, SegmentSet, label_regions
from hipviewer.io.stored import declared_bits
from hipviewer.io.volume import Volume
from hipviewer.progress import Progress

_BACKSLASH = "\\"  # which NRRD doubles in the values of keys
_RARE_FIELDS = {"data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip"}
_UNESCAPED = string.printable.replace("%", "")
_WIDTHS = {"char": 1, "8": 1, "short": 2, "16": 2, "long": 8, "64": 8, "double": 8, "int": 4, "float": 4}
_TO_RAS = {"RAS": (1, 1, 1), "LAS": (-1, 1, 1), "LPS": (-1, -1, 1)}
_UNKNOWN_KINDS = ("???", "none")
_SPATIAL_KINDS = ("domain", "space", *_UNKNOWN_KINDS)
_CHANNEL_KINDS = ("list", "vector", "time", "scalar", "stub")


def read_header(path: Path) -> Header:
    fields = nrrd.read_header(str(path))
    columns, rows, frames, *_ = _shape(path, fields)
    bits = declared_bits(_dtype(fields))
    return Header(path, "nrrd", (rows, columns), bits, frames, volume=True, simulated="simulated" in fields)


def read_volume(path: Path, progress: Progress) -> Volume:
    fields, volume = _read(path, progress)
    if {"old min", "oldmin", "old max", "oldmax"} & fields.keys() and volume.voxels.dtype.kind != "f":
        raise FileError(
            path, 'holds quantised values ("old min" and "old max"). Restore them with `unu unquantize`.'
        )
    return volume


def read_labels(path: Path, progress: Progress) -> tuple[Volume, tuple[Segment, ...]]:
    """3D Slicer's .seg.nrrd names its segments, and numbers those of each layer from 1."""
    fields, volume = _read(path, progress)
    layers = volume.voxels.reshape(*volume.voxels.shape[:3], -1)
    described = _slicer_segments(fields, layers.shape[3])
    if not described:
        return volume, ()
    check_segment_count(path, len(described))
    representation = " ".join(
        fields.get(f"Segmentation_{word}Representation", "") for word in ("Master", "Source")
    )
    if "Fractional" in representation or (layers.dtype.kind == "f" and (layers % 1).any()):
        raise FileError(path, "is a fractional segmentation. Export it from 3D Slicer as a binary labelmap.")
    if not 0 <= layers.min() <= layers.max() <= MAX_LABEL:
        return volume, ()
    if layers.dtype.kind == "f":  # Slicer keeps the type of a label map that was imported
        layers = layers.astype(np.uint16)
    regions = {
        (layer, value): region
        for layer in progress.over(range(layers.shape[3]))
        for value, region in label_regions(layers[..., layer]).items()
    }
    segments = [replace(each, region=regions.get((layer, each.value), Region())) for layer, each in described]
    if regions.keys() - {(layer, each.value) for layer, each in described}:
        if layers.shape[3] > 1:
            raise FileError(path, "holds values that are none of its segments. Save it again from 3D Slicer.")
        # Another program added labels, and kept the header.
        return volume, tuple(each for _, each in described)
    if len({segment.value for segment in segments}) < len(segments):
        segments = [replace(each, value=value) for value, each in enumerate(segments, 1)]
    return replace(volume, voxels=layers[..., 0]), tuple(segments)


def _slicer_segments(fields: Any, layers: int) -> list[tuple[int, Segment]]:
    """Each with its layer."""
    segments = []
    for index in sorted(int(found[1]) for key in fields if (found := re.fullmatch(r"Segment(\d+)_ID", key))):
        colour = [round(255 * float(part)) for part in fields.get(f"Segment{index}_Color", "").split()]
        layer = int(fields.get(f"Segment{index}_Layer", min(index, layers - 1)))  # before 4.11, a layer each
        value, name = (
            int(fields.get(f"Segment{index}_LabelValue", 1)),
            unquote(fields.get(f"Segment{index}_Name", "")).replace(2 * _BACKSLASH, _BACKSLASH),
        )
        segments.append((layer, Segment(value, name, (colour[0], colour[1], colour[2]) if colour else None)))
    return segments


def _slicer_fields(layers: Sequence[SegmentSet]) -> dict[str, str]:
    fields = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    placed = [(segment, at) for at, layer in enumerate(layers) for segment in layer.segments]
    for index, (segment, layer) in enumerate(sorted(placed, key=lambda pair: pair[0].value)):
        facts = {
            "ID": f"Segment_{segment.value}",
            "Name": segment.plain_name,
            "NameAutoGenerated": 0,
            "Color": " ".join(f"{part / 255:.6g}" for part in segment.rgb),
            "ColorAutoGenerated": 0,
            "LabelValue": segment.value,
            "Layer": layer,
            "Extent": " ".join(f"{side.start} {side.stop - 1}" for side in segment.region.box),
        }
        fields |= {f"Segment{index}_{key}": str(fact) for key, fact in facts.items()}
    return fields


def _read(path: Path, progress: Progress) -> tuple[Any, Volume]:
    with path.open("rb") as file:
        fields = _read_fields(file)
        shape = _shape(path, fields)
        if data_file := unquote(fields.pop("datafile", "") or fields.get("data file", "")):
            fields["data file"] = data_file
        # pynrrd would inflate without limit, hold two copies, and give no chance to cancel.
        if fields["encoding"] in ("gzip", "gz") and _RARE_FIELDS.isdisjoint(fields):
            stream = IGzipFile(fileobj=file)
            voxels = read_voxels(path, stream, tuple(fields["sizes"]), _dtype(fields), progress)
        else:
            voxels = nrrd.read_data(fields, file, str(path))
    space, others = _axes(fields)
    voxels = native(voxels).transpose([*space, *others]).reshape(shape)
    affine, oriented, notes = _geometry(path, fields)
    sources = (path, path.parent / data_file) if data_file else (path,)
    return fields, Volume(
        voxels,
        checked_affine(affine),
        volume_name(path).removesuffix(".seg"),
        oriented,
        sources=sources,
        notes=notes,
        simulated="simulated" in fields,
        calibrated=UNKNOWN_SPACING not in notes,
    )


def _read_fields(file: BinaryIO) -> Any:
    """Leaves `file` at the data. Letters beyond ASCII are escaped, as pynrrd would drop them from names."""
    lines = takewhile(bytes.strip, iter(file.readline, b""))
    return nrrd.read_header([quote_from_bytes(line, _UNESCAPED) for line in lines])


def write(path: Path, voxels: np.ndarray, like: Volume, layers: Sequence[SegmentSet] = ()) -> None:
    """`layers` are the segments of each channel, which are then named as in 3D Slicer's .seg.nrrd."""
    # ITK and 3D Slicer write LPS, with channels first.
    affine = LPS_TO_RAS @ like.affine if like.oriented else like.affine
    directions, kinds = affine[:3, :3].T, ["domain"] * 3
    if voxels.ndim == 4:
        voxels, kinds = np.moveaxis(voxels, 3, 0), ["list", *kinds]
        directions = np.vstack([np.full(3, np.nan), directions])
    fields: dict[str, Any] = {"space directions": directions, "space origin": affine[:3, 3], "kinds": kinds}
    fields |= {"space": "left-posterior-superior"} if like.oriented else {"space dimension": 3}
    fields |= {"simulated": "true"} if like.simulated else {}
    nrrd.write(str(path), voxels, fields, compression_level=1)
    if layers:  # pynrrd writes only ASCII, and names need not be
        header, _, data = path.read_bytes().partition(b"\n\n")
        lines = (
            f"\n{key}:={text.replace(_BACKSLASH, 2 * _BACKSLASH)}"
            for key, text in _slicer_fields(layers).items()
        )
        path.write_bytes(header + "".join(lines).encode() + b"\n\n" + data)


def _dtype(fields: Any) -> np.dtype:
    """NRRD spells each type in several ways, such as "uchar", "unsigned char" and "uint8_t"."""
    name = fields["type"]
    kind = "f" if name in ("float", "double") else "u" if name.startswith("u") else "i"
    widths = [width for word, width in _WIDTHS.items() if word in name]
    if not widths:
        raise ValueError(f"values of type {name}")
    return np.dtype(f"{'>' if fields.get('endian') == 'big' else '<'}{kind}{widths[0]}")


def _shape(path: Path, fields: Any) -> tuple[int, ...]:
    for kind in map(str.lower, fields.get("kinds", ())):
        if kind not in _SPATIAL_KINDS + _CHANNEL_KINDS:
            raise FileError(
                path,
                f'has an axis of the kind "{kind}", and only grey values can be used. Export one component.',
            )
    data_file = fields.get("data file") or fields.get("datafile") or ""
    if data_file.startswith("LIST") or re.search(r"%\d*d\S* -?\d", unquote(data_file)):
        raise FileError(path, 'spreads its voxels over several files ("data file"). Save it as one .nrrd.')
    space, others = ([int(fields["sizes"][axis]) for axis in axes] for axes in _axes(fields))
    shape = spatial_shape(path, (*space, *[1] * (3 - len(space)), *others))
    check_volume_size(path, shape)
    return shape


def _axes(fields: Any) -> tuple[list[int], list[int]]:
    """The axes of space, and the others."""
    axes = range(fields["dimension"])
    if "space directions" in fields:
        spatial = [np.nan_to_num(direction[:3]).any() for direction in fields["space directions"]]
    elif "kinds" in fields:
        spatial = [kind.lower() in _SPATIAL_KINDS for kind in fields["kinds"]]
    else:
        spatial = np.isfinite(fields.get("spacings", np.ones(len(axes)))).tolist()
    space = [axis for axis in axes if spatial[axis] or not any(spatial)][:3]
    return space, [axis for axis in axes if axis not in space]


def _geometry(path: Path, fields: Any) -> tuple[np.ndarray, bool, tuple[str, ...]]:
    """The affine, whether it gives patient directions, and notes."""
    axes, affine = _axes(fields)[0], np.eye(4)
    if "space directions" not in fields:
        lengths = np.abs(_spacings(fields)[axes]) * _scales(path, fields, "units", axes)
        if not (lengths > 0).all():
            return affine, False, (UNKNOWN_SPACING, UNKNOWN_DIRECTIONS)
        affine[range(len(axes)), range(len(axes))] = lengths
        return affine, False, (UNKNOWN_DIRECTIONS,)
    directions = np.asarray(fields["space directions"])[axes, :3].T
    count = len(directions)
    scales = _scales(path, fields, "space units", range(count))
    notes = (UNKNOWN_SPACING,) if np.isnan(scales).any() else ()
    affine[:count, : len(axes)] = directions
    affine[:count, 3] = fields.get("space origin", np.zeros(3))[:count]
    affine[:count] *= np.nan_to_num(scales, nan=1)[:, None]
    if len(axes) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    words = fields.get("space", "").upper().split("-")
    signs = _TO_RAS.get(words[0][:3] if len(words) == 1 else "".join(word[:1] for word in words[:3]))
    if signs is None:
        return affine, False, (*notes, UNKNOWN_DIRECTIONS)
    return np.diag([*signs, 1]) @ affine, True, notes


def _spacings(fields: Any) -> np.ndarray:
    """For each axis, as given or from its ends. Those are the outer samples' centres only for nodes."""
    unknown = np.full(fields["dimension"], np.nan)
    low, high = (fields.get(f"axis {end}", fields.get(f"axis{end}", unknown)) for end in ("mins", "maxs"))
    nodes = np.array(fields.get("centerings") or str(fields.get("centers", "cell")).split()) == "node"
    given = fields.get("spacings", unknown)
    return np.where(np.isnan(given), (high - low) / np.maximum(1, fields["sizes"] - nodes), given)


def _scales(path: Path, fields: Any, key: str, axes: Iterable[int]) -> np.ndarray:
    """Millimetres in the unit of each axis, which is the millimetre unless named; NaN for one that is no length."""
    units = [unquote(fields[key][axis]) if key in fields else "" for axis in axes]
    return np.array([millimetres_in(path, unit or "mm") for unit in units], float)
