"""The Python API: a function for each algorithm. The toolbox calls the same functions."""
