"""What a user has open. One thread changes it, and whoever shows it subscribes."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import decision_of
from hipviewer.schema import stored_as
from hipviewer.study.result import Result, new_token

if TYPE_CHECKING:
    from hipviewer.io.volume import Volume
    from hipviewer.model.model import Model

T = TypeVar("T")
Kind = Literal["dataset", "volume", "model"]
Topic = Literal["items", "current", "selection", "results"]
WithheldColumns = Mapping[str, Mapping[str, str]]
KINDS: tuple[Kind, ...] = ("dataset", "volume", "model")
SUFFIX = ".hipstudy"
ANY_STATE = "any"
"""In place of a fingerprint, for a result that is meant to lead to edits of its data set, and outlasts them."""
_OF_REFERENCE = "reference "


def roi_key(roi: Roi) -> str:
    """What tells an ROI from the others of its data set, however it is relabelled or reordered."""
    image, box = f"{roi.file}#{roi.frame}" if roi.frame else roi.file, roi.box
    if box is None:
        return f"{image}+{roi.mask.parent.name}/{roi.mask.name}" if roi.mask else image
    return f"{image}@{box.left:.2f},{box.top:.2f},{box.right:.2f},{box.bottom:.2f}"


@stored_as("Split", "dataset train test from_table")
@dataclass(frozen=True)
class Split:
    """The ROIs of a data set that a model was trained on and those held out, by `roi_key`.

    `from_table` says that they are the data set's own splits "train" and "test".
    """

    dataset: str
    train: frozenset[str]
    test: frozenset[str]
    from_table: bool = False


@dataclass(frozen=True, eq=False)
class Item(Generic[T]):
    """A data set, volume or model of a study. An edit makes a new item of the same `id`.

    Attributes
    ----------
    inputs
        The fingerprints of the items that it was made from, by their ids.
    path
        The file that a model was opened from or last saved to.
    edited
        Whether a data set differs from what opening its source gives.
    revision
        Changes when the content does, in ways that `value` does not show, such as an altered image file.
    withheld
        Columns of an older study's data set that may identify patients, each with its cells by `roi_key`.
        Nothing shows or exports them unless the user restores them.
    """

    kind: Kind
    name: str
    value: T
    inputs: Mapping[str, str] = field(default_factory=dict)
    split: Split | None = None
    path: Path | None = None
    simulated: bool = False
    edited: bool = False
    id: str = field(default_factory=new_token)
    revision: str = field(default_factory=new_token)
    withheld: WithheldColumns = field(default_factory=dict)
    _fingerprints: dict[frozenset[str] | None, str] = field(default_factory=dict, init=False, repr=False)

    @property
    def fingerprint(self) -> str:
        """Differs whenever results could. Undoing an edit of a data set brings the former one back."""
        return self.fingerprint_of(None)

    @cached_property
    def reference_fingerprint(self) -> str:
        """For what rests on a data set's reference standard, which decisions on marks leave as it is."""
        rois = [roi for roi in self.value.rois if not decision_of(roi)]  # type: ignore[attr-defined]
        return _OF_REFERENCE + _digest(self.revision, rois)

    def fingerprint_of(self, keys: frozenset[str] | None) -> str:
        """The fingerprint of only those ROIs of a data set that have these `roi_key`s."""
        if not isinstance(self.value, Dataset):
            return self.revision
        if keys not in self._fingerprints:
            rois = [roi for roi in self.value.rois if keys is None or roi_key(roi) in keys]
            outlines = [repr(roi.outline) for roi in rois if roi.outline and keys is None]
            self._fingerprints[keys] = _digest(" ".join([self.revision, *outlines]), rois)
        return self._fingerprints[keys]


def _digest(revision: str, rois: list[Roi]) -> str:
    text = "\n".join([revision, *(roi.fingerprint_row or _fingerprint_row(roi) for roi in rois)])
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _fingerprint_row(roi: Roi) -> str:
    """Studies store fingerprints, so a row that uses no later attribute must keep this text."""
    row = f"{roi_key(roi)}\t{roi.label}\t{roi.patient}\t{roi.split}\t{roi.spacing or 0:g}\t{roi.excluded:d}"
    if roi.bit_depth:
        row = f"{row}\t{roi.bit_depth}"
    object.__setattr__(roi, "fingerprint_row", row)  # after an edit, nearly every row is needed again
    return row


