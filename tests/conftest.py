"""Keeps every test away from the user's Prefect, cloud accounts and proxies, and keeps small nights cheap."""

import hashlib
import json
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import pytest
import time_machine

from cppol import environment

_THEIRS = ("PREFECT_", "AWS_", "AZURE_", "GOOGLE_", "DASK_", "LABEL_STUDIO_")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# Each worker takes a whole file at a time, so a long file that started late would leave the others idle.
_LONGEST_FIRST = (
    "tests/flows/",
    "tests/pipeline/test_crashes.py",
    "tests/replay/",
    "tests/requests/",
    "tests/verdict/",
    "tests/pipeline/",
    "tests/store/",
    "tests/test_docs.py",
    "tests/views/",
    "tests/evidence/",
    "tests/stats/",
)


def pytest_configure(config):
    environment.collect_garbage_rarely()
    # Libraries read these as they are imported, which is before any fixture runs.
    home = Path(tempfile.mkdtemp(prefix="cppol-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    for name in list(os.environ):
        if name.startswith(_THEIRS) or name.upper() in _PROXIES:
            del os.environ[name]
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_PROFILES_PATH=str(home / "profiles.toml"),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        DO_NOT_TRACK="1",
        GX_ANALYTICS_ENABLED="false",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        # Nothing can listen on port 0, so an s3:// URL fails unless its test has started a server.
        AWS_ENDPOINT_URL="http://127.0.0.1:0",
        # The same for gs://, which would also ask a metadata server for credentials. az:// has no account.
        GOOGLE_SERVICE_ACCOUNT_KEY=json.dumps(
            dict.fromkeys(["client_email", "private_key", "private_key_id"], "")
            | {"gcs_base_url": "http://127.0.0.1:0", "disable_oauth": True}
        ),
    )


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in _LONGEST_FIRST])


@pytest.fixture(scope="session", autouse=True)
def cheap_nights():
    """Many nights have the same rows, which Great Expectations checks once. No test cuts the power."""
    from cppol.scan import checks
    from cppol.views import insights, page

    check_night, checked = checks.check_night, {}

    def check_once(*frames):
        key = hashlib.sha256(pickle.dumps(frames)).digest()
        if key not in checked:
            checked[key] = check_night(*frames)
        return checked[key]

    drawing = page.render, insights.insights
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "check_night", check_once)
        patch.setattr("cppol.outside._BACKOFF_SECONDS", 0.001)
        patch.setattr(os, "fsync", lambda descriptor: None)
        patch.setattr(page, "render", lambda *parts: "")
        patch.setattr(insights, "insights", lambda store, config: None)
        yield drawing


@pytest.fixture(scope="module")
def fixed_clock():
    """For tests of recent nights. A night's date seeds its draws, and the hour says whether it is due."""
    from tests.clock import NOON

    with time_machine.travel(NOON.timestamp()):
        yield


@pytest.fixture(autouse=True)
def report(request, monkeypatch, cheap_nights):
    """Charts cost more than a small night, so only tests that ask for them draw them."""
    if getattr(request, "param", False):
        monkeypatch.setattr("cppol.views.page.render", cheap_nights[0])
        monkeypatch.setattr("cppol.views.insights.insights", cheap_nights[1])
