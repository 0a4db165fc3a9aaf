"""Lidar from a web server of our own, and COPC files of which only some nodes are read."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import laspy
import numpy as np
import pytest
from qgis.core import QgsPointCloudLayer, QgsSettings

import standwise as sw
from standwise.benchmarks.server import Server
from standwise.core.lidar.io import remote
from standwise.test.helpers import contents, read_frame, read_raster, reference_of, refused
from standwise.test.toolbox.helpers import run


@pytest.fixture(scope="module")
def folder(demo, tmp_path_factory):
    """The demo's tiles, also as one COPC file and as plain LAS."""
    folder = tmp_path_factory.mktemp("served")
    tiles = sorted(shutil.copytree(demo / "lidar", folder / "lidar").iterdir())
    writer = {"type": "writers.copc", "filename": str(folder / "all.copc.laz"), "forward": "all"}
    subprocess.run(
        ["pdal", "pipeline", "-s"],
        input=json.dumps([*map(str, tiles), {"type": "filters.merge"}, writer]),
        text=True,
        check=True,
    )
    laspy.read(tiles[0]).write(folder / "plain.las")
    return folder


@pytest.fixture
def server(folder, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0.01,) * 4)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(folder, delay=0.005) as server:
        yield server


@pytest.fixture(scope="module")
def plots(demo):
    return read_frame(demo / "plots.gpkg")


def write_vpc(path, boxes):
    wkt = reference_of("EPSG:2157").ExportToWkt()
    features = [
        {"assets": {"data": {"href": link}}, "properties": {"proj:bbox": box, "proj:wkt2": wkt}}
        for link, box in boxes.items()
    ]
    path.write_text(json.dumps({"features": features}))
    return path


def tile_boxes(start):
    return {
        f"{start}lidar/tile_{x}_{y}.laz": np.add(
            [625_000, 702_000, 625_300, 702_300], [300 * x, 300 * y] * 2
        ).tolist()
        for x, y in np.ndindex(2, 2)
    }


@pytest.mark.parametrize("name", ["all.copc.laz", "lidar/tile_0_0.laz", "plain.las"])
def test_the_web_gives_what_the_disk_gives(name, server, folder, plots):
    for function, more in (
        (sw.grid_metrics, {}),
        (sw.plot_metrics, {"plots": plots, "radius": 11}),
    ):
        server.requests.clear()
        np.testing.assert_equal(
            contents(function(f"{server.address}/{name}", **more)),
            contents(function(folder / name, **more)),
        )
        assert len(server.requests) < 50


def test_copc_gives_the_tiles_metrics_from_a_part_of_its_bytes(server, folder, plots):
    for rows in (slice(None), slice(1)):
        server.sent.clear()
        some, every = (
            sw.plot_metrics(each, plots[rows], radius=11.28)
            for each in (f"{server.address}/all.copc.laz", folder / "lidar")
        )
        np.testing.assert_equal(contents(some), contents(every))
    assert sum(server.sent) < 0.5 * (folder / "all.copc.laz").stat().st_size


def test_a_copc_file_with_a_damaged_index_is_read_whole(folder, plots):
    content = bytearray((folder / "all.copc.laz").read_bytes())
    content[int.from_bytes(content[469:477], "little") + 28] ^= 1
    Path("a.copc.laz").write_bytes(content)
    found, expected = (
        sw.plot_metrics(each, plots[:3], radius=11) for each in ("a.copc.laz", folder / "lidar")
    )
    np.testing.assert_equal(contents(found), contents(expected))


def test_of_a_list_only_the_files_near_the_plots_are_opened(server, folder, plots):
    far = {
        f"gone_{n}.laz": [630_000 + 500 * n, 702_000, 630_500 + 500 * n, 702_500]
        for n in range(500)
    }
    write_vpc(folder / "nation.vpc", tile_boxes("./") | far)
    local = write_vpc(Path("local.vpc"), tile_boxes(f"{server.address}/"))
    expected = contents(sw.plot_metrics(folder / "lidar", plots, radius=11))
    for lidar in (f"{server.address}/nation.vpc", local):
        np.testing.assert_equal(contents(sw.plot_metrics(lidar, plots, radius=11)), expected)
    write_vpc(folder / "prying.vpc", {(folder / "plain.las").as_uri(): None})
    refused(sw.grid_metrics, "only files on the web", lidar=f"{server.address}/prying.vpc")


