"""Units, classes and headers that files declare in unusual ways, and finding the files."""

import json
import struct
import zipfile
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from osgeo import gdal

import standwise as sw
from standwise.test.helpers import (
    UTM,
    X0,
    Y0,
    assert_same_rasters,
    box,
    forest,
    grid_metrics,
    points,
    refused,
    terrain,
    write_las,
    write_layer,
    write_raster,
    write_tiles,
)

FOOT = 1200 / 3937
IN_FEET = "+proj=utm +zone=32 +datum=WGS84 +units=us-ft"


@pytest.fixture
def cloud():
    cloud = forest(elevations=True)
    cloud["x"], cloud["y"] = cloud["x"] + 0.03, cloud["y"] - 0.03
    grid_metrics(write_las("clean.laz", cloud), "clean.tif")
    return cloud


def assert_like_clean(lidar, **options):
    found, clean = grid_metrics(lidar, **options), grid_metrics("clean.laz", "clean.tif")
    np.testing.assert_allclose(found["zmax"], clean["zmax"], atol=0.1)
    np.testing.assert_array_equal(found["n"], clean["n"])
    return found


def with_record(path, number, content):
    las = laspy.read(path)
    las.vlrs.append(laspy.VLR("LASF_Projection", number, record_data=content))
    las.write(path)
    return path


def keys(*entries):
    rows = [(1, 1, 0, len(entries)), *((key, 0, 1, value) for key, value in entries)]
    return b"".join(struct.pack("<4H", *row) for row in rows)


def in_feet(cloud, axes="xyz", **options):
    return write_las(
        "a.laz", cloud | {a: cloud[a] / FOOT for a in axes}, None, scale=0.001, **options
    )


@pytest.mark.parametrize("rewrite", [sw.normalize, sw.classify_ground])
@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize("way", ["given", "in the file"])
def test_z_in_feet_survives_rewriting(cloud, rewrite, point_format, way):
    lidar = in_feet(cloud, "z", point_format=point_format)
    if way == "in the file":
        with_record(lidar, 34735, keys((4099, 9003)))
    (written,) = rewrite(lidar, "out", lidar_crs=UTM + "+6360" * (way == "given")).output_files
    assert assert_like_clean(written).crs.GetAuthorityCode(None) == "32632"
    records = {record.record_id for record in laspy.read(written).vlrs}
    assert (34735 in records, 2112 in records) == (point_format < 6, point_format >= 6)
    assert laspy.read(written).header.parse_crs().to_2d().to_epsg() == 32632


@pytest.mark.parametrize(
    ("number", "content"),
    [
        (2112, b'LOCAL_CS["site",UNIT["US survey foot",0.304800609601219]]\0'),
        (34735, keys((1024, 1), (3072, 32767), (3076, 9003))),
        (34735, keys((3076, 9003))),
    ],
)
def test_feet_without_a_crs_are_honoured(cloud, number, content):
    lidar = with_record(in_feet(cloud), number, content)
    assert assert_like_clean(lidar).crs.GetLinearUnits() == pytest.approx(FOOT)
    assert_like_clean(sw.normalize(lidar, "out"))
    assert_like_clean(lidar, lidar_crs=IN_FEET)
    refused(sw.grid_metrics, "US survey foot.*metre", lidar=lidar, lidar_crs=UTM)
    plots = write_layer("p.gpkg", points([(X0 + 99) / FOOT], [(Y0 + 60) / FOOT]), IN_FEET)
    assert sw.plot_metrics(lidar, plots, radius=10).output["n"] == pytest.approx([628], rel=0.1)


def test_hectares_are_true_where_only_the_unit_is_known(cloud, demo):
    import shapely

    grid = sw.grid_metrics(with_record(in_feet(cloud), 34735, keys((3076, 9003))))
    stand = shapely.transform(shapely.from_wkt(box(10, 10, 110, 110)), lambda xy: xy / FOOT)
    done = sw.aoi_variance(demo / "model.swm", grid, write_layer("s.gpkg", [stand.wkt], IN_FEET))
    assert done.stands["net_ha"] == pytest.approx([1])


def test_a_3d_crs_gives_the_unit_of_z(cloud):
    described = pyproj.CRS(UTM).to_3d().to_json_dict()
    unit = {"type": "LinearUnit", "name": "US survey foot", "conversion_factor": FOOT}
    described["coordinate_system"]["axis"][2]["unit"] = unit
    wkt = pyproj.CRS(described).to_wkt().encode()
    assert_like_clean(with_record(in_feet(cloud, "z", point_format=6), 2112, wkt + b"\0"))


