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
    "auto": "Morphological filter, refined on a triangulation; the best under forest",
    "pmf": "Progressive morphological filter",
    "mcc": "Multiscale curvature classification",
    "pmf-mcc": "The progressive morphological filter, then multiscale curvature",
    "kraus": "Kraus and Pfeifer's robust interpolation",
}

METHODS = {
    "auto": "Drops useless predictors, then blends support vectors, ridge regression and extra trees",
    "ols": "Ordinary least squares",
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

TRANSFORMS = ("none", "sqrt", "log")
SVM_KERNELS = ("radial", "linear")

SELECTIONS = {
    "correlation-pca": "One of each group with |r| above 0.9, then the top loading on five components",
    "importance": "Those whose shuffling raises a forest's error by at least 1%",
    "rfe": "Recursive elimination: the number of top predictors with which a forest does best",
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

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three of Paul Tol's.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442"),
    *("#882255", "#999933", "#332288"),
)

INTERPOLATIONS = {
    "natural": "Natural neighbour, which is smooth",
    "tin": "Linear within triangles",
}
