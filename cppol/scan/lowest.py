"""The rows that a night keeps for the standing sample: those with the lowest random keys.

Any run of nights, with its rows in order of their keys, is a simple random sample of its traffic.
"""

import datetime as dt
import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.config import Config
from cppol.inputs import Batch
from cppol.inputs.columns.values import texts
from cppol.records.base import seed
from cppol.records.row_keys import Keys, scramble
from cppol.records.rules import RULES, limits

SAMPLE_FILE = "sample.parquet"
SHOWN = "show:"  # before the name of each column that the team sees

_FEWEST, _MOST = 2000, 10_000
_TOP_CLASSES = 10  # a row keeps the probabilities of so many, to calibrate once it has a label


def rows_to_keep(config: Config) -> int:
    """Enough for the last stage of the strictest rule."""
    strictest = min(RULES[name].bad(limit) for name, limit in limits(config.policy).items())
    return min(_MOST, max(_FEWEST, math.ceil(100 / max(strictest, 1e-6))))


def sample_keys(id_keys: Keys, monitor_name: str, night: dt.date, kind: str = "pool") -> Keys:
    return scramble(id_keys ^ np.uint64(seed(monitor_name, night, kind)))


class Candidates:
    """Collects a job's lowest rows, a batch at a time.

    They keep the columns that the team sees, since one may be asked for after the pool's files are gone.
    """

    def __init__(self, config: Config, night: dt.date) -> None:
        self._name, self._night, self._count = config.name, night, rows_to_keep(config)
        self._highest = np.uint64(2**64 - 1)
        self._found: list[pa.Table] = []

    def add(self, predictions: pa.RecordBatch, batch: Batch) -> None:
        probabilities = batch.probabilities
        assert probabilities is not None
        keys = sample_keys(predictions["id_key"].to_numpy(), self._name, self._night)
        at = np.flatnonzero(keys <= self._highest)
        if len(at) > self._count:
            at = at[np.argpartition(keys[at], self._count)[: self._count]]
        if not len(at):
            return
        table, width = probabilities[:, at].T.astype(np.float64), min(_TOP_CLASSES, len(probabilities))
        top = np.argpartition(-table, width - 1, axis=1)[:, :width]
        rows = predictions.take(at)
        sets = rows["prediction_set"]
        columns = {
            name: rows[name] for name in ("id", "id_key", "confidence", "score", "p_value", "anchor")
        } | {
            "key": keys[at],
            "segment": rows["segment"].cast(pa.string()),
            "predicted": rows["predicted"].indices,
            "decision": rows["decision"].indices,
            "members": pa.ListArray.from_arrays(sets.offsets, sets.values.indices),
            "top_classes": pa.FixedSizeListArray.from_arrays(top.astype(np.int16).ravel(), width),
            "top_probabilities": pa.FixedSizeListArray.from_arrays(
                np.take_along_axis(table, top, 1).ravel(), width
            ),
        }
        columns |= {SHOWN + name: texts(column.take(at)) for name, column in batch.shown.items()}
        self._found.append(pa.table(columns))
        if sum(map(len, self._found)) >= 1.5 * self._count:
            self._found = [lowest(self._found, self._count)]
            self._highest = np.uint64(self._found[0]["key"][-1].as_py())

    def rows(self) -> pa.Table | None:
        return lowest(self._found, self._count) if self._found else None


def merge_candidates(jobs: Sequence[Candidates], config: Config) -> pa.Table:
    return lowest(list(filter(None, (job.rows() for job in jobs))), rows_to_keep(config))


def lowest(tables: Sequence[pa.Table], count: int) -> pa.Table:
    """The lowest rows of them all, in order."""
    table = pa.concat_tables(tables, promote_options="default")  # a file may lack a column that a suite names
    return table.take(pc.sort_indices(table["key"])[:count])
