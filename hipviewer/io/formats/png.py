"""PNG. What the format cannot say, such as a depth of 12 bits, is kept in a text chunk of our own.

imagecodecs decodes the pixels, since Pillow cuts 16-bit colour to 8 bits. Pillow handles the other chunks.
"""

import os
import struct
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngImageFile, PngInfo, putchunk

from hipviewer.errors import FileError
from hipviewer.io.header import Header
from hipviewer.io.limits import check_image_size
from hipviewer.io.orientation import ORIENTATION_TAG, checked_orientation
from hipviewer.io.stored import Encoding, Samples, StoredImage, check_square_pixels

_ENCODING_KEY = "hipviewer"
_MARKS = ("simulated", "synthetic")
_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_PALETTE = 3
_HEADER_END = 33
_END_BYTES = 4096
_PLAIN = {bits: Encoding("png", bits) for bits in (8, 16)}
_recorded = lru_cache(maxsize=64)(Encoding.from_json)  # the files of a data set repeat it


class _PngLayout(NamedTuple):
    shape: tuple[int, int]
    colour_type: int
    encoding: Encoding
    orientation: int = 1


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _END_BYTES))
        end = file.read()
        layout = _read_layout(path, file, end)
    if b"IEND" not in end:
        read_samples(path)  # raises if the file is cut short, and not if something follows its end
    return layout.encoding.header(path, layout.shape, _CHANNELS[layout.colour_type], layout.orientation)


def read_samples(path: Path, frame: int = 0) -> Samples:
    content = path.read_bytes()
    layout = _read_layout(path, BytesIO(content), content[-_END_BYTES:])
    if content.rfind(b"IEND") < 0:
        raise FileError(path, "is cut short: the end of the PNG is missing. Copy or download it again.")
    if layout.colour_type != _PALETTE:
        return Samples(imagecodecs.png_decode(content), layout.encoding, layout.orientation)
    picture = PngImageFile(BytesIO(content))
    indices = np.asarray(picture)
    picture.apply_transparency()
    palette = np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)
    return Samples(indices, layout.encoding, layout.orientation, palette)


def encode(stored: StoredImage, text: Mapping[str, str] | None = None) -> bytes:
    encoding = replace(stored.encoding, format="png")
    entries = dict(text or {})
    if encoding.simulated and not _is_marked(entries):
        entries["Simulated"] = "Made or altered by a program. It is not a real case."
    if replace(encoding, simulated=False) != _PLAIN[8 * stored.values.itemsize]:
        entries[_ENCODING_KEY] = encoding.to_json()
    # Tissue has no repeats worth seeking: this is several times quicker than the default, and smaller.
    options = imagecodecs.PNG
    content = bytes(
        imagecodecs.png_encode(stored.values, strategy=options.STRATEGY.RLE, filter=options.FILTER.PAETH)
    )
    info, chunks = PngInfo(), BytesIO()
    for key, value in entries.items():
        (info.add_text if value.isascii() else info.add_itxt)(key, value)
    for kind, body, _ in info.chunks:
        putchunk(chunks, kind, body)
    return content[:_HEADER_END] + chunks.getvalue() + content[_HEADER_END:]


def _read_layout(path: Path, file: BinaryIO, end: bytes) -> _PngLayout:
    """`end` is the file's last bytes, where ImageMagick puts EXIF."""
    file.seek(0)
    start = file.read(_END_BYTES)
    columns, rows, depth, colour_type, next_chunk = struct.unpack_from(">16xIIBB11x4s", start)
    check_image_size(path, rows, columns)
    encoding = _PLAIN[16 if depth == 16 else 8]
    exif_follows = b"eXIf" in end or b"Raw profile type exif" in end
    if next_chunk == b"IDAT" and not exif_follows:
        return _PngLayout((rows, columns), colour_type, encoding)

    file.seek(0)
    picture = PngImageFile(file)
    info = picture.info
    if picture.n_frames > 1:
        raise FileError(path, "is an animated PNG. Export the frame that you need, or a TIFF stack.")
    if b"pCAL" in start.partition(b"IDAT")[0]:
        raise FileError(path, "has a pCAL chunk, whose calibration cannot be applied. Export it as TIFF.")
    if _ENCODING_KEY in info:
        recorded = _recorded(info[_ENCODING_KEY])
        # An editor may have changed the depth and kept the text.
        encoding = recorded if recorded.bits and (recorded.bits > 8) == (depth == 16) else encoding
    if encoding.spacing is None:
        check_square_pixels(path, "pHYs", *info.get("dpi", info.get("aspect", (1, 1))))
    if _is_marked({str(key): value for key, value in info.items() if isinstance(value, str)}):
        encoding = replace(encoding, simulated=True)
    if not exif_follows and "exif" not in info and "Raw profile type exif" not in info:
        return _PngLayout((rows, columns), colour_type, encoding)
    exif = picture.getexif() if exif_follows else PIL.Image.Image.getexif(picture)  # the first decodes it all
    return _PngLayout(
        (rows, columns), colour_type, encoding, checked_orientation(path, exif.get(ORIENTATION_TAG))
    )


def _is_marked(text: Mapping[str, str]) -> bool:
    return any(key.lower() in _MARKS or value.lower().startswith(_MARKS) for key, value in text.items())
