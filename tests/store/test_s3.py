"""Monitors and inputs on a real S3 server, whose listings come three keys to a page."""

import re
from dataclasses import replace

import pytest

from cppol.errors import BusyError, InputError, TransientError
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.monitors import Site, cppol, day
from tests.pipeline.story import litter, nightly_figures, run, six_days, stored_figures
from tests.services.receivers import free_port, http_receiver
from tests.services.s3_server import PAGE, s3_server


@pytest.fixture(scope="module")
def server():
    with s3_server() as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    monkeypatch.setattr("cppol.outside._BACKOFF_SECONDS", 0.001)
    yield server
    server.heal()


@pytest.fixture
def one_attempt(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")


@pytest.mark.parametrize("report", [True], indirect=True)
def test_six_nights_on_a_flaky_s3_give_the_same_figures(s3):
    site = six_days(f"{s3.bucket()}/team a/intents")
    s3.fail("GET .*continuation-token", 500)
    s3.fail("GET .*/pools/.*parquet", "cut", times=2)
    s3.fail("PUT .*/predictions/", 503)
    s3.fail("PUT .*/manifests/0000000001", "no reply")
    s3.fail("PUT .*/requests/.*csv", "no reply")
    for number in range(1, 7):
        run(site.location, number)
    assert s3.heal() == 0
    assert stored_figures(site) == nightly_figures()
    assert litter(site) == []

    audit = site.requests("audit")[0]
    site.answer(audit)
    site.command("labels")
    assert site.requests("audit")[0]["answered"] == audit["rows"]
    assert site.folder.read("report.html").lower().startswith(b"<!doctype html>")


@pytest.mark.parametrize("on_s3", ["monitor", "inputs"])
def test_the_monitor_and_its_inputs_may_be_apart(s3, tmp_path, on_s3):
    places = (s3.bucket(), tmp_path)
    home, data = places if on_s3 == "monitor" else reversed(places)
    source = six_days(data)
    before = source.files()
    patterns = {kind: f"{data}/{kind}/{{date}}/*" for kind in ("anchors", "pools")}
    site = Site(home, "random", data={"calibration_days": 4, **patterns})
    run(site.location, 1)
    assert stored_figures(site) == nightly_figures()[:1]
    assert source.files() == before


def test_a_listing_has_every_page_and_keeps_to_its_prefix(s3):
    bucket = open_folder(s3.bucket())
    names = sorted(f"pools/a b+é%20{number}.csv" for number in range(3 * PAGE + 1))
    for name in names:
        bucket.write(f"one/{name}", b"x")
    s3.client().put_object(Bucket=bucket.bucket, Key="one/pools/")  # the console's mark for a folder
    bucket.write("one-more/pools/other.csv", b"x")
    s3.requests.clear()
    assert [entry.path for entry in open_folder(bucket.location("one") + "/").list()] == names
    assert len(s3.requests) == 4


@pytest.mark.parametrize("ordered", [True, False], ids=["general bucket", "directory bucket"])
def test_any_start_of_a_name_lists_as_on_a_disk(s3, tmp_path, ordered):
    disk, bucket = open_folder(str(tmp_path)), open_folder(s3.bucket())
    connection = replace(bucket.connect(bucket.bucket), ordered=ordered)
    bucket = replace(bucket, connect=lambda name: connection)
    names = ["0", "1/a", "1.csv", "10/_SUCCESS", "10/b", "10-late", "p/.x", "p/a b", "p/a!", "p/é", "p/éa"]
    for name in names:
        for folder in (disk, bucket):
            folder.write(name, b"" if "_" in name else b"x")
    for mark in ("10/", "empty/", "p/"):
        s3.client().put_object(Bucket=bucket.bucket, Key=mark)
    for start in {name[:end] for name in [*names, "empty/", "zz"] for end in range(len(name) + 1)}:
        assert [(e.path, e.size) for e in bucket.list(start)] == [(e.path, e.size) for e in disk.list(start)]


@pytest.mark.parametrize(("ordered", "requests"), [(True, 1), (False, 5)])
def test_listing_one_day_does_not_walk_the_others(s3, ordered, requests):
    bucket = open_folder(s3.bucket())
    connection = replace(bucket.connect(bucket.bucket), ordered=ordered)
    for number in range(1, 11):
        for part in range(1 if number == 5 else 2 * PAGE):
            bucket.write(f"pools/{day(number)}/{part}.csv", b"x")
    s3.requests.clear()
    assert len(replace(bucket, connect=lambda name: connection).list(f"pools/{day(5)}")) == 1
    assert len(s3.requests) <= requests + 1  # the whole folder has 19 pages


def test_a_key_that_cannot_be_read_is_named_as_the_cause(s3):
    bucket = open_folder(s3.bucket())
    s3.client().put_object(Bucket=bucket.bucket, Key="pools//a.csv", Body=b"x")
    with pytest.raises(InputError, match="as in a//b"):
        bucket.list("pools/")


def test_a_profile_gives_the_keys_the_region_and_the_endpoint(s3, tmp_path, monkeypatch):
    folder = open_folder(s3.bucket())
    keys = "aws_access_key_id = TEAMKEY\naws_secret_access_key = dummy"
    (tmp_path / "config").write_text(f"[profile team]\n{keys}\nregion = us-east-1\nendpoint_url = {s3.url}\n")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "DEFAULT_REGION", "ENDPOINT_URL"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "team")
    folder.write("a", b"x")
    assert re.search(r"Credential=TEAMKEY/\d+/us-east-1/", s3.signatures[-1])


