"""The sizes and units that ImageJ and OME record in a TIFF.

Plain resolution tags give no size, because most writers fill them with a printer's 72 dots an inch.
"""

from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import tifffile

from hipviewer.errors import FileError
from hipviewer.io.formats.stack import millimetres_in
from hipviewer.io.stored import check_square_pixels, valid_spacing

_STRAIGHT_LINE = 0  # ImageJ's number for that calibration function
_SIGNED_16_BITS = (1, -32768)  # the slope and intercept by which ImageJ stores them
_DEFAULT_UNITS = ("", "pixel", "pixels", "inch", "inches")  # ImageJ passes dots an inch on as inches


class TiffCalibration(NamedTuple):
    """`spacing` is between stored rows and columns, and `step` between slices, in millimetres."""

    spacing: tuple[float, float] | None = None
    step: float | None = None
    slope: float = 1.0
    intercept: float = 0.0
    signed: bool = False

    @property
    def has_units(self) -> bool:
        return self.signed or (self.slope, self.intercept) != (1, 0)


def calibration_of(path: Path, tiff: tifffile.TiffFile, page: Any) -> TiffCalibration:
    found = (
        _of_ome(path, tiff.ome_metadata)
        if tiff.ome_metadata
        else _of_imagej(path, tiff.imagej_metadata or {}, page)
    )
    if found.spacing is None:
        check_square_pixels(path, "XResolution and YResolution", *page.resolution)
    return found


def _of_ome(path: Path, xml: str) -> TiffCalibration:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    fields = {} if pixels is None else pixels.attrib
    across, down, step = (
        float(fields.get(f"PhysicalSize{axis}", 0))
        * (millimetres_in(path, fields.get(f"PhysicalSize{axis}Unit", "um")) or 0)
        for axis in "XYZ"
    )
    return TiffCalibration(valid_spacing((down, across)), step or None)


def _of_imagej(path: Path, fields: dict[str, Any], page: Any) -> TiffCalibration:
    found, unit = TiffCalibration(), str(fields.get("unit", ""))
    if unit.lower() not in _DEFAULT_UNITS and min(page.resolution) > 0:
        x_unit, y_unit, z_unit = (
            millimetres_in(path, fields.get(f"{axis}unit", unit)) or 0 for axis in "xyz"
        )
        spacing = valid_spacing((y_unit / page.resolution[1], x_unit / page.resolution[0]))
        step = abs(fields.get("spacing", 1)) * z_unit  # a step of 1 is not written
        found = TiffCalibration(spacing, step or None)
    if "cf" not in fields:
        return found
    if fields["cf"] != _STRAIGHT_LINE:
        raise FileError(
            path,
            f"has a curve as ImageJ's calibration of its values (cf={fields['cf']}), which cannot be applied. "
            "Convert it to 32 bits in ImageJ, and save it again.",
        )
    line = float(fields.get("c1", 1)), float(fields.get("c0", 0))
    if line == _SIGNED_16_BITS and page.dtype == "uint16":
        return found._replace(signed=True)
    return found._replace(slope=line[0], intercept=line[1])
