"""The monitors that the commands are timed on. Building is the dear part, so each is built once and kept."""

import datetime as dt
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.night.simulated import outputs
from cppol.monitor import Monitor
from cppol.pipeline.steps import Steps

KEPT = Path(os.environ.get("CPPOL_BENCH", Path(__file__).parents[2] / "build/bench"))
BANKING = Path(os.environ.get("CPPOL_DATA", ""), "banking77.parquet")
LAST, NEXT = dt.date(2026, 3, 30), dt.date(2026, 3, 31)  # the next night's input is there, and not yet run
_ROWS, _ANCHORS, _FIRST_ANCHORS, _NOVEL_SHARE = 2000, 100, 2000, 0.04


@dataclass(frozen=True)
class Shape:
    nights: int
    classes: int
    versions: int = 1  # each serves an equal run of nights
    real: bool = False
    turn: int = 1  # the nights between the team's answers. A week at a time builds far faster

    def __str__(self) -> str:
        data = "banking77" if self.real else "simulated"
        return f"{data}-{self.nights}-{self.classes}-{self.versions}-{self.turn}"


SMALL, LARGE = Shape(30, 60, real=BANKING.exists()), Shape(300, 600, 10, turn=7)


class _Building(Monitor):
    _steps = Steps(draw_report=lambda store, config: None)


def built(shape: Shape) -> Path:
    """The team has answered every sheet but the last few. `table.parquet` has the rows drawn from."""
    kept = KEPT / str(shape)
    if (kept / "table.parquet").exists():
        return kept
    shutil.rmtree(kept, ignore_errors=True)
    monitor = _Building.create(kept, name="benchmark", anchor_sampling="known-only", show=["text"])
    rng = np.random.default_rng(shape.nights)
    table = pd.read_parquet(BANKING) if shape.real else _simulated(rng, shape.classes)
    table = table[["text", "label", *(name for name in table if name.startswith("p_"))]]
    known = ("p_" + table["label"]).isin(table.columns).to_numpy()
    chances = np.where(known, (1 - _NOVEL_SHARE) / known.sum(), _NOVEL_SHARE / (~known).sum())
    each = shape.nights // shape.versions
    for number in range(shape.nights + 1):
        night, version = NEXT - dt.timedelta(shape.nights - number), min(number // each, shape.versions - 1)
        anchors = rng.choice(np.flatnonzero(known), _FIRST_ANCHORS if number == version * each else _ANCHORS)
        for kind, rows in (("anchors", anchors), ("pools", rng.choice(len(table), _ROWS, p=chances))):
            ids = [f"{kind[0]}{number}-{place}-{row}" for place, row in enumerate(rows)]
            frame = table.iloc[rows].assign(id=ids, model=f"v{version + 1}")
            (kept / f"{kind}/{night}").mkdir(parents=True)
            frame.drop(columns=[] if kind == "anchors" else "label").to_parquet(
                kept / f"{kind}/{night}/part.parquet", index=False, use_dictionary=False
            )
    for days in range(shape.nights - 1, -1, -shape.turn):
        first, last = LAST - dt.timedelta(days), LAST - dt.timedelta(max(days - shape.turn + 1, 0))
        if len(rows := answered(monitor, table)):
            rows.to_csv(kept / f"labels/{first}.csv", index=False)
        if first < last:
            monitor.backfill(first, last - dt.timedelta(1), requests=True)
        monitor.run(last)
    Monitor(kept).answer()
    table.assign(id=range(len(table))).to_parquet(kept / "table.parquet")
    return kept


def rows_of(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """An id ends in its row's place in the table."""
    return table.iloc[[int(one.rpartition("-")[2]) for one in ids]]


def answered(monitor: Monitor, table: pd.DataFrame) -> pd.DataFrame:
    rows = monitor.to_label()
    return rows[["item"]].assign(label=rows_of(table, rows["id"])["label"].to_numpy())


def _simulated(rng: np.random.Generator, classes: int) -> pd.DataFrame:
    probabilities, truth = outputs(rng, 20_000, classes, 0.2)
    labels = [f"c{one:04d}" if one >= 0 else f"topic_{'abcde'[row % 5] * 5}" for row, one in enumerate(truth)]
    words = rng.integers(3000, size=(len(truth), 10))
    texts = [
        f"about {label} " + " ".join(f"w{word}" for word in row)
        for label, row in zip(labels, words, strict=True)
    ]
    table = pd.DataFrame(probabilities.T, columns=[f"p_c{number:04d}" for number in range(classes)])
    return table.assign(text=texts, label=labels)
