"""Hands work to QGIS's main thread, the only one that may lay out and print."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QObject, Qt, QThread, pyqtSignal, pyqtSlot

from ..core.runtime.threads import fulfil


def is_main_thread() -> bool:
    return bool(QThread.currentThread() == QgsApplication.instance().thread())


class _Courier(QObject):
    sent = pyqtSignal(object)

    @pyqtSlot(object)
    def deliver(self, work: Callable[[], None]) -> None:
        work()


def on_main_thread(work: Callable[[], Any]) -> Any:
    """Waits for it."""
    if is_main_thread():
        return work()
    courier, future = _Courier(), Future[Any]()
    courier.moveToThread(QgsApplication.instance().thread())
    courier.sent.connect(courier.deliver, Qt.ConnectionType.BlockingQueuedConnection)
    courier.sent.emit(lambda: fulfil(future, work))
    courier.deleteLater()
    return future.result()
