"""The same nights from PostgreSQL, and with the monitor and its input on MinIO and Azurite."""

import pytest

from cppol.errors import BusyError, CppolError
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.inputs.warehouse import QUERY, execute, in_database, in_delta, in_parquet, story
from tests.services.receivers import SECRET, free_port
from tests.services.storage import azurite, minio, postgresql

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return story(in_parquet(tmp_path_factory.mktemp("parquet")))


@pytest.fixture(scope="module", params=[minio, azurite])
def bucket(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("bucket")) as url:
        yield url


@pytest.fixture(scope="module")
def address():
    with postgresql() as address:
        yield address


@pytest.fixture
def site(address, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", address)
    return in_database(tmp_path, address, "env:WAREHOUSE")


def test_a_monitor_in_a_bucket(bucket, expected):
    site = in_parquet(f"{bucket}/parquet", seed=3)
    assert story(site) == expected
    assert "Ready" in site.command("check").out
    stored = site.folder.connect(site.folder.bucket).store.get("parquet/report.html")
    assert stored.attributes["Content-Type"] == "text/html; charset=utf-8"


def test_a_delta_table_in_a_bucket(bucket, expected):
    assert story(in_delta(f"{bucket}/delta", storage_options={"allow_http": "true"})) == expected


def test_only_one_of_two_runs_commits_and_a_missing_bucket_is_named(bucket):
    one, other = (Store.open(open_folder(f"{bucket}/race")) for _ in range(2))
    one.but(announced=("one",)).commit()
    with pytest.raises(BusyError):
        other.but(announced=("other",)).commit()
    with pytest.raises(CppolError, match="Check the bucket"):
        open_folder(f"{bucket}-none").read("cppol.toml")


def test_postgresql(site, expected):
    assert story(site) == expected
    assert not [path for path in site.files() if SECRET.encode() in site.folder.read(path)]


def test_a_connection_that_is_cut_half_way_stores_nothing(site, monkeypatch):
    monkeypatch.setattr("cppol.inputs.sources.sql._FETCHED_VALUES", 1)
    cut = "CASE WHEN id = 'row700' THEN pg_terminate_backend(pg_backend_pid()) END AS cut"
    site.configure(data={"pools": QUERY.format("pools").replace("*", f"*, {cut}")})
    result = site.try_run(1)
    assert (result.status, site.files("results/")) == (1, {})
    assert "was cut off" in result.err


def test_a_query_cannot_write(site, address):
    execute(address, "CREATE SEQUENCE counter")
    site.configure(data={"pools": QUERY.format("pools").replace("*", "*, nextval('counter') AS n")})
    assert "read-only" in site.try_run(1).err


@pytest.mark.parametrize(
    ("spoil", "status", "words"),
    [
        ((SECRET, SECRET + "x"), 2, "refused the user"),
        ((SECRET, SECRET + "%zz"), 2, "no valid address"),
        (("/postgres", "/postgres?port=1"), 1, "out of reach"),
    ],
)
def test_a_bad_connection_shows_no_secret(site, address, monkeypatch, spoil, status, words):
    start, _, end = address.rpartition(spoil[0])
    monkeypatch.setenv("WAREHOUSE", start + spoil[1].replace("port=1", f"port={free_port()}") + end)
    result = site.try_run(1)
    assert (result.status, words in result.err, SECRET in result.err) == (status, True, False), result.err
