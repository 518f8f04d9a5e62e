"""Which pool rows an audit asks for, and how many."""

import numpy as np
import pandas as pd

from cppol.estimates.audit_design import blank_plan, horizons, rows_by_bin
from cppol.records.audit import AuditPlan
from cppol.records.cells import BINS
from cppol.requests.audit_size import Question, Sizing, size_audit
from cppol.stats.results import Floats

__all__ = ["Question", "Sizing", "pick_weights", "plan_audit", "size_audit"]


def plan_audit(cells: pd.DataFrame, past: pd.DataFrame, rows: int, seed: int) -> AuditPlan:
    """Draw a sheet of at most `rows` rows, or the whole pool if it has no more.

    The number of draws is fixed first and some of them repeat a row, so `picks` is usually a few rows
    short of `rows`. `past` holds earlier labels with a `weight` column; it shapes only the chances.
    """
    plan, counts = blank_plan(cells, past), rows_by_bin(cells)
    ends = counts.cumsum().astype(np.int64)
    rng = np.random.default_rng(seed)
    if rows >= ends[-1]:
        drawn = rng.permutation(int(ends[-1]))
        plan = plan.but(census=True, weights=(1.0,) * BINS)
    else:
        chances = counts / np.array(plan.weights)
        bins = rng.choice(BINS, horizons(plan, counts, np.array([rows]))[0], p=chances / chances.sum())
        drawn = ends[bins] - 1 - rng.integers(counts[bins].astype(np.int64))
    places, distinct = pd.factorize(drawn)
    kept = np.maximum.accumulate(places) < rows
    bins = np.searchsorted(ends, distinct[:rows], side="right")
    within = distinct[:rows] - (ends - counts.astype(np.int64))[bins]
    picks = tuple(zip(bins.tolist(), within.tolist(), strict=True))
    return plan.but(picks=picks, draws=tuple(places[kept].tolist()), horizon=len(drawn))


def pick_weights(plan: AuditPlan, cells: pd.DataFrame) -> Floats:
    """For each pick, a weight that undoes its chance of being on the sheet. They average about 1."""
    if plan.census or not plan.picks:
        return np.ones(len(plan.picks))
    size = float(cells["rows"].sum())
    chances = 1 / (size * np.array(plan.weights)[[risk_bin for risk_bin, _ in plan.picks]])
    return np.asarray(len(plan.picks) / size / -np.expm1(-len(plan.draws) * chances))
