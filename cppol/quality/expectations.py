"""Runs the suites, quietly and in a context of their own."""

import json
import threading
from typing import Any

import pandas as pd

from cppol import environment
from cppol.quality import helper
from cppol.quality.suites import CONFIDENCE_CHECKS, Expectation, of_anchors, of_pool
from cppol.quality.trust import SUM_CHECK
from cppol.records.night import Check

_LOCK = threading.Lock()  # Great Expectations keeps its current context in a global


def check_night(
    anchors: pd.DataFrame, batches: pd.DataFrame, logged: int | None = None
) -> tuple[tuple[Check, ...], bytes]:
    """A check for each expectation, and Great Expectations' own results as JSON.

    `anchors` has label, top, total, known, correct and gap, and may mark labels as declared.
    `batches` has rows, min_top and max_top.
    `logged` is the number of probabilities in each row of a partial log.
    """
    suites = {"pool": of_pool(batches)} | ({"anchors": of_anchors(anchors, batches)} if len(anchors) else {})
    skipped = () if logged is None else (SUM_CHECK,) if logged else (SUM_CHECK, *CONFIDENCE_CHECKS)
    suites = {
        name: (frame, [it for it in found if it.name not in skipped])
        for name, (frame, found) in suites.items()
    }
    results = helper.call(_validate, suites)
    passed = {
        result["expectation_config"]["meta"]["check"]: bool(result["success"])
        for suite in results.values()
        for result in suite["results"]
    }
    checks = tuple(
        Check(
            name=it.name, passed=passed[it.name], detail=it.detail + f": {it.remedy}" * (not passed[it.name])
        )
        for _, expectations in suites.values()
        for it in expectations
    )
    return checks, json.dumps(results).encode()


def _validate(suites: dict[str, tuple[pd.DataFrame, list[Expectation]]]) -> dict[str, Any]:
    environment.set_defaults(environment.GREAT_EXPECTATIONS)
    with _LOCK:
        import great_expectations as gx
        from great_expectations.data_context.types import base

        settings = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            analytics_enabled=False,
            progress_bars=base.ProgressBarsConfig(globally=False),
        )
        context: Any = gx.get_context(project_config=settings, mode="ephemeral")
        context._save_project_config = lambda: None  # each addition would write YAML that nothing reads
        night = context.data_sources.add_pandas("night")
        results = {}
        for name, (frame, expectations) in suites.items():
            if not expectations:
                continue
            built = [
                getattr(gx.expectations, it.kind)(**it.arguments, meta={"check": it.name})
                for it in expectations
            ]
            definition = night.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
            batch = definition.get_batch({"dataframe": frame})
            result: Any = batch.validate(gx.ExpectationSuite(name, built))
            results[name] = result.to_json_dict()
            del results[name]["meta"]["batch_markers"]  # the time of day would make each run's bytes differ
    return results
