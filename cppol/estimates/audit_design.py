"""What an audit of a pool looks like before its size is known."""

import numpy as np
import pandas as pd
from scipy.special import logit

from cppol.estimates.curves import column, confidence_curve, coverage_curve, risk_curve
from cppol.records.audit import AuditPlan
from cppol.records.base import RuleName
from cppol.records.cells import BINS
from cppol.records.rules import RULES
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.weighted_draws import Kinds, draw_weights


def rows_by_bin(cells: pd.DataFrame) -> Floats:
    return np.asarray(np.bincount(column(cells, "risk_bin"), column(cells, "rows"), BINS), np.float64)


def blank_plan(cells: pd.DataFrame, past: pd.DataFrame) -> AuditPlan:
    """A plan with its chances and predictions, and no draws yet."""
    counts = rows_by_bin(cells)
    risk = risk_curve(counts, past).round(5)
    return AuditPlan(
        picks=(),
        draws=(),
        horizon=0,
        census=False,
        weights=tuple(draw_weights(risk, counts).tolist()),
        risk=tuple(risk.tolist()),
        accuracy=tuple(confidence_curve(past, "accuracy").round(5).tolist()),
        coverage=tuple(coverage_curve(risk, past).round(5).tolist()),
    )


def kind_codes(frame: pd.DataFrame, rule: RuleName) -> Ints:
    """A number for each line, equal where the chance of a draw and the rule's prediction are."""
    bins, rule = column(frame, "risk_bin"), RULES[rule].predicted_as
    if rule == "accuracy":
        return column(frame, "confidence_bin") * BINS + bins
    return (bins if rule == "novel_mass" else column(frame, "decision") * BINS + bins) * BINS + bins


def pool_kinds(plan: AuditPlan, cells: pd.DataFrame, rule: RuleName) -> tuple[Kinds, Ints]:
    """The kinds of row in these cells, and their codes. Weights are given that a draw falls among them."""
    counts = np.bincount(kind_codes(cells, rule), column(cells, "rows"))
    codes = np.flatnonzero(counts)
    shares = counts[codes] / counts.sum()
    weights = np.array(plan.weights)[codes % BINS]
    curves = {"novel_mass": plan.risk, "accuracy": plan.accuracy, "coverage": plan.coverage}
    curve = np.array(curves[RULES[rule].predicted_as])
    return Kinds(shares, weights * (shares / weights).sum(), logit(curve[codes // BINS])), codes


def horizons(plan: AuditPlan, counts: Floats, rows: Ints) -> Ints:
    """The most draws that almost surely pick no more than so many distinct rows."""
    draws = np.geomspace(1, 20 * max(rows.max(), 1), 600)
    rate = draws[:, None] / (counts.sum() * np.array(plan.weights))
    missed = np.exp(-rate)
    # The variance of an occupancy count when the number of draws is fixed.
    variance = (missed * (1 - missed)) @ counts - ((rate * missed) @ counts) ** 2 / draws
    distinct = (1 - missed) @ counts + 3 * np.sqrt(np.maximum(variance, 0)) + 1
    return np.maximum(np.interp(rows, np.maximum.accumulate(distinct), draws).astype(np.int64), rows)
