"""The Great Expectations suite that each night's anchors and batch summaries go through."""

import json
import os
import threading
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cppol.names import canonical
from cppol.phrases import plural
from cppol.records.night import Check
from cppol.tabular.header import listed

_LOCK = threading.Lock()  # Great Expectations keeps its current context in a global
_MISSING_WORDS = {"nan", "null", "none", "na", "n/a", "#n/a", "<na>"}
_ENOUGH = 20  # with fewer rows, one class or one score alone is no surprise
_MOST_GAPS = 0.1
_BETWEEN, _MEAN = "ExpectColumnValuesToBeBetween", "ExpectColumnMeanToBeBetween"


@dataclass(frozen=True)
class _Expectation:
    name: str
    kind: str
    arguments: dict[str, Any]
    detail: str
    remedy: str  # added to the detail on failure


def check_night(anchors: pd.DataFrame, batches: pd.DataFrame) -> tuple[tuple[Check, ...], bytes]:
    """A check for each expectation, and Great Expectations' own results as JSON.

    `anchors` has id, label, top, total, known and gap. `batches` has rows, rejected, min_top and max_top.
    """
    suites = {"pool": _of_pool(batches)} | ({"anchors": _of_anchors(anchors)} if len(anchors) else {})
    results = _validate(suites)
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


def _of_pool(batches: pd.DataFrame) -> tuple[pd.DataFrame, list[_Expectation]]:
    rows, rejected = int(batches["rows"].sum()), int(batches["rejected"].sum())
    frame = batches[batches["rows"] > 0].astype({"min_top": float, "max_top": float})
    low, high = frame["min_top"].min(), frame["max_top"].max()
    # A range check passes NaN, so -1 stands in for it.
    frame = frame.assign(spread=frame["max_top"] - low).fillna(-1.0)
    extent = f"the top probability runs from {low:.4g} to {high:.4g}"
    found = [
        _Expectation(
            "the pool has rows",
            "ExpectTableRowCountToBeBetween",
            {"min_value": 1},
            f"{plural(rows, 'row')} read, {rejected:,} set aside",
            "check the export",
        )
    ]
    if rows:
        within = {"column": "max_top", "min_value": 0, "max_value": 1.01}
        found.append(
            _Expectation("pool probabilities are in range", _BETWEEN, within, extent, "check the export")
        )
    if rows >= _ENOUGH:
        found.append(
            _Expectation(
                "pool scores vary",
                "ExpectColumnMaxToBeBetween",
                {"column": "spread", "min_value": 0, "strict_min": True},
                extent,
                "the log may hold a default or hard 0/1 predictions, from which no novelty can be seen",
            )
        )
    return frame, found


def _of_anchors(anchors: pd.DataFrame) -> tuple[pd.DataFrame, list[_Expectation]]:
    known, gap = anchors["known"].astype(bool), anchors["gap"].astype(bool)
    keys = anchors["label"].map({label: canonical(label) for label in anchors["label"].unique()})
    novel = ~known & ~gap
    frame = pd.DataFrame(
        {
            "id": anchors["id"].astype(object),
            "total": anchors["total"].astype(float).fillna(-1.0),
            "gap": gap.astype(float),
            "novel": novel.astype(float).where(~gap),
            "label": keys.astype(object).where(~gap, None),
            "placeholder": (novel & keys.isin(_MISSING_WORDS)).astype(float),
        }
    )
    labeled, counts = int((~gap).sum()), anchors["label"][novel].value_counts().sort_index()
    commonest = listed(map(str, counts.sort_values(ascending=False, kind="stable").index), 3)
    found = [
        _Expectation(
            "anchor ids are unique",
            "ExpectColumnValuesToBeUnique",
            {"column": "id"},
            f"{plural(frame['id'].nunique(), 'id')} in {plural(len(frame), 'row')}",
            "remove the repeated rows",
        ),
        _Expectation(
            "anchor probabilities sum to about 1",
            _BETWEEN,
            {"column": "total", "min_value": 0.9, "max_value": 1.1, "mostly": 0.95},
            f"the sums run from {frame['total'].min():.3f} to {frame['total'].max():.3f}",
            "export every class, with more decimals",
        ),
        _Expectation(
            "anchors have labels",
            _MEAN,
            {"column": "gap", "max_value": _MOST_GAPS},
            f"{int(gap.sum()):,} of {plural(len(frame), 'label')} are gaps",
            "each counts at its worst case, so fill them in for narrower intervals",
        ),
    ]
    if labeled:
        found += [
            _Expectation(
                "most anchors are of known classes",
                _MEAN,
                {"column": "novel", "max_value": 0.5},
                f"{int(novel.sum()):,} of {plural(labeled, 'label')} are novel",
                f"the names probably don't match the model's classes ({commonest}). Correct them, or map "
                "them in labeling.aliases",
            ),
            _Expectation(
                "no novel label looks like a missing value",
                _MEAN,
                {"column": "placeholder", "max_value": 0},
                f"{plural(int(frame['placeholder'].sum()), 'label')} such as NA or null counted as novel",
                "leave the cell blank if the class is not known",
            ),
        ]
    if labeled >= _ENOUGH:
        found.append(
            _Expectation(
                "anchors are of several classes",
                "ExpectColumnUniqueValueCountToBeBetween",
                {"column": "label", "min_value": 2},
                plural(frame["label"].nunique(), "distinct label"),
                "unless the traffic is so too, they may be the top of a sorted file and no fair sample",
            )
        )
    return frame, found


def _validate(suites: dict[str, tuple[pd.DataFrame, list[_Expectation]]]) -> dict[str, Any]:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    with _LOCK:
        import great_expectations as gx
        from great_expectations.data_context.types import base

        settings = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            analytics_enabled=False,
            progress_bars=base.ProgressBarsConfig(globally=False),
        )
        night = gx.get_context(project_config=settings, mode="ephemeral").data_sources.add_pandas("night")
        results = {}
        for name, (frame, expectations) in suites.items():
            built = [
                getattr(gx.expectations, it.kind)(**it.arguments, meta={"check": it.name})
                for it in expectations
            ]
            definition = night.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
            batch = definition.get_batch({"dataframe": frame})
            results[name] = batch.validate(gx.ExpectationSuite(name, built)).to_json_dict()
            del results[name]["meta"]["batch_markers"]  # the time of day would make each run's bytes differ
    return results
