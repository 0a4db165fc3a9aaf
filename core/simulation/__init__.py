"""Simulated forests with a known truth, for the demo and for tests."""