@pytest.mark.parametrize("fault", [503, 429, "cut"])
@pytest.mark.parametrize("name", ["all.copc.laz", "lidar/tile_0_0.laz"])
def test_passing_faults_are_retried(fault, name, server, folder, plots):
    server.fault = lambda number: fault if number in (1, 2, 5, 8, 9, 12) else None
    found, expected = (
        sw.plot_metrics(each, plots[:9], radius=11)
        for each in (f"{server.address}/{name}", folder / name)
    )
    np.testing.assert_equal(contents(found), contents(expected))


def test_lasting_faults_are_named_and_no_token_is_shown(server, folder):
    address = f"{server.address}/lidar/tile_1_1.laz?token=secret"

    def message(lidar=address):
        with pytest.raises(sw.StandwiseError) as raised:
            sw.grid_metrics(lidar, output="out.tif")
        assert "secret" not in str(raised.value)
        assert not Path("out.tif").exists()
        return str(raised.value)

    assert "no such file" in message(f"{server.address}/gone.laz")
    for status, words in ((403, "refuses access"), (503, "5 attempts")):
        server.fault = lambda _number, status=status: status
        assert words in message()
    for first in range(2, 6):
        server.requests.clear()
        server.fault = lambda n, first=first: (
            os.utime(folder / "lidar/tile_1_1.laz") if n == first else None
        )
        assert "changed on the server" in message()
    server.fault, server.has_ranges = lambda _number: None, False
    assert "range requests" in message()
    server.has_ranges = True
    sw.check_lidar(address, report="api.html")
    run("checklidar", LIDAR=address, OUTPUT=Path("a.csv"), REPORT=Path("qgis.html"))
    assert not any(
        "secret" in Path(name).read_text("utf-8") for name in ("api.html", "a.csv", "qgis.html")
    )


@pytest.mark.usefixtures("cache")
def test_the_cache_spares_the_download_until_the_file_changes(server, folder, plots, reads):
    address = f"{server.address}/all.copc.laz"

    def sent_for(rows):
        expected = contents(sw.plot_metrics(address, plots[rows], radius=11, cache=False))
        server.sent.clear()
        np.testing.assert_equal(
            contents(sw.plot_metrics(address, plots[rows], radius=11)), expected
        )
        return sum(server.sent)

    assert sent_for(slice(2)) > 20 * sent_for(slice(2))
    assert sent_for(slice(3)) > 20 * sent_for(slice(3))
    os.utime(folder / "all.copc.laz")
    assert sent_for(slice(3)) > 10**6
    server.has_versions = False
    assert min(sent_for(slice(3)), sent_for(slice(3))) > 10**6


@pytest.mark.usefixtures("cache")
def test_an_edited_stand_costs_only_the_nodes_around_it(server, folder, plots):
    address = f"{server.address}/all.copc.laz"
    stands, edited = (plots[:1].assign(geometry=plots[:1].buffer(radius)) for radius in (9, 10))
    sw.grid_metrics(address, stands=stands)
    server.sent.clear()
    found = contents(sw.grid_metrics(address, stands=edited))
    assert sum(server.sent) < 0.9 * (folder / "all.copc.laz").stat().st_size
    np.testing.assert_equal(
        found, contents(sw.grid_metrics(folder / "lidar", stands=edited, cache=False))
    )


def test_a_remote_layer_is_read_through_qgiss_proxy(server, folder, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    options = QgsPointCloudLayer.LayerOptions()
    options.skipStatisticsCalculation = True
    layer = QgsPointCloudLayer(f"{server.address}/all.copc.laz", "remote", "copc", options)
    assert layer.isValid()
    settings = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": "127.0.0.1"}
    with Server(folder) as proxy:
        for name, value in (settings | {"proxyPort": proxy.server_port}).items():
            QgsSettings().setValue(f"proxy/{name}", value)
        try:
            server.requests.clear()
            run("gridmetrics", LIDAR=layer, OUTPUT=Path("out.tif"), METRICS="zmean")
        finally:
            QgsSettings().remove("proxy")
    assert set(proxy.requests) == {f"{server.address}/all.copc.laz"}
    assert not server.requests
    np.testing.assert_array_equal(
        read_raster("out.tif")["zmean"], sw.grid_metrics(folder / "lidar").read("zmean")
    )
