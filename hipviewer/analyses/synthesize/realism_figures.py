"""Plots and tables of samples against real ROIs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hipviewer.figures.plot import Axis, Cell, Line, Plot, Table
from hipviewer.figures.roc import CHANCE, FPR_AXIS, TPR_AXIS, roc_line
from hipviewer.stats.realism import FOLDS, DiscriminationResult, ImageStatistics, Realism

_BINS = 41

ByClass = Mapping[str, Realism]
Colours = Mapping[str, int]


def level_name(level: int) -> str:
    """Named by the size of its nodes, which each hold one hidden state."""
    side = 2 << level
    return f"{side} × {side} pixels"


def realism_table(by_class: ByClass, real_rois: str, doubts: Sequence[str]) -> Table:
    header = ["Class", "ROIs", "Worst octave (dB)", "Contrast", "Real contrast", "Grid step (%)"]
    header += ["AUC", "AUC at ½ size", "AUC at ¼ size"]
    rows: list[list[Cell]] = [
        [
            name,
            len(each.real.features),
            float(max(each.synthetic.decibels_above(each.real), key=abs)),
            each.synthetic.contrast,
            each.real.contrast,
            100 * (each.synthetic.grid_step / each.real.grid_step - 1) if each.real.grid_step else None,
            _auc_text(each.full_size),
            _auc_text(each.half_size),
            _auc_text(each.quarter_size),
        ]
        for name, each in by_class.items()
    ]
    caption = (
        "Power and the step across 8-pixel boundaries are relative to the real. Contrast is centre less "
        "surround. At an AUC of 0.5 a classifier cannot tell the two apart; a smaller size hides the grain."
    )
    formats = {header[2]: "+.2f", header[3]: ".3g", header[4]: ".3g", header[5]: "+.1f"}
    return Table(f"Synthetic against {real_rois}", header, rows, " ".join([caption, *doubts]), formats)


def octave_table(by_class: ByClass) -> Table:
    edges = next(iter(by_class.values())).real.octave_edges
    header = ["Class", *(f"1/{1 / low:g} to 1/{0.5 / low:g}" for low in edges[:-1])]
    rows = [[name, *each.synthetic.decibels_above(each.real).tolist()] for name, each in by_class.items()]
    caption = "Synthetic power over real, in dB, by cycles per pixel."
    return Table("Power in each octave", header, rows, caption, dict.fromkeys(header, "+.2f"))


def spectrum_plot(by_class: ByClass, colours: Colours) -> Plot:
    def curve(statistics: ImageStatistics) -> tuple[np.ndarray, np.ndarray]:
        return statistics.frequencies, 10 * np.log10(np.where(statistics.power > 0, statistics.power, np.nan))

    x, y = Axis("Frequency (cycles per pixel)", log=True), Axis("Power (dB)")
    return Plot("Radial power spectrum", x, y, list(_paired(by_class, colours, curve)))


def profile_plot(by_class: ByClass, colours: Colours) -> Plot:
    lines = _paired(by_class, colours, lambda each: (each.radii, each.profile))
    return Plot("Radial brightness", Axis("From the centre (pixels)"), Axis("Above mean (grey)"), list(lines))


def detail_plot(by_class: ByClass, colours: Colours, level: int) -> Plot:
    pooled = np.abs(np.concatenate([each.real.details[level] for each in by_class.values()]))
    width = 2 * (float(np.quantile(pooled, 0.9995)) or 1.0) / _BINS
    # Details of whole grey levels lie on a lattice, and bins that ignored it would comb.
    lattice = 4.0 ** -(level + 1)
    if not np.any(pooled % lattice):
        width = lattice * (2 * int(width / lattice / 2) + 1)
    edges = width * (np.arange(_BINS + 1) - _BINS / 2)

    def curve(statistics: ImageStatistics) -> tuple[np.ndarray, np.ndarray]:
        shares = np.histogram(statistics.details[level], edges)[0] / statistics.details[level].size
        return edges[:-1] + width / 2, np.where(shares > 0, shares, np.nan)

    x, y = Axis("Haar detail (grey)"), Axis("Share", log=True)
    return Plot(f"Details within {level_name(level)}", x, y, list(_paired(by_class, colours, curve)))


def classifier_plot(by_class: ByClass, colours: Colours) -> Plot:
    lines = [
        roc_line(name, each.full_size.roc, colours[name]) for name, each in by_class.items() if each.full_size
    ]
    lines += [
        replace(roc_line(f"{name}, ¼ size", each.quarter_size.roc, colours[name]), style="dashed")
        for name, each in by_class.items()
        if each.quarter_size
    ]
    caption = "" if lines else f"The classifier needs real ROIs of at least {2 * FOLDS} patients."
    layers = [CHANCE, *lines]
    return Plot("A classifier picks out the real ROIs", FPR_AXIS, TPR_AXIS, layers, caption, square=True)


def _paired(
    by_class: ByClass, colours: Colours, curve: Callable[[ImageStatistics], tuple[np.ndarray, np.ndarray]]
) -> Iterator[Line]:
    for name, each in by_class.items():
        yield Line(f"{name}, real", *curve(each.real), colours[name])
        yield Line(f"{name}, synthetic", *curve(each.synthetic), colours[name], "dashed")


def _auc_text(result: DiscriminationResult | None) -> str | None:
    if result is None:
        return None
    return f"{result.roc.auc:.2f} ({result.interval.low:.2f}–{result.interval.high:.2f})"
