"""python3 dev.py bench [NAME [ARGUMENTS]]"""

import importlib
import os
import sys

from osgeo import gdal

from . import MODULES
from .harness import DATA

if __name__ == "__main__":
    chosen = sys.argv[1:2] or list(MODULES)
    if chosen[0] not in MODULES:
        sys.exit(f"The benchmarks are: {', '.join(MODULES)}.")
    gdal.UseExceptions()
    os.environ["STANDWISE_CACHE_FOLDER"] = str(DATA / "cache")  # It gets emptied.
    if chosen == ["reruns"]:  # Else a profile does not show the kernels.
        os.environ["NUMBA_ENABLE_SYS_MONITORING"] = "1"
    for name in chosen:
        importlib.import_module(f".{MODULES[name]}", __package__).main(sys.argv[2:])
