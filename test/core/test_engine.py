"""What the lidar engine promises to jobs and to sources of tiles."""

import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import standwise as sw
from standwise.core.lidar.delivery import Delivery
from standwise.core.lidar.engine import lidarpass
from standwise.core.lidar.engine.job import Job
from standwise.core.lidar.engine.plan import Reason
from standwise.core.lidar.options import LidarOptions
from standwise.core.lidar.points import TICKS, Lattice
from standwise.core.lidar.terrain.tin import NO_VALUE
from standwise.test.helpers import X0, assert_same_rasters, forest, write_las, write_tiles


@dataclass(frozen=True)
class InMemory:
    name: str
    content: bytes

    def __str__(self):
        return self.name

    def size(self):
        return len(self.content)

    def open(self):
        return io.BytesIO(self.content)

    def stamp(self):
        return None


def test_a_tile_need_not_be_a_file():
    files = sorted(write_tiles("tiles", forest(elevations=True)).iterdir())
    sw.grid_metrics(files, output="files.tif")
    sources = [InMemory(file.name, file.read_bytes()) for file in files]
    for file in files:
        file.unlink()
    sw.grid_metrics(sources, output="memory.tif")
    assert_same_rasters("files.tif", "memory.tif")


class EastOfTheBlock(Job):
    def __init__(self, metres):
        self.margin = metres * TICKS

    def measure(self, block):
        beyond = (block.points["east"] >= block.size[0]) & (block.heights != NO_VALUE)
        inside = (block.points["south"] >= 0) & (block.points["south"] < block.size[1])
        return {"count": np.array([np.count_nonzero(beyond & inside)])}


@pytest.mark.parametrize("metres", [0, 7, 40])
def test_a_job_gets_heights_in_the_margin_that_it_declares(metres):
    cloud = forest(elevations=True)
    delivery, jobs = Delivery.open([write_tiles("tiles", cloud)]), [EastOfTheBlock(metres)]
    with lidarpass.lidar_pass(
        delivery, Lattice.of_cells(20), jobs, LidarOptions(), sw.Run()
    ) as found:
        count = sum(found.results.take_all("count"))
    assert count == np.sum((cloud["x"] >= X0 + 200) & (cloud["x"] < X0 + 200 + metres))


@pytest.fixture
def reasons(monkeypatch):
    seen, corrected = Counter(), lidarpass._corrected
    monkeypatch.setattr(
        lidarpass,
        "_corrected",
        lambda plan, why, run: seen.update([why]) or corrected(plan, why, run),
    )
    return seen


def test_each_second_pass_has_its_reason(reasons):
    raised = forest(elevations=True)
    low = raised | {"z": raised["z"] - raised["z"].min()}
    for cloud, expected in (
        (raised, {}),
        (forest(), {}),
        (low, {Reason.HOLDS_ELEVATIONS: 1}),
        (raised | {"classification": 0 * raised["x"] + 1}, {Reason.NO_GROUND_CLASS: 1}),
    ):
        reasons.clear()
        sw.grid_metrics(write_las(Path("a.laz"), cloud))
        assert reasons == expected


def test_dense_lidar_has_smaller_blocks_and_the_same_metrics(monkeypatch):
    cloud = forest(width=230, depth=26, density=130, elevations=True)
    tiles = write_tiles("tiles", cloud, 115)
    assert Delivery.open([tiles]).lattice(20).side == 120 * TICKS
    sw.grid_metrics(tiles, output="small.tif")
    monkeypatch.setattr("standwise.core.lidar.delivery._DENSE", 1_000)
    assert Delivery.open([tiles]).lattice(20).side == 200 * TICKS
    sw.grid_metrics(tiles, output="large.tif")
    assert_same_rasters("small.tif", "large.tif")
