"""Means, totals and intervals for stands and other areas."""
