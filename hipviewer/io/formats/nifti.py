"""NIfTI-1 and NIfTI-2, in one file, compressed or not."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from isal.igzip import IGzipFile

from hipviewer.errors import FileError
from hipviewer.io.formats.stack import (
    UNKNOWN_DIRECTIONS,
    UNKNOWN_SPACING,
    check_numeric,
    checked_affine,
    read_voxels,
    spatial_shape,
    volume_name,
)
from hipviewer.io.grid import square_affine
from hipviewer.io.header import Header
from hipviewer.io.limits import check_complete, check_volume_size
from hipviewer.io.segments import Segment
from hipviewer.io.stored import COLOUR_REFUSAL, declared_bits, rescale
from hipviewer.io.volume import Volume
from hipviewer.progress import Progress

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # NIFTI_UNITS_METER and NIFTI_UNITS_MICRON
_COLOUR_INTENTS = (2003, 2004)  # NIFTI_INTENT_RGB_VECTOR and NIFTI_INTENT_RGBA_VECTOR
_FORM_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "pixdim", "xyzt_units"),
)
_MAX_EXTENSION_BYTES = 1 << 24
_CARET_EXTENSION = 30  # NIFTI_ECODE_CARET
_SIMULATED = b"simulated"
_BEST_DEFLATE_RATIO = 1032
_QUIET = logging.Logger("nifti")
_QUIET.addHandler(logging.NullHandler())


def read_header(path: Path) -> Header:
    with _opened(path) as (header, shape, _):
        return Header(
            path,
            "nifti",
            (shape[1], shape[0]),
            declared_bits(header.get_data_dtype()),
            shape[2],
            volume=True,
            rescaled=_scaling(header) != (1, 0),
            simulated=_is_simulated(header),
        )


def read_volume(path: Path, progress: Progress) -> Volume:
    header, stored, _ = _read(path, progress)
    return _rescaled(stored, header)


def read_labels(path: Path, progress: Progress) -> tuple[Volume, tuple[Segment, ...]]:
    header, stored, extensions = _read(path, progress)
    slope, intercept = _scaling(header)
    if (slope, intercept) == (1, 0):
        return stored, _label_table(extensions)
    # nibabel spreads labels over the whole type when it saves floats as integers, and the slope undoes that.
    volume = _rescaled(stored, header)
    whole = np.rint(volume.voxels)
    if whole.min() == 0 and np.abs(volume.voxels - whole).max() < min(abs(slope), 0.2):
        volume = replace(volume, voxels=whole)
    elif stored.voxels.min() == 0 and stored.voxels.max() < 127:  # the header was copied from an image
        volume = replace(
            stored, notes=(*stored.notes, "Its scl_slope and scl_inter were not applied to labels.")
        )
    return volume, _label_table(extensions)


def write(path: Path, voxels: np.ndarray, like: Volume, segments: Sequence[Segment] = ()) -> None:
    version = nibabel.Nifti1Image if max(voxels.shape) < 1 << 15 else nibabel.Nifti2Image
    header = version(voxels, None, dtype=voxels.dtype).header
    header["descrip"] = _SIMULATED if like.simulated else b""
    if not _copy_forms(like, header):
        affine = square_affine(like)
        assert affine is not None, "check_volume_output refuses a tilted grid"
        header.set_xyzt_units("mm")
        header.set_qform(affine, code=int(like.oriented))
        header.set_sform(affine, code=int(like.oriented))
    if segments:
        header.extensions.append(_label_extension(segments))
    version(voxels, None, header).to_filename(path)


def can_hold(like: Volume) -> bool:
    """ITK, and so 3D Slicer and ITK-SNAP, open no NIfTI with a shear. A source's own header is copied as it is."""
    return square_affine(like) is not None or _copy_forms(like, nibabel.Nifti2Header())


def _copy_forms(like: Volume, header: Any) -> bool:
    """Give `header` the source's qform, sform and codes, so that any program places both files alike."""
    if not like.nifti_forms:
        return False
    values = iter(like.nifti_forms)
    for name in _FORM_FIELDS:
        header[name] = np.reshape([next(values) for _ in range(header[name].size)], header[name].shape)
    return bool(np.allclose(_geometry(header)[0], like.affine, rtol=1e-6, atol=1e-6))  # unless cropped since


def _read(path: Path, progress: Progress) -> tuple[Any, Volume, bytes]:
    """The header, the volume of stored values, and the header's extensions."""
    with _opened(path) as (header, shape, file):
        file.seek(header.single_vox_offset)
        extensions = file.read(min(max(0, header.get_data_offset() - file.tell()), _MAX_EXTENSION_BYTES))
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        voxels = read_voxels(path, file, shape, header.get_data_dtype(), progress)
    return header, placed(path, voxels, header, (path,)), extensions


