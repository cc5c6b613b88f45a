"""The plots and tables of a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hipviewer.analyses.evaluate.case_table import case_columns, table_of
from hipviewer.analyses.evaluate.comparison.statistics import ModelComparison, ModelOnSet
from hipviewer.datasets.dataset import Dataset
from hipviewer.figures.plot import GREY, P_VALUE, Axis, Cell, Guide, Layer, Line, Plot, Points, Style, Table
from hipviewer.figures.roc import (
    CHANCE,
    FPR_AXIS,
    PRECISION_AXIS,
    RECALL_AXIS,
    TPR_AXIS,
    auc_name,
    interval_text,
    precision_line,
    roc_line,
)
from hipviewer.references import cite
from hipviewer.stats.intervals import Interval
from hipviewer.stats.options import CORRECTIONS
from hipviewer.stats.precision import average_precision
from hipviewer.stats.roc import Undefined
from hipviewer.stats.score_table import FURTHER_SCORE

_STYLES: tuple[Style, ...] = ("solid", "dashed", "dotted")


def aucs_table(comparison: ModelComparison) -> Table:
    rows: list[list[Cell]] = []
    for entry in comparison.entries:
        cases, roc = entry.cases, entry.roc
        counts = [int(side.sum()) if cases.positive else None for side in (cases.truth, ~cases.truth)]
        areas = (roc.auc, interval_text(entry.interval), average_precision(roc)) if roc else (None,) * 3
        verdict = entry.novelty.verdict if entry.novelty else None
        rows.append([entry.set, entry.model, cases.patient_count, *counts, *areas, verdict])
    header = ["Test set", "Model", "Patients", "Positive", "Negative", "AUC", "95% CI", "AP", "Images"]
    caption = "AP: average precision, at each set's own prevalence."
    if any(entry.novelty for entry in comparison.entries):
        caption += " Images: whether the set as a whole is familiar or novel to the model."
    else:
        header, rows = header[:-1], [row[:-1] for row in rows]
    return Table(
        _title(comparison, "AUC on each test set"), header, rows, caption, {"AUC": ".3f", "AP": ".3f"}
    )


def curves_plot(comparison: ModelComparison) -> Plot:
    lines = [
        _styled(
            comparison,
            entry,
            roc_line(auc_name(_name(comparison, entry), entry.roc, entry.interval), entry.roc),
        )
        for entry in _with_curves(comparison)
        if entry.roc
    ]
    return Plot(
        _title(comparison, "ROC curves"),
        FPR_AXIS,
        TPR_AXIS,
        [CHANCE, *lines],
        square=True,
        simulated=comparison.standing.simulated,
    )


def precision_plot(comparison: ModelComparison) -> Plot:
    lines = []
    for entry in _with_curves(comparison):
        if (roc := entry.roc) is not None:
            name = f"{_name(comparison, entry)}: AP {average_precision(roc):.3f}"
            lines.append(_styled(comparison, entry, precision_line(name, roc, float(roc.truth.mean()))))
    caption = "Precision depends on the share of positives, which may differ between the sets."
    title = _title(comparison, "Precision-recall curves")
    return Plot(
        title,
        RECALL_AXIS,
        PRECISION_AXIS,
        lines,
        caption if len(comparison.sets) > 1 else "",
        True,
        simulated=comparison.standing.simulated,
    )


def forest_plot(comparison: ModelComparison) -> Plot:
    """A row for each set, with its models side by side. With one set, a row for each model."""
    entries, layers = _with_curves(comparison), list[Layer]()
    sets, models = list(dict.fromkeys(e.set for e in entries)), list(dict.fromkeys(e.model for e in entries))
    for index, model in enumerate(models):
        own = [entry for entry in entries if entry.model == model]
        shift = (index - (len(models) - 1) / 2) * min(0.6 / len(models), 0.2)
        rows = [sets.index(entry.set) + shift for entry in own] if len(sets) > 1 else [index]
        aucs = [entry.roc.auc for entry in own if entry.roc]
        low = [entry.interval.low if entry.interval else np.nan for entry in own]
        high = [entry.interval.high if entry.interval else np.nan for entry in own]
        colour = comparison.models.index(model)
        layers.append(
            Points(model if len(sets) > 1 else "", aucs, rows, colour, "square", 8, None, low, high, "x")
        )
    lowest = min(entry.interval.low if entry.interval else entry.roc.auc for entry in entries if entry.roc)
    if lowest < 0.5:
        layers.insert(0, Guide("", 0.5, "x", GREY, "dotted"))
    x = Axis("AUC and 95% CI", (min(np.floor(10 * lowest) / 10, 0.8), 1))
    y = Axis("Test set", categories=tuple(sets)) if len(sets) > 1 else Axis("Model", categories=tuple(models))
    return Plot(_title(comparison, "Forest plot"), x, y, layers, simulated=comparison.standing.simulated)


def tests_table(comparison: ModelComparison) -> Table:
    if not comparison.tests:
        raise Undefined("A test needs two models on one set, or one model on two sets.")
    correction, rows = comparison.settings.correction, list[list[Cell]]()
    for each in comparison.tests:
        test = each.test
        numbers = (test.difference, interval_text(test.interval), test.p) if test else (None,) * 3
        rows.append([each.name, "paired" if each.is_paired else "unpaired", *numbers, each.corrected_p])
    header = ["Comparison", "Test", "Difference", "95% CI", "p", "Corrected p"]
    if correction == "none":
        header, rows = header[:-1], [row[:-1] for row in rows]
    caption = f"Two-sided, by DeLong's method. {correction_text(comparison)}".strip()
    formats = {"Difference": "+.3f", "p": P_VALUE, "Corrected p": P_VALUE}
    return Table(_title(comparison, "Differences in AUC"), header, rows, caption, formats)


def correction_text(comparison: ModelComparison, work: str | None = None) -> str:
    """`work` is cited for the correction, in place of its name."""
    count, correction = (
        sum(each.test is not None for each in comparison.tests),
        comparison.settings.correction,
    )
    if count < 2:
        return ""
    if correction == "none":
        return f"The {count} p values are not corrected for multiple comparisons."
    method = cite(work) if work else f"({CORRECTIONS[correction]})"
    return f"The {count} p values are corrected for multiple comparisons {method}, and the CIs are not."


def thresholds_table(comparison: ModelComparison) -> Table:
    def cells(rate: tuple[float, Interval] | None) -> list[Cell]:
        return [rate[0], interval_text(rate[1], ".1%")] if rate else [None, None]

    rows: list[list[Cell]] = []
    for each in comparison.thresholds:
        name = f"{each.entry.set} *" if each.entry.set == each.chosen_on else each.entry.set
        rows.append(
            [each.entry.model, name, each.threshold, *cells(each.sensitivity), *cells(each.specificity)]
        )
    if not rows:
        raise Undefined("No model has a ROC curve on the set where thresholds are chosen.")
    header = ["Model", "Test set", "Threshold", "Sensitivity", "95% CI", "Specificity", "95% CI"]
    caption = (
        f"* The threshold was chosen here, for {aim_text(comparison)}, which flatters these rates. It was applied "
        "unchanged to the model's other sets."
    )
    formats = {"Sensitivity": ".1%", "Specificity": ".1%"}
    return Table(_title(comparison, "Operating points"), header, rows, caption, formats)


def aim_text(comparison: ModelComparison) -> str:
    settings = comparison.settings
    return (
        "the best Youden index"
        if settings.point == "youden"
        else f"a {settings.point} of {100 * settings.target:g}%"
    )


def comparison_case_table(comparison: ModelComparison, datasets: Mapping[str, Dataset]) -> Table:
    """Every case of every set, with each model's score. `datasets`, by their items' ids, name the patients."""
    parts = []
    for each in comparison.sets:
        scores = {FURTHER_SCORE + series.name: series.scores.tolist() for series in each.cases.series}
        scores |= {name: values.tolist() for name, values in each.cases.measures.items()}
        columns = case_columns(each.cases, datasets.get(each.dataset or ""), dict(scores))
        parts.append({"test set": [each.name] * len(each.cases)} | columns)
    names = dict.fromkeys(name for part in parts for name in part)
    joined = {
        name: [cell for part in parts for cell in part.get(name, [None] * len(part["label"]))]
        for name in names
    }
    return table_of(_title(comparison, "Scores"), joined)


FIGURES: dict[str, Callable[[ModelComparison], Plot | Table]] = {
    "aucs": aucs_table,
    "roc": curves_plot,
    "forest": forest_plot,
    "tests": tests_table,
    "operating-points": thresholds_table,
    "precision-recall": precision_plot,
}
"""In the report's order, under the names of their files."""


