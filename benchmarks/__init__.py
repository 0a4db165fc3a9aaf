"""Benchmarks. Figures are ratios within one run; nothing here is a test."""

MODULES = {
    "all": "sweep",
    **{name: name for name in ("lidar", "models", "areas", "intervals", "kriging", "startup")},
    **{name: name for name in ("borders", "libraries", "stock", "crowns", "reruns", "client")},
}