def dataset_item(dataset: Dataset) -> Item[Dataset]:
    return Item("dataset", dataset.name, dataset, simulated=dataset.simulated)


def volume_item(volume: Volume) -> Item[Volume]:
    return Item("volume", volume.name or "Volume", volume, simulated=volume.simulated)


def model_item(model: Model, name: str = "Model", **facts: Any) -> Item[Model]:
    """`facts` are further attributes of the `Item`."""
    facts.setdefault("simulated", model.record.simulated)
    return Item("model", name, model, **facts)


def fingerprints(*items: Item[Any] | None) -> dict[str, str]:
    """The `inputs` of whatever is made from these items."""
    return {item.id: item.fingerprint for item in items if item is not None}


def training_fingerprints(dataset: Item[Dataset], split: Split) -> dict[str, str]:
    """The `inputs` of a model, which depends on its training ROIs alone."""
    return {dataset.id: dataset.fingerprint_of(split.train)}


@dataclass(frozen=True)
class Selection:
    """The ROI that every page points at: `study.items[dataset].value.rois[index]`."""

    dataset: str
    index: int


class Study:
    """Items and results, with the current item of each kind and the selected ROI.

    Read the attributes freely, and change them only through the methods, which tell the subscribers.
    """

    def __init__(self) -> None:
        self.items: dict[str, Item[Any]] = {}
        self.absent: dict[str, Item[Any]] = {}
        """Volumes whose files could not be read. They are saved again as they were, until they can be."""
        self.results: dict[str, Result[Any]] = {}
        """By their ids, oldest first."""
        self.shown_results: list[str] = []
        """The results' ids, with the one that was last made or reopened at the end."""
        self.views: dict[str, Any] = {}
        """How each page is looking at the study, as JSON values. Pages change it freely, and nobody is told."""
        self.current_ids: dict[Kind, str] = {}
        self.selection: Selection | None = None
        self._subscribers: list[Callable[[Topic], None]] = []

    def subscribe(self, subscriber: Callable[[Topic], None]) -> None:
        self._subscribers.append(subscriber)

    def unsubscribe_all(self) -> None:
        """Let go of whatever showed this study, so that neither keeps the other in memory."""
        self._subscribers.clear()

    def input_files(self) -> list[Path]:
        """Every file that the items and results were read from. Nothing may be written over one."""
        files = [path for result in list(self.results.values()) for path in result.files]
        for item in [*self.items.values(), *self.absent.values()]:
            if item.kind == "dataset":
                files += item.value.files
            elif item.kind == "volume":
                files += item.value.sources
            elif item.path is not None and item.split is None:
                files.append(item.path)
        return files

    def snapshot(self) -> Study:
        """A copy without subscribers, which a worker may read while the user goes on."""
        copy = Study()
        copy.items, copy.absent, copy.results = dict(self.items), dict(self.absent), dict(self.results)
        copy.current_ids, copy.selection = dict(self.current_ids), self.selection
        copy.shown_results, copy.views = list(self.shown_results), deepcopy(self.views)
        return copy

    def of_kind(self, kind: Kind) -> list[Item[Any]]:
        return [item for item in self.items.values() if item.kind == kind]

    def current(self, kind: Kind) -> Item[Any] | None:
        return self.items.get(self.current_ids.get(kind, ""))

    @property
    def dataset(self) -> Item[Dataset] | None:
        return self.current("dataset")

    @property
    def volume(self) -> Item[Volume] | None:
        return self.current("volume")

    @property
    def model(self) -> Item[Model] | None:
        return self.current("model")

    def add_dataset(self, dataset: Dataset) -> Item[Dataset]:
        return self.add(dataset_item(dataset))

    def add_volume(self, volume: Volume, *, make_current: bool = True) -> Item[Volume]:
        return self.add(volume_item(volume), make_current=make_current)

    def add_model(self, model: Model, name: str = "Model", **facts: Any) -> Item[Model]:
        """`facts` are further attributes of the `Item`."""
        return self.add(model_item(model, name, **facts))

    def add(self, item: Item[T], *, make_current: bool = True) -> Item[T]:
        """Add an item, numbering its name if that is taken."""
        item = _renamed(item, self._free_name(item.name, item))
        self.items[item.id] = item
        if make_current or item.kind not in self.current_ids:
            self.current_ids[item.kind] = item.id
        self._tell("items")
        return item

    def update(self, item_id: str, value: Any) -> None:
        """Replace an item's content, as after an edit. What was made from it becomes stale."""
        item = self.items[item_id]
        if not isinstance(value, Dataset):
            self.amend(item_id, value=value, revision=new_token())
            return
        selected = self.selection
        if selected and selected.dataset == item_id and len(value.rois) != len(item.value.rois):
            key = roi_key(item.value.rois[selected.index])
            places = (index for index, roi in enumerate(value.rois) if roi_key(roi) == key)
            self.selection = next((Selection(item_id, index) for index in places), None)
        self.amend(item_id, value=value, edited=True)
        if self.selection != selected:
            self._tell("selection")

    def amend(self, item_id: str, **facts: Any) -> None:
        """Change attributes of an item."""
        self.items[item_id] = replace(self.items[item_id], **facts)
        self._tell("items")

    def restore_column(self, item_id: str, name: str) -> None:
        """Give a data set one of its `withheld` columns back."""
        item = self.items[item_id]
        cells = item.withheld[name]
        rois = (
            replace(roi, columns={**roi.columns, name: cells.get(roi_key(roi), "")})
            for roi in item.value.rois
        )
        withheld = {other: cells for other, cells in item.withheld.items() if other != name}
        self.amend(item_id, value=replace(item.value, rois=tuple(rois)), withheld=withheld)

    def note_changed_files(self, item_id: str, paths: Collection[Path]) -> None:
        """Make stale what was made from an item, but for the models that were trained on none of these files."""
        if item_id in self.absent:
            self.absent[item_id] = replace(self.absent[item_id], revision=new_token())
            return
        current = [model for model in self.of_kind("model") if model.split and not self.staleness(model)]
        self.amend(item_id, revision=new_token())
        item = self.items[item_id]
        if item.kind != "dataset":
            return
        changed = {roi_key(roi) for roi in item.value.rois if roi.path in paths or roi.mask in paths}
        for model in current:
            if model.split and model.split.dataset == item_id and changed.isdisjoint(model.split.train):
                self.amend(model.id, inputs=training_fingerprints(item, model.split))

    def rename(self, item_id: str, name: str) -> None:
        self.amend(item_id, name=self._free_name(name, self.items[item_id]))

    def remove(self, item_id: str) -> None:
        """Remove an item and the results that were made from it."""
        item = self.items.pop(item_id)
        self.results = {key: result for key, result in self.results.items() if item_id not in result.inputs}
        if self.current_ids.get(item.kind) == item_id:
            del self.current_ids[item.kind]
            if others := self.of_kind(item.kind):
                self.current_ids[item.kind] = others[-1].id
        if self.selection and self.selection.dataset == item_id:
            self.select(None)
        self._tell("items")

    def make_current(self, item_id: str) -> None:
        kind = self.items[item_id].kind
        if self.current_ids.get(kind) != item_id:
            self.current_ids[kind] = item_id
            self._tell("current")

    def select(self, selection: Selection | None) -> None:
        """Point every page at an ROI. One that no longer exists selects nothing."""
        if selection is not None:
            item = self.items.get(selection.dataset)
            if item is None or not 0 <= selection.index < len(item.value.rois):
                selection = None
        if selection != self.selection:
            self.selection = selection
            self._tell("selection")

    @property
    def selected_roi(self) -> Roi | None:
        selected = self.selection
        return self.items[selected.dataset].value.rois[selected.index] if selected else None

    def held_out(self, model: Item[Model]) -> tuple[Item[Dataset], list[int]] | None:
        """The data set that `model` was trained on in this study, and the indices of its held-out ROIs."""
        if model.split is None or model.split.dataset not in self.items:
            return None
        dataset, keys = self.items[model.split.dataset], model.split.test
        rois = enumerate(dataset.value.rois)
        return dataset, [index for index, roi in rois if not roi.excluded and roi_key(roi) in keys]

    def add_result(self, result: Result[T]) -> Result[T]:
        """Keep a result beside the others, numbering its title if that is taken, and make it current."""
        result = self.results[result.id] = replace(result, title=self._free_title(result.title, result))
        self._move_to_front(result.id)
        self._tell("results")
        return result

    def revise_result(self, result_id: str, revised: Result[T]) -> Result[T]:
        """Refine a result, as by moving its threshold. It keeps its id, title and place in the report."""
        former = self.results[result_id]
        result = replace(revised, id=former.id, title=former.title, in_report=former.in_report)
        self.results[result_id] = result
        self._tell("results")
        return result

    def amend_result(self, result_id: str, **facts: Any) -> None:
        """Change attributes of a result, such as `in_report`."""
        self.results[result_id] = replace(self.results[result_id], **facts)
        self._tell("results")

    def rename_result(self, result_id: str, title: str) -> None:
        self.amend_result(result_id, title=self._free_title(title, self.results[result_id]))

    def remove_result(self, result_id: str) -> None:
        if self.results.pop(result_id, None) is not None:
            self._tell("results")

    def results_of(self, kind: str, *items: Item[Any] | None) -> list[Result[Any]]:
        """The results of one kind that were made from all of `items`, oldest first."""
        ids = {item.id for item in items if item is not None}
        return [each for each in self.results.values() if each.kind == kind and ids <= each.inputs.keys()]

    def current_result(self, kind: str, *items: Item[Any] | None) -> Result[Any] | None:
        """Of those results, the one that was last made or reopened."""
        results = self.results_of(kind, *items)
        recency = {result_id: place for place, result_id in enumerate(self.shown_results)}
        return max(reversed(results), key=lambda result: recency.get(result.id, -1), default=None)

    def reopen_result(self, result_id: str) -> None:
        """Make a result current, and the items that it was made from."""
        for item_id in reversed(list(self.results[result_id].inputs)):
            if item_id in self.items:
                self.current_ids[self.items[item_id].kind] = item_id
        self._move_to_front(result_id)
        self._tell("current")

    def staleness(self, made: Result[Any] | Item[Any]) -> str:
        """Why a result or model no longer matches what it was made from. Empty while it does."""
        for item_id, fingerprint in made.inputs.items():
            item = self.items.get(item_id)
            if item is None:
                if isinstance(made, Result):
                    return "Its data or model is no longer open."
            elif not _still_has(item, fingerprint, _training_keys(made)):
                return f"“{item.name}” has changed since."
            elif reason := self.staleness(item):
                return reason
        return ""

    def _free_name(self, name: str, item: Item[Any]) -> str:
        taken = {other.name for other in self.of_kind(item.kind) if other.id != item.id}
        return _numbered(name, taken, "{} {}")

    def _free_title(self, title: str, result: Result[Any]) -> str:
        taken = {other.title for other in self.results.values() if other.id != result.id}
        return _numbered(title, taken, "{} ({})")

    def _move_to_front(self, result_id: str) -> None:
        others = (other for other in self.shown_results if other != result_id and other in self.results)
        self.shown_results = [*others, result_id]

    def _tell(self, topic: Topic) -> None:
        for subscriber in list(self._subscribers):
            subscriber(topic)


def _still_has(item: Item[Any], fingerprint: str, keys: frozenset[str] | None) -> bool:
    if fingerprint.startswith(_OF_REFERENCE):
        return fingerprint == item.reference_fingerprint
    return fingerprint == ANY_STATE or fingerprint in (item.fingerprint_of(keys), item.fingerprint)


def _training_keys(made: Result[Any] | Item[Any]) -> frozenset[str] | None:
    return made.split.train if isinstance(made, Item) and made.split else None


def _renamed(item: Item[T], name: str) -> Item[T]:
    """An item whose name stays is not copied, which keeps the fingerprints that a worker computed."""
    return item if name == item.name else replace(item, name=name)


def _numbered(name: str, taken: set[str], pattern: str) -> str:
    numbered = (pattern.format(name, number) for number in range(2, len(taken) + 2))
    return name if name not in taken else next(free for free in numbered if free not in taken)
