"""Time every command and method, print the tables, and put them in docs/performance.md.

    python -m benchmarks.commands [commands] [methods] [growth]

The monitors are kept in build/bench, or in CPPOL_BENCH; delete them to build them with today's code.
The exit status is 1 if a target is missed.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import performance
from benchmarks.commands.monitors import LARGE, LAST, NEXT, SMALL, Shape, answered, built, rows_of
from benchmarks.night.processes import command_line, side_by_side
from benchmarks.performance import Row
from cppol import Monitor
from flows.cli.commands import COMMANDS

_NIGHT, _ALONE = "`run --direct`, a whole night", "`run --direct`, nothing new, on one core"
_TARGETS = {"`show`": 1.2, "`status`": 1.2, "`requests`": 1.2, "`summary`": 3, "`report`": 4, _NIGHT: 1.3}
_TARGETS |= {"`labels`, nothing new": 2, "`run --direct`, nothing new": 2, _ALONE: 2}
_CLOCKS = "Small, wall", "Small, CPU", "Large, wall", "Large, CPU"
_UNTIMED = {"serve"}  # it never ends
_BY_CLASSES = [Shape(14, classes) for classes in (20, 200, 2000)]
_BY_NIGHTS = [Shape(nights, 20, turn=7) for nights in (14, 84)]
_ran = set[str]()
Seconds = np.ndarray  # wall time; and user and system time, with that of its children


def _timed(command: list[str], one_core: bool = False) -> Seconds:
    def pin() -> None:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=pin if one_core else None)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return np.array([time.perf_counter() - started, cpu])


def _cppol(name: str, *args: object, one_core: bool = False) -> Seconds:
    _ran.add(name)
    seconds = _timed(command_line(name, *args), one_core)
    print(f"{name}: {seconds[0]:.2f} s", file=sys.stderr)
    return seconds


def _import(module: str) -> Seconds:
    return _timed([sys.executable, "-c", f"import {module}"])


def _cells(seconds: Seconds, beside: Seconds) -> list[str]:
    return [f"{own:.2f} s ({own / other:.1f}×)" for own, other in zip(seconds, beside, strict=True)]


def _reference(module: str, seconds: Seconds, more: int) -> Row:
    return f"`import {module}`", *(f"{one:.2f} s" for one in seconds), *[""] * more


@contextmanager
def _copy(shape: Shape) -> Iterator[Path]:
    """Its files are links, since cppol replaces a file and never writes into one."""
    kept = built(shape)
    with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
        yield shutil.copytree(kept, Path(folder, "monitor"), copy_function=os.link)


def _of_monitor(folder: Path, repeats: int, pandas: list, expectations: list) -> dict[str, Seconds]:
    """In the order of a day's work. What changes nothing is the median of its repeats.

    The two imports take turns with the commands, to share any noise, and their times are added to the lists.
    """

    def unchanging(name: str, *args: object, one_core: bool = False) -> Seconds:
        turns = [(_import("pandas"), _cppol(name, folder, *args, one_core=one_core)) for _ in range(repeats)]
        pandas.extend(other for other, _ in turns)
        return np.median([own for _, own in turns], axis=0)

    table, labels = pd.read_parquet(folder / "table.parquet"), folder.with_name("labels.parquet")
    night = "--date", NEXT, "--direct"
    found = {f"`{name}`": unchanging(name) for name in ("show", "status", "requests", "summary", "report")}
    expectations.append(_import("great_expectations"))
    found[_NIGHT] = _cppol("run", folder, *night)
    found["`run --direct`, nothing new"] = unchanging("run", *night)
    found[_ALONE] = unchanging("run", *night, one_core=True)
    found["`labels`, nothing new"] = unchanging("labels")
    found["`backfill`, nothing new"] = _cppol("backfill", folder, "--from", LAST, "--to", NEXT, "--direct")
    found |= {f"`{name}`": _cppol(name, folder) for name in ("export", "check", "topics", "gather")}
    answered(Monitor(folder), table).to_csv(folder / "labels/returned.csv", index=False)
    found["`labels`, with returned sheets"] = _cppol("labels", folder)
    found["`labels --export`"] = unchanging("labels", "--export", labels)
    rows = pd.read_parquet(labels)
    candidate = rows_of(table, rows["id"]).drop(columns=["label", "text"])
    candidate.assign(id=rows["id"].to_numpy(), night=rows["night"].to_numpy(), model="new").to_parquet(labels)
    found["`compare`"] = _cppol("compare", folder, "--candidate", labels)
    found["`prune`"] = _cppol("prune", folder)
    found["`init --from`"] = _cppol(
        "init",
        folder.with_name("new"),
        "--from",
        folder / f"pools/{NEXT}/part.parquet",
        "--anchors",
        folder / f"anchors/{NEXT}/part.parquet",
        "--anchor-sampling",
        "known-only",
    )
    found["`replay`, 3 nights"] = _cppol(
        "replay", folder / "table.parquet", "--out", folder.with_name("replay"), "--nights", 3, "--direct"
    )
    return found


def commands() -> tuple[Row, list[Row]]:
    pandas, expectations, times = [], [], []
    with tempfile.TemporaryDirectory() as empty:  # first, so that it compiles the scan's loops for the rest
        demo = _cppol("demo", Path(empty, "demo"), "--direct")
    for shape, repeats in ((SMALL, 3), (LARGE, 1)):
        with _copy(shape) as folder:
            times.append(_of_monitor(folder, repeats, pandas, expectations))
    if untimed := COMMANDS.keys() - _ran - _UNTIMED:
        sys.exit(f"These commands are not timed: {untimed}.")
    usual, longest = np.median(pandas, axis=0), np.median(expectations, axis=0)
    rows = [_reference("pandas", usual, 4), _reference("great_expectations", longest, 4)]
    for name, small in times[0].items():
        beside, most = longest if name == _NIGHT else usual, _TARGETS.get(name)
        target = (f"{most}×", bool((small <= most * beside).all())) if most else ("", "")
        rows.append((name, *_cells(small, beside), *_cells(times[1][name], beside), *target))
    rows.append(("`demo --direct`", *_cells(demo, usual), "", "", "", ""))
    return ("Command", *_CLOCKS, "Target, small", "Met"), rows


def methods() -> tuple[Row, list[Row]]:
    times, pandas = [], np.median([_import("pandas") for _ in range(3)], axis=0)
    for shape in (SMALL, LARGE):
        with _copy(shape) as folder:
            command = [sys.executable, "-m", "benchmarks.commands.methods", folder]
            times.append(json.loads(subprocess.check_output(command)))
    rows = [_reference("pandas", pandas, 2)]
    for name, small in times[0].items():
        rows.append((f"`Monitor.{name}`", *_cells(small, pandas), *_cells(times[1][name], pandas)))
    return ("Method", *_CLOCKS), rows


def growth() -> tuple[Row, list[Row]]:
    def seconds(shape: Shape, name: str) -> float:
        with _copy(shape) as folder:
            if name == "report":
                return float(_cppol(name, folder)[1])
            _cppol(name, folder)  # it draws the report, if that is out of date
            return float(_cppol(name, folder, "--export", folder.with_name("labels.csv"))[1])

    reports = [seconds(shape, "report") for shape in _BY_CLASSES]
    exports = [seconds(shape, "labels") for shape in _BY_NIGHTS]
    return ("Growth", "CPU seconds", "Last to first", "Target", "Met"), [
        (
            name,
            ", ".join(f"{one:.2f}" for one in found),
            f"{found[-1] / found[0]:.1f}×",
            f"{most}×",
            found[-1] <= most * found[0],
        )
        for name, found, most in (
            ("`report` at 20, 200 and 2,000 classes, with 14 nights", reports, 2),
            ("`labels --export` at 14 and 84 nights, with 20 classes", exports, 6),
        )
    ]


def main(names: list[str]) -> int:
    parts, missed = {part.__name__: part for part in (commands, methods, growth)}, False
    if set(names) - set(parts):
        sys.exit(f"The parts are {', '.join(parts)}.")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads spin, and that counts
    names = names or list(parts)
    shapes = [LARGE, SMALL] * (names != ["growth"]) + [*_BY_CLASSES, *_BY_NIGHTS] * ("growth" in names)
    side_by_side(built, [(shape,) for shape in shapes])
    for name in names:
        header, rows = parts[name]()
        machine = performance.machine("numpy", "pandas", "pyarrow", "scipy")
        data = (
            "" if name == "growth" else f" The small monitor is {'BANKING77' if SMALL.real else 'simulated'}."
        )
        performance.publish(name, performance.table(header, rows), machine + data)
        missed |= any(row[-1] is False for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
