"""The rows that a user's suite sees, with the types that pandas would read from their files."""

from collections.abc import Iterable, Sequence

import pandas as pd
import pyarrow as pa

from cppol import inputs
from cppol.inputs import Batch, CheckedFile
from cppol.inputs.columns.values import plain, taken
from cppol.inputs.formats.parquet import ParquetTable
from cppol.inputs.suites import Suite
from cppol.scan.candidates import rows_to_keep, sample_keys
from cppol.scan.prepare import Prepared, ScanSetup

_OWN_COLUMNS = ("id", "confidence", "score", "predicted", "decision")  # where the pool has none so named


def of_pool(predictions: pa.RecordBatch, batch: Batch, setup: ScanSetup) -> pd.DataFrame:
    """A batch's candidates for the random sample, by their random keys."""
    keys = sample_keys(predictions["id_key"].to_numpy(), setup.config.name, setup.night)
    at = keys.argpartition(min(len(keys), count := rows_to_keep(setup.config)) - 1)[:count]
    columns = {name: predictions[name] for name in _OWN_COLUMNS} | batch.shown
    return _frame(taken(columns, at)).set_axis(pd.Index(keys[at]))


def sample(frames: Iterable[pd.DataFrame], setup: ScanSetup) -> list[pd.DataFrame]:
    """One frame of the lowest keys, or none."""
    found = list(frames)
    return [pd.concat(found).sort_index()[: rows_to_keep(setup.config)]] if found else []


def of_anchors(prepared: Prepared, suite: Suite) -> list[pd.DataFrame]:
    """Tonight's readable anchors."""
    setup, frames = prepared.setup, []
    for checked in prepared.anchors.tonight_files:
        show, shard = suite.columns(checked.table.columns), inputs.Shard(checked, checked.rows)
        for batch in inputs.read_batches(shard, setup.config, setup.night, show=show):
            frames += [_frame({"id": batch.ids} | batch.shown)] if len(batch.ids) else []
    return frames


def untyped(files: Sequence[CheckedFile], columns: Iterable[str]) -> set[str]:
    """The columns whose type only their text shows: all but those that Parquet stores."""
    if all(isinstance(checked.table, ParquetTable) for checked in files):
        return {name for checked in files for name in checked.file.partitions}.intersection(columns)
    return set(columns)


def _frame(columns: dict[str, pa.Array]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.table({name: plain(column) for name, column in columns.items()}).to_pandas()
    return frame
