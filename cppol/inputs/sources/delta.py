"""A Delta table, through deltalake. Its log says which rows it has, and its folders say nothing."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from cppol.cell_text import quoted
from cppol.config import Config
from cppol.config.patterns import Pattern
from cppol.errors import InputError, TransientError
from cppol.inputs.files import DeltaLog
from cppol.inputs.sources.source import Result, Run, Source, column_of, literal
from cppol.outside import retried
from cppol.store.folders import open_folder

_OUTAGE = re.compile(r"status code: (5\d\d|408|429)|RequestTimeout|HTTP error|error sending request")
_ANY_FILE = re.compile(r"(part-)?\*+(\.[\w.]*parquet|\.\*)?|")


@dataclass(frozen=True)
class DeltaSource(Source):
    location: str
    below: Pattern  # the rest of the pattern, in which `day={date}` picks rows by their column `day`

    @classmethod
    def of(cls, log: DeltaLog) -> "DeltaSource":
        return cls(log.name.removesuffix("/_delta_log"), log.table, log.below)

    def query(self, day: dt.date, config: Config) -> str:
        return f"SELECT * FROM delta WHERE {' AND '.join(self._tests(day, config))}"

    def origin(self, day: dt.date, config: Config) -> object:
        """With the files that may hold the day's rows. A file never changes, but for deleted rows."""
        exact = " AND ".join(test for test in self._tests(day, config) if not test.startswith("regexp_like"))
        files = self.table.file_uris(file_pruning_predicate=exact)
        return self.table.metadata().id, sorted(file.rpartition("/")[2] for file in files)

    def ask(self, work: Callable[[Run], Result]) -> Result:
        return retried(lambda: self._once(work))

    def _once(self, work: Callable[[Run], Result]) -> Result:
        try:
            from deltalake import QueryBuilder
            from deltalake.exceptions import DeltaError
        except ImportError:
            raise InputError(f"{self.name} is a Delta table. Install cppol[delta] to read it.") from None
        try:
            engine = QueryBuilder().register("delta", self.table)
            return work(lambda query: pa.RecordBatchReader.from_stream(engine.execute(query)))
        except (DeltaError, OSError, pa.ArrowException) as error:
            failed = f"The Delta table {self.name} cannot be read"
            words = re.sub(r"\s+\S*↳\S*", ":", str(error))  # it draws the causes as a coloured tree
            if _OUTAGE.search(words):
                raise TransientError(f"{failed}: the storage is out of reach.") from None
            words = re.sub(r"(?s)\?\S+|<.*", "", words)  # a URL's signature, or a reply with a key's id
            raise InputError(
                f"{failed} ({quoted(' '.join(words.split())[:300])}). Its log, or a file that it lists, is "
                "missing, damaged or forbidden, or it uses a feature that deltalake lacks."
            ) from None

    @cached_property
    def table(self) -> Any:
        from deltalake import DeltaTable

        return DeltaTable(self.location, storage_options=open_folder(self.location).storage_options())

    def _tests(self, day: dt.date, config: Config) -> Iterator[str]:
        yield "TRUE"
        schema = pa.schema(self.table.schema().to_arrow())
        for part in self.below.filled(day).split("/"):
            key, equals, value = map(unquote, part.partition("="))
            if equals and (column := column_of(schema, key)):
                yield _has_value(self.quoted(column.name), column.type, value)
            elif not _ANY_FILE.fullmatch(part):
                raise InputError(
                    f"{self.name} is a Delta table, and {part!r} in the pattern names none of its columns. "
                    f"End the pattern at the table, or pick rows as in {self.name}/COLUMN={{date}}."
                )
        time = column_of(schema, config.data.columns.timestamp or "")
        if time and not self.below.daily and pa.types.is_temporal(time.type):
            ends, name = [day, day + dt.timedelta(1)], self.quoted(time.name)
            if getattr(time.type, "tz", None):
                ends = [dt.datetime.combine(end, dt.time(), config.zone) for end in ends]
            first, end = (literal(end.isoformat()) for end in ends)
            yield f"({name} IS NULL OR ({name} >= {first} AND {name} < {end}))"


def _has_value(name: str, kind: pa.DataType, value: str) -> str:
    """A test for the value as a folder's name would spell it, wildcards and all."""
    if value == "__HIVE_DEFAULT_PARTITION__":
        return f"{name} IS NULL"
    if pa.types.is_boolean(kind) and value.lower() in ("true", "false"):
        return f"{name} = {value}"
    if not re.search(r"[*?\[]", value):
        return f"{name} = {literal(value)}"
    regex = re.escape(value).replace(r"\*", ".*").replace(r"\?", ".")
    regex = re.sub(
        r"\\\[(!?)(.+?)\\\]", lambda at: f"[{'^' if at[1] else ''}{at[2].replace(chr(92), '')}]", regex
    )
    return f"regexp_like(coalesce(CAST({name} AS VARCHAR), ''), {literal(f'^{regex}$')})"
