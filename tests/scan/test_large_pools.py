"""The paths that only a large pool takes, on small input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cppol.config import Compute
from cppol.evidence.night import StoredNight
from cppol.inputs.night_files import list_files
from cppol.pipeline.monitor import open_monitor
from cppol.scan import jobs as scan
from cppol.scan import key_slices
from cppol.scan.prepare import calibrate_night
from cppol.scan.workers import has_spare_core, workers
from tests.monitors import Site, day, traffic


@pytest.mark.parametrize("at_once", [40, 10_000])
def test_slices_hold_every_key_in_order(monkeypatch, at_once):
    monkeypatch.setattr(key_slices, "KEYS_AT_ONCE", at_once)
    keys = np.random.default_rng(0).integers(2**64, size=900, dtype=np.uint64)
    keys[:2] = 0, 2**64 - 1
    slices = list(key_slices.sorted_slices(np.array_split(keys, 7), 1000))
    assert np.concatenate(slices).tolist() == sorted(keys.tolist())
    assert max(map(len, slices)) < 2 * at_once


def test_questions_about_rows_reach_across_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "_GROUP_BYTES", 1)
    monkeypatch.setattr(key_slices, "KEYS_AT_ONCE", 100)
    site = Site(tmp_path, conformal={"alpha": 0.01})
    site.add_day(1)
    pool = traffic(np.random.default_rng(0), 900, 0.1)
    for number, rows in ((1, pool), (2, pd.concat([pool[:500], pool[500:].assign(id=pool["id"] + "b")]))):
        site.write_pool(number, rows[:100])
        for start in range(100, 900, 100):
            site.write_pool(number, rows[start : start + 100], f"part{start}")
        site.run(number)
    monitor = open_monitor(site.location)
    first, second = (StoredNight(monitor.store, monitor.config, day(number)).stored for number in (1, 2))
    ranked = site.predictions(1).sort_values(["score", "id_key"], ascending=[False, True])
    rows = first.most_novel(3, set(ranked["id"][:2]))
    assert [row.id for row in rows] == ranked["id"][2:5].tolist()
    assert [len(row.members) for row in rows] == ranked["prediction_set"][2:5].map(len).tolist()
    assert first.shared_rows(second) == second.shared_rows(first) == 500


@pytest.mark.parametrize(
    ("cores", "gigabytes", "expected", "with_large_readers"),
    [(64, 256, 64, 53), (64, 2, 4, 1), (3, 256, 3, 2), (8, 0.5, 1, 1)],
)
def test_workers_follow_the_cores_and_the_memory(
    tmp_path, monkeypatch, cores, gigabytes, expected, with_large_readers
):
    site = Site(tmp_path)
    site.add_day(1)
    monitor = open_monitor(site.location)
    jobs = calibrate_night(
        monitor.store, monitor.config, list_files(monitor.store, monitor.config, day(1))
    ).jobs()
    monkeypatch.setattr("cppol.machine.cores", lambda: cores)
    monkeypatch.setattr("cppol.machine.memory", lambda: gigabytes * 2**30)
    assert (workers(Compute(), jobs), workers(Compute(workers=40), jobs)) == (expected, 40)
    object.__setattr__(jobs[0].shards[0].checked.table, "open_bytes", 300 * 2**20)
    assert workers(Compute(), jobs) == with_large_readers


@pytest.mark.parametrize(
    ("cores", "at_once", "jobs", "spare"),
    [(2, 2, 5, [4]), (2, 2, 4, []), (2, 1, 3, [0, 1, 2]), (1, 1, 2, []), (4, 4, 6, [4, 5])],
)
def test_a_job_reads_ahead_only_on_a_core_that_is_free(tmp_path, monkeypatch, cores, at_once, jobs, spare):
    site = Site(tmp_path)
    site.add_day(1)
    monitor = open_monitor(site.location)
    (job,) = calibrate_night(
        monitor.store, monitor.config, list_files(monitor.store, monitor.config, day(1))
    ).jobs()
    config = monitor.config.model_copy(update={"compute": Compute(workers=at_once)})
    job = replace(job, of=jobs, setup=replace(job.setup, config=config))
    monkeypatch.setattr("cppol.machine.cores", lambda: cores)
    assert [number for number in range(jobs) if has_spare_core(replace(job, number=number))] == spare
