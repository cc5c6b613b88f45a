"""The plots and tables of an analysis of readers, and its record for `--json`."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from hipviewer.analyses.evaluate.methods import p_text
from hipviewer.figures.plot import (
    GREY,
    P_VALUE,
    Axis,
    Cell,
    Figure,
    Guide,
    Layer,
    Line,
    Plot,
    Points,
    Table,
    marked,
)
from hipviewer.figures.roc import CHANCE, FPR_AXIS, TPR_AXIS, interval_text, roc_line
from hipviewer.stats.readers.analysis import ReaderAnalysis
from hipviewer.stats.readers.obuchowski_rockette import ReaderEstimate
from hipviewer.stats.readers.ratings import Ratings
from hipviewer.stats.readers.table import ONLY_TREATMENT
from hipviewer.stats.roc import Undefined, roc_curve

_MODEL_COLOUR = 3
_JUMP = 1e-9  # to either side of a curve's upright step


def reader_figures(analysis: ReaderAnalysis) -> dict[str, Figure]:
    """Those that the ratings support, by the names of their files, the main ones first."""
    if not analysis.means:
        return {"ratings": _rating_summary(analysis.ratings)}
    figures: dict[str, Figure | None] = {
        "summary": _summary(analysis),
        "roc": None if analysis.ratings.forced_choice else _curves(analysis),
        "readers": _reader_plot(analysis),
        "by-reader": _by_reader(analysis),
        "variance": _variance(analysis),
        "ratings": _rating_summary(analysis.ratings),
    }
    return {name: figure for name, figure in figures.items() if figure is not None}


def treatment_name(ratings: Ratings, index: int) -> str:
    name = ratings.treatments[index]
    if name == ONLY_TREATMENT and len(ratings.treatments) == 1:
        return "All readers"
    return f"Treatment {name}" if name.isdecimal() else name


def estimate_text(estimate: ReaderEstimate) -> str:
    interval = interval_text(estimate.interval)
    return f"{estimate.value:.3f}" + (f" (95% CI {interval})" if interval else "")


def test_text(analysis: ReaderAnalysis) -> str:
    if (test := analysis.test) is None:
        return ""
    df2 = "∞" if math.isinf(test.df2) else f"{test.df2:.1f}"
    return f"F({test.df1}, {df2}) = {test.f:.2f}, {p_text(test.p)}"


def readers_record(analysis: ReaderAnalysis) -> dict[str, Any]:
    """A statistic that does not exist is None, and the notes say why. So are infinite degrees of freedom."""
    ratings, test = analysis.ratings, analysis.test
    treatments = [
        {"name": name, **_record("auc", mean), "readers": dict(zip(ratings.readers, aucs, strict=True))}
        for name, mean, aucs in zip(ratings.treatments, analysis.means, analysis.aucs.tolist(), strict=False)
    ]
    differences = [
        {"first": ratings.treatments[first], "second": ratings.treatments[second]}
        | _record("difference", difference)
        | {"p": difference.p}
        for (first, second), difference in (test.differences if test else {}).items()
    ]
    against = [
        {"treatment": each.treatment, "cases": each.cases, "model_auc": each.model.value}
        | {
            "readers_auc": each.readers.value,
            **_record("difference", each.difference),
            "p": each.difference.p,
        }
        for each in analysis.against_model
    ]
    return {
        "f": test.f if test else None,
        "p": test.p if test else None,
        "df1": test.df1 if test else None,
        "df2": test.df2 if test else None,
        "readers_are": "fixed" if len(ratings.readers) == 1 else "random",
        "measure": ratings.measure,
        "readers": len(ratings.readers),
        "positives": int((ratings.truth == 1).sum()),
        "negatives": int((ratings.truth == 0).sum()),
        "treatments": treatments,
        "differences": differences,
        "variance_components": asdict(test.components) if test and test.components else None,
        "model": ratings.model.name if ratings.model else None,
        "model_against_readers": against,
        "simulated": ratings.simulated,
        "notes": list(analysis.notes),
    }


def _record(name: str, estimate: ReaderEstimate) -> dict[str, float | None]:
    interval = estimate.interval
    if interval is None:
        return {name: estimate.value, "ci_low": None, "ci_high": None, "se": None, "df": None}
    ends = {"ci_low": interval.low, "ci_high": interval.high}
    return {name: estimate.value, **ends, "se": estimate.error, "df": estimate.df}


def _measure(ratings: Ratings) -> str:
    return ratings.measure[0].upper() + ratings.measure[1:]


def _summary(analysis: ReaderAnalysis) -> Table:
    ratings, rows = analysis.ratings, list[list[Cell]]()

    def add(name: str, estimate: ReaderEstimate, *, is_difference: bool = False) -> None:
        p = estimate.p if is_difference else None
        rows.append([name, estimate.value, interval_text(estimate.interval), p])

    for index, mean in enumerate(analysis.means):
        add(treatment_name(ratings, index), mean)
    for (first, second), difference in (analysis.test.differences if analysis.test else {}).items():
        add(
            f"{treatment_name(ratings, first)} − {treatment_name(ratings, second)}",
            difference,
            is_difference=True,
        )
    name = ratings.model.name if ratings.model else ""
    is_one_figure = len({each.model for each in analysis.against_model}) == 1
    if is_one_figure:
        add(name, analysis.against_model[0].model)
    for each in analysis.against_model:
        treatment = treatment_name(ratings, ratings.treatments.index(each.treatment))
        under = f" ({treatment})" if len(ratings.treatments) > 1 else ""
        if not is_one_figure:
            add(f"{name}{under}", each.model)
        add(f"{name} − readers{under}", each.difference, is_difference=True)
    caption = f"Obuchowski-Rockette: {test_text(analysis)}." if analysis.test else ""
    if len(ratings.treatments) > 2 and analysis.test:
        caption += " The pairs are not adjusted for multiple comparisons: read them only if this p is small."
    header = ["Readers' mean or difference", _measure(ratings), "95% CI", "p"]
    formats = {_measure(ratings): ".3f", "p": P_VALUE}
    return Table(marked("Reader study", ratings.simulated), header, rows, caption, formats)


def _by_reader(analysis: ReaderAnalysis) -> Table:
    ratings, counts = analysis.ratings, np.isfinite(analysis.ratings.values).sum(axis=(0, 2)).tolist()
    names = [treatment_name(ratings, index) for index in range(len(ratings.treatments))]
    names = names if len(names) > 1 else [_measure(ratings)]
    rows = [
        [reader, *aucs, count]
        for reader, aucs, count in zip(ratings.readers, analysis.aucs.T.tolist(), counts, strict=True)
    ]
    title = marked(f"Each reader's {ratings.measure}", ratings.simulated)
    return Table(title, ["Reader", *names, "Ratings"], rows, formats=dict.fromkeys(names, ".3f"))


def _variance(analysis: ReaderAnalysis) -> Table | None:
    if analysis.test is None or (parts := analysis.test.components) is None:
        return None
    rows = [
        ["Reader", parts.reader],
        ["Treatment by reader", parts.treatment_by_reader],
        ["Error", parts.error],
        ["Cov1: one reader, two treatments", parts.cov1],
        ["Cov2: two readers, one treatment", parts.cov2],
        ["Cov3: two readers, two treatments", parts.cov3],
    ]
    caption = "For the sample size of a further study. A negative estimate stands for none."
    title = marked("Variance components", analysis.ratings.simulated)
    return Table(title, ["Component", "Estimate"], rows, caption, {"Estimate": ".6f"})  # type: ignore[arg-type]


def _rating_summary(ratings: Ratings) -> Table:
    rows: list[list[Cell]] = []
    for treatment, reader in np.argwhere(np.isfinite(ratings.values).any(axis=2)).tolist():
        values = ratings.values[treatment, reader]
        rated = np.isfinite(values)
        row: list[Cell] = [treatment_name(ratings, treatment), ratings.readers[reader], int(rated.sum())]
        row.append(float(values[rated].mean()))
        if ratings.seconds is not None:
            row.append(float(np.median(ratings.seconds[treatment, reader, rated])))
        rows.append(row)
    mean = "Share of choices on the right" if ratings.forced_choice else "Mean rating"
    header = ["Treatment", "Reader", "Cases", mean, *([] if ratings.seconds is None else ["Median time (s)"])]
    return Table(
        marked("Ratings", ratings.simulated), header, rows, formats={mean: ".2f", "Median time (s)": ".1f"}
    )


def _curves(analysis: ReaderAnalysis) -> Plot:
    ratings, layers = analysis.ratings, list[Layer]([CHANCE])
    for index, (values, mean) in enumerate(zip(ratings.values, analysis.means, strict=True)):
        curves = [_points(ratings, row) for row in values if np.isfinite(row).any()]
        corners = np.unique(np.concatenate([fpr for fpr, _ in curves]))
        grid = np.sort(np.r_[corners - _JUMP, corners + _JUMP]).clip(_JUMP, 1 - _JUMP)
        tpr = np.mean([np.interp(grid, *curve) for curve in curves], axis=0)
        name = f"{treatment_name(ratings, index)}: AUC {mean.value:.3f}"
        layers.append(Line(name, np.r_[0, grid, 1], np.r_[0, tpr, 1], _colour(index)))
    drawn: list[np.ndarray] = []
    for each in analysis.against_model:
        index = ratings.treatments.index(each.treatment)
        scores = ratings.model.scores[index] if ratings.model else np.empty(0)
        if any(np.array_equal(scores, other, equal_nan=True) for other in drawn):
            continue
        used = np.isfinite(scores) & np.isfinite(ratings.values[index]).any(axis=0)
        name = ratings.model.name if ratings.model else ""
        name += f" ({treatment_name(ratings, index)})" if drawn else ""
        line = roc_line(f"{name}: AUC {each.model.value:.3f}", roc_curve(ratings.truth[used], scores[used]))
        layers.append(Line(line.name, line.x, line.y, _MODEL_COLOUR, "dotted" if drawn else "dashed"))
        drawn.append(scores)
    caption = "The readers' mean sensitivity at each false positive rate, whose area is their mean AUC."
    return Plot(
        marked("Readers' mean ROC curves", ratings.simulated),
        FPR_AXIS,
        TPR_AXIS,
        layers,
        caption,
        square=True,
        simulated=ratings.simulated,
    )


def _points(ratings: Ratings, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rated = np.isfinite(values)
    try:
        roc = roc_curve(ratings.truth[rated], values[rated])
    except Undefined:  # every rating is the same
        return np.array([0.0, 1.0]), np.array([0.0, 1.0])
    return roc.fpr, roc.tpr


def _reader_plot(analysis: ReaderAnalysis) -> Plot:
    ratings, layers = analysis.ratings, list[Layer]([Guide("", 0.5, colour=GREY, style="dotted")])
    readers = len(ratings.readers)
    names = [f"Reader {name}" if name.isdecimal() else name for name in ratings.readers]
    rows = (*names, "Mean", *([ratings.model.name] if ratings.model and analysis.against_model else []))
    models = {each.treatment: each.model for each in analysis.against_model}
    for index, (aucs, mean) in enumerate(zip(analysis.aucs, analysis.means, strict=True)):
        shift, colour = (index - (len(analysis.means) - 1) / 2) * 0.5 / len(analysis.means), _colour(index)
        has_read = np.isfinite(aucs)
        layers.append(
            Points(treatment_name(ratings, index), aucs[has_read], np.flatnonzero(has_read) + shift, colour)
        )
        for row, estimate in enumerate(filter(None, [mean, models.get(ratings.treatments[index])]), readers):
            ends = estimate.interval
            low, high = (ends.low, ends.high) if ends else (estimate.value, estimate.value)
            layers.append(
                Points(
                    "",
                    [estimate.value],
                    [row + shift],
                    colour,
                    "diamond",
                    10,
                    low=[low],
                    high=[high],
                    along="x",
                )
            )
    title = marked(f"{_measure(ratings)} by reader", ratings.simulated)
    return Plot(
        title,
        Axis(_measure(ratings)),
        Axis("", categories=rows),
        layers,
        "Bars are 95% CIs.",
        simulated=ratings.simulated,
    )


def _colour(treatment: int) -> int:
    return treatment if treatment < _MODEL_COLOUR else treatment + 1
