"""The pages on which the inputs are chosen, and what they propose."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QFrame, QRadioButton, QScrollArea, QVBoxLayout, QWidget

from ...core.api.support.shared import LIDAR_OPTIONS
from ...core.tables import proposals
from ...processing_provider.proposals import layer_for, lidar_sources
from ...processing_provider.text import tr
from ..tasks import Task
from ..widgets import paragraph
from .form import Form
from .plan import COMPILE, INVENTORY, definitions

if TYPE_CHECKING:
    from ...core.tables.layer import Layer

_PLOTS = ("PLOTS", "PLOT_ID", "RADIUS", "RADIUS_FIELD")
_MORE_OF_PLOTS = (
    *("X_FIELD", "Y_FIELD", "PLOTS_CRS", "GROUP", "EXCLUDE", "KEEP"),
    *("PROBABILITY_SAMPLE", "WEIGHT"),
)
_TREES = (
    *("TREES", "TREE_PLOT_ID", "DBH", "DBH_UNIT", "HEIGHT", "HEIGHT_UNIT", "SPECIES", "MIN_DBH"),
    *("FILTER", "VOLUME", "COEFFICIENTS", "COEFFICIENT_TABLE", "SPECIES_GROUPS", "PRODUCTS"),
)
_VALUES = ("RESPONSES", "SIZES", "UNITS")
_STANDS = ("STANDS", "STAND_ID", "LEVELS", "NOT_FOREST", "CONFIDENCE")
_SOURCES = ("LIDAR", "PLOTS", "TREES", "STANDS")
_SMALL_TABLES = ("COEFFICIENT_TABLE", "SPECIES_GROUPS", "PRODUCTS")


def _read(source: str, arguments: dict[str, Any]) -> "Layer":
    from ...core.api.precheck import tile_outlines
    from ...core.api.support.call import Call

    with Call(arguments["run"]) as call:
        if source == "LIDAR":
            return tile_outlines(call.lidar(arguments["lidar"], {})[0])
        return call.layer(arguments[source.lower()], source)


def _proposals(source: str, layer: "Layer") -> dict[str, Any]:
    fields, table = layer.columns, layer.table
    if source == "TREES":
        return proposals.tree_settings(fields, table.units)
    if source == "STANDS":
        level = proposals.field_for("LEVELS", fields)
        name = table.id_field() or ""
        return {"STAND_ID": name, "LEVELS": [level] * (level not in ("", name))}
    if source == "LIDAR":
        return {}
    amounts, sizes = proposals.amounts_in(fields), proposals.sizes_in(fields)
    return {
        "PLOT_ID": proposals.field_for("PLOT_ID", fields) or table.id_field() or "",
        "RADIUS_FIELD": proposals.field_for("RADIUS_FIELD", fields),
        "RESPONSES": amounts,
        "SIZES": sizes,
        "UNITS": proposals.units_in(amounts + sizes),
    }


class InputPages:
    """Each source is read in the background as soon as it is chosen."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change, of_trees = on_change, definitions(COMPILE)
        every = of_trees | definitions(INVENTORY) | {"TREES": of_trees["TREES"]}
        self.form, self.layers = Form(every), dict[str, "Layer"]()
        self.notes = {source: paragraph() for source in _SOURCES}
        self._reading: dict[str, Task] = {}
        of_lidar = [name.upper() for name in LIDAR_OPTIONS]
        placed = {"LIDAR", *of_lidar, *_PLOTS, *_MORE_OF_PLOTS, *_TREES, *_VALUES, *_STANDS}
        more_of_trees = [name for name in of_trees if name not in placed]
        rest = [name for name in every if name not in placed and name not in of_trees]
        self.from_trees = QRadioButton(tr("I have a tree list, with a row for each tree"))
        self.from_values = QRadioButton(tr("The plots already have their values per hectare"))
        trees, values = self._part("TREES", _TREES, more_of_trees), self._part("", _VALUES, ())
        for button, part in ((self.from_trees, trees), (self.from_values, values)):
            part.hide()
            button.toggled.connect(part.setVisible)
        self.pages = [
            _page(self._part("LIDAR", ["LIDAR"], of_lidar)),
            _page(self._part("PLOTS", _PLOTS, _MORE_OF_PLOTS)),
            _page(self.from_trees, self.from_values, trees, values),
            _page(self._part("STANDS", _STANDS, rest)),
        ]
        for source in _SOURCES:
            self.form[source].changed.connect(lambda source=source: self.read(source, True))
        # The two exclude each other, and one of them may have been proposed.
        self.form["RADIUS"].textEdited.connect(lambda: self.form.set_values({"RADIUS_FIELD": ""}))

    def _part(self, source: str, names: Sequence[str], more: Sequence[str]) -> Any:
        part = QWidget()
        column = QVBoxLayout(part)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(rows := self.form.rows(names))
        if source:
            rows.insertRow(1, "", self.notes[source])
        if more:
            column.addWidget(box := QgsCollapsibleGroupBoxBasic(tr("More settings")))
            box.setLayout(self.form.rows(more))
            box.setCollapsed(True)
        return part

    @property
    def is_reading(self) -> bool:
        return bool(self._reading)

    def propose(self) -> None:
        layers = {name: layer_for(name) for name in (*_SOURCES[1:], *_SMALL_TABLES)}
        found = {name: layer.id() for name, layer in layers.items() if layer}
        has_values = layers["PLOTS"] and proposals.amounts_in(layers["PLOTS"].fields().names())
        self.fill(found | {"LIDAR": lidar_sources()}, "TREES" in found or not has_values, True)

    def fill(self, values: dict[str, Any], has_trees: bool, proposes: bool = False) -> None:
        self.form.set_values(values)
        (self.from_trees if has_trees else self.from_values).setChecked(True)
        for source in _SOURCES:
            self.read(source, proposes)

    def read(self, source: str, proposes: bool) -> None:
        value = self.form[source].value()
        self.layers.pop(source, None)
        if earlier := self._reading.pop(source, None):
            earlier.cancel()
        self.notes[source].setText(tr("Reading…") if value else "")
        if not value:
            self.form.offer_fields(source, [], False)
            self._on_change()
            return

        def ended(note: str, layer: "Layer | None" = None, fields: Any = None) -> None:
            if self._reading.get(source) is not task or sip.isdeleted(self.notes[source]):
                return
            del self._reading[source]
            self.notes[source].setText(note)
            if layer is not None:
                self.layers[source] = layer
                self.form.offer_fields(source, layer.columns, not proposes)
                self.form.set_values(fields)
            self._on_change()

        def work(arguments: dict[str, Any], _given: Any) -> tuple[str, "Layer", dict[str, Any]]:
            layer = _read(source, arguments)
            return _described(source, layer), layer, _proposals(source, layer) if proposes else {}

        self._reading[source] = task = Task(
            tr("Reading the inventory's inputs"), lambda found: ended(*found), ended
        )
        self._on_change()
        task.compute(COMPILE if source == "TREES" else INVENTORY, {source: value}, work, False)


def _described(source: str, layer: "Layer") -> str:
    if source != "LIDAR":
        return tr("It has {:,} rows.").format(len(layer))
    from ...core.geo.crs import name

    text = tr("Files: {:,}. Points: {:,}. Coordinate system: {}.")
    return text.format(len(layer), layer["points"].sum(), name(layer.shapes.crs))


def _page(*parts: Any) -> Any:
    page, content = QScrollArea(), QWidget()
    column = QVBoxLayout(content)
    for part in parts:
        column.addWidget(part)
    column.addStretch(1)
    page.setWidget(content)
    page.setWidgetResizable(True)
    page.setFrameShape(QFrame.Shape.NoFrame)
    return page
