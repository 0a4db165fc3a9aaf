"""What all parts share, also while the libraries are missing. Nothing here imports any."""
