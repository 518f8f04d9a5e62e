"""A SQL query through ADBC. The night and the values of `data.where` are bound, never written into it."""

import datetime as dt
import importlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from cppol.config import Config
from cppol.config.patterns import QUERY_DATES, query_of
from cppol.errors import CppolError, InputError, TransientError
from cppol.inputs.formats.where import pushed_down
from cppol.secrets import reveal
from cppol.store.folders import Folder

_FETCHED_VALUES = 1_000_000
_EXTRAS = ("sqlite", "postgresql")
# SQLSTATE classes: a lost connection, a deadlock, no resources, an operator's intervention.
_MAY_PASS = ("08", "40", "53", "57")


@dataclass(frozen=True)
class SqlSource:
    setting: str  # "pools" or "anchors"
    config: Config = field(repr=False)
    monitor: Folder = field(repr=False)

    @property
    def name(self) -> str:
        return f"The query in data.{self.setting}"

    def batches(self, day: dt.date) -> Iterator[pa.RecordBatch]:
        driver, address = self._driver()
        with self._connected(driver, address) as cursor:
            values: list[object] = []

            def bind(value: object) -> str:
                values.append(
                    value.isoformat() if driver == "sqlite" and isinstance(value, dt.date) else value
                )
                return f"${len(values)}" if driver == "postgresql" else "?"

            given = query_of(getattr(self.config.data, self.setting)) or ""
            query = QUERY_DATES.sub(lambda found: bind(day + dt.timedelta(bool(found["next"]))), given)
            query = f"SELECT * FROM (\n{query}\n) AS cppol_rows"
            # SQLite has values of no fixed type, and shows a column's only through a row.
            cursor.execute(query + (" LIMIT 1" if driver == "sqlite" else " WHERE 1 = 0"), values or None)
            schema = cursor.fetch_arrow_table().schema
            tests = [
                f"{_quoted(name, driver)} IN ({', '.join(map(bind, wanted))})"
                for name, wanted in pushed_down(self.config.data.where, schema).items()
            ]
            query += f" WHERE {' AND '.join(tests)}" if tests else ""
            read = _READERS.get(driver, _streamed)
            yield from read(cursor, query, values, max(100, _FETCHED_VALUES // len(schema)))

    def _driver(self) -> tuple[str, str]:
        """Its name, and the address to give it."""
        assert self.config.sql is not None
        try:
            address = reveal(self.config.sql.connection)
        except InputError as error:
            raise InputError(f"sql.connection: {error}.") from None
        scheme, _, rest = address.partition("://")
        driver = self.config.sql.driver or {"postgres": "postgresql"}.get(scheme, scheme)
        if not self.config.sql.driver and driver not in _EXTRAS:
            raise InputError(
                "sql.connection must start with postgresql:// or sqlite:///. For another database, name its "
                "ADBC driver in sql.driver."
            )
        if driver == "sqlite":
            path = Path(self.monitor.location(), rest.removeprefix("/") if scheme == "sqlite" else address)
            if not path.is_file():
                raise InputError(f"sql.connection names no SQLite file: there is none at {path}.")
            address = f"{path.as_uri()}?mode=ro"
        return driver, address

    @contextmanager
    def _connected(self, driver: str, address: str) -> Iterator[Any]:
        try:
            module: Any = importlib.import_module(f"adbc_driver_{driver}.dbapi")
        except ImportError:
            package = f"cppol[{driver}]" if driver in _EXTRAS else f"adbc-driver-{driver}"
            raise InputError(f"{self.name} needs its database's driver: install {package}.") from None
        try:
            connection = module.connect(address)
        except module.Error as error:
            raise _not_connected(error) from None
        try:
            yield (cursor := connection.cursor())
            cursor.close()
        except (module.Error, OSError, pa.ArrowException) as error:
            state = getattr(error, "sqlstate", None)
            lost = state.startswith(_MAY_PASS) if state else re.search("connection|locked", str(error))
            words = _without_secrets(str(error), address)
            if lost:
                raise TransientError(f"{self.name} was cut off, so none of its rows count: {words}") from None
            raise InputError(f"{self.name} failed: {words}") from None
        finally:
            with suppress(module.Error, RuntimeError):  # it rolls back, which a lost connection cannot
                connection.close()


def _quoted(name: str, driver: str) -> str:
    mark = "`" if driver in ("bigquery", "mysql") else '"'
    return mark + name.replace(mark, mark * 2) + mark


def _streamed(cursor: Any, query: str, values: Sequence[object], rows: int) -> Iterator[pa.RecordBatch]:
    cursor.execute(query, values or None)
    yield from cursor.fetch_record_batch()


def _from_sqlite(cursor: Any, query: str, values: Sequence[object], rows: int) -> Iterator[pa.RecordBatch]:
    """The driver takes each column's type from the first batch, so that is large."""
    cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(max(rows, 2**16))})
    yield from _streamed(cursor, query, values, rows)


def _by_cursor(cursor: Any, query: str, values: Sequence[object], rows: int) -> Iterator[pa.RecordBatch]:
    """PostgreSQL's driver would hold the whole result of a query that has parameters."""
    cursor.execute("SET TRANSACTION READ ONLY")
    cursor.execute("SET LOCAL cursor_tuple_fraction = 1")  # plan for all rows, and not for the first
    cursor.execute(f"DECLARE cppol_cursor NO SCROLL CURSOR FOR {query}", values or None)
    cursor.adbc_statement.set_options(**{"adbc.postgresql.use_copy": "false"})
    while True:
        cursor.execute(f"FETCH {rows} FROM cppol_cursor")
        if not len(table := cursor.fetch_arrow_table()):
            return
        yield from table.to_batches()


_READERS: dict[str, Callable[[Any, str, Sequence[object], int], Iterator[pa.RecordBatch]]] = {
    "sqlite": _from_sqlite,
    "postgresql": _by_cursor,
}


def _not_connected(error: Exception) -> CppolError:
    """The driver's own words can repeat any part of a mistyped address, so only their gist is passed on."""
    text = str(error).lower()
    if re.search("authentication|password|does not exist|permission denied|pg_hba", text):
        return InputError("The database refused the user, the password or the database in sql.connection.")
    if re.search("invalid|missing", text):
        return InputError("sql.connection is no valid address. In a password, write @ as %40 and % as %25.")
    return TransientError("The database in sql.connection is out of reach.")


def _without_secrets(message: str, address: str) -> str:
    passwords = re.findall(r"(?<=:)[^:/@]+(?=@)|(?<=password=)[^&\s]+", address)
    for secret in (address, *passwords, *map(unquote, passwords)):
        message = message.replace(secret, "…")
    return message.strip().partition("\n")[0][:300].rstrip(".") + "."
