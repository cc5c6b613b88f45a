"""Any figures of a result, under a heading."""

from collections.abc import Sequence

from PySide6.QtWidgets import QGridLayout, QWidget

from hipviewer.figures.plot import Figure, Picture, Plot, Table
from hipviewer.gui.widgets.controls import ElidedLabel, Label, column
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.table import TableView
from hipviewer.gui.widgets.tabs import LazyTab

_NARROW = 5
"""The most columns that a table can show in half the width."""
_ROWS_UNDER_A_PLOT = 4


class FiguresTab(LazyTab):
    """Plots stand two abreast. A table or picture has the whole width, unless there is a gap to fill."""

    table_rows = 12
    """The most that a wide table shows before it scrolls."""

    def build(self, grid: QGridLayout) -> None:
        self._grid, self.heading = grid, ElidedLabel(role="muted")
        self._figures: Sequence[Figure] = ()
        self.views: list[QWidget] = []
        grid.addWidget(self.heading, 0, 0, 1, 2)

    def show_figures(self, heading: str, figures: Sequence[Figure]) -> None:
        self.show_content()
        self.heading.setText(heading)
        self.heading.setVisible(bool(heading))
        if figures is self._figures:
            return
        for view in self.views:
            view.hide()
            view.deleteLater()
        for row in range(self._grid.rowCount()):
            self._grid.setRowStretch(row, 0)
        self._figures, self.views, place = figures, [], 2
        is_stacked = len(figures) == 2 and isinstance(figures[1], Table) and len(figures[1].header) > _NARROW
        table_rows = _ROWS_UNDER_A_PLOT if is_stacked and isinstance(figures[0], Plot) else self.table_rows
        for figure in figures:
            row, side = divmod(place, 2)
            is_wide = len(figures) == 1 or is_stacked or (side == 0 and not isinstance(figure, Plot))
            self.views.append(_view_of(figure, table_rows if is_wide else 0))
            self._grid.addWidget(self.views[-1], row, side, 1, 2 if is_wide else 1)
            self._grid.setColumnStretch(side, 1)
            if not isinstance(figure, Table):
                self._grid.setRowStretch(row, 1)
            place += 2 if is_wide else 1
        if all(isinstance(figure, Table) for figure in figures):
            self._grid.setRowStretch(place // 2, 1)


def _view_of(figure: Figure, table_rows: int) -> QWidget:
    match figure:
        case Plot():
            return PlotView(figure)
        case Table():
            return TableView(figure, fit_rows=table_rows)
        case Picture():
            view = ImageView()
            view.set_pixels(figure.pixels)
            view.set_title(figure.title)
            view.colour_scale = figure.scale
            view.describe = lambda row, column: ""
            return column(view, Label(figure.caption, "muted", wrap=True))
