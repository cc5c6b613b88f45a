"""FreeSurfer's MGH, and MGZ, which is that in gzip."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from isal.igzip import IGzipFile
from nibabel.freesurfer.mghformat import MGHHeader, header_dtype

from hipviewer.io.formats.stack import bare_volume, checked_affine, read_voxels, spatial_shape, volume_name
from hipviewer.io.header import Header
from hipviewer.io.limits import check_volume_size
from hipviewer.io.segments import Segment
from hipviewer.io.stored import declared_bits
from hipviewer.io.volume import Volume
from hipviewer.progress import Progress

_HAS_GEOMETRY = slice(28, 30)  # goodRASFlag; nibabel replaces it, and makes a geometry up
_SCAN_PARAMETERS_BYTES = 20
_COLOUR_TABLE_START = struct.pack(">2i", 1, -2)  # TAG_OLD_COLORTABLE, and the table's version
_MAX_FOOTER_BYTES = 1 << 24


def read_header(path: Path) -> Header:
    with _opened(path) as (header, shape, _):
        bits = declared_bits(header.get_data_dtype())
        return Header(path, "mgh", (shape[1], shape[0]), bits, shape[2], volume=True)


def read_volume(path: Path, progress: Progress) -> Volume:
    return _read(path, progress)[0]


def read_labels(path: Path, progress: Progress) -> tuple[Volume, tuple[Segment, ...]]:
    volume, footer = _read(path, progress)
    try:
        return volume, tuple(_colour_table(footer))
    except struct.error:  # the voxels are whole, and only their names are lost
        return volume, ()


def _read(path: Path, progress: Progress) -> tuple[Volume, bytes]:
    """And what follows the voxels: the scan's parameters, and tags."""
    with _opened(path) as (header, shape, file):
        file.seek(0)
        has_geometry = any(file.read(_HAS_GEOMETRY.stop)[_HAS_GEOMETRY])
        file.seek(header.get_data_offset())
        voxels = read_voxels(path, file, shape, header.get_data_dtype(), progress)
        footer = b"\0" + file.read(_MAX_FOOTER_BYTES)  # `read_voxels` has taken its first byte
    if not has_geometry:
        return bare_volume(path, voxels), footer
    affine = checked_affine(header.get_affine().astype(float))
    return Volume(voxels, affine, volume_name(path), sources=(path,)), footer


def _colour_table(footer: bytes) -> Iterator[Segment]:
    """The names and colours that FreeSurfer keeps in a segmentation, in version 2 of its binary table."""
    start = footer.find(_COLOUR_TABLE_START, _SCAN_PARAMETERS_BYTES)
    if start < 0:
        return
    stream = BytesIO(footer[start + len(_COLOUR_TABLE_START) :])

    def numbers(count: int) -> tuple[int, ...]:
        return struct.unpack(f">{count}I", stream.read(4 * count))

    _, file_name_length = numbers(2)
    stream.read(file_name_length)
    for _ in range(*numbers(1)):
        value, name_length = numbers(2)
        name = stream.read(name_length).rstrip(b"\0").decode(errors="replace")
        red, green, blue, _ = (min(part, 255) for part in numbers(4))
        yield Segment(value, name, (red, green, blue))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, tuple[int, ...], Any]]:
    with path.open("rb") as raw:
        file = IGzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        header: Any = MGHHeader(file.read(header_dtype.itemsize), check=False)  # it knows no intent
        shape = spatial_shape(path, tuple(int(side) for side in header.get_data_shape()))
        check_volume_size(path, shape)
        yield header, shape, file
