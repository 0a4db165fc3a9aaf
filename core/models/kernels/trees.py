"""Grows and walks regression trees, for forests, extra trees and boosting alike.

scikit-learn spends most of a small forest's time in Python, tree by tree.
"""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import i64, inline, kernel, u32, u64

# A row goes to `child`, or to the node after it if its value is above the threshold. A leaf is
# its own child, and has an infinite threshold.
NODE = np.dtype([("threshold", "<f8"), ("column", "<i4"), ("child", "<i4")])
_BATCH = 256
_DE_BRUIJN = 0x03F79D71B4CB0A89
_BIT_OF = np.argsort([(_DE_BRUIJN << bit) % 2**64 >> 58 for bit in range(64)], kind="stable")


@inline
def _random(state: Array) -> float:
    """SplitMix64: each tree has its own stream, whichever thread grows it."""
    state[0] += u64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> u64(30)) * u64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> u64(27)) * u64(0x94D049BB133111EB)
    return i64((mixed ^ mixed >> u64(31)) >> u64(11)) * 2.0**-53


@kernel
def grow(
    columns: Array,
    order: Array,
    ranks: Array,
    y: Array,
    seeds: Array,
    rules: tuple[int, int, int, bool],
    sampling: tuple[bool, float, float],
    boosting: tuple[float, float],
) -> tuple[Array, Array, Array, Array]:
    """One tree per seed: the nodes, their values, the roots, and how often each row was drawn.

    `columns` is the transposed table, `order` sorts each column, and `ranks` inverts that.
    `rules`: columns tried per node, most draws in an unsplit node, depth, random cuts.
    `sampling`: bootstrap, else the share of rows; and the share of columns per tree.
    `boosting`: the learning rate (0 for a forest), and the ridge on leaf values.
    """
    tries, node_size, max_depth, random_cuts = rules
    bootstrap, row_share, column_share = sampling
    rate, ridge = boosting
    width, count = columns.shape
    most = 2 * count if max_depth > 20 else min(2 * count, 2 ** (max_depth + 1))
    nodes, values = np.empty(len(seeds) * most, NODE), np.empty(len(seeds) * most)
    roots, draws = np.empty(len(seeds), np.int32), np.zeros((len(seeds), count), np.uint8)
    spans = np.empty((most, 3), np.int64)
    rows, spare = np.empty(count, np.int32), np.empty(count, np.int32)
    weights, weighted = np.empty(count), np.empty(count)
    gathered = np.empty((3, count))
    bits = np.zeros(count // 64 + 1, np.uint64)
    candidates, state, target = np.empty(width, np.int64), np.empty(1, np.uint64), y.copy()
    used = 0
    for tree in range(len(seeds)):
        state[0] = seeds[tree]
        for row in range(count):
            if bootstrap:
                draws[tree, int(_random(state) * count)] += 1
            else:
                draws[tree, row] = row_share >= 1 or _random(state) < row_share
        drawn = 0
        for row in range(count):
            weights[row], weighted[row] = draws[tree, row], draws[tree, row] * target[row]
            rows[drawn] = row
            drawn += draws[tree, row] > 0
        allowed = max(1, int(column_share * width))
        for slot in range(width):
            other = int(_random(state) * (slot + 1))
            candidates[slot] = candidates[other]
            candidates[other] = slot
        roots[tree] = root = node = used
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, drawn, 0
        used += 1
        while node < used:
            start, end, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            weight = total = 0.0
            varies = False
            for slot in range(start, end):
                row = rows[slot]
                gathered[0, slot], gathered[1, slot] = weights[row], weighted[row]
                weight, total = weight + weights[row], total + weighted[row]
                varies |= target[row] != target[rows[start]]
            values[node] = total / (weight + ridge) if weight else 0.0
            best, best_column, best_cut = total * values[node] if rate else -np.inf, 0, np.inf
            tried = slot = 0
            splits = varies and weight > node_size and depth < max_depth
            while splits and tried < tries and slot < allowed:
                other = slot + int(_random(state) * (allowed - slot))
                column = candidates[other]
                candidates[other], candidates[slot] = candidates[slot], column
                slot += 1
                sums = (weight, total, ridge)
                if random_cuts:
                    chance = _random(state)
                    gain, cut = _random_cut(
                        columns, column, rows, start, end, gathered, sums, chance
                    )
                else:
                    _sort_rows(order, ranks, column, rows, start, end, bits, spare)
                    gain, cut = _best_cut(
                        columns, column, spare, end - start, weights, weighted, sums
                    )
                tried += cut < np.inf
                if gain > best:
                    best, best_column, best_cut = gain, column, cut
            nodes[node]["threshold"], nodes[node]["column"] = best_cut, best_column
            nodes[node]["child"] = node if best_cut == np.inf else used
            if best_cut < np.inf:
                middle, above = start, 0
                for slot in range(start, end):
                    row = rows[slot]
                    is_above = columns[best_column, row] > best_cut
                    rows[middle], spare[above] = row, row
                    middle, above = middle + 1 - is_above, above + is_above
                for slot in range(above):
                    rows[middle + slot] = spare[slot]
                for first, last in ((start, middle), (middle, end)):
                    spans[used - root, 0], spans[used - root, 1] = first, last
                    spans[used - root, 2] = depth + 1
                    used += 1
            node += 1
        if rate:
            values[root:used] *= rate
            for row in range(count):
                leaf = root
                while nodes[leaf]["child"] != leaf:
                    split = nodes[leaf]
                    leaf = split["child"] + (columns[split["column"], row] > split["threshold"])
                target[row] -= values[leaf]
    return nodes[:used].copy(), values[:used].copy(), roots, draws


@inline
def _sort_rows(
    order: Array,
    ranks: Array,
    column: int,
    rows: Array,
    start: int,
    end: int,
    bits: Array,
    result: Array,
) -> None:
    """Sort by setting a bit per rank and reading the bits off, unless they would be too sparse."""
    size = end - start
    if size * size < 2 * len(bits):
        for slot in range(size):
            rank = ranks[column, rows[start + slot]]
            while slot and result[slot - 1] > rank:
                result[slot] = result[slot - 1]
                slot -= 1
            result[slot] = rank
        for slot in range(size):
            result[slot] = order[column, result[slot]]
        return
    for slot in range(start, end):
        rank = ranks[column, rows[slot]]
        bits[rank >> 6] |= u64(1) << u64(rank & 63)
    found = 0
    for index in range(len(bits)):
        word, bits[index] = bits[index], 0
        while word:
            rest = word & (word - u64(1))
            bit = _BIT_OF[(word ^ rest) * u64(_DE_BRUIJN) >> u64(58)]
            result[found] = order[column, 64 * index + bit]
            found, word = found + 1, rest


@inline
def _gain(left_weight: float, left_total: float, sums: tuple[float, float, float]) -> float:
    weight, total, ridge = sums
    left, right = left_weight + ridge, weight - left_weight + ridge
    return (left_total**2 * right + (total - left_total) ** 2 * left) / (left * right)


@inline
def _best_cut(
    columns: Array,
    column: int,
    ordered: Array,
    size: int,
    weights: Array,
    weighted: Array,
    sums: tuple[float, float, float],
) -> tuple[float, float]:
    best, best_slot = -np.inf, 0
    weight = total = 0.0
    for slot in range(1, size):
        row = ordered[slot - 1]
        weight, total = weight + weights[row], total + weighted[row]
        gain = _gain(weight, total, sums)
        better = (gain > best) & (columns[column, row] < columns[column, ordered[slot]])
        best_slot = slot if better else best_slot
        best = gain if better else best
    if not best_slot:
        return best, np.inf
    low, high = columns[column, ordered[best_slot - 1]], columns[column, ordered[best_slot]]
    middle = low / 2 + high / 2
    return best, middle if low <= middle < high else low


@inline
def _random_cut(
    columns: Array,
    column: int,
    rows: Array,
    start: int,
    end: int,
    gathered: Array,
    sums: tuple[float, float, float],
    chance: float,
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for slot in range(start, end):
        gathered[2, slot] = value = columns[column, rows[slot]]
        low, high = min(low, value), max(high, value)
    if low == high:
        return -np.inf, np.inf
    cut = low + chance * (high - low)
    cut = cut if cut < high else low
    weight = total = 0.0
    for slot in range(start, end):
        below = gathered[2, slot] <= cut
        weight, total = weight + below * gathered[0, slot], total + below * gathered[1, slot]
    return _gain(weight, total, sums), cut


@inline
def _step(nodes: Array, here: int, x: Array, row: int) -> int:
    node = nodes[here]
    return u32(node["child"] + (x[row, u32(node["column"])] > node["threshold"]))


@inline
def _walk(nodes: Array, root: int, x: Array, start: int, size: int, found: Array) -> None:
    """Find the leaves of `size` rows. Eight step together, so the CPU never waits for one."""
    last = start + size - 1
    for first in range(start, start + size, 8):
        p = u64(first)
        q = u64(min(first + 1, last))
        r = u64(min(first + 2, last))
        s = u64(min(first + 3, last))
        t, u = u64(min(first + 4, last)), u64(min(first + 5, last))
        v, w = u64(min(first + 6, last)), u64(min(first + 7, last))
        a = b = c = d = e = f = g = h = u32(root)
        before, after = u64(1), u64(0)
        while before != after:  # Children come after their parents, so only leaves leave the sum.
            before = a + b + c + d + e + f + g + h
            a, b = _step(nodes, a, x, p), _step(nodes, b, x, q)
            c, d = _step(nodes, c, x, r), _step(nodes, d, x, s)
            e, f = _step(nodes, e, x, t), _step(nodes, f, x, u)
            g, h = _step(nodes, g, x, v), _step(nodes, h, x, w)
            after = a + b + c + d + e + f + g + h
        for slot, leaf in enumerate((a, b, c, d, e, f, g, h)):
            found[u64(first - start + slot)] = leaf


@kernel
def summed(nodes: Array, values: Array, roots: Array, x: Array) -> Array:
    """Each row's sum of leaf values over all trees."""
    totals = np.zeros(len(x))
    # Large trees are loaded into the cache once for many rows.
    batch = _BATCH if len(nodes) < 2_000 * len(roots) else 32 * _BATCH
    work = np.empty(batch + 8, np.uint32)
    for start in range(0, len(x), batch):
        size = min(batch, len(x) - start)
        for root in roots:
            _walk(nodes, root, x, start, size, work)
            for slot in range(size):
                totals[u64(start + slot)] += values[work[u64(slot)]]
    return totals


@kernel
def leaves(nodes: Array, roots: Array, x: Array) -> Array:
    """The leaf of each row in each tree, of shape (trees, rows)."""
    found, work = np.empty((len(roots), len(x)), np.int32), np.empty(len(x) + 8, np.uint32)
    for tree in range(len(roots)):
        _walk(nodes, roots[tree], x, 0, len(x), work)
        for row in range(len(x)):
            found[tree, row] = work[row]
    return found


@kernel
def out_of_bag(
    nodes: Array, values: Array, roots: Array, draws: Array, x: Array, y: Array, seeds: Array
) -> tuple[Array, Array, Array]:
    """By row, the sum and the number of predictions by trees that did not draw it.

    With a seed per tree, also those trees' summed mean squared errors after shuffling each
    column, and last without shuffling.
    """
    count, width = x.shape
    totals, votes, errors = np.zeros(count), np.zeros(count), np.zeros(width + 1)
    rows, table = np.empty(count + 1, np.int64), np.empty((count, width))
    work, state = np.empty(count + 8, np.uint32), np.empty(1, np.uint64)
    for tree in range(len(roots)):
        size = 0
        for row in range(count):
            rows[size] = row
            size += draws[tree, row] == 0
        for slot in range(size):
            for column in range(width):
                table[slot, column] = x[rows[slot], column]
        _walk(nodes, roots[tree], table, 0, size, work)
        for slot in range(size):
            totals[rows[slot]] += values[work[slot]]
            votes[rows[slot]] += 1
        if not len(seeds) or not size:
            continue
        state[0] = seeds[tree]
        for column in range(width + 1):
            for slot in range(size if column < width else 0):
                other = int(_random(state) * (slot + 1))
                table[slot, column], table[other, column] = (
                    table[other, column],
                    table[slot, column],
                )
            _walk(nodes, roots[tree], table, 0, size, work)
            for slot in range(size):
                errors[column] += (values[work[slot]] - y[rows[slot]]) ** 2 / size
            for slot in range(size if column < width else 0):
                table[slot, column] = x[rows[slot], column]
    return totals, votes, errors
