"""Real PostgreSQL, SQLite and DuckDB databases: their probes, their days and their types."""

import re
import socket
import tomllib
import uuid
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from tests.inputs.warehouse import (
    QUERY,
    around_the_clock,
    count_copies,
    database,
    execute,
    fetched,
    in_database,
    in_parquet,
    pool_files,
    story,
    version,
    with_anchors,
)
from tests.monitors import CLASSES, Site, day
from tests.services.receivers import SECRET, free_port
from tests.services.storage import postgresql

MANUAL = "sql: SELECT * FROM predictions WHERE logged >= {date} AND logged < {next_date}"
CARD = "4111-1111-1111-1111"


def only(*kinds):
    return pytest.mark.parametrize("site", kinds, indirect=True)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return story(in_parquet(tmp_path_factory.mktemp("parquet")))


@pytest.fixture(scope="module")
def server():
    with postgresql() as address:
        yield address


@pytest.fixture(params=["postgresql", "sqlite", "duckdb"])
def site(request, tmp_path, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("WAREHOUSE", address := request.getfixturevalue("server"))
        site = in_database(tmp_path, address, "env:WAREHOUSE")
    else:
        address = tmp_path / f"log.{request.param}"
        site = in_database(tmp_path, address, f"{request.param}:///{address.name}")
    site.address, site.execute = address, lambda statement: execute(address, statement)
    return site


def load(site, frame):
    """Makes these rows the table `predictions`, and returns a monitor with no `where`."""
    with database(site.address) as opened, opened.cursor() as cursor:
        cursor.adbc_ingest("predictions", pa.Table.from_pandas(frame), mode="replace")
    return with_anchors(Site(site.location, sql=site.settings["sql"], data={"pools": MANUAL}))


def selecting(site, columns):
    site.configure(data={"pools": QUERY.format("pools").replace("*", f"*, {columns}")})


def test_a_query_gives_the_nights_that_files_do(site, expected):
    assert story(site) == expected
    assert not [path for path in site.files() if SECRET.encode() in site.folder.read(path)]


def test_a_probe_fetches_no_row_and_sees_any_change_of_the_monitors_own(site, monkeypatch):
    copies, seen = count_copies(monkeypatch), [version(site)]
    site.execute("UPDATE pools SET p_login = 0.5 WHERE app = 'loans' OR day = '2026-03-02'")
    site.execute("CREATE TABLE turned AS SELECT * FROM pools ORDER BY p_refund")
    site.execute("DROP TABLE pools")
    site.execute("ALTER TABLE turned RENAME TO pools")
    assert version(site) == seen[0]
    for change in (
        "p_login = p_refund, p_refund = p_login WHERE id = 'row7'",
        "text = 'massage 7' WHERE id = 'row7'",
        "id = CASE id WHEN 'row7' THEN 'row8' ELSE 'row7' END WHERE id IN ('row7', 'row8')",
        "p_login = NULL WHERE id = 'row9'",
    ):
        site.execute(f"UPDATE pools SET {change}")
        seen.append(version(site))
    site.configure(data={"pools": QUERY.format("pools") + " AND id <> 'none'"})
    assert (len({*seen, version(site)}), copies, pool_files(site, 3)) == (6, [], ())


@only("postgresql")
def test_another_database_is_another_version_and_a_new_password_is_not(site, monkeypatch):
    before = version(site)
    site.execute("CREATE USER reader PASSWORD 'one' IN ROLE cppol")
    monkeypatch.setenv("WAREHOUSE", site.address.replace(f"cppol:{SECRET}", "reader:one"))
    other = version(site)
    site.execute("ALTER USER reader PASSWORD 'two'")
    monkeypatch.setenv("WAREHOUSE", site.address.replace(f"cppol:{SECRET}", "reader:two"))
    assert before != other == version(site)


def test_where_takes_every_spelling_and_blank_and_counts_the_rest(site):
    for value, row in (("' Cards'", "row1"), ("NULL", "row2"), ("''", "row3")):
        site.execute(f"UPDATE pools SET app = {value} WHERE app = 'cards' AND id = '{row}'")
    assert (len(fetched(site)), pool_files(site)[0].skipped) == (1500, 1500)
    site.execute("UPDATE pools SET app = 'o''hare\\' WHERE app = 'loans'")
    site.configure(data={"where": {"app": "o'hare\\"}})
    assert fetched(site)["app"].to_pylist().count("o'hare\\") == 1500


@pytest.mark.parametrize("timestamp", [{}, {"timestamp": "logged"}])
@only("postgresql", "duckdb")
def test_the_manuals_query_gives_the_monitors_day(site, timestamp):
    rows = around_the_clock()
    site = load(site, rows.assign(logged=rows.pop("at").dt.as_unit("us")))
    site.configure(timezone="Asia/Tokyo", data={"columns": timestamp, "anchors": "anchors/{date}/*"})
    assert site.run(2)["rows"]["pool"] == 1200
    assert set(site.predictions(2)["id"]) == {f"row{number}" for number in range(750, 1950)}
    assert len(pool_files(site, 2)) == 1


@pytest.mark.parametrize(("zone", "first"), [("Asia/Tokyo", 750), ("America/Los_Angeles", 1600)])
@only("sqlite")
def test_a_database_that_cuts_its_days_in_utc_loses_no_row(site, zone, first):
    rows = around_the_clock()
    site = load(site, rows.assign(logged=rows.pop("at").dt.strftime("%Y-%m-%dT%H:%M:%SZ")))
    site.configure(timezone=zone, data={"columns": {"timestamp": "logged"}})
    site.run(2)
    assert set(site.predictions(2)["id"]) == {f"row{number}" for number in range(first, first + 1200)}


@only("sqlite")
def test_one_blank_among_reals_leaves_the_others_exact(site):
    before = fetched(site).to_pandas().set_index("id")["p_login"]
    site.execute("UPDATE pools SET p_login = '' WHERE id = 'row7'")
    after = fetched(site).to_pandas().set_index("id")["p_login"]
    assert after.drop("row7").map(float).to_dict() == before.drop("row7").to_dict()
    assert [site.run(1)["rows"][key] for key in ("pool", "rejected")] == [1499, 1]


@only("sqlite")
def test_a_column_may_change_its_type_late(site):
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150001) SELECT "
    rows += "".join(f"i AS c{number}, " for number in range(8))
    rows += (
        "iif(i > 150000, 'late', NULL) AS note, iif(i > 150000, 0.25, 1) AS p, NULL AS no, {date} AS d FROM n"
    )
    site.configure(data={"pools": f"sql: {rows}", "where": {}})
    found = fetched(site)
    assert (len(found), found["note"][-1].as_py(), found["p"][-1].as_py()) == (150001, "late", 0.25)


