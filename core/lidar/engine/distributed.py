"""Runs a pass on a Dask cluster whose workers see the same files.

Each task answers for a compact group of tiles, and reads the tiles around it again.
"""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from ...geo.arrays import Array, compact_groups, touching
from ...runtime.dask import dask_client, map_on_dask, worker_count
from ...runtime.run import Run
from .outcomes import BlockOutcome, Outcome
from .passplan import PassPlan
from .results import BlockResults
from .scheduler import schedule

_TILES_PER_TASK = 64


def schedule_on_dask(
    plan: PassPlan, _results: BlockResults, take: Callable[[Outcome], None], run: Run
) -> None:
    with dask_client(plan.settings.options.scheduler) as client:
        workers = max(1, worker_count(client))
        size = min(_TILES_PER_TASK, math.ceil(len(plan.order) / workers))
        corners = np.nan_to_num(plan.boxes[plan.order, :2], posinf=0, neginf=0)
        shares = [_share_of(plan, plan.order[rows]) for rows in compact_groups(corners, size)]
        for outcomes in map_on_dask(client, _run_share, shares, run):
            for outcome in outcomes:
                take(outcome)


def _share_of(plan: PassPlan, group: Array) -> PassPlan:
    distance = plan.settings.lattice.side + 2 * plan.settings.margins.reach
    near = np.any([touching(plan.boxes, box, distance) for box in plan.boxes[group]], axis=0)
    return replace(plan, order=plan.order[near[plan.order]], share=frozenset(group.tolist()))


def _run_share(plan: PassPlan, run: Run) -> list[Outcome]:
    outcomes: list[Outcome] = []

    def take(outcome: Outcome) -> None:
        if plan.writer and isinstance(outcome, BlockOutcome):  # It writes them here.
            results.add(outcome)
            outcome = replace(outcome, results=[])
        outcomes.append(outcome)

    with closing(BlockResults()) as results:
        schedule(plan, results, take, run)
    return outcomes
