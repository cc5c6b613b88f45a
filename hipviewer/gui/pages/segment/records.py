"""The page's dealings with the study: it stores runs and guides, measures them, and undoes changes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from PySide6.QtGui import QUndoCommand, QUndoGroup, QUndoStack

from hipviewer.analyses.segment.cleanup import CleanupRequest, run_cleanup
from hipviewer.analyses.segment.comparison import compare_run
from hipviewer.analyses.segment.guides import Guides, guides_of, guides_result
from hipviewer.analyses.segment.importing import run_of_truth
from hipviewer.analyses.segment.results import revised_result, run_result, runs_of
from hipviewer.analyses.segment.run import Agreement, Run
from hipviewer.analyses.segment.truth import Truth, truth_of
from hipviewer.figures.plot import Picture
from hipviewer.gui.page import Page
from hipviewer.io.region import Region
from hipviewer.io.segments import SegmentSet
from hipviewer.io.volume import Volume
from hipviewer.study.result import Result, new_token
from hipviewer.study.state import Item, Study, fingerprints

_UNDO_STEPS = 100


@dataclass(frozen=True)
class Shown:
    """What the page shows. A `run` with no `result` is an empty one, which waits for its first stroke."""

    item: Item[Volume]
    guides: Guides
    result: Result[Run] | None
    run: Run | None
    beside: Result[Run] | None
    truth: Truth | None = None

    @property
    def is_compared(self) -> bool:
        """Whether there is a truth, other than the result itself."""
        return self.truth is not None and not (self.result and self.result.id == self.truth.result_id)


class _Swap(QUndoCommand):
    """Exchanges a result with another state of it, or with none. What was worked out meanwhile is kept for redo."""

    def __init__(self, name: str, study: Study, result_id: str, other: Result[Any] | None) -> None:
        super().__init__(name)
        self._study, self._id, self._other = study, result_id, other
        self._is_new = True

    def redo(self) -> None:
        self._swap()
        self._is_new = False

    def undo(self) -> None:
        self._swap()

    def _swap(self) -> None:
        study, wanted = self._study, self._other
        now = self._other = study.results.get(self._id)
        if wanted is None:
            study.remove_result(self._id)
        elif now is None:
            study.add_result(wanted)
        else:
            if isinstance(now.details, Run) and not self._is_new:  # names and colours are not undone
                kept = wanted.details.segments.styled_like(now.details.segments)
                item = study.items[next(iter(now.inputs))]
                wanted = revised_result(item, wanted, replace(wanted.details, segments=kept))
            study.revise_result(self._id, wanted)
            study.reopen_result(self._id)


class _SwapVolume(QUndoCommand):
    """Exchanges a volume's voxels. Results that were made from the former ones are current again on undoing."""

    def __init__(self, name: str, study: Study, other: Item[Volume]) -> None:
        super().__init__(name)
        self._study, self._other = study, other

    def redo(self) -> None:
        wanted, self._other = self._other, self._study.items[self._other.id]
        study = self._study
        runs = {result: study.staleness(result) for result in runs_of(study, self._other)}
        study.amend(wanted.id, value=wanted.value, revision=wanted.revision)
        for result, was_stale in runs.items():
            run, item = result.details, study.items[wanted.id]
            revised = revised_result(item, result, run.unmeasured(item.value))  # for the new channel's values
            if not (was_stale or run.settings or {"Model", "Strokes"} & run.given.keys()):
                revised = replace(revised, inputs=fingerprints(item))  # the voxels' values had no part in it
            study.revise_result(result.id, revised)

    def undo(self) -> None:
        self.redo()


