"""The fields of a `Settings` class, made from its declarations."""

from collections.abc import Collection, Iterable
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from hipviewer.gui.widgets.controls import Choice, IntegerBox, NumberBox, check_box
from hipviewer.gui.widgets.panel import Section
from hipviewer.settings import Setting, Settings

S = TypeVar("S", bound=Settings)
_MAX_INTEGER = 2**31 - 1  # of a spin box


class SettingsForm(QObject, Generic[S]):
    """Adds a row for each setting to `section`, or to `expert` for those that are declared so.

    `fields` holds each widget by its setting's name. A setting whose choices depend on the data gets an empty
    `Choice`, which the page fills.
    """

    changed = Signal(str)

    def __init__(
        self, kind: type[S], section: Section, expert: Section | None = None, *, without: Collection[str] = ()
    ) -> None:
        super().__init__(section)
        self._kind = kind
        self._settings = {name: each for name, each in kind.declared().items() if name not in without}
        self._sections = {
            name: expert if each.expert and expert else section for name, each in self._settings.items()
        }
        self.fields: dict[str, Any] = {}
        for name, setting in self._settings.items():
            label = "" if setting.type is bool and not setting.choices else setting.label
            self.fields[name] = self._sections[name].add(label, _field_for(setting), setting.help)
            _change_signal(self.fields[name]).connect(lambda *_, name=name: self._note_change(name))
            self._show_value(name, setting.default)
        self._hide_what_does_not_apply()

    def value(self, **others: Any) -> S:
        """The settings as shown, with `others` besides. Raises `HipviewerError` for a text that makes no sense."""
        shown = self._shown_values(others)
        applying = {name: each for name, each in self._settings.items() if each.applies(shown)}
        values = {name: each.from_option(getattr(shown, name)) for name, each in applying.items()}
        return self._kind(**values | others)

    def set_value(self, settings: S) -> None:
        """Show `settings`, with no signal."""
        for name in self._settings:
            self._show_value(name, getattr(settings, name))
        self._hide_what_does_not_apply()

    def offer(self, name: str, values: Iterable[str]) -> None:
        """Fill the `Choice` of an optional setting whose choices depend on the data."""
        self.fields[name].set_options(
            {self._settings[name].none_means: None} | {each: each for each in values}
        )

    def _show_value(self, name: str, value: Any) -> None:
        field, setting = self.fields[name], self._settings[name]
        with QSignalBlocker(field):
            if isinstance(field, Choice):
                field.set_value(value)
            elif isinstance(field, QCheckBox):
                field.setChecked(value)
            elif isinstance(field, QLineEdit):
                field.setText("" if value is None else setting.option_text(value))
            else:
                field.setValue(field.minimum() if value is None else min(value, field.maximum()))

    def _shown_values(self, others: dict[str, Any]) -> SimpleNamespace:
        defaults = {name: each.default for name, each in self._kind.declared().items()}
        shown = {name: _value_of(field) for name, field in self.fields.items()}
        for name, setting in self._settings.items():
            if shown[name] is None and setting.parse and setting.default:
                shown[name] = ""  # an emptied list, where "none" is no choice
        return SimpleNamespace(**defaults | shown | others)

    def _note_change(self, name: str) -> None:
        self._hide_what_does_not_apply()
        self.changed.emit(name)

    def _hide_what_does_not_apply(self) -> None:
        shown = self._shown_values({})
        for name, setting in self._settings.items():
            if setting.applies is not Setting.applies:  # the page may hide the other rows itself
                self._sections[name].show_row(self.fields[name], setting.applies(shown))


def _field_for(setting: Setting) -> QWidget:
    optional = setting.default is None
    if setting.choices is not None:
        choices = {text: value for value, text in setting.choices.items()}
        return Choice({setting.none_means: None} | choices if optional else choices)
    if setting.type is bool:
        return check_box(setting.label)
    if setting.type not in (int, float):
        return QLineEdit(placeholderText=setting.none_means if optional else "")
    step = 1 if setting.type is int else setting.step
    low, high = (
        setting.minimum or 0,
        min(_MAX_INTEGER if setting.maximum is None else setting.maximum, _MAX_INTEGER),
    )
    if optional:  # the step below the range stands for None
        low -= step
    looks: dict[str, Any] = {
        "suffix": f" {setting.unit}".rstrip(),
        "lowest_means": setting.none_means if optional else "",
    }
    if setting.type is int:
        return IntegerBox(int(low), int(high), int(low), **looks)
    return NumberBox(low, high, low, step=step, decimals=setting.decimals, **looks)


def _change_signal(field: Any) -> Any:
    if isinstance(field, Choice):
        return field.currentIndexChanged
    if isinstance(field, QCheckBox):
        return field.toggled
    return field.editingFinished if isinstance(field, QLineEdit) else field.valueChanged


def _value_of(field: Any) -> Any:
    if isinstance(field, Choice):
        return field.value()
    if isinstance(field, QCheckBox):
        return field.isChecked()
    if isinstance(field, QLineEdit):
        return field.text().strip() or None
    return None if field.specialValueText() and field.value() == field.minimum() else field.value()
