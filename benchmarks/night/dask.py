"""The coordinator's share of the work, when Dask's workers scan the pool."""

import os
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.night.processes import apart, forget, side_by_side
from benchmarks.night.simulated import Pool, configure, write_monitor
from benchmarks.night.speed import run_night
from benchmarks.performance import Row
from tests.services.dask_cluster import dask_cluster
from tests.services.prefect_server import prefect_server

HEADER = ("Each further 1M rows × 100 classes", "Coordinator", "Workers", "Its share", "Target", "Met")
_MILLIONS, _REPEATS = (1, 9), 3


def measure(folder: Path) -> list[Row]:
    monitors = [folder / str(millions) for millions in _MILLIONS]
    side_by_side(write_monitor, zip(monitors, (Pool(n * 10**6) for n in _MILLIONS), strict=True))
    with prefect_server(folder / "server") as server, dask_cluster(server.programs) as (address, workers):
        for monitor in monitors:
            configure(monitor, dask_address=address)
        os.environ["PREFECT_API_URL"] = server.url
        few, many = apart(_costs, monitors, [worker.process.pid for worker in workers])
    ours, theirs = (many - few) / (_MILLIONS[1] - _MILLIONS[0])
    share = ours / (ours + theirs)
    return [("CPU time", f"{ours:.3f} s", f"{theirs:.2f} s", f"{share:.0%}", "under 10%", bool(share < 0.1))]


def _costs(monitors: list[Path], workers: list[int]) -> np.ndarray:
    """For each monitor, the least CPU time of this process and of the workers."""

    def used() -> np.ndarray:
        theirs = sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in workers)
        return np.array([time.process_time(), theirs])

    def cost(monitor: Path) -> np.ndarray:
        forget(monitor)
        before = used()
        run_night(monitor, direct=False)
        return used() - before

    cost(monitors[0])  # the imports
    return np.min([[cost(monitor) for monitor in monitors] for _ in range(_REPEATS)], axis=0)
