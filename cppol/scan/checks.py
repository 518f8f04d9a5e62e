"""Gathers the rows that each suite of expectations runs on, and runs them all."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol import inputs
from cppol.anchors.rows import as_written
from cppol.inputs.columns.values import texts
from cppol.inputs.suites import Suite
from cppol.quality.expectations import check_night
from cppol.quality.own_suites import own_checks, plan
from cppol.records import cells
from cppol.records.rows import Check
from cppol.scan.lowest import SHOWN
from cppol.scan.prepare import Prepared


def run_checks(
    prepared: Prepared, batches: pd.DataFrame, sample: pa.Table, docs: Path | None
) -> tuple[tuple[Check, ...], bytes]:
    """The checks, and Great Expectations' results as JSON. `sample` is the pool's lowest rows."""
    setup, rows, plans = prepared.setup, prepared.anchors.rows, {}
    tonight = rows[rows["age"] == 0]
    written = as_written(tonight, setup.config.class_index(setup.classes))["label"]
    anchors = {
        "total": tonight["total"],
        "label": tonight["name"],
        "top": tonight["confidence"],
        "known": tonight["label"] >= 0,
        "declared": (written != tonight["label"]) | (written == cells.ACCEPTED),
        "correct": written == tonight["predicted"],
        "gap": tonight["label"] == cells.GAP,
    }
    for role, suite in prepared.files.suites.items():
        found = _pool_sample(sample, setup.classes) if role == "pool" else _anchors(prepared, suite)
        if len(found) and suite.expectations:
            plans[f"your {role}"] = plan(suite, found)
    checks, results = check_night(pd.DataFrame(anchors), batches, setup.logged, plans, docs)
    return checks + own_checks(plans, results, setup.config.data.vouch), json.dumps(results).encode()


def _pool_sample(sample: pa.Table, classes: tuple[str, ...]) -> pd.DataFrame:
    """cppol's own columns, where the pool has none of their names."""
    found = {name: sample[name].to_numpy() for name in ("id", "confidence", "score")}
    found["predicted"] = np.take(classes, sample["predicted"].to_numpy())
    found["decision"] = np.take(cells.DECISIONS, sample["decision"].to_numpy())
    shown = (name for name in sample.column_names if name.startswith(SHOWN))
    return pd.DataFrame(found | {name.removeprefix(SHOWN): sample[name].to_numpy() for name in shown})


def _anchors(prepared: Prepared, suite: Suite) -> pd.DataFrame:
    """Tonight's readable anchors, as their files have them."""
    setup, frames = prepared.setup, []
    for checked in prepared.anchors.tonight_files:
        show, shard = suite.columns(checked.table.columns), inputs.Shard(checked, checked.rows)
        for batch in inputs.read_batches(shard, setup.config, setup.night, model=setup.model, show=show):
            found = {name: texts(column).to_pylist() for name, column in batch.shown.items()}
            frames.append(pd.DataFrame({"id": batch.ids.to_pylist()} | found))
    return pd.concat(frames, ignore_index=True).fillna("") if frames else pd.DataFrame()
