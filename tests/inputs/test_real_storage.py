"""The same nights with the monitor and its input on MinIO and Azurite."""

import pytest

from cppol.errors import BusyError, CppolError
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.inputs.warehouse import in_delta, in_parquet, story
from tests.services.storage import azurite, minio

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return story(in_parquet(tmp_path_factory.mktemp("parquet")))


@pytest.fixture(scope="module", params=[minio, azurite])
def bucket(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("bucket")) as url:
        yield url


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
