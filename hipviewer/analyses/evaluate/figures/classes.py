"""Several classes, each against the rest."""

from hipviewer.analyses.evaluate.evaluation import Evaluation
from hipviewer.figures.plot import Cell, Plot, Table
from hipviewer.figures.roc import CHANCE, FPR_AXIS, TPR_AXIS, auc_name, interval_text, roc_line
from hipviewer.stats.precision import average_precision


def class_plot(evaluation: Evaluation) -> Plot:
    curves = evaluation.one_against_rest().curves
    lines = [roc_line(auc_name(each.name, each.roc, each.interval), each.roc) for each in curves if each.roc]
    title = evaluation.cases.standing.title("Each class against the rest")
    return Plot(
        title, FPR_AXIS, TPR_AXIS, [CHANCE, *lines], square=True, simulated=evaluation.cases.simulated
    )


def class_table(evaluation: Evaluation) -> Table:
    found, rows = evaluation.one_against_rest(), list[list[Cell]]()
    for curve in found.curves:
        auc, precision = (curve.roc.auc, average_precision(curve.roc)) if curve.roc else (None, None)
        rows.append([curve.name, curve.count, auc, interval_text(curve.interval), precision])
    rows.append(["Mean", len(evaluation.cases), found.mean_auc, interval_text(found.mean_interval), None])
    caption = "AP: average precision. The mean counts each class alike."
    if not all(curve.roc for curve in found.curves):
        caption += " A dash: that class has no case, or no score of its own."
    title = evaluation.cases.standing.title("One against rest")
    return Table(title, ["Class", "Cases", "AUC", "95% CI", "AP"], rows, caption, {"AUC": ".3f", "AP": ".3f"})


def class_confusion_table(evaluation: Evaluation) -> Table:
    found = evaluation.one_against_rest()
    rows = [
        [curve.name, *counts] for curve, counts in zip(found.curves, found.confusion.tolist(), strict=True)
    ]
    title = evaluation.cases.standing.title("Class of the highest score")
    return Table(title, ["Reference standard", *found.called], rows)
