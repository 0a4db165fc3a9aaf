"""Building and reading small files, without QGIS."""

import csv
from contextlib import contextmanager
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from osgeo import gdal, ogr, osr

import standwise as sw

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [
    path
    for name in ("core", "processing_provider", "algorithms", "ui")
    for path in (ROOT / name).rglob("*.py")
]
SHARED = ROOT.parent / "shared"
DATA, REFERENCE = SHARED / "data", SHARED / "reference"
needs_shared = pytest.mark.skipif(
    not SHARED.exists(), reason="the real data is not beside the checkout"
)
UTM = "EPSG:32632"
X0, Y0 = 500_000, 5_000_000


@contextmanager
def nothing_left_behind():
    before = set(Path.cwd().rglob("*"))
    yield
    after = {path for path in Path.cwd().rglob("*") if not path.name.endswith(("-wal", "-shm"))}
    assert after <= before


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refused(function, message, **arguments):
    """The function stops with this message, and leaves nothing behind."""
    with nothing_left_behind(), pytest.raises(sw.StandwiseError, match=message):
        function(**arguments)


def log_of(result):
    return "\n".join(result.log)


def columns_of(rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {
        name: np.array(cells, object if any(isinstance(cell, str) for cell in cells) else float)
        for name, cells in columns.items()
    }


def read_table(path):
    source = ogr.Open(str(path))
    return columns_of([feature.items() for feature in source.GetLayer()])


def read_frame(path):
    """A GeoDataFrame, which no code of ours has read."""
    import geopandas

    source = ogr.Open(str(path))
    layer = source.GetLayer()
    features = [feature.ExportToJson(as_object=True) for feature in layer]
    return geopandas.GeoDataFrame.from_features(features, layer.GetSpatialRef().ExportToWkt())


def read_csv(path):
    def parsed(cell):
        try:
            return float(cell or "nan")
        except ValueError:
            return cell

    with Path(path).open(encoding="utf-8") as file:
        return columns_of(
            [{name: parsed(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
        )


def write_csv(path, **columns):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return Path(path)


class Bands(dict):
    def at(self, name, x, y):
        left, width, _, top, _, height = self.transform
        rows = np.floor((np.asarray(y) - top) / height)
        columns = np.floor((np.asarray(x) - left) / width)
        return self[name][rows.astype(int), columns.astype(int)]

    def centres(self):
        left, width, _, top, _, height = self.transform
        rows, columns = np.indices(next(iter(self.values())).shape) + 0.5
        return left + columns * width, top + rows * height


def read_raster(path):
    raster = gdal.Open(str(path))
    numbers = range(1, raster.RasterCount + 1)
    bands = Bands(
        {
            raster.GetRasterBand(n).GetDescription(): raster.GetRasterBand(n).ReadAsArray()
            for n in numbers
        }
    )
    bands.transform, bands.crs = raster.GetGeoTransform(), raster.GetSpatialRef()
    return bands


def assert_same_rasters(first, second, tolerance=0):
    first, second = read_raster(first), read_raster(second)
    assert first.transform == pytest.approx(second.transform)
    assert list(first) == list(second)
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=0, atol=tolerance, err_msg=name)


def reference_of(crs):
    reference = osr.SpatialReference()
    reference.SetFromUserInput(crs)
    return reference


def write_raster(path, bands, cell=20, left=X0, top=Y0, crs=UTM, nodata=None):
    rows, columns = np.shape(next(iter(bands.values())))
    raster = gdal.GetDriverByName("GTiff").Create(
        str(path), columns, rows, len(bands), gdal.GDT_Float64
    )
    raster.SetGeoTransform((left, cell, 0, top, 0, -cell))
    if crs:
        raster.SetSpatialRef(reference_of(crs))
    for number, (name, values) in enumerate(bands.items(), 1):
        raster.GetRasterBand(number).WriteArray(np.array(values, float))
        raster.GetRasterBand(number).SetDescription(name)
        if nodata is not None:
            raster.GetRasterBand(number).SetNoDataValue(nodata)
    return Path(path)


def write_layer(path, wkts, crs=UTM, **columns):
    source = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    first = next(ogr.CreateGeometryFromWkt(wkt) for wkt in wkts if wkt)
    kind = ogr.wkbPoint if first.GetDimension() == 0 else ogr.wkbMultiPolygon
    layer = source.CreateLayer("layer", reference_of(crs), kind)
    columns = {name: np.asarray(cells).tolist() for name, cells in columns.items()}
    for name, cells in columns.items():
        kinds = {str: ogr.OFTString, int: ogr.OFTInteger}
        layer.CreateField(ogr.FieldDefn(name, kinds.get(type(cells[0]), ogr.OFTReal)))
    layer.StartTransaction()
    for row, wkt in enumerate(wkts):
        feature = ogr.Feature(layer.GetLayerDefn())
        if wkt:
            feature.SetGeometry(ogr.ForceTo(ogr.CreateGeometryFromWkt(wkt), kind))
        for name, cells in columns.items():
            feature[name] = cells[row]
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return Path(path)


def points(x, y):
    return [f"POINT({a} {b})" for a, b in zip(x, y, strict=True)]


def box(west, south, east, north):
    """A rectangle, in metres from (X0, Y0)."""
    w, s, e, n = west + X0, south + Y0, east + X0, north + Y0
    return f"POLYGON(({w} {s}, {e} {s}, {e} {n}, {w} {n}, {w} {s}))"


def terrain(x, y):
    """A plane, which every interpolation must give back."""
    return 400 + 0.2 * (x - X0) - 0.1 * (y - Y0)


def forest(seed=1, width=260, depth=120, density=2.0, elevations=False):
    """Columns of a cloud that spans two blocks. Its first 40 m from the west are open ground."""
    random, count = np.random.default_rng(seed), int(width * depth * density)
    # In steps of 10 cm the terrain is whole centimetres, and many points lie on cell edges.
    x = X0 + random.integers(0, 10 * width, count) / 10
    y = Y0 + random.integers(1, 10 * depth + 1, count) / 10
    is_ground = (random.random(count) < 0.3) | (x < X0 + 40)
    height = np.where(is_ground, 0, random.uniform(3, 12 + (x - X0) / 20).round(2))
    number = np.where(is_ground & (x >= X0 + 40), random.integers(1, 3, count), 1)
    return {
        "x": x,
        "y": y,
        "z": height + elevations * terrain(x, y),
        "classification": np.where(is_ground, 2, 5),
        "return_number": number,
        "number_of_returns": number,
        "intensity": random.integers(1, 3000, count),
        "gps_time": 1000 + np.arange(count) / 1000,
    }


def part(cloud, rows):
    return {name: values[rows] for name, values in cloud.items()}


def with_points(cloud, **extra):
    """The cloud and more points, whose other columns are like its first ones'."""
    count = max(np.size(values) for values in extra.values())
    added = part(cloud, np.arange(count)) | {"gps_time": np.arange(count) + 1.0} | extra
    return {
        name: np.append(cloud.get(name, 0 * cloud["x"]), np.broadcast_to(added[name], count))
        for name in added
    }


def write_las(path, cloud, crs=UTM, point_format=1, version=None, scale=0.01):
    header = laspy.LasHeader(
        point_format=point_format, version=version or ("1.4" if point_format > 5 else "1.2")
    )
    header.scales = np.full(3, scale)
    header.offsets = np.array(
        [np.floor(np.median(cloud[axis])) if len(cloud[axis]) else 0 for axis in "xy"] + [0]
    )
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud["x"]), header=header))
    for name, values in cloud.items():
        if name != "gps_time" or point_format not in (0, 2):
            setattr(
                las, name, values if name in ("x", "y", "z", "gps_time") else values.astype(int)
            )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    las.write(str(path))
    return Path(path)


