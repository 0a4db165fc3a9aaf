"""Between QGIS and core: parameters, layers as plain data, results and their styles.

Nothing that QGIS may lack is imported before an algorithm runs: one failed import at load would
hide every algorithm.
"""
