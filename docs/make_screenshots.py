"""Regenerates docs/images/<page>.png from the demo: `python -m docs.make_screenshots [FOLDER]`."""

import sys
from pathlib import Path

from PIL import Image
from PySide6.QtWidgets import QTabWidget

from benchmarks.window import pause, settle, shown_window, wait_until
from hipviewer.gui.page_list import PAGES


def capture(window, path):
    settle(window)
    pause(4 if path.stem == "segment" else 0.5)  # the 3-D view is drawn by another process
    window.statusBar().clearMessage()
    window.grab().save(str(path))
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        path, optimize=True
    )


def capture_tabs(window, tabs, stem):
    for index in filter(tabs.isTabVisible, range(tabs.count())):
        tabs.setCurrentIndex(index)
        if isinstance(tabs, QTabWidget) and isinstance(tabs.currentWidget(), QTabWidget):
            capture_tabs(window, tabs.currentWidget(), f"{stem}-{index}")
        else:
            capture(window, Path(f"{stem}-{index}.png"))


def main(folder, every_tab):
    folder.mkdir(parents=True, exist_ok=True)
    with shown_window() as (window, _):
        window.demo.start()
        wait_until(lambda: not window.demo.running)
        for name in PAGES:
            window.go(name)
            capture(window, folder / f"{name}.png")
            page = window.pages.built[name]
            if every_tab and (tabs := getattr(page, "tabs", None) or page.findChild(QTabWidget)):
                capture_tabs(window, tabs, folder / name)


if __name__ == "__main__":
    # Given a folder of its own, it also captures every tab, for looking the window over.
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("images"), bool(sys.argv[1:]))