def test_bytes_after_the_end_of_a_wkt_are_passed_over(cloud):
    wkt = pyproj.CRS(UTM).to_wkt("WKT1_GDAL").encode()
    for rest in (b"\0left over", b"\0\xff\xfe"):
        lidar = with_record(write_las("a.laz", cloud, None, 6), 2112, wkt + rest)
        assert assert_like_clean(sw.normalize(lidar, "out")).crs.GetAuthorityCode(None) == "32632"


@pytest.mark.parametrize("name", ["all.vpc", "all.vpz"])
def test_a_virtual_point_clouds_crs_serves_files_without_one(cloud, name):
    feature = {"assets": {"data": {"href": f"./{in_feet(cloud)}"}}}
    feature["properties"] = {"proj:wkt2": pyproj.CRS(IN_FEET).to_wkt()}
    Path("all.vpc").write_text(json.dumps({"features": [feature]}))
    with zipfile.ZipFile("all.vpz", "w") as archive:
        archive.write("all.vpc")
    assert_like_clean(name)


@pytest.mark.parametrize(
    ("unit", "metres"), [("feet", 0.3048), ("cm", 0.01), ("US survey feet", FOOT), ("Meters", 1)]
)
def test_a_terrain_models_own_unit(cloud, unit, metres):
    x, y = np.meshgrid(X0 - 19 + 2 * np.arange(150), Y0 + 139 - 2 * np.arange(80))
    write_raster("dtm.tif", {"z": terrain(x, y) / metres}, 2, X0 - 20, Y0 + 140)
    raster = gdal.Open("dtm.tif", gdal.GA_Update)
    raster.GetRasterBand(1).SetUnitType(unit)
    del raster
    assert_like_clean("clean.laz", terrain="dtm.tif")


def test_key_points_are_ground_and_special_classes_are_kept(cloud):
    is_ground = cloud["classification"] == 2
    cloud["classification"][is_ground] = 8
    grid_metrics(write_las("a.laz", cloud))
    assert_same_rasters("clean.tif", "metrics.tif")
    cloud["classification"][is_ground] = np.resize([8, 11, 20, 14], is_ground.sum())
    (written,) = sw.classify_ground(write_las("b.laz", cloud, point_format=6), "out").output_files
    np.testing.assert_array_equal(
        laspy.read(written).classification[is_ground], cloud["classification"][is_ground]
    )


def test_tiles_in_sub_folders_are_read_but_not_an_earlier_runs_results(cloud):
    files = sorted(write_tiles("tiles", cloud).iterdir())
    Path("tiles/north/deep").mkdir(parents=True)
    for file, folder in zip(files, ["north", "north/deep"] * 3, strict=False):
        file.rename(Path("tiles", folder, file.name))
    write_las("tiles/.hidden/a.laz", forest(2))
    assert "from 8 lidar files" in assert_like_clean("tiles").log
    for _ in range(2):
        assert len(sw.normalize("tiles", "tiles/heights").output_files) == 8


def test_a_copc_beside_its_las_is_the_same_tile(cloud):
    write_las("in/a.las", cloud)
    write_las("in/a.copc.laz", cloud, point_format=6)
    assert [file.name for file in sw.normalize("in", "out").output_files] == ["a.las"]


def test_rewritten_headers_are_true(cloud):
    if hasattr(laspy.LasHeader(), "max_gps_time"):
        cloud["gps_time"] = np.random.default_rng(1).permutation(cloud["gps_time"])
        (written,) = sw.normalize(
            write_las("a.laz", cloud, point_format=6, version="1.5"), "out"
        ).output_files
        header = laspy.read(written).header
        assert (header.min_gps_time, header.max_gps_time) == (
            cloud["gps_time"].min(),
            cloud["gps_time"].max(),
        )
    las = laspy.read(
        write_las(
            "b.las", cloud | {"wavepacket_index": 0 * cloud["x"] + 1}, point_format=4, version="1.3"
        )
    )
    las.header.global_encoding.waveform_data_packets_internal = True
    las.header.start_of_waveform_data_packet_record = Path("b.las").stat().st_size
    las.write("b.las")
    written = laspy.read(sw.normalize("b.las", "out").output_files[0])
    assert not written.header.global_encoding.waveform_data_packets_internal
    assert (
        written.header.start_of_waveform_data_packet_record == written.wavepacket_index.max() == 0
    )


def test_a_unit_at_the_end_of_a_name_is_read_or_asked_for():
    x = np.linspace(5, 30, 30)
    plots = {"x1": x, "G_m2_ha": x, "QMD_cm": x + 5, "stems_ac": 9 * x, "basal_area_ac": 4 * x}
    job = {"plots": plots, "predictors": "x1", "method": "ols"}
    model = sw.train_model(**job, responses="G_m2_ha", sizes="QMD_cm").model.fitted
    assert [response.unit for response in model.responses] == ["m²/ha", "cm"]
    refused(sw.train_model, "seems to be in imperial units", **job, responses="basal_area_ac")
