"""Writes the modeler chains: python3 dev.py exec python -m standwise.scripts.chains"""

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterFile,
    QgsProcessingParameterRasterLayer,
)
from qgis.core import QgsProcessingModelChildParameterSource as Source
from qgis.PyQt.QtCore import QPointF

from ..core.basics import allowed
from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.text import PLUGIN_FOLDER
from .headless import start


def result(step: str, output: str = "OUTPUT") -> Any:
    return Source.fromChildOutput(step, output)


class Chain:
    def __init__(self, name: str, description: str, inputs: list[Any]) -> None:
        self.model = QgsProcessingModelAlgorithm(name, "Modeler chains", "chains")
        self.model.setHelpContent({"ALG_DESC": description})
        self.inputs = [definition.name() for definition in inputs]
        for number, definition in enumerate(inputs):
            component = QgsProcessingModelParameter(definition.name())
            component.setPosition(QPointF(130, 60 + 70 * number))
            self.model.addModelParameter(definition, component)
        self.model.setParameterOrder(self.inputs)

    def step(
        self, name: str, algorithm: str, values: dict[str, Any], **outputs: tuple[str, str]
    ) -> None:
        """A value that is the name of one of the chain's inputs stands for that input."""
        child = QgsProcessingModelChildAlgorithm(
            algorithm if ":" in algorithm else f"standwise:{algorithm}"
        )
        child.setChildId(name)
        child.setDescription(child.algorithm().displayName())
        place = QPointF(
            480 + 60 * len(self.model.childAlgorithms()),
            60 + 130 * len(self.model.childAlgorithms()),
        )
        child.setPosition(place)
        for parameter, value in values.items():
            child.addParameterSources(
                parameter, list(map(self._source, value if isinstance(value, list) else [value]))
            )
        named = {}
        for number, (key, (output, label)) in enumerate(outputs.items()):
            named[key] = QgsProcessingModelOutput(key, label)
            named[key].setChildId(name)
            named[key].setChildOutputName(output)
            named[key].setPosition(place + QPointF(300, 45 * number))
        child.setModelOutputs(named)
        self.model.addChildAlgorithm(child)

    def _source(self, value: Any) -> Any:
        if isinstance(value, Source):
            return value
        return (
            Source.fromModelParameter(value)
            if value in self.inputs
            else Source.fromStaticValue(value)
        )

    def save(self) -> None:
        self.model.updateDestinationParameters()
        self.model.toFile(str(PLUGIN_FOLDER / "chains" / f"{self.model.name()}.model3"))


def same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def plots_on_lidar() -> list[Any]:
    folder = QgsProcessingParameterFile(
        "LIDAR", "Folder of lidar tiles", Qgis.ProcessingFileParameterBehavior.Folder
    )
    return [folder, *plot_inputs.located_plots()[:2], *plot_inputs.responses(), plot_inputs.group()]


def inventory() -> Chain:
    inputs = [
        *plots_on_lidar(),
        p.features("STANDS", "Stands", p.POLYGONS),
        method_inputs.method_choice(),
    ]
    inputs.append(p.number("CELL_SIZE", "Cell size (m)", 20, within=allowed.Between(1.0, 500)))
    chain = Chain(
        "inventorychain",
        "The inventory from its single steps: metrics, a model, a map and stand estimates.",
        inputs,
    )
    chain.step("grid", "gridmetrics", same("LIDAR", "CELL_SIZE", "STANDS"))
    chain.step("plots", "plotmetrics", same("LIDAR", "PLOTS", "RADIUS"))
    training = {"PLOTS": result("plots"), **same("RESPONSES", "SIZES", "GROUP", "METHOD")}
    chain.step("train", "trainmodel", training, scores=("SCORES", "Scores"))
    model = {"MODEL": result("train", "MODEL"), "RASTERS": result("grid")}
    chain.step("map", "predictmap", model, map=("OUTPUT", "Map"))
    outputs = {"estimates": ("OUTPUT", "Estimates"), "report": ("REPORT", "Report")}
    chain.step(
        "stands",
        "aoivariance",
        {**model, "AREAS": "STANDS", "PARTS": result("grid", "PARTS")},
        **outputs,
    )
    return chain


def sample_size() -> Chain:
    inputs = [*plots_on_lidar(), p.number("DRAWS", "Draws of each size", 500)]
    description = (
        "Plantation metrics, five predictors by correlation and PCA, and the sample-size study "
        "with ten methods."
    )
    chain = Chain("samplesizechain", description, inputs)
    roles = same("RESPONSES", "SIZES", "GROUP")
    chain.step(
        "plots", "plotmetrics", {**same("LIDAR", "PLOTS", "RADIUS"), "METRICS": "plantation"}
    )
    chain.step(
        "select",
        "selectpredictors",
        {"PLOTS": result("plots"), **roles, "METHOD": "correlation-pca"},
    )
    methods = "ols,rf,knn-raw,knn-euclidean,knn-mahalanobis,knn-msn,knn-ica,knn-rf,svm,ann".split(
        ","
    )
    values = {
        "PLOTS": result("plots"),
        "PREDICTORS": result("select", "SELECTED"),
        **roles,
        **same("DRAWS"),
    }
    values["METHODS"] = Source.fromStaticValue(methods)
    chain.step(
        "study", "samplesize", values, accuracy=("OUTPUT", "Accuracy"), report=("REPORT", "Report")
    )
    return chain


def site_index() -> Chain:
    inputs = [
        p.features("POINTS", "Plots", p.POINTS),
        p.field("RESPONSE", "Site index", "POINTS", optional=False),
    ]
    inputs += [
        QgsProcessingParameterRasterLayer("DEM", "Elevation model, in a CRS in metres"),
        p.rasters("Other covariates"),
    ]
    description = (
        "Derives slope and aspect from an elevation model, adds your other layers, and maps site "
        "index."
    )
    chain = Chain("siteindexchain", description, inputs)
    chain.step("slope", "native:slope", {"INPUT": "DEM"})
    chain.step("aspect", "native:aspect", {"INPUT": "DEM"})
    # Level ground has no aspect, and must not become a hole in the map.
    chain.step(
        "filled", "native:fillnodata", {"INPUT": result("aspect"), "BAND": 1, "FILL_VALUE": 0}
    )
    for name in ("sin", "cos"):
        expression = f'{name}("A@1" * 0.01745329252) * ("B@1" > 0)'
        chain.step(
            name,
            "native:modelerrastercalc",
            {"LAYERS": [result("filled"), result("slope")], "EXPRESSION": expression},
        )
    rasters = ["DEM", result("slope"), result("sin"), result("cos"), "RASTERS"]
    chain.step(
        "stack",
        "stackpredictors",
        {"RASTERS": rasters, "NAMES": "dem,dem_slope,aspect_sin,aspect_cos"},
    )
    outputs = {
        "map": ("OUTPUT", "Map"),
        "scores": ("SCORES", "Scores"),
        "report": ("REPORT", "Report"),
    }
    chain.step(
        "ensemble",
        "siteindex",
        {**same("POINTS", "RESPONSE"), "RASTERS": result("stack")},
        **outputs,
    )
    return chain


if __name__ == "__main__":
    start()
    for build in (inventory, sample_size, site_index):
        build().save()
