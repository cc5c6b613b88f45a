"""A seeded user who does everything at random to the real window, and notes every fault."""

import os
import random
import re
import sys
import time
import traceback
import weakref
from collections import Counter, deque
from functools import partial
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QFileDialog,
    QInputDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
)

from benchmarks.walk_controls import TEXTS, Hands
from benchmarks.walk_inputs import write_inputs
from hipviewer.analyses.saved_study import load_study
from hipviewer.gui import dialogs
from hipviewer.gui.jobs import is_fault
from hipviewer.gui.merge_dialog import ask_to_merge
from hipviewer.gui.page_list import PAGES
from hipviewer.gui.pages.evaluate.readers.reading_room import ReadingRoom
from hipviewer.gui.pages.segment.form import EDIT, STROKES
from hipviewer.gui.widgets.image.view import ImageView
from hipviewer.gui.widgets.tabs import Tabs
from hipviewer.gui.window import MainWindow
from hipviewer.study.state import Selection
from hipviewer.study.storage.study_file import save_study

PATIENCE_CPU_SECONDS = 3
"""A job that has taken longer is cancelled, so that no step starts minutes of training."""
_ASKS_FOR_INPUT = ("Open", "Load", "Folder to archive")


class Walker:
    """Use it as a context manager. `faults` holds each fault's traceback, with the actions before it."""

    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.inputs, self.outputs = write_inputs(folder / "in"), folder / "out"
        self.outputs.mkdir()
        self.faults, self.counts, self.history = [], Counter(), deque(maxlen=20)
        self.studies = weakref.WeakSet()
        self.hands, self._job_starts = Hands(self.random, self.history), {}
        self.weights = {
            self.use_control: 80, self.switch_page: 8, self.switch_view: 8, self.run_page: 6, self.wait: 12,
            self.open_good: 5, self.drop: 3, self.train: 1, self.cancel: 2, self.choose_item: 3, self.delete: 2,
            self.save: 2, self.reopen: 1, self.check_storage: 1, self.new_study: 0.3, self.close: 0.5,
            self.use_menu_bar: 2, self.report: 0.5, self.resize: 1, self.merge: 0.5, self.curate: 1.5,
            self.review: 1.5, self.read_cases: 1, self.alter: 1, self.export_view: 1, self.edit_segments: 3,
            self.segment_cohort: 1, self.sweep: 0.5, self.restore: 0.7, self.export_segments: 0.7,
        }  # fmt: skip

    def __enter__(self):
        self._former_folder = Path.cwd()
        os.chdir(self.outputs)  # text that is typed at random may name an output
        self._replaced = dialogs.ask, sys.excepthook
        dialogs.ask, sys.excepthook = self.answer, lambda kind, error, trace: self.note_fault(error)
        self.open_window()
        return self

    def __exit__(self, *_):
        self.window.shut_down(discard=True)
        self.window.deleteLater()
        self.breathe()
        QApplication.clipboard().clear()  # off screen, Qt would free a copied table after Python has ended
        dialogs.ask, sys.excepthook = self._replaced
        os.chdir(self._former_folder)

    def step(self):
        [action] = self.random.choices(list(self.weights), list(self.weights.values()))
        self.counts[action.__name__] += 1
        self.studies.add(self.window.study)
        self.history.append(f"{self.window.pages.current_name}: {action.__name__}")
        try:
            action()
            self.follow_popup()
        except Exception as error:
            self.note_fault(error)
        self.breathe()
        self.cancel_long_jobs()
        if not self.window.isVisible():
            self.window.deleteLater()
            self.open_window()

    def follow_popup(self):
        if isinstance(popup := QApplication.activePopupWidget(), QMenu):
            popup.close()
            self.hands.use_menu(popup)

    def cancel_long_jobs(self):
        now, saver = time.process_time(), self.window.controller.autosaver
        jobs = [job for job in self.window.jobs.active() if job.mode == "listed" and job.owner is not saver]
        self._job_starts = {job: self._job_starts.get(job, now) for job in jobs}
        for job, start in self._job_starts.items():
            if now - start > PATIENCE_CPU_SECONDS:
                job.cancel()

    def breathe(self, seconds=0.0):
        time.sleep(seconds)
        QApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if popup := QApplication.activePopupWidget():
            popup.close()

    def settle(self, seconds):
        """Says whether every job ended in time."""
        deadline, quiet = time.monotonic() + seconds, 0
        while quiet < 3 and time.monotonic() < deadline:
            self.breathe(0.002)
            quiet = quiet + 1 if self.window.jobs.idle else 0
        return quiet == 3

    def note_fault(self, error):
        self.faults.append("".join(traceback.format_exception(error)) + "after " + "; ".join(self.history))

    def open_window(self):
        self._job_starts = {}  # they would keep the former window in memory
        self.window = MainWindow()
        self.window.jobs.faulted.connect(lambda error: is_fault(error) and self.note_fault(error))
        self.window.show()
        self.window.resize(1366, 730)
        self.window.go("data")

    def answer(self, dialog, read):
        choice = self.random.choice
        self.history.append(f"dialog {dialog.windowTitle()!r}")
        if self.random.random() < 0.15:
            return None
        if isinstance(dialog, QFileDialog):
            return [self.path_for(dialog)]
        if isinstance(dialog, QInputDialog):
            return choice(TEXTS)
        if isinstance(dialog, QMessageBox):
            choice(dialog.buttons()).click()
            return read()
        for field in dialog.findChildren(QLineEdit):
            if Path(field.text()).is_absolute():  # a suggested output, which would be in the user's folders
                field.setText(str(self.outputs / f"suggested {self.counts.total()}"))
        dialog.show()
        for _ in range(self.random.randint(1, 24 if isinstance(dialog, ReadingRoom) else 5)):
            self.hands.use_control(dialog)
            self.breathe(0.01)
        self.hands.accept(dialog)
        dialog.hide()
        return read() if dialog.result() else None

    def path_for(self, dialog):
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            chosen = self.random.choice(dialog.nameFilters() or [""])
            suffix = chosen.partition("*.")[2].replace(")", " ").partition(" ")[0] or dialog.defaultSuffix()
            folder = self.outputs if self.random.random() < 0.9 else self.inputs[0] / "unwritable"
            return folder / f"résultat {self.random.randrange(3)}.{suffix}"
        made = sorted(self.outputs.glob("résultat*"))
        if dialog.fileMode() != QFileDialog.FileMode.Directory:
            patterns = re.findall(r"\*[^ )]*", "".join(dialog.nameFilters()[:1]))
            fitting = [path for path in [*self.inputs, *made] if any(map(path.match, patterns))]
            return self.random.choice(fitting if fitting and self.random.random() < 0.8 else self.inputs)
        if dialog.windowTitle().startswith(_ASKS_FOR_INPUT):
            return self.random.choice(
                [path for path in [*self.inputs, *self.outputs.iterdir()] if path.is_dir()]
            )
        folder = self.outputs / f"folder {self.counts.total()}"
        folder.mkdir(exist_ok=True)
        return folder

    def open_inputs(self, *names):
        for name in names:
            self.window.open_paths([self.inputs[0].parent / name])
            self.settle(5)

    def turn_to(self, name):
        """The page, once it is built, or None if that takes too long."""
        self.window.go(name)
        self.settle(5)
        return self.window.pages.built.get(name) if self.window.pages.current_name == name else None

    def work_on(self, page, *moves):
        """Make several of these moves in a row, some of them before the last one's job has ended."""
        for _ in range(self.random.randint(3, 8)):
            if self.window.pages.current is not page:
                return
            self.random.choice(moves)(page)
            self.follow_popup()
            self.settle(self.random.choice([0.005, 0.2]))

    def draw_on_image(self, page):
        if views := _images_in_sight(page):
            self.hands.gesture(self.random.choice(views), ["drag", "drag", "drag", "click", "click", "key"])

    # The actions.

    def use_control(self):
        self.hands.use_control(self.window.pages.current)

    def use_menu_bar(self):
        self.hands.use_menu(self.window)

    def switch_view(self):
        """Straight to a view, however deep in its group."""
        if isinstance(tabs := getattr(self.window.pages.current, "tabs", None), Tabs) and tabs.isVisible():
            views = [view for view in tabs.views if _is_offered(view)]
            tabs.show_view(self.random.choice(views))
            self.settle(0.2)
            self.work_on(self.window.pages.current, self.hands.use_control)

    def switch_page(self):
        self.window.rail.buttons[self.random.choice(list(PAGES))].click()

    def run_page(self):
        self.window.go(self.window.pages.current_name, lambda page: page.run_default())

    def wait(self):
        self.settle(self.random.choice([0.02, 0.2, 1.0]))

    def open_good(self):
        """Open whichever of a data set, a model and a volume is lacking."""
        study, folder = self.window.study, self.inputs[0].parent
        names = {
            "dataset": self.random.choice(["régions"] * 3 + ["films/boxes.csv"]),
            "model": "model.hip",
            "volume": "phantom.nii.gz",
        }
        for kind, name in names.items():
            if study.current(kind) is None:
                self.window.open_paths([folder / name])

    def drop(self):
        files = QMimeData()
        paths = [*self.inputs, *sorted(self.outputs.glob("résultat*"))]
        paths = self.random.sample(paths, self.random.choice([1, 1, 1, 2]))
        self.history.append(" and ".join(path.name for path in paths))
        files.setUrls([QUrl.fromLocalFile(path) for path in paths])
        held = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, files, *held))

    def train(self):
        def start(page):
            page.form.settings.fields["iterations"].setValue(self.random.randint(1, 3))
            page.run_default()

        self.window.go("train", start)

    def curate(self):
        if (page := self.turn_to("data")) and (item := self.window.study.dataset) and item.value.rois:
            self.window.study.select(Selection(item.id, self.random.randrange(len(item.value.rois))))
            self.breathe()
            self.work_on(page, self.hands.press_shortcut, self.draw_on_image)

    def review(self):
        """Loaded marks lead to a review sooner than a scan does."""
        if not self.window.study.results_of("evaluate/marks"):
            self.open_inputs("films/boxes.csv", "marks.csv")
        if page := self.turn_to("evaluate"):
            page.tabs.show_view(page.scan)
            self.settle(1)
            self.work_on(page, self.hands.press_shortcut, self.hands.press_shortcut, self.draw_on_image)

    def read_cases(self):
        self.open_inputs("reading")
        if page := self.turn_to("evaluate"):
            page.reading.action.click()

    def alter(self):
        self.open_good()
        self.settle(5)
        if page := self.turn_to("synthesize"):
            page.tabs.show_view(page.alteration)
            self.settle(1)
            self.work_on(page, self.draw_on_image, self.hands.use_control)

    def edit_segments(self):
        def take_tool(page):
            tools = [tool for tool in page.viewer.toolbar.tools.values() if tool.isVisible()]
            for tool in self.random.sample(tools, min(1, len(tools))):
                self.history.append(tool.accessibleName())
                tool.click()
                self.hands.use_control(page, page.form.edits)
                self.draw_on_image(page)

        if self.window.study.volume is None:
            self.open_inputs("phantom.nii.gz")
        if not self.window.study.results_of("segment/run"):
            self.open_inputs(self.random.choice(["phantom.seg.nrrd", "labels.nii.gz"]))
        if page := self.turn_to("segment"):
            page.tabs.setCurrentIndex(0)
            page.form.mode.setCurrentIndex(self.random.choice([STROKES, EDIT, EDIT]))
            hands = self.hands
            self.work_on(
                page, take_tool, take_tool, self.draw_on_image, hands.press_shortcut, hands.use_control
            )

    def segment_cohort(self):
        if page := self.turn_to("segment"):
            page.open_paths([self.inputs[0].parent / "cases.csv"])
            self.settle(5)
            page.run_default()
            self.settle(5)
            self.work_on(page, partial(self.hands.use_control, part=page.cohort), self.hands.use_control)

    def sweep(self):
        self.open_good()
        if page := self.turn_to("segment"):
            page.tabs.setCurrentIndex(page.tabs.count() - 1)
            self.work_on(page, partial(self.hands.use_control, part=page.sweeps))

    def export_segments(self):
        pairs = ("phantom.nii.gz", "labels.nii.gz"), ("series", "series-labels.nii.gz")
        self.open_inputs(*self.random.choice(pairs))
        if page := self.turn_to("segment"):
            self.work_on(page, lambda page: self.hands.use_menu(page.exports))

    def restore(self):
        self.open_inputs(self.random.choice(["films.hipa", "films.hipa", "cut.hipa"]))
        if page := self.turn_to("compress"):
            self.work_on(page, self.hands.use_control)

    def export_view(self):
        """Its button shows only under the pointer."""
        if views := _images_in_sight(self.window.pages.current):
            QTest.keyClick(self.random.choice(views), Qt.Key.Key_E, Qt.KeyboardModifier.ControlModifier)

    def merge(self):
        ask_to_merge(self.window)

    def cancel(self):
        self.window.job_bar.poll()
        for row in list(self.window.job_bar.rows.values())[:1]:
            row.cancel.click()

    def choose_item(self):
        self.hands.gesture(self.window.study_list)

    def delete(self):
        if items := list(self.window.study.items.values()):
            menu = self.window.study_list.menu_for(self.random.choice(items))
            menu.actions()[-1].trigger()
            menu.deleteLater()

    def save(self):
        self.random.choice([self.window.controller.save] * 3 + [self.window.controller.ask_save_as])()

    def reopen(self):
        if studies := sorted(self.outputs.glob("résultat*.hipstudy")):
            self.window.open_paths([self.random.choice(studies)])

    def check_storage(self):
        """Whatever the walk has made must come back from a file."""
        study, path = self.window.study.snapshot(), self.outputs / "checked"
        save_study(study, path)
        opened = load_study(path)
        assert opened.file is not None, opened.notes
        assert opened.study.results.keys() == study.results.keys(), opened.notes

    def new_study(self):
        self.window.controller.new()

    def close(self):
        self.window.close()

    def report(self):
        self.window.ask_write_report()

    def resize(self):
        self.window.resize(self.random.randint(700, 1600), self.random.randint(450, 900))


def _images_in_sight(page):
    return [view for view in page.findChildren(ImageView) if view.isVisible()]


def _is_offered(view):
    tabs = view.parent().parent()
    return tabs.isTabVisible(tabs.indexOf(view))
