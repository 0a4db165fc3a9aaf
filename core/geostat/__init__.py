"""Kriging, and site index maps by a spatial ensemble."""
