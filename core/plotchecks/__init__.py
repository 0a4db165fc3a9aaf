"""Checks of plots' values: against nature, against each other, and against the lidar."""
