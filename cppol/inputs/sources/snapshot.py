"""A source's rows for one day, copied to a temporary Parquet file. From there they are read like any file.

So every step sees the same rows, however the source changes meanwhile.
"""

import datetime as dt
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cppol.errors import CppolError, MissingInputError
from cppol.inputs.columns.values import plain, texts
from cppol.inputs.files import InputFile
from cppol.inputs.sources.protocol import Source
from cppol.records.base import digest, seed
from cppol.records.row_keys import Keys, id_keys, scramble
from cppol.store.folders.local import LocalFolder

_FILE = "rows.parquet"
_GROUP_BYTES = 48 * 2**20


@dataclass(frozen=True)
class Snapshot(InputFile):
    """Its version is a digest of its rows, whatever their order. The file goes when this object does."""

    owner: object = field(default=None, repr=False, compare=False)

    @property
    def partitions(self) -> dict[str, str]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"owner": None}  # a Dask worker reads the file, and leaves it


@dataclass(frozen=True)
class Remembered(InputFile):
    """The snapshot that a stored night read. The source is asked again only if a reader opens it."""

    source: Source = field(repr=False, compare=False)
    night: dt.date
    taken: list[InputFile] = field(default_factory=list, repr=False, compare=False)

    @property
    def partitions(self) -> dict[str, str]:
        return {}

    def open(self) -> BinaryIO:
        if not self.taken:
            self.taken.extend(take(self.source, self.night))
        if not self.taken:
            raise MissingInputError(f"{self.name} has no rows of {self.night} any more.")
        return self.taken[0].open()


def remembered(source: Source, day: dt.date, version: str) -> InputFile:
    return Remembered(source.name, version, 0, LocalFolder(Path()), _FILE, source, day)


def take(source: Source, day: dt.date) -> tuple[InputFile, ...]:
    """One file, or none if there are no rows."""
    groups = _groups(source.batches(day))
    if (first := next(groups, None)) is None:
        return ()
    try:
        owner = tempfile.TemporaryDirectory(prefix="cppol-snapshot-")
        path, rows, total = Path(owner.name, _FILE), 0, 0
        with pq.ParquetWriter(path, first.schema, use_dictionary=False, compression="lz4") as writer:
            for group in chain([first], groups):
                writer.write_table(group, row_group_size=len(group))
                rows += len(group)
                total += sum(int(_row_keys(batch).sum()) for batch in group.to_batches())
    except OSError as error:
        raise CppolError(
            f"Cannot copy the rows of {source.name} to {tempfile.gettempdir()}: {error.strerror}. "
            "Make room, or set TMPDIR."
        ) from None
    version = digest(rows, total % 2**64)
    return (Snapshot(source.name, version, path.stat().st_size, LocalFolder(path.parent), _FILE, owner),)


def _groups(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in filter(len, batches):
        columns = [plain(column) for column in batch.columns]
        columns = [one.cast(pa.string()) if one.type == pa.string_view() else one for one in columns]
        waiting.append(pa.record_batch(columns, batch.schema.names))
        if (size := size + waiting[-1].nbytes) >= _GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _row_keys(rows: pa.RecordBatch) -> Keys:
    keys = np.zeros(len(rows), np.uint64)
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        keys += scramble(_keys(column) ^ np.uint64(seed(name)))
    return scramble(keys)


def _keys(column: pa.Array) -> Keys:
    """A key for each cell, which changes with its value."""
    kind = column.type
    if pa.types.is_struct(kind):
        return _row_keys(pa.record_batch(column.flatten(), [part.name for part in kind]))
    if pa.types.is_map(kind):
        return _keys(column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if kind.num_fields:
        sizes = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
        places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        items = scramble(scramble(_keys(column.flatten())) + places.astype(np.uint64))
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(items)])
        return np.asarray(np.diff(totals[np.append(0, np.cumsum(sizes))]))
    if pa.types.is_floating(kind):
        return np.asarray(column.cast(pa.float64()).to_numpy(zero_copy_only=False)).view(np.uint64)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):  # far faster than their text
        return np.asarray(column.to_numpy(zero_copy_only=False)).view(np.uint64)
    return id_keys(texts(column))
