"""All of Standwise's maths and file handling. Imports neither QGIS nor Qt."""

__version__ = "0.2.0"
