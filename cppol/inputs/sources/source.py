"""A table that an engine reads by SQL, and what it can tell of a day's rows without fetching them."""

import datetime as dt
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, TypeVar

import pyarrow as pa

from cppol.config import Config
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.values import is_text
from cppol.inputs.formats.where import Where, may_be_ours
from cppol.names import folded

Run = Callable[[str], pa.RecordBatchReader]  # a query's rows, on an open connection
Result = TypeVar("Result")
_NEEDS_ESCAPING = re.compile(r"['\\\x00-\x1f]")  # each dialect has its own way, so these are never written


@dataclass(frozen=True)
class Source(ABC):
    name: str  # for messages and records, so with no secret
    QUOTE: ClassVar = '"'
    FEW_ROWS: ClassVar = "WHERE 1 = 0"  # enough to show the columns' types
    COMPARED: ClassVar = "{}"  # a column of `data.where`

    @abstractmethod
    def query(self, day: dt.date, config: Config) -> str:
        """For at least that day's rows, in any order."""

    @abstractmethod
    def origin(self, day: dt.date, config: Config) -> object:
        """What the query is put to, with no secret."""

    @abstractmethod
    def ask(self, work: Callable[[Run], Result]) -> Result:
        """Does the work on a connection of its own, and again after an outage. Failures are CppolErrors."""

    def checksum(self, run: Run, query: str, columns: Sequence[pa.Field]) -> object:
        """What changes with the rows, whatever their order, if the origin does not."""
        return None

    def batches(self, run: Run, query: str) -> Iterable[pa.RecordBatch]:
        return run(query)  # type: ignore[no-any-return]

    def quoted(self, name: str) -> str:
        return self.QUOTE + name.replace(self.QUOTE, self.QUOTE * 2) + self.QUOTE

    def schema(self, run: Run, query: str) -> pa.Schema:
        """The query's columns; none if there is nothing for it to read."""
        return run(select(["*"], query, self.FEW_ROWS)).read_all().schema

    def nights(self, run: Run, query: str, config: Config) -> tuple[dt.date, dt.date] | None:
        """The first and last that the rows' timestamps may name. None if they have none."""
        name, form = config.data.columns.timestamp or "", config.data.columns.timestamp_format
        if not (time := name and column_of(self.schema(run, query), name)):
            return (dt.date.min, dt.date.max) if "." in name else None  # a field of a record
        ends = [f"{end}({self.quoted(time.name)}) AS {end}_time" for end in ("min", "max")]
        found = run(select(ends, query)).read_all()
        days = [timestamps.days(end.combine_chunks(), config.zone, form)[0].item() for end in found]
        known = all(isinstance(day, dt.date) for day in days)
        return (min(days), max(days)) if known else (dt.date.min, dt.date.max)

    def own(self, run: Run, query: str, columns: Sequence[pa.Field], where: Where) -> tuple[str, int]:
        """The query without other monitors' rows, and their number. cppol, not SQL, matches the values."""
        skipped = 0
        for key, wanted in where.items():
            if not (column := column_of(columns, key)) or not _has_literals(column.type):
                continue
            name = self.COMPARED.format(self.quoted(column.name))
            groups = run(select([name, "count(*)"], query, f"GROUP BY {name}")).read_all()
            values = groups[0].combine_chunks()
            own = may_be_ours(values, wanted)
            kept = [value for value in compress(values.to_pylist(), own) if value is not None]
            if not own.all() and not any(_NEEDS_ESCAPING.search(str(value)) for value in kept):
                listed = "".join(f" OR {name} = {literal(value)}" for value in kept)
                query = select(["*"], query, f"WHERE {name} IS NULL{listed}")
                skipped += int(sum(compress(groups[1].to_pylist(), ~own)))
        return query, skipped


def select(columns: Iterable[str], query: str, rest: str = "") -> str:
    return f"SELECT {', '.join(columns)} FROM (\n{query}\n) AS cppol_rows {rest}"


def first_row(run: Run, columns: Sequence[str], query: str) -> list[Any]:
    return [column[0].as_py() for column in run(select(columns, query)).read_all().columns]


def literal(value: object) -> str:
    return str(value) if isinstance(value, int) else "'" + str(value).replace("'", "''") + "'"


def column_of(columns: Iterable[pa.Field], name: str) -> pa.Field | None:
    """The one column that this name can mean."""
    found = [one for one in columns if name and folded(one.name) == folded(name)]
    return found[0] if len(found) == 1 else None


def _has_literals(kind: pa.DataType) -> bool:
    plain_kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(is_text(plain_kind) or pa.types.is_integer(kind) or kind in (pa.bool_(), pa.uuid()))
