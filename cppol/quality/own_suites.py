"""The user's own suites. A critical failure refuses the night, and any other warns."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from cppol.cell_text import quoted
from cppol.errors import InputError
from cppol.inputs.suites import Suite, columns_of
from cppol.missing import NULL_SPELLINGS
from cppol.phrases import listed, plural
from cppol.quality.engine import Plans
from cppol.records.rows import Check

_BOOLEANS = {"true": True, "false": False}


def _typed(cells: "pd.Series[Any]", as_text: bool) -> "pd.Series[Any]":
    """A column of a text file: a blank is null, and a column of numbers or of booleans is so."""
    if pd.api.types.infer_dtype(cells) != "string":
        return cells
    cells = cells.astype(object).where(cells.notna() & (cells != ""), None)
    if as_text:
        return cells
    given = cells.mask(cells.isin(NULL_SPELLINGS))
    with suppress(ValueError):
        return pd.to_numeric(given)
    booleans = given.str.lower().map(_BOOLEANS)
    return booleans if booleans.count() == given.count() else cells


def plan(
    suite: Suite, rows: pd.DataFrame, untyped: Collection[str]
) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    marked = [it | {"meta": {"check": at}} for at, it in enumerate(suite.expectations)]
    text = suite.text_columns()
    return rows.assign(**{name: _typed(rows[name], name in text) for name in untyped}), marked


def own_checks(plans: Plans, results: Mapping[str, Any], vouched: Collection[str]) -> tuple[Check, ...]:
    checks, critical = list[Check](), []
    for title, (frame, expectations) in plans.items():
        by_place = {one["expectation_config"]["meta"]["check"]: one for one in results[title]["results"]}
        for place, it in enumerate(expectations):
            name = f"{title}: {it['type']}" + (
                f"({', '.join(columns_of(it))})" if any(columns_of(it)) else ""
            )
            result = by_place[place]
            checks.append(
                Check(name=name, passed=bool(result["success"]), detail=f"{name} {_seen(it, result, frame)}")
            )
            if not result["success"] and it["severity"] == "critical" and name not in vouched:
                critical.append(checks[-1].detail)
    if critical:
        raise InputError(
            f"{plural(len(critical), 'critical expectation')} failed, so the night has no verdict: "
            f'{"; ".join(critical[:5])}. Mend the data, or give the expectation the severity "warning".'
        )
    return tuple(checks)


def _seen(expectation: dict[str, Any], result: dict[str, Any], frame: pd.DataFrame) -> str:
    found = result["result"]
    if missing := [name for name in columns_of(expectation) if name not in frame]:
        return f"finds no column {listed(missing)}"
    if "unexpected_count" in found:
        return f"does not hold for {found['unexpected_count']:,} of {plural(len(frame), 'row')}"
    if isinstance(value := found.get("observed_value"), int | float):
        seen = f"{value:.6g}"
        is_summary = any(word in expectation["type"] for word in ("mean", "stdev", "count", "proportion"))
        return f"sees {seen if is_summary else quoted(seen)} in {plural(len(frame), 'row')}"
    if not result["success"] and not found:
        return "cannot be worked out on these values"
    return f"{'holds' if result['success'] else 'does not hold'} in {plural(len(frame), 'row')}"
