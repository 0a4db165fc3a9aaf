"""Puts an inventory's stands into a layout, be it the standard one or the user's."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpression,
    QgsExpressionContextUtils,
    QgsFillSymbol,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsPrintLayout,
    QgsReadWriteContext,
    QgsRuleBasedRenderer,
)
from qgis.PyQt.QtXml import QDomDocument

from ...core.basics.colours import NO_VALUE, PALETTE
from ...core.errors import StandwiseError
from .. import styles
from ..sinks import memory_layer
from ..standstyles import by_mean, estimated_by
from ..text import tr
from .design import LEGEND, LOCATOR, OVERVIEW, STAND_MAP, SUMMARY, standard_layout

if TYPE_CHECKING:
    from ...core.client.atlas import Atlas

OURS = "standwise/atlas"  # the property that marks our layers, and the project's own layout
SCALES = [step * 10**power for power in range(3, 8) for step in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5)]


def own_layout(project: Any) -> Any:
    """The one that the user has opened to change it; None if there is none."""
    layouts = project.layoutManager().printLayouts()
    return next((layout for layout in layouts if layout.customProperty(OURS)), None)


def chosen_layout(project: Any, name: str) -> Any:
    """A copy, by a layout's name or a template's path."""
    given = project.layoutManager().layoutByName(name) if name else own_layout(project)
    if given or not name:
        return given.clone() if given else standard_layout(project)
    document, layout = QDomDocument(), QgsPrintLayout(project)
    if Path(name).suffix.lower() == ".qpt" and Path(name).is_file():
        document.setContent(Path(name).read_bytes())
    if document.documentElement().tagName() != "Layout":
        raise StandwiseError(
            f"ATLAS_LAYOUT is '{name}', which is no print layout of the project, and no template "
            "(.qpt)."
        )
    layout.loadFromTemplate(document, QgsReadWriteContext())
    return layout


def _drawn(layer: Any, name: str, rules: dict[str, dict[str, str]]) -> Any:
    """A copy, with a fill for each condition."""
    copy, root = layer.clone(), QgsRuleBasedRenderer.Rule(None)
    for condition, look in rules.items():
        root.appendChild(
            QgsRuleBasedRenderer.Rule(QgsFillSymbol.createSimple(look), 0, 0, condition)
        )
    copy.setRenderer(QgsRuleBasedRenderer(root))
    copy.setLabelsEnabled(False)
    copy.setName(name)
    return copy


def _layers(atlas: "Atlas") -> dict[str, Any]:
    from ...core.client.atlas import SHEET_FIELDS

    # The maps need not carry the sheets' text around.
    plain = [name for name in atlas.stands.columns if name not in SHEET_FIELDS.values()]
    stands = memory_layer(replace(atlas.stands, table=atlas.stands.table.with_only(plain)))
    first = estimated_by(stands)[0]
    stands.setName(first.label[:26].replace("[%", "["))
    stands.setRenderer(by_mean(stands, first))
    this, mean = "$id = @atlas_featureid", QgsExpression.quotedColumnRef(f"{first.name}_mean")
    ring = {"style": "no", "outline_color": PALETTE[5], "outline_width": "1"}
    dot = {"color": PALETTE[5], "outline_color": PALETTE[5], "outline_width": "0.6"}
    grey = {"color": NO_VALUE, "outline_color": "white", "outline_width": "0.05"}
    layers = {
        "sheets": memory_layer(atlas.stands),
        "stands": stands,
        "ring": _drawn(stands, tr("This stand"), {this: ring}),
        "dot": _drawn(stands, tr("This stand's place"), {this: dot}),
        "blank": _drawn(stands, tr("Stands without a value"), {f"{mean} IS NULL": grey}),
        "land": _drawn(memory_layer(atlas.outline), tr("The estate"), {"": grey}),
    }
    layers["sheets"].setName(tr("Stand sheets"))
    if atlas.plots is not None and atlas.plots.has_geometry:
        layers["plots"] = plots = memory_layer(atlas.plots)
        plots.setName(tr("Field plot"))
        styles.plots(plots)
        layers["named plots"] = plots.clone()
        styles.show_labels(layers["named plots"], '"plot"', 6)
    for layer in layers.values():
        layer.setCustomProperty(OURS, True)
        layer.setCustomProperty("skipMemoryLayersCheck", 1)
    return layers


def bind(layout: Any, atlas: "Atlas") -> list[Any]:
    """Returns the layers, which must outlive the layout's use. A map keeps the user's own below."""
    layers = _layers(atlas)
    crs = QgsCoordinateReferenceSystem.fromWkt(atlas.crs)
    crs = crs if crs.isValid() else layers["stands"].crs()
    to_map = QgsCoordinateTransform(layers["stands"].crs(), crs, layout.project())
    extent = to_map.transformBoundingBox(layers["stands"].extent())
    extent.scale(1.04)
    contents = {
        OVERVIEW: ("plots", "stands", "blank"),
        STAND_MAP: ("named plots", "ring", "stands", "blank"),
        LOCATOR: ("dot", "land"),
    }
    for item in layout.items():
        if isinstance(item, QgsLayoutItemMap) and item.id() in contents:
            theirs = [layer for layer in item.layers() if not layer.customProperty(OURS)]
            item.setLayers([*(layers[n] for n in contents[item.id()] if n in layers), *theirs])
            item.setKeepLayerSet(True)
            item.setCrs(crs)
            item.zoomToExtent(extent)
        elif isinstance(item, QgsLayoutItemLegend) and item.id() == LEGEND:
            root = item.model().rootGroup()
            root.removeAllChildren()
            for name in ("stands", "plots"):
                if name in layers:
                    root.addLayer(layers[name])
    QgsExpressionContextUtils.setLayoutVariable(layout, SUMMARY, atlas.summary)
    layout.renderContext().setPredefinedScales(SCALES)
    layout.atlas().setCoverageLayer(layers["sheets"])
    layout.atlas().setPageNameExpression('"sheet_name"')
    layout.atlas().setEnabled(True)
    return list(layers.values())
