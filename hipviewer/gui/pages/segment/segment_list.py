"""The list of segments: finding one, and choosing those that the tools work on."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QItemSelection, QItemSelectionModel, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLineEdit,
    QSizePolicy,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from hipviewer.gui.pages.segment.segment_table import (
    COLOUR,
    LOCKED,
    NAME,
    SIZE,
    VISIBLE,
    Index,
    SegmentTable,
    matches,
    sort_key,
)
from hipviewer.gui.widgets.controls import arrange, row, tool_button
from hipviewer.io.segments import SegmentSet

Command = QItemSelectionModel.SelectionFlag
_ICON_WIDTH = 24
_MIN_ROWS = 3


class _SegmentRows(QTableView):
    def selectionCommand(self, index: Index, event: QEvent | None = None) -> Command:
        """Hiding or locking a segment does not choose it."""
        if isinstance(event, QMouseEvent) and index.column() in (VISIBLE, LOCKED):
            return Command.NoUpdate
        return super().selectionCommand(index, event)

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())


class SegmentList(QWidget):
    """`chosen_values` are never none while there are segments. The first is the one that is painted."""

    chosen_changed = Signal()
    clicked = Signal(int, int)
    """A segment's value, and the column."""
    all_toggled = Signal(int)
    """The title of the column `VISIBLE` or `LOCKED` was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.chosen_values: list[int] = []
        self._segments, self._millilitres = SegmentSet((1, 1, 1)), 1.0
        self._sorted_by, self._is_reversed, self._is_filling = COLOUR, False, False
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the segments")
        self.isolate = tool_button(
            "image-filter-center-focus", "Isolate: show only the chosen (I)", checkable=True
        )
        self.add = tool_button("plus", "Add a segment")
        self.more = tool_button("dots-horizontal", "Merge, delete and more. A right click also offers these.")
        self.table, self.view = SegmentTable(), _SegmentRows()
        self.table.setParent(self)  # or else its connections would keep the page and its study in memory
        self._set_up_view()
        bar = row(self.search, self.isolate, self.add, self.more, spacing=2)
        arrange(QVBoxLayout(self), bar, self.view, stretch=self.view, spacing=4)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(self._take_first_match)

    @property
    def chosen(self) -> int:
        return self.chosen_values[0] if self.chosen_values else 0

    def show_segments(self, segments: SegmentSet, millilitres: float) -> None:
        """`millilitres` is the volume of a voxel."""
        self._segments, self._millilitres = segments, millilitres
        kept = [value for value in self.chosen_values if value in segments.by_value]
        self.chosen_values = kept or list(segments.by_value)[:1]
        self._fill()

    def choose(self, *values: int) -> None:
        """The search is cleared if it hides one of them."""
        self._set_chosen(value for value in values if value in self._segments.by_value)
        if not set(self.chosen_values) <= {each.value for each in self.table.rows}:
            self.search.clear()
        self._mark_chosen()
        if (index := self.index_of(self.chosen)).isValid():
            self.view.scrollTo(index)

    def index_of(self, value: int, column: int = NAME) -> QModelIndex:
        values = [each.value for each in self.table.rows]
        return self.table.index(values.index(value), column) if value in values else QModelIndex()

    def _set_up_view(self) -> None:
        view, header = self.view, self.view.horizontalHeader()
        view.setModel(self.table)
        view.setAccessibleName("Segments")
        view.setShowGrid(False)
        view.setWordWrap(False)
        view.setTabKeyNavigation(False)
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # left and right come last in many names
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setEditTriggers(view.EditTrigger.DoubleClicked | view.EditTrigger.EditKeyPressed)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(height := self.fontMetrics().height() + 6)
        view.setMinimumHeight((_MIN_ROWS + 1) * height + 4)
        header.setStyleSheet("QHeaderView::section { padding: 3px 2px; }")
        header.setHighlightSections(False)
        header.setMinimumSectionSize(_ICON_WIDTH)
        header.setDefaultSectionSize(_ICON_WIDTH)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(SIZE, self.fontMetrics().horizontalAdvance("88,888") + 8)
        header.sectionPressed.disconnect()  # it would select the column
        header.sectionClicked.connect(self._click_title)
        view.selectionModel().selectionChanged.connect(self._read_selection)
        view.clicked.connect(
            lambda index: self.clicked.emit(self.table.rows[index.row()].value, index.column())
        )

    def _fill(self) -> None:
        rows = [each for each in self._segments.segments if matches(each, self.search.text())]
        rows.sort(key=lambda each: sort_key(each, self._sorted_by), reverse=self._is_reversed)
        scrolled = self.view.verticalScrollBar().value()
        self.table.set_rows(rows, self._millilitres)
        self._mark_chosen()
        self.view.verticalScrollBar().setValue(scrolled)

    def _mark_chosen(self) -> None:
        if set(self._selected()) == set(self.chosen_values):
            return
        selection = QItemSelection()
        for index in filter(QModelIndex.isValid, map(self.index_of, self.chosen_values)):
            selection.select(index, index)
        self._is_filling = True
        self.view.selectionModel().setCurrentIndex(self.index_of(self.chosen), Command.NoUpdate)
        self.view.selectionModel().select(selection, Command.ClearAndSelect | Command.Rows)
        self._is_filling = False

    def _selected(self) -> list[int]:
        return [self.table.rows[index.row()].value for index in self.view.selectionModel().selectedRows()]

    def _read_selection(self) -> None:
        if not self._is_filling:
            selected = self._selected()
            self._set_chosen(sorted(selected, key=lambda value: value != self.chosen))
            if not selected:
                self._mark_chosen()

    def _set_chosen(self, values: Iterable[int]) -> None:
        if (chosen := list(values)) and chosen != self.chosen_values:
            self.chosen_values = chosen
            self.chosen_changed.emit()

    def _click_title(self, column: int) -> None:
        if column in (VISIBLE, LOCKED):
            self.all_toggled.emit(column)
        else:
            self._is_reversed = column == self._sorted_by and not self._is_reversed
            self._sorted_by = column
            self._fill()
            self.view.scrollToTop()

    def _take_first_match(self) -> None:
        if self.table.rows:
            self.choose(self.table.rows[0].value)
            self.clicked.emit(self.chosen, NAME)
