"""The inner search of MARS: the knot at which a pair of hinges explains most."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel


@kernel
def best_knot(
    basis: Array,
    terms: int,
    residuals: Array,
    parent: Array,
    x: Array,
    descending: Array,
    spans: tuple[int, int],
) -> tuple[float, float]:
    """The drop in the sum of squares, and the knot; NaN if the straight line does as well.

    The first `terms` columns of `basis` are orthonormal, and the next is free for working.
    Running sums give each knot's hinge its products with them, in one pass over the rows.
    """
    count = len(x)
    products = np.zeros(terms + 1)
    size = 0.0
    active = 0
    for row in range(count):
        line = parent[row] * x[row]
        size, active = size + line * line, active + (parent[row] != 0)
        for term in range(terms):
            products[term] += line * basis[row, term]
    new = size - (products**2).sum()
    # A line that the model nearly holds already would get huge, opposing coefficients.
    scale = 1 / np.sqrt(new) if new > 0.01 * size else 0.0
    along = 0.0
    for row in range(count):
        line = parent[row] * x[row]
        for term in range(terms):
            line -= products[term] * basis[row, term]
        basis[row, terms] = line * scale
        along += line * scale * residuals[row]

    end_span, step = spans
    spare = (active - 2 * end_span) % step
    next_knot = end_span + (spare // 2 if spare else step // 2)
    with_x, plain = np.zeros(terms + 1), np.zeros(terms + 1)
    weight = weight_x = weight_xx = residual = residual_x = mass = mass_x = 0.0
    best, best_knot, seen = 0.0, np.nan, 0
    for row in descending:
        factor, value = parent[row], x[row]
        if factor == 0:
            continue
        if seen == next_knot and seen < active - end_span:
            next_knot += step
            square = weight_xx - 2 * value * weight_x + value * value * weight
            spread = square - (mass_x - value * mass) ** 2 / count
            for term in range(terms + 1):
                square -= (with_x[term] - value * plain[term]) ** 2
            if square > (0.01 if terms < 15 else 1e-5) * spread and spread > 1e-12 * weight_xx:
                gain = (residual_x - value * residual) ** 2 / square
                if gain > best:
                    best, best_knot = gain, value
        seen += 1
        left = factor * (residuals[row] - along * basis[row, terms])
        residual, residual_x = residual + left, residual_x + left * value
        mass, mass_x = mass + factor, mass_x + factor * value
        weight, weight_x = weight + factor**2, weight_x + factor**2 * value
        weight_xx += (factor * value) ** 2
        for term in range(terms + 1):
            plain[term] += factor * basis[row, term]
            with_x[term] += factor * value * basis[row, term]
    return along * along + best, best_knot
