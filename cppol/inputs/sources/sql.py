"""A SQL query, through any ADBC driver."""

import datetime as dt
import importlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import unquote

import pyarrow as pa

from cppol.cell_text import quoted
from cppol.config import Config
from cppol.config.queries import of_day
from cppol.config.sql import PASSWORD
from cppol.errors import CppolError, InputError, TransientError
from cppol.inputs.columns.values import is_number, is_text
from cppol.inputs.sources.source import Result, Run, Source, first_row, literal
from cppol.outside import retried, within

EXTRAS = ("postgresql", "sqlite", "duckdb")  # the drivers that cppol can install
_CONNECT_SECONDS = 20
# SQLSTATE classes: a lost connection, a deadlock, no resources, an operator's intervention.
_MAY_PASS = ("08", "40", "53", "57")


@dataclass(frozen=True)
class SqlSource(Source):
    given: str  # the user's query
    driver: str
    address: str = field(repr=False)
    home: str  # the monitor's folder
    zone: str  # and its zone
    seconds: float  # the longest that it may take
    DATE: ClassVar = "DATE '{}'"
    HASH: ClassVar = ""  # of all rows
    SESSION: ClassVar[Sequence[str]] = ()  # statements that come before any query

    def query(self, day: dt.date, config: Config) -> str:
        return of_day(self.given, day, self.DATE)

    def origin(self, day: dt.date, config: Config) -> object:
        return self.driver, PASSWORD.sub("", self.address), self.zone

    def checksum(self, run: Run, query: str, columns: Sequence[pa.Field]) -> object:
        """Standard SQL has no hash, so it takes each column's extremes."""
        ordered = [self.quoted(one.name) for one in columns if is_text(one.type) or is_number(one.type)]
        extremes = [f"{end}({name})" for name in ordered for end in ("min", "max")]
        return first_row(run, [self.HASH] if self.HASH else ["count(*)", *extremes], query)

    def connect(self, module: Any) -> Any:
        return module.connect(self.address)

    def ask(self, work: Callable[[Run], Result]) -> Result:
        late = f"{self.name} took over {self.seconds:g} seconds. If it needs more, raise sql.timeout_seconds."
        return retried(lambda: within(self.seconds, lambda: self._once(work), late))

    def _once(self, work: Callable[[Run], Result]) -> Result:
        try:
            module: Any = importlib.import_module(f"adbc_driver_{self.driver}.dbapi")
        except ImportError:
            package = f"cppol[{self.driver}]" if self.driver in EXTRAS else f"adbc-driver-{self.driver}"
            raise InputError(f"{self.name} needs its database's driver: install {package}.") from None
        try:
            silent = f"The database in sql.connection gave no answer for {_CONNECT_SECONDS} seconds."
            connection = within(_CONNECT_SECONDS, lambda: self.connect(module), silent)
        except (module.Error, TypeError, ValueError) as error:
            raise _not_connected(error) from None
        try:
            cursor = connection.cursor()
            zone, home, limit = literal(self.zone), literal(self.home), int(self.seconds + 1) * 1000
            for statement in self.SESSION:
                cursor.execute(statement.format(zone=zone, home=home, milliseconds=limit))
            return work(lambda query: cursor.execute(query).fetch_record_batch())
        except (module.Error, OSError, pa.ArrowException) as error:
            raise self._failed(error) from None
        finally:
            with suppress(module.Error, RuntimeError):  # it rolls back, which a lost connection cannot
                connection.close()

    def _failed(self, error: Exception) -> CppolError:
        """The database's words can repeat a cell, so only the terminal gets them."""
        words, passwords = str(error), PASSWORD.findall(self.address)
        state = getattr(error, "sqlstate", None)
        lost = state.startswith(_MAY_PASS) if state else re.search("connection|is locked", words)
        for secret in filter(None, (self.address, *passwords, *map(unquote, passwords))):
            words = words.replace(secret, "…")
        words = quoted(words.strip().partition("\n")[0][:300].rstrip("."))
        if lost:
            return TransientError(f"{self.name} was cut off, so none of its rows count: {words}.")
        code = f" with SQLSTATE {state}" if state else ""
        return InputError(f"{self.name} failed{code}: {words}. `cppol check` shows the database's words.")


def _not_connected(error: Exception) -> CppolError:
    """The driver's own words can repeat any part of a mistyped address, so only their gist is passed on."""
    text = str(error).lower()
    if re.search("authentication|password|does not exist|permission denied|pg_hba", text):
        return InputError("The database refused the user, the password or the database in sql.connection.")
    if isinstance(error, TypeError | ValueError) or re.search("invalid|missing|not a valid", text):
        return InputError("sql.connection is no valid address. In a password, write @ as %40 and % as %25.")
    return TransientError("The database in sql.connection is out of reach, or locked by a writer.")
