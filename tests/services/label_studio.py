"""A real Label Studio on loopback, from the environment that .ci/label-studio installs.

A test module gets the fixture with `from tests.services.label_studio import label_studio`.
"""

import os
import secrets
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.services.receivers import free_port

PROGRAM = Path(__file__).parents[2] / ".venv-label-studio" / "bin" / "label-studio"
OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
}
USER = "team@example.com"


class Server:
    """The server's address and legacy token, and what the labeling team does there."""

    def __init__(self, url, token):
        self.url, self.token = url, token

    def call(self, method, path, **options):
        headers = {"Authorization": f"Token {self.token}"}
        response = httpx.request(method, self.url + path, headers=headers, timeout=120, **options)
        assert response.is_success, response.text
        return response

    def export(self, project, kind):
        query = {"exportType": kind, "download_all_tasks": "true"}
        return self.call("GET", f"/api/projects/{project}/export", params=query)

    def tasks(self, project):
        return sorted(self.export(project, "JSON").json(), key=lambda task: task["id"])

    def annotate(self, task, choice=None, new_class=None, skip=False):
        subject = "shown_1" if "shown_1" in task["data"] else "row_id"
        filled = [("label", "choices", "choices", choice), ("new_class", "textarea", "text", new_class)]
        result = [
            {"from_name": name, "to_name": subject, "type": kind, "value": {key: [text]}}
            for name, kind, key, text in filled
            if text is not None
        ]
        annotation = {"result": result, "was_cancelled": skip}
        self.call("POST", f"/api/tasks/{task['id']}/annotations/", json=annotation)


@contextmanager
def running(folder):
    if not PROGRAM.exists():
        pytest.fail("Label Studio is not installed: run .ci/label-studio")
    port, token = free_port(), secrets.token_hex(20)
    server = Server(f"http://127.0.0.1:{port}", token)
    command = [PROGRAM, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    command += ["--username", USER, "--password", token, "--user-token", token, "--enable-legacy-api-token"]
    places = ("LABEL_STUDIO_BASE_DATA_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
    # Label Studio reads many bare names, such as HOST and DEBUG, so it inherits none of ours.
    environment = {"PATH": os.environ["PATH"], **OFFLINE, **dict.fromkeys(places, str(folder))}
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, cwd=folder, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 600
        while not _is_up(server.url):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"Label Studio did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield server
    finally:
        process.kill()
        process.wait()


def _is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", timeout=30).is_success
    return False


@pytest.fixture(scope="session")
def label_studio(tmp_path_factory):
    with running(tmp_path_factory.mktemp("label-studio")) as server:
        yield server