def test_a_bucket_in_another_region_is_signed_for_there(s3, monkeypatch):
    s3.client().create_bucket(Bucket="abroad", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.url)
    open_folder("s3://abroad").write("a", b"x")
    assert (s3.requests[-1], "/eu-west-1/" in s3.signatures[-1]) == ("PUT /abroad/a", True)


def test_a_role_that_may_not_see_the_whole_bucket_can_use_its_prefix(s3):
    folder = open_folder(f"{s3.bucket()}/team")
    s3.fail("HEAD /[^/]*$", 403)
    folder.write("a", b"x")
    assert (folder.read("a"), s3.heal()) == (b"x", 0)


@pytest.mark.usefixtures("one_attempt")
def test_a_commit_whose_reply_is_lost_stands_and_a_second_one_does_not(s3):
    folder = open_folder(s3.bucket())
    first, second = Store.open(folder), Store.open(folder)
    s3.fail("PUT .*/manifests/", "no reply", times=2)
    committed = first.but(announced=("first",)).commit()
    with pytest.raises(BusyError):
        second.but(announced=("second",)).commit()
    assert (s3.heal(), Store.open(folder).manifest) == (0, committed.manifest)


def test_a_file_that_is_replaced_while_it_is_read_is_not_mixed(s3):
    folder = open_folder(s3.bucket())
    folder.write("pool.parquet", b"old")
    with folder.open("pool.parquet") as stream:
        folder.write("pool.parquet", b"new")
        with pytest.raises(TransientError, match="changed while it was being read"):
            stream.read()


@pytest.mark.usefixtures("one_attempt")
@pytest.mark.parametrize(
    ("request_", "how", "words"),
    [
        ("GET .*/pools/.*parquet", 503, "answered 503"),
        ("GET .*/pools/.*parquet", "cut", "out of reach"),
        ("PUT ", 403, "AccessDenied"),
    ],
)
def test_an_outage_is_no_bad_input_and_the_next_run_completes(s3, request_, how, words):
    with http_receiver() as receiver:
        site = Site(s3.bucket(), data={"calibration_days": 1}, notify={"urls": [receiver.url]})
        site.add_day(1, anchors=150, pool=400)
        s3.fail(request_, how, times=100)
        result = site.try_run(1)
        assert (result.status, result.err.count("\n")) == (1, 1)
        assert words in result.err
        assert [message["type"] for message in receiver.messages] == ["failure"]
        s3.heal()
        assert day(1) in run(site.location, 1).store.manifest.nights


@pytest.mark.usefixtures("s3", "one_attempt")
def test_a_missing_bucket_or_endpoint_is_one_plain_message(monkeypatch):
    def refused(location):
        result = cppol("run", location, "--direct")
        assert result.err.count("\n") == 1
        return result.status, result.err

    status, message = refused("s3://no-such-bucket/intents")
    assert (status, "NoSuchBucket" in message) == (1, True)
    assert refused("s3:///intents")[0] == 2
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    status, message = refused("s3://bucket/intents")
    assert (status, "out of reach" in message) == (1, True)
