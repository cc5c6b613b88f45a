"""A table of text that costs only what is in sight."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
)
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QTableView

from hipviewer.gui import theme
from hipviewer.gui.widgets.controls import plain_tip

Index = QModelIndex | QPersistentModelIndex
# Looking these up for every cell would cost more than the rest of `data`.
_DISPLAY, _COLOUR = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ForegroundRole
_TIP, _ALIGNMENT = Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.TextAlignmentRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_MAX_COLUMN_WIDTH, _ROWS_MEASURED = 260, 100
_MAX_TEXT_WITHOUT_TIP = 20


class TextModel(QAbstractTableModel):
    """Rows of text, made only as they come into sight."""

    titles: Sequence[str] = ()
    count = 0

    def show(
        self,
        titles: Sequence[str],
        count: int,
        text: Callable[[int, int], str],
        dimmed: Callable[[int, int], bool] = lambda row, column: False,
        numbers_from: int | None = None,
    ) -> None:
        """The columns from `numbers_from` are set right. In a table of the same shape, the selection stays."""
        is_alike = count == self.count > 0 and list(titles) == list(self.titles)
        if not is_alike:
            self.beginResetModel()
        self.titles, self.count, self.text, self._dimmed = titles, count, text, dimmed
        self._numbers_from = len(titles) if numbers_from is None else numbers_from
        if is_alike:
            self.dataChanged.emit(self.index(0, 0), self.index(count - 1, len(titles) - 1))
        else:
            self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return self.count

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.titles)

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY:
            return self.text(index.row(), index.column())
        if role == _COLOUR and self._dimmed(index.row(), index.column()):
            return QColor(theme.MUTED)
        if role == _TIP and len(text := self.text(index.row(), index.column())) > _MAX_TEXT_WITHOUT_TIP:
            return plain_tip(text)
        return self._alignment(index.column()) if role == _ALIGNMENT else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.titles):
            return None
        if role == _DISPLAY:
            return self.titles[section]
        return self._alignment(section) if role == _ALIGNMENT else None

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        return _LEFT if column < self._numbers_from else _RIGHT


class TextTable(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.rows = TextModel(self)
        self.setModel(self.rows)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setAlternatingRowColors(True)
        self.setTabKeyNavigation(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        # A header asks of every selected row whether its column is selected, so it is not told of them.
        header.setSelectionModel(QItemSelectionModel(self.rows, self))

    def show_attributes(self, items: Sequence[object], attributes: Mapping[str, str]) -> None:
        """A row for each item, and a column for each of its `attributes`, which are given by their titles."""
        names = list(attributes.values())
        self.rows.show(list(attributes), len(items), lambda row, column: getattr(items[row], names[column]))
        self.fit_columns()

    def text_width(self, column: int) -> int:
        """Qt's own hint asks the model about every cell, and each answer waits for the interpreter's lock."""
        sample = range(0, self.rows.count, 1 + self.rows.count // _ROWS_MEASURED)
        longest = heapq.nlargest(3, (self.rows.text(row, column) for row in sample), key=len)
        return max(map(self.fontMetrics().horizontalAdvance, longest), default=0)

    def fit_columns(self) -> None:
        for column, title in enumerate(self.rows.titles):
            heading = max(map(self.fontMetrics().horizontalAdvance, title.split("\n"))) + 12
            self.setColumnWidth(column, min(max(self.text_width(column), heading) + 20, _MAX_COLUMN_WIDTH))

    def selected_rows(self) -> list[int]:
        """By ranges, since a list of every selected cell is slow to make."""
        selection = self.selectionModel().selection()
        ranges = map(selection.at, range(selection.count()))
        return sorted({row for part in ranges for row in range(part.top(), part.bottom() + 1)})

    def select_rows(self, rows: Iterable[int], current: int, *, reveal: bool) -> None:
        model, selection, rows = self.model(), QItemSelection(), sorted(rows)
        for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
            neighbours = [row for _, row in run]
            selection.select(model.index(neighbours[0], 0), model.index(neighbours[-1], 0))
        flags = QItemSelectionModel.SelectionFlag
        index = model.index(current, 0)
        self.setAutoScroll(False)
        self.selectionModel().setCurrentIndex(index, flags.NoUpdate)
        self.setAutoScroll(True)
        self.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        if reveal:
            self.scrollTo(index)
