"""Each kind of awkward input, in every algorithm that takes that kind.

The rules themselves are tested one by one elsewhere. Here many faults come at once, and the result
must be the clean input's.
"""

import shutil
import struct
import subprocess
from pathlib import Path

import laspy
import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsPointCloudLayer,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)

from standwise.core.models.modelfile import load_model
from standwise.core.tables.layer import Layer
from standwise.test.helpers import (
    X0,
    Y0,
    box,
    forest,
    part,
    points,
    read_raster,
    read_table,
    stem_map,
    with_points,
    write_las,
    write_layer,
    write_raster,
    write_tiles,
)
from standwise.test.jobs import first_output, jobs, taking
from standwise.test.toolbox.helpers import refused, run

LIDAR_ALGORITHMS = [name for name, _ in taking("LIDAR")]
RASTER_ALGORITHMS = [name for name, _ in taking("RASTERS")]


def outcome(name, parameters):
    """The numbers in an algorithm's first output."""
    results = run(name, **parameters)
    path = Path(results[first_output(parameters)])
    if name == "selectpredictors":
        return dict.fromkeys(results["SELECTED"].split(";"), 0)
    if name == "checklidar":
        return {"hectares": Path("out.html").read_text().split("points on ")[1][:9]}
    if path.suffix == ".swm":
        return {"held out": load_model(path).fits[0].held_out}
    if path.suffix:
        return read_raster(path) if path.suffix == ".tif" else read_table(path)
    clouds = [laspy.read(file) for file in results["OUTPUT_FILES"]]
    rows = np.vstack([np.column_stack([c.gps_time, c.z, c.classification]) for c in clouds])
    return {"points": np.unique(rows[rows[:, 0] >= 1000].round(3), axis=0)}


def assert_same(clean, awkward, tolerance=1e-9):
    awkward = {name.lower(): values for name, values in awkward.items()}
    for name, values in clean.items():
        found = awkward[name.lower()]
        if np.asarray(values).dtype.kind in "fi":
            np.testing.assert_allclose(found, values, tolerance, tolerance, err_msg=name)
        else:
            assert [str(text).lower() for text in found] == [str(text).lower() for text in values]


def on_small_forest(name, lidar):
    x, y = np.meshgrid(X0 + 60.03 + 25 * np.arange(8), Y0 + 30.03 + 50 * np.arange(2))
    Path("layers").mkdir(exist_ok=True)
    layers = {
        "PLOTS": Path("layers/plots.gpkg"),
        "STANDS": Path("layers/stands.gpkg"),
        "LIDAR": lidar,
    }
    if not layers["PLOTS"].exists():
        write_layer(layers["PLOTS"], points(x.flat, y.flat), volume=(x - X0).ravel())
        write_layer(layers["STANDS"], [box(10, 10, 150, 100), box(150, 10, 250, 100)])
    if name == "registerplots":
        trees = Layer.of("trees", stem_map((x[0] - X0).round())).write("layers/trees.csv")
        layers |= {"TREES": trees, "PLOTS": Path("layers/some.gpkg")}
        Layer.of("plots", {"plot_id": (x[0] - X0).round(), "x": x[0], "y": y[0]}).write(
            layers["PLOTS"]
        )
    job = {key: layers.get(key, value) for key, value in jobs(Path())[name].items()}
    return {"REPORT": Path("out.html"), **job} if name == "checklidar" else job


@pytest.mark.parametrize("name", LIDAR_ALGORITHMS)
def test_an_untidy_delivery_gives_the_clean_ones_result(name):
    cloud = forest(elevations=True)
    clean = outcome(name, on_small_forest(name, write_las("clean.laz", cloud)))
    z = np.add(cloud["z"][:5], [9, 9, 9, 200, -60])
    noisy = with_points(cloud, z=z, classification=[7, 18, 5, 1, 2], withheld=[0, 0, 1, 0, 0])
    noisy = with_points(noisy, z=[-(2**31) / 100], classification=2, withheld=0)
    folder = write_tiles("Forêt é", noisy, 90, 12, crs="EPSG:32632+3855", point_format=6)
    write_las(folder / "again.LAZ", part(cloud, slice(9_000)))
    write_las(folder / "no crs.las", part(cloud, slice(9_000, 9_900)), None)
    write_las(folder / "empty.laz", part(cloud, slice(0)))
    shutil.copy(folder / "tile_0_0.laz", folder / "tile_0_0.copc.laz")
    with (folder / "tile_1_0.laz").open("r+b") as file:
        file.seek(179)
        file.write(struct.pack("<6d", X0 + 1, X0, Y0 + 1, Y0, 900, 800))
    assert_same(clean, outcome(name, on_small_forest(name, folder)))


