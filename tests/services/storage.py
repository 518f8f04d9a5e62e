"""Real servers on loopback: Debian's PostgreSQL, and MinIO and Azurite, which `.ci/storage` installs."""

import base64
import hashlib
import hmac
import os
import shutil
import socket
import tempfile
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path

import httpx
import pytest

from tests.services.programs import Loopback
from tests.services.receivers import SECRET, free_port

BIN = Path(os.environ.get("CPPOL_SERVICES") or Path(__file__).parents[2] / ".venv-storage") / "bin"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgresql():
    """Yields its address, whose password is SECRET."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "These tests need PostgreSQL's server: apt-get install postgresql"
    initdb = Path(found).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder, port, user = Path(scratch), free_port(), ()
        programs = Loopback(folder)
        (folder / "password").write_text(SECRET)
        if os.getuid() == 0:  # it refuses to run as the superuser
            shutil.chown(folder, "nobody")
            user = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
        data = ("--pgdata", folder / "data", "--username=cppol", "--auth=scram-sha-256", "--encoding=UTF8")
        programs.run(*user, initdb, *data, "--pwfile", folder / "password", "--no-sync")
        options = ("-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-D", folder / "data")
        with programs.start(*user, initdb.with_name("postgres"), *options) as server:
            server.until(lambda: "ready to accept connections" in server.output())
            yield f"postgresql://cppol:{SECRET}@127.0.0.1:{port}/postgres"
            server.process.send_signal(2)  # each connection has a session of its own, which a kill would miss
            server.process.wait()


@contextmanager
def minio(folder):
    """Yields a bucket's URL, with the AWS variables set for it."""
    import boto3

    port, keys = free_port(), {"MINIO_ROOT_USER": "testing", "MINIO_ROOT_PASSWORD": SECRET}
    programs, url = (
        Loopback(folder, MINIO_UPDATE="off", MINIO_BROWSER="off", **keys),
        f"http://127.0.0.1:{port}",
    )
    command = (BIN / "minio", "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet")
    with programs.start(*command, HOME=str(folder)) as server, pytest.MonkeyPatch.context() as patch:
        server.until(lambda: _listens(port) and httpx.get(f"{url}/minio/health/cluster").is_success)
        patch.setenv("AWS_ENDPOINT_URL", url)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        boto3.Session().client("s3").create_bucket(Bucket="monitors")
        yield "s3://monitors"


@contextmanager
def azurite(folder):
    """Yields a container's URL, with the Azure variables set for it."""
    port, key = free_port(), base64.b64encode(SECRET.encode()).decode()
    programs = Loopback(folder, AZURITE_ACCOUNTS=f"testing:{key}", PATH=f"{BIN}:{os.environ['PATH']}")
    options = ("--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence", "--disableTelemetry")
    url, headers = (
        f"http://127.0.0.1:{port}/testing",
        {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"},
    )
    signed = "PUT" + "\n" * 12 + "".join(f"{name}:{value}\n" for name, value in headers.items())
    signed += "/testing/testing/monitors\nrestype:container"
    signature = base64.b64encode(hmac.digest(SECRET.encode(), signed.encode(), hashlib.sha256)).decode()
    with (
        programs.start(BIN / "azurite-blob", *options, "--silent") as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.until(lambda: _listens(port))
        headers["Authorization"] = f"SharedKey testing:{signature}"
        httpx.put(f"{url}/monitors?restype=container", headers=headers).raise_for_status()
        for name, value in {"ACCOUNT_NAME": "testing", "ACCOUNT_KEY": key, "ENDPOINT": url}.items():
            patch.setenv(f"AZURE_STORAGE_{name}", value)
        yield "az://monitors"
