"""A night against a real OpenAI-compatible server, whose model is too small to be of any use as a judge."""

import json
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.monitors import Site
from tests.services.programs import Loopback
from tests.services.receivers import free_port

pytestmark = pytest.mark.services
SERVER = Path(__file__).parents[2] / ".venv-language-model"


def is_up(address):
    with suppress(OSError), urllib.request.urlopen(f"{address}/health", timeout=5) as reply:
        return json.load(reply)
    return None


def test_a_night_goes_on_whatever_a_real_server_says(tmp_path):
    assert SERVER.exists(), "Run .ci/language-model first"
    model, port = SERVER / "model", free_port()
    offline = dict.fromkeys(
        ["HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK"], "1"
    )
    serve = [SERVER / "bin/transformers", "serve", model, "--host", "127.0.0.1", "--port", port]
    with Loopback(tmp_path / "server", **offline).start(*serve, "--device", "cpu") as server:
        server.until(lambda: is_up(f"http://127.0.0.1:{port}"))
        judge = {"url": f"http://127.0.0.1:{port}/v1", "model": str(model), "max_rows": 6, "parallel": 2}
        judge |= {"timeout_seconds": 300, "options": {"max_tokens": 12}}
        site = Site(tmp_path / "monitor", data={"show": ["text"]}, judge=judge)
        site.add_day(1, 0.01)
        night = site.run(1)
    assert 3 <= night["judge"]["rows"] <= 6
    assert night["judge"]["tokens"] > 100 * night["judge"]["rows"], night["judge"]
    site.answer_all()
    assert site.run(1)["verdict"] == "ok"
