"""The peak memory of the whole command."""

import csv
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.night.processes import apart, command_line, forget, usage
from benchmarks.night.simulated import (
    NIGHT,
    POOL_FILE,
    Pool,
    write_anchors,
    write_monitor,
    write_pool,
)
from benchmarks.performance import Row

HEADER = ("Pool", "Run", "Time", "Peak", "Prefect's server", "Target", "Met")
_FIVE, _TEN = 1.2, 1.5  # GB, at five million rows, and at ten million or more


def measure(folder: Path) -> list[Row]:
    rows: list[Row] = []
    for cases in (_many_rows, _row_groups, _one_group, _many_classes):
        rows += cases(folder / "monitor")
        shutil.rmtree(folder / "monitor")
    return rows


def _row_groups(monitor: Path) -> Iterator[Row]:
    pool = Pool(5_000_000, defaults=True)
    apart(write_monitor, monitor, pool)
    yield _run(monitor, "5M × 100", "Prefect", _FIVE, direct=False)
    yield _run(monitor, "5M × 100", "as if on 32 cores and 2 GB", 2, as_if=(32, 2))
    yield _run(monitor, "5M × 100", "as if on 32 cores and 8 GB", 8, as_if=(32, 8))
    yield _run(monitor, "5M × 100", "direct", _FIVE)
    _answer_audit(monitor)
    yield _run(monitor, "5M × 100", "restated with its sheet's answers", _FIVE, revision=2)
    apart(write_pool, (monitor / POOL_FILE).with_stem("late"), pool, 1)
    yield _run(monitor, "10M × 100", "restated with a late file of 5M", _TEN, revision=3)


def _one_group(monitor: Path) -> Iterator[Row]:
    apart(write_monitor, monitor, Pool(10_000_000, one_group=True, defaults=True))
    yield _run(monitor, "10M × 100, one row group", "direct", _TEN)


def _many_rows(monitor: Path) -> Iterator[Row]:
    apart(write_monitor, monitor, Pool(100_000_000, 10))
    yield _run(monitor, "100M × 10, plain floats", "direct", _TEN)


def _many_classes(monitor: Path) -> Iterator[Row]:
    apart(write_monitor, monitor, Pool(200_000, 1000, defaults=True))
    yield _run(monitor, "200,000 × 1,000", "direct", _FIVE)
    write_anchors(monitor, 5, 1000)
    yield _run(monitor, "200,000 × 1,000", "five anchors, so every set is full", _FIVE)


def _run(
    monitor: Path,
    pool: str,
    how: str,
    limit: float | None,
    *,
    direct: bool = True,
    as_if: tuple[int, int] | None = None,
    revision: int = 1,
) -> Row:
    if revision == 1:
        forget(monitor)
    used = usage(command_line("run", monitor, "--date", NIGHT, *["--direct"] * direct, as_if=as_if))
    if revision > 1:
        record = json.loads(subprocess.check_output(command_line("show", monitor, "--json")))
        if record["revision"] != revision:
            raise RuntimeError(f"{pool}, {how}: the night was not restated.")
    peak, server = used.command_bytes / 1e9, "" if direct else f"{used.server_bytes / 1e9:.2f} GB"
    print(f"{pool}, {how}: {peak:.2f} GB {server}", file=sys.stderr)
    target = (f"{limit} GB", peak <= limit) if limit else ("", "")
    return pool, how, f"{used.seconds:.0f} s", f"{peak:.2f} GB", server, *target


def _answer_audit(monitor: Path) -> None:
    with (monitor / f"requests/{NIGHT}-audit.csv").open(encoding="utf-8-sig", newline="") as sheet:
        lines = [f"{line['item']},{line['text'].split()[-1]}\n" for line in csv.DictReader(sheet)]
    (monitor / "labels").mkdir(exist_ok=True)
    (monitor / "labels/answers.csv").write_text("".join(["item,label\n", *lines]))
