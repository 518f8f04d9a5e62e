"""Gathers the rows that each suite of expectations runs on, and runs them all."""

import json
from pathlib import Path

import pandas as pd

from cppol.anchors.rows import as_written
from cppol.names import ClassIndex
from cppol.quality.engine import without_values
from cppol.quality.expectations import check_night
from cppol.quality.own_suites import own_checks, plan
from cppol.records import cells
from cppol.records.rows import Check
from cppol.scan import suite_rows
from cppol.scan.prepare import Prepared


def run_checks(
    prepared: Prepared,
    tonight: pd.DataFrame,
    index: ClassIndex,
    batches: pd.DataFrame,
    pool_rows: list[pd.DataFrame],
    docs: Path | None,
) -> tuple[tuple[Check, ...], bytes]:
    """The checks, and Great Expectations' results as JSON. `tonight` has the night's own anchors."""
    setup, plans, written = prepared.setup, {}, as_written(tonight, index)["label"]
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
        if role == "pool":
            frames, files = suite_rows.sample(pool_rows, setup), prepared.pool.checked_files
        else:
            frames, files = suite_rows.of_anchors(prepared, suite), tuple(prepared.anchors.tonight_files)
        if frames and suite.expectations:
            found = pd.concat(frames, ignore_index=True)
            plans[f"your {role}"] = plan(suite, found, suite_rows.untyped(files, found.columns))
    checks, results = check_night(pd.DataFrame(anchors), batches, setup.logged, plans, docs)
    checks += own_checks(plans, results, setup.config.data.vouch)
    return checks, json.dumps(without_values(results)).encode()
