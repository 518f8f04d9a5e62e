"""Runs that meet on one monitor, dead runs' remains, and stores that cannot be used."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from cppol.errors import BusyError
from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.runs import run_night
from cppol.store.folders import open_folder
from cppol.store.store import Store
from tests.monitors import Site, cppol, day
from tests.pipeline.story import NO_REPORT, litter, run
from tests.services.programs import BIN, Loopback
from tests.services.receivers import http_receiver

_HOLD = """
import sys, time
from cppol.store.folders import open_folder
from cppol.store.lock import held
with held(open_folder(sys.argv[1])):
    print("holding", flush=True)
    time.sleep(3600)
"""


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "monitor", data={"calibration_days": 2})
    site.add_day(1, anchors=150, pool=400)
    return site


def commit_something(folder):
    store = Store.open(folder)
    return store.but(announced=(*store.manifest.announced, "something")).commit()


def test_a_live_run_holds_the_monitor_and_a_dead_one_does_not(site, tmp_path):
    (tmp_path / "link").symlink_to(site.location)
    with Loopback(tmp_path / "holder").start(BIN / "python", "-c", _HOLD, tmp_path / "link") as holder:
        holder.until(lambda: "holding" in holder.output())
        refused = site.try_run(1)
        assert (refused.status, site.files("results/")) == (1, {})
        assert "Another run holds" in refused.err
    run(site.location, 1)  # the holder has had kill -9


@pytest.mark.parametrize("step", ["scan", "judge", "request_labels"])
def test_of_two_machines_one_commits_and_the_other_is_told(site, step):
    """They share no lock. The second runs from start to end just after one step of the first."""

    def overtaken(*args):
        result = getattr(NO_REPORT, step)(*args)
        run_night(open_monitor(site.location), day(1), NO_REPORT)
        return result

    with http_receiver() as receiver:
        site.configure(notify={"urls": [receiver.url]})
        with pytest.raises(BusyError, match="Another run committed"):
            run_night(open_monitor(site.location), day(1), replace(NO_REPORT, **{step: overtaken}))
        run(site.location, 1)
    assert [message["type"] for message in receiver.messages] == ["info", "info"]  # the request, the verdict
    assert (len(site.requests()), site.show(1)["revision"], litter(site)) == (1, 1, [])


def test_of_racing_commits_exactly_one_lands(tmp_path):
    folder, together = open_folder(str(tmp_path)), threading.Barrier(8)

    def race(store):
        together.wait()
        with suppress(BusyError):
            return store.but(announced=(*store.manifest.announced, "mine")).commit().manifest

    with ThreadPoolExecutor(8) as pool:
        for _ in range(10):
            won = [
                manifest for manifest in pool.map(race, [Store.open(folder) for _ in range(8)]) if manifest
            ]
            assert won == [Store.open(folder).manifest]


def test_a_run_that_slept_through_many_commits_cannot_commit(tmp_path):
    slow = Store.open(folder := open_folder(str(tmp_path)))
    for _ in range(6):
        commit_something(folder).sweep()
    with pytest.raises(BusyError):
        slow.but(announced=("slow",)).commit()


def test_the_sweep_takes_dead_runs_files_and_nothing_else(site):
    dead = Store.open(site.folder).workspace(day(9)) + "/predictions/part.parquet"
    site.folder.write(dead, b"rows")
    store = run(site.location, 1).store
    assert dead not in site.files()
    site.folder.write(store.workspace(day(2)) + "/cells.parquet", b"a live run on another machine")
    site.folder.write("results/nights/2026-03-01/2026-notes/why.txt", b"a person's")
    before = site.files()
    Store.open(site.folder).sweep()
    assert site.files() == before


def test_a_stale_view_sweeps_nothing_that_was_committed_since(site):
    stale = commit_something(site.folder)
    run(site.location, 1)
    before = site.files("results/nights/")
    stale.sweep()
    assert site.files("results/nights/") == before


def test_an_abandoned_draft_goes_and_a_fresh_one_stays(tmp_path):
    for name in (".cppol-old.tmp", ".cppol-new.tmp", ".theirs.tmp"):
        (tmp_path / name).touch()
        if "new" not in name:
            os.utime(tmp_path / name, (time.time() - 86400,) * 2)
    open_folder(str(tmp_path)).write("sheet.csv", b"")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".cppol-new.tmp", ".theirs.tmp", "sheet.csv"]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (json.dumps({"format": 99, "nights": "in a new shape"}), "from a newer release of cppol"),
        ('{"format": 1, "comm', "is damaged"),
        ("{}", "is damaged"),
    ],
)
def test_a_store_that_cannot_be_read_is_refused_and_left_alone(site, manifest, words):
    site.folder.write("results/manifests/0000000007.json", manifest.encode())
    before = site.files()
    for result in (site.try_run(1), site.backfill(1, 1), cppol("show", site.location)):
        assert (result.status, result.err.count("\n")) == (1, 1)
        assert words in result.err
    assert site.files() == before
