"""Lidar metrics, for the cells of a grid and for plots."""
