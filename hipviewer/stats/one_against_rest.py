"""Several classes: each one's ROC curve against all the others."""

from dataclasses import dataclass

import numpy as np

from hipviewer.progress import SILENT, Progress
from hipviewer.stats.cases import Cases
from hipviewer.stats.classes import class_key
from hipviewer.stats.intervals import NO_VARIANCE, Interval, class_patients, student_quantile
from hipviewer.stats.roc import Roc, Undefined, roc_curve
from hipviewer.stats.summary import auc_interval, explained


@dataclass(frozen=True, eq=False)
class ClassCurve:
    """`roc` is None for a class that has no case, or no score."""

    name: str
    count: int
    roc: Roc | None
    interval: Interval | None


@dataclass(frozen=True, eq=False)
class OneAgainstRest:
    """`mean_auc` counts each class that has a curve alike.

    `confusion` is (curves, called): how many cases of each class have their highest score for each of `called`.
    """

    curves: tuple[ClassCurve, ...]
    mean_auc: float
    mean_interval: Interval | None
    called: tuple[str, ...]
    confusion: np.ndarray


def one_against_rest(cases: Cases, progress: Progress = SILENT) -> OneAgainstRest:
    scores = cases.class_scores
    if len(scores) < 3:
        raise Undefined("This needs a score for each of three or more classes.")
    if (labels := cases.labels) is None:
        raise Undefined(
            "Some patients have ROIs of several classes, so the classes can be compared only by ROI."
        )
    present = {class_key(name): name for name in labels.used}
    scored = {present.get(class_key(name), name): values for name, values in scores.items()}
    names, curves = list(dict.fromkeys([*scored, *labels.used])), []
    for name in progress.over(names):
        truth = labels.mask(name)
        roc = explained(lambda: roc_curve(truth, scored[name])) if name in scored else None  # noqa: B023
        interval = auc_interval(roc, cases.patients, progress.quiet()) if roc else None
        curves.append(ClassCurve(name, int(truth.sum()), roc, interval))
    rocs = [curve.roc for curve in curves if curve.roc]
    if not rocs:
        raise Undefined("No class that is scored has cases beside those of another class.")
    mean, interval = float(np.mean([roc.auc for roc in rocs])), None
    if all(curve.interval for curve in curves if curve.roc):
        interval = mean_interval(rocs, cases.patients)
    calls = np.argmax(list(scored.values()), axis=0)
    confusion = np.array([np.bincount(calls[labels.mask(name)], minlength=len(scored)) for name in names])
    return OneAgainstRest(tuple(curves), mean, interval, tuple(scored), confusion)


def mean_interval(rocs: list[Roc], patients: np.ndarray | None) -> Interval | None:
    """From how far each patient pulls the mean, which allows for the curves' sharing their cases."""
    pulls = np.mean([roc.influences() for roc in rocs], axis=0)
    if patients is not None:
        pulls = np.bincount(np.unique(patients, return_inverse=True)[1], pulls)
    variance = float(pulls @ pulls) * len(pulls) / (len(pulls) - 1)
    if variance < NO_VARIANCE:
        return None
    fewest = min(min(class_patients(roc.truth, patients)) for roc in rocs)
    reach = student_quantile(fewest) * variance**0.5
    return Interval.by_logit(float(np.mean([roc.auc for roc in rocs])), reach, "DeLong")
