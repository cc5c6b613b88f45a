"""The ROC curve and the tables that go with it."""

from dataclasses import replace

from hipviewer.analyses.evaluate.evaluation import Evaluation
from hipviewer.figures.plot import GREY, Band, Cell, Guide, Layer, Line, Plot, Points, Table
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
from hipviewer.spelling import counted
from hipviewer.stats.bootstrap import BAND_FPR
from hipviewer.stats.intervals import Interval, class_patients
from hipviewer.stats.roc import Undefined

POSITIVE_COLOUR, NEGATIVE_COLOUR, THRESHOLD_COLOUR, FIRST_COLOUR = 1, 0, 3, 4
AS_FIRST = "As first evaluated"


def curve_layers(evaluation: Evaluation) -> list[Layer]:
    """Every series with its AUC and 95% CI, and the first one's band."""
    analysis, layers = evaluation.analysis(), list[Layer]([CHANCE])
    for index, (series, summary) in enumerate(zip(evaluation.cases.series, analysis.summaries, strict=True)):
        name = auc_name(series.name, summary.roc, summary.interval)
        layers.append(roc_line(name, summary.roc, index, clickable=index == 0))
    if (first := analysis.first) is not None:
        line = roc_line(f"{AS_FIRST}: AUC {first.roc.auc:.3f}", first.roc, FIRST_COLOUR)
        layers.append(replace(line, style="dashed"))
    if (bootstrap := analysis.main.bootstrap) is not None:
        layers.append(Band("Pointwise 95% CI", BAND_FPR, bootstrap.band[0], bootstrap.band[1], 0))
    return layers


def curve_plot(evaluation: Evaluation) -> Plot:
    cases, point, fit = evaluation.cases, evaluation.point, evaluation.summary.binormal
    layers = [*evaluation.once(("curves", evaluation.summary.options), lambda: curve_layers(evaluation))]
    if fit is not None and len(cases.series) == 1:
        layers.append(Line(f"Binormal fit: Az {fit.az:.3f}", *fit.curve(), GREY, "dashed"))
    layers.append(
        Points("Threshold", [1 - point.specificity], [point.sensitivity], THRESHOLD_COLOUR, "diamond", 12)
    )
    return Plot(
        cases.standing.title("ROC curve"), FPR_AXIS, TPR_AXIS, layers, square=True, simulated=cases.simulated
    )


def precision_plot(evaluation: Evaluation) -> Plot:
    cases, prevalence, point = evaluation.cases, evaluation.prevalence, evaluation.point
    layers: list[Layer] = [Guide(f"Prevalence {100 * prevalence:.3g}%", prevalence, "y", style="dotted")]
    curves = zip(cases.series, evaluation.analysis().summaries, evaluation.average_precisions(), strict=True)
    for index, (series, summary, (area, interval)) in enumerate(curves):
        name = f"{series.name}: AP {area:.3f}" + (f" ({interval:.3f})" if interval else "")
        layers.append(precision_line(name, summary.roc, prevalence, index))
    if (precision := point.predictive_values(prevalence)[0]) is not None:
        layers.append(Points("Threshold", [point.sensitivity], [precision], THRESHOLD_COLOUR, "diamond", 12))
    return Plot(
        cases.standing.title("Precision-recall curve"),
        RECALL_AXIS,
        PRECISION_AXIS,
        layers,
        square=True,
        simulated=cases.simulated,
    )


def summary_table(evaluation: Evaluation) -> Table:
    cases, analysis, settings = evaluation.cases, evaluation.analysis(), evaluation.settings
    named = [(series.name, summary) for series, summary in zip(cases.series, analysis.summaries, strict=True)]
    if cases.first is not None and analysis.first is not None:
        name = f"{AS_FIRST}: {cases.first.series[0].name}, {counted(len(cases.first), cases.noun)}"
        named.insert(1, (name, analysis.first))
    rows: list[list[Cell]] = []
    for name, summary in named:
        az = summary.binormal.az if summary.binormal else None
        areas = summary.roc.auc, interval_text(summary.interval), az, summary.partial_auc
        rows.append([name, *areas, summary.operating_point.specificity])
    removed = f"FP removed at {settings.sensitivity * 100:g}%"
    header = ["Scores", "AUC", "95% CI", "Az", "Partial AUC", removed]
    caption = (
        f"Partial AUC: at specificity above {settings.specificity * 100:g}%, out of "
        f"{1 - settings.specificity:.3g}. FP removed: the share of negatives rejected at that sensitivity."
    )
    formats = {"AUC": ".3f", "Az": ".3f", "Partial AUC": ".4f", removed: ".1%"}
    return Table(cases.standing.title("Summary"), header, rows, caption, formats)


