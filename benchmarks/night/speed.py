"""What each further million rows adds to a night, beside the bare pass."""

import io
import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.night.bare import bare_pass
from benchmarks.night.processes import apart, forget, side_by_side
from benchmarks.night.simulated import NIGHT, POOL_FILE, Pool, write_monitor
from benchmarks.performance import Row
from cppol import environment
from cppol.store.folders import open_folder
from cppol.store.tables import PartWriter, row_groups
from flows.cli.main import main

HEADER = ("Each further 1M rows × 100 classes", "Clock", "Night", "Beside", "Ratio", "Target", "Met")
_MILLION, _MORE_MILLIONS, _REPEATS = 1_000_000, 4, 3
_LAYOUTS = {"Plain floats": {}, "Writer's defaults, one row group": {"one_group": True, "defaults": True}}


def measure(folder: Path) -> list[Row]:
    costs, alone = {}, {}
    for name, (small, large) in zip(_LAYOUTS, _written(folder, _LAYOUTS.values()), strict=True):
        costs[name] = apart(marginal_costs, small, large, _bare, _MORE_MILLIONS)
        alone[name] = apart(_on_one_core, small, large)
        shutil.rmtree(small)
        shutil.rmtree(large)
    rows = list[Row]()
    for name, (night, bare) in costs.items():
        for clock, ours, least, most in zip(("wall", "CPU"), night, bare, (2, 3), strict=True):
            figures = f"{ours:.2f} s", f"bare pass: {least:.2f} s", f"{ours / least:.1f}× as long"
            rows.append((name, clock, *figures, f"at most {most}×", ours <= most * least))
        for what, cpu in zip(("CPU, on one core", "Of that, reading and writing"), alone[name], strict=True):
            rows.append(
                (
                    name,
                    what,
                    f"{cpu:.2f} s",
                    f"bare pass: {bare[1]:.2f} s",
                    f"{cpu / bare[1]:.1f}× as long",
                    "",
                    "",
                )
            )
    rows.append(_versions(folder))
    return rows


def _written(folder: Path, layouts: Iterable[dict]) -> list[list[Path]]:
    """A small and a large monitor of each layout."""
    pairs = [
        {
            folder / f"{number}-{millions}": Pool(millions * _MILLION, **layout)
            for millions in (1, 1 + _MORE_MILLIONS)
        }
        for number, layout in enumerate(layouts)
    ]
    side_by_side(write_monitor, [call for pair in pairs for call in pair.items()])
    return list(map(list, pairs))


def _versions(folder: Path) -> Row:
    """Both pools name their model in every row."""
    pairs = _written(folder, [{"versions": 1}, {"versions": 3}])
    other = dict(zip(pairs[1], pairs[0], strict=True))
    (_, three), (_, one) = apart(marginal_costs, *pairs[1], partial(_night_of, other), _MORE_MILLIONS)
    figures = f"{three:.2f} s", f"one version: {one:.2f} s", f"{three / one:.2f}× as long"
    return "Three interleaved versions", "CPU", *figures, "at most 1.1×", three <= 1.1 * one


def _night_of(other: dict[Path, Path], monitor: Path) -> None:
    forget(other[monitor])
    run_night(other[monitor])


def marginal_costs(
    small: Path, large: Path, other: Callable[[Path], None], millions: float
) -> list[list[float]]:
    """Wall and CPU seconds, of the night and of other work. They take turns, to share any noise."""
    environment.collect_garbage_rarely()  # as the command does
    forget(small)
    run_night(small)  # the imports
    rounds = []
    for _ in range(_REPEATS):
        forget(small)
        forget(large)
        rounds.append(
            [[_timed(partial(work, monitor)) for monitor in (small, large)] for work in (run_night, other)]
        )
    best = np.min(rounds, axis=0)
    return ((best[:, 1] - best[:, 0]) / millions).tolist()


def _on_one_core(small: Path, large: Path) -> list[float]:
    """CPU seconds of the night, and of its input and output alone. Two busy cores can slow each other."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return [cpu for _, cpu in marginal_costs(small, large, _input_and_output, _MORE_MILLIONS)]


def _input_and_output(monitor: Path) -> None:
    """Decodes the pool's columns, and writes a group of the night's predictions over and over."""
    pool = pq.ParquetFile(monitor / POOL_FILE, pre_buffer=False, buffer_size=2**16)
    deque(pool.iter_batches(2**22 // 101, use_threads=False), 0)
    part, folder = min(monitor.glob("results/nights/*/*/predictions/*")), open_folder(str(monitor))
    groups = row_groups(folder, str(part.parent), [part.name])
    group = next(groups)(None).combine_chunks().to_batches()[0]
    writer = PartWriter(folder, "results/again", 0)
    for start in range(0, pool.metadata.num_rows, len(group)):
        writer.write(group[: pool.metadata.num_rows - start])
    writer.flush()


def _timed(work: Callable[[], None]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def run_night(monitor: Path, direct: bool = True) -> None:
    with redirect_stdout(io.StringIO()) as log, redirect_stderr(log):
        status = main(["run", str(monitor), "--date", str(NIGHT), *["--direct"] * direct])
    if status or not (monitor / f"requests/{NIGHT}-audit.csv").exists():
        raise RuntimeError(f"The night failed, or drew no sample:\n{log.getvalue()}")


def _bare(monitor: Path) -> None:
    bare_pass(monitor / POOL_FILE, cut=0.1)
