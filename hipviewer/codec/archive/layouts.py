"""Where a file keeps its pixels. Only writing an archive asks: a wrong answer costs size, and never content."""

import gzip
import math
import zlib
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.filereader import read_dataset, read_preamble

from hipviewer.codec.archive.samples import MAX_COLUMNS, MAX_STACK_PIXELS, TYPES, StackForm
from hipviewer.errors import HipviewerError
from hipviewer.io.detect import failures_explained, format_of
from hipviewer.io.dicom.fast_header import read_fast_header
from hipviewer.io.dicom.file import DicomFile
from hipviewer.io.dicom.tags import Tags

NATIVE, RLE, JPEG, GZIP = "native", "rle", "jpeg", "gzip"
MAX_OTHER_BYTES = 32 << 20
"""Of a file, besides its pixels."""
_PACKINGS = {uid.RLELossless: RLE, uid.JPEGLossless: JPEG, uid.JPEGLosslessSV1: JPEG}
_MIN_SIDE, _MIN_FRAME_PIXELS = 4, 256
_MAX_FRAME_BYTES, _MAX_GZIP_FRAME_BYTES = 64 << 20, 8 << 20
_HEADER_BYTES = 4 << 20
_SERIES_NUMBER = 0x00200011


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A file's pixels.

    Attributes
    ----------
    offset
        Of the first sample: in the file, or for gzip in what it holds.
    fragments
        For RLE and JPEG, the offset and length of each frame.
    plane, position, instance
        Files of a series that agree in `plane` are coded together, in the order of the other two.
    """

    packing: str
    form: StackForm
    offset: int = 0
    fragments: tuple[tuple[int, int], ...] = ()
    plane: str = ""
    position: float = 0
    instance: float = 0

    def frame_extent(self, frame: int) -> tuple[int, int]:
        """Its offset and length in the file."""
        if self.fragments:
            return self.fragments[frame]
        return self.offset + frame * self.form.frame_bytes, self.form.frame_bytes


@dataclass(frozen=True)
class Recognised:
    layout: Layout | None = None
    series: str = ""
    description: str = ""


def recognise(path: Path, size: int) -> Recognised:
    """A file whose pixels cannot be found is stored like any other."""
    format = ""
    with suppress(HipviewerError):
        if path.suffix == ".img" and (header := path.with_suffix(".hdr")).is_file():
            with failures_explained(path, "analyze"):
                return Recognised(_if_codable(_nifti_layout(header, is_pair=True), size))
        format = format_of(path)
        with failures_explained(path, format):
            if format == "dicom" and _is_cheap_to_parse(path, size):
                file = DicomFile(path)
                return _of_series(file.tags, _if_codable(_dicom_layout(file), size))
            if format == "nifti":
                return Recognised(_if_codable(_nifti_layout(path), size))
    if format == "dicom":
        with suppress(HipviewerError), failures_explained(path, format):
            return _of_series(_first_tags(path), None)
    return Recognised()


def _of_series(tags: Tags, layout: Layout | None) -> Recognised:
    words = tags.text("Modality"), tags.text("SeriesNumber"), tags.text("SeriesDescription")
    return Recognised(layout, tags.text("SeriesInstanceUID"), " ".join(filter(None, words)))


def _first_tags(path: Path) -> Tags:
    """Those that name the series, so that a deflated or cut file, or one with no image, is restored with it."""
    with path.open("rb") as file:
        read_preamble(file, force=True)
        meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        start = file.read(_HEADER_BYTES)
    syntax = meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        start = zlib.decompressobj(-zlib.MAX_WBITS).decompress(start, _HEADER_BYTES)
    encoding = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    return Tags.of(read_dataset(BytesIO(start), *encoding, stop_when=lambda tag, *_: tag > _SERIES_NUMBER))


def _is_cheap_to_parse(path: Path, size: int) -> bool:
    """pydicom holds in memory all that comes before the pixels, and all that a deflated file holds."""
    with path.open("rb") as file:
        if uid.DeflatedExplicitVRLittleEndian.encode() in file.read(1024):
            return False
        file.seek(0)
        return size <= 4 * MAX_OTHER_BYTES or read_fast_header(file) is not None


def _dicom_layout(file: DicomFile) -> Layout | None:
    tags = file.tags
    packing = NATIVE if not file.syntax.is_compressed else _PACKINGS.get(file.syntax)
    is_plain_grey = file.channels == 1 and file.bits_allocated <= 16 and len(file.fragments) == file.frames
    layout = None
    if file.bits_allocated >= 8 and (packing == NATIVE or (packing and is_plain_grey)):
        kind = "f" if file.bits is None else "i" if file.signed else "u"
        order = ">" if file.syntax == uid.ExplicitVRBigEndian else "<"
        is_planar = tags.hint("PlanarConfiguration") == 1
        form = StackForm(
            type=np.dtype(f"{order}{kind}{file.bits_allocated // 8}").str,
            frames=file.frames * (file.channels if is_planar else 1),
            rows=file.shape[0],
            columns=file.shape[1],
            channels=1 if is_planar else file.channels,
        )
        plane, position = _place(file)
        layout = Layout(
            packing=packing,
            form=form,
            offset=file.pixel_offset,
            fragments=file.fragments,
            plane=plane,
            position=position,
            instance=tags.hint("InstanceNumber"),
        )
    return layout


def _place(file: DicomFile) -> tuple[str, float]:
    """The axis nearest to a slice's normal, and how far along the normal the slice lies."""
    try:
        normal = np.cross(*np.reshape(file.tags.numbers("ImageOrientationPatient"), (2, 3)))
        position = float(normal @ file.tags.numbers("ImagePositionPatient"))
    except ValueError:
        return "", 0
    return "xyz"[np.abs(normal).argmax()], position if math.isfinite(position) else 0


