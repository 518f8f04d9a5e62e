"""Each measurement gets a process of its own, so that none inherits another's memory."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import psutil

Result = TypeVar("Result")
_AS_IF = (
    "import runpy; from cppol import machine as m; m.cores = lambda: {}; m.memory = lambda: {} * 10**9; "
    "runpy.run_module('flows.cli', run_name='__main__')"
)
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Usage:
    seconds: float
    command_bytes: int  # with what its helper for Great Expectations does not share with it
    server_bytes: int  # of the other processes that it started: Prefect's temporary server
    printed: str


def apart(function: Callable[..., Result], *args: Any) -> Result:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as worker:
        return worker.submit(function, *args).result()


def side_by_side(function: Callable[..., object], calls: Iterable[tuple]) -> None:
    """For making inputs, which is not timed."""
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as workers:
        for started in [workers.submit(function, *args) for args in calls]:
            started.result()


def forget(monitor: Path) -> None:
    for name in ("results", "requests", "labels"):
        shutil.rmtree(monitor / name, ignore_errors=True)


def command_line(*args: object, as_if: tuple[int, int] | None = None) -> list[str]:
    """`as_if` is the cores and gigabytes that the command is told it has."""
    start = ["-c", _AS_IF.format(*as_if)] if as_if else ["-m", "flows.cli"]
    return [sys.executable, *start, *map(str, args)]


def usage(command: list[str]) -> Usage:
    started, peaks = time.perf_counter(), dict[int, int]()
    helper = None
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error, OSError):  # any of them may end at any moment
                peaks[process.pid] = max(peaks.get(process.pid, 0), _peak(process))
                for one in process.children(recursive=True):
                    forked = one.cmdline() == process.cmdline()
                    if not forked or helper in (None, one.pid):  # a later fork is about to start a program
                        helper = one.pid if forked else helper
                        now = one.memory_full_info().uss if forked else _peak(one)
                        peaks[one.pid] = max(peaks.get(one.pid, 0), now)
            time.sleep(_POLL_SECONDS)
        log.seek(0)
        printed = log.read()
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{printed}")
    command_bytes = sum(peaks.pop(pid, 0) for pid in (process.pid, helper))
    return Usage(time.perf_counter() - started, command_bytes, sum(peaks.values()), printed)


def _peak(process: psutil.Process) -> int:
    """Linux keeps the high-water mark, so nothing is missed between two looks."""
    if sys.platform != "linux":
        return int(process.memory_info().rss)
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))