@only("postgresql", "duckdb")
def test_an_unused_column_of_any_type_fails_nothing(site):
    odd = (
        ", point(1, 2) AS place, '::1'::inet AS ip, 1 AS twice, 2 AS twice"
        if "://" in str(site.address)
        else ""
    )
    selecting(
        site, f"INTERVAL '90 seconds' AS took, ARRAY[INTERVAL '1 day'] AS gaps, '{{}}'::json AS doc{odd}"
    )
    assert site.run(1)["rows"]["pool"] == 1500


@only("postgresql", "duckdb")
def test_where_on_an_enum_a_uuid_and_a_flag(site):
    site.execute("CREATE TYPE product AS ENUM ('cards', 'loans')")
    tenant = f"CAST(CASE WHEN id < 'row2' THEN '{uuid.UUID(int=1)}' ELSE '{uuid.UUID(int=2)}' END AS uuid)"
    selecting(site, f"CAST(app AS product) AS product, {tenant} AS tenant, id <> 'row1' AS live")
    where = {"app": "cards", "product": ["Cards", "gone"], "tenant": str(uuid.UUID(int=1)), "live": True}
    site.configure(data={"where": where})
    assert site.run(1)["rows"]["pool"] == 611


@only("postgresql", "duckdb")
def test_a_uuid_is_spelled_with_its_dashes(site):
    site.execute("ALTER TABLE pools ALTER id TYPE uuid USING CAST(md5(id) AS uuid)")
    site.run(1)
    (request,) = site.requests()
    ids = [*site.predictions(1)["id"], *pd.read_csv(site.folder.location(request["sheet"])).get("id", ())]
    assert ids == [str(uuid.UUID(one)) for one in ids]


