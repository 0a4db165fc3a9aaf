"""How alike values are at a distance. Stand intervals and kriging both use this."""
