"""Finds the points that are no vegetation, and the land whose lidar cannot be trusted."""
