"""One segmentation of a volume as a study holds it."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hipviewer.analyses.segment.commands import Command
from hipviewer.analyses.segment.figures import slices_figure
from hipviewer.analyses.segment.guides import LabelLayer
from hipviewer.analyses.segment.tables import (
    DETECTION,
    MEAN,
    OVERLAP,
    PIECES,
    SIZE,
    TableBuilder,
    channel_names,
    largest_lesions_table,
)
from hipviewer.figures.plot import Picture, Table
from hipviewer.hmm3d.modality import default_window
from hipviewer.hmm3d.settings import SegmentSettings
from hipviewer.io.grid import has_values
from hipviewer.io.region import Region
from hipviewer.io.segments import SegmentSet
from hipviewer.io.volume import Volume
from hipviewer.progress import SILENT, Progress
from hipviewer.scene.display import Display
from hipviewer.scene.slicing import Voxel
from hipviewer.scene.tiles import TiledArray
from hipviewer.schema import stored_as
from hipviewer.segments.measures import SegmentMeasures, measure_with_lesions, size_and_mean, size_only
from hipviewer.stats.overlap import ClassOverlap
from hipviewer.study.result import new_token

RUN = "segment/run"
ROLE = "Role of the case"
"""In `Run.given`: whether a learned model had the case among its training data."""
IMPORTED = "Imported from"
"""In `Run.given`: the name of the file that another tool made."""


@stored_as("Agreement", "token error_rate classes notes true_values name files tolerance")
@dataclass(frozen=True, eq=False)
class Agreement:
    """A run against the ground truth of this `token`, `name` and `files`. The rest is as in `Overlap`.

    `tolerance` is that of the surface Dice, and NaN where an earlier release measured none.
    """

    token: str
    error_rate: float
    classes: tuple[ClassOverlap, ...]
    notes: tuple[str, ...]
    true_values: tuple[int, ...]
    name: str
    files: tuple[Path, ...]
    tolerance: float = np.nan

    @property
    def pairing(self) -> dict[int, int]:
        return {each.label: each.true_value for each in self.classes if each.true_value is not None}


@stored_as(
    "Run",
    "segments rows uncertainty settings posterior model iterations notes given files edits commands "
    "agreement pairing strokes pending_strokes tools edited_values drawn revision numbered_in_order",
)
@dataclass(frozen=True, eq=False)
class Run:
    """One segmentation of a volume: tissue classes, or structures that were painted, learned or imported.

    Attributes
    ----------
    segments
        Their voxels, names, colours and locks. `labels` gives them as one array.
    rows
        The measures of each segment. After an edit, `measured` brings them up to date.
    uncertainty
        The probability that a label is wrong, from 0 to 255. `numpy.asarray` gives it as an array.
    settings, posterior, model, iterations
        For tissue classes only; `model` is the arrays of the `SegmentModel`.
    given, files
        What had a part besides the settings ("Mask", "Strokes", "Model" or "Imported from", each described), and
        its files.
    edits
        The clean-ups that the segments have had. `posterior` is from before them.
    tools, edited_values
        How often each tool was used to edit them, and which segments that changed.
    drawn
        The voxels that a user decided by drawing, which later strokes leave as they are.
    revision
        Changes whenever voxels do, and stays when only names, colours or locks do.
    numbered_in_order
        As for `LabelMap`.
    commands
        Those that give the same labels, if any do.
    agreement, pairing
        The comparison with the ground truth, and its label for each class where the user has chosen them.
    strokes, pending_strokes
        (n, 4): i, j, k and the structure painted there, or 0 for background. The labels obey `strokes`;
        `pending_strokes` are all that are painted, while that differs.
    """

    segments: SegmentSet
    rows: tuple[SegmentMeasures, ...]
    uncertainty: TiledArray | None = None
    settings: SegmentSettings | None = None
    posterior: np.ndarray | None = None
    model: dict[str, np.ndarray] | None = None
    iterations: int = 0
    notes: tuple[str, ...] = ()
    given: dict[str, str] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    edits: tuple[str, ...] = ()
    commands: tuple[Command, ...] = ()
    agreement: Agreement | None = None
    pairing: dict[int, int] | None = None
    strokes: np.ndarray | None = None
    pending_strokes: np.ndarray | None = None
    tools: dict[str, int] = field(default_factory=dict)
    edited_values: frozenset[int] = frozenset()
    drawn: Region = field(default_factory=Region)
    revision: str = field(default_factory=new_token)
    numbered_in_order: bool = False

    @property
    def labels(self) -> np.ndarray:
        """(i, j, k), put together anew at each use. Of segments that overlap, it has the smallest."""
        return self.segments.labels()

    @property
    def has_labels(self) -> bool:
        return any(segment.region for segment in self.segments.segments)

    @property
    def has_background(self) -> bool:
        return self.settings is None

    @property
    def all_strokes(self) -> np.ndarray | None:
        return self.strokes if self.pending_strokes is None else self.pending_strokes

    @property
    def names(self) -> dict[int, str]:
        return self.segments.names

    @property
    def is_measured(self) -> bool:
        return all(row.is_measured for row in self.rows)

    def with_segments(self, segments: SegmentSet, volume: Volume) -> "Run":
        """With other segments, at once: those that changed keep only their size until they are `measured`."""
        changed = segments.changed_values(self.segments)
        if not changed:
            return replace(self, segments=segments)
        kept = {row.label: row for row in self.rows if row.label not in changed}
        rows = tuple(kept.get(each.value) or size_only(volume, each) for each in segments.segments)
        run = replace(self, segments=segments, rows=rows, agreement=None, commands=(), revision=new_token())
        if gone := list(self.names.keys() - segments.by_value.keys()):
            obeyed, pending = (
                None if each is None else each[~np.isin(each[:, 3], gone)]
                for each in (self.strokes, self.pending_strokes)
            )
            run = replace(run, strokes=obeyed, pending_strokes=pending, pairing=None)
        return run

    def edited(
        self, segments: SegmentSet, volume: Volume, tool: str, *, drawn: Region | None = None
    ) -> "Run":
        """`with_segments`, and the record that the report gives. `tool` is as in "brush" or "filling holes".

        `drawn` is the attribute's new value, after an edit that drew voxels.
        """
        before, after = self.segments.by_value, segments.by_value
        changed = {
            value
            for value in segments.changed_values(self.segments)
            if any(each[value].region for each in (before, after) if value in each)
        }
        run = self.with_segments(segments, volume)
        if not changed:
            return run
        tools = self.tools | {tool: self.tools.get(tool, 0) + 1}
        drawn = self.drawn if drawn is None else drawn
        return replace(run, tools=tools, edited_values=self.edited_values | changed, drawn=drawn)

    def measured(self, volume: Volume, progress: Progress = SILENT) -> "Run":
        """With the measures of every segment that awaits them."""
        awaited = self.segments.only(row.label for row in self.rows if not row.is_measured)
        fresh = {row.label: row for row in measure_with_lesions(awaited, volume, progress)}
        return replace(self, rows=tuple(fresh.get(row.label, row) for row in self.rows))

    def unmeasured(self, volume: Volume) -> "Run":
        return replace(self, rows=tuple(size_only(volume, each) for each in self.segments.segments))

    def with_means(self, volume: Volume) -> "Run":
        """The little of `measured` that its first table needs."""
        by_value = self.segments.by_value
        rows = (
            size_and_mean(volume, by_value[row.label]) if np.isnan(row.mean) else row for row in self.rows
        )
        return replace(self, rows=tuple(rows))

    def with_measures_of(self, other: "Run") -> "Run":
        """Takes over the measures of those segments that have not changed since `other`."""
        changed = self.segments.changed_values(other.segments)
        known = {row.label: row for row in other.rows if row.is_measured and row.label not in changed}
        return replace(self, rows=tuple(known.get(row.label, row) for row in self.rows))

    def within(self, mask: LabelLayer) -> "Run":
        """With the record that it was made inside a mask."""
        given, files = self.given | {"Mask": mask.name}, tuple(dict.fromkeys(self.files + mask.files))
        return replace(self, given=given, files=files, notes=mask.notes + self.notes)

    def headline(self) -> str:
        """The agreement with the truth in a few words. An error rate needs a partner for every class and label."""
        if self.agreement is None:
            return ""
        scores = [each.dice for each in self.agreement.classes if each.true_value != 0 and each.dice >= 0]
        classes_are_paired = len(self.agreement.pairing) == len(self.rows)
        labels_are_paired = len(scores) == len(self.agreement.true_values)
        has_rate = classes_are_paired and labels_are_paired and not self.has_background
        parts = []
        if scores and not (has_rate and len(scores) == len(self.rows)):
            parts.append(f"{'Dice' if len(scores) == 1 else 'Mean Dice'}: {np.mean(scores):.3f}")
        if has_rate:
            parts.append(f"Error rate: {self.agreement.error_rate:.3%}")
        role = f" ({self.given[ROLE]})" if parts and ROLE in self.given else ""
        return ". ".join(parts) + role

    def all_notes(self) -> tuple[str, ...]:
        return self.notes + (self.agreement.notes if self.agreement else ())

    def table(self, volume: Volume) -> Table:
        """Sizes, mean values and overlap."""
        caption = " ".join([f"{self.headline()}." if self.headline() else "", *self.all_notes()]).strip()
        title = "Structures" if self.has_background else "Classes"
        return self._first_columns(volume).table(f"{title}, as edited" if self.tools else title, caption)

    def tables(self, volume: Volume) -> list[Table]:
        """Of a run that is measured: its shapes, its largest lesions, its values in each channel, and its agreement."""
        start = partial(TableBuilder, volume, self.rows, self.names)
        found = [start().add(SIZE).add_shape().add(PIECES).table("Size and shape")]
        if lesions := [lesion for row in self.rows for lesion in row.largest_lesions]:
            found.append(largest_lesions_table(volume, lesions, self.names))
        for at, name in enumerate(channel_names(volume) if has_values(volume) else ()):
            found.append(start().add_values(channel=at).table(f"Values in {name}"))
        if self.agreement is not None:
            builder = start().add_agreement(OVERLAP + DETECTION, self.agreement.classes)
            caption = f"The surface Dice has a tolerance of {self.agreement.tolerance:g} mm."
            found.append(builder.table(f"Agreement with {self.agreement.name}", caption))
        return found

    def whole_table(self, volume: Volume) -> Table:
        """Every figure of a run that is measured."""
        builder = self._first_columns(volume)
        if self.agreement is not None:
            builder.add_agreement(DETECTION, self.agreement.classes)
        return builder.add_shape().add(PIECES).add_values().table("Segments")

    def _first_columns(self, volume: Volume) -> TableBuilder:
        builder = TableBuilder(volume, self.rows, self.names, "Class").add(SIZE).add(MEAN)
        return builder.add_agreement(OVERLAP, self.agreement.classes) if self.agreement else builder

    def middle(self, label: int | None = None) -> Voxel:
        """Inside a segment, or the largest structure; for tissue classes, by default the volume's middle."""
        if label is None and self.has_background and self.has_labels:
            label = self.segments.bottom_to_top[0].value
        if label is not None and (region := self.segments.by_value[label].region):
            return region.middle()
        i, j, k = (length // 2 for length in self.segments.shape)
        return i, j, k

    def styled_like(self, other: "Run | None") -> "Run":
        """With the names and colours of an earlier run of the same classes or strokes."""
        if (
            other is None
            or other.names.keys() != self.names.keys()
            or other.has_background != self.has_background
        ):
            return self
        if self.has_background and self.strokes is None:
            return self
        pairs = zip(other.segments.segments, self.segments.segments, strict=True)
        styled = (replace(old, region=new.region, surface=new.surface, locked=False) for old, new in pairs)
        return replace(self, segments=self.segments.with_segments(styled))

    def picture(self, volume: Volume) -> Picture:
        segments = self.segments.restyled(self.names, visible=True)
        return slices_figure(Display(volume, self.middle(), default_window(volume), segments=segments))


def run_of(volume: Volume, segments: SegmentSet, **facts: Any) -> Run:
    """`facts` are further attributes of the `Run`."""
    return Run(segments, tuple(size_and_mean(volume, each) for each in segments.segments), **facts)