@pytest.mark.parametrize("name", LIDAR_ALGORITHMS)
def test_unusable_lidar_stops(name):
    cloud = forest(elevations=True)
    sound, cut = write_las("a.laz", cloud), Path("cut.laz")
    cut.write_bytes(sound.read_bytes()[:-999])
    degrees = forest() | {"x": 9 + (cloud["x"] - X0) / 1e5, "y": 45 + (cloud["y"] - Y0) / 1e5}
    subprocess.run(["pdal", "translate", sound, "some.copc.laz"], check=True)
    filtered = QgsPointCloudLayer(str(Path("some.copc.laz").absolute()), "some", "copc")
    assert filtered.setSubsetString("Classification = 2")
    for lidar, message in (
        ([sound, cut], "cut.laz is truncated or damaged"),
        (write_las("d.laz", degrees, "EPSG:4326", scale=1e-7), "d.laz is in degrees.*Reproject"),
        ([sound, write_las("b.laz", cloud, "EPSG:32633")], "different CRSs.*Reproject"),
        ([filtered], "some has a filter"),
        ([QgsVectorLayer("Point", "scratch", "memory")], "scratch is not a LAS"),
    ):
        refused(name, message, **on_small_forest(name, lidar))
    if name != "classifyground":  # which needs no heights
        refused(name, "holds elevations", HEIGHTS="normalized", **on_small_forest(name, sound))


def spread_and_scaled(path):
    """Each band as a file of its name, in reverse order, with a scale, an offset and -9999."""
    bands, files = read_raster(path), []
    left, cell, _, top, *_ = bands.transform
    for name, values in reversed(bands.items()):
        stored = np.where(np.isnan(values), -9999, (values.astype(float) + 2048) * 4)
        files.append(write_raster(f"{name}.tif", {"": stored}, cell, left, top, "EPSG:2157"))
        raster = gdal.Open(str(files[-1]), gdal.GA_Update)
        raster.GetRasterBand(1).SetScale(0.25)
        raster.GetRasterBand(1).SetOffset(-2048)
    return files


@pytest.mark.parametrize("name", RASTER_ALGORITHMS)
def test_bands_in_many_scaled_files_give_the_same(name, demo):
    parameters = jobs(demo)[name]
    bands = read_raster(parameters["RASTERS"])
    left, cell, _, top, *_ = bands.transform
    for values in bands.values():  # in steps that survive the scaling, and with a hole
        values[:] = np.round(values * 1024) / 1024
        values[3, 4:6] = np.nan
    whole = write_raster("whole.tif", bands, cell, left, top, "EPSG:2157")
    files = spread_and_scaled(whole)
    # Without a model to fix it, the bands' order decides how random draws fall.
    files = files if "MODEL" in parameters else files[::-1]
    clean = outcome(name, parameters | {"RASTERS": whole})
    assert_same(clean, outcome(name, parameters | {"RASTERS": files}), 1e-6)
    refused(name, "More than one band is named", **parameters | {"RASTERS": [whole, *files]})


@pytest.mark.parametrize("name", [name for name, _ in taking("MODEL") if name != "trainmodel"])
def test_a_model_that_cannot_be_applied_stops(name, demo):
    parameters = jobs(demo)[name]
    Path("cut.swm").write_bytes(parameters["MODEL"].read_bytes()[:-40])
    refused(name, "cut.swm is damaged", **parameters | {"MODEL": Path("cut.swm")})
    for changes, message in (
        ({"METRICS": "zmax"}, "no band named"),
        ({"MIN_HEIGHT": 3}, "cut-off"),
    ):
        run("gridmetrics", LIDAR=demo / "lidar/tile_0_0.laz", OUTPUT=Path("r.tif"), **changes)
        refused(name, message, **parameters | {"RASTERS": Path("r.tif")})


def as_typed_abroad(path):
    """A layer in degrees, with the fields in capitals and the numbers as text with commas."""
    source = ogr.Open(str(path))
    features = list(source.GetLayer())
    columns = {
        name.upper(): [
            f" {cell!r} ".replace(".", ",") if isinstance(cell, float) else cell
            for cell in (feature[name] for feature in features)
        ]
        for name in features[0].keys()
    }
    wkts = [feature.geometry().ExportToWkt() for feature in features]
    write_layer("text.gpkg", wkts, "EPSG:2157", **columns)
    gdal.VectorTranslate("degrees.gpkg", "text.gpkg", dstSRS="EPSG:4326")
    return Path("degrees.gpkg")


