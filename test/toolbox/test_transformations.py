"""Layers lie where the project's datum transformation puts them."""

from pathlib import Path

import numpy as np
import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsDatumTransform,
    QgsPointXY,
    QgsProcessingContext,
)

from standwise.test.helpers import (
    X0,
    Y0,
    forest,
    points,
    read_raster,
    read_table,
    write_las,
    write_layer,
    write_raster,
)
from standwise.test.toolbox.helpers import run

BRITISH, DEGREES = (QgsCoordinateReferenceSystem(code) for code in ("EPSG:27700", "EPSG:4326"))
NAME = "OSGB36 to WGS 84 (4)"


@pytest.fixture(params=[(BRITISH, DEGREES), (DEGREES, BRITISH)], ids=["stored forward", "backward"])
def context(request, project):
    (chosen,) = [each for each in QgsDatumTransform.operations(*request.param) if NAME in each.name]
    transformations, context = project.transformContext(), QgsProcessingContext()
    transformations.addCoordinateOperation(*request.param, chosen.proj)
    project.setTransformContext(transformations)
    context.setProject(project)
    return context


def as_shown_in_degrees(context, x, y):
    way = QgsCoordinateTransform(BRITISH, DEGREES, context.transformContext())
    return tuple(way.transform(QgsPointXY(x, y)))


def test_plots_are_cut_where_qgis_shows_them(context):
    cloud = forest()
    cloud |= {"x": cloud["x"] - X0 + 300_000, "y": cloud["y"] - Y0 + 750_000}
    x, y = as_shown_in_degrees(context, 300_100.03, 750_060.04)
    inputs = {
        "LIDAR": write_las("a.laz", cloud, "EPSG:27700"),
        "RADIUS": 10,
        "OUTPUT": Path("o.csv"),
    }
    inputs["PLOTS"] = write_layer("p.gpkg", points([x], [y]), "EPSG:4326")
    inside = np.hypot(cloud["x"] - 300_100.03, cloud["y"] - 750_060.04) <= 10
    assert NAME in run("plotmetrics", context=context, **inputs)["log"]
    assert float(read_table("o.csv")["zmean"][0]) == pytest.approx(
        cloud["z"][inside & (cloud["z"] > 2)].mean(), abs=0.02
    )


def test_rasters_are_warped_to_where_qgis_shows_them(context):
    x, y = as_shown_in_degrees(context, 300_010, 749_990)
    longitudes = np.tile((np.arange(200) - 99.5) * 1e-5, (200, 1))
    write_raster("degrees.tif", {"east": longitudes}, 1e-5, x - 1e-3, y + 1e-3, "EPSG:4326")
    grid = write_raster("grid.tif", {"a": [[0.0]]}, 20, 300_000, 750_000, "EPSG:27700")
    run(
        "stackpredictors",
        context=context,
        RASTERS=[grid, Path("degrees.tif")],
        OUTPUT=Path("o.tif"),
    )
    assert abs(read_raster("o.tif")["east"][0, 0]) < 5e-6  # 0.3 m
    run(
        "stackpredictors",
        RASTERS=[grid, Path("degrees.tif")],
        OUTPUT=Path("default.tif"),
        context=QgsProcessingContext(),
    )
    assert abs(read_raster("default.tif")["east"][0, 0]) > 1e-5
