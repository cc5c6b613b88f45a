"""The ROC within groups of cases: subgroups, and the folds of a cross-validation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hipviewer.analyses.evaluate.evaluation import Evaluation
from hipviewer.analyses.evaluate.figures.roc import AS_FIRST, curve_layers
from hipviewer.figures.plot import GREY, PALETTE, Axis, Cell, Plot, Points, Table
from hipviewer.figures.roc import FPR_AXIS, TPR_AXIS, interval_text, roc_line, roc_plot
from hipviewer.stats.analysis import MIN_SUBGROUP_CASES, Subgroup
from hipviewer.stats.roc import Undefined
from hipviewer.stats.summary import Summary

_MAX_NAME_LENGTH = 24


def subgroup_plot(evaluation: Evaluation) -> Plot:
    column, groups, caption = _chosen_groups(evaluation)
    curves = {group.name: group.roc for group in groups if group.roc is not None}
    largest = sorted(curves, key=lambda name: -len(curves[name].truth))[: len(PALETTE)]
    if len(largest) < len(curves):
        caption = f"The {len(largest)} largest of {len(curves)} groups. {caption}".strip()
    shown = {name: roc for name, roc in curves.items() if name in largest}
    return roc_plot(shown, evaluation.cases.standing.title(f"ROC by {column}"), caption)


def forest_plot(evaluation: Evaluation) -> Plot:
    column, groups, caption = _chosen_groups(evaluation)
    groups = [_whole("All", evaluation.summary), *groups]
    aucs = [group.roc.auc if group.roc else np.nan for group in groups]
    low = [group.interval.low if group.interval else np.nan for group in groups]
    high = [group.interval.high if group.interval else np.nan for group in groups]
    points = Points("AUC and 95% CI", aucs, np.arange(len(groups)), 0, "square", 8, None, low, high, "x")
    lowest = min(np.floor(10 * np.nanmin([*low, *aucs])) / 10, 0.5)
    names = tuple(
        g.name if len(g.name) <= _MAX_NAME_LENGTH else f"{g.name[: _MAX_NAME_LENGTH - 1]}…" for g in groups
    )
    title = evaluation.cases.standing.title(f"AUC by {column}")
    return Plot(
        title,
        Axis("AUC", (lowest, 1)),
        Axis(column, categories=names),
        [points],
        caption,
        simulated=evaluation.cases.simulated,
    )


def subgroup_table(evaluation: Evaluation) -> Table:
    column, groups, _ = _chosen_groups(evaluation)
    named = [replace(g, name=f"{g.name}, against every {g.borrowed}") if g.borrowed else g for g in groups]
    dash = (
        f"A dash: a class of that group has under {MIN_SUBGROUP_CASES} cases or one patient only, or all its "
        "scores are equal."
    )
    caption = "" if all(group.interval for group in groups) else dash
    return _groups_table(evaluation.cases.standing.title(f"Subgroups by {column}"), column, named, caption)


def folds_plot(evaluation: Evaluation, folds: Sequence[Subgroup]) -> Plot:
    lines = [replace(roc_line("", fold.roc, GREY), style="dotted") for fold in folds if fold.roc]
    layers = [*(replace(line, name="Each fold") for line in lines[:1]), *lines[1:], *curve_layers(evaluation)]
    return Plot(
        evaluation.cases.standing.title("ROC curve"),
        FPR_AXIS,
        TPR_AXIS,
        layers,
        square=True,
        simulated=evaluation.cases.simulated,
    )


def fold_spread(folds: Sequence[Subgroup]) -> tuple[float, float] | None:
    """The mean and the standard deviation of the folds' AUCs, if two or more have one."""
    areas = [fold.roc.auc for fold in folds if fold.roc is not None]
    return (float(np.mean(areas)), float(np.std(areas, ddof=1))) if len(areas) > 1 else None


def folds_table(evaluation: Evaluation, folds: Sequence[Subgroup]) -> Table:
    rows, caption = [*folds, _whole("Pooled", evaluation.summary)], ""
    if (first := evaluation.analysis().first) is not None:
        rows.append(_whole(AS_FIRST, first))
    if spread := fold_spread(folds):
        caption = "The folds' AUCs have a mean of {:.3f} and a standard deviation of {:.3f}.".format(*spread)
    return _groups_table(evaluation.cases.standing.title("Folds"), "Fold", rows, caption)


def _chosen_groups(evaluation: Evaluation) -> tuple[str, list[Subgroup], str]:
    """The first chosen column, its groups, and a caption on how they are compared."""
    if not evaluation.cases.groups:
        raise Undefined("There is no column to group by. Add one to the table, such as density, site or age.")
    if not evaluation.grouped_by:
        raise Undefined("Choose a column to group by.")
    column = evaluation.grouped_by[0]
    if not (groups := evaluation.subgroups(column)):
        raise Undefined(f"The column '{column}' divides the cases only into their classes. Choose another.")
    borrowing = "Each group is of one class, and is set against all of the other."
    return column, groups, borrowing if groups[0].borrowed else ""


def _whole(name: str, summary: Summary) -> Subgroup:
    roc = summary.roc
    return Subgroup(name, roc.positive_count, roc.negative_count, "", roc, summary.interval)


def _groups_table(title: str, column: str, groups: Iterable[Subgroup], caption: str) -> Table:
    rows: list[list[Cell]] = [
        [g.name, g.positives, g.negatives, g.roc.auc if g.roc else None, interval_text(g.interval)]
        for g in groups
    ]
    return Table(title, [column, "Positive", "Negative", "AUC", "95% CI"], rows, caption, {"AUC": ".3f"})
