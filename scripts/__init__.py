"""Scripts for the demo, and for the files that are generated from the code."""
