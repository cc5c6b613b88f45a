"""The tabs that each show one more side of the ROC analysis."""

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QGridLayout

from hipviewer.analyses.evaluate.figures.errors import worst_first
from hipviewer.analyses.evaluate.settings import RocSettings
from hipviewer.figures.plot import Plot
from hipviewer.gui.pages.evaluate.shown import ShownRoc
from hipviewer.gui.pages.evaluate.tab import CaseGallery, RocTab, say, show_figure
from hipviewer.gui.widgets.controls import (
    Choice,
    ElidedLabel,
    Label,
    NumberBox,
    arrange_grid,
    button,
    column,
    row,
    set_role,
)
from hipviewer.gui.widgets.plot import PlotView
from hipviewer.gui.widgets.table import TableView
from hipviewer.stats.site_novelty import NOVEL

_NOVELTY_PLOTS = {
    "Rejection by likelihood": ("rejection", "likelihood"),
    "Rejection by novelty": ("rejection", "novelty"),
    "Cases left after rejection": ("cases-left", None),
    "Histogram of novelty": ("novelty", None),
    "Log-likelihoods": ("likelihoods", None),
    "Difference of log-likelihoods": ("likelihood-differences", None),
}
"""Each choice's figure, and the criterion that it sets."""


class StatisticsTab(RocTab):
    title = "Statistics"

    def build(self, grid: QGridLayout) -> None:
        self.views = {name: TableView(fit_rows=13) for name in ("comparison", "statistics", "cases")}
        grid.addWidget(column(*self.views.values(), None, spacing=14), 0, 0)


class CalibrationTab(RocTab):
    title = "Calibration"

    def build(self, grid: QGridLayout) -> None:
        self.prevalence = NumberBox(0.01, 99.99, 50, step=1, suffix=" %")
        self.prevalence.valueChanged.connect(lambda share: self.roc.choose(prevalence=share / 100))
        self.own = button("As in these cases", lambda: self.roc.choose(prevalence=None))
        explanation = Label(
            "The share of positives among the ROIs that you expect to score. Probabilities and predictive "
            "values follow it; the ROC curve does not.\n\nPoints on the diagonal mean that a probability "
            "can be taken at its word. Bars are 95% CIs.",
            "muted",
            wrap=True,
        )
        self.plot, self.points = PlotView(), TableView(fit_rows=8)
        self.views = {"calibration": self.plot, "operating-points": self.points}
        self.points.picked.connect(self._use_point)
        prevalence = row(self.prevalence, self.own, None)
        setting = column(Label("Prevalence", "heading"), prevalence, explanation, None)
        arrange_grid(grid, [self.plot, setting], [self.points] * 2, heights=[1], widths=[3, 2])

    def show_analysis(self, shown: ShownRoc) -> None:
        with QSignalBlocker(self.prevalence):
            self.prevalence.setValue(100 * shown.evaluation.prevalence)
        self.own.setEnabled(shown.evaluation.settings.prevalence is not None)

    def _use_point(self, index: int) -> None:
        if index and self.points.table is not None:
            self.roc.move_threshold(float(self.points.table.rows[index][1] or 0))


class SubgroupsTab(RocTab):
    title = "Subgroups"

    def build(self, grid: QGridLayout) -> None:
        self._grid, self.column = grid, Choice()
        self.column.setMinimumContentsLength(18)
        self.column.setToolTip("A column with a few values. Numbers are cut at their quartiles.")
        self.column.activated.connect(lambda: self.roc.choose(by=self.column.value()))
        self.intervals, self.table, curves = PlotView(), TableView(fit_rows=6), PlotView()
        self.views = {
            "subgroup-curves": curves,
            "subgroup-intervals": self.intervals,
            "subgroups": self.table,
        }
        chooser = row(Label("Group by", "muted"), self.column, None)
        arrange_grid(grid, [chooser] * 2, [curves, self.intervals], [self.table] * 2, heights=[0, 1])

    def show_analysis(self, shown: ShownRoc) -> None:
        self.column.set_options({"Nothing": (), **{name: (name,) for name in shown.cases.groups}})
        self.column.set_value(tuple(shown.evaluation.grouped_by[:1]))
        self.column.setEnabled(bool(shown.cases.groups))
        is_grouped = self.intervals.figure is not None
        self.intervals.setVisible(is_grouped)
        self._grid.setColumnStretch(1, int(is_grouped))


