"""Parameters that several functions have: their defaults and their documentation."""

from typing import Any

# Taken as **options by every function that reads lidar
LIDAR_OPTIONS: dict[str, Any] = {
    "lidar_crs": None,
    "heights": "auto",
    "terrain": None,
    "ground_filter": "auto",
    "drop_classes": None,
    "drop_isolated": True,
    "max_height": 120,
    "max_depth": 10,
    "lowest_z": None,
    "highest_z": None,
    "scheduler": None,
}
# Taken as **options by the functions that fit a method with the user's settings
METHOD_OPTIONS: dict[str, Any] = {
    "k": None,
    "kernel": None,
    "minkowski": None,
    "n_trees": None,
    "mtry": None,
    "transform": "none",
    "svm_kernel": "radial",
    "tune": False,
    "selection": None,
    "top": None,
    "seed": 1,
}

# Taken as **options by every function that reads plots or points
PLACE_OPTIONS: dict[str, Any] = {"x_field": None, "y_field": None, "plots_crs": None}
# Taken as **options by the functions that train on plots, with those above
PLOT_OPTIONS: dict[str, Any] = {
    "units": None,
    "plot_id": None,
    "exclude": (),
    "keep": (),
    **PLACE_OPTIONS,
}

_A_TABLE = "A path, a DataFrame or a GeoDataFrame."
# A function's own docstring describes the parameters that are missing here, or that differ.
DESCRIPTIONS = {
    "lidar": "A LAS, LAZ or COPC file, a folder of them, a .vpc, or a list of these.",
    "lidar_crs": 'The CRS of files that declare none, such as "EPSG:2157".',
    "heights": "How Z becomes height above the ground.",
    "terrain": "A terrain model (DTM), in its band's unit or else in that of the lidar's Z.",
    "ground_filter": "The filter for lidar without a ground class.",
    "drop_classes": 'Classes that are no vegetation, or "none". By default 6, 13-17, 19, 64-255.',
    "drop_isolated": "Whether to leave out isolated points, haze and unclassed wires.",
    "max_height": "Points higher above the ground are noise (m).",
    "max_depth": "Points deeper below the ground are noise (m).",
    "lowest_z": "Points below this elevation are noise (m).",
    "highest_z": "Points above this elevation are noise (m).",
    "scheduler": 'The address of a Dask scheduler, such as "tcp://server:8786".',
    "metrics": 'Presets (standard, lidr, plantation, extended) and metrics such as "zq97".',
    "min_height": "The cut-off of height metrics (m). By default the preset's: 2 m for standard.",
    "snap": "A raster on whose cell edges ours will fall.",
    "plots": f"The field plots: polygons, or points with a radius. {_A_TABLE}",
    "radius": "The radius of plots that are points (m). 11.28 m gives 400 m².",
    "radius_field": "The field with each plot's radius (m), instead of `radius`.",
    "responses": "Fields of amounts per hectare to predict, such as volume and basal area.",
    "sizes": "Fields of tree sizes to predict, such as mean diameter and top height.",
    "predictors": "Fields to predict from. By default those that Standwise added, less counts.",
    "categories": "Predictors whose numbers are class codes. Fields of words are classes anyway.",
    "group": "The field that names clusters of plots. By default their places tell.",
    "weight": "For a sample with unequal chances, the field with the land that a plot stands for.",
    "x_field": "For a table, its field of eastings or longitudes. The usual names are found.",
    "y_field": "Its field of northings or latitudes.",
    "plots_crs": "The CRS of those fields. By default the lidar's or rasters', if they fall on it.",
    "units": 'The units of your own responses: "vol=ft3/ac, ht=ft", or a dictionary.',
    "plot_id": "The field that names the plots. By default the first that tells them apart.",
    "exclude": "Plots to leave out, by `plot_id` or as the report names them.",
    "keep": 'Plots to use though they look like blunders. "*" vouches for them all.',
    "method": "The learner.",
    "methods": "The learners.",
    "stratum": "A class field: each of its classes gets a model of its own.",
    "k": "The number of neighbours in k-NN. By default it is tuned.",
    "kernel": "How k-NN weighs the neighbours. By default it is tuned.",
    "minkowski": "The power of k-NN's distance: 2 if `k` and `kernel` are given, else tuned.",
    "n_trees": "The number of trees. By default 500, and 200 for boosting.",
    "mtry": "The predictors that a forest tries at each split. By default a third.",
    "transform": "How ols transforms the response. It is corrected for bias.",
    "svm_kernel": "The kernel of svm.",
    "tune": "Whether to search a grid of settings, for forests, boosting, svm, mars and ann.",
    "selection": "How to select predictors first. It is repeated inside every fold.",
    "top": "Keep at most so many of the selected predictors.",
    "seed": "The same seed and inputs always give the same result.",
    "model": "A model file (.swm), or what `train_model` returned.",
    "rasters": "Rasters of predictors: paths, or results. Bands are matched by name.",
    "mask": "Polygons or a raster. Only the land inside them, or where it is not 0, is used.",
    "not_forest": "The stands that are no forest: \"kind = 'lake'\", or a function of columns.",
    "parts": "The cell parts from `grid_metrics`. Its result, as `rasters`, brings them along.",
    "areas": f"Stands or other polygons. {_A_TABLE}",
    "levels": "Fields that group the stands. Each of their values gets a row in the totals.",
    "probability_sample": "Whether the plots are random. The totals then gain two more estimates.",
    "output": "Where to save the result's `output`. Without a path, you can `write` it later.",
    "totals": "Where to save the table of levels and the estate.",
    "scores": "Where to save the table of scores.",
    "report": "Where to save the HTML report.",
    "run": "A `Run`, to follow the progress, to cancel, or to set the number of threads.",
}
