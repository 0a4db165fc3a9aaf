"""Where a model can be trusted: within its plots' range, on its kind of flight, and with skill."""
