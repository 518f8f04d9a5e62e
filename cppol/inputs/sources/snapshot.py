"""A source's rows for one day, as a file. They are copied to temporary Parquet when it is first opened.

So every step sees the same rows, however the source changes meanwhile.
"""

import datetime as dt
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from cppol.errors import CppolError, MissingInputError
from cppol.inputs.columns.values import plain, texts
from cppol.inputs.files import InputFile
from cppol.inputs.sources.source import Probe, Run, Source
from cppol.store.folders.local import LocalFolder
from cppol.store.folders.scratch import Scratch, sweep

_FILE = "rows.parquet"
_GROUP_BYTES = 48 * 2**20


class Copy:
    """The file goes when this object does."""

    def __init__(self, source: Source, query: str) -> None:
        self._source, self._query, self._lock = source, query, threading.Lock()
        self._scratch: Scratch | None = None

    def path(self) -> Path:
        with self._lock:
            self._scratch = self._scratch or self._source.ask(self._written)
        return self._scratch.path / _FILE

    def _written(self, run: Run) -> Scratch:
        groups = _groups(self._source.batches(run, self._query))
        if (first := next(groups, None)) is None:
            raise MissingInputError(f"{self._source.name} lost the day's rows while they were being read.")
        try:
            path = (scratch := Scratch()).path / _FILE
            with pq.ParquetWriter(path, first.schema, use_dictionary=False, compression="lz4") as writer:
                for group in chain([first], groups):
                    writer.write_table(group, row_group_size=len(group))
        except OSError as error:
            if not error.errno:  # the engine's, and not the disk's
                raise
            raise CppolError(
                f"Cannot copy the rows of {self._source.name} to {tempfile.gettempdir()}: {error.strerror}. "
                "Make room, or set TMPDIR."
            ) from None
        return scratch


@dataclass(frozen=True)
class Snapshot(InputFile):
    """Its version is the probe's. If the rows change before they are copied, the next probe shows it."""

    copy: Copy = field(repr=False, compare=False)
    nights: tuple[dt.date, dt.date] | None  # the first and last that its timestamps may name

    def open(self) -> BinaryIO:
        return self.copy.path().open("rb")

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker gets a plain file, which it reads and leaves."""
        plain_file = partial(InputFile, day=self.day, skipped=self.skipped)
        return plain_file, (self.name, self.version, self.size, LocalFolder(self.copy.path().parent), _FILE)


def snapshots(source: Source, days: Sequence[dt.date], daily: bool) -> dict[dt.date, tuple[InputFile, ...]]:
    """One file for each day, or none if it has no rows. Days with the same query share theirs."""

    def look(run: Run) -> dict[dt.date, tuple[InputFile, ...]]:
        queries = {day: source.query(day) for day in days}
        distinct = {query: day for day, query in queries.items()}
        found = {query: files(source.probe(run, day), day) for query, day in distinct.items()}
        return {day: found[query] for day, query in queries.items()}

    def files(probe: Probe | None, day: dt.date) -> tuple[InputFile, ...]:
        if probe is None:
            return ()
        where = source.name, probe.version, 8 * probe.cells, LocalFolder(Path()), _FILE
        copy = Copy(source, probe.query)
        return (Snapshot(*where, copy, probe.nights, day=day if daily else None, skipped=probe.skipped),)

    sweep()
    return source.ask(look) if days else {}


def _groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in filter(len, batches):
        waiting.append(pa.record_batch(list(map(_storable, batch.columns)), batch.schema.names))
        if (size := size + waiting[-1].nbytes) >= _GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _storable(column: pa.Array) -> pa.Array:
    """A type that Parquet lacks, such as an interval, becomes text."""
    column = plain(column)
    if column.type == pa.string_view():
        return column.cast(pa.string())
    return column if _fits_parquet(column.type) else texts(column)


@cache
def _fits_parquet(kind: pa.DataType) -> bool:
    with suppress(pa.ArrowException):
        pq.ParquetWriter(pa.MockOutputStream(), pa.schema([("column", kind)])).close()
        return True
    return False
