"""Who was studied: each data set's flow diagram, and one table of all the cohorts."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import decision_of, reference_rois
from hipviewer.datasets.flow import Tally, dataset_flow
from hipviewer.figures.plot import Cell, FlowDiagram, Table
from hipviewer.io.tables.numbers import is_missing, number_reader
from hipviewer.spelling import counted
from hipviewer.study.report.scope import Scope
from hipviewer.study.state import Item, roi_key

_MAX_LEVELS, _MAX_CHARACTERISTICS, _MAX_REASONS = 8, 12, 8
_MIN_COMMON_SHARE = 0.8  # of a column, that its commonest values must fill for it to count as categories
_DECISIONS = "review decisions"
_SPLIT_NAMES = {"train": "training", "test": "test"}


def partitions(item: Item[Dataset], scope: Scope) -> dict[str, list[Roi]]:
    """The included ROIs, as the report's models divided them, or else by the data set's own splits.

    A review's decisions stand apart, since they are no test cases.
    """
    rois = reference_rois(item.value).included
    splits = {m.split for m in scope.of_kind("model") if m.split and m.split.dataset == item.id}
    drawn = splits.pop() if len(splits) == 1 else None
    parts: dict[str, list[Roi]] = {}
    for roi in rois:
        if drawn and not drawn.from_table:
            key = roi_key(roi)
            name = "training" if key in drawn.train else "test" if key in drawn.test else ""
        else:
            name = _SPLIT_NAMES.get(roi.split, roi.split)
        parts.setdefault(name, []).append(roi)
    if len(parts) > _MAX_LEVELS:
        parts = {"": list(rois)}
    if len(rois) < len(item.value.included):
        parts[_DECISIONS] = list(filter(decision_of, item.value.included))
    in_order = sorted(parts, key=lambda name: (name != "training", name == _DECISIONS, not name, name))
    return {name or ("in no split" if len(parts) > 1 else ""): parts[name] for name in in_order}


def flow_diagram(item: Item[Dataset], scope: Scope) -> FlowDiagram:
    flow, noun = dataset_flow(item.value), row_noun(item.value)
    reasons = [f"{reason}: {_tally_text(tally, noun)}" for reason, tally in flow.excluded.items()]
    if rest := reasons[_MAX_REASONS:]:
        reasons[_MAX_REASONS:] = [f"and {counted(len(rest), 'other reason')}"]
    opened = f"{item.name}{' (simulated)' if item.simulated else ''}\n{_tally_text(flow.opened, noun)}"
    if flow.skipped:
        opened += f"\nbesides {flow.skipped:,} that could not be read"
    included = f"Included\n{_tally_text(flow.included, noun)}"
    if flow.relabelled:
        included += f"\n{sum(flow.relabelled.values()):,} relabelled"
    branches = [
        f"{name.capitalize()}\n{_tally_text(Tally.of(rois), noun)}\n{_classes_text(rois)}"
        for name, rois in partitions(item, scope).items()
        if name
    ]
    excluded = "\n".join(["Excluded", *(reasons or ["none"])])
    caption = "A patient or image counts as excluded only if nothing of theirs is left." if reasons else ""
    return FlowDiagram(
        f"Flow of cases in “{item.name}”",
        opened,
        excluded,
        included,
        tuple(branches),
        caption,
        simulated=item.simulated,
    )


def cohort_table(scope: Scope) -> Table:
    items = scope.of_kind("dataset")
    cohorts = {
        ", ".join(filter(None, [item.name, name])): rois
        for item in items
        for name, rois in partitions(item, scope).items()
    }
    tallies = [Tally.of(rois) for rois in cohorts.values()]
    unit = " or ".join(sorted({f"{row_noun(item.value)}s" for item in items}))
    rows: list[list[Cell]] = [
        ["Patients", *(f"{tally.patients:,}" if tally.patients else "unknown" for tally in tallies)],
        ["Images", *(f"{tally.images:,}" for tally in tallies)],
        [unit[0].upper() + unit[1:], *(f"{tally.rois:,}" for tally in tallies)],
        *_shares("Class", [[roi.label for roi in rois] for rois in cohorts.values()]),
    ]
    if unit == "ROIs" and all(tally.images == tally.rois for tally in tallies):
        del rows[1]  # it is not known which mammograms they were cut from
    names = dict.fromkeys(name for item in items for name in item.value.column_names)
    described = (
        _characteristic(name, [[roi.columns.get(name, "") for roi in rois] for rois in cohorts.values()])
        for name in names
    )
    rows += [row for group in list(filter(None, described))[:_MAX_CHARACTERISTICS] for row in group]
    return Table(
        "The cohorts", ["", *cohorts], rows, f"Counts are of {unit}, with their share of the cohort."
    )


def row_noun(dataset: Dataset) -> str:
    """A table of findings may have rows for normal mammograms too."""
    findings = sum(roi.is_finding for roi in dataset.rois)
    return "ROI" if not findings else "finding" if findings == len(dataset.rois) else "table row"


def _tally_text(tally: Tally, noun: str) -> str:
    parts = [counted(tally.patients, "patient")] if tally.patients else []
    if tally.images not in (0, tally.rois) or noun != "ROI":
        parts.append(counted(tally.images, "image"))
    return ", ".join([*parts, counted(tally.rois, noun)])


def _classes_text(rois: Sequence[Roi]) -> str:
    counts = Counter(roi.label or "unlabelled" for roi in rois)
    return ", ".join(f"{counts[label]:,} {label}" for label in sorted(counts)[:_MAX_LEVELS])


def _characteristic(name: str, cohorts: Sequence[Sequence[str]]) -> list[list[Cell]]:
    """Rows for a column of categories or of numbers. A column of free text or of IDs gets none."""
    levels = Counter(cell for cells in cohorts for cell in cells if not is_missing(cell))
    title = name.replace("_", " ").capitalize()
    if len(levels) <= _MAX_LEVELS:
        return list(_shares(title, cohorts)) if len(levels) > 1 else []
    read = number_reader(levels)
    try:
        numbers = {level: read(level) for level in levels}
    except ValueError:
        common = dict(levels.most_common(_MAX_LEVELS - 2))
        if sum(common.values()) < _MIN_COMMON_SHARE * levels.total():
            return []
        rare = dict.fromkeys(levels.keys() - common.keys(), "other")
        return list(_shares(title, [[rare.get(cell, cell) for cell in cells] for cells in cohorts]))
    ranges = (_median_text([numbers[cell] for cell in cells if cell in numbers]) for cells in cohorts)
    return [[f"{title}, median (IQR)", *ranges]]


def _shares(title: str, cohorts: Sequence[Sequence[str]]) -> Iterator[list[Cell]]:
    """A cohort that lacks the column altogether gets no counts."""
    counts = [Counter("" if is_missing(cell) else cell for cell in cells) for cells in cohorts]
    counts = [count if count.keys() - {""} else Counter() for count in counts]
    for level in sorted(set().union(*counts), key=lambda level: (not level, level == "other", level)):
        shares = (
            f"{count[level]:,} ({count[level] / count.total():.0%})" if count else "–" for count in counts
        )
        yield [f"{title}: {level.replace('_', ' ') or 'unknown'}", *shares]


def _median_text(values: Sequence[float]) -> str:
    if not values:
        return "–"
    low, median, high = np.percentile(values, (25, 50, 75))
    return f"{median:.4g} ({low:.4g}–{high:.4g})"
