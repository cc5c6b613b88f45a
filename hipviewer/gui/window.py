"""The main window: the rail, the list of open items, the pages and the status bar."""

import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QWidget

from hipviewer.files import InputFiles, output_rules
from hipviewer.gui import dialogs, file_actions, help, runtime
from hipviewer.gui.compiler import Compiler
from hipviewer.gui.demo import Demo
from hipviewer.gui.jobs import Job, Jobs, is_fault
from hipviewer.gui.menus import MenuEntry, add_menus, recent_menu
from hipviewer.gui.merge_dialog import ask_to_merge
from hipviewer.gui.page_list import PAGES
from hipviewer.gui.page_stack import PageStack
from hipviewer.gui.study_controller import StudyController
from hipviewer.gui.study_list import StudyList
from hipviewer.gui.undo_stacks import UndoStacks
from hipviewer.gui.widgets.controls import button, column
from hipviewer.gui.widgets.job_bar import JobBar
from hipviewer.gui.widgets.messages import Banner
from hipviewer.gui.widgets.rail import NARROW_WIDTH, Rail
from hipviewer.study.state import Item, Selection, Study

_USUAL_SIZE = QSize(1440, 860)
_DOCK_WIDTH = 200
_WIDTH_FOR_LIST = 1200
_MESSAGE_MS = 8000
_TIDY_DELAY_MS = 2000


