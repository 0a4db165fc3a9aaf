"""The ground: finding it among the points, and the surface through it."""
