"""A short list of things to tick, for the panel."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from hipviewer.gui.widgets.controls import plain_tip

_SPACING = 2


class TickList(QListWidget):
    """It is as tall as its entries, up to `max_rows`. A long name wraps."""

    def __init__(self, max_rows: int) -> None:
        super().__init__()
        self._max_rows = max_rows
        self.values: list[Any] = []
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWordWrap(True)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setSpacing(_SPACING)
        self.setStyleSheet("::item { padding: 1px 0; }")  # a line of text is lower than its tick box
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)

    def ticked(self) -> tuple[Any, ...]:
        states = (self.item(row).checkState() for row in range(self.count()))
        return tuple(
            value for value, state in zip(self.values, states, strict=True) if state == Qt.CheckState.Checked
        )

    def set_entries(
        self, names: Mapping[Any, str], ticked: Collection[Hashable], editable: Collection[Hashable] = ()
    ) -> None:
        """`names` are by value. Entries are kept where they can be, since one may be in the middle of a click."""
        with QSignalBlocker(self):
            while self.count() > len(names):
                self.takeItem(self.count() - 1)
            self.values = list(names)
            for row, (value, name) in enumerate(names.items()):
                entry = self.item(row) or QListWidgetItem(self)
                entry.setText(name)
                entry.setToolTip(
                    plain_tip(f"{name}\nDouble-click to name its model." if value in editable else name)
                )
                entry.setCheckState(Qt.CheckState.Checked if value in ticked else Qt.CheckState.Unchecked)
                fixed = entry.flags() & ~Qt.ItemFlag.ItemIsEditable
                entry.setFlags(fixed | Qt.ItemFlag.ItemIsEditable if value in editable else fixed)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        self.doItemsLayout()  # a row's size hint knows nothing of wrapping
        shown = map(self.item, range(min(self.count(), self._max_rows)))
        self.setFixedHeight(sum(self.visualItemRect(entry).height() + 2 * _SPACING for entry in shown) + 2)
