"""A data set's ROIs as the rows of a table, with what models have made of them: to filter, sort and export."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from hipviewer.analyses.data.stored import LabelCheck, Likeness, RoiScores
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.labels import write_labels
from hipviewer.errors import HipviewerError
from hipviewer.spelling import name_key, some_of
from hipviewer.stats.classes import class_key
from hipviewer.study.state import Item, roi_key

SCORE, NOVELTY, ERROR, TRAINED_ON = "Score", "Novelty", "Error", "Trained on"
DOUBT, SUGGESTED, DISTANCE = "Doubt", "Suggested", "Distance"
FALSE_POSITIVE, FALSE_NEGATIVE = "false positive", "false negative"
LIKELY_WRONG = 0.5
_EXPORTED = {
    SCORE: "model_score",
    NOVELTY: "model_novelty",
    ERROR: "model_error",
    TRAINED_ON: "model_trained_on",
    DOUBT: "label_doubt",
    SUGGESTED: "suggested_label",
    DISTANCE: "distance",
}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_CONDITION = re.compile(rf'([^\s<>=!]+)\s*({"|".join(_COMPARISONS)})\s*("[^"]*"|\S*)')

Findings = RoiScores | LabelCheck | Likeness
Cell = Callable[[int], str | float]
"""Of the ROI at an index. A number is NaN where there is none."""


def pixel_keys(item: Item[Dataset], rois: Iterable[Roi]) -> tuple[str, ...]:
    """By these a ROI keeps its score through relabelling, but not once its pixels may have changed."""
    revision = item.revision[:4]
    return tuple(f"{roi_key(roi)}|{roi.spacing or ''}|{roi.bit_depth or ''}|{revision}" for roi in rois)


@dataclass(frozen=True, eq=False)
class RoiTable:
    """`columns` holds those that some ROI fills, by their titles. Errors and doubts follow the labels as they are."""

    dataset: Dataset
    columns: dict[str, Cell]
    computed: tuple[str, ...] = ()
    """The titles of the columns that come from a model."""

    @classmethod
    def of(cls, item: Item[Dataset], findings: Sequence[Findings] = ()) -> "RoiTable":
        rois, computed = item.value.rois, dict[str, Cell]()
        keys = pixel_keys(item, rois) if findings else ()
        for found in findings:
            rows = _rows_of(keys, found.keys)
            if (rows >= 0).any():
                computed |= _computed_columns(found, rows, rois)
        file, label, *others = _own_columns(item.value).items()
        columns = dict([file, label]) | computed
        for title, cell in others:
            columns[f"{title} (table)" if name_key(title) in map(name_key, columns) else title] = cell
        return cls(item.value, columns, tuple(computed))

    def text(self, title: str, index: int) -> str:
        value = self.columns[title](index)
        if isinstance(value, str):
            return value
        return "" if math.isnan(value) else f"{value:.2f}"

    def matching(self, indices: Iterable[int], query: str, *, complete: bool = False) -> list[int]:
        """Those that meet each condition in `query`, such as "novelty>2" or "error=false", and hold its other words.

        "=" asks whether a text begins so. Unless the query is `complete`, a condition that is still being typed
        holds for all.
        """
        kept = list(indices)
        for name, sign, wanted in _CONDITION.findall(query):
            cell, wanted = self.columns[self.title_for(name)], wanted.strip('"').lower()
            if complete or wanted not in ("", "-", "."):
                kept = [index for index in kept if _meets(cell(index), sign, wanted)]
        for word in _CONDITION.sub(" ", query).lower().split():
            kept = [index for index in kept if word in self._words(index)]
        return kept

    def sorted(self, indices: Sequence[int], title: str, *, descending: bool = False) -> list[int]:
        """By value where every filled cell is a number, and else by text. Empty cells come last."""
        cells = list(map(self.columns[title], indices))
        if cells and isinstance(cells[0], str):
            ranks = _ranks({str(cell) for cell in cells} - {""})
            cells = [ranks.get(cell, math.nan) for cell in cells]
        values = np.array(cells, float)
        order = np.argsort(-values if descending else values, kind="stable")  # it puts NaN last
        return np.array(indices, int)[order].tolist()

    def title_for(self, name: str) -> str:
        """The column that `name` spells, or is the start of."""
        key = name_key(name)
        spelt = {name_key(title): title for title in self.columns}
        spelt |= {name_key(_EXPORTED[title]): title for title in self.computed}
        title = spelt.get(key) or next((spelt[each] for each in spelt if each.startswith(key)), None)
        if title is None:
            raise HipviewerError(f"There is no column '{name}'. Choose one of: {some_of(self.columns, 20)}.")
        return title

    def likely_wrong(self) -> list[int]:
        """The included ROIs whose label is less likely than not, the least likely first."""
        if DOUBT not in self.columns:
            return []
        doubt, rois = self.columns[DOUBT], enumerate(self.dataset.rois)
        doubted = [index for index, roi in rois if not roi.excluded and float(doubt(index)) > LIKELY_WRONG]
        return self.sorted(doubted, DOUBT, descending=True)

    def record(self, index: int) -> dict[str, str | float]:
        """One ROI for `--json`, under the names of the exported columns."""
        roi = self.dataset.rois[index]
        own = {"file": roi.file, "label": roi.label, "patient": roi.patient, "split": roi.split}
        return own | {_EXPORTED[title]: self.columns[title](index) for title in self.computed}

    def write(self, path: Path, indices: Iterable[int]) -> None:
        """As a table that opens again as a data set of these ROIs."""

        def with_cells(index: int) -> Roi:
            roi, cells = self.dataset.rois[index], {}
            for title in self.computed:
                value = self.columns[title](index)
                cells[_EXPORTED[title]] = (
                    value if isinstance(value, str) else f"{value:.6g}".replace("nan", "")
                )
            return replace(roi, columns={**roi.columns, **cells}) if cells else roi

        chosen = replace(self.dataset, rois=tuple(map(with_cells, indices)))
        write_labels(path, chosen, always=[_EXPORTED[title] for title in self.computed])

    def _words(self, index: int) -> str:
        roi = self.dataset.rois[index]
        own = roi.file, roi.label, roi.patient, roi.split, roi.exclusion_reason, roi.relabel_reason
        error = str(self.columns[ERROR](index)) if ERROR in self.computed else ""
        return " ".join((*own, error, *roi.columns.values())).lower()


def _ranks(texts: set[str]) -> dict[str | float, float]:
    """For each text, a number to sort it by."""
    if all(map(_NUMBER.fullmatch, texts)):
        return {text: float(text) for text in texts}
    places = {text: place for place, text in enumerate(sorted({text.lower() for text in texts}))}
    return {text: places[text.lower()] for text in texts}


def _rows_of(keys: tuple[str, ...], known: tuple[str, ...]) -> np.ndarray:
    """Where each key stands among the `known`, or -1."""
    if keys == known:
        return np.arange(len(keys))
    row_of = dict(zip(known, range(len(known)), strict=True))
    return np.array([row_of.get(key, -1) for key in keys])


def _meets(value: str | float, sign: str, wanted: str) -> bool:
    try:
        number, threshold = float(value), float(wanted.replace(",", "."))
    except ValueError:
        begins = str(value).lower().startswith(wanted) if wanted else value == ""
        return begins if sign == "=" else sign == "!=" and not begins
    return not math.isnan(number) and _COMPARISONS[sign](number, threshold)


def _place_text(roi: Roi) -> str:
    if roi.box is None:
        return "by mask" if roi.mask else ""
    x, y = roi.box.centre
    return f"{roi.box.width:.0f} × {roi.box.height:.0f} at {x:.0f}, {y:.0f}"


def _own_columns(dataset: Dataset) -> dict[str, Cell]:
    rois = dataset.rois
    texts: dict[str, Callable[[Roi], str]] = {"File": attrgetter("file"), "Label": attrgetter("label")}
    optional: list[tuple[str, str, Callable[[Roi], str]]] = [
        ("Patient", "patient", attrgetter("patient")),
        ("Split", "split", attrgetter("split")),
        ("Excluded", "excluded", lambda roi: "yes" if roi.excluded else ""),
        ("Reason for excluding", "exclusion_reason", attrgetter("exclusion_reason")),
        ("Original label", "original_label", attrgetter("original_label")),
        ("Reason for relabelling", "relabel_reason", attrgetter("relabel_reason")),
        ("Place", "box", _place_text),
        ("Frame", "frame", lambda roi: str(roi.frame)),
        ("Pixel size (mm)", "spacing", lambda roi: f"{roi.spacing:g}" if roi.spacing else ""),
        ("Bit depth", "bit_depth", lambda roi: str(roi.bit_depth or "")),
        ("Cut from", "origin", lambda roi: roi.origin.path.name if roi.origin else ""),
    ]
    texts |= {title: text for title, field, text in optional if any(map(attrgetter(field), rois))}
    for name in dataset.column_names:
        texts[f"{name} " if name in texts else name] = _other(name)

    def by_index(text: Callable[[Roi], str]) -> Cell:
        return lambda index: text(rois[index])

    return {title: by_index(text) for title, text in texts.items()}


def _other(name: str) -> Callable[[Roi], str]:
    return lambda roi: roi.columns.get(name, "")


def _computed_columns(found: Findings, rows: np.ndarray, rois: Sequence[Roi]) -> dict[str, Cell]:
    """`rows` holds each ROI's row in `found`, or -1."""

    def numbers(values: np.ndarray) -> Cell:
        return np.where(rows >= 0, values[rows], np.nan).item

    def words(values: np.ndarray) -> Cell:
        return np.where(rows >= 0, values[rows], "").item

    if isinstance(found, Likeness):
        return {DISTANCE: numbers(found.distances)}
    classes = np.array(found.classes)
    index_of = {class_key(name): index for index, name in enumerate(found.classes)}
    own_class = {label: index_of.get(class_key(label), -1) for label in {roi.label for roi in rois}}
    labels = np.array([own_class[roi.label] for roi in rois])
    is_judged = (rows >= 0) & (labels >= 0)
    if isinstance(found, LabelCheck):
        likeliest = found.probabilities.argmax(axis=1)[rows]
        return {
            DOUBT: np.where(is_judged, 1 - found.probabilities[rows, labels], np.nan).item,
            SUGGESTED: np.where(is_judged & (likeliest != labels), classes[likeliest], "").item,
        }
    columns: dict[str, Cell] = {}
    if found.positive is not None:
        from hipviewer.model.detection import log_odds  # the Data page opens without the models

        columns[SCORE] = numbers(log_odds(found.evidence, found.classes.index(found.positive)))
    if np.isfinite(found.novelty).any():
        columns[NOVELTY] = numbers(found.novelty)
    if len(classes) > 1:
        called = found.evidence.argmax(axis=1)[rows]
        errors = np.char.add("called ", classes[called])
        if len(classes) == 2 and found.positive is not None:
            errors = np.where(classes[called] == found.positive, FALSE_POSITIVE, FALSE_NEGATIVE)
        columns[ERROR] = np.where(is_judged & (called != labels), errors, "").item
    return columns | {TRAINED_ON: words(np.where(found.trained_on, "yes", "no"))}
