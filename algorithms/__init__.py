"""One thin file per algorithm: its help, its parameters, and a call into the Python API."""
