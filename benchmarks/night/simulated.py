"""Simulated pools and the monitors that read them."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomlkit

NIGHT = dt.date(2025, 3, 1)  # over a year ago, since a backfill refuses nights that have not come
POOL_FILE = f"pools/{NIGHT}/pool.parquet"
NOVEL_SHARE, ANCHORS = 0.04, 5000
# Drawing takes longer than the night does, so a large pool repeats this many values under fresh ids.
_BLOCK_VALUES = 100_000_000


@dataclass(frozen=True)
class Pool:
    rows: int
    classes: int = 100
    one_group: bool = False  # else pyarrow's default, of about a million rows
    defaults: bool = False  # dictionary encoding and UUID ids; else plain floats and short text ids
    versions: int = 0  # that serve rows at random; with none, there is no `model` column


def outputs(rng: np.random.Generator, rows: int, classes: int, novel: float = 0) -> tuple[np.ndarray, ...]:
    """A classifier's probabilities, one line for each class; and the true classes, with −1 for novel."""
    truth = np.where(rng.random(rows) < novel, -1, rng.integers(classes, size=rows))
    weights = rng.standard_normal((classes, rows), np.float32)
    weights *= 2
    weights[truth, np.arange(rows)] += np.where(truth < 0, 0, rng.normal(np.log(classes) + 4, 2.5, rows))
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return weights, truth


def table(probabilities: np.ndarray, **columns: object) -> pa.Table:
    return pa.table(columns | {f"p_c{number:04d}": line for number, line in enumerate(probabilities)})


def _ids(rng: np.random.Generator, first: int, rows: int, uuids: bool) -> pa.Array:
    if not uuids:
        return pa.array(np.arange(first, first + rows) + 10**9).cast(pa.string())
    letters = np.frombuffer(b"0123456789abcdef", np.uint8)[rng.integers(16, size=(rows, 36), dtype=np.uint8)]
    letters[:, [8, 13, 18, 23]] = ord("-")
    return pa.array(letters.view("S36")[:, 0]).cast(pa.string())


def _models(rng: np.random.Generator, rows: int, versions: int) -> dict[str, pa.Array]:
    names = pa.array([f"v{number}" for number in range(versions)])
    return {"model": names.take(rng.integers(versions, size=rows))} if versions else {}


def write_pool(path: Path, pool: Pool, seed: int = 0) -> None:
    rng, size = np.random.default_rng(seed), min(pool.rows, _BLOCK_VALUES // pool.classes)
    probabilities, truth = outputs(rng, size, pool.classes, NOVEL_SHARE)
    # The text gives the label away, so that the benchmark can answer its own audit.
    labels = [f"c{label:04d}" if label >= 0 else "topic" for label in truth.tolist()]
    text = pa.array([f"message {row} about {label}" for row, label in enumerate(labels)])
    models = _models(rng, size, pool.versions)
    blocks = [
        table(probabilities, id=_ids(rng, seed * 10**8 + first, size, pool.defaults), text=text, **models)
        for first in range(0, pool.rows, size)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(
        pa.concat_tables(blocks)[: pool.rows],
        path,
        row_group_size=pool.rows if pool.one_group else None,
        use_dictionary=pool.defaults,
    )


def write_anchors(monitor: Path, rows: int, classes: int, night: dt.date = NIGHT, versions: int = 0) -> None:
    probabilities, truth = outputs(rng := np.random.default_rng(night.toordinal()), rows, classes)
    path = monitor / f"anchors/{night}/anchors.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    ids, labels = [f"a{night}-{row}" for row in range(rows)], [f"c{label:04d}" for label in truth]
    pq.write_table(table(probabilities, id=ids, label=labels, **_models(rng, rows, versions)), path)


def configure(monitor: Path, **compute: int | str) -> None:
    """With known-only anchors no night is ok without labels, so each draws a sample."""
    settings = {
        "name": "benchmark",
        "data": {"anchor_sampling": "known-only", "show": ["text"]},
        "compute": compute,
    }
    monitor.mkdir(parents=True, exist_ok=True)
    (monitor / "cppol.toml").write_text(tomlkit.dumps(settings))


def write_monitor(monitor: Path, pool: Pool) -> None:
    configure(monitor)
    write_anchors(monitor, ANCHORS, pool.classes, versions=pool.versions)
    write_pool(monitor / POOL_FILE, pool)
