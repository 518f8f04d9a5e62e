"""The files in deployments/, and the schedule as Prefect reads it."""

import datetime as dt
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cppol.config import Config
from cppol.records.manifest import Manifest
from cppol.views.standing import expiry
from tests.monitors import Site
from tests.services.prefect_server import prefect_server
from tests.services.programs import BIN, eventually
from tests.services.receivers import http_receiver

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("cron", "due"),
    [
        ("@weekly", "2026-03-08 00:00:00"),
        ("0 2 * * fri-mon", "2026-03-06 02:00:00"),
        ("30 6 ? * thu", "2026-03-05 06:30:00"),
        ("0 2 * * * 30", "2026-03-04 02:00:30"),
        ("at two", "2026-03-04 00:00:00"),
    ],
)
def test_the_report_takes_every_cron_that_prefect_does(cron, due):
    settings = {"data": {"anchor_sampling": "random"}, "schedule": {"cron": cron}}
    config = Config(name="test", timezone="Asia/Tokyo", **settings)
    assert str(expiry(Manifest(), config, dt.datetime(2026, 3, 3, 9, tzinfo=config.zone))) == f"{due}+09:00"


def test_the_shipped_schedules_run_a_night_when_a_default_monitor_expects_it():
    texts = [path.read_text() for path in ROOT.glob("deployments/*.*ml")]
    crons = {cron for text in texts for cron in re.findall(r'cron(?::| =) "(.*?)"', text)}
    assert crons == {Config(name="test", data={"anchor_sampling": "random"}).schedule.cron}


def test_the_retraining_example_turns_telemetry_off_before_it_imports_prefect(tmp_path):
    (tmp_path / "prefect.py").write_text("import os; print(os.environ.get('DO_NOT_TRACK')); raise SystemExit")
    command = [sys.executable, ROOT / "deployments/retrain_on_breach.py"]
    assert subprocess.check_output(command, env={"PYTHONPATH": str(tmp_path)}, text=True) == "1\n"


def test_each_prefect_command_that_we_print_has_telemetry_off():
    blocks = [path.read_text().partition("\nname:")[0] for path in ROOT.glob("deployments/*.yaml")]
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        blocks += re.findall(r"(?s)```sh\n(.*?)```", page.read_text())
    before = [
        found[0] for block in blocks if (found := re.match(r"(?s).*?\bprefect (deploy|server|worker)", block))
    ]
    assert len(before) >= 4
    assert [block for block in before if "DO_NOT_TRACK=1" not in block] == []


@pytest.mark.services
def test_a_container_gets_its_secrets_and_a_dead_one_is_told_of(tmp_path):
    """With no Docker engine: a container's command runs as a process, with only what a worker would pass."""
    triggers = {"PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "true"}
    with prefect_server(tmp_path / "prefect", **triggers) as server, http_receiver() as receiver:
        site = Site(tmp_path / "monitor", notify={"urls": ["env:CPPOL_NOTICE_URL"]})
        (tmp_path / "secrets.env").write_text(f"CPPOL_NOTICE_URL='{receiver.url}'\n")
        server.call("POST", "/work_pools/", name="cppol-docker", type="docker")
        shutil.copy(ROOT / "deployments/prefect-docker.yaml", tmp_path / "prefect.yaml")
        variables = {"CPPOL_NAME": "intents", "CPPOL_MONITOR": site.location, "CPPOL_IMAGE": "cppol"}
        server.programs.run(BIN / "prefect", "deploy", "--all", cwd=tmp_path, **variables)

        night = server.schedule_run(server.deployment("nightly", "intents"))
        for state in ("PENDING", "RUNNING", "CRASHED"):  # as a worker reports a container's end
            server.call("POST", f"/flow_runs/{night['id']}/set_state", state={"type": state})
        teller = server.deployment("crash-notice", "cppol")
        (run,) = eventually(lambda: server.find("flow_runs", deployments={"id": {"any_": [teller["id"]]}}))
        job = teller["job_variables"]
        command = shlex.split(job["command"].replace("/etc/cppol", str(tmp_path)))
        given = job["env"] | {"PREFECT__FLOW_RUN_ID": run["id"], "PATH": f"{BIN}:{os.environ['PATH']}"}
        output = server.programs.run(BIN / command[0], *command[1:], **given)
        assert server.ended(run)["state_type"] == "COMPLETED", output
        assert [one["title"] for one in receiver.messages] == ["cppol test: a nightly run crashed"]
        assert night["name"] in receiver.messages[0]["message"]
    assert server.programs.hosts() == {"127.0.0.1"}
