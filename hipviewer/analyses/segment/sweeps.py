"""The error rate as alpha or the noise varies, the paper's two tables among them."""

from dataclasses import dataclass, replace
from typing import Literal

from hipviewer.analyses.segment.guides import Guides
from hipviewer.analyses.segment.stored import SWEEP
from hipviewer.errors import HipviewerError
from hipviewer.figures.plot import GREY, Axis, Line, Plot, Table, marked
from hipviewer.hmm3d import sweeps
from hipviewer.hmm3d.phantoms import PAPER_SIZE
from hipviewer.hmm3d.settings import SegmentSettings
from hipviewer.io.volume import Volume
from hipviewer.progress import SILENT, Progress
from hipviewer.study.result import Result
from hipviewer.study.state import Item, fingerprints

_PARAMETERS = {"alpha": "Alpha (dependence between slices)", "sigma": "Noise (sigma, share of the contrast)"}
SweepKind = Literal["alpha", "noise", "table-1", "table-2"]


@dataclass(frozen=True, kw_only=True)
class SweepRequest:
    """Only "alpha" needs a volume and its truth; the others make phantoms. The tables ignore `settings`."""

    kind: SweepKind
    settings: SegmentSettings = SegmentSettings()  # noqa: RUF009  it is frozen
    volume: Item[Volume] | None = None
    guides: Guides = Guides()  # noqa: RUF009
    size: int = PAPER_SIZE


def run_sweep(request: SweepRequest, progress: Progress = SILENT) -> "Result[None]":
    """Segment again and again, and plot the error rate.

    Parameters
    ----------
    request
        What to vary, and on what.

    Returns
    -------
    Result
        Whose figures are a plot and its table.

    Examples
    --------
    >>> hipviewer.run_sweep(hipviewer.SweepRequest(kind="table-2", size=12)).figures[1].header[:2]
    ['Volume', 'sigma 0.2']
    """
    settings, item, guides = request.settings, request.volume, request.guides
    if request.kind == "alpha":
        if item is None or guides.truth is None:
            raise HipviewerError("A sweep of alpha needs this volume's truth. Choose one, or make a phantom.")
        mask = guides.mask.values if guides.mask else None
        sweep = sweeps.sweep_alpha(item.value, guides.truth.values, settings, mask=mask, progress=progress)
        title = f"Alpha on {item.name}"
    elif request.kind == "table-1":
        item, settings, title = None, SegmentSettings(2, "paper"), "Table I: alpha on tori"
        sweep = sweeps.table_one(progress, size=request.size)
    else:
        item, settings, title = None, replace(settings, classes=2), "Noise on phantoms"
        if request.kind == "table-2":
            settings, title = SegmentSettings(2, "paper"), "Table II: noise on phantoms"
        sweep = sweeps.sweep_noise(settings, size=request.size, progress=progress)
    title = f"{title}, {settings.preset} preset"
    chosen = settings.report_lines() | ({"Alpha": "varied"} if sweep.parameter == "alpha" else {})
    files = [path for layer in guides.layers for path in layer.files] if item else []
    figures = _figures(sweep, title)
    return Result(
        SWEEP, title, fingerprints(item), chosen, figures=figures, simulated=sweep.simulated, files=files
    )


def _figures(sweep: sweeps.Sweep, title: str) -> tuple[Plot, Table]:
    """Error against the swept value, with the best and the median over volumes where there are several."""
    title = marked(title, sweep.simulated)
    series = dict(zip(sweep.names, 100 * sweep.errors, strict=True))
    lines = [Line(name, sweep.values, errors, markers=True) for name, errors in series.items()]
    if len(series) > 1:
        series |= {"best": 100 * sweep.best, "median": 100 * sweep.median}
        lines.append(Line("median", sweep.values, series["median"], GREY, "dashed"))
    # Errors often span decades, but a perfect result has no logarithm.
    wide = bool(sweep.errors.min() > 0 and sweep.errors.max() > 30 * sweep.errors.min())
    plot = Plot(title, Axis(_PARAMETERS[sweep.parameter]), Axis("Wrong voxels (%)", log=wide), lines)
    columns = [f"{sweep.parameter} {value:g}" for value in sweep.values]
    rows = [[name, *errors.tolist()] for name, errors in series.items()]
    table_title = marked("Wrong voxels, %", sweep.simulated)
    return plot, Table(table_title, ["Volume", *columns], rows, formats=dict.fromkeys(columns, ".3f"))
