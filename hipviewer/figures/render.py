"""Draws a plot or picture on white with matplotlib, for reports and papers."""

import io
import math
import threading
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from hipviewer.figures.colour_scale import UNDER_A_MAP
from hipviewer.figures.flow_diagram import draw_flow_diagram
from hipviewer.figures.plot import (
    Axis,
    Band,
    Bars,
    FlowDiagram,
    Guide,
    HeatMap,
    Histogram,
    Layer,
    Line,
    Picture,
    Plot,
    Points,
)
from hipviewer.figures.settings import FigureSettings

_STYLE: Any = {
    "text.parse_math": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, for editors and screen readers
    "svg.hashsalt": "hipviewer",
    "pdf.fonttype": 42,
}
_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D"}
_SAVING: dict[str, Any] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "tif": {"pil_kwargs": {"compression": "tiff_lzw"}},
}
_style_lock = threading.Lock()  # matplotlib's settings are the whole process's


def render(shown: Plot | Picture | FlowDiagram, kind: str, settings: FigureSettings) -> bytes:
    """A file of `kind` ("png", "tif", "svg" or "pdf") that is exactly as wide as the settings say."""
    with _style_lock, matplotlib.rc_context(_STYLE | {"font.size": settings.font_size}):
        figure = Figure(dpi=settings.dpi)
        FigureCanvasAgg(figure)
        title = settings.wrapped(_title_of(shown, settings), settings.width_inches)
        if isinstance(shown, Plot):
            _draw_plot(figure, shown, title, settings)
        elif isinstance(shown, FlowDiagram):
            draw_flow_diagram(figure, shown, title, settings)
        else:
            _draw_picture(figure, shown, title, settings)
        # A raster's size is rounded down, so a hair more keeps the last pixel.
        figure.set_figwidth((settings.width_pixels + 0.01) / settings.dpi)
        if layout := figure.get_layout_engine():  # left to `savefig`, this would draw everything twice
            layout.execute(figure)
            figure.set_layout_engine(None)
        stream = io.BytesIO()
        figure.savefig(stream, format=kind, dpi=settings.dpi, **_SAVING.get(kind, {}))
    return stream.getvalue()


def _title_of(shown: Plot | Picture | FlowDiagram, settings: FigureSettings) -> str:
    title = shown.title if settings.with_title else ""
    if not shown.simulated or "simulated" in title.casefold():  # it need not be said twice
        return title
    return f"{title} (simulated)" if title else "Simulated"


def _lines(text: str) -> int:
    return len(text.splitlines())


def _draw_plot(figure: Figure, plot: Plot, title: str, settings: FigureSettings) -> None:
    width, line = settings.width_inches, settings.line_inches
    names = tuple(settings.wrapped(name, 0.45 * width) for name in plot.y.categories)
    height = max(0.96 * width if plot.square else 0.6 * width, 9 * line)
    if names and not any(isinstance(layer, HeatMap) for layer in plot.layers):
        side_by_side = sum(isinstance(layer, Points) and bool(layer.name) for layer in plot.layers)
        height = line * (1.3 * len(names) * max(side_by_side, *map(_lines, names)) + 4)
    figure.set_layout_engine(layout := ConstrainedLayoutEngine())
    figure.set_size_inches(width, height)
    if title:
        figure.suptitle(title)
    axes = figure.add_subplot()
    axes.set(xscale="log" if plot.x.log else "linear", yscale="log" if plot.y.log else "linear")
    axes.grid(not any(isinstance(layer, HeatMap) for layer in plot.layers))
    entries = []
    for layer, colour in zip(plot.layers, plot.colours(), strict=True):
        handle = _draw(axes, plot, layer, colour)
        if layer.name and handle is not None:
            entries.append((handle, settings.wrapped(layer.name, 0.85 * width)))
    x_room = (0.5 if names else 0.8) * width
    _label(
        axes.xaxis,
        replace(plot.x, title=settings.wrapped(plot.x.title, x_room)),
        x_room / settings.character_inches,
    )
    _label(axes.yaxis, replace(plot.y, title=settings.wrapped(plot.y.title, 0.85 * height), categories=names))
    axes.set(xlim=_padded(plot.x), ylim=_padded(plot.y))
    axes.yaxis.set_inverted(plot.y_downwards)
    legend_height = _add_legend(figure, entries, settings) if entries else 0
    figure.set_figheight(height + line * _lines(title) + legend_height)
    if plot.square:  # a fixed aspect would confuse the layout, so the height is fitted instead
        layout.execute(figure)
        area = axes.get_window_extent()
        figure.set_figheight(figure.get_figheight() + (area.width - area.height) / settings.dpi)


