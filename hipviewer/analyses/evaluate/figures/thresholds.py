"""What follows from a threshold or a prevalence: histograms, the confusion table and calibration."""

from dataclasses import replace

import numpy as np

from hipviewer.analyses.evaluate.evaluation import Evaluation
from hipviewer.analyses.evaluate.figures.roc import NEGATIVE_COLOUR, POSITIVE_COLOUR, THRESHOLD_COLOUR
from hipviewer.figures.plot import Axis, Cell, Guide, Histogram, Line, Plot, Points, Table
from hipviewer.figures.roc import CHANCE
from hipviewer.stats.calibration import calibration, probabilities
from hipviewer.stats.cases import Cases
from hipviewer.stats.intervals import proportion_interval
from hipviewer.stats.roc import OperatingPoint, Undefined

_SCORE_TITLES = {
    "log ratio": "Score (log-likelihood ratio)",
    "probability": "Score (probability)",
    "rank": "Score",
}


def class_sides(cases: Cases) -> list[tuple[str, np.ndarray, int]]:
    """The name, members and colour of each class that has cases."""
    sides = (cases.negative, ~cases.truth, NEGATIVE_COLOUR), (cases.positive, cases.truth, POSITIVE_COLOUR)
    return [side for side in sides if side[1].any()]


def histogram_plot(cases: Cases, values: np.ndarray, title: str, axis: str) -> Plot:
    """Far outliers are counted in the end bins, so that they do not squeeze the rest into one."""
    finite = values[np.isfinite(values)]
    finite = finite if finite.size else np.zeros(1)
    lower, upper = np.percentile(finite, [5, 95])
    reach = 1.5 * (upper - lower) or np.inf
    low, high = max(finite.min(), lower - reach), min(finite.max(), upper + reach)
    bins = int(np.clip(2 * len(values) ** (1 / 3) + 10, 12, 60))
    edges = np.linspace(low, high, bins + 1) if high > low else np.array([low - 0.5, low + 0.5])
    if high - low < bins and np.all(finite == np.rint(finite)):  # ratings
        edges = np.arange(np.ceil(low) - 0.5, high + 1)
    layers = []
    for name, own, colour in class_sides(cases):
        counts = np.histogram(values[own].clip(edges[0], edges[-1]), edges)[0]
        layers.append(Histogram(name, edges, 100 * counts / own.sum(), colour))
    beyond = int(np.sum((values < edges[0]) | (values > edges[-1])))
    caption = f"The end bins include {beyond:,} beyond them." if beyond else ""
    return Plot(
        cases.standing.title(title),
        Axis(axis),
        Axis("Share of class (%)"),
        layers,
        caption,
        simulated=cases.simulated,
    )


def score_histogram(evaluation: Evaluation) -> Plot:
    """A threshold beyond the bins is drawn at their end, from where it can be dragged back."""
    cases, threshold = evaluation.cases, evaluation.point.threshold
    axis = _SCORE_TITLES[cases.series[0].kind]
    histogram = evaluation.once("scores", lambda: histogram_plot(cases, cases.scores, "Scores", axis))
    edges = next(layer.edges for layer in histogram.layers if isinstance(layer, Histogram))
    at = float(np.clip(threshold, edges[0], edges[-1]))
    guide = Guide(f"Threshold {threshold:.4g}", at, "x", THRESHOLD_COLOUR, "solid", draggable=True)
    return replace(histogram, layers=[*histogram.layers, guide])


def confusion_table(evaluation: Evaluation) -> Table:
    cases, point = evaluation.cases, evaluation.point
    sensitivity, specificity = _rate_intervals(cases, point)
    rows: list[list[Cell]] = [
        [cases.positive, point.true_positives, point.false_negatives],
        [cases.negative, point.false_positives, point.true_negatives],
    ]
    caption = (
        f"Sensitivity {point.sensitivity:.1%} ({sensitivity})\nSpecificity {point.specificity:.1%} "
        f"({specificity})"
    )
    title = cases.standing.title(f"Confusion table at {point.threshold:.4g}")
    return Table(title, ["Reference standard", "Called positive", "Called negative"], rows, caption)


def usual_points(evaluation: Evaluation) -> dict[str, OperatingPoint]:
    roc = evaluation.summary.roc
    sensitivities = sorted({1, 0.95, 0.9, evaluation.settings.sensitivity}, reverse=True)
    return {
        **{f"Sensitivity {100 * share:g}%": roc.at_sensitivity(share) for share in sensitivities},
        "Best Youden index": roc.at_best_youden(),
        **{f"Specificity {100 * share:g}%": roc.at_specificity(share) for share in (0.9, 0.95)},
    }


def operating_table(evaluation: Evaluation) -> Table:
    cases, prevalence, rows = evaluation.cases, evaluation.prevalence, list[list[Cell]]()
    for name, point in {"The threshold": evaluation.point, **usual_points(evaluation)}.items():
        sensitivity, specificity = _rate_intervals(cases, point)
        rates = point.sensitivity, sensitivity, point.specificity, specificity
        rows.append([name, point.threshold, *rates, *point.predictive_values(prevalence)])
    header = ["Point", "Threshold", "Sensitivity", "95% CI", "Specificity", "95% CI", "PPV", "NPV"]
    caption = (
        f"Predictive values are for a prevalence of {100 * prevalence:.3g}%. A threshold that is chosen on "
        "these cases will do a little worse on new ones."
    )
    return Table(
        cases.standing.title("Operating points"), header, rows, caption, dict.fromkeys(header[2:], ".1%")
    )


def calibration_plot(evaluation: Evaluation) -> Plot:
    evaluation.analysis()  # it needs both classes too
    cases, prevalence = evaluation.cases, evaluation.prevalence
    layers, verdicts = list[Line | Points](), []
    for index, series in enumerate(cases.series):
        if series.kind == "rank":
            continue
        predicted = probabilities(series.scores, prevalence) if series.kind == "log ratio" else series.scores
        bins = calibration(cases.truth, predicted, prevalence, cases.patients)
        name = f"{series.name}: Brier score {bins.brier:.3f}, mean gap {bins.error:.3f}"
        layers.append(Line("", bins.predicted, bins.observed, index))
        layers.append(
            Points(name, bins.predicted, bins.observed, index, size=7, low=bins.low, high=bins.high)
        )
        if series.kind == "probability":
            verdicts.append(f"The probabilities of {series.name} are taken as they are.")
    if not layers:
        raise Undefined("These scores are not probabilities (0 to 1), so they have no calibration.")
    caption = " ".join([f"The classes are weighted to a prevalence of {100 * prevalence:.3g}%.", *verdicts])
    axes = Axis("Predicted probability", (0, 1)), Axis("Observed share", (0, 1))
    return Plot(
        cases.standing.title("Calibration"),
        *axes,
        [CHANCE, *layers],
        caption,
        square=True,
        simulated=cases.simulated,
    )


def _rate_intervals(cases: Cases, point: OperatingPoint) -> list[str]:
    right = (cases.scores >= point.threshold) == cases.truth
    return [
        f"{proportion_interval(right[side], None if cases.patients is None else cases.patients[side]):.1%}"
        for side in (cases.truth, ~cases.truth)
    ]
