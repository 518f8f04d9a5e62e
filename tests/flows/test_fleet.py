"""Twelve monitors under one `serve`, and an automation that a breach sets off. Each run is a process."""

import datetime as dt
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, cppol, day, traffic
from tests.services.prefect_server import prefect_server
from tests.services.programs import BIN, PATIENCE
from tests.services.receivers import http_receiver

pytestmark = pytest.mark.services
DEPLOYMENTS = Path(__file__).parents[2] / "deployments"


def test_twelve_monitors_share_a_table_and_one_with_broken_input_stops_no_other(tmp_path):
    rng, now, apps = np.random.default_rng(0), dt.datetime.now(dt.UTC), [f"app-{n:02d}" for n in range(12)]
    night = now.date() - dt.timedelta(1)
    for name, rows in {"anchors": 600, "pools": 1000}.items():
        table = pd.concat(
            traffic(rng, rows, 0.3 * (app == "app-07"), prefix=name).assign(app=app) for app in apps
        )
        if name == "pools":
            table = table.drop(columns="label").assign(
                p_login=table["p_login"].mask(table["app"] == "app-00")
            )
        table.to_parquet(tmp_path / f"{name}-{night}.parquet", index=False, row_group_size=rows)
    shared = {name: f"../{name}-{{date}}.parquet" for name in ("anchors", "pools")}
    triggers = {"PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "true"}
    with prefect_server(tmp_path / "prefect", **triggers) as server, http_receiver() as receiver:
        sections = {"notify": {"urls": [receiver.url]}, "schedule": {"cron": "0 0 29 2 *"}}
        sites = [
            Site(tmp_path / app, "random", name=app, data=shared | {"where": {"app": app}}, **sections)
            for app in apps
        ]
        locations = [site.location for site in sites]
        with (
            server.programs.start(BIN / "cppol", "serve", tmp_path / "no-monitor", *locations) as serve,
            server.programs.start(sys.executable, DEPLOYMENTS / "retrain_on_breach.py") as example,
        ):
            for program in (serve, example):
                program.until(lambda program=program: "polling" in program.output())
            runs = [server.schedule_run(server.deployment("nightly", app), now) for app in apps]
            ended = [server.ended(run) for run in runs]
            example.until(lambda: f"Night {night} of {locations[7]} is a breach." in example.output())
            assert len(server.find("flow_runs", flows={"name": {"any_": ["retrain"]}})) == 1
            serve.process.send_signal(signal.SIGTERM)
            serve.process.wait(PATIENCE)
        assert "one monitor is not served" in serve.output()
        assert server.programs.hosts() == {"127.0.0.1"}
    assert [run["state_type"] for run in ended] == ["FAILED"] + ["COMPLETED"] * 11
    assert [run["name"] for run in ended] == [f"{app}-{night}" for app in apps]
    verdicts = [site.show((night - day(0)).days)["verdict"] for site in sites[1:]]
    assert verdicts == ["ok"] * 6 + ["breach"] + ["ok"] * 4
    assert [one["title"] for one in receiver.messages if one["title"].startswith("cppol app-00")] == [
        f"cppol app-00: night {night} failed, and has no new verdict"
    ]
    worst = [line.split()[:2] for line in cppol("status", *locations).out.splitlines()[1:3]]
    assert worst == [["app-07", "breach"], ["app-00", "failed"]]
