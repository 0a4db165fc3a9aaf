"""Reading predictor rasters onto one grid, masking them, and writing results."""
