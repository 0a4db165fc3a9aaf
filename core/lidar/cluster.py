"""Runs a pass on a Dask cluster whose workers see the same files.

Each task answers for a compact group of tiles, and reads the tiles around it again.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, compact_groups, touching
from ..cluster import map_on_cluster, open_cluster
from ..run import Run
from .points import Key
from .sweep import Plan, Results, Tally, reach_of, sweep

_TILES_PER_TASK = 64


def sweep_on_cluster(plan: Plan, results: Results, run: Run) -> Tally:
    tally = Tally()
    with open_cluster(plan.setting.treatment.scheduler) as client:
        workers = max(1, len(client.nthreads()))
        size = min(_TILES_PER_TASK, math.ceil(len(plan.order) / workers))
        corners = np.nan_to_num(plan.boxes[plan.order, :2], posinf=0, neginf=0)
        shares = [_share_of(plan, plan.order[rows]) for rows in compact_groups(corners, size)]
        for seen, measured in map_on_cluster(client, _sweep_share, shares, run):
            tally.update(seen)
            for key, name, array in measured:
                results.add(key, {name: array})
    return tally


def _share_of(plan: Plan, group: Array) -> Plan:
    distance = plan.setting.lattice.side + 2 * reach_of(plan.setting.margins)
    near = np.any([touching(plan.boxes, box, distance) for box in plan.boxes[group]], axis=0)
    return replace(plan, order=plan.order[near[plan.order]], share=frozenset(group.tolist()))


def _sweep_share(plan: Plan, run: Run) -> tuple[Tally, list[tuple[Key, str, Any]]]:
    results = Results()
    try:
        tally = sweep(plan, results, run)
        names = [] if plan.rewriter else list(results.blocks)
        return tally, [
            (k, name, results.take(name, k)) for name in names for k in results.keys_of(name)
        ]
    finally:
        results.close()
