"""The peak memory of a night that reads its pool from PostgreSQL. `.ci/storage` installs the server."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import tomlkit

from benchmarks.night.processes import apart, command_line, usage
from benchmarks.night.simulated import NIGHT, POOL_FILE, Pool, write_monitor
from benchmarks.performance import Row
from tests.inputs.warehouse import database, execute
from tests.services.storage import postgresql

HEADER = ("Pool", "Time", "Peak", "Target", "Met")


def measure(folder: Path) -> list[Row]:
    apart(write_monitor, folder, Pool(10_000_000, 10))
    settings = tomlkit.parse((folder / "cppol.toml").read_text())
    settings["data"]["pools"] = "sql: SELECT * FROM pool WHERE day = {date}"
    (folder / "cppol.toml").write_text(tomlkit.dumps(settings) + '[sql]\nconnection = "env:WAREHOUSE"\n')
    with postgresql() as address:
        apart(_load, folder / POOL_FILE, address)
        os.environ["WAREHOUSE"] = address
        used = usage(command_line("run", folder, "--date", NIGHT, "--direct"))
    if "10,000,000 rows" not in used.printed:
        raise RuntimeError(used.printed)
    peak = used.command_bytes / 1e9
    return [("10M × 10, from PostgreSQL", f"{used.seconds:.0f} s", f"{peak:.2f} GB", "1.5 GB", peak <= 1.5)]


def _load(path: Path, address: str) -> None:
    with database(address) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("pool", pq.read_table(path).to_reader(100_000))
    execute(address, f"ALTER TABLE pool ADD COLUMN day date DEFAULT '{NIGHT}'")