class Records:
    """`history` undoes the changes to the volume that is shown."""

    def __init__(self, page: Page) -> None:
        self._page, self._study = page, page.study
        self.history = QUndoGroup(page)
        self._stacks: dict[str, QUndoStack] = {}
        self._measuring: dict[str, str] = {}  # by a result's id, the revision that is being measured
        self._compared: dict[str, tuple[object, ...]] = {}

    def follow(self, item: Item[Volume] | None) -> None:
        """Free what belonged to volumes that have left the study, and bring this one's measures up to date."""
        for closed in self._stacks.keys() - self._study.items.keys():
            self._stacks.pop(closed).clear()
        self._compared = {key: tried for key, tried in self._compared.items() if key in self._study.results}
        if item is not None:
            self.history.setActiveStack(self._stack(item))
            self._measure_runs(item)
            self._compare_runs(item)

    def has_history(self, item: Item[Volume]) -> bool:
        return item.id in self._stacks and self._stacks[item.id].count() > 0

    def shut_down(self) -> None:
        for stack in self._stacks.values():
            stack.clear()

    def keep(self, item: Item[Volume], change: str, result: Result[Any]) -> None:
        """Add or revise a result of a volume, in a way that can be undone."""
        if item.id in self._study.items:
            self._stack(item).push(_Swap(change, self._study, result.id, result))

    def add_channel(self, item: Item[Volume], stacked: Volume) -> None:
        """Put `stacked` in the volume's place, and show its last channel."""
        if item.id in self._study.items:
            views = self._study.views.setdefault(self._page.name, {}).setdefault(item.id, {})
            views["channel"] = stacked.voxels.shape[3] - 1
            views.pop("window", None)
            changed = replace(item, value=stacked, revision=new_token())
            self._stack(item).push(_SwapVolume("adding the sequence", self._study, changed))

    def add_run(self, item: Item[Volume], run: Run) -> Result[Run] | None:
        """Keep an imported segmentation, and show it."""
        if (result := self._page.keep(run_result(item, run, None))) is not None:
            self.redraw_picture(item, result.id)
        return result

    def add_truth(self, item: Item[Volume], run: Run) -> None:
        """Keep an imported segmentation to compare with, while the result that is shown stays."""
        if (result := self.add_run(item, run)) is not None:
            self._study.shown_results.remove(result.id)
            self.set_guides(item, "choosing the truth", truth=None, truth_id=result.id)

    def show_truth(self, shown: Shown) -> None:
        """One that is no result yet becomes one."""
        if shown.truth is None:
            return
        if shown.truth.result_id:
            self._study.reopen_result(shown.truth.result_id)
        elif result := self.add_run(shown.item, run_of_truth(shown.truth, shown.item.value)):
            self.set_guides(shown.item, "", truth=None, truth_id=result.id)

    def delete(self, shown: Shown) -> None:
        if result := shown.result:
            self._stack(shown.item).push(_Swap(f"deleting {result.title}", self._study, result.id, None))

    def set_guides(self, item: Item[Volume], change: str, **parts: Any) -> None:
        """Replace `parts` of the guides. A `change` that is named can be undone."""
        result = guides_result(item, replace(guides_of(self._study, item), **parts))
        if change:
            self.keep(item, change, result)
        else:
            self._page.keep(result)

    def change_run(self, shown: Shown, run: Run, change: str = "") -> None:
        """Put `run` in place of the one that is shown. A `change` that is named can be undone."""
        item, result = shown.item, shown.result
        if result is None:
            self.keep(item, change or "the new result", run_result(item, run, None))
        elif change:
            self.keep(item, change, revised_result(item, result, run))
        else:
            self.revise(item, result.id, run)
        self._page.catch_up()

    def revise(self, item: Item[Volume], result_id: str, run: Run, picture: Picture | None = None) -> None:
        self._study.revise_result(
            result_id, revised_result(item, self._study.results[result_id], run, picture)
        )

    def edit(self, shown: Shown, segments: SegmentSet, tool: str, *, drawn: Region | None = None) -> None:
        """One step of undo, as `Run.edited` describes it. The measures and the report's picture follow."""
        if shown.run is not None and segments.changed_values(shown.run.segments):
            segments = segments.styled_like(shown.run.segments)
            self.change_run(shown, shown.run.edited(segments, shown.item.value, tool, drawn=drawn), tool)
            if shown.result:
                self.redraw_picture(shown.item, shown.result.id)

    def restyle(self, shown: Shown, values: Iterable[int], **style: Any) -> None:
        """As `SegmentSet.restyled`. It is no step of undo."""
        if shown.run is not None:
            run = replace(shown.run, segments=shown.run.segments.restyled(values, **style))
            if "name" in style:  # names pair segments
                run = replace(run, agreement=None)
            self.change_run(shown, run)
            if shown.result and "colour" in style:
                self.redraw_picture(shown.item, shown.result.id)

    def clean(self, request: CleanupRequest) -> None:
        item, before = request.volume, request.result

        def done(cleaned: Result[Run]) -> None:
            now = self.run_with_labels_of(before)
            if cleaned is before:
                self._page.shell.tell("Nothing to remove.")
            elif now is not None:
                segments = cleaned.details.segments.styled_like(now.segments)
                run = replace(cleaned.details, segments=segments, pending_strokes=now.pending_strokes)
                self.keep(item, "the clean-up", revised_result(item, cleaned, run))

        self._page.run("Cleaning up", partial(run_cleanup, request), done, key="clean", kernels="")

    def redraw_picture(self, item: Item[Volume], result_id: str) -> None:
        """The report's picture follows a change, once the views have shown it."""
        result = self._study.results[result_id]

        def done(picture: Picture) -> None:
            if now := self.run_with_labels_of(result):
                self.revise(item, result_id, now, picture)

        self._page.run_latest(("picture", result_id), lambda _: result.details.picture(item.value), done)

    def run_with_labels_of(self, result: Result[Run]) -> Run | None:
        """The result's run as it is now, unless it has gone or has other labels."""
        now = self._study.results.get(result.id)
        return now.details if now and now.details.revision == result.details.revision else None

    def _stack(self, item: Item[Volume]) -> QUndoStack:
        if item.id not in self._stacks:
            self._stacks[item.id] = QUndoStack(self.history, undoLimit=_UNDO_STEPS)
        return self._stacks[item.id]

    def _measure_runs(self, item: Item[Volume]) -> None:
        def done(result_id: str, measured: Run) -> None:
            if (now := self._study.results.get(result_id)) is not None:
                self._measuring.pop(result_id, None)
                is_current = self._study.items[item.id].value is item.value
                run = now.details.with_measures_of(measured) if is_current else now.details
                self.revise(self._study.items[item.id], result_id, run)

        for result in runs_of(self._study, item):
            run = result.details
            if not run.is_measured and self._measuring.get(result.id) != run.revision:
                self._measuring[result.id] = run.revision
                work = partial(run.measured, item.value)
                self._page.run_latest(("measure", result.id), work, partial(done, result.id))

    def _compare_runs(self, item: Item[Volume]) -> None:
        """A comparison that was cancelled or refused is not tried again."""
        chosen, tolerance = truth_of(self._study, item), guides_of(self._study, item).tolerance
        for result in runs_of(self._study, item):
            run = result.details
            truth = chosen if chosen and chosen.result_id != result.id else None
            if run.agreement and not (truth and truth.token == run.agreement.token):
                run = replace(run, agreement=None, pairing=None)
                self.revise(item, result.id, run)
            is_current = run.agreement is not None and run.agreement.tolerance == tolerance
            if truth is None or is_current or not run.has_labels:
                self._compared.pop(result.id, None)
            elif self._compared.get(result.id) != (
                request := (run.revision, truth.token, run.pairing, tolerance)
            ):
                self._compared[result.id] = request
                work = partial(compare_run, run, item.value, truth, tolerance=tolerance)
                done = partial(self._agree, item, result, request)
                self._page.run("Comparing with the truth", work, done, key=("compare", result.id), kernels="")

    def _agree(self, item: Item[Volume], result: Result[Run], request: object, agreement: Agreement) -> None:
        now = self.run_with_labels_of(result)
        if now is not None and self._compared.get(result.id) is request:
            del self._compared[result.id]
            self.revise(item, result.id, replace(now, agreement=agreement))