def draw_comparison(comparison: ModelComparison) -> dict[str, Plot | Table | str]:
    """Each figure, or the reason why there is none."""
    figures: dict[str, Plot | Table | str] = {}
    for name, figure in FIGURES.items():
        try:
            figures[name] = figure(comparison)
        except Undefined as reason:
            figures[name] = str(reason)
    return figures


def _title(comparison: ModelComparison, subject: str) -> str:
    by_patient = all(each.cases.by_patient for each in comparison.sets)
    return comparison.standing.title(f"{subject}, by patient" if by_patient else subject)


def _with_curves(comparison: ModelComparison) -> list[ModelOnSet]:
    if entries := [entry for entry in comparison.entries if entry.roc]:
        return entries
    raise Undefined("No model has a ROC curve on these sets.")


def _name(comparison: ModelComparison, entry: ModelOnSet) -> str:
    if len(comparison.sets) == 1:
        return entry.model
    return entry.set if len(comparison.models) == 1 else f"{entry.model}, {entry.set}"


def _styled(comparison: ModelComparison, entry: ModelOnSet, line: Line) -> Line:
    """Colour tells the models apart and dashes the sets, where there are dashes enough."""
    sets, models = [each.name for each in comparison.sets], comparison.models
    model, place = models.index(entry.model), sets.index(entry.set)
    if len(models) > 1 and len(sets) <= len(_STYLES):
        return replace(line, colour=model, style=_STYLES[place])
    if len(models) <= len(_STYLES):
        return replace(line, colour=place, style=_STYLES[model])
    return replace(line, colour=model, style=_STYLES[place % len(_STYLES)])
