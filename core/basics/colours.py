"""The colours of maps, charts and documents."""

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three of Paul Tol's.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442"),
    *("#882255", "#999933", "#332288"),
)

GREENS = ("#ffffcc", "#d9f0a3", "#addd8e", "#6bbf71", "#238b45")
ORANGES = ("#fff7bc", "#fec44f", "#ec7014", "#993404", "#4d1a02")
PRECISION_LIMITS = (0, 5, 10, 20, 30)  # ± percent, from which each of the ORANGES applies
NO_VALUE = "#d0d0d0"
GREEN, PALE_GREEN, GREY = "#2d6a4f", "#edf6f0", "#8a9690"

LIKE_PLOTS, UNLIKE_PLOTS = "#c5d3cb", PALETTE[5]
