"""The areas as polygons, and the cells and parts of cells that make up each."""
