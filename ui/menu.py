"""The Standwise menu and toolbar."""

from collections.abc import Callable
from functools import partial
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsProcessing, QgsProject
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtWidgets import QMenu, QPushButton, QTextBrowser

from ..processing_provider.packages.requirements import RESTART, broken_message, missing_message
from ..processing_provider.packages.warmup import is_warm, warm_up
from ..processing_provider.text import PLUGIN_FOLDER, icon, tr
from .demoproject import load_demo
from .tasks import Task

_ON_TOOLBAR = ("standwise", "again", "inspect", "start", "help")


class Menu:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self.windows: dict[str, Any] = {}
        self.compiling: Task | None = None
        self.menu = QMenu("Stand&wise", iface.mainWindow())
        self.toolbar = iface.addToolBar("Standwise")
        self.toolbar.setObjectName("Standwise")
        for entry in self._entries():
            if entry is None:
                self.menu.addSeparator()
                continue
            picture, text, act = entry
            action = self.menu.addAction(icon(picture), text)
            action.triggered.connect(lambda _checked=False, act=act: act())
            if picture in _ON_TOOLBAR:
                self.toolbar.addAction(action)
        QgsProject.instance().cleared.connect(self._forget_guide)
        QgsProject.instance().homePathChanged.connect(self._follow_project)
        iface.mainWindow().menuBar().insertMenu(
            iface.firstRightStandardMenu().menuAction(), self.menu
        )
        self._has_packages()

    def _entries(self) -> list[tuple[str, str, Callable[[], object]] | None]:
        """In the order of the work. None is a line between groups."""

        def algorithm(picture: str, name: str) -> tuple[str, str, Callable[[], None]]:
            found = QgsApplication.processingRegistry().algorithmById(f"standwise:{name}")
            return picture, f"{found.displayName()}…", partial(self._algorithm, name)

        def window(module: str, name: str) -> Callable[[], object]:
            return partial(self._window, module, name)

        return [
            ("standwise", tr("Guided inventory…"), window("guide.dialog", "GuideDialog")),
            ("again", tr("Run the inventory again"), self._run_again),
            ("inspect", tr("Inspect stands"), self._inspect),
            ("atlas", tr("Change the atlas layout…"), self._change_layout),
            None,
            algorithm("lidar", "checklidar"),
            algorithm("plots", "compileplots"),
            algorithm("plots", "registerplots"),
            ("models", tr("Compare models…"), window("modeldialog", "ModelDialog")),
            algorithm("stands", "inventory"),
            ("k", tr("Choose k…"), window("kdialog", "KDialog")),
            algorithm("plots", "planplots"),
            algorithm("plots", "designplots"),
            algorithm("site", "siteindex"),
            None,
            ("start", tr("Open demo project"), self._open_demo),
            ("help", tr("Help"), self._help),
            None,
            ("", tr("Install Python packages"), self._install),
            ("", tr("Empty the lidar cache"), self._empty_cache),
        ]

    def remove(self) -> None:
        QgsProject.instance().cleared.disconnect(self._forget_guide)
        QgsProject.instance().homePathChanged.disconnect(self._follow_project)
        self._forget_guide()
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
            self.compiling.call(warm_up)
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

        from ..core.runtime.cache import empty_cache

        Task(tr("Emptying the lidar cache"), done, self._tell).call(lambda _run: empty_cache())

    def _algorithm(self, name: str) -> None:
        if self._is_ready():
            import processing

            processing.execAlgorithmDialog(f"standwise:{name}")

    def _window(self, module: str, name: str) -> Any:
        """Shows it. None if it cannot be opened."""
        if not self._is_ready():
            return None
        if name not in self.windows:
            try:
                kind = getattr(import_module(f".{module}", __package__), name)
            except Exception:
                if not (broken := broken_message()):
                    raise
                self._tell(broken)
                return None
            self.windows[name] = kind(self._iface)
        self.windows[name].show()
        self.windows[name].raise_()
        return self.windows[name]

    def _forget_guide(self) -> None:
        """Its choices belong to one project."""
        if guide := self.windows.pop("GuideDialog", None):
            guide.cancel()
            guide.hide()
            guide.deleteLater()

    def _follow_project(self) -> None:
        """After Save As, the guide starts anew from the saved plan, whose files move along."""
        if guide := self.windows.get("GuideDialog"):
            from .guide.plan import Plan

            Plan.saved()
            if not (guide.isVisible() or guide.task):
                self._forget_guide()

    def _run_again(self) -> None:
        from .guide.plan import Plan

        if not ((plan := Plan.saved()) and plan.folder):
            text = tr("This project has no inventory to repeat. Start with Guided inventory.")
            self._tell(text, Qgis.MessageLevel.Info)
        elif guide := self._window("guide.dialog", "GuideDialog"):
            guide.run_again()

    def _inspect(self) -> None:
        if inspector := self._window("inspector", "Inspector"):
            inspector.activate()

    def _change_layout(self) -> None:
        if self._has_packages():
            from .atlaslayout import open_layout

            open_layout(self._iface, self._tell)

    def _open_demo(self) -> None:
        def load(results: dict[str, Any]) -> None:
            if not self._iface.newProject(True):  # It asks before closing unsaved work.
                return
            self._iface.mapCanvas().setExtent(
                load_demo(Path(results["OUTPUT"])).extent().buffered(30)
            )
            self._iface.mapCanvas().refresh()
            advice = tr(
                "Now choose Standwise ▸ Guided inventory. The trees' volume has the form factor "
                "0.48."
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
