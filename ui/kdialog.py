"""Slide k, and see the k-NN variance of the stands change."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.path import Path
from qgis.core import Qgis
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSlider

from ..core.api.stands import k_study
from ..core.areas.kstudy import KStudy
from ..core.basics.colours import PALETTE
from ..core.findings import Finding
from ..core.reports import areachecks, figures
from ..processing_provider.proposals import layer_for
from ..processing_provider.text import tr
from .commands import command_line
from .dialog import Dialog, loaded
from .widgets import RasterList, layer_box, paragraph

_KS = range(2, 11)


@dataclass(frozen=True)
class Search:
    parameters: dict[str, Any]
    studies: list[KStudy]
    outlines: list[Path]
    findings: list[Finding]


def _search(parameters: dict[str, Any], arguments: dict[str, Any]) -> Search:
    done = k_study(**dict[str, Any](arguments, k_min=_KS[0], k_max=_KS[-1]))
    land = done.estate.land
    outlines = [figures.outline(edges) for edges in land.edges[: land.count]]
    return Search(parameters, done.studies, outlines, done.findings)


class KDialog(Dialog):
    def __init__(self, iface: Any) -> None:
        purpose = tr(
            "This is for studies that report the k-NN variance of stands. It shows how that "
            "depends on k, the number of plots used for each cell. The inventory's estimates and "
            "intervals do not depend on k."
        )
        super().__init__(iface, "k", tr("Choose k"), "k", purpose)
        self.search: Search | None = None
        self.model, self.stands = QgsFileWidget(), layer_box(Qgis.LayerFilter.PolygonLayer)
        self.model.setFilter(tr("Standwise models (*.swm)"))
        self.model.setFilePath(self.recall("model"))
        self.rasters = RasterList(tr("such as the output of Grid metrics"), self.recall_rasters())
        self.recall_layer(self.stands, "stands", layer_for("STANDS"))
        self.form.addRow(tr("Model"), self.model)
        self.form.addRow(tr("Predictor rasters"), self.rasters)
        self.form.addRow(tr("Stands"), self.stands)

        controls = QHBoxLayout()
        self.search_button = self.button(tr("Find neighbours"), self._search, controls)
        self.response = QComboBox()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.k_label = QLabel()
        self.response.setMinimumContentsLength(14)
        self.slider.setRange(_KS[0], _KS[-1])
        self.slider.setPageStep(1)
        self.slider.setTickPosition(QSlider.TickPosition.TicksBelow)
        self.slider.setValue(self.recall("k", 5))
        self.k_label.setMinimumWidth(
            self.fontMetrics().horizontalAdvance("k = 10, recommended") + 20
        )
        for widget, stretch in ((self.response, 0), (self.slider, 1), (self.k_label, 0)):
            controls.addWidget(widget, stretch)
        self.reason = paragraph()
        self.chart, _ = self.canvas(1)
        self.body.addLayout(controls)
        self.body.addWidget(self.reason)
        self.body.addWidget(self.chart, 1)
        self.write_button = self.button(tr("Write stand table…"), self._write, self.buttons)
        self.response.activated.connect(self._draw)
        self.slider.valueChanged.connect(self._move)
        self.update_buttons()

    def parameters(self) -> dict[str, Any]:
        return {
            "MODEL": self.model.filePath(),
            "RASTERS": self.rasters.layers(),
            "AREAS": self.stands.currentLayer(),
        }

    def command(self) -> str:
        return command_line(
            "aoivariance", self.parameters() | {"K": self.slider.value(), "OUTPUT": "stands.gpkg"}
        )

    def update_buttons(self) -> None:
        super().update_buttons()
        self.search_button.setEnabled(self.task is None)
        self.write_button.setEnabled(self.task is None and self.search is not None)
        for widget in (self.slider, self.response):
            widget.setEnabled(self.search is not None)

    def _search(self) -> None:
        stands, rasters = self.stands.currentLayer(), self.rasters.checkedItemsData()
        parameters = {
            "MODEL": self.model.filePath(),
            "RASTERS": rasters,
            "AREAS": stands.id() if stands else "",
        }
        self.remember(model=parameters["MODEL"], rasters=rasters, stands=parameters["AREAS"])
        task = self.start(tr("Finding neighbours"), self._show)
        task.compute("kstudy", parameters, lambda arguments, _: _search(parameters, arguments))

    def _show(self, search: Search) -> None:
        self.search = None
        self.response.clear()
        self.response.addItems([study.response for study in search.studies])
        self.slider.setValue(search.studies[0].recommended)
        self.search = search
        self._draw()

    def _draw(self, *_index: Any) -> None:
        """Draw all that stays the same for every k."""
        if self.search is None:
            return
        study, figure = self.search.studies[self.response.currentIndex()], self.chart.figure
        figure.clear()
        panels = figure.subplot_mosaic([["rsd", "map"], ["fit", "map"]], width_ratios=[2, 3])
        areachecks.rsd_against_area(panels["rsd"], study, study.ks[:1])
        areachecks.held_out_fit(panels["fit"], study)
        self.dots = panels["rsd"].collections[0]
        self.marker = panels["fit"].axvline(2, color=PALETTE[1])
        self.shapes = figures.area_map(
            panels["map"],
            self.search.outlines,
            study.rsd[0][: len(self.search.outlines)],
            tr("RSD of each stand (%)"),
            cmap="YlOrBr",
            clim=(0, panels["rsd"].get_ylim()[1]),
        )
        for name, title in (("rsd", tr("RSD against area")), ("fit", tr("Fit to held-out plots"))):
            figures.title(panels[name], title)
            figures.style(panels[name])
        self.reason.setText(study.reason())
        self._move(self.slider.value())

    def _move(self, k: int) -> None:
        if self.search is None:
            return
        study = self.search.studies[self.response.currentIndex()]
        rsd = study.rsd[study.ks.index(k)]
        self.dots.set_offsets(np.column_stack([study.hectares, rsd]))
        self.marker.set_xdata([k, k])
        self.shapes.set_array(rsd[: len(self.search.outlines)])
        self.k_label.setText(
            (tr("k = {}, recommended") if k == study.recommended else "k = {}").format(k)
        )
        self.remember(k=k)
        self.chart.draw_idle()

    def _write(self) -> None:
        kinds = tr("GeoPackage (*.gpkg);;Excel (*.xlsx);;CSV (*.csv)")
        if self.search and (path := self.ask_for_file(tr("Write stand table"), kinds, "gpkg")):
            more = {"K": self.slider.value(), "OUTPUT": loaded(tr("Stand estimates"), path)}
            task = self.start(
                tr("Writing the stand table"),
                lambda _results: self.tell(tr("Wrote {}.").format(path)),
            )
            task.run_algorithm("aoivariance", self.search.parameters | more)
