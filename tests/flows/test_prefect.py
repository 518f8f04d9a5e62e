"""Everything that needs a Prefect server, in one file so that one server does for all."""

import datetime as dt
import json
import shutil
import signal
import textwrap
import tomllib
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

from cppol.records.labelers import LIST_CHECK
from cppol.store.store import Store
from tests.flows import patches
from tests.inputs.warehouse import in_database
from tests.monitors import Site, cppol, day, figures, traffic
from tests.pipeline.story import litter, nightly_figures, run, six_days, stored_figures
from tests.real_data import draw, real_table
from tests.services.dask_cluster import dask_cluster
from tests.services.language_model import mock_endpoint
from tests.services.programs import BIN, PATIENCE, eventually
from tests.services.receivers import SECRET, free_port, http_receiver

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"


def small_site(folder, *numbers, **sections):
    site = Site(folder, data={"calibration_days": 2}, **sections)
    for number in numbers:
        site.add_day(number, 0.3, anchors=150, pool=400)
    return site


def nights(site):
    return sorted(Store.open(site.folder).manifest.nights)


def tasks_named(server, run, name):
    return [task for task in server.tasks(run) if task["name"].startswith(name) and task["end_time"]]


def test_a_night_through_prefect(server, shell, tmp_path, receiver):
    """It has the record of --direct, real tasks, the subflow, the artifact and the events."""
    sections = {"name": "Intents (EU)", "notify": {"urls": [receiver.url]}}
    sections["label_studio"] = {"url": f"http://127.0.0.1:{free_port()}", "token": SECRET}
    direct, site = (small_site(tmp_path / name, 1, **sections) for name in ("direct", "prefect"))
    result = shell.cppol("run", site.location, "--date", day(1), "--fail-on", "breach")
    assert result.status == 3, result.err
    assert [line[:40] for line in result.err.splitlines()] == ["Warning: A request is not in Label Studi"]
    assert len(receiver.messages) == len(site.requests()) + 1

    (night,) = server.runs(site.location)
    (subflow,) = server.find("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [night["id"]]}})
    assert server.call("GET", f"/flows/{subflow['flow_id']}")["name"] == "labeling"
    eventually(lambda: tasks_named(server, night, "leave-artifact"))
    for name in ("find-inputs", "calibrate", "scan-pool", "validate", "measure-and-judge", "deliver"):
        assert [task["state_type"] for task in tasks_named(server, night, name)] == ["COMPLETED"]
    assert tasks_named(server, subflow, "size-and-draw-requests")
    artifact = server.call("GET", "/artifacts/cppol-intents-eu/latest")["data"]
    assert artifact.startswith("# 2026-03-01: breach\n\n| Rule |")
    assert "\n| novel mass | breach | 5% |" in artifact
    assert artifact.endswith(
        f"[The report](file://{site.location}/report.html)\n\n" + textwrap.indent(result.out, "    ")
    )
    assert (night["name"], subflow["name"]) == ("intents-eu-2026-03-01", "intents-eu-labels-2026-03-01")
    graph = dict(server.call("GET", f"/flow_runs/{night['id']}/graph-v2")["nodes"])
    names = {key: node["label"].rpartition("-")[0] for key, node in graph.items()}
    edges = {(names[one["id"]], names[key]) for key, node in graph.items() for one in node["parents"]}
    steps = ("calibrate", "scan-pool", "validate", "measure-and-judge")
    assert edges >= {*pairwise(steps), ("draw-report", "leave-artifact")}
    assert [names[key] for key, node in graph.items() if not node["parents"]] == ["open-monitor"]
    eventually(lambda: len(server.events("cppol.monitor.intents-eu")) > len(receiver.messages))
    events = server.events("cppol.monitor.intents-eu")
    assert {event["event"] for event in events} == {"cppol.request", "cppol.verdict", "cppol.breach"}
    events = [event for event in events if event["event"] != "cppol.breach"]
    assert sorted(e["payload"]["title"] for e in events) == sorted(m["title"] for m in receiver.messages)

    run(direct.location, 1)
    assert site.show(1) == direct.show(1)


def test_a_secret_block_gives_the_connection(shell, tmp_path):
    site = in_database(tmp_path, tmp_path / "log.db", "block:warehouse")
    assert "no Secret block named 'warehouse'" in shell.cppol("check", site.location).err
    shell.call(patches.save_secret, "warehouse", "sqlite:///log.db")
    result = shell.cppol("run", site.location, "--date", day(1), "--json", patched=patches.no_report)
    assert json.loads(result.out)["rows"]["pool"] == 1500


def test_the_judge_is_a_task_with_its_key_in_a_block(server, shell, tmp_path):
    shell.call(patches.save_secret, "judge", SECRET)
    with mock_endpoint(lambda row: "refund", SECRET) as mock:
        judge = {"url": mock.url, "model": "mock", "key": "block:judge", "max_rows": 20}
        site = small_site(tmp_path, 1, judge=judge)
        site.configure(data={"show": ["text"]})
        result = shell.cppol("run", site.location, "--date", day(1), "--json", patched=patches.no_report)
    assert json.loads(result.out)["judge"]["rows"] == len(mock.answered) == 20
    (night,) = server.runs(site.location)
    tasks = eventually(lambda: tasks_named(server, night, "ask-the-judge"))
    assert [task["state_type"] for task in tasks] == ["COMPLETED"]


def test_clinc150_is_a_breach(shell, tmp_path):
    table, rng = real_table("clinc150"), np.random.default_rng(2)
    columns = ["label", *(name for name in table if name.startswith("p_"))]
    site = Site(tmp_path, "random")
    for write, rows in ((site.write_anchors, 4000), (site.write_pool, 20000)):
        drawn = table.iloc[draw(table, rows, 0.12, rng)]
        write(1, drawn[columns].assign(id=[f"{rows}-{number}" for number in range(rows)]))
    result = shell.cppol("run", site.location, "--date", day(1), "--json", patched=patches.no_report)
    record = json.loads(result.out)
    assert (result.status, record["verdict"]) == (0, "breach")
    assert record["novel_mass"]["label_free"]["exact"] >= 0.07
    labeled = record["novel_mass"]["labeled"]
    assert labeled["lower"] <= drawn["is_novel"].mean() <= labeled["upper"]


def test_a_flow_with_no_date_shows_the_night_that_an_undated_pool_has_made(server, shell, tmp_path):
    site = Site(tmp_path, data={"pools": "pool.parquet", "anchors": "anchors.parquet"})
    rng = np.random.default_rng(0)
    site.folder.write("pool.parquet", traffic(rng, 500).drop(columns="label").to_parquet())
    site.folder.write("anchors.parquet", traffic(rng, 300, prefix="a").to_parquet())
    site.run(1)
    assert shell.call(patches.night_with_no_date, site.location) == day(1)


def test_progress_reaches_stderr_once_and_prefects_log(server, shell, tmp_path):
    site = six_days(tmp_path)
    result = shell.cppol("run", site.location, "--date", day(1), "--json", patched=patches.many_jobs)
    assert figures(json.loads(result.out)) == nightly_figures()[0]
    lines = sorted(result.err.splitlines())
    assert (len(set(lines)), len(lines), lines[0]) == (4, 4, "Scanned part 1 of 2: 250 rows")
    (night,) = server.runs(site.location)
    eventually(lambda: any(line.startswith("Finished in state") for line in server.log(night)))
    eventually(lambda: sorted(line for line in server.log(night) if line.startswith("Scan")) == lines)


def test_prefects_log_says_that_an_ok_is_carried(server, shell, tmp_path):
    site = Site(tmp_path, data={"vouch": [LIST_CHECK]})
    site.add_day(1, novel=0)
    site.run(1)
    site.answer_all()
    site.add_day(2, novel=0)
    result = shell.cppol("run", site.location, "--date", day(2), patched=patches.no_report)
    title = f"ok (carried from {day(1)})"
    assert result.out.splitlines()[0].endswith(title)
    (night,) = server.runs(site.location)
    logged = eventually(lambda: [line for line in server.log(night) if line.startswith("Night")])
    assert logged == [f"Night {day(2)} is {title}"]


def test_a_transient_error_is_retried(server, shell, tmp_path):
    site = small_site(tmp_path, 1)
    result = shell.cppol("run", site.location, "--date", day(1), patched=patches.one_failed_write)
    assert (result.status, result.err) == (0, "")
    (task,) = eventually(lambda: tasks_named(server, server.runs(site.location)[0], "scan-pool"))
    assert (task["state_type"], task["run_count"]) == ("COMPLETED", 2)


def spoil_pool(folder):
    path = next(folder.glob("pools/2026-03-01/*"))
    pd.read_parquet(path).assign(p_login=np.nan).to_parquet(path)
    return path.name


def test_bad_input_is_one_message_and_is_not_retried(server, shell, tmp_path):
    site = small_site(tmp_path, 1)
    spoil_pool(tmp_path)
    result = shell.cppol("run", site.location, "--date", day(1))
    assert result == site.try_run(1)
    assert (result.status, result.out, site.files("results/nights/")) == (2, "", {})
    (night,) = server.runs(site.location)
    (task,) = eventually(lambda: tasks_named(server, night, "scan-pool"))
    assert (night["state_type"], task["state_type"], task["run_count"]) == ("FAILED", "FAILED", 1)


def test_a_server_that_cannot_be_used_is_one_message(server, shell, tmp_path):
    site = small_site(tmp_path, 1)
    down, wrong = f"http://me:{SECRET}@127.0.0.1:{free_port()}/api", server.url + "/v0"
    for command, url, status, words in [
        ("run", down, 1, "Cannot reach Prefect"),
        ("serve", down, 1, "Cannot reach Prefect"),
        ("run", wrong, 1, "Prefect answered 404"),
        ("serve", None, 2, "prefect server start"),
    ]:
        result = shell.call(patches.with_api, url, command, site.location)
        assert (result.status, result.err.count("\n")) == (status, 1), result.err
        assert words in result.err
        assert SECRET not in result.err
    site.configure(schedule={"cron": "at two"})
    assert "schedule.cron" in shell.cppol("serve", site.location).err


def test_dask(server, shell, tmp_path):
    with dask_cluster(server.programs) as (address, workers):
        site, bad = (six_days(tmp_path / name, compute={"dask_address": address}) for name in "ab")
        span = ("--from", day(1), "--to", day(6))
        result = shell.cppol("backfill", site.location, *span, patched=patches.many_jobs)
        assert result.status == 0, result.err
        assert stored_figures(site) == nightly_figures()
        assert sum(worker.output().count("Scanned part") for worker in workers) == 12

        name = spoil_pool(tmp_path / "b")
        result = shell.cppol("run", bad.location, "--date", day(1), patched=patches.many_jobs)
        assert (result.status, litter(bad)) == (2, [])
        assert name in result.err
        assert "Traceback" not in result.err


@pytest.fixture(scope="module")
def served(server, tmp_path_factory):
    """A monitor whose schedule has fired under one `serve`, and a second `serve` that has replaced it."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "tasks.py").write_text("raise SystemExit('This is the tasks.py of the user')")
    zone = f"Etc/GMT{dt.datetime.now(dt.UTC).hour - 12:+d}"  # where it is about noon, far from a new day
    yesterday = (dt.datetime.now(dt.UTC).date() - day(1)).days
    serve = partial(server.programs.start, BIN / "cppol", "serve", "monitor", cwd=folder)
    with ExitStack() as stack:
        receiver = stack.enter_context(http_receiver())
        notify = {"urls": [receiver.url], "heartbeat": f"http://127.0.0.1:{receiver.port}/beat/{SECRET}"}
        sections = {"name": "served", "timezone": zone, "notify": notify}
        site = small_site(folder / "monitor", yesterday, schedule={"cron": "* * * * * */4"}, **sections)
        cppol("report", site.location, folder / "none", "--out", folder / "index.html")
        old = stack.enter_context(serve())
        (fired, *_) = old.until(
            lambda: [run for run in server.runs(site.location) if run["state_type"] != "SCHEDULED"]
        )
        server.call("POST", f"/deployments/{server.deployment('nightly', 'served')['id']}/pause_deployment")
        site.configure(schedule={"cron": f"0 0 1 {(day(yesterday).month + 5) % 12 + 1} *"})  # months away
        new = stack.enter_context(serve())
        fired = server.ended(fired)
        new.until(lambda: "polling" in new.output())
        old.process.send_signal(signal.SIGTERM)
        old.process.wait(PATIENCE)
        yield SimpleNamespace(site=site, night=yesterday, fired=fired, receiver=receiver, new=new)
    assert "Traceback" not in old.output() + new.output()


def test_serve_fires_a_night_and_starts_a_backfill(server, served):
    site, night, fired = served.site, served.night, served.fired
    assert (fired["auto_scheduled"], fired["state_type"], nights(site)) == (True, "COMPLETED", [day(night)])
    *notices, beat = served.receiver.messages
    assert ("breach" in notices[-1]["title"], beat) == (True, f"/beat/{SECRET}")
    assert "from scores alone" in (Path(site.location).parent / "index.html").read_text()

    site.configure(policy={"max_novel_mass": 0.9})
    span = {"first": str(day(night)), "last": str(day(night))}
    backfill = server.schedule_run(server.deployment("backfill", "served"), **span)
    assert server.ended(backfill)["state_type"] == "COMPLETED"
    assert [site.show(night, "--revision", n)["verdict"] for n in (1, 2)] == ["breach", "undecided"]


def test_the_schedule_runs_on_when_the_old_serve_stops(server, served):
    nightly = server.deployment("nightly", "served")
    assert (nightly["paused"], [one["active"] for one in nightly["schedules"]]) == (False, [True])


def test_a_killed_run_sends_a_notice(server, served, tmp_path, receiver):
    site = small_site(tmp_path, notify={"urls": [receiver.url]})
    night = server.schedule_run(server.deployment("nightly", "served"), monitor=site.location)
    served.new.until(lambda: any(line.startswith("Waiting for the pool") for line in server.log(night)))
    for process in psutil.Process(served.new.process.pid).children(recursive=True):
        if "resource_tracker" not in " ".join(process.cmdline()):
            process.kill()
    assert server.ended(night)["state_type"] == "CRASHED"
    (notice,) = eventually(lambda: receiver.messages)
    assert (notice["title"], notice["type"]) == ("cppol test: a nightly run crashed", "failure")
    assert night["name"] in notice["message"]


def test_monitors_of_one_name_keep_their_own_deployments(server, shell, tmp_path):
    def served(folder):
        assert shell.cppol("serve", tmp_path / folder, patched=patches.register_only).status == 0
        found = [one for one in server.find("deployments") if one["name"].startswith("twin")]
        return sorted((one["name"], Path(one["parameters"]["monitor"]).name) for one in found)

    for folder in "ab":
        Site(tmp_path / folder, name="Twin", schedule={"cron": "0 0 29 2 *"})
    assert served("a") == [("twin", "a")] * 3
    both = served("b")
    suffixed = both[-1][0]
    assert both == [("twin", "a")] * 3 + [(suffixed, "b")] * 3 == served("a")
    (tmp_path / "a").rename(tmp_path / "moved")
    assert served("b") == both
    assert served("moved") == [("twin", "moved")] * 3 + [(suffixed, "b")] * 3


@pytest.fixture(scope="module")
def deployed(server, shell, tmp_path_factory):
    """The example monitor, and its deployments from prefect.yaml."""
    folder = tmp_path_factory.mktemp("deployed")
    site = Site(folder / "intents", **tomllib.loads((DEPLOYMENTS / "cppol.toml").read_text()))
    shell.call(patches.create_pool, "cppol")
    shutil.copy(DEPLOYMENTS / "prefect.yaml", folder)
    variables = {"CPPOL_NAME": "intents", "CPPOL_MONITOR": site.location}
    server.programs.run(BIN / "prefect", "deploy", "--all", cwd=folder, **variables)
    found = {flow: server.deployment(flow, "intents") for flow in ("nightly", "backfill", "labeling")}
    assert found["nightly"]["schedules"][0]["schedule"]["timezone"] == site.settings["timezone"]
    server.call("POST", f"/deployments/{found['nightly']['id']}/pause_deployment")
    return site, found


def test_a_worker_runs_a_late_night_a_backfill_and_the_labeling(server, deployed, receiver):
    site, deployments = deployed
    for number in (25, 26, 27, 29):
        site.add_day(number, anchors=150, pool=400)
    assert site.backfill(26, 26).status == 0

    def completed(flow, due=None, **parameters):
        ended = server.ended(server.schedule_run(deployments[flow], due, **parameters))
        assert ended["state_type"] == "COMPLETED", worker.output()
        return ended

    command = (BIN / "prefect", "worker", "start", "--pool", "cppol", "--install-policy", "never")
    with server.programs.start(*command, CPPOL_NOTICE_URL=receiver.url) as worker:
        # Half past midnight in Paris, after a day of 23 hours. In UTC, or 24 hours back, it is the 28th.
        late = completed("nightly", dt.datetime(2026, 3, 29, 22, 30, tzinfo=dt.UTC))
        assert nights(site) == [day(26), day(27), day(29)]
        eventually(lambda: "Night 2026-03-27: missing" in server.log(late))
        eventually(lambda: any("Night 2026-03-28 is still missing" in line for line in server.log(late)))
        assert "new audit request" in receiver.messages[0]["title"]

        site.answer_all()
        completed("labeling")
        assert site.show(29)["verdict"] == "ok"

        revision = site.show(26)["revision"]
        site.configure(policy={"min_accuracy": 0.9999})
        completed("backfill", first=str(day(26)), last=str(day(27)))
        # The newest night's window holds the nights that were redone, so it follows them.
        assert (site.show(26)["revision"], site.show(29)["verdict"]) == (revision + 1, "undecided")


def test_a_scheduled_run_waits_for_a_late_pool_and_then_fails_with_a_notice(
    server, shell, deployed, tmp_path, receiver
):
    site, due = small_site(tmp_path, notify={"urls": [receiver.url]}), dt.datetime.now(dt.UTC)
    yesterday = (due.date() - day(1)).days

    def start(wait_minutes):
        site.configure(schedule={"wait_minutes": wait_minutes})
        night = server.schedule_run(deployed[1]["nightly"], due, monitor=site.location)
        shell.start(patches.run_scheduled, night["id"])
        return night

    assert server.ended(start(0.03))["state_type"] == "FAILED"
    (notice,) = receiver.messages
    assert (notice["type"], f"There is no pool for {day(yesterday)}" in notice["message"]) == (
        "failure",
        True,
    )

    night = start(60)
    eventually(lambda: any(line.startswith("Waiting for the pool") for line in server.log(night)))
    small_site(tmp_path / "late", yesterday)
    for kind in ("anchors", "pools"):
        (tmp_path / "late" / kind).rename(tmp_path / kind)
    assert (server.ended(night)["state_type"], nights(site)) == ("COMPLETED", [day(yesterday)])
