"""The Compress page: HIP beside the standard codecs, on an ROI, a mammogram or a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker

from hipviewer.analyses.compress.compare import CompareRequest, image_title, run_compare
from hipviewer.analyses.compress.files import SUFFIX
from hipviewer.analyses.compress.image import CodecTestImage
from hipviewer.analyses.compress.safe_loss import has_findings_only
from hipviewer.analyses.compress.stored import OF_DATASET, OF_IMAGE, SAFE_LOSS, CompareDetails
from hipviewer.analyses.held_out import unseen_indices
from hipviewer.codec.coding import PAPER
from hipviewer.codec.standards import JPEG
from hipviewer.datasets.dataset import Roi
from hipviewer.datasets.privacy.paths import hidden_like
from hipviewer.figures.plot import Picture, Plot, Table
from hipviewer.gui import dialogs
from hipviewer.gui.jobs import Job
from hipviewer.gui.page import Page
from hipviewer.gui.pages.compress import archives
from hipviewer.gui.pages.compress.files import HipzActions, open_decoders
from hipviewer.gui.pages.compress.form import FILE, MAMMOGRAM, ROI, CompressForm
from hipviewer.gui.pages.compress.images_tab import ImagesTab
from hipviewer.gui.pages.compress.safe_loss import SafeLossActions
from hipviewer.gui.pages.compress.viewing import Panes, make_panes
from hipviewer.gui.shell import Shell
from hipviewer.gui.unfinished import show_unfinished
from hipviewer.gui.widgets.controls import button
from hipviewer.gui.widgets.figure_grid import FiguresTab
from hipviewer.gui.widgets.tabs import Tabs
from hipviewer.io.window import Window
from hipviewer.model.model import Model
from hipviewer.progress import Progress
from hipviewer.study.result import Result
from hipviewer.study.state import Selection, roi_key

_DEMO_ROIS = 4
_DEMO_RATIOS = (8, 32, 128)
_SOURCE_NAMES = {ROI: "Selected ROI", MAMMOGRAM: "Its mammogram", FILE: "Opened file"}


@dataclass(frozen=True, eq=False)
class LoadedImage:
    """`note` is what its view must say of it."""

    image: CodecTestImage
    window: Window
    note: str

    @classmethod
    def of(cls, model: Model, roi: Roi, decoders: Sequence[Model], progress: Progress) -> "LoadedImage":
        loaded = CodecTestImage(model, roi, decoders=decoders)
        marks = {
            "Simulated": loaded.image.simulated,
            "Trained on": model.training_set.overlap([roi.patient], [loaded.hashes]).trained_on[0],
            "Already lossy": loaded.image.lossy,
        }
        return cls(loaded, loaded.image.display_window(), ", ".join(filter(marks.get, marks)))


class CompressPage(Page):
    def __init__(self, shell: Shell, name: str) -> None:
        super().__init__(shell, name)
        self.loaded: LoadedImage | None = None
        self.panes: Panes | None = None
        self._file: Path | None = None
        self._roi: Roi | None = None
        self._first_unseen: tuple[object, int] = None, 0
        self._large_panes: Job | None = None
        self._comparing: dict[str, Job] = {}
        self._interim: dict[str, Result[CompareDetails]] = {}

        self.images, self.tabs = ImagesTab(), Tabs()
        self.curves, self.tables, self.detection = FiguresTab(), FiguresTab(), FiguresTab()
        self.detection.table_rows = 5
        self.tabs.addTab(self.images, "Images")
        for tab, title in ((self.curves, "Curves"), (self.tables, "Tables"), (self.detection, "Detection")):
            self.tabs.addTab(tab, title)
        self.set_content(self.tabs)
        self.form = CompressForm(self, self._ask_image)
        self.files = HipzActions(self, lambda: self.images.rate)
        self.archives = archives.ArchiveActions(self)
        self.safe_loss = SafeLossActions(
            self, self.form, self.detection, partial(self._result_of, SAFE_LOSS), self._show_results
        )
        tip = "Measure every ticked codec over a range of rates."
        self.compare_button = self.panel.add_action(
            button("Compare", self._compare_and_show, icon="play", tip=tip, primary=True)
        )

        self.images.changed.connect(self._update_panes)
        self.images.grid.stepped.connect(self.form.number.stepBy)
        self.form.number.valueChanged.connect(self._select)
        self.form.source.currentIndexChanged.connect(self.refresh)
        self.form.scope.currentIndexChanged.connect(self.refresh)
        self.tabs.currentChanged.connect(self._show_results)
        for box in self.form.peers.values():
            box.toggled.connect(self._update_panes)

    def refresh(self) -> None:
        model, dataset, form = self.study.model, self.study.dataset, self.form
        if show_unfinished(self):
            return
        if model is None:
            actions = self.ways_to_a_model() | {
                "Archive folder…": self.archives.ask_to_archive,
                "Restore…": self.archives.ask_to_restore,
                "Decompress files…": self.files.ask_to_decompress,
            }
            text = "Comparing codecs takes a trained model. Archiving a folder, restoring and decompressing need none."
            self.show_empty("No model yet", text, actions)
            return
        sources = self._list_sources()
        if not sources and not self.study.results_of(OF_IMAGE, model):
            actions = {"Open image…": self._ask_image, "Open folder…": self.shell.ask_open_folder}
            self.show_empty("No image yet", "Choose an ROI, a mammogram or a data set.", actions, panel=True)
            return
        self.show_content()
        form.scope.set_options({"This image": OF_IMAGE} | ({"The data set": OF_DATASET} if dataset else {}))
        form.peers[PAPER].setEnabled(model.value.codec is not None)
        with QSignalBlocker(form.number):
            form.number.setMaximum(len(dataset.value.rois) if dataset else 1)
            form.number.setSuffix(f" of {form.number.maximum():,}")
            form.number.setValue((self._index() or 0) + 1)
        self._load(sources.get(form.source.value()), model.value)
        self._show_results()

    def show_selection(self) -> None:
        if self.study.selection is not None and self.form.source.value() == FILE:
            self.form.source.set_value(ROI)
        self.refresh()

    def show_result(self, result: Result[Any]) -> None:
        if result.kind == SAFE_LOSS:
            self.form.safe_loss.set_value(result.details.settings)
            self._go_to_safe_loss()
            return
        dataset = self.study.dataset
        keys = list(map(roi_key, dataset.value.rois)) if dataset and result.details.roi else []
        if dataset and result.details.roi in keys:
            self.form.source.set_value(ROI)
            self.study.select(Selection(dataset.id, keys.index(result.details.roi)))
        elif result.files and result.files[0].is_file():
            self._show_file(result.files[0])
        self.form.scope.set_value(result.kind)
        self._leave_images()

    def run_default(self) -> None:
        if self._shows_safe_loss:
            self.safe_loss.find()
        else:
            self._compare(self.form.scope.value())

    def fill_demo(self) -> None:
        self.catch_up()
        self._compare(OF_IMAGE)
        self._compare(OF_DATASET, _DEMO_ROIS)
        self.safe_loss.find(codecs=(JPEG,), ratios=_DEMO_RATIOS)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """One file is shown, where there is a model to compare with. Otherwise they are decompressed."""
        if paths[0].suffix.lower() == archives.SUFFIX:
            self.archives.open(paths[0])
            return
        is_hipz = paths[0].suffix.lower() == SUFFIX
        if is_hipz and (len(paths) > 1 or not open_decoders(self.study)):
            self.files.decompress(paths)
            return
        self.tabs.setCurrentWidget(self.images)
        self._show_file(paths[0])
        if is_hipz:
            save = "Save as image…", lambda: self.files.decompress(paths)
            self.banner.notice("The original shown is this .hipz file, decoded.", save)

    def shut_down(self) -> None:
        self.images.grid.flicker.stop()

    # Which image is shown.

    def _index(self) -> int | None:
        """The selected ROI of the current data set; or else one that the model has not seen."""
        model, dataset, selection = self.study.model, self.study.dataset, self.study.selection
        if model is None or dataset is None or not dataset.value.rois:
            return None
        if selection is not None and selection.dataset == dataset.id:
            return selection.index
        if self._first_unseen[0] != (model, dataset):
            self._first_unseen = (model, dataset), next(iter(unseen_indices(model, dataset)), 0)
        return self._first_unseen[1]

    def _list_sources(self) -> dict[str, Roi]:
        """The images that can be shown, which it offers in the form."""
        sources, index = {}, self._index()
        if self.study.dataset is not None and index is not None:
            roi = sources[ROI] = self.study.dataset.value.rois[index]
            if origin := roi.origin:
                name = Path(hidden_like(str(origin.path), roi.file)).name
                sources[MAMMOGRAM] = Roi(name, origin.path, patient=roi.patient, frame=origin.frame)
            elif roi.is_finding:
                sources[MAMMOGRAM] = replace(roi, box=None, mask=None)
        if self._file is not None:
            sources[FILE] = Roi(hidden_like(self._file.name, ""), self._file)
        self.form.source.set_options({_SOURCE_NAMES[kind]: kind for kind in sources})
        return sources

    def _select(self, number: int) -> None:
        if self.study.dataset is not None and self.form.source.value() != FILE:
            self.study.select(Selection(self.study.dataset.id, number - 1))

    def _ask_image(self) -> None:
        if path := dialogs.open_file(self, "Open an image"):
            self.open_paths([path])

    def _show_file(self, path: Path) -> None:
        self._file = path
        self.unload("image")  # the file may have changed since it was last shown
        with QSignalBlocker(self.form.source):
            self._list_sources()
            self.form.source.set_value(FILE)
        self.refresh()

    def _load(self, roi: Roi | None, model: Model) -> None:
        def show(loaded: LoadedImage) -> None:
            self.loaded, benchmark = loaded, loaded.image.benchmark
            self.banner.clear_error()
            self.images.grid.set_original(loaded.image.image, loaded.window, loaded.note)
            self.images.set_source(benchmark.peak.bit_length(), benchmark.is_large)
            self._update_panes()

        def failed(error: BaseException) -> None:
            self.images.grid.clear()
            self.banner.error(error)

        self._roi = roi
        self.form.name.setText(image_title(roi) if roi else "")
        if roi is None:
            self.unload("image")
            self.images.grid.clear()
        elif not self.load(
            "image",
            (roi, model),
            partial(LoadedImage.of, model, roi, open_decoders(self.study)),
            show,
            failed=failed,
        ):
            return
        if self.loaded is not None and (
            self.loaded.image.benchmark.is_large or self.form.source.value() != ROI
        ):
            self.images.grid.clear()  # it may be a while until the next one comes
        self.loaded = self.panes = None
        if self._large_panes is not None:
            self._large_panes.cancel()

    def _update_panes(self) -> None:
        if self.loaded is None:
            return
        image, tab, earlier = self.loaded.image, self.images, self.panes
        names = self.form.codecs(image.model)
        tab.set_codecs(names)
        work = partial(make_panes, image, tab.rate, names, tab.mode, earlier)

        def show(panes: Panes | None) -> None:
            if self.loaded is not None and self.loaded.image is image:
                self.panes = panes
                tab.grid.show_panes(panes, self.form.codecs(image.model), tab.mode, tab.pair)

        if image.benchmark.is_large:
            show(earlier if earlier and earlier.rate == tab.rate else None)
            self._large_panes = self.run("Compressing the image", work, show, interim=show, key="panes")
            return
        # Until an ROI's new panes come, the old ones stay: blanking them would make the slider flash.
        if not tab.grid.shown:
            show(None)
        self.run_latest("panes", work, show)

    # The curves and tables.

    def _compare_and_show(self) -> None:
        self.run_default()
        self._leave_images()

    def _leave_images(self) -> None:
        if self.tabs.currentWidget() is self.images:
            self.tabs.setCurrentWidget(self.curves)

    def _compare(self, kind: str, limit: int | None = None) -> None:
        model, is_of_image = self.study.model, kind == OF_IMAGE
        if model is None or not model.value.finished or (is_of_image and self._roi is None):
            return
        settings = self.form.settings.value(codecs=self.form.codecs(model.value))
        request = CompareRequest(
            model=model,
            dataset=None if is_of_image and self.form.source.value() == FILE else self.study.dataset,
            settings=replace(settings, limit=None if is_of_image else limit or settings.limit),
            roi=self._roi if is_of_image else None,
            with_auc=False,  # that of a few ROIs would mislead, and the Detection tab tests them all
            picture_rate=self.images.rate,
            decoders=open_decoders(self.study),
        )

        def interim(result: Result[CompareDetails]) -> None:
            self._interim[kind] = result
            self._show_results()

        self._interim.pop(kind, None)
        work = partial(run_compare, request)
        self._comparing[kind] = self.run(
            "Comparing codecs", work, self.keep, interim=interim, ended=self._show_results, key=kind
        )
        self._show_results()

    def _show_results(self) -> None:
        kind, tab, model = self.form.scope.value(), self.tabs.currentWidget(), self.study.model
        self.mark_stale(None)
        self._show_settings()
        if not isinstance(tab, FiguresTab) or model is None:
            return
        # An earlier comparison of the data set keeps the tab until safe ratios have been found.
        if self._shows_safe_loss and (self.safe_loss.has_something or self._result_of(OF_DATASET) is None):
            self.safe_loss.show()
            return
        is_running = kind in self._comparing and self._comparing[kind].active
        result = self._interim.get(kind) if is_running else self._result_of(kind)
        if result is None or model.id not in result.inputs or (is_running and tab is self.detection):
            text = (
                "Each codec is run at several rates and without loss, and every file is decoded and measured."
            )
            actions = {} if is_running else {"Run the comparison": self.run_default}
            if tab is self.detection and self.study.dataset is not None:
                actions["How much loss is safe?"] = self._go_to_safe_loss
            tab.show_empty("Comparing…" if is_running else "Nothing compared yet", text, actions)
            return
        self._show_comparison(tab, result, is_running)

    def _show_comparison(self, tab: FiguresTab, result: Result[CompareDetails], is_running: bool) -> None:
        details = result.details
        figures: dict[FiguresTab, Sequence[Plot | Table | Picture]] = {
            self.curves: details.curves,
            self.tables: details.tables,
            self.detection: details.detection,
        }
        heading = details.subject
        if is_running:
            heading += ", so far"
        if details.skipped:
            file, reason = details.skipped[0]
            heading += f". Skipped: {len(details.skipped):,}, such as {file}, which {reason}"
        tab.show_figures(heading, figures[tab])
        self.mark_stale(result, ("Compare again", self.run_default))
        if result.kind == OF_IMAGE and self._roi and details.subject != image_title(self._roi):
            self.stale_banner.notice(
                f"These figures are of {details.subject}.", ("Compare this image", self.run_default)
            )
        elif tab is self.detection and self.study.dataset is not None and not self.stale_banner.text:
            way = "Test it", self._go_to_safe_loss
            if self._shows_safe_loss:
                way = "Find safe ratios", self.run_default
            self.stale_banner.notice("The whole data set can show how much loss is safe.", way)

    def _show_settings(self) -> None:
        form, dataset, is_safe_loss = self.form, self.study.dataset, self._shows_safe_loss
        form.show_rows(
            number=form.source.value() in (ROI, MAMMOGRAM),
            sample=form.scope.value() == OF_DATASET and not is_safe_loss,
            safe_loss=is_safe_loss,
            mammograms=is_safe_loss and dataset is not None and has_findings_only(dataset.value),
        )
        self.compare_button.setText("Find safe ratios" if is_safe_loss else "Compare")

    # How much loss is safe, which is the Detection tab of a data set.

    @property
    def _shows_safe_loss(self) -> bool:
        return self.tabs.currentWidget() is self.detection and self.form.scope.value() == OF_DATASET

    def _go_to_safe_loss(self) -> None:
        self.form.scope.set_value(OF_DATASET)
        self.tabs.setCurrentWidget(self.detection)
        self._show_results()

    def _result_of(self, kind: str) -> Result[Any] | None:
        """The current one, if it is of this model and, but for one image, of this data set."""
        items = [self.study.model] if kind == OF_IMAGE else [self.study.model, self.study.dataset]
        result = self.study.current_result(kind, *items)
        return result if result and all(item and item.id in result.inputs for item in items) else None
