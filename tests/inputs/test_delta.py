"""Delta tables, as deltalake writes them. Their logs decide, and their folders do not."""

import base64
import json
import shutil
import string
import struct
import sys
import uuid
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from cppol.errors import TransientError
from cppol.store.folders import open_folder
from tests.inputs.warehouse import (
    around_the_clock,
    count_copies,
    fetched,
    in_delta,
    in_parquet,
    pool_files,
    story,
    version,
    with_anchors,
)
from tests.monitors import Site, cppol, day
from tests.services.receivers import http_server
from tests.services.s3_server import s3_server

# Where deltalake would turn if cppol told it nothing. boto3 ignores the first.
_FALLBACKS = ("AWS_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT")
ROWS = around_the_clock(200).assign(
    live=lambda rows: rows.index % 2 == 0, hour=lambda rows: rows["at"].dt.hour
)


def site_of(folder, pattern="scores/day={date}", partitions=("day",), **options):
    for half in (ROWS[::2], ROWS[1::2]):
        rows = pa.Table.from_pandas(half, preserve_index=False)
        write_deltalake(f"{folder}/scores", rows, partition_by=list(partitions), mode="append", **options)
    return with_anchors(Site(folder, data={"pools": pattern}))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return story(in_parquet(tmp_path_factory.mktemp("parquet")))


@pytest.mark.parametrize("partitions", [None, ["day", "app"]])
def test_a_table_gives_the_nights_that_files_do(tmp_path, expected, partitions):
    site = in_delta(tmp_path, partitions)
    assert story(site) == expected
    before = site.show(2)
    DeltaTable(tmp_path / "pools").delete("app = 'loans'")
    DeltaTable(tmp_path / "pools").optimize.compact()
    assert site.backfill(1, 2).status == 0
    assert (site.show(2)["verdict"], site.show(2)["rows"]["pool"]) == (before["verdict"], 1500)
    site.configure(data={"where": {"app": "none"}})
    assert "There is no pool" in site.try_run(2, "--redo").err


def test_without_its_library_it_names_the_extra(tmp_path, monkeypatch):
    site = site_of(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    refused = site.try_run(2)
    assert (refused.status, "Install cppol[delta]" in refused.err) == (2, True)


@pytest.mark.parametrize(("pattern", "columns"), [("scores/day={date}", {}), ("scores", {"timestamp": "at"})])
def test_a_probe_copies_nothing_and_sees_only_its_own_day(tmp_path, monkeypatch, pattern, columns):
    site, copies = site_of(tmp_path, pattern), count_copies(monkeypatch)
    site.configure(data={"columns": columns})
    before = version(site, 2)
    DeltaTable(tmp_path / "scores").update({"text": "'edited'"}, predicate="id = 'row7'")
    assert version(site, 2) == before
    DeltaTable(tmp_path / "scores").update({"text": "'edited'"}, predicate="id = 'row207'")
    assert (version(site, 2) != before, copies, pool_files(site, 4)) == (True, [], ())


@pytest.mark.parametrize("damaged", ["day=2026-03-02/*.parquet", "_delta_log/*1.json"])
def test_a_lost_file_or_a_damaged_log_fails_the_night(tmp_path, damaged):
    site, file = site_of(tmp_path), min((tmp_path / "scores").glob(damaged))
    file.unlink() if file.suffix == ".parquet" else file.write_bytes(file.read_bytes()[:-9])
    result = site.try_run(2)
    assert (result.status, "The Delta table scores cannot be read" in result.err) == (2, True)


@pytest.mark.parametrize("moved", [1, 2])
def test_files_under_a_random_prefix_count(tmp_path, moved):
    site, table = site_of(tmp_path), tmp_path / "scores"
    (table / "Xq").mkdir()
    for file in sorted(table.glob("day=2026-03-02/*"))[:moved]:
        shutil.move(file, table / "Xq")
        for commit in table.glob("_delta_log/*.json"):
            commit.write_text(commit.read_text().replace(f"day=2026-03-02/{file.name}", f"Xq/{file.name}"))
    assert site.run(2)["rows"]["pool"] == 200


@pytest.mark.parametrize("vacuumed", [False, True])
def test_a_repartitioned_table_gives_the_nights_rows(tmp_path, vacuumed):
    site, rows = site_of(tmp_path), pa.Table.from_pandas(ROWS)
    write_deltalake(
        tmp_path / "scores", rows, partition_by=["live"], mode="overwrite", schema_mode="overwrite"
    )
    if vacuumed:
        DeltaTable(tmp_path / "scores").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert site.run(2)["rows"]["pool"] == 200


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        ("scores/day={date}", 199),
        ("scores/day={date}/live=true/*.parquet", 99),
        ("scores/day={date}/*/hour=1[0-1]/**/*", 16),
        ("*/day={date}/live=*", 199),
        ("**/day={date}", 199),
        ("scores/*/live=false", 300),
        ("{}/scores/day={date}/", 199),
    ],
)
def test_a_pattern_picks_rows_by_their_columns(tmp_path, pattern, rows):
    site = site_of(tmp_path, pattern.replace("{}", str(tmp_path)), ["day", "live"])
    DeltaTable(tmp_path / "scores").delete("id = 'row202'")
    assert len(fetched(site, 2)) == rows


@pytest.mark.parametrize("pattern", ["scores/dt={date}", "scores/*{date}"])
def test_a_pattern_that_names_no_column_is_refused(tmp_path, pattern):
    assert "names none of its columns" in site_of(tmp_path, pattern).try_run(2).err


