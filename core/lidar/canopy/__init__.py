"""A fine model of the canopy, and the treetops on it."""
