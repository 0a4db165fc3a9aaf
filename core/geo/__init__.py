"""Places: coordinate systems, grids and boxes, on top of GDAL."""
