"""The exponentials of a radial kernel. Without AVX-512, numpy takes them one at a time."""

from ...geo.arrays import Array
from ...runtime.jit import fused


@fused
def exponentiate(values: Array) -> None:
    """In place, for values up to 0, to about 1e-13: a short series, squared ten times."""
    for slot in range(len(values)):
        t = min(max(values[slot], -45.0), 0.0) / 1024
        rest = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040)))
        power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * rest)))
        for _ in range(10):
            power *= power
        values[slot] = power
