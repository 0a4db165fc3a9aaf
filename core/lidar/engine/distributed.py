"""Runs a pass on a Dask cluster whose workers see the same files.

Each task answers for a compact group of tiles, and reads the tiles around it again.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...geo.arrays import Array, compact_groups, touching
from ...runtime.dask import dask_client, map_on_dask, worker_count
from ...runtime.run import Run
from ..points import Key
from .results import BlockResults, PassCounts
from .scheduler import PassPlan, schedule

_TILES_PER_TASK = 64


def schedule_on_dask(plan: PassPlan, results: BlockResults, run: Run) -> PassCounts:
    counts = PassCounts()
    with dask_client(plan.settings.options.scheduler) as client:
        workers = max(1, worker_count(client))
        size = min(_TILES_PER_TASK, math.ceil(len(plan.order) / workers))
        corners = np.nan_to_num(plan.boxes[plan.order, :2], posinf=0, neginf=0)
        shares = [_share_of(plan, plan.order[rows]) for rows in compact_groups(corners, size)]
        for seen, measured in map_on_dask(client, _run_share, shares, run):
            counts.update(seen)
            for key, name, array in measured:
                results.add(key, {name: array})
    return counts


def _share_of(plan: PassPlan, group: Array) -> PassPlan:
    distance = plan.settings.lattice.side + 2 * plan.settings.margins.reach
    near = np.any([touching(plan.boxes, box, distance) for box in plan.boxes[group]], axis=0)
    return replace(plan, order=plan.order[near[plan.order]], share=frozenset(group.tolist()))


def _run_share(plan: PassPlan, run: Run) -> tuple[PassCounts, list[tuple[Key, str, Any]]]:
    results = BlockResults()
    try:
        counts = schedule(plan, results, run)
        names = [] if plan.writer else list(results.blocks)
        return counts, [
            (k, name, results.take(name, k)) for name in names for k in results.keys_of(name)
        ]
    finally:
        results.close()
