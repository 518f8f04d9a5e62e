"""The fewest labels that are likely to settle a night. Nothing here bears on an interval's validity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from cppol.estimates.audit_design import blank_plan, horizons, pool_kinds, rows_by_bin
from cppol.limits import MAX_SHEET_ROWS
from cppol.records.base import RuleName
from cppol.records.history import Figure
from cppol.stats.results import Floats
from cppol.stats.sampling.audit_power import chance_above

# Possible truths, evenly spaced on the scale where a share's sampling error is constant.
_ANGLES = (np.arange(400) + 0.5) * np.pi / 800
_TRUTHS = np.sin(_ANGLES) ** 2
_SIZES = np.unique((np.geomspace(30, MAX_SHEET_ROWS, 140) / 5).round().astype(np.int64) * 5)
_WIDTH_IN_ERRORS = 6.0  # of a labeled interval, on the scale of the heavy-tailed belief below
_DRIFT = 0.008  # since the evidence: 0.15 points at a share of 1%, and 0.35 at 5%
_DOUBT = 0.25  # that a label-free bound is drift and not novelty


@dataclass(frozen=True)
class Question:
    """On which side of `limit` does a rule's value lie?"""

    rule: RuleName
    limit: float
    evidence: Figure | None = None  # the most relevant labeled interval
    at_least: float = 0.0  # a label-free lower bound


@dataclass(frozen=True)
class Sizing:
    rows: int  # to pass to `plan_audit`
    chance: float  # that so many rows settle every question, averaged over what the truth may be
    needed: int | None  # rows that would reach the chance asked for, with no cap; None if no sheet would


def size_audit(
    cells: pd.DataFrame,
    past: pd.DataFrame,
    questions: Sequence[Question],
    *,
    cap: int,
    chance: float,
    delta: float,
    skip_rate: float,
) -> Sizing:
    """The fewest rows up to `cap` that settle every question with this `chance`, or else `cap`.

    A pool of at most `cap` rows is asked for whole. `delta` is the audit's own share. The chance comes from
    a formula, which treats the questions as independent.
    """
    plan, counts = blank_plan(cells, past), rows_by_bin(cells)
    pool = int(counts.sum())
    sizes = np.unique(np.minimum(np.append(_SIZES, cap), pool))
    draws = horizons(plan, counts, sizes)
    chances = np.where(sizes > 0, 1.0, 0.0)
    for question in questions:
        kinds, limit = pool_kinds(plan, cells, question.rule)[0], question.limit
        belief = _belief(question)
        likely = belief > 1e-6
        truths = _TRUTHS[likely]
        settled = chance_above(kinds, limit, truths, draws, delta / 2, skip_rate)
        settled += chance_above(kinds.mirrored(), 1 - limit, 1 - truths, draws, delta / 2, skip_rate)
        answered = 1 - skip_rate
        settled[sizes == pool] = (truths * answered > limit) | ((1 - truths) * answered > 1 - limit)
        chances *= np.minimum(settled, 1) @ belief[likely]
    enough = sizes[chances >= chance]
    needed = int(enough[0]) if len(enough) else None
    rows = min(cap, pool) if needed is None or pool <= cap else min(cap, needed)
    return Sizing(rows, float(np.interp(rows, sizes, chances)), needed)


def _belief(question: Question) -> Floats:
    """A weight for each truth. With no evidence it centres on the limit, where an audit is hardest."""
    distance = logit(_TRUTHS) - logit(np.clip(question.limit, 0.005, 0.995))
    vague = _normalised(np.exp(-(distance**2) / 2) / np.sin(2 * _ANGLES))
    belief = vague
    if evidence := question.evidence:
        low, middle, high = np.arcsin(np.sqrt([evidence.lower, evidence.estimate, evidence.upper]))
        spread = np.hypot((high - low) / _WIDTH_IN_ERRORS, _DRIFT)
        # An estimate near 0 or 1 is often a lucky one, and its interval leans the other way.
        centre = (low + 4 * middle + high) / 6
        belief = _normalised((1 + ((_ANGLES - centre) / spread) ** 2 / 5) ** -3)
    if question.at_least > 0:
        above = (belief + 0.01 * vague + 1e-12) * (min(question.at_least, _TRUTHS[-1]) <= _TRUTHS)
        belief = _DOUBT * belief + (1 - _DOUBT) * _normalised(above)
    return belief


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())
