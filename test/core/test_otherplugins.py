"""We change nothing for the other plugins in the same Python."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
from threadpoolctl import threadpool_info, threadpool_limits

import standwise.core.runtime.jit  # noqa: F401
from standwise.core.runtime.globalstate import fit_for_threads

SCRIPT = """
import sys, warnings
import numpy, scipy.optimize, sklearn.svm, laspy, numba, matplotlib  # Their own filters are theirs.
from osgeo import gdal, ogr, osr
from threadpoolctl import threadpool_info
gdal.DontUseExceptions()

def state():
    modes = [module.GetUseExceptions() for module in (gdal, ogr, osr)]
    blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"][:1]
    return modes, list(warnings.filters), numba.config.CACHE_DIR, numpy.geterr(), blas, repr(sorted(
        dict.items(matplotlib.rcParams))), gdal.GetConfigOptions()

import standwise as sw
before = state()
run = sw.Run(threads=4)
plots, rasters = sys.argv[1:]
sw.compare_models(plots, responses="volume", methods="elasticnet,svm", report="a.html", run=run)
model = sw.train_model(plots, responses="volume", method="ols")
repr(sw.predict_map(model, rasters, run=run))
assert state() == before, [(a, b) for a, b in zip(before, state()) if a != b]
assert gdal.Open("missing.tif") is None
"""


def test_gdals_error_mode_and_the_warning_filters_stay(demo):
    command = [sys.executable, "-c", SCRIPT, demo / "metrics.gpkg", demo / "metrics.tif"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"Warning" not in done.stderr


def test_another_plugin_can_compile_a_function_without_a_module():
    made = {}
    exec("def double(x):\n    return 2 * x", made)
    assert made["double"].__module__ is None
    assert numba.njit(made["double"])(4) == 8


def test_blas_is_limited_from_any_thread_and_left_to_others_afterwards():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def limited():
        with fit_for_threads():
            return threads()

    before = threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        assert [pool.submit(limited).result() for pool in (first, second)] == [{1}, {1}]
        assert threads() == before
        with threadpool_limits(1, "blas"):
            assert threads() == {1}
