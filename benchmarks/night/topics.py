"""`cppol topics` on a pool of a million rows, each with a text of its own."""

import os
import string
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.night.processes import apart, command_line, usage
from benchmarks.night.simulated import ANCHORS, NIGHT, POOL_FILE, configure, outputs, table, write_anchors
from benchmarks.performance import Row

HEADER = ("Pool", "Wall", "CPU", "Peak", "Hints", "Target", "Met")
_ROWS, _CLASSES, _NEW, _WORDS = 1_000_000, 100, 4, 40


def measure(folder: Path) -> list[Row]:
    apart(_write, folder)
    usage(command_line("run", folder, "--date", NIGHT, "--direct"))
    before, used = os.times(), usage(command_line("topics", folder))
    cpu, hints = sum(os.times()[2:4]) - sum(before[2:4]), used.printed.count("(hint)")
    figures = f"{used.seconds:.0f} s", f"{cpu:.0f} s", f"{used.command_bytes / 1e9:.2f} GB", str(hints)
    met = used.seconds < 60 and used.command_bytes < 1e9
    return [(f"1M × {_CLASSES}, {_WORDS} words a row, {_NEW} new topics", *figures, "60 s and 1 GB", met)]


def _write(monitor: Path) -> None:
    """A third of a row's words are from its class's own twenty, and the rest from 20,000 by Zipf's law."""
    rng = np.random.default_rng(0)
    probabilities, truth = outputs(rng, _ROWS, _CLASSES, 0.1)
    subject = np.where(truth < 0, _CLASSES + rng.integers(_NEW, size=_ROWS), truth)
    letters = list(string.ascii_lowercase)
    words = pa.array(["".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(20_000)])
    columns = [
        words.take(
            5000 + 20 * subject + rng.integers(20, size=_ROWS)
            if place % 3 == 0
            else (len(words) ** rng.random(_ROWS)).astype(int) - 1
        )
        for place in range(_WORDS)
    ]
    ids, text = pa.array(np.arange(_ROWS)).cast(pa.string()), pc.binary_join_element_wise(*columns, " ")
    configure(monitor)
    write_anchors(monitor, ANCHORS, _CLASSES)
    (monitor / POOL_FILE).parent.mkdir(parents=True)
    pq.write_table(table(probabilities, id=ids, text=text), monitor / POOL_FILE)
