"""The pool's side of `estimates.fits`: the predictions and features of a bounded random sample of its rows.

A regression's equation has no sums that one pass could keep, since it is solved later. The rows with the
lowest random keys serve instead, and are the same however the pool is cut into files and jobs.
"""

import datetime as dt
import hashlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from cppol.anchors.rows import scaled
from cppol.config import Config
from cppol.inputs import Batch
from cppol.records.row_keys import Keys
from cppol.scan.candidates import lowest, sample_keys

FIT_ROWS_FILE = "fit-rows.parquet"
_MOST_ROWS = 20_000


class FitRows:
    """Collects a job's rows, a batch at a time, with the column names of `cppol.anchors.rows`."""

    def __init__(self, config: Config, night: dt.date) -> None:
        metrics = config.estimates.metrics
        fits = [fit for fit in config.estimates.fits.values() if metrics[fit.metric].predicted]
        self._metrics = {fit.metric: metrics[fit.metric] for fit in fits}
        self._features = sorted({name for fit in fits for name in fit.features})
        self._name, self._night, self._highest = config.name, night, np.uint64(2**64 - 1)
        self.rows: pa.Table | None = None

    def add(self, batch: Batch, id_keys: Keys) -> None:
        if not self._metrics:
            return
        keys = sample_keys(id_keys, self._name, self._night, "fits")
        at = np.flatnonzero(keys <= self._highest)
        columns = {
            f"predicted:{name}": scaled(batch.numbers[metric.predicted][at], metric.bounds)
            for name, metric in self._metrics.items()
            if metric.predicted
        } | {f"feature:{name}": batch.numbers_or_blanks(name)[at] for name in self._features}
        found = pa.table({"key": keys[at], **columns})
        self.rows = lowest([self.rows, found] if self.rows else [found], _MOST_ROWS)
        if len(self.rows) == _MOST_ROWS:
            self._highest = np.uint64(self.rows["key"][-1].as_py())


def merge_fit_rows(jobs: Iterable[pa.Table | None]) -> tuple[pa.Table | None, str]:
    """The night's rows, and a key that changes with their values."""
    if not (tables := list(filter(None, jobs))):
        return None, ""
    rows = lowest(tables, _MOST_ROWS).drop_columns("key")
    values = b"".join(column.to_numpy().tobytes() for column in rows.columns)
    return rows, hashlib.sha256(repr(rows.column_names).encode() + values).hexdigest()[:16]
