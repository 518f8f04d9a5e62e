"""What differs between databases."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.config import Config
from cppol.config.queries import cut_in
from cppol.errors import InputError
from cppol.inputs.sources.source import Run, first_row, select
from cppol.inputs.sources.sql import EXTRAS, SqlSource
from cppol.records.row_keys import id_keys, scramble
from cppol.secrets import reveal


class PostgreSql(SqlSource):
    SESSION = (
        "SET TRANSACTION READ ONLY",
        "SET LOCAL TIME ZONE {zone}",  # where a date meets a timestamptz
        "SET LOCAL statement_timeout = {milliseconds}",  # so that the server stops too
    )

    def checksum(self, run: Run, query: str, columns: Sequence[pa.Field]) -> object:
        """Any type can be hashed as text, but printing reals is slow."""
        reals, lists, others = list[str](), list[str](), list[str]()
        for one in columns:
            is_list = pa.types.is_list(one.type) and pa.types.is_floating(one.type.value_type)
            group = lists if is_list else reals if pa.types.is_floating(one.type) else others
            group.append(self.quoted(one.name))
        arrays = [*lists, ", ".join(reals)] if reals else lists
        hashes = [f"hash_array_extended(ARRAY[{array}], {seed})" for seed, array in enumerate(arrays)]
        hashes.append(f"hashtextextended(ROW({', '.join(others)})::text, 0)")
        return first_row(run, [f"sum(hashint8extended({' # '.join(hashes)}, 0))"], query)


class Sqlite(SqlSource):
    """Its values have types, and its columns have none."""

    DATE, FEW_ROWS = "'{}'", "LIMIT 1"
    SESSION = ("PRAGMA busy_timeout = 10000",)  # a writer's commit locks the file
    COMPARED = "iif(typeof({0}) = 'blob', NULL, CAST({0} AS TEXT))"

    def connect(self, module: Any) -> Any:
        return module.connect(f"{_file(self, 'SQLite').as_uri()}?mode=ro")

    def checksum(self, run: Run, query: str, columns: Sequence[pa.Field]) -> object:
        """It has no hash. So it folds a row's reals into one, which is hashed here with the other cells."""
        terms = [
            f"ifnull({self.quoted(one.name)}, -1) * {(place + 2) ** 0.5}"
            for place, one in enumerate(columns)
            if pa.types.is_floating(one.type)
        ]
        cells = [f"quote({self.quoted(one.name)})" for one in columns if not pa.types.is_floating(one.type)]
        folded = [f"ifnull({_joined(terms, '+')}, 0.0)", f"hex({_joined(cells, '||')})"]
        keys = (
            scramble(id_keys(batch[1]) ^ batch[0].to_numpy().view(np.uint64))
            for batch in run(select(folded, query))
        )
        return sum(int(part.sum()) for part in keys) % 2**64

    def batches(self, run: Run, query: str) -> Iterator[pa.RecordBatch]:
        """The driver types a column by its first rows. So each gets its widest type, from a row put first."""
        schema = self.schema(run, query)
        names = list(map(self.quoted, schema.names))
        widest = [  # text is above any number; and by name, above "real", which is above "integer"
            f"max('real', typeof(max({name})))"
            if kind == pa.float64()
            else f"max(nullif(typeof({name}), 'null'))"
            for name, kind in zip(names, schema.types, strict=True)
        ]
        kinds = first_row(run, widest, query)
        first = [f"CAST(0 AS {kind or 'integer'}) AS {name}" for name, kind in zip(names, kinds, strict=True)]
        exact = "iif(typeof({0}) = 'real', quote({0}), {0})"  # the driver would print seven digits
        cells = [
            exact.format(name) if kind == "text" else name for name, kind in zip(names, kinds, strict=True)
        ]
        for place, batch in enumerate(run(f"SELECT {', '.join(first)} UNION ALL {select(cells, query)}")):
            yield batch if place else batch[1:]


class DuckDb(SqlSource):
    """With no file of its own, it queries others, by paths that start in the monitor's folder."""

    HASH = "sum(hash(cppol_rows))"
    SESSION = ("SET TimeZone = {zone}", "SET file_search_path = {home}")

    def connect(self, module: Any) -> Any:
        import adbc_driver_duckdb
        from adbc_driver_manager import dbapi

        options = {"autoinstall_known_extensions": "false", "temp_directory": ""}
        if self.address not in ("", ":memory:"):
            options |= {"path": str(_file(self, "DuckDB")), "access_mode": "READ_ONLY"}
        driver = adbc_driver_duckdb.driver_path()
        return dbapi.connect(driver, entrypoint="duckdb_adbc_init", db_kwargs=options, autocommit=True)

    def schema(self, run: Run, query: str) -> pa.Schema:
        from adbc_driver_manager import Error

        try:
            return super().schema(run, query)
        except Error as error:
            if "No files found that match the pattern" in str(error):
                return pa.schema([])
            raise


class Snowflake(SqlSource):
    HASH = "HASH_AGG(*)"
    SESSION = ("ALTER SESSION SET TIMEZONE = {zone}",)

    def connect(self, module: Any) -> Any:
        quiet = {"adbc.snowflake.sql.client_option.disable_telemetry": "true"}
        return module.connect(self.address, quiet, autocommit=True)


class BigQuery(SqlSource):
    QUOTE, HASH = "`", "BIT_XOR(FARM_FINGERPRINT(TO_JSON_STRING(cppol_rows)))"

    def connect(self, module: Any) -> Any:
        project = self.address.removeprefix("bigquery://").strip("/")
        return module.connect({"adbc.bigquery.sql.project_id": project}, autocommit=True)


class MySql(SqlSource):
    QUOTE = "`"


_DATABASES = {
    kind.__name__.lower(): kind for kind in (PostgreSql, Sqlite, DuckDb, Snowflake, BigQuery, MySql)
}


def database(setting: str, query: str, config: Config, home: str) -> SqlSource:
    sql, name = config.sql, f"The query in data.{setting}"
    assert sql is not None
    stands_for_traffic = setting == "pools" or config.data.anchor_sampling == "random"
    if stands_for_traffic and (cut := cut_in(query)) and not sql.limit_drops_no_row:
        raise InputError(
            f"{name} has {cut}, so its rows may be only a part of the day's. Remove that. If it drops no row "
            "of the result, as in a subquery for a row's top scores, set sql.limit_drops_no_row = true."
        )
    try:
        address = reveal(sql.connection)
    except InputError as error:
        raise InputError(f"sql.connection: {error}.") from None
    scheme, _, rest = address.partition("://")
    driver = sql.driver or {"postgres": "postgresql"}.get(scheme, scheme)
    if not sql.driver and driver not in EXTRAS:
        raise InputError(
            "sql.connection must start with postgresql://, sqlite:/// or duckdb://. For another database, "
            "name its ADBC driver in sql.driver."
        )
    address = rest.removeprefix("/") if scheme in ("sqlite", "duckdb") else address
    kind = _DATABASES.get(driver, SqlSource)
    return kind(name, query, driver, address, home, config.timezone, sql.timeout_seconds)


def _file(source: SqlSource, kind: str) -> Path:
    if not (path := Path(source.home, source.address)).is_file():
        raise InputError(f"sql.connection names no {kind} file: there is none at {path}.")
    return path


def _joined(terms: Sequence[str], sign: str) -> str:
    """In halves, since SQLite limits an expression's depth."""
    if len(terms) < 2:
        return terms[0] if terms else "0.0"
    return f"({_joined(terms[::2], sign)} {sign} {_joined(terms[1::2], sign)})"
