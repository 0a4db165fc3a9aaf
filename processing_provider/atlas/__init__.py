"""The atlas: a QGIS print layout with an overview, and a page for each stand."""