@pytest.mark.parametrize(("name", "layer"), taking("PLOTS", "POINTS", "AREAS", "STANDS"))
def test_a_layer_in_degrees_with_numbers_as_text_gives_the_same(name, layer, demo):
    parameters = jobs(demo)[name]
    clean, own = outcome(name, parameters), set(read_table(parameters[layer]))
    awkward = outcome(name, parameters | {layer: as_typed_abroad(parameters[layer])})
    added = [key for key in clean if key not in own and not key.endswith("_in")]
    assert_same({key: clean[key] for key in added}, awkward, 1e-3)


@pytest.mark.parametrize(
    "name", ["inventory", "plotmetrics", "samplepredictors", "krige", "siteindex"]
)
def test_swapped_axes_are_suggested(name, demo):
    parameters = jobs(demo)[name]
    layer = "PLOTS" if "PLOTS" in parameters else "POINTS"
    run("native:swapxy", INPUT=parameters[layer], OUTPUT=Path("swapped.gpkg"))
    message = r"x \d+ to \d+.*x \d+ to \d+.*x and y are not swapped"
    refused(name, message, **parameters | {layer: Path("swapped.gpkg")})


def test_a_loaded_vector_layers_crs_and_filter_are_honoured(demo):
    parameters = jobs(demo)["aoivariance"]
    clean = outcome("aoivariance", parameters)
    gdal.VectorTranslate("a.gpkg", str(parameters["AREAS"]), options="-a_srs EPSG:32629")
    layer = QgsVectorLayer(str(Path("a.gpkg").absolute()))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:2157"))
    layer.setSubsetString("age > 20")
    found = outcome("aoivariance", parameters | {"AREAS": layer})
    np.testing.assert_allclose(
        found["volume_map_mean"], clean["volume_map_mean"][clean["age"] > 20]
    )


def test_a_loaded_rasters_crs_and_unticked_nodata_are_honoured():
    path = write_raster("a.tif", {"cover": [[0, 50]]}, crs="EPSG:2157", nodata=0)
    layer = QgsRasterLayer(str(path.absolute()))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    plots = write_layer("p.gpkg", points([X0 + 5, X0 + 25], [Y0 - 5] * 2))
    parameters = {"PLOTS": plots, "RASTERS": [layer], "OUTPUT": Path("out.gpkg")}
    np.testing.assert_array_equal(outcome("samplepredictors", parameters)["cover"], [np.nan, 50])
    layer.dataProvider().setUseSourceNoDataValue(1, False)
    np.testing.assert_array_equal(outcome("samplepredictors", parameters)["cover"], [0, 50])


@pytest.mark.parametrize("name", ["checklidar", "surfaces", "gridmetrics"])
def test_blocks_a_hundred_kilometres_apart(name):
    cloud = forest(elevations=True)
    far = cloud | {"x": cloud["x"] + 70_000, "y": cloud["y"] + 70_000}
    run(name, **on_small_forest(name, [write_las("a.laz", cloud), write_las("b.laz", far)]))
    if name == "checklidar":
        assert "124,800 points on 6.24 ha" in Path("out.html").read_text()
        return
    raster = gdal.Open("out.tif")
    first = raster.ReadAsArray(0, raster.RasterYSize - 5, 5, 5)
    assert np.isfinite(first[0]).all()
    assert np.isnan(raster.ReadAsArray(1000, 1000, 99, 99)).all()
    assert Path("out.tif").stat().st_size < 20e6


def test_a_loaded_point_clouds_settings_are_honoured_or_refused():
    options = QgsPointCloudLayer.LayerOptions()
    options.skipIndexGeneration = options.skipStatisticsCalculation = True
    path = write_las("a.laz", forest()).absolute()
    layer = QgsPointCloudLayer(str(path), "tile", "pdal", options)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:25832"))
    run("gridmetrics", LIDAR=[layer], OUTPUT=Path("out.tif"))
    assert read_raster("out.tif").crs.GetAuthorityCode(None) == "25832"
    layer.elevationProperties().setZScale(0.3048)
    refused("gridmetrics", "elevation scale", LIDAR=[layer], OUTPUT=Path("no.tif"))


def test_a_loaded_rasters_own_nodata_is_honoured():
    layer = QgsRasterLayer(str(write_raster("a.tif", {"a": [[77, 50]]}).absolute()))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(77, 77)])
    run("stackpredictors", RASTERS=[layer], OUTPUT=Path("out.tif"))
    np.testing.assert_array_equal(read_raster("out.tif")["a"], [[np.nan, 50]])
