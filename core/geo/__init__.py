"""Places: coordinate systems, grids, boxes and plot outlines, on top of GDAL."""
