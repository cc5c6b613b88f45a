"""What a paper says of a ROC analysis: its finding, and its methods."""

from hipviewer.analyses.evaluate.evaluation import Evaluation
from hipviewer.figures.plot import p_value_text
from hipviewer.references import cite
from hipviewer.spelling import counted, joined
from hipviewer.stats.cases import Cases
from hipviewer.stats.intervals import Interval
from hipviewer.stats.standing import Standing
from hipviewer.stats.summary import explained
from hipviewer.study import standard_methods

_DELONG = f"DeLong's method {cite('DeLong et al., 1988')}"
TEST_METHODS = {
    "DeLong": _DELONG,
    "DeLong by patient": f"{_DELONG}, corrected for several cases from one patient {cite('Obuchowski, 1997')}",
}
INTERVAL_SENTENCES = {
    "DeLong": standard_methods.INDEPENDENT_INTERVAL,
    "bootstrap by patient": standard_methods.CLUSTERED_INTERVAL,
    "DeLong by patient": f"With so many cases, the AUC's 95% CI is from {TEST_METHODS['DeLong by patient']}.",
    "Newcombe": "Where DeLong's would have no width, an AUC's 95% CI is from Newcombe's score method "
    f"{cite('Newcombe, 2006')}.",
}


def estimate_text(value: float, interval: Interval | None, spec: str = ".3f") -> str:
    """An interval of no width, as of the difference between two perfect AUCs, would claim certainty."""
    if interval is None or interval.low == interval.high:
        return f"{value:{spec}}"
    return f"{value:{spec}} (95% CI {interval:{spec}})"


def size_text(cases: Cases) -> str:
    """Such as "839 cases (245 mass) of 175 patients"."""
    total, separator, patients = cases.count_text().partition(":")[0].partition(" of ")
    return f"{total} ({int(cases.truth.sum()):,} {cases.positive}){separator}{patients}"


def caveat(standing: Standing) -> str:
    """What must be said beside a number, in brackets. It is empty for a plain test or cross-validation."""
    plain = Standing(standing.total, cross_validated=standing.cross_validated)
    return "" if str(standing) == str(plain) else f" ({standing})"


def p_text(p: float) -> str:
    text = p_value_text(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def roc_headline(evaluation: Evaluation, subject: str = "") -> str:
    """`subject` stands for the first series, in place of its name."""
    cases, analysis = evaluation.cases, explained(evaluation.analysis)
    if analysis is None:
        return ""
    source = f" from {evaluation.test_set}" if evaluation.test_set else ""
    auc = estimate_text(analysis.main.roc.auc, analysis.main.interval)
    subject = subject or f"“{cases.series[0].name}”"
    sentences = [f"{subject} had an AUC of {auc} on {size_text(cases)}{source}{caveat(cases.standing)}."]
    for series, summary, test in zip(cases.series, analysis.summaries, analysis.tests, strict=True):
        if test is not None:
            sentences.append(
                f"“{series.name}” had {estimate_text(summary.roc.auc, summary.interval)}, {p_text(test.p)}."
            )
    if classes := explained(evaluation.one_against_rest):
        mean = estimate_text(classes.mean_auc, classes.mean_interval)
        sentences.append(f"The mean AUC of each class against the rest was {mean}.")
    return " ".join(filter(None, [*sentences, cases.class_mismatch, evaluation.novelty_warning]))


def roc_methods(evaluation: Evaluation, subject: str = "", *, auc_only: bool = False) -> str:
    """`subject` stands for the scores. With `auc_only`, no method of any other statistic is cited."""
    cases, analysis = evaluation.cases, explained(evaluation.analysis)
    subject = subject or f"The scores of {joined(f'“{series.name}”' for series in cases.series)}"
    source = f", from {evaluation.test_set}" if evaluation.test_set else ""
    sentences = [f"{subject} were evaluated on {cases.count_text()}{source}.", *cases.standing.methods]
    if analysis is None:
        return " ".join([*sentences, "They have no ROC curve.", *cases.notes])
    if cases.first is not None and analysis.first is not None:
        first = f"“{cases.first.series[0].name}” had an AUC of {analysis.first.roc.auc:.3f}"
        sentences.append(f"As first evaluated, on {counted(len(cases.first), cases.noun)}, {first}.")
    sentences.append(standard_methods.AUC)
    if analysis.main.interval is not None:
        sentences.append(INTERVAL_SENTENCES[analysis.main.interval.method])
    if not auc_only:
        if analysis.main.interval is not None and analysis.main.interval.method != "Newcombe":
            sentences.append(standard_methods.INDEPENDENT_INTERVAL)  # the table of statistics has it too
        if analysis.main.binormal is not None:
            sentences.append(standard_methods.BINORMAL)
        sentences += [standard_methods.RATES, standard_methods.PRECISION]
    if explained(evaluation.one_against_rest):
        sentences.append(
            "Each class was also set against the rest, and their AUCs averaged with equal weights."
        )
    if tests := [test for test in analysis.tests if test is not None]:
        method = TEST_METHODS[tests[0].interval.method]
        sentences.append(f"AUCs were compared on the same cases, two-sided, by {method}.")
    return " ".join(dict.fromkeys([*sentences, *analysis.notes]))
