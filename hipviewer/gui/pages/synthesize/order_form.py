"""The controls that order samples: a slider for each number, and a list for each other column."""

import math
from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QHBoxLayout, QSlider, QWidget

from hipviewer.gui.pages.synthesize.tab import Part
from hipviewer.gui.widgets.controls import Choice, Label, NumberBox, arrange
from hipviewer.gui.widgets.panel import Section
from hipviewer.hip.planned import PlannedDensity
from hipviewer.model.model import Model
from hipviewer.model.orders import order_choices
from hipviewer.model.sample_settings import SampleSettings, as_columns

_ANY, _STEPS = "Any", 60


class _PanelSlider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the panel must not move it."""
        event.ignore()


class OrderSlider(QWidget):
    """A number from `low` to `high`, to drag or to type. At the far left it is None."""

    changed = Signal()

    def __init__(self, low: float, high: float, suffix: str = "") -> None:
        super().__init__()
        decimals = max(0, math.ceil(-math.log10((high - low) / 20 or 1)))
        step = 10.0**-decimals
        self._low, self._high = math.ceil(low / step) * step, math.floor(high / step) * step
        self.slider = _PanelSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(-1, _STEPS)
        self.slider.setValue(-1)
        self.box = NumberBox(
            self._low - step,
            self._high,
            self._low - step,
            step=step,
            decimals=decimals,
            suffix=suffix,
            lowest_means=_ANY,
        )
        self.box.setFixedWidth(88)
        self.slider.setMinimumWidth(40)
        arrange(QHBoxLayout(self), self.slider, self.box, stretch=self.slider, spacing=4)
        self.slider.valueChanged.connect(self._follow_slider)
        self.box.valueChanged.connect(self._follow_box)

    def value(self) -> float | None:
        return None if self.box.value() == self.box.minimum() else self.box.value()

    def set_value(self, value: float | None) -> None:
        self.box.setValue(self.box.minimum() if value is None else max(value, self._low))

    def _follow_slider(self, position: int) -> None:
        with QSignalBlocker(self.box):
            self.set_value(None if position < 0 else self._low + (self._high - self._low) * position / _STEPS)
        self.changed.emit()

    def _follow_box(self) -> None:
        value, span = self.value(), self._high - self._low or 1
        with QSignalBlocker(self.slider):
            self.slider.setValue(-1 if value is None else round(_STEPS * (value - self._low) / span))
        self.changed.emit()


class OrderForm(QObject):
    """Fills `section` with what a model's classes can be ordered by."""

    changed = Signal()

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        self._section = section
        self._model: Model | None = None
        self.sizes: dict[str, OrderSlider] = {}
        self.columns: dict[str, OrderSlider | Choice] = {}

    def show_model(self, model: Model) -> None:
        if model is self._model:
            return
        self._model, self.sizes, self.columns = model, {}, {}
        while self._section.form.rowCount():
            self._section.form.removeRow(0)
        choices, declared = [order_choices(model, name) for name in model.classes], SampleSettings.declared()
        for name, suffix in (("diameter", " mm" if choices[0].unit == "mm" else " px"), ("contrast", "")):
            if ends := _shared([getattr(own, name) for own in choices]):
                slider = OrderSlider(*ends, suffix)
                self.sizes[name] = self._section.add(declared[name].label, slider, declared[name].help)
        tip = "A column of the training table. Samples are typical of the ROIs that had this value."
        for name in dict.fromkeys(name for own in choices for name in (*own.categories, *own.numbers)):
            values = {value: value for own in choices for value in own.categories.get(name, ())}
            ends = _shared([own.numbers.get(name) for own in choices])
            if values or ends:
                field = OrderSlider(*ends) if ends and not values else Choice({_ANY: None} | values)
                self.columns[name] = self._section.add(_as_label(name), field, f"{name}: {tip}")
        for field in (*self.sizes.values(), *self.columns.values()):
            (field.currentIndexChanged if isinstance(field, Choice) else field.changed).connect(self.changed)
        if not self.sizes and not self.columns:
            is_current = isinstance(model.densities[model.classes[0]], PlannedDensity)
            reason = "Its ROIs have no lesion at their centre, and its table no columns."
            remedy = "Train it again, with the default preset."
            self._section.add(
                "",
                Label(f"This model takes no order. {reason if is_current else remedy}", "muted", wrap=True),
            )

    def show_parts(self, parts: Part) -> None:
        shown: dict[QWidget, bool] = dict.fromkeys(self.sizes.values(), Part.SIZES in parts)
        shown |= dict.fromkeys(self.columns.values(), Part.COLUMNS in parts)
        for field, is_shown in shown.items():
            self._section.show_row(field, is_shown)
        self._section.setVisible(any(shown.values()) if shown else Part.SIZES in parts)

    def ordered(self, settings: SampleSettings) -> SampleSettings:
        values = {name: field.value() for name, field in self.columns.items()}
        cells = {
            name: own if isinstance(own, str) else f"{own:g}"
            for name, own in values.items()
            if own is not None
        }
        diameter, contrast = (
            self.sizes[name].value() if name in self.sizes else None for name in ("diameter", "contrast")
        )
        return replace(settings, diameter=diameter, contrast=contrast, columns=as_columns(cells))

    def set_value(self, settings: SampleSettings) -> None:
        """With no signal."""
        with QSignalBlocker(self):
            for name, slider in self.sizes.items():
                slider.set_value(getattr(settings, name))
            for name, field in self.columns.items():
                cell = settings.cells.get(name)
                if isinstance(field, Choice):
                    field.set_value(cell)
                else:
                    field.set_value(None if cell is None else float(cell))


def _as_label(column: str) -> str:
    return (column[:1].upper() + column[1:]).replace("_", " ")[:16]


def _shared(ranges: Sequence[tuple[float, float] | None]) -> tuple[float, float] | None:
    """What all the classes that have a range cover."""
    known = [own for own in ranges if own]
    low, high = max((own[0] for own in known), default=0), min((own[1] for own in known), default=0)
    return (low, high) if low < high else None
