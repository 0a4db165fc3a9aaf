"""However a Dask cluster fails, the job ends in plain words."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client

import standwise as sw
from standwise.core.runtime import dask
from standwise.test.helpers import contents

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def started(part, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{part}", *arguments, *LOCAL]
    nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    return subprocess.Popen(command, env=environment, **nowhere)


@contextmanager
def cluster(workers):
    processes = [started("scheduler", "--port", "0", "--scheduler-file", "cluster.json")]
    try:
        with Client(scheduler_file="cluster.json", timeout=120) as client:
            address = client.scheduler.address
            for _ in range(workers):
                processes.append(started("worker", address, "--nthreads", "1", "--no-nanny"))
            client.wait_for_workers(workers, timeout=120)
        yield SimpleNamespace(address=address, scheduler=processes[0])
    finally:
        for process in processes:
            process.kill()
            process.wait()


def fails(message, task, address, run=None):
    with pytest.raises(sw.StandwiseError, match=message):
        list(dask.map_anywhere(task, [1], address, run or sw.Run()))


def test_failing_tasks_and_dying_workers(monkeypatch):
    def time_out(_item, _run):
        raise TimeoutError("the shared drive")

    def die(_item, _run):
        os._exit(1)

    with cluster(3) as running:
        assert list(dask.map_anywhere(lambda n, _run: -n, [1, 2], running.address, sw.Run())) == [
            -1,
            -2,
        ]
        fails("failed on a Dask worker: TimeoutError: the shared drive", time_out, running.address)
        fails("Every Dask worker that took one part .* died", die, running.address)
        monkeypatch.setattr(dask, "_REPLACEMENT_SECONDS", 0)
        fails("All Dask workers have gone", die, running.address)


def test_a_lost_scheduler():
    with cluster(1) as running:
        run = sw.Run(on_progress=lambda _share: running.scheduler.kill())
        fails("scheduler no longer answers", lambda *_: time.sleep(600), running.address, run)


def test_a_cluster_shares_the_cache_with_local_runs(demo, cache, reads):
    expected = contents(sw.grid_metrics(demo / "lidar", cache=False))
    with cluster(1) as running:
        for _ in range(2):
            found = sw.grid_metrics(demo / "lidar", scheduler=running.address)
            np.testing.assert_equal(contents(found), expected)
    reads.clear()
    np.testing.assert_equal(contents(sw.grid_metrics(demo / "lidar")), expected)
    assert not reads
