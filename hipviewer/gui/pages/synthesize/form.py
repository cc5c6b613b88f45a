"""The page's settings."""

import secrets
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, QSignalBlocker, Signal

from hipviewer.gui.page import Page
from hipviewer.gui.pages.synthesize.gallery import MAX_SHOWN
from hipviewer.gui.pages.synthesize.order_form import OrderForm
from hipviewer.gui.pages.synthesize.tab import Part
from hipviewer.gui.widgets.controls import Choice, IntegerBox, ItemChoice, NumberBox, button, check_box
from hipviewer.gui.widgets.image.links import Contrast
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.model.model import Model
from hipviewer.model.sample_settings import SampleSettings
from hipviewer.study.result import Result

USUAL_COUNT = 100


def settings_of(result: Result[Any]) -> SampleSettings:
    """Those that a result was drawn with. One of an earlier release has no order."""
    given = {}
    for name, declared in SampleSettings.declared().items():
        text = str(result.settings.get(declared.label, declared.none_means))
        if text != declared.none_means:
            given[name] = declared.parse(text.replace(", ", ",")) if declared.parse else declared.type(text)
    return SampleSettings(**given)


class SynthesizeForm(QObject):
    changed = Signal()

    def __init__(self, page: Page, contrast: Contrast) -> None:
        super().__init__(page)
        self._contrast = contrast
        self._source = source = page.panel.section("Data")
        source.add("Model", ItemChoice(page.study, "model"))
        source.add(
            "Data set", ItemChoice(page.study, "dataset"), "The real images that are compared or altered."
        )
        self.classes = [
            source.add(side, Choice(), "The class shown on this side.") for side in ("Left", "Right")
        ]

        self.lesions, self.training_sets = map(page.panel.section, ["Lesions to put in", "Training sets"])

        self._drawing = drawing = page.panel.section("Samples")
        self.settings = SettingsForm(SampleSettings, drawing, without=["diameter", "contrast", "columns"])
        seed = self.settings.fields["seed"]
        dice = button(
            "Another seed", lambda: seed.setValue(secrets.randbelow(10**6)), icon="dice-multiple-outline"
        )
        drawing.form.insertRow(1, dice)
        self.count = drawing.add(
            "Count",
            IntegerBox(0, MAX_SHOWN, 0, lowest_means="Endless"),
            f"Samples of each class, shown and exported. An endless gallery exports its first {USUAL_COUNT}.",
        )

        self.order = OrderForm(page.panel.section("To order"))

        self._display = display = page.panel.section("Display", folded=True)
        tip = "One window holds for every image on this page. Dragging in an image view changes it too."
        self.level = display.add("Level", NumberBox(-1e12, 1e12, 0), tip)
        self.width = display.add("Window", NumberBox(0, 1e12, 1), tip)
        tip = "Stretch each thumbnail of the gallery over its own range. They can then no longer be compared."
        self.auto_contrast = display.add("", check_box("Auto contrast for each thumbnail"), tip)

        self.settings.changed.connect(self.changed)
        self.order.changed.connect(self.changed)
        self.count.valueChanged.connect(self.changed)
        for choice in self.classes:
            choice.currentIndexChanged.connect(self.changed)
        self.level.valueChanged.connect(self._set_window)
        self.width.valueChanged.connect(self._set_window)
        contrast.changed.connect(self._show_window)

    def show_model(self, model: Model) -> None:
        """The positive class goes on the left. With more than two classes, the user chooses."""
        ordered = sorted(model.classes, key=lambda name: name != model.positive)
        for side, choice in enumerate(self.classes):
            with QSignalBlocker(choice):
                choice.set_options(ordered)
                choice.setCurrentIndex(min(side, len(ordered) - 1))
        self.order.show_model(model)
        self._show_window()

    def show_parts(self, parts: Part) -> None:
        for choice in self.classes:
            self._source.show_row(choice, Part.CLASSES in parts and choice.count() > 2)
        self.lesions.setVisible(Part.LESIONS in parts)
        self.training_sets.setVisible(Part.TRAINING_SETS in parts)
        self._drawing.setVisible(Part.SEED in parts)
        self._drawing.show_row(self.settings.fields["temperature"], Part.TEMPERATURE in parts)
        self._drawing.show_row(self.count, Part.OUTPUT in parts)
        self.order.show_parts(parts)
        self._display.setVisible(Part.DISPLAY in parts)
        self._display.show_row(self.auto_contrast, Part.OUTPUT in parts)

    def value(self) -> SampleSettings:
        return self.order.ordered(self.settings.value())

    def set_value(self, settings: SampleSettings) -> None:
        """With no signal."""
        self.settings.set_value(settings)
        self.order.set_value(settings)

    def class_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(choice.value() for choice in self.classes))

    def _show_window(self) -> None:
        window, usual = self._contrast.window, self._contrast.default.width
        decimals = next((places for places in range(12) if usual * 10**places >= 50), 12)
        for box, value in ((self.level, window.centre), (self.width, window.width)):
            with QSignalBlocker(box):
                box.setDecimals(decimals)
                box.setSingleStep(max(round(usual / 50, decimals), 10.0**-decimals))
                box.setValue(value)

    def _set_window(self) -> None:
        centre, half = self.level.value(), max(self.width.value(), self._contrast.default.width / 1000) / 2
        self._contrast.set(replace(self._contrast.window, low=centre - half, high=centre + half))