class ClassesTab(RocTab):
    """It is offered only for scores of several classes."""

    title = "Classes"
    needs = "classes"

    def build(self, grid: QGridLayout) -> None:
        curves, table, confusion = PlotView(), TableView(fit_rows=8), TableView(fit_rows=8)
        self.views = {"class-curves": curves, "classes": table, "class-confusion": confusion}
        arrange_grid(grid, [curves, column(table, confusion, None, spacing=14)], heights=[1])


class ErrorsTab(RocTab):
    title = "Errors"

    def build(self, grid: QGridLayout) -> None:
        self.misses, self.alarms = CaseGallery(self.selected), CaseGallery(self.selected)
        self.headings = ElidedLabel(role="heading"), ElidedLabel(role="heading")
        self.hint = ElidedLabel(role="muted")
        arrange_grid(grid, self.headings, [self.misses, self.alarms], [self.hint] * 2, heights=[0, 1])

    def show_analysis(self, shown: ShownRoc) -> None:
        cases, point = shown.cases, shown.evaluation.point
        positives, negatives = worst_first(cases)
        misses, alarms = positives[: point.false_negatives], negatives[: point.false_positives]
        self.misses.show_cases(shown, misses, cases.scores, "None at this threshold.")
        self.alarms.show_cases(shown, alarms, cases.scores, "None at this threshold.")
        self.headings[0].setText(f"False negatives: {len(misses):,} of {len(positives):,} {cases.positive}")
        self.headings[1].setText(f"False positives: {len(alarms):,} of {len(negatives):,} {cases.negative}")
        self.hint.setText(
            f"The worst first, with their scores, at the threshold {point.threshold:.4g} ({cases.standing}). "
            "Double-click one to see why."
        )

    def show_selection(self) -> None:
        self.misses.point_at(self.selected.case)
        self.alarms.point_at(self.selected.case)


class NoveltyTab(RocTab):
    title = "Novelty"
    needs = "novelty"

    def build(self, grid: QGridLayout) -> None:
        self.gallery, self.plot, self.kind = CaseGallery(self.selected), PlotView(), Choice()
        self.verdict = Label(wrap=True)
        self.kind.setToolTip(RocSettings.declared()["criterion"].help)
        self.kind.activated.connect(self._choose_plot)
        self.plot.picked.connect(self.selected.select)
        heading = row(
            Label("Most novel first", "heading"), None, Label("Double-click one for its map", "muted")
        )
        beside = column(self.verdict, self.kind, self.plot, spacing=10)
        beside.layout().setStretch(2, 1)  # type: ignore[union-attr]
        arrange_grid(grid, [column(heading, self.gallery), beside], heights=[1], widths=[3, 2])

    def refresh(self, shown: ShownRoc) -> None:
        if shown.evaluation.awaits_novelty:
            text = "It is scored once the model's training has finished, unless the result has gone stale."
            actions = {"Try now": lambda: self.roc.add_novelty(again=True)}
            self.show_empty("Novelty is still to come", text, actions)
        else:
            super().refresh(shown)

    def show_analysis(self, shown: ShownRoc) -> None:
        figures, novelty, evaluation = shown.figures, shown.cases.measures["novelty"], shown.evaluation
        self.kind.set_options(
            {text: plot for text, plot in _NOVELTY_PLOTS.items() if isinstance(figures[plot[0]], Plot)}
        )
        if self.kind.value()[0] == "rejection":
            self.kind.set_value(("rejection", evaluation.settings.criterion))
        show_figure(self.plot, figures[self.kind.value()[0]])
        site, warning = evaluation.site_novelty, evaluation.novelty_warning
        familiar = (
            site and f"As a whole these images are familiar: {site.share:.0%} have a novelty over {NOVEL}."
        )
        say(self.verdict, warning or familiar or "")
        set_role(self.verdict, "warning" if warning else "muted")
        self.gallery.show_cases(shown, np.argsort(-novelty, kind="stable"), novelty, "")

    def show_selection(self) -> None:
        self.plot.select(self.selected.case)
        self.gallery.point_at(self.selected.case)

    def _choose_plot(self) -> None:
        criterion = self.kind.value()[1]
        if criterion in (None, self.roc.settings.criterion):
            self.roc.changed.emit()
        else:
            self.roc.choose(criterion=criterion)
