"""Mouse and keyboard, for the tests of the dialogs and for screenshots."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QEvent, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QLineEdit


def click(button: Any) -> None:
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def click_point(widget: Any, x: float, y: float) -> None:
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=QPoint(round(x), round(y)))


def tick(box: Any, text: str) -> None:
    """Toggle an item of a checkable combo box."""
    box.showPopup()
    index = box.model().index(box.findText(text), 0)
    box.view().scrollTo(index)
    place = box.view().visualRect(index).center()
    click_point(box.view().viewport(), place.x(), place.y())
    box.hidePopup()


def wait_for(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as the real loop does
        time.sleep(0.02)


def answer_file_dialog(name: str) -> None:
    """Type a name into the next file dialog, which blocks until it is answered."""

    def answer() -> None:
        field = QApplication.activeModalWidget().findChild(QLineEdit)
        field.setText(str(Path(name).absolute()))
        QTest.keyClick(field, Qt.Key.Key_Return)

    QTimer.singleShot(100, answer)


def pick(box: Any, start: str) -> None:
    """Choose the first item of a combo box that starts so."""
    box.showPopup()
    index = box.model().index(box.findText(start, Qt.MatchFlag.MatchStartsWith), 0)
    box.view().setCurrentIndex(index)
    QTest.keyClick(box.view(), Qt.Key.Key_Return)


def click_row(view: Any, row: int) -> None:
    place = view.visualRect(view.model().index(row, 0)).center()
    click_point(view.viewport(), place.x(), place.y())


def type_in(line: Any, text: object) -> None:
    line.selectAll()
    QTest.keyClicks(line, str(text))
