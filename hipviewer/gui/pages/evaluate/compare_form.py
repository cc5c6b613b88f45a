"""The part of the panel that says which models are compared on which test sets."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QListWidgetItem

from hipviewer.analyses.evaluate.class_choice import label_counts_by
from hipviewer.analyses.evaluate.comparison.request import ComparisonChoice, ModelComparisonRequest
from hipviewer.analyses.evaluate.comparison.scoring import table_names
from hipviewer.analyses.evaluate.comparison.statistics import ModelComparison
from hipviewer.analyses.evaluate.evaluation import SCORES, VALIDATION
from hipviewer.analyses.evaluate.settings import EVERYTHING, UNSEEN, ModelComparisonSettings
from hipviewer.analyses.evaluate.sources import available_sources, is_held_out, source_name
from hipviewer.gui.pages.evaluate.class_chooser import ClassChooser
from hipviewer.gui.pages.evaluate.tick_list import TickList
from hipviewer.gui.widgets.controls import Choice, Label, button
from hipviewer.gui.widgets.panel import Section
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.study.state import Item, Study

_MAX_ROWS = 4


class CompareForm(QObject):
    """What is newly opened is ticked, if it is likely to be wanted."""

    choice_changed = Signal()
    """Something that takes scoring again."""

    def __init__(self, study: Study, section: Section, load: Callable[[], None]) -> None:
        super().__init__(section)
        self._study, self._section = study, section
        self._names: dict[str, str] = {}
        self._splits: dict[Item[Any], list[str]] = {}
        self._counted: object = None
        self.sources = section.add("", TickList(_MAX_ROWS), "Models, tables of scores and cross-validations.")
        section.add(
            "", button("Load scores…", load, icon="table-arrow-left", tip="A table from any other tool.")
        )
        self._sets_heading = section.add("", Label("Test sets", "heading"))
        self.sets = section.add("", TickList(_MAX_ROWS), "Patients that a model was trained on are left out.")
        self.classes = section.add("Classes", ClassChooser(), ClassChooser.tip)
        self.positive = section.add("Positive", Choice(), "The class that a high score stands for.")
        statistics, point = (
            section.add("", Section(title, folded=True)) for title in ("Statistics", "Operating point")
        )
        self.options = SettingsForm(ModelComparisonSettings, statistics, point, without=("merge", "drop"))
        self.sources.itemChanged.connect(self._note_name)
        for signal in (
            self.sources.itemChanged,
            self.sets.itemChanged,
            self.classes.changed,
            self.positive.activated,
        ):
            signal.connect(lambda *_: self.choice_changed.emit())

    def settings(self) -> ModelComparisonSettings:
        return self.options.value(**self.classes.value())

    def request(self) -> ModelComparisonRequest:
        available, items = available_sources(self._study), self._study.items
        sources = [available[source] for source in self.sources.ticked() if source in available]
        return ModelComparisonRequest(
            sources=sources,
            sets=[(items[dataset], split) for dataset, split in self.sets.ticked() if dataset in items],
            names={source.id: self._names[source.id] for source in sources if source.id in self._names},
            positive=self.positive.value() if self._section.form.isRowVisible(self.positive) else None,
            settings=self.settings(),
            earlier=list(self._study.results.values()),
        )

    def show_comparison(self, comparison: ModelComparison) -> None:
        self._names |= comparison.choice.names
        self.refresh(comparison.choice)
        self.classes.set_value(comparison.settings)
        self.positive.set_value(comparison.choice.positive)
        self.offer_from(comparison)
        self.options.set_value(comparison.settings)

    def offer_from(self, comparison: ModelComparison) -> None:
        self.options.offer("sets_by", comparison.columns)
        self.options.offer("chosen_on", [each.name for each in comparison.sets])

    def refresh(self, choice: ComparisonChoice | None = None) -> None:
        """Without a `choice`, the ticks stay."""
        self._list_sources(choice)
        self._list_sets(choice)
        datasets = [self._study.items[dataset] for dataset in dict(self.sets.ticked())]
        if datasets != self._counted:
            self._counted = datasets
            self.classes.offer(label_counts_by([item.value for item in datasets], None))
        models = [
            self._study.items[each].value for each in self.sources.ticked() if each in self._study.items
        ]
        unclear = [model for model in models if len(model.classes) > (2 if model.positive else 1)]
        classes = {name: name for model in unclear for name in model.classes}
        self.positive.set_options({"Each model's own": None} | classes)
        self._section.show_row(self.positive, bool(classes))
        self._section.show_row(self.classes, bool(datasets))

    def _list_sources(self, choice: ComparisonChoice | None) -> None:
        study, tables = self._study, self._study.results_of(SCORES)
        names = {source_id: source_name(source) for source_id, source in available_sources(study).items()}
        for table in tables:
            model = table_names(table, self._names.get(table.id))[0]
            names[table.id] = table.title if model == table.files[0].stem else f"{model} ({table.title})"
        new = set(names) - set(self.sources.values) - {result.id for result in study.results_of(VALIDATION)}
        ticked = choice.sources if choice else {*self.sources.ticked(), *new}
        self.sources.set_entries(names, ticked, editable=[table.id for table in tables])

    def _list_sets(self, choice: ComparisonChoice | None) -> None:
        names, new = dict[tuple[str, str], str](), []
        self._splits = {
            item: self._splits.get(item) or _splits(item) for item in self._study.of_kind("dataset")
        }
        ticked, models = choice.sets if choice else self.sets.ticked(), self._study.of_kind("model")
        holding_out = {
            item: [model.split for model in models if is_held_out(model, item, UNSEEN)]
            for item in self._splits
        }
        # A model's own site comes first, since the first set is where thresholds are chosen.
        for item in sorted(self._splits, key=lambda item: not holding_out[item]):
            names |= {(item.id, part): f"{item.name} ({part})" for part in self._splits[item]}
            names[item.id, UNSEEN] = f"{item.name} (held out)" if holding_out[item] else item.name
            is_test_split = any(split and split.from_table for split in holding_out[item])
            if is_test_split and (item.id, "test") not in ticked:
                names.pop((item.id, "test"), None)
            if (item.id, UNSEEN) not in self.sets.values and _is_of_labelled_rois(item):
                new.append((item.id, UNSEEN))
        self.sets.set_entries(names, ticked if choice else {*ticked, *new})
        for widget in (self._sets_heading, self.sets):
            self._section.show_row(widget, bool(names))

    def _note_name(self, entry: QListWidgetItem) -> None:
        source, text = self.sources.values[self.sources.row(entry)], entry.text().strip()
        if (table := self._study.results.get(source)) is None or table.kind != SCORES:
            return
        if text in ("", table.title):
            self._names.pop(source, None)
        elif (name := text.removesuffix(f" ({table.title})")) != table_names(table, None)[0]:
            self._names[source] = name


def _is_of_labelled_rois(item: Item[Any]) -> bool:
    return not item.value.has_findings and any(roi.label for roi in item.value.rois)


def _splits(item: Item[Any]) -> list[str]:
    """The whole data set, and each split that is a real part of it and not for training."""
    splits = {roi.split for roi in item.value.rois}
    return [UNSEEN, *sorted(splits - {UNSEEN, EVERYTHING, "train"})] if len(splits) > 1 else [UNSEEN]
