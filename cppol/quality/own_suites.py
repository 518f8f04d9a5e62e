"""The user's own suites. A critical failure refuses the night, and any other warns."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from cppol.errors import InputError
from cppol.inputs.formats.header import listed
from cppol.inputs.suites import Suite, columns_of
from cppol.missing import NULL_SPELLINGS
from cppol.phrases import plural
from cppol.quality.engine import Plans
from cppol.records.rows import Check


def _typed(cells: pd.DataFrame, text: Collection[str]) -> pd.DataFrame:
    """Cells as every format gives them: a blank is null, and a column of numbers is numbers."""
    frame = cells.astype(object).where(cells.notna() & (cells != ""), None)
    for name in frame.columns.difference(list(text)):
        with suppress(ValueError):
            frame[name] = pd.to_numeric(frame[name].mask(frame[name].isin(NULL_SPELLINGS)))
    return frame


def plan(suite: Suite, cells: pd.DataFrame) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    marked = [it | {"meta": {"check": place}} for place, it in enumerate(suite.expectations)]
    return _typed(cells, suite.text_columns()), marked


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
    """Only numbers, since notices repeat this and a value may be a user's text."""
    found = result["result"]
    if missing := [name for name in columns_of(expectation) if name not in frame]:
        return f"finds no column {listed(missing)}"
    if "unexpected_count" in found:
        return f"does not hold for {found['unexpected_count']:,} of {plural(len(frame), 'row')}"
    if isinstance(value := found.get("observed_value"), int | float):
        return f"sees {value:.6g} in {plural(len(frame), 'row')}"
    if not result["success"] and not found:
        return "cannot be worked out on these values"
    return f"{'holds' if result['success'] else 'does not hold'} in {plural(len(frame), 'row')}"