def _draw_picture(figure: Figure, picture: Picture, title: str, settings: FigureSettings) -> None:
    """The pixels fill the width, with the title above and the colour scale below."""
    width, line = settings.width_inches, settings.line_inches
    rows, columns = picture.pixels.shape[:2]
    image_height = (round(settings.width_pixels * rows / columns) + 0.01) / settings.dpi
    above = line * (_lines(title) + 0.5) if title else 0
    below = 3.2 * line + 0.15 if picture.scale else 0
    height = above + image_height + below
    figure.set_size_inches(width, height)
    axes = figure.add_axes((0, below / height, 1, image_height / height))
    axes.set_axis_off()
    if picture.pixels.shape[2:] == (4,):
        figure.patch.set_alpha(0)
    # Pixels that are enlarged stay the squares that they are.
    smoothing = "nearest" if columns <= settings.width_pixels else "antialiased"
    axes.imshow(picture.pixels, cmap="gray", vmin=0, vmax=255, aspect="auto", interpolation=smoothing)
    if title:
        figure.text(0.5, 1 - 0.2 * line / height, title, ha="center", va="top")
    if scale := picture.scale:
        bar = figure.add_axes(
            (0.2, (below - 1.1 * line) / height, 0.6, 0.7 * line / height), facecolor=UNDER_A_MAP
        )
        bar.imshow(scale.table()[None], extent=(scale.low, scale.high, 0, 1), aspect="auto")
        bar.set(yticks=[], xlabel=scale.name)
        bar.xaxis.set_major_locator(ticker.MaxNLocator(4))
        bar.spines[:].set_visible(False)


def _draw(axes: Axes, plot: Plot, layer: Layer, colour: str) -> Any:
    """Draw a layer, and return what stands for it in the legend."""
    match layer:
        case Line():
            return axes.plot(
                layer.x,
                layer.y,
                color=colour,
                linestyle=layer.style,
                linewidth=1.6 if layer.style == "solid" else 1.1,
                drawstyle="steps-post" if layer.steps else "default",
                marker="o" if layer.markers else "",
                markersize=3.5,
            )[0]
        case Band():
            return axes.fill_between(layer.x, layer.low, layer.high, color=colour, alpha=0.2, linewidth=0)
        case Points():
            if layer.low is not None and layer.high is not None:
                lines, across = (axes.hlines, layer.y) if layer.along == "x" else (axes.vlines, layer.x)
                lines(across, layer.low, layer.high, color=colour, linewidth=1.1)
            return axes.plot(
                layer.x,
                layer.y,
                _MARKERS[layer.symbol],
                color=colour,
                markersize=0.7 * layer.size,
                markeredgewidth=0,
                alpha=0.7 if len(layer.x) > 50 else 1,
                rasterized=len(layer.x) > 5000,
            )[0]
        case Histogram():
            axes.stairs(layer.heights, layer.edges, color=colour)
            return axes.stairs(layer.heights, layer.edges, color=colour, fill=True, alpha=0.4)
        case Bars():
            centres, width = plot.bar_positions(layer)
            return axes.bar(centres, layer.heights, width, color=colour) or None
        case HeatMap():
            low, high = layer.limits or (None, None)
            image = axes.imshow(layer.values, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
            axes.figure.colorbar(image, ax=axes, label=layer.name)
            return None
        case Guide():
            line = axes.axvline if layer.axis == "x" else axes.axhline
            return line(layer.at, color=colour, linestyle=layer.style, linewidth=1.1)


def _label(drawn: Any, axis: Axis, room: float = math.inf) -> None:
    """`room` is the axis's length, in characters. Names that do not fit in it are slanted."""
    drawn.set_label_text(axis.title)
    if axis.categories:
        crowded = len(axis.categories) * (max(map(len, axis.categories)) + 1) > room
        slant = {"rotation": 35, "ha": "right"} if crowded else {}
        drawn.set_ticks(np.arange(len(axis.categories)), axis.categories, **slant)
    elif axis.log:
        low, high = axis.limits or drawn.get_view_interval()
        drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        drawn.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
        drawn.set_minor_formatter(ticker.StrMethodFormatter("{x:,g}" if high < 4 * low else ""))
    elif axis.integer:
        drawn.set_major_locator(ticker.MaxNLocator(integer=True))


def _padded(axis: Axis) -> tuple[float, float] | None:
    """Limits with a little room, so that a curve along the border is seen."""
    if axis.limits is None:
        return (-0.5, len(axis.categories) - 0.5) if axis.categories else None
    low, high = axis.limits
    room = 0 if axis.log else 0.01 * (high - low)
    return low - room, high + room


def _add_legend(figure: Figure, entries: list[tuple[Any, str]], settings: FigureSettings) -> float:
    """Below the axes, where it hides no data. Returns its height in inches."""
    handles, names = zip(*entries, strict=True)
    longest = max(len(line) for name in names for line in name.splitlines() or [""])
    columns = int(settings.width_inches / (settings.character_inches * (longest + 8)))
    legend = figure.legend(handles, ["name"] * len(names), loc="outside lower center", ncols=max(columns, 1))
    # Given as labels, names that start with an underscore would be dropped.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return legend.get_window_extent().height / settings.dpi
