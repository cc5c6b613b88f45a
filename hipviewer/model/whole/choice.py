"""Which mammograms of a data set can be trained on whole, and what is to be marked. No pixel is read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import REJECTED, decision_of, without_test_decisions
from hipviewer.datasets.extraction.cut import has_pixel_size
from hipviewer.datasets.extraction.plan import UNPLACED, Mammogram, is_negative, plan_mammograms
from hipviewer.datasets.extraction.settings import CutSettings
from hipviewer.datasets.views import View, view_of
from hipviewer.errors import HipviewerError, SettingNeeded
from hipviewer.io.header import IMPLANT, MAGNIFIED, TOMOSYNTHESIS
from hipviewer.io.skipped import Skipped
from hipviewer.progress import Progress
from hipviewer.spelling import counted
from hipviewer.stats.classes import positive_class

MIN_FINDINGS, MIN_PATIENTS = 10, 4
MAX_MAMMOGRAMS = 2500
"""More are sampled, so that time and memory are bounded."""
UNNAMED = "finding"
SPECIAL_VIEWS = {
    "": "an ordinary mammogram",
    MAGNIFIED: "a magnified or spot view",
    TOMOSYNTHESIS: "a tomosynthesis slice",
    IMPLANT: "a mammogram with an implant",
}
_CUT = CutSettings()
_UNSIZED = "has no known pixel size, unlike other mammograms. Give it."
_UNPLACED = "has a finding whose place is not known, so a mark on it cannot be judged. Draw that finding."
_UNLABELLED = "has no finding and no label, so a mark on it cannot be judged. Label it as normal, if it is."


@dataclass(frozen=True, eq=False)
class Chosen:
    """`views` are those of the `mammograms`. `normal` is the label of tissue with no finding."""

    mammograms: list[Mammogram]
    views: list[View]
    positive: str
    normal: str
    special_view: str
    skipped: list[Skipped]
    notes: list[str]


def is_lesion(roi: Roi) -> bool:
    """A rejected mark is none, even where labels from another column have left it without one."""
    return roi.is_finding and not is_negative(roi, _CUT) and decision_of(roi) != REJECTED


def finding_labels(rois: Sequence[Roi]) -> Counter[str]:
    return Counter(roi.label or UNNAMED for roi in rois if is_lesion(roi) and not roi.excluded)


def choose_mammograms(dataset: Dataset, positive: str | None, seed: int, progress: Progress) -> Chosen:
    dataset = replace(dataset, rois=without_test_decisions(dataset.rois))
    labels = finding_labels(dataset.rois)
    if not labels:
        raise HipviewerError(
            "There is no finding with a box or a mask, and training on whole images needs those. Give a table of "
            "findings, or train on ROIs."
        )
    positive = next(iter(labels)) if len(labels) == 1 and not positive else positive_class(labels, positive)
    normal = Counter(roi.label for roi in dataset.included if is_negative(roi, _CUT)) or Counter(
        [_CUT.negative_label]
    )

    planned, skipped, notes = [], [], []
    for each in plan_mammograms(dataset, _CUT):
        if each.findings or not each.no_negatives:
            planned.append(each)
        else:
            skipped.append(
                Skipped(each.first.file, _UNPLACED if each.no_negatives == UNPLACED else _UNLABELLED)
            )
    if len(planned) > MAX_MAMMOGRAMS:
        notes.append(
            f"Trained on a random {MAX_MAMMOGRAMS:,} of {len(planned):,} mammograms, reviewed ones first."
        )
        planned = _sampled(planned, seed)
    facts = [(has_pixel_size(each.first), view_of(each.first)) for each in progress.over(planned)]
    if not any(sized for sized, _ in facts) and any(sized is False for sized, _ in facts):
        raise SettingNeeded(
            "pixel_size",
            "The mammograms' pixel size is unknown, and masses are known by their size. Give it.",
        )
    usual = Counter(view.special for _, view in facts).most_common(1)[0][0]
    mammograms, views = [], []
    for each, (sized, view) in zip(planned, facts, strict=True):
        if sized is False:
            skipped.append(Skipped(each.first.file, _UNSIZED))
        elif view.special != usual:
            skipped.append(
                Skipped(each.first.file, f"is {SPECIAL_VIEWS[view.special]}, unlike most of the others.")
            )
        else:
            mammograms.append(each)
            views.append(view)
    if partial := sum(each.no_negatives == UNPLACED for each in mammograms):
        notes.append(
            f"Used only at their drawn findings, as another has no known place: {counted(partial, 'mammogram')}."
        )
    return Chosen(mammograms, views, positive, normal.most_common(1)[0][0], usual, skipped, notes)


def check_enough(findings: Sequence[Roi], label: str, skipped: Sequence[Skipped] = ()) -> None:
    """A mammogram of no known patient counts as a patient."""
    patients = len({roi.patient or roi.path for roi in findings})
    if len(findings) < MIN_FINDINGS or patients < MIN_PATIENTS:
        lost = (
            f" Left out: {counted(len(skipped), 'mammogram')}; {skipped[0].file} {skipped[0].reason}"
            if skipped
            else ""
        )
        raise HipviewerError(
            f"There are too few findings labelled '{label}' to train on whole images: {len(findings)}, in "
            f"{counted(patients, 'patient')}. At least {MIN_FINDINGS} in {MIN_PATIENTS} patients are needed, and "
            f"hundreds for a good detector. Add more, or scan with a model of other data.{lost}"
        )


def _sampled(mammograms: list[Mammogram], seed: int) -> list[Mammogram]:
    """Up to four with findings for each without. A patient's views are drawn together."""
    random = np.random.default_rng(seed)
    patients = dict.fromkeys(each.first.patient or each.first.path for each in mammograms)
    lots = dict(zip(patients, random.random(len(patients)), strict=True))
    drawn = sorted(
        range(len(mammograms)), key=lambda at: lots[mammograms[at].first.patient or mammograms[at].first.path]
    )
    turns, taken = np.empty(len(mammograms)), Counter[bool]()
    for index in drawn:
        rows = mammograms[index].findings
        taken[bool(rows)] += 1 if rows else 4
        turns[index] = 0 if any(map(decision_of, rows)) else taken[bool(rows)]
    return [mammograms[index] for index in np.sort(np.argsort(turns, kind="stable")[:MAX_MAMMOGRAMS])]
