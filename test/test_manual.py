"""Every command and example in the README and the manual."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from standwise.benchmarks import MODULES
from standwise.processing_provider.provider import CHAINS
from standwise.scripts.reference import generated
from standwise.test.helpers import ROOT, read_raster, read_table, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The start of each command, and the test that runs it. .ci/run is `python3 dev.py test`.
RUN_BY = {
    "python3 dev.py test": None,
    "python3 dev.py demo": "test_the_demo_prints_its_truth",
    "python3 dev.py package": "test_the_zip_and_the_wheel_hold_what_they_should",
    "python3 dev.py exec": "test_the_generators_write_what_is_committed",
    "python3 dev.py": "test_dev_lists_its_commands",
    "qgis_process run standwise:demodata": "test_the_scripting_examples",
    "qgis_process run standwise:inventory": "test_the_scripting_examples",
    "qgis_process run standwise:installpackages": "test_installing_the_packages_leaves_numpy_alone",
    "qgis_process plugins enable standwise": "test_the_plugin_runs_in_a_new_profile",
    "processing.run(": "test_results_arrive_named_and_styled",
    "pip install .": "test_core_runs_from_pip",
    "dask scheduler": "test_a_dask_cluster_gives_the_same_even_when_a_worker_is_killed",
    "dask worker tcp://": "test_a_dask_cluster_gives_the_same_even_when_a_worker_is_killed",
}


def commands():
    programs = r"(?:python3 |qgis_process |pip |dask |processing\.run)"
    text = "\n".join(page.read_text() for page in PAGES)
    return set(re.findall(rf"(?:^|`)({programs}[^`\n]*)", text, re.M))


def test_every_command_has_a_test_or_is_a_benchmark():
    tests = "".join(path.read_text() for path in (ROOT / "test").glob("test_*.py"))
    assert all(f"def {name}(" in tests for name in RUN_BY.values() if name)
    for command in commands():
        if command.startswith("python3 dev.py bench"):
            assert command.split()[3] in MODULES
        else:
            starts = [start for start in RUN_BY if command.startswith(start)]
            assert command in RUN_BY or set(starts) - {"python3 dev.py"}, command


def dev(*arguments):
    return subprocess.run(
        [sys.executable, ROOT / "dev.py", *arguments], capture_output=True, text=True
    )


def test_dev_lists_its_commands():
    listed = [line.split()[0] for line in dev().stdout.splitlines()[2:] if line]
    assert {"demo", "test", "exec", "qgis", "bench", "package"} <= set(listed)


def test_the_demo_prints_its_truth():
    printed = dev("demo").stdout
    assert abs(float(re.search(r"Simulated truth: .* \((.*)%\)", printed)[1])) < 10


def test_the_generators_write_what_is_committed():
    """On a copy, which Python finds first because it lies in the current folder."""
    shutil.copytree(ROOT, "standwise", ignore=shutil.ignore_patterns(".*", "dist", "*.model3"))
    for path in generated():
        Path("standwise", path).unlink()
    for script in ("chains", "reference"):
        assert dev("exec", "python", "-m", f"standwise.scripts.{script}").returncode == 0
    for path in generated():
        assert Path("standwise", path).read_text() == (ROOT / path).read_text(), path
    assert {path.stem for path in Path("standwise/chains").iterdir()} == set(CHAINS)


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def documented(language):
    (example,) = re.findall(
        f"```{language}\n(.*?)```", (ROOT / "docs/scripting.md").read_text(), re.S
    )
    return example


def test_the_scripting_examples():
    subprocess.run(["bash", "-ec", documented("sh")], check=True, capture_output=True)
    printed = subprocess.check_output([sys.executable, "-c", documented("python")], text=True)
    assert float(printed.strip("[]\n")) == pytest.approx(
        read_table("stands.xlsx")["volume_total"].sum()
    )


def test_the_planning_walk_through(demo):
    plots = {"PLOTS": demo / "metrics.gpkg", "RESPONSES": "volume"}
    answer = run("samplesize", DRAWS=2, TARGET_RMSE=30, OUTPUT=Path("a.csv"), **plots)["ANSWER"]
    count = int(re.search(r"(\d+) plots meet the target", answer)[1])
    run("designplots", RASTERS=demo / "metrics.tif", COUNT=count, OUTPUT=Path("new.gpkg"))
    new = read_table("new.gpkg")
    heights = read_raster(demo / "metrics.tif").at("zmax", new["x"], new["y"])
    assert np.count_nonzero(heights > 2) == count
