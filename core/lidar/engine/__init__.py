"""One pass over a delivery: tiles in, blocks of points with heights out."""
