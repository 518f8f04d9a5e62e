"""Queries and Delta tables give the nights that files do."""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest
from adbc_driver_sqlite import dbapi

from cppol.config.queries import cut_in
from cppol.inputs.sources import snapshot
from tests.inputs.warehouse import (
    QUERY,
    count_copies,
    execute,
    fetched,
    in_database,
    in_parquet,
    pool_files,
    shuffled,
    story,
    tables,
    version,
)
from tests.monitors import cppol, day, figures


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return story(in_parquet(tmp_path_factory.mktemp("parquet")))


@pytest.fixture
def copies(monkeypatch):
    return count_copies(monkeypatch)


@pytest.fixture
def sqlite(tmp_path):
    site = in_database(tmp_path, tmp_path / "log.db", "sqlite:///log.db")
    site.execute = lambda statement: execute(tmp_path / "log.db", statement)
    return site


def test_shuffled_parquet(tmp_path, expected):
    assert story(in_parquet(tmp_path, seed=7)) == expected


def test_a_night_stands_when_rows_only_go(sqlite):
    before = sqlite.run(2)
    for gone in ("p_login < 0.5", "1"):
        sqlite.execute(f"DELETE FROM pools WHERE {gone}")
        assert "stands as it was stored" in sqlite.backfill(2, 2).err
        assert figures(sqlite.show(2)) == figures(before)


def test_anchors_by_id_do_not_copy_the_pools_of_earlier_nights(sqlite, copies):
    known = tables()["pools"].query("app == 'cards' and label != 'crypto'").groupby("day").head(200)
    for number in (1, 2):
        sqlite.write_anchors(number, known[known["day"] == day(number)][["id", "label"]])
    sqlite.configure(data={"anchors": "anchors/{date}/*"}, labeling={"monthly_budget": 0})
    sqlite.run(1)
    assert (sqlite.run(2)["rows"]["calibration"], len(copies)) == (400, 2)


def test_a_query_that_dies_half_way_stores_nothing_and_leaves_no_copy(sqlite, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(snapshot, "_GROUP_BYTES", 1)
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000) "
    rows += "SELECT i AS id, 'cards' AS app, 'x' AS text, 0.5 AS p_a, 0.5 AS p_b, "
    sqlite.configure(
        data={"pools": f"sql: {rows} json(iif(i < 300000, '1', 'broken')) AS j, {{date}} AS d FROM n"}
    )
    result = sqlite.try_run(1)
    gc.collect()
    assert (result.status, sqlite.files("results/nights/"), list(scratch.glob("cppol-scratch-*"))) == (
        2,
        {},
        [],
    )
    assert "The query in data.pools failed" in result.err


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": {"pools": "sql: SELECT * FROM pools -- WHERE day = {date}"}}, "must pick one night's rows"),
        ({"data": {"pools": "sql: SELECT * FROM pools"}}, "must pick one night's rows"),
        ({"data": {"pools": QUERY.format("nowhere")}}, "no such table: nowhere"),
        ({"data": {"where": {"app": "x' OR '1' = '1"}}}, "gives no row"),
        ({"data": {"where": {"ap": "cards"}}}, "no column 'ap'"),
        ({"sql": {"connection": "sqlite:///other.db"}}, "names no SQLite file"),
        ({"sql": {"connection": "env:CPPOL_UNSET"}}, "CPPOL_UNSET is not set"),
        ({"sql": {"connection": "mysql://host/db"}}, "sql.driver"),
        ({"sql": {"driver": "nosuch"}}, "install adbc-driver-nosuch"),
        ({"sql": {"connection": "postgresql://me:hunter2@127.0.0.1:0/db"}}, "holds a password"),
    ],
)
def test_a_fault_is_one_message(sqlite, change, words):
    sqlite.configure(**change)
    result = sqlite.try_run(1)
    assert (result.status, result.err.count("\n"), "hunter2" in result.err) == (2, 1, False)
    assert words in result.err


def test_check_reads_a_query_and_a_quoted_date_is_bound_too(sqlite):
    sqlite.configure(
        data={"pools": "SQL: SELECT * FROM pools WHERE day >= '{date}' AND day < {next_date} -- a day"}
    )
    assert "1,500 rows" in cppol("check", sqlite.location, "--date", day(1)).out


def test_an_iceberg_folder_is_refused_with_the_way_out(tmp_path):
    site = in_parquet(tmp_path)
    site.folder.write("t/data/0.parquet", site.folder.read("pools.parquet"))
    site.configure(data={"pools": "t/data"})
    assert site.try_run(1).status == 0
    site.folder.write("t/metadata/00001-abc.metadata.json", b"{}")
    for pattern in ("t/data", "t"):
        site.configure(data={"pools": pattern})
        assert "is an Iceberg table" in (refused := site.try_run(2)).err
        assert (refused.status, "pyiceberg" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("SELECT * FROM t LIMIT 1000", "LIMIT"),
        ("select * from (select * from t limit\n50) a", "LIMIT"),
        ("SELECT * FROM t LIMIT 1", "LIMIT"),
        ("SELECT * FROM t LIMIT (SELECT n FROM caps)", "LIMIT"),
        ("SELECT * FROM t OFFSET 10", "OFFSET"),
        ("SELECT * FROM t FETCH FIRST 10 ROWS ONLY", "FETCH"),
        ("SELECT TOP(100) * FROM t", "TOP"),
        ("SELECT * FROM t TABLESAMPLE SYSTEM (1)", "TABLESAMPLE"),
        ("SELECT * FROM t USING SAMPLE reservoir(10)", "USING SAMPLE"),
        ("SELECT * FROM t SAMPLE (10)", "SAMPLE"),
        ("SELECT * FROM t WHERE ROWNUM <= 10", "ROWNUM"),
        ("SELECT * FROM t QUALIFY row_number() OVER (ORDER BY id) <= 10", "ROW_NUMBER"),
        ("SELECT * FROM t -- it's all\nLIMIT /* of them */ 10", "LIMIT"),
        ("SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY id ORDER BY at) = 1", None),
        ("SELECT * FROM t WHERE model = (SELECT name FROM models ORDER BY at DESC LIMIT 1)", None),
        ("""SELECT credit_limit, top5, t.sample, "limit 5", p[OFFSET(0)] FROM t WHERE a = 'top 5'""", None),
        ("SELECT * FROM t -- LIMIT 10", None),
    ],
)
def test_a_clause_that_cuts_a_query_short_is_found(query, word):
    assert cut_in(query) == word


