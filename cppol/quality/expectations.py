"""Runs cppol's own suites."""

from pathlib import Path
from typing import Any

import pandas as pd

from cppol.quality import helper
from cppol.quality.engine import Plans, validate
from cppol.quality.suites import CONFIDENCE_CHECKS, of_anchors, of_pool
from cppol.quality.trust import SUM_CHECK
from cppol.records.rows import Check


def check_night(
    anchors: pd.DataFrame,
    batches: pd.DataFrame,
    logged: int | None = None,
    others: Plans | None = None,
    docs: Path | None = None,
) -> tuple[tuple[Check, ...], dict[str, Any]]:
    """A check for each expectation, and Great Expectations' own results.

    `anchors` has label, top, total, known, correct and gap, and may mark labels as declared.
    `batches` has rows, min_top and max_top.
    `logged` is the number of probabilities in each row of a partial log.
    `others` are run with them, and have only results.
    """
    suites = {"pool": of_pool(batches)} | ({"anchors": of_anchors(anchors, batches)} if len(anchors) else {})
    skipped = () if logged is None else (SUM_CHECK,) if logged else (SUM_CHECK, *CONFIDENCE_CHECKS)
    kept = {name: [it for it in found if it.name not in skipped] for name, (_, found) in suites.items()}
    plans = {
        name: (
            suites[name][0],
            [{"type": it.kind, "kwargs": it.arguments, "meta": {"check": it.name}} for it in found],
        )
        for name, found in kept.items()
        if found
    }
    results = helper.call(validate, plans | (others or {}), docs)
    passed = {
        result["expectation_config"]["meta"]["check"]: bool(result["success"])
        for name in plans
        for result in results[name]["results"]
    }
    checks = tuple(
        Check(
            name=it.name,
            passed=passed[it.name],
            detail=it.detail + (f": {it.remedy}" if not passed[it.name] else ""),
        )
        for found in kept.values()
        for it in found
    )
    return checks, results