@only("postgresql", "duckdb")
def test_a_failed_cast_shows_its_cell_on_the_terminal_alone(site):
    site.run(1)
    site.execute(f"UPDATE pools SET text = CASE id WHEN 'row7' THEN '{CARD}' ELSE '1' END")
    selecting(site, "CAST(text AS integer) AS amount")
    result = site.try_run(2)
    assert (result.status, CARD in result.err) == (2, True)
    stored = b"".join(site.folder.read(path) for path in site.files() if not path.startswith("log."))
    assert (b"The query in data.pools failed" in stored, CARD.encode() in stored) == (True, False)


@only("postgresql")
def test_a_connection_that_is_cut_stores_nothing(site):
    selecting(site, "CASE WHEN id = 'row700' THEN pg_terminate_backend(pg_backend_pid()) END AS cut")
    result = site.try_run(1)
    assert (result.status, site.files("results/nights/"), "was cut off" in result.err) == (1, {}, True)


@only("postgresql")
def test_a_query_cannot_write(site):
    site.execute("CREATE SEQUENCE counter")
    selecting(site, "nextval('counter') AS n")
    assert "read-only" in site.try_run(1).err


@pytest.mark.parametrize(
    ("spoil", "status", "words"),
    [
        ((SECRET, SECRET + "x"), 2, "refused the user"),
        ((SECRET, SECRET + "%zz"), 2, "no valid address"),
        (("/postgres", "/postgres?port=1"), 1, "out of reach"),
    ],
)
@only("postgresql")
def test_a_bad_connection_shows_no_secret(site, monkeypatch, spoil, status, words):
    start, _, end = site.address.rpartition(spoil[0])
    monkeypatch.setenv("WAREHOUSE", start + spoil[1].replace("port=1", f"port={free_port()}") + end)
    result = site.try_run(1)
    assert (result.status, words in result.err, SECRET in result.err) == (status, True, False), result.err


@only("postgresql")
def test_a_server_that_never_answers_ends_the_night(site, monkeypatch):
    monkeypatch.setattr("cppol.inputs.sources.sql._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("WAREHOUSE", f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/db")
        result = site.try_run(1)
    assert (result.status, "gave no answer" in result.err) == (1, True)


@only("postgresql")
def test_a_query_that_waits_for_a_lock_ends_the_night(site):
    site.configure(sql={"timeout_seconds": 0.5})
    with database(site.address) as holder, holder.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("LOCK TABLE pools")
        result = site.try_run(1)
    assert (result.status, "raise sql.timeout_seconds" in result.err) == (1, True)


@only("duckdb")
def test_duckdb_makes_no_database_writes_nothing_and_installs_no_extension(site):
    selecting(
        site, "current_setting('autoinstall_known_extensions') AS a, current_setting('access_mode') AS b"
    )
    assert fetched(site).select(["a", "b"]).to_pylist()[0] == {"a": False, "b": "read_only"}
    site.configure(sql={"connection": "duckdb:///other.duckdb"})
    assert ("names no DuckDB file" in site.try_run(1).err, site.files("other")) == (True, {})


def test_duckdb_reshapes_a_file(tmp_path):
    """The manual's recipe, on a log with a line for each row and class."""
    rows = around_the_clock(100).melt("id", [f"p_{name}" for name in CLASSES], "class", "score")
    site = with_anchors(Site(tmp_path, **tomllib.loads(recipe())))
    rows = rows.assign(**{"class": rows["class"].str[2:]}).rename(columns={"id": "request"})
    site.folder.write(f"logs/{day(2)}/scores.csv", rows.to_csv(index=False).encode())
    assert (site.run(2)["rows"]["pool"], site.show(2)["model"]["classes"]) == (300, 5)
    assert "There is no pool" in site.try_run(3).err


def recipe():
    manual = (Path(__file__).parents[2] / "docs/reference/sources.md").read_text()
    return next(block for block in re.findall(r"(?s)```toml\n(.*?)```", manual) if "duckdb://" in block)
