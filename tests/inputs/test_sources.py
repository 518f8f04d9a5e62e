"""Queries and Delta tables give the nights that files do."""

import gc
import tempfile

import pytest

from cppol.inputs.sources import snapshot
from tests.inputs.warehouse import (
    QUERY,
    count_copies,
    execute,
    in_database,
    in_parquet,
    story,
    tables,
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
    assert (result.status, sqlite.files("results/"), list(scratch.glob("cppol-scratch-*"))) == (2, {}, [])
    assert "The query in data.pools failed" in result.err


@pytest.mark.parametrize(
    ("change", "words"),
    [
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
