"""What the checks found, as a dialog shows it."""

from collections.abc import Sequence

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QListWidget, QListWidgetItem

from ..core.findings import WARNING, Finding, gravest_first

_MOST_LINES = 4


class FindingList(QListWidget):
    """It takes no room while there are no findings."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.hide()

    def show_all(self, findings: Sequence[Finding]) -> None:
        self.clear()
        for finding in gravest_first(findings):
            picture = "/mIconWarning.svg" if finding.severity == WARNING else "/mIconInfo.svg"
            self.addItem(QListWidgetItem(QgsApplication.getThemeIcon(picture), str(finding)))
        lines = min(len(findings) + 1, _MOST_LINES)
        self.setFixedHeight(lines * (self.fontMetrics().lineSpacing() + 4))
        self.setVisible(bool(findings))
