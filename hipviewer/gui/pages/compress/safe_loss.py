"""How much loss is safe, which the Detection tab shows for a data set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from hipviewer.analyses.compress.noninferiority import SafeLoss
from hipviewer.analyses.compress.safe_loss import SafeLossRequest, run_safe_loss, with_margins
from hipviewer.analyses.compress.stored import SAFE_LOSS
from hipviewer.errors import HipviewerError
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.pages.compress.form import CompressForm
from hipviewer.gui.widgets.figure_grid import FiguresTab
from hipviewer.study.result import Result

_EXPLANATION = (
    "Each ticked codec compresses the held-out images at each ratio, and the model reads them again. "
    "A ratio is safe if the fall of AUC or sensitivity is shown to be within your margin."
)


class SafeLossActions:
    """`result` gives the one to show. `changed` is called when a test starts or ends."""

    def __init__(
        self,
        page: Page,
        form: CompressForm,
        tab: FiguresTab,
        result: Callable[[], Result[SafeLoss] | None],
        changed: Callable[[], object],
    ) -> None:
        self._page, self._form, self._tab = page, form, tab
        self._result, self._changed = result, changed
        self._job: Job | None = None
        form.safe_loss.changed.connect(self._follow_margins)

    def find(self, **choices: Any) -> None:
        """With the form's settings, but for `choices`."""
        page, model, dataset = self._page, self._page.study.model, self._page.study.dataset
        if model is None or dataset is None or not model.value.finished:
            return
        try:
            settings = replace(self._form.safe_loss.value(codecs=self._form.codecs(model.value)), **choices)
        except HipviewerError as refusal:
            page.banner.error(refusal)
            return
        work = partial(run_safe_loss, SafeLossRequest(model=model, dataset=dataset, settings=settings))
        self._job = page.run("Finding safe ratios", work, page.keep, ended=self._changed, key=SAFE_LOSS)
        self._changed()

    @property
    def has_something(self) -> bool:
        return self._is_running or self._result() is not None

    @property
    def _is_running(self) -> bool:
        return self._job is not None and self._job.active

    def show(self) -> None:
        if self._is_running:
            self._tab.show_empty("Testing…", _EXPLANATION)
        elif result := self._result():
            self._tab.show_figures(
                f"{result.details.accuracies[0].cases} of {result.details.dataset}", result.figures
            )
            self._page.mark_stale(result, ("Test again", self.find))
        else:
            self._tab.show_empty("How much loss is safe?", _EXPLANATION, {"Find safe ratios": self.find})

    def _follow_margins(self, name: str) -> None:
        if name.endswith("margin") and (result := self._result()):
            margins = (self._form.safe_loss.fields[each].value() for each in ("margin", "sensitivity_margin"))
            self._page.study.revise_result(result.id, with_margins(result, *margins))
