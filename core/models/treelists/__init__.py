"""The plots' trees in a model, and the mix of plots whose trees stand for a place."""
