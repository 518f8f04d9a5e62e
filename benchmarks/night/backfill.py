"""Whether a night costs more as the store grows."""

import datetime as dt
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.night.processes import command_line
from benchmarks.night.simulated import NIGHT, Pool, configure, write_anchors, write_pool
from benchmarks.performance import Row

HEADER = ("Nights", "Wall", "CPU", "Ratio of CPU times", "Target", "Met")
_NIGHTS, _CLASSES, _ROWS, _ANCHORS = 365, 5, 1000, 100


def measure(folder: Path) -> list[Row]:
    configure(folder)
    nights = [NIGHT + dt.timedelta(number) for number in range(_NIGHTS)]
    for number, night in enumerate(nights):
        write_anchors(folder, _ANCHORS, _CLASSES, night)
        write_pool(folder / f"pools/{night}/pool.parquet", Pool(_ROWS, _CLASSES), number)
    command = command_line("backfill", folder, "--from", nights[0], "--to", nights[-1], "--direct")
    started, starts, log = time.perf_counter(), [], []
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            log.append(line)
            if line.startswith("Night "):
                starts.append((time.perf_counter() - started, sum(process.cpu_times()[:2])))
    if process.returncode or len(starts) != _NIGHTS:
        raise RuntimeError("The backfill failed:\n" + "".join(log[-20:]))
    costs = np.diff(starts, axis=0)
    early, late = costs[29:43].mean(axis=0), costs[-14:].mean(axis=0)
    half, whole = np.array(starts[_NIGHTS // 2]), np.array(starts[-1])
    return [
        ("Each of nights 30 to 43", *_seconds(early), "", "", ""),
        ("Each of nights 351 to 364", *_seconds(late), *_ratio(late, early, 1.5)),
        ("The first 182", *_seconds(half), "", "", ""),
        ("The first 364", *_seconds(whole), *_ratio(whole, half, 2.4)),
    ]


def _seconds(cost: np.ndarray) -> list[str]:
    return [f"{seconds:.2f} s" for seconds in cost]


def _ratio(cost: np.ndarray, base: np.ndarray, most: float) -> Row:
    ratio = float(cost[1] / base[1])
    return f"{ratio:.2f}× the line above", f"at most {most}×", ratio <= most