def test_a_pattern_for_text_files_passes_a_table_by(tmp_path):
    site = site_of(tmp_path, "**/{date}.csv")
    site.folder.write(f"logs/{day(2)}.csv", ROWS[:50].to_csv().encode())
    assert [len(pool_files(site, number)) for number in (1, 2)] == [0, 1]


def test_a_table_for_each_day(tmp_path):
    for number in (1, 2):
        site = site_of(tmp_path / str(day(number)), partitions=())
    DeltaTable(f"{site.location}/scores").delete("live")
    site = Site(tmp_path, data={"pools": "{date}/scores"})
    assert [len(fetched(site, number)) for number in (1, 2)] == [600, 300]


@pytest.mark.parametrize("pattern", ["scores/day={date}", "scores"])
def test_the_monitors_zone_cuts_the_night(tmp_path, pattern):
    site = site_of(tmp_path, pattern)
    site.configure(timezone="Asia/Tokyo", data={"columns": {"timestamp": "at"}})
    site.run(2)
    assert set(site.predictions(2)["id"]) == {f"row{number}" for number in range(125, 325)}


def delete_by_vector(table):
    """Deletes one row of the last file, as Spark would. deltalake itself writes no deletion vector."""
    log = sorted(table.glob("_delta_log/*.json"))
    added = [json.loads(line).get("add") for line in log[-1].read_text().splitlines()]
    add = next(one for one in added if one and "2026-03-03" in one["stats"] + one["path"])
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, len(ROWS) // 6 - 1)
    plain = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
    z85 = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    inline = base64.b85encode(bitmap, pad=True).decode().translate(str.maketrans(plain, z85))
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": len(bitmap), "cardinality": 1}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    ]
    (table / f"_delta_log/{len(log):020}.json").write_text("\n".join(map(json.dumps, actions)))


def test_a_deletion_vector_changes_the_version_and_the_rows(tmp_path):
    site = site_of(tmp_path, configuration={"delta.enableDeletionVectors": "true"})
    before = version(site, 3)
    delete_by_vector(tmp_path / "scores")
    assert (version(site, 3) != before, len(fetched(site, 3))) == (True, 199)


@pytest.mark.parametrize("partitions", [["day"], ["live", "day"], []])
@pytest.mark.parametrize("feature", [("columnMapping.mode", "name"), ("enableDeletionVectors", "true")])
def test_init_reads_a_table_by_its_log(tmp_path, partitions, feature):
    site_of(tmp_path, partitions=partitions, configuration={f"delta.{feature[0]}": feature[1]})
    (tmp_path / "cppol.toml").unlink()
    if has_vector := (feature[1], partitions) == ("true", ["day"]):
        delete_by_vector(tmp_path / "scores")
    given = ("--from", tmp_path / "scores", "--anchors", tmp_path / f"anchors/{day(2)}")
    result = cppol("init", tmp_path, *given, "--anchor-sampling", "known-only")
    assert result.status == 0, result.err
    rows = 199 if has_vector else 200
    assert f"{rows} rows" in result.out, result.out
    assert str(day(3)) in result.out


@pytest.fixture
def s3(tmp_path, monkeypatch):
    with s3_server() as server:
        bucket = server.bucket()
        site_of(tmp_path)
        for path in filter(Path.is_file, (tmp_path / "scores").rglob("*")):
            open_folder(bucket).write(str(path.relative_to(tmp_path)), path.read_bytes())
        server.site = Site(tmp_path, data={"pools": bucket + "/scores/day={date}"})
        yield server


def test_on_s3_it_takes_the_profiles_address_and_keys(s3, tmp_path, monkeypatch):
    (tmp_path / "aws").write_text(
        f"[profile own]\nendpoint_url = {s3.url}\naws_access_key_id = OWNKEY\naws_secret_access_key = x\n"
    )
    strays = []
    with http_server(lambda request, body: strays.append(request.path) or (403, b"")) as port:
        for name in (*_FALLBACKS, "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{port}")
        for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
            monkeypatch.delenv(name)
        for name, value in {"AWS_PROFILE": "own", "AWS_CONFIG_FILE": tmp_path / "aws"}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        s3.signatures.clear()
        assert len(fetched(s3.site, 2)) == 200
    assert (strays, {signed.partition("/")[0][-6:] for signed in s3.signatures}) == ([], {"OWNKEY"})


@pytest.mark.parametrize(
    ("request_", "how"),
    [(r"_delta_log/.*\.json", 503), (r"GET .*\.parquet", 500), (r"GET .*\.parquet", "cut")],
)
def test_an_outage_is_tried_again(s3, request_, how):
    s3.fail(request_, how)
    assert (len(fetched(s3.site, 2)), s3.heal()) == (200, 0)
    s3.fail(request_, how, times=50)
    with pytest.raises(TransientError, match="out of reach"):
        fetched(s3.site, 2)


@pytest.mark.parametrize("log", ["_delta_log", "metadata"])
def test_files_whose_log_may_not_be_listed_are_refused(s3, log):
    if log == "metadata":
        name = f"ice/data/day={day(2)}/00000-0-{uuid.uuid4()}.parquet"
        open_folder(bucket := s3.bucket()).write(name, ROWS[:200].to_parquet())
        s3.site.configure(data={"pools": bucket + "/ice/data/day={date}"})
    s3.fail(f"prefix=.*{log}", 403, times=100)
    refused = s3.site.try_run(2)
    assert (refused.status, f"/{log}/, so it cannot tell" in refused.err) == (2, True)
    s3.site.configure(data={"vouch": ["the files are not of a Delta or Iceberg table"]})
    assert s3.site.run(2)["rows"]["pool"] == 200