class MainWindow(QMainWindow):
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.study, self.undo_stacks = Study(), UndoStacks()
        self.jobs = Jobs(self)
        self.jobs.faulted.connect(self.show_fault)
        self.compiler = Compiler()
        self.banner, self.rail, self.job_bar = Banner(), Rail(), JobBar(self.jobs)
        self.pages, self.study_list = PageStack(self), StudyList(self)
        self.controller, self.demo = StudyController(self), Demo(self)
        self._closed = False
        self._input_files: tuple[object, InputFiles] = None, InputFiles()
        self._rules = ExitStack()
        self._rules.enter_context(output_rules(overwrite=True, inputs=self._protected_files))

        self.setCentralWidget(column(self.pages, self.banner, spacing=0))
        self.statusBar().addPermanentWidget(self.job_bar)
        self.statusBar().setSizeGripEnabled(False)
        self._add_docks()
        self._add_menus()
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)

        self.rail.chosen.connect(self.go)
        self.pages.shown.connect(lambda name: self.rail.buttons[name].setChecked(True))
        self.demo.finished.connect(self._demo_finished)
        self.study.subscribe(self.study_list.follow)
        self.study_list.follow("items")
        self.show_title()
        self._restore_window()

    # What pages ask of the window.

    def go(self, name: str, then: Callable[[Any], object] | None = None) -> None:
        self.pages.go(name, then)

    def show_roi(self, dataset: str, index: int) -> None:
        if dataset in self.study.items:
            self.study.make_current(dataset)
            self.study.select(Selection(dataset, index))
            self.go("data")

    def tell(self, message: str) -> None:
        self.statusBar().showMessage(message, _MESSAGE_MS)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open anything: a study, models, compressed images, scores or data."""
        file_actions.open_paths(self, self.controller, paths)

    def ask_open_folder(self) -> None:
        if folder := dialogs.open_folder(self, "Open a folder"):
            self.open_paths([folder])

    def ask_open_files(self) -> None:
        if paths := dialogs.open_files(self, "Open images, tables, volumes, models or a study"):
            self.open_paths(paths)

    def ask_open_model(self) -> None:
        file_actions.ask_open_model(self)

    def ask_save_model(self, item: Item[Any]) -> None:
        file_actions.ask_save_model(self, item)

    def start_demo(self) -> None:
        self.controller.new(self.demo.start)

    # What the menus and the controller ask of it.

    def ask_write_report(self) -> None:
        saved = self.controller.autosaver.path
        file_actions.ask_write_report(self, saved.stem if saved else "")

    def set_study(self, study: Study, layout: Mapping[str, Any]) -> None:
        self.stop_work()
        self.pages.clear()
        self.banner.clear()
        self.study.unsubscribe_all()
        self.undo_stacks = UndoStacks()
        former, self.study = weakref.ref(self.study), study
        QTimer.singleShot(_TIDY_DELAY_MS, self, lambda: self._free(former))
        study.subscribe(self.study_list.follow)
        self.study_list.follow("items")
        if isinstance(layout.get("pages"), dict):
            self.pages.layouts.update(layout["pages"])
        self.go(next((name for name in PAGES if name == layout.get("page")), "data"))

    def layout_record(self) -> dict[str, Any]:
        return {"page": self.pages.current_name, "pages": self.pages.current_layouts()}

    def show_title(self) -> None:
        autosaver = self.controller.autosaver
        name = autosaver.path.stem if autosaver.path else "Untitled study"
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – hipviewer")
        self.setWindowModified(autosaver.unsaved)

    def stop_work(self) -> None:
        """Cancel what the user started, but no save."""
        self.demo.stop()
        for job in self.jobs.active():
            if job.mode == "listed" and job.owner is not self.controller.autosaver:
                job.cancel()

    def toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def reset_layout(self) -> None:
        self.restoreState(self._first_state)
        self.resizeDocks([self._rail_dock], [_DOCK_WIDTH], Qt.Orientation.Horizontal)
        self.pages.reset_layouts()

    def show_fault(self, error: BaseException) -> None:
        if is_fault(error):
            traceback.print_exception(error)
        self.banner.error(error)

    def shut_down(self, *, discard: bool = False) -> None:
        """Stop everything, with no question. Without `discard`, unsaved work is left for the next start."""
        if self._closed:
            return
        self._closed = True
        self._remember_window()
        self.hide()
        self.demo.stop()
        self.controller.autosaver.stop()
        self.jobs.cancel_all()
        self.pages.clear()
        self.study.unsubscribe_all()  # a dialog may outlive the pages
        self.compiler.stop()
        self.jobs.close()
        self.controller.close(discard=discard)
        self._rules.close()

    # Events.

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self._closed)
        if not self._closed:
            self.controller.leave(lambda: QTimer.singleShot(0, self, self._close_for_good))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.controller.check_files()
        super().changeEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the sender would delete the files
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        QTimer.singleShot(0, self, lambda: self.open_paths(paths))  # a dialog would hold the sender up

    def _protected_files(self) -> InputFiles:
        """The study's inputs and its own file. A worker asks for them before it replaces any file."""
        autosaver = self.controller.autosaver
        state = autosaver.session.recovery_file, autosaver.edits, autosaver.path
        if self._input_files[0] != state:
            own_file = [autosaver.path] if autosaver.path else []
            self._input_files = state, InputFiles([*self.study.input_files(), *own_file])
        return self._input_files[1]

    def _free(self, former: "weakref.ref[Study]") -> None:
        if self.jobs.winding_down:  # a cancelled worker still holds the study
            QTimer.singleShot(_TIDY_DELAY_MS, self, lambda: self._free(former))
            return
        runtime.collect_until_gone(former)
        self.jobs.start(Job("", lambda progress: runtime.return_freed_memory(), mode="background"))

    def _close_for_good(self) -> None:
        self.shut_down(discard=True)
        self.close()
        self.closed.emit()

    def _demo_finished(self) -> None:
        autosaver = self.controller.autosaver
        if autosaver.path is None and all(
            item.simulated and not item.edited for item in self.study.items.values()
        ):
            autosaver.regard_as_saved()
            autosaver.save()

    def _add_menus(self) -> None:
        controller = self.controller
        file_menu: list[MenuEntry | QMenu | None] = [
            MenuEntry("Open &folder…", self.ask_open_folder, "Ctrl+Shift+O"),
            MenuEntry("&Open files…", self.ask_open_files, "Ctrl+O"),
            MenuEntry("Open &model…", self.ask_open_model),
            MenuEntry("Open s&tudy…", controller.ask_open),
            recent_menu(self, self.open_paths),
            MenuEntry("Mer&ge data sets…", lambda: ask_to_merge(self)),
            None,
            MenuEntry("&New study", controller.new, "Ctrl+N"),
            MenuEntry("&Save study", controller.save, "Ctrl+S"),
            MenuEntry("Save study &as…", controller.ask_save_as, "Ctrl+Shift+S"),
            MenuEntry("&Locate moved images…", controller.ask_locate),
            None,
            MenuEntry("&Report…", self.ask_write_report, "Ctrl+P"),
            None,
            MenuEntry("&Quit", self.close, "Ctrl+Q"),
        ]
        pages = enumerate(PAGES.values(), 1)
        view_menu = [
            *(MenuEntry(page.title, partial(self.go, page.name), f"Ctrl+{number}") for number, page in pages),
            None,
            MenuEntry("Show or hide the study &list", self.study_dock.toggleViewAction().trigger, "Ctrl+B"),
            MenuEntry("&Full screen", self.toggle_full_screen, "F11"),
            MenuEntry("&Reset layout", self.reset_layout),
        ]
        help_menu = [
            MenuEntry("&Keys and mouse", lambda: help.list_shortcuts(self, self.jobs), "F1"),
            MenuEntry("Open the &demo", self.start_demo),
            MenuEntry("&About hipviewer", lambda: help.show_about(self)),
        ]
        add_menus(self, {"&File": file_menu, "&View": view_menu, "&Help": help_menu})

    def _add_docks(self) -> None:
        self._rail_dock, self.study_dock = QDockWidget("Pages", self), QDockWidget("Study", self)
        self._rail_dock.setTitleBarWidget(QWidget())
        self._rail_dock.setWidget(self.rail)
        report = button("Report…", self.ask_write_report, icon="file-document-outline")
        report.setToolTip("See the ticked results as a paper's results and methods, and save them.")
        contents = column(self.study_list, column(report, margin=8), spacing=0)
        contents.setObjectName("study")
        self.study_dock.setWidget(contents)
        self.study_dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
        for dock in (self._rail_dock, self.study_dock):
            dock.setObjectName(dock.windowTitle())
            self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, dock)
        self._fit_rail(True)
        self.study_dock.toggleViewAction().toggled.connect(self._fit_rail)
        self.resizeDocks([self._rail_dock], [_DOCK_WIDTH], Qt.Orientation.Horizontal)
        self._first_state = self.saveState()

    def _fit_rail(self, with_list: bool) -> None:
        """Without the list, the rail shrinks to its icons and leaves the room to the images."""
        with_list = with_list or not self.study_dock.isHidden()
        self.rail.setMaximumHeight(self.rail.sizeHint().height() if with_list else self.maximumHeight())
        self.rail.setFixedWidth(_DOCK_WIDTH if with_list else NARROW_WIDTH)
        if with_list:
            self.rail.setMaximumWidth(self.maximumWidth())

    def _restore_window(self) -> None:
        settings = QSettings()
        geometry, state = settings.value("geometry"), settings.value("docks")
        on_screen = QGuiApplication.platformName() != "offscreen"
        room = self.screen().availableSize() if on_screen else _USUAL_SIZE * 2
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(_USUAL_SIZE.boundedTo(room))
            if room.width() <= _USUAL_SIZE.width():
                self.setWindowState(Qt.WindowState.WindowMaximized)
        if (
            not (isinstance(state, QByteArray) and self.restoreState(state))
            and room.width() < _WIDTH_FOR_LIST
        ):
            self.study_dock.hide()
        self._fit_rail(False)

    def _remember_window(self) -> None:
        settings = QSettings()
        settings.setValue("geometry", self.saveGeometry())
        settings.setValue("docks", self.saveState())
        self.pages.remember_layouts()
