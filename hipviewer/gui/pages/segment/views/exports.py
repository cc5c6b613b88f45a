"""Exporting the views: a figure, a montage of slices, a turning animation, or a picture for the report."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDialog, QMenu, QVBoxLayout, QWidget

from hipviewer.analyses.segment.stored import SCREENSHOT
from hipviewer.figures.export import export_figure
from hipviewer.figures.plot import Picture
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import write_bytes
from hipviewer.gui import dialogs
from hipviewer.gui.page import Page
from hipviewer.gui.pages.segment.records import Records
from hipviewer.gui.pages.segment.views.export_dialogs import (
    ANIMATIONS,
    AnimationDialog,
    MontageDialog,
    ViewsDialog,
)
from hipviewer.gui.pages.segment.views.figure import (
    FONT_PIXELS,
    FigureLook,
    FigurePainter,
    Panel,
    ScenePanel,
    SlicePanel,
)
from hipviewer.gui.pages.segment.views.viewer import Viewer, ViewSet
from hipviewer.gui.widgets.figure_export import ask_where
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.io.boxes import enclosing
from hipviewer.progress import Progress
from hipviewer.scene.display import Display
from hipviewer.scene.frames import FrameRequest
from hipviewer.scene.slicing import PLANES
from hipviewer.study.result import Result
from hipviewer.study.state import fingerprints

_REPORT_SETTINGS = FigureSettings(width_mm=175, dpi=200)
_MAX_NAMES_UNASKED = 12
_USUAL_SCENE_SIZE = 4, 3


class PictureDialog(QDialog):
    """Shows a picture of the views that the report holds."""

    def __init__(self, parent: QWidget, picture: Picture) -> None:
        super().__init__(parent)
        self.setWindowTitle(picture.title)
        view = ImageView()
        view.set_pixels(picture.pixels)
        QVBoxLayout(self).addWidget(view)
        self.resize(900, 600)


class ViewExports:
    """Adds its `entries` to `menu`."""

    def __init__(self, page: Page, records: Records, viewer: Viewer, menu: QMenu) -> None:
        self._page, self._records, self._viewer = page, records, viewer
        self._last_look: FigureLook | None = None
        actions: dict[str, Callable[[], object]] = {
            "Figure of the views…": self.ask_figure,
            "Montage of slices…": self._ask_montage,
            "Turning animation…": self._ask_animation,
            "Views to the report": self._add_to_report,
        }
        menu.addSeparator()
        self.entries: dict[str, QAction] = {text: menu.addAction(text, act) for text, act in actions.items()}
        menu.aboutToShow.connect(lambda: self.entries["Turning animation…"].setEnabled(self._has_scene))
        viewer.export_asked.connect(self.ask_figure)

    def ask_figure(self, views: str = "") -> None:
        """`views` are those to suggest; by default, the ones on the screen."""
        views = views or self._viewer.toolbar.arrangement.value()
        dialog = ViewsDialog(self._page, views, self._look, has_scene=self._has_scene)
        if (settings := dialog.ask()) and (path := self._ask_path("views", dialog.format.value())):
            self._last_look = look = dialog.look.value(titles=settings.with_title)
            self._write(path, *self._panels(dialog.views.value()), look, settings)

    def _ask_montage(self) -> None:
        display, views = self._viewer.display, self._viewer.toolbar.arrangement.value()
        if display is None:
            return
        segments = display.segments.bottom_to_top if display.segments else []
        boxes = [each.region.box for each in segments if each.visible]
        dialog = MontageDialog(
            self._page, views, replace(self._look, crosshair=False), has_segments=bool(boxes)
        )
        if not ((settings := dialog.ask()) and (path := self._ask_path("montage", dialog.format.value()))):
            return
        self._last_look = look = dialog.look.value(titles=settings.with_title)
        first = self._slice_panel(self._viewer.sets[0], display, dialog.plane.value(), "")
        axis, slicing = first.slicing.axes[0], first.slicing
        reach = enclosing(*boxes)[axis] if dialog.follows_segments.value() else slice(0, slicing.count)
        panels: list[Panel] = []
        from_the_top = spread_slices(reach, dialog.count.value())[:: -slicing.signs[0]]  # as scrolled
        for index in from_the_top:
            i, j, k = (index if each == axis else display.voxel[each] for each in range(3))
            panels.append(replace(first, display=replace(display, voxel=(i, j, k)), tile=len(panels)))
        self._write(path, panels, min(dialog.columns.value(), len(panels)), look, settings)

    def _ask_animation(self) -> None:
        dialog = AnimationDialog(self._page, replace(self._look, crosshair=False))
        if not dialogs.show(dialog):
            return
        suffix, count, seconds = dialog.format.value(), dialog.frames.value(), dialog.seconds.value()
        look, width = replace(dialog.look.value(titles=True), segments=True), dialog.pixels.value()
        path = dialogs.save_file(
            self._page, "Export", f"{self._stem}-turning{suffix}", f"{ANIMATIONS[suffix]} (*{suffix})"
        )
        if path is None or self._viewer.display is None:
            return
        scenes, columns = self._panels("scene")
        painter = FigurePainter(look, width, max(1.0, width / 720), self._page.font())

        def work(progress: Progress) -> None:
            with painter:
                frames = [
                    painter.draw(_turned(scenes, 360 * number / count), columns, progress.step(number, count))
                    for number in range(count)
                ]
            write_bytes(path, animation_bytes(frames, seconds, suffix))

        self._page.export(path, work, kernels="")

    def _add_to_report(self) -> None:
        if (item := self._page.study.volume) is None or self._viewer.display is None:
            return
        panels, columns = self._panels(self._viewer.toolbar.arrangement.value())
        draw = self._drawing(panels, columns, replace(self._look, background="white"), _REPORT_SETTINGS)

        def done(pixels: np.ndarray) -> None:
            picture = Picture(f"Views of {item.name}", pixels)
            result: Result[None] = Result(
                SCREENSHOT, picture.title, fingerprints(item), figures=[picture], simulated=item.simulated
            )
            self._records.keep(item, "the picture for the report", result)
            self._page.shell.tell("The report will show these views.")

        self._page.run("Drawing the views", draw, done, kernels="")

    @property
    def _has_scene(self) -> bool:
        return not self._viewer.sets[0].scene.problem

    @property
    def _look(self) -> FigureLook:
        """As it was last chosen. Before that, a legend is suggested where it is short."""
        display = self._viewer.display
        shown = (
            [each for each in display.segments.bottom_to_top if each.visible]
            if display and display.segments
            else []
        )
        return self._last_look or FigureLook(legend=0 < len(shown) <= _MAX_NAMES_UNASKED)

    @property
    def _stem(self) -> str:
        item = self._page.study.volume
        return item.name.removesuffix(".gz").removesuffix(".nii").removesuffix(".nrrd") if item else "volume"

    def _ask_path(self, part: str, suffix: str) -> Path | None:
        path = ask_where(self._page, f"{self._stem} {part}", [suffix])
        return path if self._viewer.display is not None else None

    def _panels(self, views: str) -> tuple[list[Panel], int]:
        """Those of each run in turn, and how many go in a row."""
        viewer, panels = self._viewer, list[Panel]()
        for each, (name, display) in zip(viewer.sets, viewer.displays.items(), strict=False):
            panels += [
                self._slice_panel(each, display, plane, name) for plane in PLANES if views in (plane, "all")
            ]
            if views == "scene" or (views == "all" and self._has_scene):
                is_alone = views == "scene" and each.scene.isVisible()
                size = (each.scene.width(), each.scene.height()) if is_alone else _USUAL_SCENE_SIZE
                panels.append(
                    ScenePanel(FrameRequest(display, viewer.scene_bar.options, viewer.camera, size), name)
                )
        return panels, {4: 2, 6: 3, 8: 4}.get(len(panels), len(panels))

    def _slice_panel(self, views: ViewSet, display: Display, plane: str, name: str) -> SlicePanel:
        view, panel = views.slices[plane], SlicePanel(display, plane, name)
        seen = view.to_screen().inverted()[0].mapRect(QRectF(view.rect())) & panel.whole
        return panel if seen.isEmpty() else replace(panel, seen=seen)

    def _drawing(
        self, panels: Sequence[Panel], columns: int, look: FigureLook, settings: FigureSettings
    ) -> Callable[[Progress], np.ndarray]:
        density = settings.font_inches * settings.dpi / FONT_PIXELS
        painter = FigurePainter(look, settings.width_pixels, density, self._page.font())

        def draw(progress: Progress) -> np.ndarray:
            with painter:
                return painter.draw(panels, columns, progress)

        return draw

    def _write(
        self, path: Path, panels: Sequence[Panel], columns: int, look: FigureLook, settings: FigureSettings
    ) -> None:
        draw, write = (
            self._drawing(panels, columns, look, settings),
            partial(export_figure, settings=settings),
        )
        self._page.export(path, lambda progress: write(Picture("", draw(progress)), path), kernels="")


def spread_slices(reach: slice, count: int) -> list[int]:
    """The middles of `count` equal parts of `reach`, or all its slices if they are fewer."""
    middles = reach.start + (np.arange(count) + 0.5) * (reach.stop - reach.start) / count
    return np.unique(middles.astype(int)).tolist()


def animation_bytes(frames: Sequence[np.ndarray], seconds: float, suffix: str) -> bytes:
    """A GIF or an animated PNG that loops for ever."""
    from PIL import Image

    first, *rest = map(Image.fromarray, frames)
    # Each frame is cleared before the next, which would otherwise leave a trail on a clear background.
    kind, clearing = ("gif", 2) if suffix == ".gif" else ("png", 1)
    stream, duration = io.BytesIO(), round(1000 * seconds / len(frames))
    first.save(stream, kind, save_all=True, append_images=rest, duration=duration, loop=0, disposal=clearing)
    return stream.getvalue()


def _turned(panels: Sequence[Panel], degrees: float) -> list[Panel]:
    scenes = (panel for panel in panels if isinstance(panel, ScenePanel))
    return [
        replace(each, request=replace(each.request, camera=each.request.camera.orbited(degrees, 0)))
        for each in scenes
    ]
