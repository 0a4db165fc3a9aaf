"""A small job for each algorithm, on the demo fixture."""

from pathlib import Path

import standwise as sw

# By the algorithm's id
FUNCTIONS = {name.replace("_", ""): getattr(sw, name) for name in sw.__all__ if name[0].islower()}


def call(name, parameters):
    """An algorithm's job, through the Python API."""
    return FUNCTIONS[name](**{key.lower(): value for key, value in parameters.items()})


def jobs(demo):
    """Inputs for every algorithm that writes, with its first output last."""
    lidar, plots = {"LIDAR": demo / "lidar"}, {"PLOTS": demo / "plots.gpkg", "RADIUS": 11.28}
    training = {"PLOTS": demo / "metrics.gpkg", "RESPONSES": "volume"}
    model = {"MODEL": demo / "model.swm", "RASTERS": demo / "metrics.tif"}
    areas = {**model, "AREAS": demo / "stands.gpkg"}
    region = {
        "POINTS": demo / "sites.gpkg",
        "RESPONSE": "site_index",
        "RASTERS": demo / "region/covariates.tif",
    }
    table = {"OUTPUT": Path("out.gpkg")}
    raster = {"OUTPUT": Path("out.tif")}
    folder = {"OUTPUT": Path("out")}
    return {
        "inventory": {
            **lidar,
            **plots,
            "RESPONSES": "volume",
            "STANDS": demo / "stands.gpkg",
            **table,
        },
        "demodata": {"SIZE": 300, **folder},
        **dict.fromkeys(("classifyground", "normalize"), lidar | folder),
        "checklidar": lidar | table,
        "surfaces": {**lidar, "DTM": Path("out.tif")},
        "gridmetrics": lidar | raster,
        "plotmetrics": lidar | plots | table,
        "compileplots": plots
        | {"TREES": demo / "trees.csv", "PLOT_ID": "plot_id", "DBH": "dbh_cm", **table},
        "treetops": lidar | table,
        "registerplots": lidar
        | plots
        | {"TREES": demo / "trees.csv", "PLOT_ID": "plot_id", "DBH": "dbh_cm"}
        | {"AZIMUTH": "azimuth_deg", "DISTANCE": "distance_m", **table},
        "planplots": {**areas, "TARGET": 10, **table},
        "validateareas": {**areas, "PLOTS": demo / "checks.gpkg", "MIN_PLOTS": 2, **table},
        "siteindexfromheight": {"PLOTS": demo / "stands.gpkg", "AGE": "age", "B": 0.045, "C": 1.6}
        | {"HEIGHT_RASTER": demo / "metrics.tif", "HEIGHT_BAND": "zmax", **table},
        "designplots": {"RASTERS": demo / "metrics.tif", "COUNT": 9, **table},
        "stackpredictors": {"RASTERS": demo / "metrics.tif", **raster},
        "samplepredictors": {**plots, "RASTERS": demo / "metrics.tif", **table},
        "selectpredictors": {**training, "REPORT": Path("out.html")},
        "comparemodels": {**training, "METHODS": "ols,rf", **table},
        "samplesize": {**training, "METHODS": "ols", "DRAWS": 9, **table},
        "trainmodel": {**training, "MODEL": Path("out.swm")},
        "predictmap": model | raster,
        **dict.fromkeys(("aoivariance", "kstudy"), areas | table),
        **dict.fromkeys(("krige", "siteindex"), region | raster),
    }


def taking(*names):
    """The algorithms whose job has one of these parameters, each with the parameter."""
    return [(name, key) for name, job in jobs(Path()).items() for key in names if key in job]


def first_output(parameters):
    return list(parameters)[-1]
