"""Plots, tables and pictures, described as data. The window and the report each draw them in their way.

All text is plain: it is never read as HTML or as mathematics. NaN leaves a gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hipviewer.figures.colour_scale import ColourScale
from hipviewer.schema import NOT_STORED, stored_as

Numbers = Sequence[float] | np.ndarray
Ids = Sequence[int] | np.ndarray
Cell = str | int | float | None
Style = Literal["solid", "dashed", "dotted"]
Colour = int | str | None
"""An index into `PALETTE`, "#rrggbb", or None for the next colour of the palette."""

P_VALUE = "p"
"""Among a table's `formats`, for p values."""

PALETTE = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#c9bb2a", "#8f7ee0")
"""After Okabe and Ito's colours for colour-blind readers, kept legible on both dark and white."""
GREY = "#8b929c"


@stored_as("Axis", "title limits log categories integer")
@dataclass(frozen=True)
class Axis:
    """`title` includes the unit. `categories` name the positions 0, 1, ...; on y they read downwards."""

    title: str
    limits: tuple[float, float] | None = None
    log: bool = False
    categories: tuple[str, ...] = ()
    integer: bool = False


@stored_as("Line", "name x y colour style steps markers ids")
@dataclass(frozen=True, eq=False)
class Line:
    """With `steps`, each y holds until the next x. With `ids`, a click on a vertex gives its id."""

    name: str
    x: Numbers
    y: Numbers
    colour: Colour = None
    style: Style = "solid"
    steps: bool = False
    markers: bool = False
    ids: Ids | None = None


@stored_as("Band", "name x low high colour")
@dataclass(frozen=True, eq=False)
class Band:
    """The area between two curves, such as an interval."""

    name: str
    x: Numbers
    low: Numbers
    high: Numbers
    colour: Colour = None


@stored_as("Points", "name x y colour symbol size ids low high along")
@dataclass(frozen=True, eq=False)
class Points:
    """With `ids`, a click on a point gives its id. `low` and `high` draw an interval along `along`."""

    name: str
    x: Numbers
    y: Numbers
    colour: Colour = None
    symbol: Literal["circle", "square", "triangle", "diamond"] = "circle"
    size: float = 6
    ids: Ids | None = None
    low: Numbers | None = None
    high: Numbers | None = None
    along: Literal["x", "y"] = "y"


@stored_as("Histogram", "name edges heights colour")
@dataclass(frozen=True, eq=False)
class Histogram:
    """Translucent, so that several can overlap. There is one more edge than there are heights."""

    name: str
    edges: Numbers
    heights: Numbers
    colour: Colour = None


@stored_as("Bars", "name heights colour")
@dataclass(frozen=True, eq=False)
class Bars:
    """One bar at each of x = 0, 1, ... Several layers of bars stand side by side."""

    name: str
    heights: Numbers
    colour: Colour = None


@stored_as("HeatMap", "name values limits")
@dataclass(frozen=True, eq=False)
class HeatMap:
    """`values[row, column]` is drawn at x = column, y = row, with row 0 on top. `name` titles the scale."""

    name: str
    values: np.ndarray
    limits: tuple[float, float] | None = None


@stored_as("Guide", "name at axis colour style draggable")
@dataclass(frozen=True)
class Guide:
    """A line across the plot where `axis` equals `at`."""

    name: str
    at: float
    axis: Literal["x", "y"] = "x"
    colour: Colour = GREY
    style: Style = "dashed"
    draggable: bool = False


Layer = Line | Band | Points | Histogram | Bars | HeatMap | Guide


@dataclass(frozen=True, eq=False)
class Drawing:
    """A drawing of `simulated` data says so however it is exported. A simulated `Result` marks all its own."""

    simulated: bool = field(default=False, kw_only=True, metadata=NOT_STORED)


@stored_as("Plot", "title x y layers caption square")
@dataclass(frozen=True, eq=False)
class Plot(Drawing):
    """Layers are drawn in order. One with no name is left out of the legend."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer] = ()
    caption: str = ""
    square: bool = False

    def colours(self) -> list[str]:
        """The colour of each layer, as "#rrggbb"."""
        colours, automatic = [], 0
        for layer in self.layers:
            colour = GREY if isinstance(layer, HeatMap) else layer.colour
            if colour is None:
                colour, automatic = automatic, automatic + 1
            colours.append(colour if isinstance(colour, str) else PALETTE[colour % len(PALETTE)])
        return colours

    def bar_positions(self, layer: Bars) -> tuple[np.ndarray, float]:
        """The centres and the width of one layer's bars."""
        bars = [other for other in self.layers if isinstance(other, Bars)]
        width = 0.8 / len(bars)
        return np.arange(len(layer.heights)) + (bars.index(layer) - (len(bars) - 1) / 2) * width, width

    @property
    def y_downwards(self) -> bool:
        return bool(self.y.categories) or any(isinstance(layer, HeatMap) for layer in self.layers)


@stored_as("Table", "title header rows caption formats")
@dataclass(frozen=True, eq=False)
class Table:
    """Numbers are exported whole. They are shown by `formats`, such as {"AUC": ".3f"}, or to 4 digits."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    formats: dict[str, str] = field(default_factory=dict)

    def lines(self) -> list[Sequence[str]]:
        """The header, and then the text of each row."""
        columns = range(len(self.header))
        return [self.header, *([self.text(row, at) for at in columns] for row in range(len(self.rows)))]

    def text(self, row: int, column: int) -> str:
        cell = self.rows[row][column]
        if isinstance(cell, str):
            return cell
        if cell is None or cell != cell:
            return "–"
        if self.formats.get(self.header[column]) == P_VALUE:
            return p_value_text(cell)
        whole = isinstance(cell, int | np.integer) or abs(cell) >= 1000
        return format(cell, self.formats.get(self.header[column], ",.0f" if whole else ".4g"))


def marked(title: str, simulated: bool) -> str:
    return f"{title} (simulated)" if simulated else title


def p_value_text(p: float) -> str:
    return "< 0.0001" if p < 0.0001 else f"{p:#.2g}"


@stored_as("Picture", "title pixels caption scale")
@dataclass(frozen=True, eq=False)
class Picture(Drawing):
    """`pixels` is uint8, ready to show: (rows, columns), or (rows, columns, 3 or 4) in RGB or RGBA.

    `scale` explains the colours of a map that is blended into them.
    """

    title: str
    pixels: np.ndarray
    caption: str = ""
    scale: ColourScale | None = None


@dataclass(frozen=True)
class FlowDiagram(Drawing):
    """The text of each box, whose first line is its heading. It is made for the report, and never stored."""

    title: str
    opened: str
    excluded: str
    included: str
    branches: tuple[str, ...] = ()
    caption: str = ""


Figure = Plot | Table | Picture
