"""What a small night costs, and whether that grows with the store."""

import datetime as dt
import io
import shutil
import subprocess
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from benchmarks.night.processes import apart, command_line, forget
from benchmarks.night.simulated import NIGHT, Pool, configure, write_anchors, write_pool
from benchmarks.performance import Row
from flows.cli.main import main

HEADER = ("Each night", "Cost", "Beside", "Ratio", "Target", "Met")
_NIGHTS, _CLASSES, _ROWS, _ANCHORS = 365, 5, 1000, 100
_EARLY, _COMPARED = 30, 20  # by then 28 days of anchors calibrate each night


def measure(folder: Path) -> list[Row]:
    monitor = folder / "monitor"
    configure(monitor)
    for number in range(_NIGHTS + 1):
        write_anchors(monitor, _ANCHORS, _CLASSES, night := NIGHT + dt.timedelta(number))
        write_pool(monitor / f"pools/{night}/pool.parquet", Pool(_ROWS, _CLASSES), number)
    short = _EARLY + _COMPARED + 1
    early = _backfill(monitor, short)[_EARLY:].mean()
    young, small = apart(_nightly, monitor, short), _manifest_bytes(monitor)
    late = _backfill(monitor, _NIGHTS)[-_COMPARED:].mean()
    grown, large = apart(_nightly, monitor, _NIGHTS), _manifest_bytes(monitor)
    return [
        (
            "Of a backfill, nights 345 to 364",
            *_beside(late, "nights 31 to 50", early),
            "at most 1.5",
            bool(late <= 1.5 * early),
        ),
        ("A nightly run after a year, with no imports", *_beside(grown, "after 51 nights", young), "", ""),
        (
            "Its manifest",
            f"{large / 1000:.0f} KB",
            f"after 51 nights: {small / 1000:.0f} KB",
            f"{large / small:.2f}",
            "",
            "",
        ),
    ]


def _backfill(monitor: Path, nights: int) -> np.ndarray:
    """The wall time of each night but the last."""
    forget(monitor)
    last = NIGHT + dt.timedelta(nights - 1)
    command = command_line("backfill", monitor, "--from", NIGHT, "--to", last, "--direct")
    starts, log = [], []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            log.append(line)
            if line.startswith("Night "):
                starts.append(time.perf_counter())
    if process.returncode or len(starts) != nights:
        raise RuntimeError("The backfill failed:\n" + "".join(log[-20:]))
    return np.diff(starts)


def _nightly(monitor: Path, stored: int) -> float:
    """The best of three, each on the same store."""
    times, kept = [], monitor.with_name(f"results-{stored}")
    shutil.copytree(monitor / "results", kept)
    for _ in range(3):
        forget(monitor)
        shutil.copytree(kept, monitor / "results")
        started = time.perf_counter()
        with redirect_stdout(io.StringIO()) as log, redirect_stderr(log):
            if main(["run", str(monitor), "--date", str(NIGHT + dt.timedelta(stored)), "--direct"]):
                raise RuntimeError(log.getvalue())
        times.append(time.perf_counter() - started)
    return min(times)


def _manifest_bytes(monitor: Path) -> int:
    return max((monitor / "results/manifests").glob("*.json")).stat().st_size


def _beside(seconds: float, name: str, other: float) -> tuple[str, str, str]:
    return f"{seconds:.2f} s", f"{name}: {other:.2f} s", f"{seconds / other:.2f}"
