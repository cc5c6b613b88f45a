"""Which breast and view a mammogram shows, and which mammograms were taken together."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipviewer.datasets.dataset import Roi
from hipviewer.datasets.leakage import is_known
from hipviewer.errors import FileError
from hipviewer.io.coded_paths import revealed
from hipviewer.io.header import IMPLANT, MAGNIFIED, TOMOSYNTHESIS, Header
from hipviewer.io.read import read_header
from hipviewer.schema import stored_as
from hipviewer.spelling import name_key, word_set, words_of

_SIDE_COLUMNS = word_set("side laterality imagelaterality imagelateralityfinal leftorrightbreast breast")
_VIEW_COLUMNS = word_set("view viewposition imageview projection")
_EXAM_COLUMNS = word_set("exam examid study studyid studyuid studyinstanceuid accession accanon")
_IMPLANT_COLUMNS = word_set("implant implants breastimplantpresent")
_MAGNIFIED_COLUMNS = word_set("magnified magnification spotmag")
_YES = word_set("yes y true 1 10")  # "10" is the key of "1.0"
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
_VIEWS = {"cc": "CC", "craniocaudal": "CC", "mlo": "MLO", "mediolateraloblique": "MLO"}
_SIDE_AND_VIEW = re.compile(r"(?<![a-z])(l|r|left|right)[ _-]?(cc|mlo)(?![a-z])")
_MAGNIFIED_VIEW = re.compile(r"[lr]?[ms](cc|mlo|ml|lm)|.*(mag|spot).*")


@stored_as("View", "side projection special")
@dataclass(frozen=True)
class View:
    """Each is empty where it is unknown.

    Attributes
    ----------
    side, projection
        "L" or "R"; and "CC", "MLO" or whatever else the table or the file says.
    special
        `MAGNIFIED`, `IMPLANT` or `TOMOSYNTHESIS`, where it is no ordinary screening view.
    """

    side: str = ""
    projection: str = ""
    special: str = ""

    @property
    def name(self) -> str:
        return f"{self.side} {self.projection}".strip()


def view_of(roi: Roi, header: Header | None = None) -> View:
    """From the table's columns, or else the file's header, or else a name such as "00001_LEFT_CC.png"."""
    header = header or _header(roi)
    said = _column(roi, _VIEW_COLUMNS) or header.view
    named = _SIDE_AND_VIEW.search(f"{said} {roi.path.stem}".lower())
    named_side, named_view = named.groups() if named else ("", "")
    sides = name_key(_column(roi, _SIDE_COLUMNS)), name_key(header.laterality), named_side
    side = next((_SIDES[each] for each in sides if each in _SIDES), "")
    key = name_key(said) or named_view
    projection = _VIEWS.get(key) or _VIEWS.get(key.removeprefix(named_side)) or said.upper()
    return View(side, projection, _special(roi, header, said))


def exam_of(roi: Roi, header: Header | None = None) -> tuple[str, str] | None:
    """What the mammograms of one patient and visit share. None where that is unknown."""
    header = header or _header(roi)
    patient, exam = roi.patient or header.patient, _column(roi, _EXAM_COLUMNS)
    if not is_known(patient):
        return ("", exam or header.study) if exam or header.study else None
    # Some archives, CBIS-DDSM among them, give every image a study of its own, but they record no side.
    return patient, exam or (header.study if header.laterality else "")


def name_without_view(roi: Roi) -> Path | None:
    """What files such as "00001_LEFT_CC.png" and "00001_RIGHT_MLO.png" share. None if its name gives no view."""
    rest, count = _SIDE_AND_VIEW.subn("*", roi.path.stem.lower())
    return roi.path.parent / rest if count else None


def _special(roi: Roi, header: Header, view: str) -> str:
    if header.special_view:
        return header.special_view
    if header.frames > 1 or {"tomo", "tomosynthesis", "dbt"} & set(words_of(view)):
        return TOMOSYNTHESIS
    if _MAGNIFIED_VIEW.fullmatch(name_key(view)) or name_key(_column(roi, _MAGNIFIED_COLUMNS)) in _YES:
        return MAGNIFIED
    is_displaced = name_key(view).endswith("id")
    return IMPLANT if name_key(_column(roi, _IMPLANT_COLUMNS)) in _YES and not is_displaced else ""


def _column(roi: Roi, names: frozenset[str]) -> str:
    return next((value.strip() for name, value in roi.columns.items() if name_key(name) in names), "")


def _header(roi: Roi) -> Header:
    with suppress(FileError):  # reading its pixels will say what is wrong
        return read_header(revealed(roi.path))
    return Header(roi.path, "", (0, 0), None)