def _nifti_layout(path: Path, *, is_pair: bool = False) -> Layout:
    """For a pair, as Analyze has too, `path` is the header and the layout is that of the file beside it."""
    import nibabel

    with path.open("rb") as file:
        start = file.read(544)
        is_gzipped = start.startswith(b"\x1f\x8b")
        if is_gzipped:
            file.seek(0)
            start = gzip.GzipFile(fileobj=file).read(544)
    kind = nibabel.Nifti2Header if start[4:7] in (b"n+2", b"ni2") else nibabel.Nifti1Header
    header = kind(start[: kind.sizeof_hdr], check=False)
    columns, rows, *others = map(int, (*header.get_data_shape(), 1))
    form = StackForm(type=header.get_data_dtype().str, frames=math.prod(others), rows=rows, columns=columns)
    offset = max(int(header.get_data_offset()), 0 if is_pair else kind.single_vox_offset)
    return Layout(packing=GZIP if is_gzipped else NATIVE, form=form, offset=offset)


def _if_codable(layout: Layout | None, size: int) -> Layout | None:
    if layout is None or layout.form.type not in TYPES or layout.form.frames < 1:
        return None
    form = layout.form
    if (
        min(form.rows, form.columns) < _MIN_SIDE
        or not _MIN_FRAME_PIXELS <= form.frame_samples <= MAX_STACK_PIXELS
    ):
        return None
    if form.columns > MAX_COLUMNS or form.frame_bytes > _MAX_FRAME_BYTES:
        return None
    if layout.packing == GZIP:
        return layout if form.frame_bytes <= _MAX_GZIP_FRAME_BYTES else None
    start, end = layout.frame_extent(0)[0], sum(layout.frame_extent(form.frames - 1))
    is_swollen = any(length > 2 * form.frame_bytes + 4096 for _, length in layout.fragments)
    return layout if end <= size <= end - start + MAX_OTHER_BYTES and not is_swollen else None
