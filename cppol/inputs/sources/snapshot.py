"""A source's rows for one day, as a file. They are copied to temporary Parquet when it is first opened.

So every step sees the same rows, however the source changes meanwhile.
"""

import datetime as dt
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from cppol.config import Config
from cppol.errors import CppolError, MissingInputError
from cppol.inputs.columns.values import plain, texts
from cppol.inputs.files import InputFile
from cppol.inputs.sources.source import Run, Source, first_row
from cppol.records.base import digest
from cppol.store.folders import Folder
from cppol.store.folders.local import LocalFolder
from cppol.store.folders.scratch import Scratch, sweep

Files = dict[dt.date, tuple[InputFile, ...]]
_FILE = "rows.parquet"
_GROUP_BYTES = 48 * 2**20


@dataclass(frozen=True, kw_only=True)
class Snapshot(InputFile):
    """Its version is the probe's. If the rows change before they are copied, the next probe shows it."""

    folder: Folder = field(default=LocalFolder(Path()), repr=False)
    path: str = _FILE
    source: Source = field(repr=False, compare=False)
    query: str = field(repr=False)
    nights: tuple[dt.date, dt.date] | None = None  # the first and last that its timestamps may name
    copies: list[Scratch] = field(default_factory=list, repr=False, compare=False)  # deleted with this object

    def open(self) -> BinaryIO:
        return self._copied().open(_FILE)

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker gets a plain file, which it reads and leaves."""
        plain_file = partial(InputFile, day=self.day, skipped=self.skipped)
        return plain_file, (self.name, self.version, self.size, self._copied(), _FILE)

    def _copied(self) -> Folder:
        if not self.copies:
            self.copies.append(self.source.ask(self._written))
        return LocalFolder(self.copies[0].path)

    def _written(self, run: Run) -> Scratch:
        groups = _groups(self.source.batches(run, self.query))
        if (first := next(groups, None)) is None:
            raise MissingInputError(f"{self.name} gives no row any more.")
        try:
            path = (scratch := Scratch()).path / _FILE
            with pq.ParquetWriter(path, first.schema, use_dictionary=False, compression="lz4") as writer:
                for group in chain([first], groups):
                    writer.write_table(group, row_group_size=len(group))
        except OSError as error:
            if not error.errno:  # the engine's, and not the disk's
                raise
            raise CppolError(
                f"Cannot copy the rows of {self.name} to {tempfile.gettempdir()}: {error.strerror}. "
                "Make room, or set TMPDIR."
            ) from None
        return scratch


def snapshots(source: Source, days: Sequence[dt.date], config: Config, daily: bool) -> Files:
    """One file for each day, or none if it has no rows. Days with the same query share theirs."""

    def look(run: Run) -> Files:
        queries = {day: source.query(day, config) for day in days}
        distinct = {query: day for day, query in queries.items()}
        found = {query: probe(run, query, day) for query, day in distinct.items()}
        return {day: found[query] for day, query in queries.items()}

    def probe(run: Run, whole: str, day: dt.date) -> tuple[InputFile, ...]:
        """Tells the day's rows apart without fetching them."""
        schema = source.schema(run, whole)
        columns = [one for one in schema if schema.names.count(one.name) == 1]  # no other can be named
        query, skipped = source.own(run, whole, columns, config.data.where)
        if not schema or not (rows := int(first_row(run, ["count(*)"], query)[0])):
            return ()
        checksum = str(source.checksum(run, query, columns))
        version = digest(source.origin(day, config), whole, schema.names, rows, checksum)
        file = Snapshot(source.name, version, 8 * rows * len(schema), source=source, query=query)
        nights = source.nights(run, query, config)
        return (replace(file, day=day if daily else None, skipped=skipped, nights=nights),)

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
