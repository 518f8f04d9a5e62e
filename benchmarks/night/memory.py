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
    configure,
    write_anchors,
    write_monitor,
    write_pool,
)
from benchmarks.performance import Row

HEADER = ("Pool", "Run", "Time", "Peak", "Prefect's server", "Target", "Met")
_FIVE, _TEN = 1.2, 1.5  # GB, at five and ten million rows


def measure(folder: Path) -> list[Row]:
    rows: list[Row] = []
    for cases in (_small, _row_groups, _one_group, _many_classes):
        rows += cases(folder / "monitor")
        shutil.rmtree(folder / "monitor")
    return rows


def _small(monitor: Path) -> Iterator[Row]:
    apart(write_monitor, monitor, Pool(1000))
    yield _run(monitor, "1,000 × 100", "direct", None)
    yield _run(monitor, "1,000 × 100", "Prefect", None, direct=False)


def _row_groups(monitor: Path) -> Iterator[Row]:
    pool = Pool(5_000_000, defaults=True)
    apart(write_monitor, monitor, pool)
    yield _run(monitor, "5M × 100", "Prefect", _FIVE, direct=False)
    yield _run(monitor, "5M × 100", "direct, as if on 32 cores", _FIVE, cores=32)
    yield _run(monitor, "5M × 100", "direct", _FIVE)
    _answer_audit(monitor)
    yield _run(monitor, "5M × 100", "restated with its audit's answers", _FIVE, revision=2)
    apart(write_pool, (monitor / POOL_FILE).with_stem("late"), pool, 1)
    yield _run(monitor, "10M × 100", "restated with a late file of 5M", _TEN, revision=3)
    yield _run(monitor, "10M × 100", "Prefect, as if on 32 cores", _TEN, direct=False, cores=32)
    configure(monitor, workers=8)
    yield _run(monitor, "10M × 100", "direct, `compute.workers = 8`", None)


def _one_group(monitor: Path) -> Iterator[Row]:
    for millions, limit in ((5, _FIVE), (10, _TEN)):
        apart(write_monitor, monitor, Pool(millions * 1_000_000, one_group=True, defaults=True))
        yield _run(monitor, f"{millions}M × 100, one row group", "direct", limit)
    yield _run(monitor, "10M × 100, one row group", "Prefect", _TEN, direct=False)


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
    cores: int | None = None,
    revision: int = 1,
) -> Row:
    if revision == 1:
        forget(monitor)
    used = usage(command_line("run", monitor, "--date", NIGHT, *["--direct"] * direct, cores=cores))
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
