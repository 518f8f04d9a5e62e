"""Lets only a few of the runs under one `serve` work at once. A run that waits for its pool takes no turn."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

_VARIABLE = "CPPOL_TURNS"  # each run is a process of its own, which inherits this
_PAUSE_SECONDS = 0.2


@contextmanager
def offered(folder: str, turns: int) -> Iterator[None]:
    os.environ[_VARIABLE] = f"{turns}:{folder}"
    try:
        yield
    finally:
        del os.environ[_VARIABLE]


@contextmanager
def turn() -> Iterator[None]:
    turns, _, folder = os.environ.get(_VARIABLE, "0:").partition(":")
    for lock in cycle([FileLock(Path(folder, f"turn-{number}"), timeout=0) for number in range(int(turns))]):
        with suppress(Timeout):
            lock.acquire()
        if lock.is_locked:
            try:
                yield
            finally:
                lock.release()
            return
        time.sleep(_PAUSE_SECONDS)
    yield
