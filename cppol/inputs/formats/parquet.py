"""Parquet, streamed page by page, so that one huge row group needs no more memory than a small one."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cppol.errors import InputError
from cppol.inputs.columns.values import is_text
from cppol.inputs.files import InputFile
from cppol.inputs.formats.slabs import by_name, is_too_wide, open_bytes, read_in_slabs
from cppol.inputs.formats.table import Chunk, Selection, Table, cut_off
from cppol.inputs.formats.where import may_hold

_DISK_BUFFER, _REMOTE_BUFFER = 2**16, 2**20
_FETCH_WHOLE = 2**26  # a remote row group up to this size comes in a few large requests


@dataclass(frozen=True, kw_only=True)
class ParquetTable(Table):
    group_rows: tuple[int, ...] = field(repr=False)
    open_bytes: int  # about what a reader of all columns holds: pages and dictionaries
    utc_columns: frozenset[str]  # Spark's INT96 timestamps are in UTC, though their type has no zone

    @classmethod
    def open(cls, file: InputFile) -> "ParquetTable":
        with _reader(file) as reader:
            groups = list(map(reader.metadata.row_group, range(reader.num_row_groups)))
            schema = reader.schema_arrow
            return cls(
                file=file,
                columns=tuple(schema.names),
                known_rows=sum(group.num_rows for group in groups),
                group_rows=tuple(group.num_rows for group in groups),
                open_bytes=max(map(open_bytes, groups), default=0),
                float32_columns=frozenset(part.name for part in schema if _is_float32(part.type)),
                utc_columns=frozenset(leaf.path for leaf in reader.schema if leaf.physical_type == "INT96"),
            )

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        groups = self.own_groups() if selection.groups is None else selection.groups
        starts = np.cumsum([1, *self.group_rows])
        with _reader(self.file, groups) as reader:
            for run in self._runs(groups, selection.rows):
                start = starts[run[0]]
                if len(run) == 1 and is_too_wide(reader.metadata.row_group(run[0]), selection):
                    batches = read_in_slabs(reader, run[0], selection)
                else:
                    read = reader.iter_batches(selection.rows, run, selection.columns, use_threads=False)
                    batches = map(by_name, read)
                for columns in batches:
                    for name in self.utc_columns.intersection(columns):
                        columns[name] = columns[name].cast(pa.timestamp(columns[name].type.unit, "UTC"))
                    end = start + len(columns[selection.columns[0]])
                    yield Chunk(columns, np.arange(start, end))
                    start = end

    def own_groups(self, groups: Sequence[int] | None = None) -> Sequence[int]:
        """Of these row groups or of all, those whose statistics allow a row that `where` leaves in."""
        groups = range(len(self.group_rows)) if groups is None else groups
        for name, values in self.where.items():
            found = zip(groups, self.extremes(name, groups), strict=True)
            groups = [group for group, ends in found if may_hold(ends, values)]
        return groups

    def _runs(self, groups: Sequence[int], most: int) -> list[list[int]]:
        """Small neighbours go together, up to this many rows, or each would be a batch of its own."""
        runs: list[list[int]] = []
        rows = 0
        for group in groups:
            rows += self.group_rows[group]
            if runs and runs[-1][-1] == group - 1 and rows <= most:
                runs[-1].append(group)
            else:
                runs.append([group])
                rows = self.group_rows[group]
        return runs

    def extremes(self, column: str, groups: Sequence[int]) -> list[pa.Array | None]:
        """Each row group's least and greatest value; None where that is unknown or a value is null."""
        with _reader(self.file) as reader:
            paths = [leaf.path for leaf in reader.schema]
            if column not in paths or column not in self.columns:
                return [None] * len(groups)
            place, kind = paths.index(column), reader.schema_arrow.field(column).type
            return [_ends(reader.metadata.row_group(at).column(place).statistics, kind) for at in groups]


def _is_float32(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return kind in (pa.float32(), pa.float16()) or any(map(_is_float32, inner))


def _ends(statistics: Any, kind: pa.DataType) -> pa.Array | None:
    kind = pa.string() if pa.types.is_dictionary(kind) and is_text(kind.value_type) else kind
    usable = (
        is_text(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_integer(kind)
    )
    if usable and statistics and statistics.has_min_max and statistics.null_count == 0:
        return pa.array([statistics.min, statistics.max], kind)
    return None


def _native(stream: BinaryIO) -> Any:
    """Arrow's own file, if it is on a disk: through Python's, each page waits for the interpreter's lock."""
    on_disk = isinstance(stream, io.BufferedReader) and isinstance(stream.raw, io.FileIO)
    return pa.OSFile(os.fsencode(stream.name)) if on_disk else stream


@contextmanager
def _reader(file: InputFile, groups: Sequence[int] = ()) -> Iterator[pq.ParquetFile]:
    with file.open() as opened, _native(opened) as stream:
        try:
            reader = pq.ParquetFile(stream, pre_buffer=False, buffer_size=_DISK_BUFFER)
            if groups and file.is_remote:
                footer = reader.metadata
                whole = all(footer.row_group(group).total_byte_size <= _FETCH_WHOLE for group in groups)
                reader = pq.ParquetFile(stream, metadata=footer, pre_buffer=whole, buffer_size=_REMOTE_BUFFER)
            yield reader
        except pa.ArrowNotImplementedError as error:
            raise InputError(f"{file.name} cannot be read ({error}). Export it in plain Parquet.") from None
        except (pa.ArrowInvalid, UnicodeDecodeError):
            raise cut_off(file) from None
        except OSError as error:
            if error.errno or isinstance(error, FileNotFoundError):  # Arrow's own have no number
                raise
            raise cut_off(file) from None
