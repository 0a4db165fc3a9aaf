"""python3 dev.py bench [NAME [ARGUMENTS]]"""

import importlib
import sys

NAMES = ("lidar", "models", "areas", "intervals", "kriging", "startup")

if __name__ == "__main__":
    chosen = sys.argv[1:2] or NAMES
    if chosen[0] not in NAMES:
        sys.exit(f"The benchmarks are: {', '.join(NAMES)}.")
    for name in chosen:
        importlib.import_module(f".{name}", __package__).main(sys.argv[2:])
