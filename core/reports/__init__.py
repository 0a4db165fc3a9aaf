"""Self-contained HTML reports, all in one design."""
