"""Tables from and to files and DataFrames."""