def comparison_table(evaluation: Evaluation) -> Table:
    cases, tests = evaluation.cases, evaluation.analysis().tests
    tested = [(series.name, test) for series, test in zip(cases.series, tests, strict=True) if test]
    if not tested:
        raise Undefined("There is no paired test.")
    rows: list[list[Cell]] = [
        [f"{cases.series[0].name} − {name}", test.difference, interval_text(test.interval), test.z, test.p]
        for name, test in tested
    ]
    title = cases.standing.title(f"Paired tests, {tested[0][1].interval.method}")
    header = ["Comparison", "AUC difference", "95% CI", "z", "p (two-sided)"]
    return Table(title, header, rows, formats={"AUC difference": "+.3f", "z": ".2f", "p (two-sided)": ".2g"})


def statistics_table(evaluation: Evaluation) -> Table:
    """Every statistic of the first series, with its 95% CI and how that was found."""
    main, settings, rows = evaluation.summary, evaluation.settings, list[list[Cell]]()
    roc, bootstrap = main.roc, main.bootstrap

    def add(name: str, value: float | None, interval: Interval | None = None) -> None:
        ends = (interval.low, interval.high, interval.method) if interval else (None, None, None)
        rows.append([name, value, *ends])

    add("AUC", roc.auc, main.interval)
    for other in (main.delong, bootstrap.auc if bootstrap else None):
        if other not in (None, main.interval):
            add("AUC, cases taken as independent", roc.auc, other)
    if main.binormal is not None:
        add("Az, cases taken as independent", main.binormal.az, main.binormal.interval)
        add("Binormal a", main.binormal.a)
        add("Binormal b", main.binormal.b)
    sensitivity, specificity = f"{settings.sensitivity * 100:g}%", f"{settings.specificity * 100:g}%"
    partial_ci, removed_ci = (bootstrap.partial_auc, bootstrap.specificity) if bootstrap else (None, None)
    add(f"Partial AUC, specificity above {specificity}", main.partial_auc, partial_ci)
    add("The same, standardised (McClish)", main.standardised_partial_auc)
    by_sensitivity = roc.partial_auc_by_sensitivity(sensitivity=settings.sensitivity)
    add(f"Partial AUC, sensitivity above {sensitivity}", by_sensitivity)
    add(f"False positives removed at {sensitivity} sensitivity", main.operating_point.specificity, removed_ci)
    if settings.sensitivity < 1:
        add("False positives removed at 100% sensitivity", roc.at_sensitivity(1).specificity)
    add(
        f"Average precision, prevalence {100 * evaluation.prevalence:.3g}%",
        *evaluation.average_precisions()[0],
    )
    header = ["Statistic", "Value", "95% low", "95% high", "Interval"]
    title = evaluation.cases.standing.title(f"Statistics of {evaluation.cases.series[0].name}")
    return Table(title, header, rows, formats=dict.fromkeys(header, ".4f"))


def counts_table(evaluation: Evaluation) -> Table:
    cases = evaluation.cases
    people = (None, None) if cases.patients is None else class_patients(cases.truth, cases.patients)
    rows: list[list[Cell]] = [
        [f"{cases.positive} (positive)", int(cases.truth.sum()), people[0]],
        [cases.negative, int((~cases.truth).sum()), people[1]],
        ["All", len(cases), cases.patient_count],
    ]
    caption = " ".join([*cases.standing.warnings, *cases.notes])
    return Table(cases.standing.title("Cases"), ["Class", "Cases", "Patients"], rows, caption)
