"""The Python packages that QGIS may lack: checking them, and installing them in the profile."""
