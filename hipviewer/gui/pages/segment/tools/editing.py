"""What the correcting tools do to the segments that are shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hipviewer.analyses.segment.cleanup import CleanupRequest
from hipviewer.errors import HipviewerError
from hipviewer.gui.page import Page
from hipviewer.gui.pages.segment.edit_queue import Change, Edit, EditQueue, is_same_result
from hipviewer.gui.pages.segment.records import Records, Shown
from hipviewer.gui.pages.segment.segment_list import SegmentList
from hipviewer.gui.pages.segment.tools.edit_panel import EditPanel
from hipviewer.gui.pages.segment.tools.shapes import WHITE, BrushTool, ClickTool, Pen, PolygonTool
from hipviewer.gui.pages.segment.views.viewer import Viewer
from hipviewer.io.region import Region
from hipviewer.io.segments import Segment, SegmentSet
from hipviewer.scene import drawn_areas
from hipviewer.scene.display import Display
from hipviewer.scene.frames import Frame
from hipviewer.scene.slicing import Slicing, Voxel
from hipviewer.segments import edits, shaping


@dataclass
class _Stroke:
    """What the brush has covered since it was pressed, and what that makes of the segments as they were then."""

    before: SegmentSet
    after: SegmentSet
    area: Region


class Editing:
    """A stroke shows as it is drawn. Every other edit goes through the `queue`."""

    def __init__(
        self,
        page: Page,
        records: Records,
        queue: EditQueue,
        panel: EditPanel,
        segments: SegmentList,
        viewer: Viewer,
    ) -> None:
        self._page, self._records, self._queue, self._viewer = page, records, queue, viewer
        self._panel = panel
        self._list = segments
        self._shown: Shown | None = None
        self._stroke: _Stroke | None = None
        brush = BrushTool(self._pen, self)
        tools = {
            "brush": brush,
            "eraser": brush,
            "polygon": PolygonTool(self._pen, self._add_polygon),
            "scissors": PolygonTool(self._pen, self._cut_slice, self._cut_scene),
            "piece": ClickTool(self._choose_piece),
        }
        viewer.offer_tools(panel.tools, tools)
        viewer.toolbar.changed.connect(self._follow_toolbar)
        panel.apply.clicked.connect(self._reshape)
        panel.keep_largest.clicked.connect(lambda: self._clean(None))
        panel.remove_islands.clicked.connect(lambda: self._clean(panel.island.value()))
        panel.limited.toggled.connect(self._suggest_range)
        for field in (panel.low, panel.high):
            field.typed.connect(self._use_typed_range)

    def follow(self, shown: Shown | None) -> None:
        before, self._shown = self._shown, shown
        if shown is not None and (before is None or before.item.id != shown.item.id):
            self._panel.suit(shown.item.value)
            if self._viewer.toolbar.tool == "range":  # its values were another volume's
                self._viewer.toolbar.put_tool_down()
        if not is_same_result(before, shown):
            self.discard()

    # The brush and the eraser.

    def dab(self, area: Region) -> None:
        if (segments := self._segments) is None or not area:
            return
        if self._stroke is None:
            self._reveal_chosen()
            segments = self._segments or segments
            self._stroke = _Stroke(segments, segments, Region())
        touched, area = area.box, self._within_range(area)
        try:
            self._stroke.after = self._brushed(self._stroke.after, area)
        except HipviewerError as refusal:
            self._page.shell.tell(str(refusal))
            return
        self._stroke.area |= area
        self._viewer.show_draft(touched, segments=self._stroke.after)

    def lift(self) -> None:
        stroke, run = self._stroke, self._queue.run
        if stroke and stroke.area and run and run.names == stroke.before.names:
            if run.segments.changed_values(stroke.before):  # another edit ended while the button was down
                stroke.after = self._brushed(run.segments, stroke.area)
            tool = self._viewer.toolbar.tool
            meant = self._losers(run.segments) if tool == "eraser" else [self._list.chosen]
            self._queue.keep(stroke.after, tool, meant, run.drawn | stroke.area)
        self.discard()

    def discard(self) -> bool:
        stroke, self._stroke = self._stroke, None
        if stroke is not None:
            self._viewer.show_draft(segments=None)
        return stroke is not None

    def _brushed(self, segments: SegmentSet, area: Region) -> SegmentSet:
        if self._viewer.toolbar.tool != "eraser":
            return edits.paint(segments, self._list.chosen, area, self._panel.others.value())
        for value in self._losers(segments):
            segments = edits.erase(segments, value, area)
        return segments

    # The other tools.

    def _add_polygon(self, slicing: Slicing, beside: Voxel, corners: np.ndarray) -> None:
        area = self._within_range(drawn_areas.outlined(slicing, beside, corners))
        self._reveal_chosen()
        add = partial(edits.paint, area=area, others=self._panel.others.value())
        self._start("polygon", add, [self._list.chosen], drawn=True)

    def _cut_slice(self, slicing: Slicing, beside: Voxel, corners: np.ndarray) -> None:
        area = drawn_areas.outlined(slicing, beside, corners, outside=self._panel.cuts_outside.value())
        if self._panel.cuts_through.value():
            self._cut(partial(drawn_areas.behind, area=area, axis=slicing.axes[0]))
        else:
            self._cut(lambda _: area)

    def _cut_scene(self, frame: Frame, corners: np.ndarray) -> None:
        affine, outside = frame.request.display.volume.affine, self._panel.cuts_outside.value()
        seen = partial(
            drawn_areas.seen_within,
            affine=affine,
            camera=frame.scene.camera,
            corners=corners,
            outside=outside,
        )
        self._cut(seen, among={surface.label for surface in frame.scene.surfaces})

    def _cut(self, part_of: Callable[[Region], Region], among: set[int] | None = None) -> None:
        def change(segments: SegmentSet, value: int) -> SegmentSet:
            return edits.erase(segments, value, part_of(segments.by_value[value].region))

        if (segments := self._segments) is not None:
            values = self._losers(segments)
            if among and self._panel.from_all.value():
                values = [value for value in values if value in among]
            self._start("scissors", change, values, drawn=True)

    def _choose_piece(self, voxel: Voxel, seen: int | None) -> None:
        """The click also says which segment is meant. Of several that overlap there, it is the chosen one."""
        there = [each.value for each in self._segments.at(voxel) if each.visible] if self._segments else []
        if not there:
            self._page.shell.tell("No segment is there. Click inside a piece of one.")
            return
        value = seen or (self._list.chosen if self._list.chosen in there else there[0])
        self._list.choose(value)
        if self._panel.keeps_piece.value():
            self._start("keeping a piece", partial(shaping.keep_piece, voxel=voxel), [value], drawn=True)
        else:
            self._start("removing a piece", partial(shaping.remove_piece, voxel=voxel), [value], drawn=True)

    def _clean(self, min_voxels: int | None) -> None:
        """Remove the pieces under a size, or all but the largest. Those of tissue classes join their surroundings."""
        shown = self._shown
        if shown and shown.result and not shown.result.details.has_background:
            is_every_class = min_voxels and len(self._list.chosen_values) == len(shown.result.details.names)
            label = None if is_every_class else self._list.chosen
            self._records.clean(
                CleanupRequest(volume=shown.item, result=shown.result, label=label, min_voxels=min_voxels)
            )
        elif min_voxels is None:
            self._start("keeping the largest piece", shaping.keep_piece)
        else:
            self._start("removing small pieces", partial(shaping.remove_small_pieces, min_voxels=min_voxels))

    def _reshape(self) -> None:
        panel, display = self._panel, self._viewer.display
        if display is None:
            return
        holes_axis, between_axis = (
            None if choice.value() is None else display.slicing(choice.value()).axes[0]
            for choice in (panel.holes_plane, panel.between_plane)
        )
        spacing, others, amount = display.volume.spacing, panel.others.value(), panel.amount.value()
        by: dict[str, Any] = {"millimetres": amount, "spacing": spacing}
        size = f"{amount:g}{panel.amount.suffix()}"
        changes: dict[str, tuple[str, Change]] = {
            "range": (
                "thresholding from {:g} to {:g}".format(*panel.value_range),
                partial(_thresholded, display, panel.value_range, panel.trims.value(), others),
            ),
            "holes": ("filling holes", partial(shaping.fill_holes, axis=holes_axis, others=others)),
            "grow": (f"growing by {size}", partial(shaping.grow, **by, others=others)),
            "shrink": (f"shrinking by {size}", partial(shaping.shrink, **by)),
            "smooth": (f"smoothing over {size}", partial(shaping.smooth, **by, others=others)),
            "between": (
                "filling between slices",
                partial(shaping.fill_between_slices, spacing=spacing, axis=between_axis, others=others),
            ),
        }
        self._start(*changes[self._viewer.toolbar.tool])

    def _start(
        self, tool: str, change: Change, values: Sequence[int] | None = None, drawn: bool = False
    ) -> None:
        self._queue.add(Edit(tool, change, self._list.chosen_values if values is None else values, drawn))

    @property
    def _segments(self) -> SegmentSet | None:
        return self._shown.run.segments if self._shown and self._shown.run else None

    @property
    def _chosen(self) -> Segment | None:
        return self._segments.by_value.get(self._list.chosen) if self._segments else None

    def _losers(self, segments: SegmentSet) -> list[int]:
        if self._panel.from_all.value():
            return [each.value for each in segments.segments if each.visible and not each.locked]
        return self._list.chosen_values

    def _reveal_chosen(self) -> None:
        """Nothing is drawn unseen."""
        if self._viewer.toolbar.overlay.value() in ("none", "truth"):
            self._viewer.toolbar.overlay.set_value("fill")
        chosen = self._chosen
        if self._shown and chosen and not chosen.visible and self._viewer.toolbar.tool != "eraser":
            self._records.restyle(self._shown, [chosen.value], visible=True)

    def _within_range(self, area: Region) -> Region:
        if not self._panel.limited.isChecked() or (display := self._viewer.display) is None:
            return area
        return drawn_areas.within_values(area, display.values, *self._panel.value_range)

    def _follow_toolbar(self) -> None:
        """While the threshold is in hand, the slices show what it would take."""
        tool = self._viewer.toolbar.tool
        self._panel.show_options(tool)
        self._suggest_range(tool == "range")
        self._viewer.show_draft(value_range=self._panel.value_range if tool == "range" else None)

    def _use_typed_range(self) -> None:
        if self._viewer.toolbar.tool != "range":
            self._panel.limited.setChecked(True)
        self._follow_toolbar()

    def _suggest_range(self, limited: bool) -> None:
        """The values of the chosen segment's middle slab, but for the extremes; or else those of the window."""
        panel, display = self._panel, self._viewer.display
        if not limited or display is None or panel.low.value != panel.high.value:
            return
        low, high = display.window.low, display.window.high
        chosen = self._chosen
        if chosen and chosen.region:
            slab = max(chosen.region.slabs, key=lambda each: each.count)
            low, high = np.nanpercentile(display.values[slab.box][slab.mask(slab.box)], [2, 98]).tolist()
        panel.low.set_value(float(f"{low:.3g}"))
        panel.high.set_value(float(f"{high:.3g}"))

    def _pen(self) -> Pen:
        chosen = self._chosen
        colour = chosen.rgb if chosen and self._viewer.toolbar.tool in ("brush", "polygon") else WHITE
        return Pen(colour, self._panel.diameter.value(), self._panel.is_round.value())


def _thresholded(
    display: Display,
    limits: tuple[float, float],
    trims: bool,
    others: edits.Others,
    segments: SegmentSet,
    value: int,
) -> SegmentSet:
    if trims:
        own = segments.by_value[value].region
        return edits.erase(segments, value, own - drawn_areas.within_values(own, display.values, *limits))
    padding = display.volume.padding
    image = Region.of(np.ones(segments.shape, bool, "F") if padding is None else ~padding)
    return edits.paint(segments, value, drawn_areas.within_values(image, display.values, *limits), others)
