"""A Parquet row group with too many columns to read side by side.

Arrow holds a page and a dictionary for each open column, about 3 MB, which for 1,000 classes is
gigabytes. So a few columns at a time go through a temporary file, from which a batch costs only itself.
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from cppol.errors import CppolError
from cppol.inputs.formats.table import Selection

MOST_OPEN_BYTES = 400 * 2**20
_PAGE_BYTES = 2**20
_SLAB_COLUMNS = 50


def open_bytes(group: pq.RowGroupMetaData) -> int:
    """For each column a page as stored, the same unpacked, and a dictionary if the classes have one."""
    copies = 2 + group.column(group.num_columns // 2).has_dictionary_page
    return int(copies * min(group.total_byte_size, group.num_columns * _PAGE_BYTES))


def is_too_wide(group: pq.RowGroupMetaData, selection: Selection) -> bool:
    return bool(open_bytes(group) * len(selection.columns) / group.num_columns > MOST_OPEN_BYTES)


def read_in_slabs(reader: pq.ParquetFile, group: int, selection: Selection) -> Iterator[dict[str, pa.Array]]:
    with ExitStack() as files:
        slabs = []
        for start in range(0, len(selection.columns), _SLAB_COLUMNS):
            names = selection.columns[start : start + _SLAB_COLUMNS]
            file = files.enter_context(tempfile.TemporaryFile())
            batches = reader.iter_batches(selection.rows, [group], names, use_threads=False)
            sizes = [_append(file, batch) for batch in islice(batches, 1 if selection.glance else None)]
            file.seek(0)
            slabs.append(map(file.read, sizes))
        for saved in zip(*slabs, strict=True):
            parts = (pa.ipc.open_stream(data).read_next_batch() for data in saved)
            yield {name: column for part in parts for name, column in by_name(part).items()}


def by_name(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def _append(file: BinaryIO, batch: pa.RecordBatch) -> int:
    start = file.tell()
    try:
        with pa.ipc.new_stream(file, batch.schema) as stream:
            stream.write_batch(batch)
        file.flush()
    except OSError as error:
        raise CppolError(
            f"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. A very wide "
            "Parquet file needs room there for one row group; make room, or set TMPDIR."
        ) from error
    return file.tell() - start
