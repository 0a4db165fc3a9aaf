"""From lidar tiles to points with heights, and from those to metrics."""
