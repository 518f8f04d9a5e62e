"""Prints the wall and CPU seconds of each of `Monitor`'s methods, with the libraries imported."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import great_expectations  # noqa: F401
import pandas as pd

from benchmarks.commands.monitors import LAST, NEXT, answered
from cppol import Monitor


def main(folder: Path) -> None:
    seconds, monitor, table = {}, Monitor(folder), pd.read_parquet(folder / "table.parquet")

    def timed(call: Callable, *args: object, **options: object) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        call(*args, **options)
        seconds[call.__name__] = time.perf_counter() - wall, time.process_time() - cpu

    timed(Monitor.create, folder.with_name("created"), anchor_sampling="random")
    for name in ("night", "history", "to_label", "predictor", "summary", "labels", "topics"):
        timed(getattr(monitor, name))
    timed(monitor.run, NEXT)
    timed(monitor.backfill, LAST, NEXT)
    timed(monitor.gather)
    timed(monitor.answer, answered(monitor, table))
    if untimed := {name for name in vars(Monitor) if not name.startswith("_")} - seconds.keys():
        sys.exit(f"These methods are not timed: {untimed}.")
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
