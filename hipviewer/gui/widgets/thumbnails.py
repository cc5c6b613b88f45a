"""A grid of thumbnails that costs only what is in sight, however many there are."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from hipviewer.datasets.dataset import Roi
from hipviewer.gui import theme
from hipviewer.gui.widgets.controls import plain_tip
from hipviewer.gui.widgets.curation import GalleryCurator
from hipviewer.gui.widgets.image.raster import to_qimage
from hipviewer.gui.widgets.job_owner import JobOwner
from hipviewer.gui.widgets.tiles import Tile, TilePictures
from hipviewer.io.window import Window

SIDES = (64, 256)
_GAP = 6


class ThumbnailGrid(QAbstractScrollArea):
    """Tiles by position. Click, Shift, Ctrl and the arrow keys select; Ctrl+wheel resizes.

    `picked` and `activated` (double click or Enter) tell of the user's acts alone, never of `select`.
    X excludes and L relabels the selected ROIs, unless they are no part of the study.
    """

    picked = Signal(int)
    activated = Signal(int)

    def __init__(self, page: JobOwner, side: int = 104) -> None:
        super().__init__()
        self.pictures = TilePictures(page, self.viewport().update)
        self._curator = GalleryCurator(page, self._selected_rois)
        self.count, self.current = 0, -1
        self.selected: set[int] = set()
        self.placeholder = ""
        self._tile_at: Callable[[int], Tile] = [].__getitem__
        self._side, self._anchor = side, 0
        self._drawn: dict[Hashable, tuple[Window, QImage]] = {}
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def set_tiles(self, tiles: Sequence[Tile]) -> None:
        self.set_source(len(tiles), tiles.__getitem__)

    def set_source(self, count: int, tile_at: Callable[[int], Tile]) -> None:
        """Show `count` tiles, each made only when it comes into sight. The selection is cleared."""
        self.count, self._tile_at = count, tile_at
        self.selected, self.current = set(), -1
        self._lay_out()

    def select(self, positions: Iterable[int], current: int = -1, *, reveal: bool = True) -> None:
        self.selected = set(positions)
        self.current = self._anchor = current if current >= 0 else min(self.selected, default=-1)
        if reveal:
            self._reveal()
        self.viewport().update()

    def set_window(self, bits: int | None, window: Window) -> None:
        """Lock the window of all images of one depth."""
        self.pictures.windows[bits] = window
        self.viewport().update()

    def set_auto_contrast(self, on: bool) -> None:
        self.pictures.auto_contrast = on
        self.viewport().update()

    def set_side(self, side: int) -> None:
        first = self.in_sight().start
        self._side = min(max(side, SIDES[0]), SIDES[1])
        self._lay_out()
        self.verticalScrollBar().setValue(first // self._columns * self._pitch.height())

    def in_sight(self) -> range:
        top, pitch = self.verticalScrollBar().value(), self._pitch.height()
        last_row = (top + self.viewport().height()) // pitch
        return range(top // pitch * self._columns, min(self.count, (last_row + 1) * self._columns))

    @property
    def is_loaded(self) -> bool:
        return all(self.pictures.get(self._tile_at(at).key) is not None for at in self.in_sight())

    def cell(self, position: int) -> QRect:
        """A tile's picture and caption, in the viewport."""
        (row, column), pitch = divmod(position, self._columns), self._pitch
        top = _GAP + row * pitch.height() - self.verticalScrollBar().value()
        return QRect(_GAP + column * pitch.width(), top, pitch.width() - _GAP, pitch.height() - _GAP)

    def position_at(self, point: QPoint) -> int:
        return next((at for at in self.in_sight() if self.cell(at).contains(point)), -1)

    @property
    def _columns(self) -> int:
        return max(1, round((self.viewport().width() - _GAP) / (self._side + _GAP)))

    @property
    def _pitch(self) -> QSize:
        """From one tile to the next. Tiles stretch a little, to fill the width."""
        width = max(2 * _GAP, (self.viewport().width() - _GAP) // self._columns)
        return QSize(width, width + self.fontMetrics().height() + 4)

    def _lay_out(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(0, -(-self.count // self._columns) * self._pitch.height() + _GAP - height))
        bar.setEnabled(bar.maximum() > 0)
        bar.setPageStep(height)
        bar.setSingleStep(self._pitch.height() // 3)
        self.viewport().update()

    def _reveal(self) -> None:
        if self.current >= 0:
            cell, bar = self.cell(self.current), self.verticalScrollBar()
            below = max(0, cell.bottom() + _GAP - self.viewport().height())
            bar.setValue(bar.value() + min(cell.top() - _GAP, below))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()
        if event.oldSize().width() != event.size().width():
            self._reveal()

    def paintEvent(self, event: QPaintEvent) -> None:
        sight = self.in_sight()
        tiles = [self._tile_at(position) for position in sight]
        earlier, self._drawn = self._drawn, {}
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(theme.BACKGROUND))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for position, tile in zip(sight, tiles, strict=True):
                self._paint_tile(painter, position, tile, earlier)
            if not self.count:
                painter.setPen(QColor(theme.MUTED))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(12, 0, -12, 0), flags, self.placeholder)
        ahead = range(sight.stop, min(self.count, sight.stop + 2 * self._columns))
        self.pictures.request([*tiles, *map(self._tile_at, ahead)])

    def _paint_tile(
        self, painter: QPainter, position: int, tile: Tile, earlier: dict[Hashable, tuple[Window, QImage]]
    ) -> None:
        cell, chosen = self.cell(position), position in self.selected
        frame = QRect(cell.topLeft(), QSize(cell.width(), cell.width()))
        painter.fillRect(cell, QColor(theme.SELECTED if chosen else theme.PANEL))
        painter.fillRect(frame, QColor(theme.CANVAS))
        key, picture = self.pictures.to_show(tile)
        if isinstance(picture, str):
            painter.setPen(QColor(theme.ERROR))
            painter.drawText(frame, Qt.AlignmentFlag.AlignCenter, "unreadable")
        elif picture is not None:
            window, known = self.pictures.window_of(picture), earlier.get(key)
            self._drawn[key] = (
                known
                if known and known[0] == window
                else (window, to_qimage(window.to_bytes(picture.pixels)))
            )
            image = self._drawn[key][1]
            target = QRect(QPoint(), image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
            target.moveCenter(frame.center())
            painter.setOpacity(0.25 if tile.dimmed else 1)
            painter.drawImage(target, image)
            painter.setOpacity(1)
        caption = cell.adjusted(5, cell.width(), -3, 0)
        if tile.colour:
            painter.fillRect(caption.left(), caption.center().y() - 3, 8, 8, QColor(tile.colour))
            caption.setLeft(caption.left() + 12)
        painter.setPen(QColor(theme.DISABLED if tile.dimmed and not chosen else theme.TEXT))
        text = self.fontMetrics().elidedText(tile.caption, Qt.TextElideMode.ElideRight, caption.width())
        painter.drawText(caption, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
        if chosen:
            painter.setPen(QPen(QColor(theme.ACCENT), 2))
            painter.drawRect(cell)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (position := self.position_at(event.pos())) >= 0:
            tile = self._tile_at(position)
            fault = self.pictures.get(tile.key)
            QToolTip.showText(
                event.globalPos(), plain_tip(fault if isinstance(fault, str) else tile.tip), self
            )
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = self.position_at(event.position().toPoint())
        if position >= 0 and (event.button() == Qt.MouseButton.LeftButton or position not in self.selected):
            self._pick(position, event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if (position := self.position_at(event.position().toPoint())) >= 0:
            self._pick(position, Qt.KeyboardModifier.NoModifier)
            self.activated.emit(position)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.set_side(round(self._side * 1.15 ** (event.angleDelta().y() / 120)))
        else:
            super().wheelEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, columns = Qt.Key, self._columns
        screen = columns * max(1, self.viewport().height() // self._pitch.height())
        steps: dict[int, int] = {
            key.Key_Left: -1,
            key.Key_Right: 1,
            key.Key_Up: -columns,
            key.Key_Down: columns,
        }
        steps |= {key.Key_PageUp: -screen, key.Key_PageDown: screen}
        steps |= {key.Key_Home: -self.count, key.Key_End: self.count}
        if self.count and event.key() in steps:
            position = min(max(self.current + steps[event.key()], 0), self.count - 1)
            self._pick(position, event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        elif self.count and event.matches(QKeySequence.StandardKey.SelectAll):
            self.select(range(self.count), self.current, reveal=False)
            self.picked.emit(self.current)
        elif self.current >= 0 and event.key() in (key.Key_Return, key.Key_Enter):
            self.activated.emit(self.current)
        elif not self._curator.handle_key(event):
            event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._curator.show_menu(event.globalPos())

    def _selected_rois(self) -> list[Roi]:
        return [roi for position in sorted(self.selected) if (roi := self._tile_at(position).roi)]

    def _pick(self, position: int, modifiers: Qt.KeyboardModifier) -> None:
        if modifiers & Qt.KeyboardModifier.ShiftModifier and self.current >= 0:
            self.selected = set(range(min(self._anchor, position), max(self._anchor, position) + 1))
        else:
            toggled = modifiers & Qt.KeyboardModifier.ControlModifier
            self.selected = self.selected ^ {position} if toggled else {position}
            self._anchor = position
        self.current = position
        self._reveal()
        self.viewport().update()
        self.picked.emit(position)
