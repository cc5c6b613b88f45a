"""The interpreter's settings that keep Qt and worker threads at peace."""

import ctypes
import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer

_SWITCH_SECONDS = 0.0005
_COLLECT_MS = 500
_M_ARENA_MAX = -8
_frozen_modules = 0


class Collector(QObject):
    """Collects garbage from a timer of the window's thread. On a worker, it would destroy widgets there."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        timer = QTimer(self, interval=_COLLECT_MS)
        timer.timeout.connect(self.collect)
        timer.start()

    def collect(self) -> None:
        freeze_imports()
        young, middle, old = gc.get_count()
        if young > 700:
            gc.collect(2 if old >= 3 else 1 if middle >= 3 else 0)


class OnceDrawn(QObject):
    """Calls `then` once the window has drawn whatever has changed, unless `parent` is gone by then.

    Work that starts any sooner takes the cores from that drawing, which then lasts several times as long.
    """

    def __init__(self, parent: QObject, then: Callable[[], object]) -> None:
        super().__init__(parent)
        self._then: Any = then
        after_painting = Qt.EventPriority.LowEventPriority.value - 1
        QCoreApplication.postEvent(self, QEvent(QEvent.Type.User), after_painting)

    def customEvent(self, event: QEvent) -> None:
        then, self._then = self._then, None
        self.deleteLater()
        then()


def freeze_imports() -> None:
    """After a heavy import, put all that lives beyond the collector's reach, which keeps its pauses short."""
    global _frozen_modules
    if not gc.isenabled() and len(sys.modules) > _frozen_modules + 100:
        _frozen_modules = len(sys.modules)
        gc.freeze()


def collect_until_gone(reference: Callable[[], object]) -> None:
    """Free what a weak reference points to, even if it was alive at a freeze. Only that case takes long."""
    gc.collect()
    if reference() is not None:
        gc.unfreeze()
        gc.collect()
        gc.freeze()


def share_interpreter_promptly() -> None:
    """A frame takes the interpreter's lock many times, and by default waits 5 ms for it each time."""
    sys.setswitchinterval(_SWITCH_SECONDS)


def limit_heaps() -> None:
    """glibc gives each thread a heap, and each keeps what its largest job needed. One a core is enough."""
    if mallopt := _glibc_function("mallopt"):
        mallopt(_M_ARENA_MAX, max(2, os.cpu_count() or 1))


def return_freed_memory() -> None:
    if malloc_trim := _glibc_function("malloc_trim"):
        malloc_trim(0)


def _glibc_function(name: str) -> Callable[..., int] | None:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None