def write_tiles(folder, cloud, side=70, buffer=0, **options):
    x, y = cloud["x"] - X0, cloud["y"] - Y0
    for column in range(int(x.max() // side) + 1):
        for row in range(int(y.max() // side) + 1):
            inside = (x >= column * side - buffer) & (x < (column + 1) * side + buffer)
            inside &= (y >= row * side - buffer) & (y < (row + 1) * side + buffer)
            write_las(Path(folder, f"tile_{column}_{row}.laz"), part(cloud, inside), **options)
    return Path(folder)


def grid_metrics(lidar, name="metrics.tif", **arguments):
    """The bands, with the log as an attribute."""
    log = log_of(sw.grid_metrics(lidar, output=name, **arguments))
    bands = read_raster(name)
    bands.log = log
    return bands


def stem_map(ids):
    """Five trees on each of these plots."""
    random, plots = np.random.default_rng(1), np.repeat(list(ids), 5)
    limits = {"dbh_cm": (10, 50), "azimuth_deg": (0, 360), "distance_m": (1, 11)}
    return {"plot_id": plots} | {n: random.uniform(*span, len(plots)) for n, span in limits.items()}


def contents(result):
    """Every number of its outputs, and its findings."""
    found = {"findings": [str(finding) for finding in result.findings]}
    for name, output in result.outputs().items():
        if hasattr(output, "bands"):
            found |= {f"{name} {band}": output.read(band) for band in output.bands}
        elif hasattr(output, "columns"):
            found |= {
                f"{name} {field}": list(cells) for field, cells in output.table.columns.items()
            }
            found[name] = list(output.shapes.wkb)
    return found


AWKWARD_NAMES = ["=1+1", "<script>", "<r>&</r>", "[% 2+2 %]"]


def compiled_demo(demo, **outputs):
    """With species groups and log products."""
    return sw.compile_plots(
        demo / "trees.csv",
        demo / "plots.gpkg",
        **{"plot_id": "plot_id", "dbh": "dbh_cm", "height": "height_m", "species": "species"},
        **{"radius": 11.28, "volume": "form-factor", "coefficients": 0.48},
        species_groups=demo / "species.csv",
        products=demo / "products.csv",
        **outputs,
    )