def placed(path: Path, voxels: np.ndarray, header: Any, sources: tuple[Path, ...]) -> Volume:
    """The voxels where a NIfTI header puts them."""
    affine, oriented, notes = _geometry(header)
    return Volume(
        voxels,
        checked_affine(affine),
        volume_name(path),
        oriented,
        sources=sources,
        notes=notes,
        simulated=_is_simulated(header),
        calibrated=UNKNOWN_SPACING not in notes,
        nifti_forms=tuple(np.hstack([header[name] for name in _FORM_FIELDS]).tolist()),
    )


def scaled(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    return stored if (slope, intercept) == (1, 0) else rescale(stored, slope, intercept, -math.inf, math.inf)


def _rescaled(stored: Volume, header: Any) -> Volume:
    return replace(stored, voxels=scaled(stored.voxels, *_scaling(header)))


def _label_extension(segments: Sequence[Segment]) -> Any:
    root = ElementTree.Element("CaretExtension")
    information = ElementTree.SubElement(root, "VolumeInformation", Index="0")
    table = ElementTree.SubElement(information, "LabelTable")
    for segment in segments:
        red, green, blue = (f"{part / 255:.6g}" for part in segment.rgb)
        colour = {"Red": red, "Green": green, "Blue": blue, "Alpha": "1"}
        ElementTree.SubElement(table, "Label", {"Key": str(segment.value)} | colour).text = segment.plain_name
    ElementTree.SubElement(information, "VolumeType").text = "Label"
    text = ElementTree.tostring(root, "UTF-8", xml_declaration=True)
    return nibabel.nifti1.Nifti1Extension(_CARET_EXTENSION, text + b" " * (-(len(text) + 8) % 16))


def _label_table(extensions: bytes) -> tuple[Segment, ...]:
    """The names and colours that TotalSegmentator and Connectome Workbench write, in Caret's XML."""
    table = re.search(rb"<LabelTable>.*?</LabelTable>", extensions, re.DOTALL)
    segments = []
    for label in ElementTree.fromstring(table[0]).iter("Label") if table else ():
        red, green, blue = (round(255 * float(label.get(part, 0))) for part in ("Red", "Green", "Blue"))
        colour = (red, green, blue) if "Red" in label.attrib else None
        segments.append(Segment(int(label.get("Key", 0)), (label.text or "").strip(), colour))
    return tuple(segments)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, tuple[int, ...], Any]]:
    """The checked header, the volume's shape and the open, uncompressed stream."""
    with path.open("rb") as raw:
        compressed = raw.peek(2).startswith(b"\x1f\x8b")
        file = IGzipFile(fileobj=raw) if compressed else raw
        start = file.read(540)
        version: Any = nibabel.Nifti2Header if start[4:7] == b"n+2" else nibabel.Nifti1Header
        header = version(start[: version.sizeof_hdr], check=False)
        sizes = header["pixdim"][1:4].copy()
        header.check_fix(logger=_QUIET)
        header["pixdim"][1:4] *= sizes != 0  # it turns an unknown size into 1 mm
        if int(header["intent_code"]) in _COLOUR_INTENTS:
            raise FileError(path, COLOUR_REFUSAL)
        shape = spatial_shape(path, tuple(int(side) for side in header.get_data_shape()))
        check_volume_size(path, shape)
        check_numeric(path, header.get_data_dtype())
        needed = header.get_data_offset() + math.prod(shape) * header.get_data_dtype().itemsize
        check_complete(path, path.stat().st_size, needed // _BEST_DEFLATE_RATIO if compressed else needed)
        yield header, shape, file


def _scaling(header: Any) -> tuple[float, float]:
    slope, intercept = header.get_slope_inter()
    return (1, 0) if slope is None else (slope, intercept)


def _is_simulated(header: Any) -> bool:
    return header["descrip"].item().lower().startswith(_SIMULATED)


def _geometry(header: Any) -> tuple[np.ndarray, bool, tuple[str, ...]]:
    """The affine, whether it gives patient directions, and notes."""
    header = header.copy()
    unknown = header["pixdim"][1:4] == 0
    header["pixdim"][1:4] += unknown
    sform, _ = header.get_sform(coded=True)
    qform, _ = header.get_qform(coded=True)
    notes: tuple[str, ...] = ()
    if sform is None and qform is None:
        affine, notes = np.diag([*header["pixdim"][1:4], 1.0]), (UNKNOWN_DIRECTIONS,)
    else:
        affine = qform if sform is None else sform
        if qform is not None and not np.allclose(affine, qform, atol=0.01):
            notes = ("The file's qform and sform conflict. The sform was used; check left and right.",)
    if sform is None and unknown.any():
        notes += (UNKNOWN_SPACING,)
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine, sform is not None or qform is not None, notes