def test_a_query_with_a_limit_is_refused_where_its_rows_stand_for_the_traffic(sqlite):
    sqlite.configure(data={"anchors": QUERY.format("anchors") + " LIMIT 1000"})
    assert sqlite.try_run(1).status == 0
    sqlite.configure(data={"anchor_sampling": "random"})
    assert "data.anchors has LIMIT" in sqlite.try_run(2).err
    sqlite.configure(data={"anchor_sampling": "known-only", "pools": QUERY.format("pools") + " LIMIT 3000"})
    assert ((result := sqlite.try_run(2)).status, "data.pools has LIMIT" in result.err) == (2, True)
    sqlite.configure(sql={"limit_drops_no_row": True})
    assert sqlite.run(2)["rows"]["pool"] == 1500


def test_each_run_looks_at_its_earlier_nights_and_copies_only_changed_ones(sqlite, copies):
    sqlite.configure(labeling={"monthly_budget": 0})
    sqlite.run(1), sqlite.run(2)
    copies.clear()
    assert (sqlite.run(2)["revision"], copies) == (1, [])
    sqlite.execute("UPDATE pools SET id = 'other-' || id WHERE day = '2026-03-01'")
    sqlite.run(2)
    assert sqlite.predictions(1)["id"].str.startswith("other-").all()


def test_the_rows_that_a_killed_run_copied_go_with_the_next_run(sqlite, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    code = f"""if True:
        from types import SimpleNamespace
        from cppol.store.folders import open_folder
        from tests.inputs.warehouse import pool_files
        (file,) = pool_files(SimpleNamespace(folder=open_folder({str(tmp_path)!r}), location=""))
        file.open(), print(flush=True), input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", code], env=variables, **pipes) as run:
        run.stdout.readline()
        (copy,) = scratch.rglob("*.parquet")
        assert (len(pool_files(sqlite)), copy.exists()) == (1, True)  # it is in use
        run.kill()
    assert (len(pool_files(sqlite)), list(scratch.iterdir())) == (1, [])


def test_a_worker_gets_the_copied_rows_and_no_address(sqlite):
    (file,) = pool_files(sqlite)
    sent = pickle.dumps(file)
    with pickle.loads(sent).open() as theirs, file.open() as ours:
        assert (theirs.read() == ours.read(), b"log.db" in sent) == (True, False)


def test_a_short_outage_is_tried_again(sqlite, monkeypatch):
    connect, outages = dbapi.connect, 2 * [dbapi.OperationalError("refused", status_code=10)]

    def stumbling(address):
        if outages:
            raise outages.pop()
        return connect(address)

    monkeypatch.setattr(dbapi, "connect", stumbling)
    assert (len(pool_files(sqlite)), outages) == (1, [])


@pytest.mark.parametrize(
    ("driver", "address", "given"),
    [
        ("bigquery", "bigquery://shop", ({"adbc.bigquery.sql.project_id": "shop"},)),
        ("snowflake", "shop/db", ("shop/db", {"adbc.snowflake.sql.client_option.disable_telemetry": "true"})),
        ("other", "other://shop", ("other://shop",)),
    ],
)
def test_an_untested_driver_is_called_as_its_docs_say(sqlite, monkeypatch, driver, address, given):
    """A stand-in, which binds no parameter. DuckDB runs the SQL, with macros for the hashes that it lacks."""
    opened, rows = duckdb.connect(), shuffled("pools", 0).to_pandas()
    opened.register("pools", rows)
    opened.execute("CREATE MACRO farm_fingerprint(x) AS hash(x); CREATE MACRO to_json_string(x) AS x::text")

    def execute(query):
        query = query.replace("`", '"').replace("ALTER SESSION ", "").replace("HASH_AGG(*)", "sum(hash(id))")
        return SimpleNamespace(fetch_record_batch=opened.execute(query).to_arrow_reader)

    def connect(*arguments, autocommit=False):
        assert arguments == given
        return SimpleNamespace(cursor=lambda: SimpleNamespace(execute=execute), close=lambda: None)

    module = SimpleNamespace(connect=connect, Error=duckdb.Error)
    monkeypatch.setitem(sys.modules, f"adbc_driver_{driver}.dbapi", module)
    sqlite.configure(sql={"driver": driver, "connection": address})
    assert len(fetched(sqlite)) == 1500
    before = version(sqlite)
    opened.register("pools", rows.assign(id=rows["id"] + "x"))
    assert version(sqlite) != before
