"""The Standwise menu and toolbar."""

from collections.abc import Callable
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessing
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtWidgets import QMenu, QPushButton, QTextBrowser

from ..processing_provider.packages.requirements import RESTART, broken_message, missing_message
from ..processing_provider.packages.warmup import is_warm
from ..processing_provider.text import PLUGIN_FOLDER, icon, tr
from .demoproject import load_demo
from .tasks import Task


class Menu:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self.windows: dict[str, Any] = {}
        self.compiling: Task | None = None
        self.menu = QMenu("Stand&wise", iface.mainWindow())
        self.toolbar = iface.addToolBar("Standwise")
        self.toolbar.setObjectName("Standwise")
        entries: list[tuple[str, str, Callable[[], None]]] = [
            ("standwise", tr("Forest inventory…"), lambda: self._algorithm("inventory")),
            ("models", tr("Compare models…"), lambda: self._dialog("modeldialog", "ModelDialog")),
            ("k", tr("Choose k…"), lambda: self._dialog("kdialog", "KDialog")),
            ("start", tr("Open demo project"), self._open_demo),
            ("help", tr("Help"), self._help),
        ]
        for picture, text, open_it in entries:
            action = self.menu.addAction(icon(picture), text)
            action.triggered.connect(lambda _checked=False, open_it=open_it: open_it())
            self.toolbar.addAction(action)
        self.menu.addSeparator()
        self.menu.addAction(tr("Install Python packages")).triggered.connect(
            lambda: self._install()
        )
        self.menu.addAction(tr("Empty the lidar cache")).triggered.connect(
            lambda: self._empty_cache()
        )
        iface.mainWindow().menuBar().insertMenu(
            iface.firstRightStandardMenu().menuAction(), self.menu
        )
        self._has_packages()

    def remove(self) -> None:
        for widget in (*self.windows.values(), self.menu, self.toolbar):
            widget.close()
            widget.deleteLater()

    def _tell(self, text: str, level: Any = Qgis.MessageLevel.Critical) -> None:
        if text:
            self._iface.messageBar().pushMessage("Standwise", escape(text, quote=False), level)

    def _has_packages(self) -> bool:
        if missing := missing_message():
            bar = self._iface.messageBar()
            message = bar.createMessage("Standwise", escape(missing, quote=False))
            if missing != RESTART:
                button = QPushButton(tr("Install them"))
                button.clicked.connect(lambda: self._install())
                button.clicked.connect(lambda: bar.popWidget(message))
                message.layout().addWidget(button)
            bar.pushWidget(message, Qgis.MessageLevel.Warning)
        return not missing

    def _is_ready(self) -> bool:
        """After an update, the kernels are compiled while the user fills in the first dialog."""
        if not self._has_packages():
            return False
        if self.compiling is None and not is_warm():
            title = tr("Preparing Standwise for this computer")
            self.compiling = Task(title, lambda _: None, self._tell)
            self.compiling.compile_kernels()
        return True

    def _install(self) -> None:
        self._tell(tr("Installing. The status bar shows the progress."), Qgis.MessageLevel.Info)
        ready = tr("Standwise has all the packages that it needs.")
        task = Task(
            tr("Installing Python packages"),
            lambda _: self._tell(missing_message() or ready, Qgis.MessageLevel.Success),
            self._tell,
        )
        task.run_algorithm("installpackages", {})

    def _empty_cache(self) -> None:
        def done(freed: int) -> None:
            text = tr("The lidar cache is empty. It held {:,.0f} MB.").format(freed / 1e6)
            self._tell(text, Qgis.MessageLevel.Success)

        Task(tr("Emptying the lidar cache"), done, self._tell).empty_cache()

    def _algorithm(self, name: str) -> None:
        if self._is_ready():
            import processing

            processing.execAlgorithmDialog(f"standwise:{name}")

    def _dialog(self, module: str, name: str) -> None:
        if self._is_ready():
            if name not in self.windows:
                try:
                    dialog = getattr(import_module(f".{module}", __package__), name)
                except Exception:
                    if not (broken := broken_message()):
                        raise
                    self._tell(broken)
                    return
                self.windows[name] = dialog(self._iface)
            self.windows[name].show()
            self.windows[name].raise_()

    def _open_demo(self) -> None:
        def load(results: dict[str, Any]) -> None:
            if not self._iface.newProject(True):  # It asks before closing unsaved work.
                return
            self._iface.mapCanvas().setExtent(
                load_demo(Path(results["OUTPUT"])).extent().buffered(30)
            )
            self._iface.mapCanvas().refresh()
            advice = tr(
                "Try Forest inventory with these layers, the radius 11.28 and the field volume."
            )
            self._tell(advice, Qgis.MessageLevel.Success)

        if self._is_ready():
            task = Task(tr("Simulating a plantation"), load, self._tell)
            task.run_algorithm("demodata", {"OUTPUT": QgsProcessing.TEMPORARY_OUTPUT})

    def _help(self) -> None:
        if "help" not in self.windows:
            self.windows["help"] = browser = QTextBrowser(self._iface.mainWindow())
            browser.setWindowFlag(Qt.WindowType.Window)
            browser.setWindowTitle(tr("Standwise help"))
            browser.setOpenExternalLinks(True)
            browser.resize(1150, 800)
        self.windows["help"].setSource(QUrl.fromLocalFile(str(PLUGIN_FOLDER / "README.md")))
        self.windows["help"].show()
