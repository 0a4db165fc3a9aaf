"""The stock table, and the mixes of plots behind it."""
