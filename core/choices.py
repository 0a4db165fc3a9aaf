"""The named choices of the algorithms, with what each means.

Parameters, dialogs and docs all read these tables. Nothing is imported here, so that the plugin
can list its algorithms even where its libraries are missing.
"""

HEIGHTS = {
    "auto": "Find out from the data; a terrain model is used if one is given",
    "normalized": "Z is already height above the ground",
    "ground": "Subtract the terrain of the ground class",
    "terrain": "Subtract a terrain model",
}

GROUND_FILTERS = {
    "auto": "Morphological filter, refined on a triangulation; usually the best",
    "pmf": "Progressive morphological filter",
    "mcc": "Multiscale curvature classification",
    "pmf-mcc": "The progressive morphological filter, then multiscale curvature",
    "kraus": "Kraus and Pfeifer's robust interpolation",
}

METHODS = {
    "auto": ("A blend of three kinds of model, on the predictors that matter"),
    "ols": "Linear regression, by ordinary least squares",
    "pls": "Partial least squares",
    "elasticnet": "Elastic net",
    "mars": "Multivariate adaptive regression splines",
    "rf": "Random forest",
    "extratrees": "Extremely randomised trees",
    "boosting": "Gradient boosting, as in XGBoost",
    "svm": "Support vector regression",
    "ann": "A neural network with seven hidden units",
    "knn-raw": "k nearest neighbours, on the predictors as they are",
    "knn-euclidean": "k nearest neighbours, on standardised predictors",
    "knn-mahalanobis": "k nearest neighbours, by Mahalanobis distance",
    "knn-msn": "k most similar neighbours, by canonical correlation with the responses",
    "knn-ica": "k nearest neighbours, on independent components: the same as Mahalanobis",
    "knn-rf": "k nearest neighbours, by the leaves shared in a random forest",
}

METHOD_NAMES = {
    **{"auto": "Automatic blend", "ols": "Linear regression", "pls": "Partial least squares"},
    **{"elasticnet": "Elastic net", "mars": "Regression splines", "rf": "Random forest"},
    **{"extratrees": "Extra trees", "boosting": "Gradient boosting", "ann": "Neural network"},
    "svm": "Support vectors",
}
USUAL_METHODS = ("auto", "ols", "pls", "elasticnet", "rf", "extratrees", "svm", "knn-euclidean")

TRANSFORMS = ("none", "sqrt", "log")
SVM_KERNELS = ("radial", "linear")

SELECTIONS = {
    "correlation-pca": (
        "One of each group with |r| above 0.9, then the top loading on five components"
    ),
    "importance": "Those without which a random forest's error rises by at least 1%",
    "rfe": "Recursive elimination: the number of top predictors with which a random forest does "
    "best",
    "lasso-vif": "Those that the LASSO keeps, thinned until no variance inflation factor exceeds 4",
}

KERNELS = (
    "rectangular",
    "triangular",
    "epanechnikov",
    "biweight",
    "triweight",
    "cos",
    "inv",
    "gaussian",
    "rank",
    "optimal",
)

VALIDATIONS = {
    "kfold": "Random folds; plots of one group stay together",
    "loo": "Leave out one plot, or one group, at a time",
    "spatial": "Folds of spatial blocks, which show the error far from any plot",
}

INTERPOLATIONS = {
    "natural": "Natural neighbour, which is smooth",
    "tin": "Linear within triangles",
}

DBH_UNITS = {"cm": 1.0, "mm": 0.1, "in": 2.54}
HEIGHT_UNITS = {"m": 1.0, "dm": 0.1, "ft": 0.3048}
EXPANSION_UNITS = {"ha": 1.0, "acre": 0.40468564224}  # in hectares
ANGLE_UNITS = {"degrees": 360.0, "grads": 400.0}  # in a circle
SLOPE_UNITS = ("degrees", "percent", "grads")
HEIGHT_MODELS = {"log": "ln H = b0 + b1 / dbh", "naslund": "Näslund's curve"}
VOLUME_METHODS = {
    "none": "No volume",
    "form-factor": "f × basal area × height",
    "schumacher-hall": "ln V = b0 + b1 ln dbh + b2 ln H",
    "tariff": "The British tariff system, with T = c1 + c2 H + c3 dbh; seven conifers are built in",
    "expression": "A QGIS expression",
}

DESIGNS = {
    "spread": "One plot in each of as many equal parts of the predictors' range as there are plots",
    "stratified": "Random plots in a few strata of equal area",
}

DEFAULT_METRICS = "canopy"
SCOPES = {"stand": "Each stand reaches the target", "estate": "The whole estate reaches it"}

PROTOCOLS = {
    "undrawn": "Draw without replacement, and score on the plots that were not drawn",
    "paper": "Draw with replacement and score on all plots, which flatters forests and k-NN",
}

TRENDS = {"none": "Ordinary kriging", **METHODS}
VARIOGRAMS = ("auto", "spherical", "exponential", "gaussian", "stein")

ENSEMBLES = {
    "stack": "Non-negative weights, which vary in space only if that is shown to help",
    "lowest-error": "In each cell, the member whose kriged absolute error is lowest",
}

SITE_CURVES = {
    "chapman-richards": "H = a (1 − exp(−B × age))^C",
    "schumacher": "H = a exp(−B / age^C)",
    "expression": "A QGIS expression",
}
