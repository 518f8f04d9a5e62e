"""Each compiled loop against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol.anchors.decisions import decide
from cppol.anchors.thresholds import Calibration
from cppol.evidence.night import StoredNight
from cppol.inputs.columns.extremes import extremes
from cppol.pipeline.monitor import open_monitor
from cppol.records.row_keys import id_keys
from cppol.scan import jobs
from cppol.scan.tally import tally
from cppol.stats.conformal.ranks import conformal_p_values, rank_counts
from cppol.stats.conformal.sets import prediction_sets
from cppol.store.tables import read_frame
from tests.monitors import Site, day, traffic
from tests.scan import reference

quick = settings(deadline=None, derandomize=True, max_examples=50)


@pytest.mark.parametrize(("classes", "rows"), [(2, 5000), (257, 2100), (1000, 300)])
@pytest.mark.parametrize("quantile", [0.3, 0.52, 0.6, 0.99, np.inf, "by class", "by class, tight"])
@pytest.mark.parametrize(("method", "kind"), [("lac", np.float32), ("lac", np.float64), ("aps", np.float32)])
def test_the_scan_decides_as_the_library_does(classes, rows, quantile, method, kind):
    rng = np.random.default_rng(classes)
    table = rng.dirichlet(np.full(classes, 1.5 / classes), rows).round(2).astype(kind)  # with ties
    if isinstance(quantile, str):
        quantile = rng.uniform(0.3, 0.55 if "tight" in quantile else 1, classes)
    best = extremes(table.T)
    scores = 1 - best.top.astype(np.float64)
    calibration = Calibration(np.sort(scores[:50]), method, quantile, 0.5, np.zeros(0), np.array([0.2, 0.6]))
    found = decide([calibration], table.T, best.predicted, scores)
    expected = prediction_sets(table, quantile, 0.5, method=method)
    assert best.predicted.tolist() == table.argmax(axis=1).tolist()
    np.testing.assert_array_equal(found.members, np.nonzero(expected.sets)[1])
    assert np.diff(found.offsets).tolist() == expected.sets.sum(axis=1).tolist()
    assert found.decision.tolist() == (expected.novel + 2 * expected.fallback).tolist()


@pytest.mark.parametrize("anchors", [*range(10), 63, 64, 65, 1000])
def test_p_values_with_ties_and_any_number_of_anchors(anchors):
    scores = np.random.default_rng(anchors).random(2000).round(2)
    calibration = Calibration(np.sort(scores[:anchors]), "lac", 0.5, 0.5, np.zeros(0), np.zeros(2))
    assert calibration.p_values(scores).tolist() == conformal_p_values(scores[:anchors], scores).tolist()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_extremes_keep_every_fault_in_sight(kind):
    rng = np.random.default_rng(0)
    table = rng.choice(np.array([np.nan, np.inf, -np.inf, *rng.normal(size=60)], kind), (7, 5000))
    found, numbers = extremes(table), ~np.isnan(table).any(axis=0)
    np.testing.assert_array_equal(found.top, table.max(axis=0))
    np.testing.assert_array_equal(found.low[numbers], table.min(axis=0)[numbers])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found.total, table.sum(axis=0))


@quick
@given(st.lists(st.text(max_size=40)))
def test_id_keys(ids):
    assert id_keys(pa.array(ids, pa.string())).tolist() == list(map(reference.id_key, ids))


def test_stored_keys_keep_their_values():
    assert id_keys(pa.array(["", "7", "row-000000017"])).tolist() == [
        0,
        18250073992074597700,
        6746408589078116133,
    ]


@quick
@given(st.lists(st.sampled_from([0, 1, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)))
def test_tally(keys):
    distinct, counts = tally(np.array(keys, np.uint64))
    assert dict(zip(distinct.tolist(), counts.tolist(), strict=True)) == {k: keys.count(k) for k in keys}


def test_a_scans_counts_are_those_of_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "_GROUP_BYTES", 1)
    monkeypatch.setattr("cppol.inputs.batches._BATCH_ROWS", 500)
    rng, site = np.random.default_rng(0), Site(tmp_path, estimates={"segment": "region"})
    pool = traffic(rng, 3000, 0.2).assign(region=rng.choice(["north", " north", "south", ""], 3000))
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:300][["id", "label"]])
    site.run(1)
    monitor = open_monitor(site.location)
    night, rows = StoredNight.of(monitor.store, monitor.config, day(1)), site.predictions(1)
    scan, free, anchors = (
        night.scan,
        rows[~rows["anchor"]],
        night.scanned_anchors.query("label >= 0")["score"],
    )
    stored = read_frame(site.folder, f"{night.stored.path}/cells.parquet").drop(columns="model")
    assert stored.equals(reference.cells_of(rows, scan.classes))
    assert list(scan.models[0].rank_counts) == rank_counts(anchors, free["score"]).tolist()
    assert list(scan.models[0].group_sizes) == [(free["predicted"] == name).sum() for name in scan.classes]
    assert scan.models[0].novel_p_value == free["p_value"][free["decision"] == "novel"].max()
    assert scan.models[0].novel_anchors == (rows["anchor"] & (rows["decision"] == "novel")).sum() > 0
    assert [count for _, count in scan.above] == [(free["score"] > score).sum() for score, _ in scan.above]
    assert len(scan.above) > 3


def test_it_runs_where_no_compiled_code_can_be_saved(tmp_path):
    """Files stand where numba's folders would, which stops a superuser as well."""
    loop = "from cppol.compiled import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"
    for name in ("loop.py", "__pycache__", "home"):
        (tmp_path / name).write_text(loop)
    variables = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    variables |= {"NUMBA_CACHE_DIR": "", "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [sys.executable, "-c", "import loop; print(loop.twice(21))"]
    assert subprocess.check_output(command, env=variables, text=True) == "42\n"
