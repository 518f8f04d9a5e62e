"""Failures that may pass are retried within the call, and then left to the task's own retries."""

import pytest

from cppol.errors import TransientError
from cppol.store.folders import open_folder
from tests.services.s3_server import s3_server

DATA = bytes(range(256)) * 1000


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("tls")) as server:
        yield server


@pytest.mark.parametrize(
    ("request_", "how", "call"),
    [
        ("PUT", 400, lambda folder: folder.write("file", DATA) or DATA),
        ("PUT", 400, lambda folder: folder.create("new", DATA) and folder.read("new")),
        ("PUT", 409, lambda folder: folder.create("new", DATA) and folder.read("new")),
        ("GET", "garbled", lambda folder: folder.read("file")),
        ("GET", "garbled", lambda folder: folder.open("file").read()),
        ("GET", "garbled", lambda folder: folder.read(folder.list()[0].path)),
    ],
    ids=["write timed out", "create timed out", "create in conflict", "read", "range", "listing"],
)
def test_a_failure_that_may_pass_is_retried(s3, monkeypatch, request_, how, call):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    folder = open_folder(s3.bucket())
    folder.write("file", DATA)
    s3.heal()
    s3.fail(request_, how, times=3)
    with pytest.raises(TransientError):
        call(folder)
    assert (call(folder), s3.heal()) == (DATA, 0)
