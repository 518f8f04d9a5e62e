"""A Delta table through deltalake, for one whose folder holds other rows than the table does."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.formats.where import pushed_down
from cppol.names import folded


@dataclass(frozen=True)
class DeltaSource:
    name: str
    location: str
    partitions: Sequence[Mapping[str, str]]  # those that the pattern matches
    config: Config = field(repr=False)

    def batches(self, day: dt.date) -> Iterator[pa.RecordBatch]:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

        try:
            options = {"allow_http": "true"} if "://" in self.location else None
            table = DeltaTable(self.location, storage_options=options)
            schema = pa.schema(table.schema().to_arrow())
            tests = [*self._partitions(table.metadata().partition_columns), *self._near(day, schema)]
            tests += [
                f"{_name(name)} IN ({', '.join(map(_literal, values))})"
                for name, values in pushed_down(self.config.data.where, schema).items()
            ]
            yield from pa.RecordBatchReader.from_stream(table.scan(predicate=" AND ".join(tests) or None))
        except (DeltaError, OSError, pa.ArrowException) as error:
            # Its words can hold a signed URL.
            raise InputError(
                f"The Delta table {self.name} cannot be read ({type(error).__name__}). Its log or a file is "
                "missing, damaged or out of reach, or it uses a feature that deltalake lacks."
            ) from None

    def _partitions(self, columns: Sequence[str]) -> Iterator[str]:
        """For each column that every matched path names, a test for their values."""
        for column in columns:
            if all(column in partition for partition in self.partitions):
                values = sorted({partition[column] for partition in self.partitions})
                listed = ", ".join(_literal(value) if value else "NULL" for value in values)
                yield f"({_name(column)} IN ({listed}){f' OR {_name(column)} IS NULL' * ('' in values)})"

    def _near(self, day: dt.date, schema: pa.Schema) -> Iterator[str]:
        """A test for the rows that may be of this day in some zone. The scan then cuts them exactly."""
        for column in schema:
            is_time = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
            if is_time and folded(column.name) == folded(self.config.data.columns.timestamp or ""):
                name, first, end = _name(column.name), day - dt.timedelta(1), day + dt.timedelta(2)
                yield f"({name} IS NULL OR ({name} >= '{first}' AND {name} < '{end}'))"


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _literal(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
