"""A scheduled run's date, its wait and its catching up, with no server."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pytest

from cppol.config import Config
from cppol.config.data import Data
from cppol.errors import TransientError
from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.runs import run_night
from cppol.pipeline.schedule import nights_behind, wait_for_pool
from cppol.store.folders.local import LocalFolder
from tests.monitors import Site, day, traffic
from tests.pipeline.story import NO_REPORT, run, six_days


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Santiago", "Pacific/Kiritimati"])
@pytest.mark.parametrize("hour", [0, 2, 23])
def test_a_year_of_daily_runs_skips_and_repeats_no_night(zone, hour):
    config = Config(name="test", timezone=zone, data=Data(anchor_sampling="random"))
    due = [dt.datetime.combine(day(n + 1), dt.time(hour, 30), config.zone) for n in range(365)]
    assert [config.night_before(time.astimezone(dt.UTC)) for time in due] == [day(n) for n in range(365)]


def test_the_wait_outlasts_a_storage_error(tmp_path, monkeypatch):
    monitor, pauses, listing = open_monitor(six_days(tmp_path).location), [], LocalFolder.list

    def failing_at_first(folder, prefix=""):
        if not pauses:
            raise TransientError("Out of reach.")
        return listing(folder, prefix)

    monkeypatch.setattr(LocalFolder, "list", failing_at_first)
    wait_for_pool(monitor.folder, monitor.config, day(1), 3600, pauses.append)
    assert len(pauses) == 2  # the second is to see that the files have stopped changing


def catch_up(monitor, night, steps):
    return run_night(monitor, night, steps, nights_behind(monitor.store, monitor.config, night))


def test_no_failure_of_a_missed_night_stops_the_catching_up(tmp_path):
    def failing_on_the_second(store, config, night):
        if night == day(2):
            raise MemoryError
        return NO_REPORT.find_inputs(store, config, night)

    monitor = run(six_days(tmp_path).location, 1)
    monitor = catch_up(monitor, day(4), replace(NO_REPORT, find_inputs=failing_on_the_second))
    assert sorted(monitor.store.manifest.nights) == [day(1), day(3), day(4)]
    assert monitor.problems == ("Night 2026-03-02 is still missing. Unexpected MemoryError.",)


def test_anchors_that_came_days_late_are_caught_up_and_carried(tmp_path):
    site = Site(tmp_path, "random", labeling={"monthly_budget": 0})
    for number in (1, 2, 3):
        site.add_day(number, anchors=0, pool=300)
    assert [site.run(number)["verdict"] for number in (1, 2)] == ["undecided"] * 2
    site.write_anchors(1, traffic(np.random.default_rng(0), 500))
    catch_up(open_monitor(site.location), day(3), NO_REPORT)
    assert (site.run(3)["verdict"], site.show(3)["carried_from"]) == ("ok", str(day(1)))
