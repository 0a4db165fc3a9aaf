"""Where the results go, and opening them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QHBoxLayout,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...processing_provider.text import tr
from ..findinglist import FindingList
from ..widgets import paragraph


class RunPage(QWidget):
    def __init__(self, reword: Callable[[str], str]) -> None:
        super().__init__()
        self.folder, self.outcome, self.findings = (
            QgsFileWidget(),
            paragraph(),
            FindingList(False, reword),
        )
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.documents = {
            "WORKBOOK": QCheckBox(tr("An Excel workbook with all the tables")),
            "ATLAS": QCheckBox(tr("A PDF atlas with a page for each stand")),
        }
        self.openers = {
            "REPORT": QPushButton(tr("Open the report")),
            "WORKBOOK": QPushButton(tr("Open the workbook")),
            "ATLAS": QPushButton(tr("Open the atlas")),
            "FOLDER": QPushButton(tr("Open the folder")),
        }
        self._paths: dict[str, str] = {}
        form, buttons, column = QFormLayout(), QHBoxLayout(), QVBoxLayout(self)
        form.addRow(tr("Folder for the results"), self.folder)
        for label, box in zip((tr("Also make"), ""), self.documents.values(), strict=True):
            form.addRow(label, box)
        for name, button in self.openers.items():
            button.setAutoDefault(False)
            button.clicked.connect(partial(self._open, name))
            buttons.addWidget(button)
        self.outcome.setStyleSheet("font-weight: bold")
        column.addLayout(form)
        column.addWidget(self.outcome)
        column.addLayout(buttons)
        column.addWidget(self.findings, 1)
        column.addStretch(0)
        self.show_results({}, "")

    def _open(self, name: str, _checked: bool = False) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._paths[name]))

    def show_results(self, paths: dict[str, str], outcome: str) -> None:
        self._paths = paths | ({"FOLDER": str(Path(paths["REPORT"]).parent)} if paths else {})
        self.outcome.setText(outcome)
        self.findings.hide()
        for name, button in self.openers.items():
            button.setVisible(name in self._paths)
