"""Audits: draw rows to label with known chances, and bound the pool's mean from the answers."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from cppol.stats import checks
from cppol.stats.results import Floats, Interval, Ints
from cppol.stats.sampling import betting
from cppol.stats.sampling.weighted_draws import (
    RISK_RANGE,
    Kinds,
    draw_weights,
    weighted_bounds,
    weighted_estimate,
)

# Risks are rounded to this many levels, so that an interval costs the same for any size of pool.
_LEVELS = 1025
_LOGITS = np.linspace(logit(RISK_RANGE[0]), logit(RISK_RANGE[1]), _LEVELS)


@dataclass(frozen=True, eq=False)
class AuditDesign:
    """The draws of an audit, fixed before any label is seen. Its size is the horizon of the bets."""

    rows: Ints  # pool indices in draw order, with repeats
    chances: Floats  # for each draw, the chance that one draw picks that row
    pool_size: int
    _kinds: Kinds = field(repr=False)
    _drawn: Ints = field(repr=False)


def design_audit(risk: ArrayLike, draws: int, seed: int) -> AuditDesign:
    """Draw pool rows with replacement, more often where the outcome is uncertain.

    `risk` predicts each row's outcome, in [0, 1]: a fitted probability, or a raw score such as 1 − max p.
    It must be fixed before these rows' labels are seen. A poor risk costs width, never validity: 30% of
    the chance is spread evenly, so no row is out of reach.

    >>> design = design_audit(np.linspace(0, 1, 10_000) ** 8, draws=300, seed=0)
    >>> design.rows.shape
    (300,)
    """
    risks = checks.numbers("risk", risk, within=(-0.001, 1.001))  # 1 − max p can be just below 0
    if not len(risks):
        raise ValueError("risk must have a value for each pool row, got none")
    uniforms = np.random.default_rng(checks.count("seed", seed)).random(checks.count("draws", draws, 1))
    steps = (logit(np.clip(risks, *RISK_RANGE)) - _LOGITS[0]) / (_LOGITS[1] - _LOGITS[0])
    levels = np.rint(steps).astype(np.int16)
    counts = np.bincount(levels, minlength=_LEVELS)
    weights = draw_weights(expit(_LOGITS), counts)
    reach = (1 / weights)[levels].cumsum()
    rows = np.searchsorted(reach[:-1], uniforms * reach[-1], side="right")
    used = np.flatnonzero(counts)
    kinds = Kinds(counts[used] / len(risks), weights[used], _LOGITS[used])
    drawn = np.searchsorted(used, levels[rows])
    return AuditDesign(rows, 1 / (len(risks) * kinds.weights[drawn]), len(risks), kinds, drawn)


def audit_interval(design: AuditDesign, outcomes: ArrayLike, delta: float = 0.05) -> Interval:
    """Bound the pool's mean of an outcome in [0, 1], given for a prefix of `design.rows`.

    It assumes only that the answers are right. With probability 1 − `delta` it holds at every prefix at
    once, so look as often as you like. NaN is a gap, and takes its worst value on each side: it may hide
    anything, and filling it later only narrows the interval.

    >>> risk = np.linspace(0, 1, 10_000) ** 8
    >>> novel = np.random.default_rng(1).random(10_000) < risk
    >>> design = design_audit(risk, draws=300, seed=0)
    >>> interval = audit_interval(design, novel[design.rows])
    >>> bool(interval.lower < novel.mean() < interval.upper < 0.2)
    True
    """
    y = checks.numbers("outcomes", outcomes, within=(0, 1), gaps=True)
    checks.level("delta", delta)
    horizon = len(design.rows)
    if len(y) > horizon:
        raise ValueError(f"outcomes must be for at most the design's {horizon} draws, got {len(y)}")
    drawn, answered = design._drawn[: len(y)], ~np.isnan(y)
    _, row = np.unique(design.rows[: len(y)][answered], return_inverse=True)
    seen = np.bincount(row, y[answered]) / np.bincount(row)
    certain = seen.sum() / design.pool_size, (seen.sum() + (design.pool_size - len(seen))) / design.pool_size
    lower, upper = betting.ordered(*weighted_bounds(design._kinds, drawn, y, horizon, delta), certain)
    if not len(seen):
        lower, upper, estimate = 0.0, 1.0, float(design._kinds.shares @ expit(design._kinds.logits))
        note = "No row has an answer yet, so the estimate is only the mean risk."
    else:
        estimate = min(max(weighted_estimate(design._kinds, drawn, y), lower), upper)
        note = (
            "" if answered.all() else f"Gaps at {(~answered).sum()} of {len(y)} draws take their worst value."
        )
    return Interval(lower, upper, "audit-betting", "finite-sample", delta, "the pool's rows", estimate, note)
