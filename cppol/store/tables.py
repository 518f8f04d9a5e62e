"""The store's Parquet files."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from cppol.errors import DamagedStoreError
from cppol.store.folders import Folder

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_FILE = "sample.parquet"  # a night's candidates for the sample
ASKED_FILE = "sample-asked.parquet"  # what a prune leaves of it
SHOWN = "show:"  # there, before the name of each column that the team sees

_PART_BYTES = 16 * 2**20
_REPEATING = ["decision", "predicted", "segment", "prediction_set.list.element"]


def write_frame(folder: Folder, path: str, frame: "pd.DataFrame") -> None:
    folder.write(path, frame.to_parquet(index=False))


def write_table(folder: Folder, path: str, table: pa.Table) -> None:
    pq.write_table(table, buffer := io.BytesIO(), compression="zstd", use_dictionary=False)
    folder.write(path, buffer.getvalue())


def read_table(folder: Folder, path: str) -> pa.Table:
    with _whole(folder, path):
        return pq.ParquetFile(pa.BufferReader(folder.read(path)), pre_buffer=False).read(use_threads=False)


def read_frame(folder: Folder, path: str) -> "pd.DataFrame":
    frame: pd.DataFrame = read_table(folder, path).to_pandas(use_threads=False)
    return frame


@contextmanager
def _whole(folder: Folder, path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, pa.ArrowInvalid):
        raise DamagedStoreError.at(folder.location(path)) from None


class PartWriter:
    """Writes a stream of rows as files of bounded size, each published whole."""

    def __init__(self, folder: Folder, scan: str, job: int) -> None:
        self._folder, self._scan, self._job = folder, scan, job
        self._buffer = pa.BufferOutputStream()
        self._writer: pq.ParquetWriter | None = None
        self.parts: list[str] = []

    def write(self, rows: pa.RecordBatch) -> None:
        # No value is ever missing, and columns that say so are written a quarter faster.
        schema = pa.schema(column.with_nullable(False) for column in rows.schema)
        if self._writer is None:
            # Dictionaries make float columns larger and five times slower to write, and compressing
            # them takes three times as long to save a quarter. Random ids do not compress at all.
            self._writer = pq.ParquetWriter(
                self._buffer,
                schema,
                use_dictionary=[*_REPEATING, "model"],
                compression=dict.fromkeys(_REPEATING, "snappy"),
                write_batch_size=2**12,
                data_page_size=2**18,  # a page then stays in the processor's cache
                write_statistics=False,
                store_schema=False,
            )
        self._writer.write_batch(pa.record_batch(rows.columns, schema=schema))
        if self._buffer.tell() >= _PART_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._writer is not None:
            self._writer.close()
            part = f"predictions/part-{self._job:05d}-{len(self.parts):03d}.parquet"
            self._folder.write(f"{self._scan}/{part}", memoryview(self._buffer.getvalue()).cast("B"))
            self.parts.append(part)
            self._buffer, self._writer = pa.BufferOutputStream(), None


def row_groups(
    folder: Folder, scan: str, parts: Sequence[str]
) -> Iterator[Callable[[Sequence[str]], pa.Table]]:
    """For each row group in pool order, a function that reads some of its columns."""
    for part in parts:
        with _whole(folder, f"{scan}/{part}"), folder.open(f"{scan}/{part}") as stream:
            file = pq.ParquetFile(stream, pre_buffer=False, read_dictionary=_REPEATING)
            for group in range(file.num_row_groups):
                yield partial(file.read_row_group, group, use_threads=False)


def read_parts(folder: Folder, scan: str, parts: Sequence[str], columns: Sequence[str]) -> Iterator[pa.Table]:
    """These columns of every pool row, a row group at a time, in pool order."""
    return (read(columns) for read in row_groups(folder, scan, parts))
