"""Shows a `Table` of results in the window."""

import html
from itertools import takewhile
from typing import Any

from PySide6.QtCore import QMimeData, QModelIndex, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy

from hipviewer.figures.plot import Table
from hipviewer.gui.widgets.figure_frame import FigureFrame
from hipviewer.gui.widgets.text_table import TextTable
from hipviewer.io.tables.write import guard_text

_EMPTY = Table("", (), ())
_SLACK, _PADDING = 10, 12
_WIDEST = 320  # pixels for a column where room is short; longer text is in its tooltip


class TableView(FigureFrame):
    """A table with its title and export button. Ctrl+C copies it.

    With `fit_rows`, it is just tall enough for that many rows or fewer; without, it fills its space.
    """

    picked = Signal(int)
    """The row that was clicked or moved to."""

    def __init__(self, table: Table | None = None, *, fit_rows: int = 0) -> None:
        super().__init__(Table)
        self.table: Table | None = None
        self._fit_rows = fit_rows
        self.grid = TextTable()
        self.grid.setAlternatingRowColors(False)
        self.grid.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.grid.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.grid.horizontalHeader().setStretchLastSection(False)
        self.grid.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.grid.selectionModel().currentRowChanged.connect(self._on_row)
        self.body.addWidget(self.grid, 1)
        if fit_rows:
            self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        copy = QShortcut(QKeySequence.StandardKey.Copy, self.grid, self.copy)
        copy.setContext(Qt.ShortcutContext.WidgetShortcut)
        self._widths: list[int] = []
        self.set_table(table)

    def set_table(self, table: Table | None) -> None:
        self.table = table
        self.describe(table)
        table = table or _EMPTY
        leading_text = takewhile(lambda cell: isinstance(cell, str), table.rows[0] if table.rows else ())
        self.grid.rows.show(
            table.header, len(table.rows), table.text, numbers_from=max(1, len(list(leading_text)))
        )
        self.grid.ensurePolished()
        header = self.grid.horizontalHeader()
        self._widths = [
            max(self.grid.text_width(column) + _PADDING + _SLACK, header.sectionSizeHint(column))
            for column in range(len(table.header))
        ]
        self._fit()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        """Share the spare width between the columns, or take back their slack before scrolling."""
        rows, frame = self.grid.rows.count, 2 * self.grid.frameWidth()
        bar = self.grid.verticalScrollBar().sizeHint().width()
        room = self.width() - frame - (0 if rows <= self._fit_rows else bar)
        long = sum(width > _WIDEST for width in self._widths)
        widest = max(
            _WIDEST, (room - sum(width for width in self._widths if width <= _WIDEST)) // max(long, 1)
        )
        widths = [min(width, widest) for width in self._widths]
        share = (room - sum(widths)) // max(len(widths), 1)
        scrolls = share < -_SLACK
        for column, width in enumerate(widths):
            self.grid.setColumnWidth(column, width + (0 if scrolls else share))
        if self._fit_rows:
            height = min(rows, self._fit_rows) * self.grid.verticalHeader().defaultSectionSize()
            height += max(self.grid.horizontalHeader().sizeHint().height(), 0) + frame
            self.grid.setFixedHeight(height + (bar if scrolls else 0))

    def _on_row(self, current: QModelIndex) -> None:
        if current.isValid():
            self.picked.emit(current.row())

    def copy(self) -> None:
        """As text for a spreadsheet, and as a table for a word processor."""
        lines = [
            [guard_text(" ".join(cell.split())) for cell in line] for line in (self.table or _EMPTY).lines()
        ]
        rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in line) for line in lines)
        copied = QMimeData()
        copied.setText("\n".join(map("\t".join, lines)))
        copied.setHtml(f"<table border='1'>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
        QGuiApplication.clipboard().setMimeData(copied)
