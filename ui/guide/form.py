"""Widgets for the algorithms' parameters, with their labels and their help."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from qgis.core import Qgis, QgsCoordinateReferenceSystem
from qgis.gui import QgsProjectionSelectionWidget
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit

from ...core.basics import allowed
from ...processing_provider.layers import wkt_of
from ...processing_provider.text import tr
from ..pickers import LidarPicker, SourcePicker
from ..widgets import RasterList, checklist, refill

_LAYERS = {
    "source": Qgis.LayerFilter.VectorLayer,
    "raster": Qgis.LayerFilter.RasterLayer,
    "layer": Qgis.LayerFilter.RasterLayer | Qgis.LayerFilter.PolygonLayer,
}
# No equation is right for every forest, so none is taken unasked.
_WITHOUT_DEFAULT = ("VOLUME",)


@dataclass(frozen=True)
class _Control:
    widget: Any
    value: Callable[[], Any]
    set_value: Callable[[Any], None]


def _narrow_box() -> Any:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def _items(box: Any) -> list[str]:
    return [box.itemText(number) for number in range(box.count())]


def _field_control(definition: Any) -> _Control:
    """A field that is not on offer is added, so that the run can say that it is missing."""
    if definition.allowMultiple():
        box = checklist()

        def tick(names: Sequence[str]) -> None:
            refill(box, list(dict.fromkeys([*names, *_items(box)])), names)

        return _Control(box, box.checkedItems, tick)
    box = _narrow_box()

    def choose(name: str) -> None:
        if box.findText(name) < 0:
            box.addItem(name)
        box.setCurrentIndex(box.findText(name))

    return _Control(box, box.currentText, choose)


def _choice_control(definition: Any) -> _Control:
    box, options = _narrow_box(), allowed.rule_for(definition.name()).options
    if definition.name() in _WITHOUT_DEFAULT:
        box.addItem(tr("Choose…"), "")
    for key in options:
        meaning = options[key] if isinstance(options, Mapping) else None
        box.addItem(f"{key}: {meaning}" if isinstance(meaning, str) else key, key)
    return _Control(box, box.currentData, lambda key: box.setCurrentIndex(box.findData(key)))


def _crs_control() -> _Control:
    box = QgsProjectionSelectionWidget()
    box.setOptionVisible(QgsProjectionSelectionWidget.CrsOption.CrsNotSet, True)
    return _Control(
        box,
        lambda: box.crs().authid() or wkt_of(box.crs()),
        lambda text: box.setCrs(QgsCoordinateReferenceSystem(text)),
    )


def _control(definition: Any) -> _Control:
    kind = definition.type()
    if definition.name() == "LIDAR" or kind in _LAYERS:
        picker = SourcePicker(_LAYERS[kind]) if kind in _LAYERS else LidarPicker()
        return _Control(picker, picker.value, picker.set_value)
    if kind == "multilayer":
        rasters = RasterList("", [])
        return _Control(rasters, rasters.checkedItemsData, rasters.choose)
    if kind == "boolean":
        flag = QCheckBox()
        return _Control(flag, flag.isChecked, flag.setChecked)
    if kind in ("field", "enum"):
        return _field_control(definition) if kind == "field" else _choice_control(definition)
    if kind == "crs":
        return _crs_control()
    line = QLineEdit()  # The API reads numbers, and names the valid range.
    line.setPlaceholderText(definition.help().replace(tr(" Leave it at 0 for polygons."), ""))
    return _Control(line, lambda: line.text().strip(), lambda value: line.setText(str(value)))


class Form:
    def __init__(self, definitions: Mapping[str, Any]) -> None:
        self._controls = {name: _control(each) for name, each in definitions.items()}
        self._labels = {
            name: (each.description(), each.help()) for name, each in definitions.items()
        }
        self._parents = {
            n: d.parentLayerParameterName() for n, d in definitions.items() if d.type() == "field"
        }
        self._defaults = {
            name: default
            for name, each in definitions.items()
            if (default := each.defaultValue()) is not None and name not in _WITHOUT_DEFAULT
        }
        self.set_values(self._defaults)

    def __getitem__(self, name: str) -> Any:
        return self._controls[name].widget

    def rows(self, names: Sequence[str]) -> Any:
        layout = QFormLayout()
        layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name in names:
            label, hint = self._labels[name]
            self[name].setToolTip(hint and f"<p>{escape(hint)}</p>")
            layout.addRow(label, self[name])
        return layout

    def with_labels(self, message: str) -> str:
        """Messages name parameters, which the form shows only by their labels."""

        def labelled(word: re.Match[str]) -> str:
            is_ours = word[0] in self._labels
            return f"{word[0]} (“{self._labels[word[0]][0]}”)" if is_ours else word[0]

        return re.sub(r"(?<![\w'])[A-Z][A-Z_]{2,}(?![\w'])", labelled, message)

    def values(self) -> dict[str, Any]:
        """Those that are neither empty nor the default."""
        every = {name: control.value() for name, control in self._controls.items()}
        return {
            name: value
            for name, value in every.items()
            if value not in ("", [], None) and str(value) != str(self._defaults.get(name))
        }

    def set_values(self, values: Mapping[str, Any]) -> None:
        for name in values.keys() & self._controls.keys():
            self._controls[name].set_value(values[name])

    def offer_fields(self, source: str, fields: Sequence[str], keeps_missing: bool) -> None:
        """To every parameter that names a field of this source."""
        for name in (name for name, parent in self._parents.items() if parent == source):
            control = self._controls[name]
            chosen = control.value()
            control.widget.clear()
            if isinstance(chosen, list):
                control.widget.addItems(list(fields))
                control.set_value([each for each in chosen if keeps_missing or each in fields])
            else:
                control.widget.addItems(["", *fields])
                control.set_value(chosen if keeps_missing or chosen in fields else "")
