"""What the checks found, as a dialog shows it."""

from collections.abc import Callable, Sequence

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QListWidget, QListWidgetItem

from ..core.findings import WARNING, Finding, gravest_first

_MOST_LINES = 4


class FindingList(QListWidget):
    """If it `is_compact`, it takes little room, and none while there are no findings."""

    def __init__(self, is_compact: bool = True, reword: Callable[[str], str] = str) -> None:
        super().__init__()
        self._is_compact, self._reword = is_compact, reword
        self.shown: list[Finding] = []
        self.setWordWrap(True)
        self.setSpacing(0 if is_compact else 3)
        if is_compact:
            self.hide()

    def show_all(self, findings: Sequence[Finding], error: str = "") -> None:
        """An error, which stopped the job, comes first."""
        self.clear()
        self.shown = [Finding(WARNING, "table", error)] * bool(error) + gravest_first(findings)
        for number, finding in enumerate(self.shown):
            kind = "Warning" if finding.severity == WARNING else "Info"
            picture = f"/mIcon{'Critical' if error and not number else kind}.svg"
            self.addItem(
                QListWidgetItem(QgsApplication.getThemeIcon(picture), self._reword(str(finding)))
            )
        if self._is_compact:
            lines = min(len(self.shown) + 1, _MOST_LINES)
            self.setFixedHeight(lines * (self.fontMetrics().lineSpacing() + 4))
            self.setVisible(bool(self.shown))
