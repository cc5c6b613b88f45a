"""Novelty: what rejecting unfamiliar cases does to detection, and where cases lie under the two densities."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from hipviewer.analyses.evaluate.evaluation import Evaluation
from hipviewer.analyses.evaluate.figures.roc import NEGATIVE_COLOUR, POSITIVE_COLOUR
from hipviewer.analyses.evaluate.figures.thresholds import class_sides, histogram_plot
from hipviewer.figures.plot import GREY, Axis, Band, Cell, Guide, Layer, Line, Plot, Points, Table
from hipviewer.figures.roc import interval_text
from hipviewer.stats.cases import Cases
from hipviewer.stats.intervals import Interval
from hipviewer.stats.rejection import verdict
from hipviewer.stats.roc import Undefined

_Named = tuple[str, np.ndarray]
_SYMBOLS: dict[int, Literal["circle", "triangle"]] = {NEGATIVE_COLOUR: "circle", POSITIVE_COLOUR: "triangle"}
_AUC_COLOUR, _AZ_COLOUR = 2, 3  # not the classes' colours, which the plot beneath it has
_THRESHOLD_TITLES = {
    "novelty": "Greatest novelty kept",
    "likelihood": "Least log-likelihood kept (nats per pixel)",
}


def novelty_histogram(evaluation: Evaluation) -> Plot:
    return histogram_plot(evaluation.cases, -evaluation.cases.confidence("novelty"), "Novelty", "Novelty")


def rejection_plot(evaluation: Evaluation) -> Plot:
    """The paper's figure 4, with a 95% CI and a baseline."""
    steps, (x, axis) = evaluation.rejection(), _thresholds(evaluation)
    az = [step.binormal.az if step.binormal else np.nan for step in steps]
    layers: list[Layer] = [
        Line("AUC", x, [step.auc for step in steps], _AUC_COLOUR),
        Line("Az", x, az, _AZ_COLOUR, markers=True),
        Band("95% CI of AUC", x, *_ends([step.interval for step in steps]), _AUC_COLOUR),
        Line("Random rejection", x, [steps[0].auc] * len(x), GREY, "dashed"),
        Band("95% range at random", x, *_ends([step.by_chance for step in steps]), GREY),
    ]
    return Plot(
        evaluation.cases.standing.title("Rejection"),
        axis,
        Axis("AUC and Az"),
        layers,
        verdict(steps),
        simulated=evaluation.cases.simulated,
    )


def remaining_plot(evaluation: Evaluation) -> Plot:
    cases, steps, (x, axis) = evaluation.cases, evaluation.rejection(), _thresholds(evaluation)
    layers = [
        Line(cases.negative, x, [step.negatives for step in steps], NEGATIVE_COLOUR, markers=True),
        Line(cases.positive, x, [step.positives for step in steps], POSITIVE_COLOUR, markers=True),
    ]
    y = Axis("Cases left", (0, max(steps[0].positives, steps[0].negatives)), integer=True)
    return Plot(cases.standing.title("Cases left"), axis, y, layers, simulated=cases.simulated)


def rejection_table(evaluation: Evaluation) -> Table:
    (thresholds, axis), rows = _thresholds(evaluation), list[list[Cell]]()
    for step, threshold in zip(evaluation.rejection(), thresholds.tolist(), strict=True):
        az = (step.binormal.az, interval_text(step.binormal.interval)) if step.binormal else (None, None)
        auc = step.auc, interval_text(step.interval), interval_text(step.by_chance)
        rows.append([step.share, threshold, step.positives, step.negatives, *az, *auc])
    header = ["Rejected", axis.title, "Positives left", "Negatives left"]
    header += ["Az", "Az 95% CI", "AUC", "AUC 95% CI", "AUC by random rejection"]
    title = evaluation.cases.standing.title("Rejection, threshold by threshold")
    return Table(title, header, rows, formats={"Rejected": ".0%", "Az": ".3f", "AUC": ".3f"})


def likelihood_plot(evaluation: Evaluation) -> Plot:
    """Each case's log-likelihood under the positive class's density, against the best of the others'."""
    (name, own), (other, rest) = _likelihoods(evaluation.cases)
    ends = max(own.min(), rest.min()), min(own.max(), rest.max())
    diagonal = Line("", ends, ends, GREY, "dotted")
    return _plane(
        "Log-likelihoods", evaluation.cases, (f"Under {other}", rest), (f"Under {name}", own), diagonal
    )


def difference_plot(evaluation: Evaluation) -> Plot:
    """The same turned by 45 degrees, which spreads out points that crowd the diagonal."""
    (name, own), (other, rest) = _likelihoods(evaluation.cases)
    mean, difference = ("Mean of the two", (own + rest) / 2), (f"{name} − {other}", own - rest)
    return _plane(
        "Log-likelihood differences", evaluation.cases, mean, difference, Guide("", 0, "y", GREY, "dotted")
    )


def _likelihoods(cases: Cases) -> tuple[_Named, _Named]:
    known = cases.log_likelihoods
    if len(known) < 2:
        raise Undefined("The plane needs each case's log-likelihood under two classes.")
    name = cases.positive if cases.positive in known else next(iter(known))
    own = known.pop(name)
    other = next(iter(known)) if len(known) == 1 else "the others"
    return (name, own), (other, np.max(list(known.values()), axis=0))


def _plane(title: str, cases: Cases, x: _Named, y: _Named, equal: Layer) -> Plot:
    points = [
        Points(label, x[1][side], y[1][side], colour, _SYMBOLS[colour], ids=np.flatnonzero(side))
        for label, side, colour in class_sides(cases)
    ]
    x_axis, y_axis = (Axis(f"{name} (nats per pixel)") for name, _ in (x, y))
    return Plot(cases.standing.title(title), x_axis, y_axis, [equal, *points], simulated=cases.simulated)


def _thresholds(evaluation: Evaluation) -> tuple[np.ndarray, Axis]:
    """The first is that of the most extreme case, which may lie far from all the others and off the axis."""
    criterion = evaluation.settings.criterion
    x = np.array([step.threshold for step in evaluation.rejection()]) * (-1 if criterion == "novelty" else 1)
    reach = 0.15 * abs(x[-1] - x[1]) or np.inf
    start = float(np.clip(x[0], x[1] - reach, x[1] + reach))
    return x, Axis(_THRESHOLD_TITLES[criterion], (min(start, x[-1]), max(start, x[-1])))


def _ends(intervals: Sequence[Interval | None]) -> tuple[list[float], list[float]]:
    return [i.low if i else np.nan for i in intervals], [i.high if i else np.nan for i in intervals]
