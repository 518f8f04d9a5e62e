"""What an audit's answers say about the pool, or about one segment of it."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cppol.estimates.audit_design import kind_codes, pool_kinds
from cppol.estimates.curves import column, outcomes
from cppol.estimates.readings import CERTAIN, Reading, stacked, stretched
from cppol.estimates.samples import AuditSample
from cppol.records.base import RuleName
from cppol.records.cells import GAP
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.class_shares import ClassDraws, constant_stakes, corrections, unaided_shares
from cppol.stats.sampling.weighted_draws import weighted_bounds, weighted_estimate

_BETTING = "audit-betting"


class AuditReader:
    """Reads the picks at `lines`, which are those that fall in `cells`.

    Given which draws fall in a segment, they are an audit of that segment, with their number as its horizon.
    """

    def __init__(
        self, audit: AuditSample, cells: pd.DataFrame, lines: Ints, rejected: int, about: str
    ) -> None:
        self.audit, self.cells, self.rejected, self.about = audit, cells, rejected, about
        self.rows = audit.rows.iloc[lines]
        self.size = int(column(cells, "rows").sum())
        places = np.full(len(audit.plan.picks), -1)
        places[lines] = np.arange(len(lines))
        drawn = places[np.array(audit.plan.draws, dtype=np.int64)]
        self.draws = drawn[drawn >= 0]
        self.horizon = len(self.draws) + audit.plan.horizon - len(drawn)

    def rule(self, rule: RuleName) -> Reading | None:
        y = outcomes(self.rows, rule)
        gaps = int(np.isnan(y).sum())
        if gaps == len(y):
            return None
        seen = np.array([np.nansum(y)], np.float64)
        plan = self.audit.plan
        kinds, codes = pool_kinds(plan, self.cells, rule)
        drawn, y = np.searchsorted(codes, kind_codes(self.rows, rule))[self.draws], y[self.draws]
        # Unanswered draws at the end are gaps too: they cannot undo a value that was ruled out before them.
        ends = [
            weighted_bounds(k, drawn, y, self.horizon, self.audit.delta, plan.census)
            for k in (kinds, kinds.flat())
        ]
        if not plan.census:
            return self._reading(stacked(*ends[0], *ends[1], weighted_estimate(kinds, drawn, y)), seen, gaps)
        # Once a census has few gaps, counting them at their worst is narrower than the bets.
        counted = ends[0][0] <= seen[0] / self.size and ends[0][1] >= (seen[0] + gaps) / self.size
        method = CERTAIN if counted or not gaps else _BETTING
        return self._reading(stacked(*ends[0], *ends[1], seen / (len(y) - gaps)), seen, gaps, method)

    def class_shares(self, classes: int) -> Reading | None:
        labels = column(self.rows, "label")
        gaps = int((labels == GAP).sum())
        if gaps == len(labels):
            return None
        seen = np.bincount(labels[labels >= 0], minlength=classes).astype(np.float64)
        if self.audit.plan.census:
            return self._reading(stacked(0, 1, 0, 1, seen / (len(labels) - gaps)), seen, gaps, CERTAIN)
        kinds, codes = pool_kinds(self.audit.plan, self.cells, "accuracy")
        # The bets hold at every prefix, so leave out a tail that is mostly unanswered.
        gain = np.where(labels[self.draws] == GAP, -1.0, 1.0).cumsum()
        prefix = self.draws[: gain.argmax() + 1] if gain.max() > 0 else self.draws
        weights = kinds.weights[np.searchsorted(codes, kind_codes(self.rows, "accuracy"))]
        predicted = column(self.rows, "predicted")
        draws = ClassDraws(
            labels[prefix], labels[prefix] == GAP, predicted[prefix], weights[prefix], kinds.weights.max()
        )
        shares = np.bincount(column(self.cells, "predicted"), column(self.cells, "rows"), classes) / self.size
        mass, alpha = kinds.shares * kinds.weights, self.audit.delta / 2
        errors = mass @ expit(-kinds.logits) * (shares + 1 / classes)
        lower, upper, change = corrections(draws, constant_stakes(errors, draws, self.horizon, alpha), alpha)
        stakes = constant_stakes(mass.sum() * shares * (1 - shares), draws, self.horizon, alpha)
        alone = unaided_shares(draws, shares, stakes, alpha)
        return self._reading(stacked(shares + lower, shares + upper, *alone, shares + change), seen, gaps)

    def _reading(self, ends: Floats, seen: Floats, gaps: int, method: str = _BETTING) -> Reading:
        labels = len(self.rows) - gaps
        ends = np.clip(ends, seen / self.size, (seen + (self.size - labels)) / self.size)
        ends[:2].sort(axis=0)
        ends[2:4].sort(axis=0)
        removed, added = self.audit.removed, self.audit.added
        note = ""
        if removed or added:
            note = f"Since the audit was drawn the pool lost {removed:,} rows and gained {added:,}."
        return Reading(
            stretched(ends, self.size, removed, added + self.rejected), labels, gaps, method, self.about, note
        )
